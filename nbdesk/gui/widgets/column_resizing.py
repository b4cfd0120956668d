"""A splitter whose columns the user can resize, with widths saved in `QSettings`."""

import math
from collections.abc import Mapping, Sequence
from typing import override

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QSplitter, QWidget

from nbdesk.gui.widgets import theme

_STRETCH_INDEX = 1
"""The index of the column that takes the remaining width."""


def _get_width_scale() -> float:
    """Return the scale of side columns: the square root of the text scale, to leave width for the message."""
    return math.sqrt(theme.get_text_scale())


class ColumnSplitter(QSplitter):
    """A horizontal splitter with one stretching column, and side columns whose widths persist."""

    def add_columns(self, side_columns: Mapping[str, tuple[QWidget, int]], stretch_widget: QWidget) -> None:
        """Add the columns. `stretch_widget` is the second, and takes the remaining width.

        `side_columns` maps a settings key to a widget and its default width at the normal text size.
        """
        self._side_columns = side_columns
        widgets = [widget for widget, _ in side_columns.values()]
        widgets.insert(_STRETCH_INDEX, stretch_widget)
        # The insertion order is the tab order.
        for widget in widgets:
            self.addWidget(widget)
        self.setStretchFactor(_STRETCH_INDEX, 1)
        self.setHandleWidth(1)
        self.setChildrenCollapsible(False)
        self.splitterMoved.connect(self._save_widths)
        theme.subscribe_to_changes(self._restore_widths)

    @override
    def setSizes(self, sizes: Sequence[int]) -> None:
        """Set the column widths and save them, as dragging a handle does."""
        super().setSizes(sizes)
        self._save_widths()

    def _save_widths(self) -> None:
        for name, (widget, _) in self._side_columns.items():
            if not widget.isHidden():
                QSettings().setValue(f"widths/{name}", round(widget.width() / _get_width_scale()))

    def _restore_widths(self) -> None:
        widths = []
        for name, (_, default_width) in self._side_columns.items():
            saved_width = str(QSettings().value(f"widths/{name}"))
            widths.append(
                round((int(saved_width) if saved_width.isdecimal() else default_width) * _get_width_scale())
            )
        widths.insert(_STRETCH_INDEX, max(self.width() - sum(widths) - len(widths), 1))
        super().setSizes(widths)
