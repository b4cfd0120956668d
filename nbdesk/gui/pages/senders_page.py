"""The Senders page: mail grouped by sender, with bulk label, move, rule and unsubscribe actions."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import FolderRole, Label, get_label_name
from nbdesk.core.text import format_count
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs import unsubscribe_dialog
from nbdesk.gui.dialogs.folder_move_dialog import FolderMoveRequest
from nbdesk.gui.pages.page import Page
from nbdesk.gui.pages.senders_table import SenderRows, SendersTable
from nbdesk.gui.widgets.controls import (
    Button,
    ElidedLabel,
    EmptyState,
    create_hbox,
    create_line_edit,
    create_vbox,
    format_button_text,
)
from nbdesk.library.change_set import ChangeSet
from nbdesk.library.library import Library
from nbdesk.presentation.history_text import format_change
from nbdesk.services.labels import labelling, sender_rule_edits
from nbdesk.services.labels.history import LabelChange
from nbdesk.services.moves import folder_routing
from nbdesk.services.search import views

SUBTITLE = "Who fills your mailbox. Select some to deal with all their mail at once."
NO_RULE_TEXT = "A rule goes by the From address, so a list with several writers gets none."


class SendersPage(Page):
    """Shows a `SendersTable` with a search field, and buttons that act on the selected senders' mail."""

    depends_on = ChangeSet.ANY

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table, self.search_field, self.status_label = (
            SendersTable(),
            create_line_edit("Find a sender"),
            ElidedLabel("", "small"),
        )
        self.search_field.setMinimumWidth(self.fontMetrics().averageCharWidth() * 30)
        self.search_field.setClearButtonEnabled(True)
        self._empty_state = EmptyState()
        self.show_mail_button = Button("Show mail", self._show_messages, icon="mail")
        self.archive_button = Button(
            "Archive…", partial(self._request_folder_move, archive=True), icon="archive"
        )
        self.archive_button.reserve_width("Archive 88,888…")
        self.move_button = Button(
            "Move to…", partial(self._request_folder_move, archive=False), icon="folder"
        )
        self.label_button = self._attach_menu(Button("Label", icon="tag"), self._populate_label_menu)
        self.rules_button = self._attach_menu(Button("Rules", icon="check"), self._populate_rule_menu)
        self.unsubscribe_button = Button(
            "Unsubscribe…", lambda: self._open_unsubscribe_dialog(self.table.selected_senders), icon="junk"
        )
        button_row = create_hbox(
            self.show_mail_button,
            self.archive_button,
            self.move_button,
            self.label_button,
            self.rules_button,
            self.unsubscribe_button,
            None,
        )
        body = create_vbox(
            button_row, self.table, self._empty_state, self.status_label, margins=(24, 12), spacing=10
        )
        body.setStretchFactor(self._empty_state, 1)
        self.build_layout("Senders", SUBTITLE, body, self.search_field)
        self._empty_state.hide()
        self.setFocusProxy(self.table)
        self.search_field.textChanged.connect(self.table.set_query)
        self.search_field.returnPressed.connect(self.table.setFocus)
        self.table.selection_changed.connect(self._update_controls)
        self.table.activated.connect(self._show_messages)
        self.table.unsubscribe_requested.connect(
            lambda sender_index: self._open_unsubscribe_dialog([sender_index])
        )
        for button in self.findChildren(Button):
            button.setEnabled(False)
        self.status_label.setText("Counting…")

    def _attach_menu(self, button: Button, populate_menu: Callable[[QMenu], None]) -> Button:
        """Give `button` a menu that `populate_menu` refills each time it opens, and return `button`."""
        button.setMenu(menu := QMenu(self))
        menu.aboutToShow.connect(lambda: (menu.clear(), populate_menu(menu)))  # type: ignore[func-returns-value]
        return button

    def reload_content(self) -> None:
        library, snapshot = self.session.library, self.session.snapshot
        self.lookup.submit(lambda _: SenderRows.from_snapshot(library, snapshot), self.table.show_rows)

    def _update_controls(self) -> None:
        rows, sender_indices, row_count = self.table.rows, self.table.selected_senders, len(self.table.items)
        senders = rows.senders
        for button in (self.show_mail_button, self.move_button, self.label_button, self.rules_button):
            button.setEnabled(bool(sender_indices))
        inbox_count = int(senders.inbox_counts[sender_indices].sum())
        self.archive_button.setText(f"Archive {inbox_count:,}…" if inbox_count else "Archive…")
        self.archive_button.setEnabled(inbox_count > 0)
        self.archive_button.setToolTip("Takes their mail that lies in an Inbox")
        self.unsubscribe_button.setEnabled(bool(rows.unsubscribe_message_ids[sender_indices].any()))
        message_count_text = format_count(int(senders.message_counts[sender_indices].sum()), "message")
        status_parts = [
            format_count(row_count, "sender"),
            f"{len(sender_indices):,} selected, with {message_count_text}" * bool(sender_indices),
            f"{inbox_count:,} of them in the Inbox" * bool(inbox_count),
            "sizes and kinds are still being worked out" * (not senders.is_complete),
        ]
        self.status_label.setText(" · ".join(filter(None, status_parts)))
        if senders.keys:
            self._empty_state.set_message(
                "No sender matches", "Try part of a name or an address, or a kind such as newsletter."
            )
        else:
            self._empty_state.set_message(
                "No senders yet", "They appear here once you add mail that you have received."
            )
        self.table.setVisible(row_count > 0)
        self._empty_state.setVisible(not row_count)

    @property
    def selected_message_ids(self) -> Int64s | None:
        """The ids of the selected senders' messages, or None if no sender is selected."""
        if not (sender_indices := self.table.selected_senders):
            return None
        senders = self.table.rows.senders
        return senders.snapshot.ids[senders.mask_messages(sender_indices)]

    def _show_messages(self) -> None:
        if (message_ids := self.selected_message_ids) is not None:
            first_index, *other_indices = self.table.selected_senders
            title = (
                format_count(1 + len(other_indices), "sender")
                if other_indices
                else self.table.rows.senders.get_display_name(first_index)
            )
            sender_text = "them" if other_indices else "this sender"
            description = f"{format_count(len(message_ids), 'message')} from {sender_text}"
            self.session.view_requested.emit(views.build_selection_view(title, description, message_ids))

    def _request_folder_move(self, *, archive: bool) -> None:
        """Request a move of the selected senders' mail, excluding mail in Junk or Trash."""
        senders, sender_indices = self.table.rows.senders, self.table.selected_senders
        snapshot, message_folders = senders.snapshot, senders.snapshot.message_folders
        in_junk_or_trash = snapshot.message_rows.mask_present_in_folders(
            message_folders.find_folder_ids(FolderRole.JUNK)
            + message_folders.find_folder_ids(FolderRole.TRASH)
        )
        move_mask = (
            senders.mask_inbox_messages(sender_indices)
            if archive
            else senders.mask_messages(sender_indices) & ~in_junk_or_trash
        )
        sender_keys = [senders.keys[index] for index in sender_indices]
        self.session.folder_move_requested.emit(
            FolderMoveRequest(snapshot.ids[move_mask], archive, sender_keys=sender_keys)
        )

    def _open_unsubscribe_dialog(self, sender_indices: Sequence[int]) -> None:
        message_ids = self.table.rows.unsubscribe_message_ids[list(sender_indices)]
        unsubscribe_dialog.open_unsubscribe_dialog(self, self.session, message_ids.tolist())

    def _submit_label_change(
        self, write_labels: Callable[[Library], LabelChange | None], status_suffix: str = ""
    ) -> None:
        def on_success(change: LabelChange | None) -> None:
            status_message = format_change(change) if change else "Nothing was changed"
            self.session.status_posted.emit(
                f"{status_message}. {status_suffix}" if status_suffix else status_message,
                "undo" if change else "",
            )

        self.session.jobs.submit_write(partial(write_labels, self.session.library), on_success)

    def _populate_label_menu(self, menu: QMenu) -> None:
        categories = self.session.snapshot.contents.categories
        for label in (Label.SPAM, Label.HAM, *categories):
            text = format_button_text(f"Label their mail {get_label_name(label, categories)}")
            menu.addAction(text, partial(self._label_messages, label))

    def _label_messages(self, label: int) -> None:
        if (message_ids := self.selected_message_ids) is None:
            return
        snapshot = self.session.snapshot
        eligible_mask = labelling.mask_bulk_labellable(snapshot, message_ids, label)
        excluded_count = int((snapshot.message_rows.mask_ids(message_ids) & ~eligible_mask).sum())
        if label == Label.HAM:
            # Mail in a category is ham already, and stays in its category.
            eligible_mask &= snapshot.labels.label == snapshot.labels.classes
        status_suffix = f"Left out {excluded_count:,} with a warning." if excluded_count else ""
        self._submit_label_change(
            lambda library: labelling.set_labels(library, snapshot.ids[eligible_mask], label), status_suffix
        )

    def _populate_rule_menu(self, menu: QMenu) -> None:
        senders = self.table.rows.senders
        sender_indices = self.table.selected_senders
        contents = self.session.snapshot.contents
        addresses = [
            address
            for index in sender_indices
            if sender_rule_edits.is_address(address := senders.get_rule_address(index))
        ]
        exclusion_text = NO_RULE_TEXT if len(addresses) < len(sender_indices) else ""
        addresses_text = addresses[0] if len(addresses) == 1 else f"{len(addresses):,} addresses"

        def add_rule_action(text: str, label: int | None) -> None:
            write_rules = partial(sender_rule_edits.set_rules, senders=addresses, label=label)
            menu.addAction(
                format_button_text(text), lambda: self._submit_label_change(write_rules, exclusion_text)
            )

        for label in (Label.SPAM, Label.HAM) if addresses else ():
            add_rule_action(f"Always {label.text} from {addresses_text}", label)
        if not contents.sender_rules.keys().isdisjoint(addresses):
            add_rule_action("Remove the rule", None)
        if exclusion_text:
            menu.addAction(exclusion_text).setEnabled(False)
        sender_keys = {senders.keys[index] for index in sender_indices}
        if any(not sender_keys.isdisjoint(source.settings.filed_senders) for source in contents.sources):
            menu.addSeparator()
            menu.addAction("Stop filing their new mail", partial(self._stop_routing, sender_keys))

    def _stop_routing(self, sender_keys: set[str]) -> None:
        self.session.jobs.submit_write(
            partial(folder_routing.remove_sender_routes, self.session.library, sender_keys),
            lambda _: self.session.status_posted.emit("Their new mail stays in the Inbox from now on", ""),
        )
