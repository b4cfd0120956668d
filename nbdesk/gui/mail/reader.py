"""The message reader: header, warnings, the Text, Formatted and Source tabs, and attachments."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import override

from PySide6.QtCore import QLocale, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QMenu, QStackedWidget, QTabBar

from nbdesk.classifier.evidence import Evidence
from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count, isolate_bidi, sanitize_line
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.mail.body_view import BodyView, DeceptiveLinks
from nbdesk.gui.mail.html_view import HtmlView
from nbdesk.gui.mail.message_list import NO_SUBJECT
from nbdesk.gui.mail.reader_notes import HiddenTextPanel, UnsubscribePanel, WarningBox
from nbdesk.gui.mail.text_view import SubjectView, TextView, sanitize_for_display
from nbdesk.gui.widgets import date_text, file_dialogs, theme
from nbdesk.gui.widgets.controls import (
    Button,
    ElidedLabel,
    Panel,
    WrappingPair,
    create_hbox,
    create_vbox,
    format_button_text,
    format_tooltip,
)
from nbdesk.mail.display_text import ParagraphSplitter, format_file_name
from nbdesk.mail.html.layout_limits import MAX_CHARACTER_COUNT
from nbdesk.mail.html.sanitizer import TRUNCATION_MARKER, sanitize_html
from nbdesk.mail.parser import decode_source
from nbdesk.mailboxes.writers.mailbox_writers import sanitize_file_name
from nbdesk.phishing.warning import MailWarning
from nbdesk.records.messages import MessageSummary
from nbdesk.services.export.exporting import save_attachment
from nbdesk.services.reading import message_loading
from nbdesk.services.reading.message_loading import LoadedMessage
from nbdesk.services.reading.message_records import format_sender

logger = logging.getLogger(__name__)

TEXT_TAB, FORMATTED_TAB, SOURCE_TAB = range(3)
MAX_LISTED_ATTACHMENT_COUNT = 200
SLOW_LOAD_MS = 100
MARGIN, MIN_BODY_HEIGHT = 20, 48
FOCUS_RING_INSET = 6
"""Padding around the text, in pixels, for the focus ring."""
TRUNCATION_NOTE = "Shortened: the Text tab has all of it"


def _get_deceptive_links(warnings: Sequence[MailWarning]) -> DeceptiveLinks:
    return tuple(warning.link for warning in warnings if warning.link)


class MessageReader(Panel):
    """Displays one message: `show_summary` immediately, then `show_message` once it has loaded."""

    feature_clicked = Signal(object)
    """Carries the key of the feature that was clicked in the subject or body."""
    load_delayed = Signal()
    """The message has not loaded within `SLOW_LOAD_MS`."""

    def __init__(self, session: Session) -> None:
        super().__init__(role="page")
        self._session, self._render_job = session, Lookup(session.jobs, self)
        self.loaded_message: LoadedMessage | None = None
        self._message_id = 0
        self._evidence: Evidence | None = None
        self._are_highlights_enabled = True
        self._slow_load_timer = QTimer(self, interval=SLOW_LOAD_MS, singleShot=True)
        self._slow_load_timer.timeout.connect(self._show_partial_text)
        self.subject_view = SubjectView()
        self.sender_label = ElidedLabel()
        self.details_label = ElidedLabel("", "muted")
        # Elide the middle, because the end of an address identifies the sender.
        self.sender_label.elide_mode = Qt.TextElideMode.ElideMiddle
        self._sender_row = WrappingPair(
            self.sender_label, self.details_label, horizontal_spacing=10, vertical_spacing=2
        )
        self.warning_box = WarningBox()
        self.body_view = BodyView("Message text")
        self.hidden_text_panel = HiddenTextPanel()
        self.html_view = HtmlView()
        self.source_view = TextView("Message source", theme.get_font(0.92, monospace=True))
        self.tab_bar, self._body_stack = QTabBar(), QStackedWidget()
        self.tab_bar.setAccessibleName("Form of the message")
        self.tab_bar.setDrawBase(False)
        self.tab_bar.setUsesScrollButtons(False)
        for title, body in (
            ("Text", self.body_view),
            ("Formatted", self.html_view),
            ("Source", self.source_view),
        ):
            self.tab_bar.addTab(title)
            self._body_stack.addWidget(body)
            body.setViewportMargins(FOCUS_RING_INSET, FOCUS_RING_INSET, 0, 0)
        self._body_stack.setMinimumHeight(MIN_BODY_HEIGHT)
        self.note_label = ElidedLabel("", "small")
        self.attachments_button = Button("", role="small")
        self._attachment_names_label = ElidedLabel("", "small")
        self._attachment_names_label.elide_mode = Qt.TextElideMode.ElideMiddle
        self.attachments_button.setMenu(QMenu(self.attachments_button))
        self._attachment_panel = Panel(
            create_hbox(
                self.attachments_button,
                self._attachment_names_label,
                margins=(0, 6),
                stretch_item=self._attachment_names_label,
            ),
            "ruled",
        )
        self.unsubscribe_panel = UnsubscribePanel()
        tab_row = Panel(create_hbox(self.tab_bar, None, self.note_label, spacing=12), "header")
        header_layout = create_vbox(
            self.subject_view,
            self._sender_row,
            self.unsubscribe_panel,
            2,
            self.warning_box,
            tab_row,
            spacing=6,
            margins=(FOCUS_RING_INSET, 0),
        )
        footer_layout = create_vbox(
            self.hidden_text_panel, self._attachment_panel, spacing=0, margins=(FOCUS_RING_INSET, 0)
        )
        self.setLayout(
            create_vbox(
                8,
                header_layout,
                self._body_stack,
                footer_layout,
                spacing=2,
                margins=(MARGIN - FOCUS_RING_INSET, 4),
                stretch_item=self._body_stack,
            )
        )
        self.tab_bar.currentChanged.connect(self._show_tab)
        self.subject_view.feature_clicked.connect(self.feature_clicked)
        self.body_view.feature_clicked.connect(self.feature_clicked)
        self._attachment_panel.hide()
        theme.subscribe_to_changes(self._update_layout)

    def _update_layout(self) -> None:
        self.warning_box.fit_to_size(QSize(self.width() - 2 * MARGIN, self.height() // 3))
        self._sender_row.update_direction()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def show_summary(self, summary: MessageSummary) -> None:
        """Show the subject, sender, folder and date from `summary`, and clear the previous message."""
        self.loaded_message, self._message_id = None, summary.id
        self._render_job.cancel()
        self._slow_load_timer.start()
        self.subject_view.show_text(summary.subject or NO_SUBJECT)
        name, address = (
            isolate_bidi(sanitize_line(part, 200)) for part in (summary.sender_name, summary.sender_address)
        )
        self.sender_label.setText(
            format_sender(summary._replace(sender_name=name, sender_address=address)) or "Unknown sender"
        )
        self.show_folder(summary)
        self._evidence = None
        self.warning_box.hide()
        self.unsubscribe_panel.hide()
        self.hidden_text_panel.hide()
        self.body_view.show_body("")
        self.source_view.show_text("")
        self.html_view.clear()
        self._attachment_panel.hide()

    def show_folder(self, summary: MessageSummary) -> None:
        """Show the current folder and the date of the message with `summary`."""
        snapshot = self._session.snapshot
        row_index = snapshot.message_rows.find_row(summary.id)
        folder = (
            row_index is not None and snapshot.message_folders.get_folder_path(row_index)
        ) or summary.folder_name
        if row_index is not None and not snapshot.message_folders.folder_ids[row_index]:
            folder = "Deleted at its source"
        self.details_label.setText(f"{folder} · {date_text.format_date_time(summary.date)}")
        self.details_label.setToolTip(
            format_tooltip(f"{folder} · {date_text.format_full_date_time(summary.date)}")
        )
        self._sender_row.update_direction()

    def _show_partial_text(self) -> None:
        library, message_id = self._session.library, self._message_id

        def show_text(text: str) -> None:
            self.body_view.show_text(text)
            self.note_label.setText("Only the beginning so far")

        self.load_delayed.emit()
        # A failure is shown to the user when loading the whole message fails.
        self._render_job.submit(
            lambda _: message_loading.load_message_prefix(library, message_id).text,
            show_text,
            lambda error: logger.debug("Partial load of message %s failed: %s", message_id, error),
        )

    def show_message(self, loaded_message: LoadedMessage, warnings: Sequence[MailWarning]) -> None:
        """Show the body and attachments of `loaded_message`, with `warnings`."""
        self.loaded_message, message = loaded_message, loaded_message.message
        self._slow_load_timer.stop()
        self._render_job.cancel()
        self.warning_box.show_warnings(warnings)
        self.body_view.show_body(
            message.text,
            loaded_message.quote_depths if message.html else None,
            _get_deceptive_links(warnings),
        )
        self.hidden_text_panel.set_text(
            message.hidden_text if any(map(str.isalnum, message.hidden_text)) else ""
        )
        self.body_view.setPlaceholderText("" if message.text else "This message has no text.")
        self._list_attachments(loaded_message)
        self._show_tab()

    def show_warnings(self, warnings: Sequence[MailWarning]) -> None:
        """Update the current message's `warnings`, which can change with the sender history."""
        self.warning_box.show_warnings(warnings)
        self.body_view.set_deceptive_links(_get_deceptive_links(warnings))

    def highlight_evidence(self, evidence: Evidence | None) -> None:
        """Highlight the features of `evidence` in the subject and body. None clears the highlights."""
        self._evidence = evidence
        for view in (self.subject_view, self.body_view):
            view.highlight_features(evidence.features if evidence and self._are_highlights_enabled else ())

    def set_highlights_enabled(self, is_enabled: bool) -> None:
        """Turn the feature highlights on or off."""
        self._are_highlights_enabled = is_enabled
        self.highlight_evidence(self._evidence)

    def select_feature(self, key: int | None) -> None:
        """Emphasize the feature with `key` and scroll to it. None clears the emphasis."""
        self.subject_view.select_feature(key)
        self.body_view.select_feature(key)

    def _show_tab(self) -> None:
        tab_index, loaded_message = self.tab_bar.currentIndex(), self.loaded_message
        self._body_stack.setCurrentIndex(tab_index)
        if loaded_message is None:
            return
        html = loaded_message.message.html
        to_header = loaded_message.message.get_header("to")
        recipients = f"to {isolate_bidi(to_header[:200])}" if to_header else ""
        self.note_label.setText(
            "Images are not loaded" if html and tab_index == FORMATTED_TAB else recipients
        )
        if tab_index == SOURCE_TAB:
            self._render_job.submit(
                lambda _: decode_source(loaded_message.raw).replace("\r\n", "\n"), self.source_view.show_text
            )
        elif tab_index == FORMATTED_TAB and html:
            self._render_job.submit(lambda _: sanitize_html(html), self._show_formatted)
        elif tab_index == FORMATTED_TAB:
            text = loaded_message.message.text
            displayed_text = sanitize_for_display(text[:MAX_CHARACTER_COUNT])
            self.html_view.setPlainText("\n".join(ParagraphSplitter().split_text(displayed_text)))
            self.note_label.setText(
                "Sent as plain text" if len(displayed_text) == len(text) else TRUNCATION_NOTE
            )

    def _show_formatted(self, html: str) -> None:
        if html.endswith(TRUNCATION_MARKER):
            self.note_label.setText(TRUNCATION_NOTE)
        self.html_view.setHtml(html)

    def _list_attachments(self, loaded_message: LoadedMessage) -> None:
        attachments, menu = loaded_message.message.attachments, self.attachments_button.menu()
        self._attachment_panel.setVisible(bool(attachments))
        menu.clear()
        self.attachments_button.setText(f"Save from {format_count(len(attachments), 'attachment')}…")
        names = [
            format_file_name(attachment.name or attachment.content_type)
            for attachment in attachments[:MAX_LISTED_ATTACHMENT_COUNT]
        ]
        self._attachment_names_label.setText(", ".join(names))
        for index, name in enumerate(names):
            size_text = QLocale().formattedDataSize(
                attachments[index].size, 0, QLocale.DataSizeFormat.DataSizeSIFormat
            )
            menu.addAction(
                f"{format_button_text(name)} ({size_text})",
                partial(self._save_attachment, loaded_message, index),
            )

    def _save_attachment(self, loaded_message: LoadedMessage, index: int) -> None:
        name = sanitize_file_name(loaded_message.message.attachments[index].name or "attachment")
        if output_path := file_dialogs.ask_save_path(self, "Save the attachment", name):
            session = self._session
            session.jobs.submit_write(
                lambda: save_attachment(session.library, loaded_message.raw, index, output_path),
                lambda _: session.status_posted.emit(f"Saved {output_path}", ""),
            )


class PreviewReader(MessageReader):
    """A reader for dialogs, which loads the message itself and shows no evidence."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._open_job = Lookup(session.jobs, self)

    def load_message(self, message_id: int) -> None:
        """Show the summary of `message_id` immediately, and load its body in the background."""
        library, snapshot = self._session.library, self._session.snapshot

        def load(_: Progress) -> tuple[LoadedMessage, Sequence[MailWarning]]:
            loaded_message = message_loading.load_message(library, message_id)
            return loaded_message, snapshot.compute_warnings(loaded_message.message)

        for summary in message_loading.load_summaries(library, [message_id]).values():
            self.show_summary(summary)
            self._open_job.submit(load, lambda result: self.show_message(*result))
