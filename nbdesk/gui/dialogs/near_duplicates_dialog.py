"""Dialog for reviewing a message's near duplicates, or its sender's or list's mail, before labelling them."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from nbdesk.core.enums import get_label_name
from nbdesk.core.text import format_count, sanitize_line
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.mail.message_list import NO_SUBJECT, MessageList
from nbdesk.gui.mail.reader import PreviewReader
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, ValueComboBox, create_hbox
from nbdesk.records.messages import MessageSummary
from nbdesk.services.labels import labelling, near_duplicate_groups
from nbdesk.services.labels.near_duplicate_groups import GroupCriterion, LabelGroup


def _format_group_title(group: LabelGroup, summary: MessageSummary) -> str:
    """Return the title and size of `group`, which was built for the message with `summary`."""
    titles = {
        GroupCriterion.NEAR_DUPLICATE: "Near-copies",
        GroupCriterion.SENDER: f"From {summary.sender_address}",
        GroupCriterion.MAILING_LIST: f"On the list {summary.list_id}",
    }
    return f"{titles[group.criterion]} ({len(group.ids):,})"


class NearDuplicatesDialog(Dialog):
    """Applies `label` to the message with `summary` and to one group of similar messages."""

    def __init__(self, parent: QWidget, session: Session, summary: MessageSummary, label: int) -> None:
        label_name = get_label_name(label, session.snapshot.contents.categories)
        title = (
            f"Label “{sanitize_line(summary.subject or NO_SUBJECT, 50)}” and others like it as {label_name}"
        )
        super().__init__(parent, title, "Label this one", 960)
        self._session, self._message_id, self._label = session, summary.id, label
        self._summary = summary
        self._groups: list[LabelGroup] = []
        self.group_combo = ValueComboBox("Group", {})
        self.description_label = TextLabel("Looking for mail like this…", "muted", wrap=True)
        self.message_list, self.reader = MessageList(session), PreviewReader(session)
        self.message_list.setFixedWidth(330)
        self.exclude_button = Button("Leave out   Del", self.message_list.exclude_selected)
        card = Panel(create_hbox(self.message_list, self.reader, stretch_item=self.reader, margins=3), "card")
        self.build_layout(
            create_hbox(
                self.group_combo, self.description_label, stretch_item=self.description_label, spacing=14
            ),
            card,
            grow=card,
            extra_buttons=(self.exclude_button,),
            height=620,
        )
        self.accept_button.setEnabled(False)
        self.group_combo.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToContents)
        QShortcut(QKeySequence.StandardKey.Delete, self).activated.connect(self.message_list.exclude_selected)
        self.group_combo.activated.connect(self._show_group)
        self.message_list.selection_changed.connect(self._show_message)
        snapshot = session.snapshot
        Lookup(session.jobs, self).submit(
            lambda _: near_duplicate_groups.find_label_groups(session.library, snapshot, summary, label),
            self._on_groups_loaded,
        )

    def _on_groups_loaded(self, groups: list[LabelGroup]) -> None:
        self._groups = groups
        self.group_combo.set_options(
            {index: _format_group_title(group, self._summary) for index, group in enumerate(groups)}
        )
        for widget in (self.group_combo, self.message_list, self.exclude_button):
            widget.setVisible(bool(groups))
        self.accept_button.setEnabled(True)
        self.accept_button.setFocus()
        if groups:
            self._show_group()
        else:
            self.description_label.setText(
                "No near-copy, and nothing from this sender or list, is left to label with it."
            )
            self._show_message()

    def _show_group(self) -> None:
        group = self._groups[self.group_combo.value]
        labelled_note = (
            f" {format_count(group.labelled_count, 'other')} with a label will stay as labelled."
            if group.labelled_count
            else ""
        )
        warning_note = (
            f" {format_count(group.suspicious_count, 'other')} with a warning will be left out."
            * bool(group.suspicious_count)
        )
        self.description_label.setText(f"The odd ones out are on top.{labelled_note}{warning_note}")
        self.message_list.set_ids(group.ids)

    def _show_message(self) -> None:
        selected_ids, listed_count = self.message_list.selected_ids, len(self.message_list.ids)
        self.accept_button.setText(
            f"Label this and {listed_count:,} alike" if listed_count else "Label this one"
        )
        self.exclude_button.setEnabled(bool(len(selected_ids)))
        self.reader.load_message(int(selected_ids[0]) if len(selected_ids) else self._message_id)

    def submit(self) -> None:
        """Label the message and the listed messages as one batch."""
        message_id, other_ids, label = self._message_id, self.message_list.ids, self._label
        self._session.submit_label_change(
            lambda library: labelling.label_with_group(library, message_id, other_ids, label)
        )
        self.accept()
