"""The fixed bar of label buttons above the reader."""

from collections.abc import Sequence

from PySide6.QtGui import QAction, QFontMetrics
from PySide6.QtWidgets import QMenu

from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, CheckBox, Panel, WrappingPair, create_hbox, create_vbox


def create_label_buttons(
    spam_action: QAction, ham_action: QAction, skip_action: QAction
) -> tuple[Button, Button, Button]:
    """Return the Spam, Ham and Skip buttons, which trigger the given actions."""
    buttons = (
        Button("Spam  S", spam_action, "spam"),
        Button("Ham  H", ham_action, "ham"),
        Button("Skip  Space", skip_action),
    )
    for button in buttons:
        button.setMinimumHeight(36)
    return buttons


class LabelBar(Panel):
    """The Spam, Ham, Skip and File buttons, and the checkbox that includes near duplicates."""

    def __init__(self, commands: CommandRegistry) -> None:
        self.spam_button, self.ham_button, self.skip_button = create_label_buttons(
            commands["spam"], commands["ham"], commands["skip"]
        )
        self.near_duplicates_checkbox = CheckBox("and alike")
        self.near_duplicates_checkbox.setToolTip("See the look-alikes first, then label them together (L)")
        self.file_button = Button("File", icon="folder")
        self._commands, self._file_menu = commands, QMenu(self.file_button)
        self.file_button.setMenu(self._file_menu)
        self.file_button.setMinimumHeight(self.spam_button.minimumHeight())
        commands["archive"].enabledChanged.connect(self.file_button.setEnabled)
        self.file_button.setToolTip("Archive, move, or file in a category")
        button_panel = Panel(
            create_hbox(self.spam_button, self.ham_button, self.skip_button, None, spacing=6)
        )
        self._wrapping_pair = WrappingPair(
            button_panel,
            Panel(create_hbox(self.file_button, self.near_duplicates_checkbox, None, spacing=12)),
            horizontal_spacing=10,
            vertical_spacing=6,
        )
        super().__init__(create_vbox(self._wrapping_pair, margins=(20, 12)), "header")
        theme.subscribe_to_changes(self._update_layout)
        near_duplicates_action = commands["alike"]
        near_duplicates_action.setCheckable(True)
        near_duplicates_action.toggled.connect(self.near_duplicates_checkbox.setChecked)
        near_duplicates_action.enabledChanged.connect(self.near_duplicates_checkbox.setEnabled)
        self.near_duplicates_checkbox.toggled.connect(near_duplicates_action.setChecked)

    def _update_layout(self) -> None:
        # Reserve the maximum width, so that a changing count cannot make the bar wrap and unwrap.
        self.near_duplicates_checkbox.setFixedWidth(
            QFontMetrics(theme.get_font()).horizontalAdvance("and 9,999 alike") + 28
        )
        self._wrapping_pair.update_direction()

    def set_near_duplicate_count(self, duplicate_count: int) -> None:
        self.near_duplicates_checkbox.setText(
            f"and {duplicate_count:,} alike" if duplicate_count else "and similar"
        )

    def set_category_actions(self, category_actions: Sequence[QAction]) -> None:
        """Rebuild the File button's menu with `category_actions`."""
        # `QMenu.clear` would delete the actions, which the Message menu shares.
        for action in self._file_menu.actions():
            self._file_menu.removeAction(action)
        self._file_menu.addActions([self._commands["archive"], self._commands["move_to"]])
        self._file_menu.addSeparator()
        self._file_menu.addActions([*category_actions, self._commands["categories"]])
