"""The keyboard focus ring of lists, text views and pages. Buttons and line edits draw their own."""

from typing import override

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QWidget

from nbdesk.gui.widgets import theme

_RING_WIDTH = 2
_KEYBOARD_FOCUS = Qt.WidgetAttribute.WA_KeyboardFocusChange
"""Qt sets this on a window when Tab moves the focus in it."""


class FocusRing(QWidget):
    """An overlay that outlines `target`, and deletes itself when `target` loses focus."""

    def __init__(self, target: QWidget) -> None:
        super().__init__(target)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        target.installEventFilter(self)
        self._fit_to_target(target)
        self.show()

    def _fit_to_target(self, target: QWidget) -> None:
        rect = target.rect()
        self.setGeometry(rect)
        self.setMask(
            QRegion(rect) - QRegion(rect.adjusted(_RING_WIDTH, _RING_WIDTH, -_RING_WIDTH, -_RING_WIDTH))
        )

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self._fit_to_target(watched)
        elif event.type() == QEvent.Type.FocusOut and not QApplication.activePopupWidget():
            watched.removeEventFilter(self)
            self.hide()
            self.deleteLater()
        return False

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.get_colors().focus))


def update_focus_ring(focus_widget: QWidget | None) -> None:
    """Outline `focus_widget` if it is a scroll area. Tab enables focus rings, and a click disables them."""
    if focus_widget and QApplication.mouseButtons() != Qt.MouseButton.NoButton:
        focus_widget.window().setAttribute(_KEYBOARD_FOCUS, False)
    elif isinstance(focus_widget, QAbstractScrollArea) and focus_widget.window().testAttribute(
        _KEYBOARD_FOCUS
    ):
        FocusRing(focus_widget)
