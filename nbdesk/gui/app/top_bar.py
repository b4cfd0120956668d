"""The toolbar at the top of the window: buttons and the search field."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QEvent, QSize
from PySide6.QtWidgets import QLineEdit

from nbdesk.gui.widgets import icons, theme
from nbdesk.gui.widgets.controls import Button, Panel, create_hbox, retain_size_when_hidden

GAP, MARGIN = 8, 14
MIN_SEARCH_WIDTH, MAX_SEARCH_WIDTH = 200, 480


class TopBar(Panel):
    """A toolbar whose buttons collapse to their icons when it is too narrow, the inner ones first.

    A hidden button retains its size, so the geometry depends only on the bar's width and the font. Buttons
    must not change their text.
    """

    def __init__(
        self, left_buttons: Sequence[Button], search_field: QLineEdit, right_buttons: Sequence[Button]
    ) -> None:
        layout = create_hbox(
            *left_buttons, None, search_field, None, *right_buttons, spacing=GAP, margins=(MARGIN, 8)
        )
        layout.setStretchFactor(search_field, 8)
        super().__init__(layout, "top")
        self._buttons = [*reversed(left_buttons[1:]), *right_buttons, left_buttons[0]]
        self._search_field = search_field
        for button in self._buttons:
            retain_size_when_hidden(button)
        self._search_icon_action = search_field.addAction(
            icons.create_icon("search", theme.get_colors().muted), QLineEdit.ActionPosition.LeadingPosition
        )
        theme.subscribe_to_changes(self._apply_theme)

    def _apply_theme(self) -> None:
        self._search_icon_action.setIcon(icons.create_icon("search", theme.get_colors().muted))
        self._search_field.setMaximumWidth(theme.scale_pixels(MAX_SEARCH_WIDTH))

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._collapse_buttons()
        return super().event(event)

    def _collapse_buttons(self) -> None:
        buttons_width = sum(button.get_size_hint(with_text=True).width() + GAP for button in self._buttons)
        overflow_width = buttons_width + theme.scale_pixels(MIN_SEARCH_WIDTH) + 2 * MARGIN - self.width()
        for button in self._buttons:
            button.set_text_visible(overflow_width <= 0)
            overflow_width -= (
                button.get_size_hint(with_text=True).width() - button.get_size_hint(with_text=False).width()
            )
