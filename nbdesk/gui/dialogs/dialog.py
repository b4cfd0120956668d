"""Base class of all dialogs, and the message and confirmation dialogs."""

from collections.abc import Callable
from typing import override

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QScrollArea, QVBoxLayout, QWidget
from shiboken6 import isValid

from nbdesk.core.text import sanitize_line, sanitize_text
from nbdesk.gui.app.session import describe_error
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, LayoutItem, Panel, TextLabel, create_hbox, create_vbox

WINDOW_FRAME_SIZE = QSize(24, 48)
"""Screen space reserved for the window frame and the title bar."""


class Dialog(QDialog):
    """A title, a body and buttons. Show it with `open`, which does not block.

    `action_text` is the text of the accept button. If it is empty, there is only a Close button.
    """

    def __init__(self, parent: QWidget | None, title: str, action_text: str = "", width: int = 520) -> None:
        super().__init__(parent.window() if parent else None)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(sanitize_line(title, 80))
        self.title_label = TextLabel(sanitize_line(title, 120), "title", wrap=True)
        self.error_label = TextLabel("", "error", wrap=True)
        self.accept_button = Button(action_text, self.submit, "primary")
        self.close_button = Button("Cancel" if action_text else "Close", self.reject)
        self._action_text, self._preferred_width = action_text, width

    def build_layout(
        self,
        *items: LayoutItem,
        grow: LayoutItem = None,
        extra_buttons: tuple[LayoutItem, ...] = (),
        height: int = 0,
    ) -> None:
        """Lay out `items` as the body, and size the dialog to fit the screen.

        `grow` is the item that stretches, `extra_buttons` go at the bottom left, and `height` is the
        preferred height before text scaling.
        """
        body = create_vbox(*items, spacing=10, stretch_item=grow)
        button_row = create_hbox(*extra_buttons, None, self.close_button, self.accept_button)
        self.setLayout(
            layout := create_vbox(
                self.title_label,
                body,
                self.error_label,
                4,
                button_row,
                spacing=10,
                margins=22,
                stretch_item=body,
            )
        )
        self.error_label.hide()
        self.accept_button.setVisible(bool(self._action_text))
        (self.accept_button if self._action_text else self.close_button).setDefault(True)
        available_size = self.screen().availableSize() - WINDOW_FRAME_SIZE
        width = min(
            max(theme.scale_pixels(self._preferred_width), layout.minimumSize().width()),
            available_size.width(),
        )
        min_height = max(layout.minimumHeightForWidth(width), layout.minimumSize().height())
        height = max(theme.scale_pixels(height), layout.totalHeightForWidth(width), min_height)
        if min_height > available_size.height() or layout.minimumSize().width() > width:
            self._make_body_scrollable(layout, body)
        self.resize(width, min(height, available_size.height()))

    def _make_body_scrollable(self, layout: QVBoxLayout, body: QVBoxLayout) -> None:
        """Put `body` in a scroll area, so the buttons stay visible with a large font on a small screen."""
        index, scroll_area = layout.indexOf(body), QScrollArea(widgetResizable=True)
        layout.removeItem(body)
        body.setParent(None)
        scroll_area.setAccessibleName(self.windowTitle())
        scroll_area.setWidget(Panel(body, "page"))
        layout.insertWidget(index, scroll_area, 1)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        # Without an explicit focus, Enter would activate the first button in the tab order.
        if not self.focusWidget():
            (
                self.accept_button
                if self._action_text and self.accept_button.isEnabled()
                else self.close_button
            ).setFocus()
        super().showEvent(event)

    def submit(self) -> None:
        """Handle a click on the accept button. Subclasses override this."""
        self.accept()

    def show_error(self, error: Exception) -> None:
        """Show `error` in the dialog, which stays open. Do nothing if the dialog has been deleted."""
        if isValid(self):
            self.error_label.set_text_or_hide(sanitize_text(describe_error(error)))


def _create_selectable_label(text: str) -> TextLabel:
    label = TextLabel(sanitize_text(text), wrap=True)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def show_message(parent: QWidget | None, title: str, text: str) -> Dialog:
    """Open and return a dialog with `text` and a Close button."""
    dialog = Dialog(parent, title)
    dialog.build_layout(_create_selectable_label(text))
    dialog.open()
    return dialog


def ask_confirmation(
    parent: QWidget, title: str, text: str, action_text: str, on_confirmed: Callable[[], object]
) -> None:
    """Ask before an irreversible action, and call `on_confirmed` if accepted. Enter alone cancels."""
    dialog = Dialog(parent, title, action_text)
    dialog.build_layout(_create_selectable_label(text))
    dialog.close_button.setDefault(True)
    dialog.close_button.setFocus()
    dialog.accepted.connect(on_confirmed)
    dialog.open()
