"""The Overview card for one verdict group: its message count, example messages and actions."""

from PySide6.QtGui import QAction

from nbdesk.core.enums import Verdict
from nbdesk.core.text import format_count
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.mail.message_list import NO_SUBJECT, format_short_sender
from nbdesk.gui.widgets.controls import Button, ElidedLabel, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.services.explain.overview import EXAMPLE_COUNT, VerdictGroupSummary
from nbdesk.services.search import views

TITLES = {
    views.MISSED_SPAM.key: ("spam message got past your provider", "spam messages got past your provider"),
    views.LOST_MAIL.key: ("wanted message is in Junk", "wanted messages are in Junk"),
    views.LIKELY_SPAM.key: ("message looks like spam", "messages look like spam"),
    views.LIKELY_HAM.key: ("message looks wanted", "messages look wanted"),
}
"""The singular and plural title that follows the message count, by view key."""
EMPTY_TITLES = {
    views.MISSED_SPAM.key: "No clear spam is left to check",
    views.LOST_MAIL.key: "No clearly wanted mail is left to check in Junk",
    views.LIKELY_SPAM.key: "No clear spam is waiting",
    views.LIKELY_HAM.key: "No clearly wanted mail is waiting",
}


class VerdictGroupCard(Panel):
    """Summarizes the mail predicted as `verdict`, with buttons to list it and to move or export it."""

    def __init__(self, session: Session, commands: CommandRegistry, verdict: Verdict) -> None:
        self._session, self._export_action = session, commands["export"]
        self.verdict_group: VerdictGroupSummary | None = None
        self._move_action: QAction = commands["move_spam" if verdict == Verdict.SPAM else "rescue_ham"]
        self._move_text = f"Move to {'Junk' if verdict == Verdict.SPAM else 'Inbox'}…"
        self.count_label, self.title_label = TextLabel("", "figure"), ElidedLabel("", "title")
        self.count_label.set_tone(verdict.text)
        self.example_labels = [
            (ElidedLabel("", "strong"), ElidedLabel("", "muted")) for _ in range(EXAMPLE_COUNT)
        ]
        self._example_rows = [
            Panel(create_hbox(*labels, margins=(0, 7), stretch_item=labels[1]), "ruled")
            for labels in self.example_labels
        ]
        for sender_label, _ in self.example_labels:
            sender_label.setFixedWidth(150)
        self.note_label = TextLabel("", "small", wrap=True)
        self.list_button = Button("Look through them", self._show_messages, "primary")
        self.move_button = Button(
            "",
            lambda: (self._move_action if self._move_action.isEnabled() else self._export_action).trigger(),
        )
        header = Panel(
            create_hbox(self.count_label, self.title_label, spacing=10, stretch_item=self.title_label)
        )
        header.setFixedHeight(self.count_label.fontMetrics().height())
        items = (
            header,
            8,
            *self._example_rows,
            4,
            self.note_label,
            None,
            8,
            create_hbox(self.list_button, self.move_button, None),
        )
        super().__init__(create_vbox(*items, spacing=0, margins=(20, 16)), "card")

    def show_verdict_group(self, verdict_group: VerdictGroupSummary) -> None:
        """Update the labels and buttons from `verdict_group`."""
        self.verdict_group, view_key = verdict_group, verdict_group.view.key
        self.count_label.set_text_or_hide(
            f"{verdict_group.message_count:,}" if verdict_group.message_count else ""
        )
        self.title_label.setText(
            TITLES[view_key][verdict_group.message_count > 1]
            if verdict_group.message_count
            else EMPTY_TITLES[view_key]
        )
        for index, (sender_label, subject_label) in enumerate(self.example_labels):
            self._example_rows[index].setVisible(index < len(verdict_group.examples))
            for summary in verdict_group.examples[index : index + 1]:
                sender_label.setText(format_short_sender(summary))
                subject_label.setText(summary.subject or NO_SUBJECT)
        notes = [
            f"Unsure, but leaning that way: {verdict_group.unsure_count:,}."
            * bool(verdict_group.unsure_count),
            f"You have marked {format_count(verdict_group.pending_move_count, 'message')}; "
            "nbdesk has not moved any." * bool(verdict_group.pending_move_count),
        ]
        self.note_label.setText(" ".join(filter(None, notes)))
        self.list_button.setText(
            "Look through them" if verdict_group.message_count else "See the unsure ones"
        )
        self.list_button.setVisible(bool(verdict_group.message_count or verdict_group.unsure_count))
        self.move_button.setText(
            self._move_text if self._move_action.isEnabled() else "Export the sorted mailbox…"
        )
        self.move_button.setVisible(bool(verdict_group.pending_move_count))

    def _show_messages(self) -> None:
        if self.verdict_group:
            self._session.view_requested.emit(
                self.verdict_group.view if self.verdict_group.message_count else views.UNSURE_MAIL
            )
