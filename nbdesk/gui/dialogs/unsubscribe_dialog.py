"""Unsubscribe dialog: shows which host or address will be contacted for each sender, then the result."""

import re
from collections.abc import Sequence

from PySide6.QtCore import QDateTime, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QScrollArea, QWidget

from nbdesk.core.errors import UserError
from nbdesk.core.text import format_count, isolate_bidi, sanitize_line
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session, describe_error
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets.controls import Button, ElidedLabel, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.library.contents import UnsubscribeRequest
from nbdesk.mail.unsubscribe_headers import UnsubscribeMethod
from nbdesk.network.unsubscribe_request import NetworkConfig, NonPublicHostError
from nbdesk.services.senders import unsubscribing
from nbdesk.services.senders.unsubscribing import UnsubscribePlan, UnsubscribeRejectedError

NETWORK_CONFIG = NetworkConfig()
MAX_SENDER_COUNT, MAX_VISIBLE_ROW_COUNT = 200, 6
_LONG_WORD = re.compile(r"\S{40}(?=\S)")
INTENT_TEMPLATES = {
    "request": "Sends a request to {}.",
    "page": "Opens a page at {} in your browser.",
    "draft": "Opens a message to {} in your mail program.",
}
OPENED_TEMPLATES = {
    "page": "Opened the page at {}. Finish there.",
    "draft": "Opened a message to {}. Send it to finish.",
}
BUTTON_TEXTS = {"request": "Unsubscribe", "page": "Open page", "draft": "Open message"}


def format_unsubscribe_request(request: UnsubscribeRequest) -> str:
    """Return a sentence that says when the user made `request`, and whether it was confirmed."""
    verb = "unsubscribed" if request.is_confirmed else "began to unsubscribe"
    return f"You {verb} on {QDateTime.fromSecsSinceEpoch(request.time).toString('d MMM yyyy')}."


def _insert_break_points(text: str) -> str:
    """Return `text` with zero-width spaces in long words, so they wrap instead of displacing the buttons."""
    return _LONG_WORD.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


class SenderRow(Panel):
    """One sender: its name, the result so far, and a button for the next unsubscribe method."""

    def __init__(self, session: Session, plan: UnsubscribePlan) -> None:
        self._session, self.plan, summary = session, plan, plan.summary
        self.next_method: UnsubscribeMethod | None = None
        """The method that the next click would use."""
        sender_key = unsubscribing.get_sender_key(summary)
        # On a mailing list, the name is only that of the latest writer.
        name_parts = (sender_key,) if plan.is_discussion else (summary.sender_name, sender_key)
        names = (isolate_bidi(sanitize_line(name, 60)) for name in name_parts if name)
        self.name_label = ElidedLabel(" · ".join(names) or "Unknown sender", "strong")
        self.outcome_label = TextLabel(wrap=True)
        self.intent_label = TextLabel("", "muted", wrap=True)
        self.open_button = Button("", self.open_next_method)
        self.open_button.setAccessibleDescription(self.name_label.text())
        text_column = create_vbox(self.name_label, self.outcome_label, self.intent_label, spacing=2)
        super().__init__(
            create_hbox(
                text_column, self.open_button, 6, spacing=12, margins=(0, 8), stretch_item=text_column
            ),
            "ruled",
        )
        self._validation_job = Lookup(session.jobs, self)
        previous_request = session.snapshot.contents.unsubscribe_requests.get(sender_key)
        self.show_state(
            plan.rejection_reason
            or (format_unsubscribe_request(previous_request) if previous_request else ""),
            *plan.methods[:1],
        )

    def show_state(self, outcome_text: str, method: UnsubscribeMethod | None = None) -> None:
        """Show `outcome_text`, and offer `method` as the next step, if given."""
        self.next_method = method
        self.outcome_label.set_text_or_hide(_insert_break_points(sanitize_line(outcome_text)))
        self.outcome_label.set_tone("")
        self.intent_label.set_text_or_hide(
            _insert_break_points(INTENT_TEMPLATES[method.method_type].format(method.destination))
            if method
            else ""
        )
        self.open_button.setText(BUTTON_TEXTS[method.method_type] if method else "")
        self.open_button.setVisible(method is not None and method.method_type != "request")

    def show_failure(self, method: UnsubscribeMethod, error: Exception) -> None:
        """Show that `method` failed, and offer the next method unless `error` rules that out too."""
        fallback_methods = (
            ()
            if isinstance(error, UnsubscribeRejectedError)
            else self.plan.methods[self.plan.methods.index(method) + 1 :]
        )
        if isinstance(error, NonPublicHostError):
            fallback_methods = [
                fallback for fallback in fallback_methods if fallback.destination != method.destination
            ]
        self.show_state(f"Not unsubscribed. {describe_error(error)}", *fallback_methods[:1])
        self.outcome_label.set_tone("spam")

    def record_request(self, *, is_confirmed: bool) -> None:
        """Save the unsubscribe request in the library. `is_confirmed` means that the server accepted it."""
        library, summary = self._session.library, self.plan.summary
        self._session.jobs.submit_write(
            lambda: unsubscribing.record_request(library, summary, is_confirmed=is_confirmed)
        )

    def open_next_method(self) -> None:
        """Validate `next_method` again, then open its URL in the browser or the mail client."""
        session, summary, method = self._session, self.plan.summary, self.next_method
        if method is None:
            return

        def open_url(_: None) -> None:
            if QDesktopServices.openUrl(QUrl.fromEncoded(method.url.encode())):
                self.show_state(OPENED_TEMPLATES[method.method_type].format(method.destination))
                self.record_request(is_confirmed=False)
            else:
                program = "browser" if method.method_type == "page" else "mail program"
                self.show_failure(
                    method, UserError(f"No {program} could be opened for {method.destination}.")
                )

        self._validation_job.submit(
            lambda _: unsubscribing.revalidate_method(session.library, summary, method),
            open_url,
            lambda error: self.show_failure(method, error),
        )


class UnsubscribeDialog(Dialog):
    """The accept button sends all one-click requests. Each page or draft needs a separate click."""

    def __init__(
        self, parent: QWidget, session: Session, plans: Sequence[UnsubscribePlan], exclusion_note: str
    ) -> None:
        self.sender_rows = [SenderRow(session, plan) for plan in plans]
        self._pending_rows = [
            sender_row
            for sender_row in self.sender_rows
            if sender_row.next_method and sender_row.next_method.method_type == "request"
        ]
        has_multiple_senders = len(plans) > 1
        title = (
            f"Unsubscribe from {format_count(len(plans), 'sender')}"
            if has_multiple_senders
            else "Unsubscribe"
        )
        action_text = (
            f"Send {format_count(len(self._pending_rows), 'request')}"
            if has_multiple_senders
            else BUTTON_TEXTS["request"]
        )
        super().__init__(parent, title, action_text if self._pending_rows else "", 640)
        self._session, self._send_job = session, Lookup(session.jobs, self)
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setAccessibleName("Senders")
        scroll_area.setWidget(Panel(create_vbox(*self.sender_rows, None, spacing=0), "page"))
        self.build_layout(
            scroll_area, grow=scroll_area, height=150 + 60 * min(len(plans), MAX_VISIBLE_ROW_COUNT)
        )
        self.error_label.set_text_or_hide(exclusion_note)
        # Enter alone must not contact anyone.
        self.close_button.setDefault(True)
        self.close_button.setFocus()
        self.finished.connect(lambda: self._send_job.cancel())

    def submit(self) -> None:
        """Send the pending one-click requests sequentially."""
        self.close_button.setFocus()
        self.accept_button.hide()
        self._send_next_request()

    def _send_next_request(self) -> None:
        if not self._pending_rows:
            self.close_button.setText("Close")
            return
        sender_row, library = self._pending_rows.pop(0), self._session.library
        summary, method = sender_row.plan.summary, sender_row.plan.methods[0]
        sender_row.show_state(f"Asking {method.destination}…")

        def on_accepted(_: None) -> None:
            sender_row.show_state(f"Unsubscribed. {method.destination} accepted the request.")
            sender_row.record_request(is_confirmed=True)
            self._send_next_request()

        def on_failed(error: Exception) -> None:
            sender_row.show_failure(method, error)
            self._send_next_request()

        self._send_job.submit(
            lambda progress: unsubscribing.send_request(library, summary, method, NETWORK_CONFIG, progress),
            on_accepted,
            on_failed,
        )


def open_unsubscribe_dialog(parent: QWidget, session: Session, message_ids: Sequence[int]) -> None:
    """Open the dialog for `message_ids`: one message per sender, or 0 if a sender has no eligible one."""
    eligible_ids = [int(message_id) for message_id in message_ids if message_id]
    ids, ineligible_count = eligible_ids[:MAX_SENDER_COUNT], len(message_ids) - len(eligible_ids)
    notes = [
        f"Left out for sending spam or offering no way to unsubscribe: {ineligible_count:,}."
        * bool(ineligible_count),
        f"{len(eligible_ids) - len(ids):,} more are left out. Choose them afterwards."
        * (ids != eligible_ids),
    ]

    def show_dialog(plans: Sequence[UnsubscribePlan]) -> None:
        # A double click triggers this twice.
        if plans and not any(
            dialog.isVisible() for dialog in parent.window().findChildren(UnsubscribeDialog)
        ):
            UnsubscribeDialog(parent, session, plans, " ".join(filter(None, notes))).open()

    Lookup(session.jobs, parent).submit(
        lambda progress: unsubscribing.build_plans(session.library, ids, progress), show_dialog
    )
