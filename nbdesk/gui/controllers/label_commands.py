"""The Message menu's commands, which label, skip or move the selected messages."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QObject
from PySide6.QtGui import QAction, QKeySequence

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Label, get_label_name
from nbdesk.core.text import format_count
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs import unsubscribe_dialog
from nbdesk.gui.dialogs.accept_dialog import AcceptDialog
from nbdesk.gui.dialogs.folder_move_dialog import FolderMoveRequest
from nbdesk.gui.dialogs.near_duplicates_dialog import NearDuplicatesDialog
from nbdesk.gui.mail.label_bar import LabelBar
from nbdesk.gui.mail.list_pane import ListPane
from nbdesk.gui.widgets.controls import format_button_text
from nbdesk.library.library import Library
from nbdesk.records.label_batches import Action
from nbdesk.services.labels import labelling, sender_rule_edits, skips
from nbdesk.services.labels.history import LabelChange
from nbdesk.services.search import views

COMMANDS_REQUIRING_SELECTION = (
    "spam",
    "ham",
    "unlabel",
    "accept",
    "confirm",
    "skip",
    "archive",
    "move_to",
    "category_menu",
)
COMMANDS_REQUIRING_SINGLE_MESSAGE = ("alike", "rule_menu", "unsubscribe")
COMMANDS_REQUIRING_ROWS = ("next", "previous", "select_all")


class LabelCommands(QObject):
    """Applies the Message menu's commands to the selection in `list_pane`, and enables those that apply."""

    def __init__(
        self, session: Session, commands: CommandRegistry, list_pane: ListPane, label_bar: LabelBar
    ) -> None:
        super().__init__(list_pane)
        self._session = session
        self._commands = commands
        self._list_pane = list_pane
        self._label_bar = label_bar
        self._message_list = list_pane.message_list
        self._is_active = True
        self._categories: dict[int, str] | None = None
        self._category_actions: list[QAction] = []
        handlers: dict[str, Callable[[], object]] = {
            "spam": lambda: self.label_selection(Label.SPAM),
            "ham": lambda: self.label_selection(Label.HAM),
            "unlabel": lambda: self.label_selection(Label.NONE),
            "accept": self._accept_predictions,
            "confirm": lambda: self._apply_to_selection(labelling.confirm_labels),
            "skip": self._skip_selection,
            "archive": lambda: self._request_folder_move(archive=True),
            "move_to": lambda: self._request_folder_move(archive=False),
            "unsubscribe": lambda: unsubscribe_dialog.open_unsubscribe_dialog(
                list_pane, session, self._message_list.selected_ids.tolist()
            ),
            "next": lambda: self._move_selection(1),
            "previous": lambda: self._move_selection(-1),
            "select_all": self._message_list.selectAll,
        }
        commands.connect_handlers(handlers)
        commands.submenus["rule_menu"].aboutToShow.connect(self._populate_rule_menu)
        self._message_list.selection_changed.connect(self._update_actions)
        session.snapshot_changed.connect(self._update_actions)
        self._update_actions()

    def set_active(self, is_active: bool) -> None:
        """Enable or disable the commands, so that no shortcut labels mail while the list is hidden."""
        self._is_active = is_active
        self._update_actions()

    def _update_actions(self) -> None:
        snapshot, summary = self._session.snapshot, self._message_list.selected_summary
        has_selection = self._message_list.selectionModel().hasSelection()
        if self._categories != snapshot.contents.categories:
            self._populate_category_menu()
        for names, precondition in (
            (COMMANDS_REQUIRING_SELECTION, has_selection),
            (COMMANDS_REQUIRING_SINGLE_MESSAGE, summary),
            (COMMANDS_REQUIRING_ROWS, len(self._message_list.ids)),
        ):
            for name in names:
                self._commands[name].setEnabled(self._is_active and bool(precondition))
        for action in self._category_actions:
            action.setEnabled(self._is_active and has_selection)
        row = snapshot.message_rows.find_row(summary.id) if summary else None
        self._label_bar.set_near_duplicate_count(
            0 if row is None else int(snapshot.near_duplicate_counts[row])
        )

    def _move_selection(self, row_offset: int) -> None:
        self._message_list.select_index(self._message_list.currentIndex().row() + row_offset)

    def _apply_to_selection(self, write_labels: Callable[[Library, Int64s], LabelChange | None]) -> None:
        """Advance the list, and run `write_labels` on the selected ids without waiting for the write."""
        message_ids = self._message_list.selected_ids
        try:
            # Paint first, because the write wakes other threads, which would delay painting.
            self._list_pane.select_next()
            for event_type in (QEvent.Type.LayoutRequest, QEvent.Type.UpdateRequest):
                QCoreApplication.sendPostedEvents(None, event_type)
        finally:
            self._session.submit_label_change(
                lambda library: write_labels(library, message_ids),
                self._reload_after_bulk_change if len(message_ids) > 1 else None,
            )

    def _reload_after_bulk_change(self) -> None:
        if not self._list_pane.is_reviewing:
            self._list_pane.reload_list()

    def label_selection(self, label: int) -> None:
        """Apply `label` to the selection, or open the near-duplicates dialog if that option is checked."""
        summary = self._message_list.selected_summary
        if summary and label != Label.NONE and self._commands["alike"].isChecked():
            self._commands["alike"].setChecked(False)
            dialog = NearDuplicatesDialog(self._list_pane, self._session, summary, label)
            dialog.accepted.connect(self._list_pane.select_next)
            dialog.open()
            return
        # Relabelling a suspected label error counts as a confirmation, so it is not flagged again.
        action: Action = (
            "confirm" if self._list_pane.view is views.DOUBTFUL and label != Label.NONE else "label"
        )
        self._apply_to_selection(
            lambda library, message_ids: labelling.set_labels(library, message_ids, label, action)
        )

    def _accept_predictions(self) -> None:
        """Accept one selected message's verdict or suggested category. For several, open a dialog."""
        snapshot, message_ids = self._session.snapshot, self._message_list.selected_ids
        if len(message_ids) > 1:
            dialog = AcceptDialog(
                self._list_pane,
                self._session,
                message_ids,
                f"the {format_count(len(message_ids), 'selected message')}",
                self._reload_after_bulk_change,
            )
            dialog.open()
            return
        verdict_groups = labelling.group_by_verdict(snapshot, message_ids)
        suggestions = labelling.SuggestedCategories.from_snapshot(snapshot, message_ids)
        if len(verdict_groups.spam_ids) + len(verdict_groups.ham_ids):
            self._apply_to_selection(
                lambda library, _: labelling.accept_predictions(
                    library, verdict_groups.spam_ids, verdict_groups.ham_ids, suggestions
                )
            )
        elif len(suggestions.ids):
            self._apply_to_selection(lambda library, _: labelling.accept_categories(library, suggestions))
        else:
            reason = (
                "The model is unsure about this one"
                if len(verdict_groups.unsure_ids)
                else "There is no prediction to accept"
            )
            self._session.status_posted.emit(f"{reason}. Press S for spam or H for ham.", "")

    def _request_folder_move(self, *, archive: bool) -> None:
        """Request a move of the selection. If it is all in one category, preselect that category's folder."""
        snapshot, message_ids = self._session.snapshot, self._message_list.selected_ids
        labels = np.unique(snapshot.labels.label[snapshot.message_rows.mask_ids(message_ids)]).tolist()
        category_folder_id = (
            snapshot.contents.category_folders.get(labels[0], 0) if len(labels) == 1 and not archive else 0
        )
        self._session.folder_move_requested.emit(
            FolderMoveRequest(message_ids, archive, folder_id=category_folder_id)
        )

    def _skip_selection(self) -> None:
        is_reviewing, message_ids = self._list_pane.is_reviewing, self._message_list.selected_ids
        self._list_pane.select_next()
        self._session.submit_label_change(
            lambda library: (skips.skip_in_review if is_reviewing else skips.skip_outside_review)(
                library, message_ids
            )
        )

    def _populate_category_menu(self) -> None:
        menu = self._commands.submenus["category_menu"]
        self._categories = dict(self._session.snapshot.contents.categories)
        menu.clear()
        self._category_actions = []
        for shortcut_digit, (category, name) in enumerate(self._categories.items(), 1):
            self._category_actions.append(
                action := menu.addAction(format_button_text(name), partial(self.label_selection, category))
            )
            action.setShortcut(QKeySequence(str(shortcut_digit)))
            action.setAutoRepeat(False)
        self._commands["category_menu"].setVisible(bool(self._categories))
        self._label_bar.set_category_actions(self._category_actions)

    def _populate_rule_menu(self) -> None:
        menu, summary = self._commands.submenus["rule_menu"], self._message_list.selected_summary
        menu.clear()
        address = summary.sender_address if summary and "@" in summary.sender_address else ""
        for sender in (address, address.rpartition("@")[2]) if address else ():
            for label in (Label.HAM, Label.SPAM):
                text = f"Always {get_label_name(label, {})} from {sender}"
                menu.addAction(format_button_text(text), partial(self._set_sender_rule, sender, label))
            menu.addSeparator()
        menu.addAction(self._commands["rules"])

    def _set_sender_rule(self, sender: str, label: int) -> None:
        self._session.submit_label_change(lambda library: sender_rule_edits.set_rule(library, sender, label))
