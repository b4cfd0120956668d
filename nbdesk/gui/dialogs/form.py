"""Form layout with a label beside each field."""

from PySide6.QtWidgets import QFormLayout, QWidget

from nbdesk.gui.widgets import painting
from nbdesk.gui.widgets.controls import TextLabel


def build_form(*rows: tuple[str, QWidget]) -> QFormLayout:
    """Return a form layout of `rows`, each a label text and a field."""
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(10)
    layout.setLabelAlignment(painting.ALIGN_LEFT)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for text, field in rows:
        label = TextLabel(text)
        # A common minimum width aligns the fields of adjacent forms.
        label.setMinimumWidth(max(label.sizeHint().width(), label.fontMetrics().horizontalAdvance("n" * 11)))
        layout.addRow(label, field)
    return layout
