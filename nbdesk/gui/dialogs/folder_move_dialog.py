"""Dialog for archiving selected messages or moving them to a folder on the server."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, override

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from nbdesk.core.arrays import Int64s
from nbdesk.core.errors import UserError
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.move_dialog import MoveDialog
from nbdesk.gui.widgets.controls import (
    CheckBox,
    Panel,
    TextLabel,
    ValueComboBox,
    create_hbox,
    create_line_edit,
)
from nbdesk.records.sources import Source
from nbdesk.services.accounts.account_registry import INBOX, get_server_folder_name
from nbdesk.services.moves import move_planning
from nbdesk.services.moves.move_execution import MovePlan
from nbdesk.services.moves.move_planning import FolderMoveOptions

NEW_FOLDER_VALUE = ""
MAX_ENTER_MOVE_COUNT = 10
"""Moving more messages requires activating the Move button itself."""


class FolderMoveRequest(NamedTuple):
    """A request to open `FolderMoveDialog` for the messages with `ids`."""

    ids: Int64s
    is_archive: bool = False
    sender_keys: Sequence[str] = ()
    """The `sender_key` of each sender, if the messages were selected by sender."""
    folder_id: int = 0
    """The folder to preselect, or 0."""


class FolderMoveDialog(MoveDialog):
    """A `MoveDialog` with a choice of destination folder.

    `start_move` receives the plan and the keys of the senders whose new mail is to be routed there.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        source: Source,
        request: FolderMoveRequest,
        start_move: Callable[[MovePlan, Sequence[str]], object],
    ) -> None:
        self.folder_combo = ValueComboBox("Folder", {})
        self.folder_name_edit = create_line_edit("Name of the new folder", "Its name")
        senders_text = "this sender's" if len(request.sender_keys) == 1 else "these senders'"
        self.routing_checkbox = CheckBox(f"Also file {senders_text} new mail there as it arrives")
        self._note_label = TextLabel("", "small", wrap=True)
        self._destination_panel = Panel(
            create_hbox(
                TextLabel("Move to"),
                self.folder_combo,
                self.folder_name_edit,
                12,
                self.routing_checkbox,
                None,
            )
        )
        title = f"{'Archive' if request.is_archive else 'Move'} mail in {source.name}"
        super().__init__(
            parent,
            session,
            title,
            lambda plan: start_move(plan, self._routed_senders),
            self._destination_panel,
            self._note_label,
        )
        self._request = request
        self.folder_combo.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToContents)
        self._has_stray_input = False
        self.message_list.installEventFilter(self)
        self._move_options: FolderMoveOptions | None = None
        self._excluded_ids: set[int] = set()
        for widget in (self._destination_panel, self._note_label):
            widget.hide()
        self.routing_checkbox.setVisible(bool(request.sender_keys))
        self.routing_checkbox.setEnabled(source.settings.keep_clean is not None)
        self.query_server(
            partial(
                move_planning.plan_folder_move,
                session.library,
                source.id,
                request.ids,
                session.credential_store,
            ),
            self._on_options_loaded,
        )

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if (
            watched is self.message_list
            and isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.KeyPress
        ):
            self._record_stray_input(event)
        return super().eventFilter(watched, event)

    def _record_stray_input(self, event: QKeyEvent) -> None:
        """Record text typed outside a text field, which suggests that a shortcut was hit by accident."""
        self._has_stray_input |= event.text().isalnum()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Confirm a small move on Enter unless there was stray input. Otherwise ignore Enter."""
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._record_stray_input(event)
            super().keyPressEvent(event)
        elif (
            self._plan
            and len(self.get_listed_plan().copies) <= MAX_ENTER_MOVE_COUNT
            and not self._has_stray_input
        ):
            self.accept_button.click()

    @property
    def _routed_senders(self) -> Sequence[str]:
        return self._request.sender_keys if self.routing_checkbox.isChecked() else ()

    def _on_options_loaded(self, move_options: FolderMoveOptions) -> None:
        self._move_options, request = move_options, self._request
        names = {name: "Inbox" if name == INBOX else name for name in move_options.destinations}
        proposed_folder = (
            get_server_folder_name(move_options.source, request.folder_id)
            if request.folder_id in move_options.source.folders
            else None
        )
        self.folder_combo.set_options(
            names | {NEW_FOLDER_VALUE: "A new folder…"}, proposed_folder or move_options.archive_folder
        )
        self.folder_combo.currentIndexChanged.connect(self._update_plan)
        self.folder_name_edit.textChanged.connect(self._update_plan)
        self.routing_checkbox.toggled.connect(self._update_rule_only_button)
        notes = [
            f"Left out, because this account does not hold them: {move_options.absent_count:,}."
            * bool(move_options.absent_count),
            "To have new mail filed as it arrives, turn on Keep it clean in Overview."
            * (bool(request.sender_keys) and not self.routing_checkbox.isEnabled()),
        ]
        self._note_label.set_text_or_hide(" ".join(filter(None, notes)))
        self._destination_panel.show()
        self._update_plan()

    def _update_plan(self) -> None:
        """Plan the move to the selected folder, without the messages that the user has excluded."""
        assert self._move_options
        if self._plan:
            self._excluded_ids |= {copy.message_id for copy in self._plan.copies} - set(
                self.message_list.ids.tolist()
            )
        is_new_folder, name_error = self.folder_combo.value == NEW_FOLDER_VALUE, None
        self.folder_name_edit.setVisible(is_new_folder)
        try:
            plan = self._move_options.create_plan(
                self._move_options.resolve_folder_name(self.folder_name_edit.text())
                if is_new_folder
                else self.folder_combo.value
            )
        except UserError as error:
            plan, name_error = self._move_options.create_plan(""), error
        self.show_plan(
            replace(plan, copies=[copy for copy in plan.copies if copy.message_id not in self._excluded_ids])
        )
        if name_error:
            self.show_error(name_error)
        if is_new_folder:
            self.folder_name_edit.setFocus()
        self._update_rule_only_button()

    def _update_rule_only_button(self) -> None:
        """With no message to move, enable the accept button only if it would add a routing rule."""
        if self._plan and not len(self.message_list.ids):
            self.accept_button.setText("File new mail" if self._routed_senders else "Move")
            self.accept_button.setEnabled(bool(self._routed_senders and self._plan.destination))
