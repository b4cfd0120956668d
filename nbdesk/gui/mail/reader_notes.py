"""The reader's panels for phishing warnings, unsubscribing and hidden text."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QScrollArea

from nbdesk.core.text import format_count, sanitize_line
from nbdesk.gui.dialogs.unsubscribe_dialog import format_unsubscribe_request
from nbdesk.gui.mail.body_view import BodyView
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, create_hbox, create_vbox
from nbdesk.gui.widgets.icons import IconWidget
from nbdesk.library.snapshot import Snapshot
from nbdesk.mail.unsubscribe_headers import parse_unsubscribe_methods
from nbdesk.phishing.warning import MailWarning
from nbdesk.services.reading.message_loading import LoadedMessage
from nbdesk.services.senders import unsubscribing

MARGIN = 14
MAX_PREHEADER_LENGTH = 300
"""Legitimate newsletters hide up to this many characters as the preview for mail clients' lists."""


class _ReasonsScrollArea(QScrollArea):
    """A scroll area that prefers its maximum height, and can shrink to one line."""

    @override
    def sizeHint(self) -> QSize:
        return QSize(1, self.maximumHeight())

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(1, self.fontMetrics().height())


class WarningBox(Panel):
    """Shows the first warning's headline and the details of all warnings."""

    def __init__(self) -> None:
        self.headline_label = TextLabel("", "strong", wrap=True)
        self.reasons_label = TextLabel(wrap=True)
        self.reasons_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._scroll_area = _ReasonsScrollArea(widgetResizable=True)
        self._scroll_area.setWidget(self.reasons_label)
        self._scroll_area.setAccessibleName("Warnings")
        self._scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        headline_row = create_hbox(
            IconWidget("warning", "warning_text"),
            self.headline_label,
            spacing=6,
            stretch_item=self.headline_label,
        )
        super().__init__(
            create_vbox(headline_row, self._scroll_area, spacing=3, margins=(MARGIN, 10)), "warning"
        )
        # A long name without spaces must not widen the window.
        self.setMinimumWidth(1)
        self._available_size = QSize()
        self.hide()

    def fit_to_size(self, available_size: QSize) -> None:
        """Grow to the height of the text, and scroll if that exceeds `available_size`."""
        self._available_size = available_size
        text_height = self.reasons_label.heightForWidth(available_size.width() - 2 * (MARGIN + 1))
        self._scroll_area.setMaximumHeight(
            max(min(text_height, available_size.height()), self.reasons_label.fontMetrics().height())
        )

    def show_warnings(self, warnings: Sequence[MailWarning]) -> None:
        """Show `warnings`, or hide the box if there are none."""
        self.setVisible(bool(warnings))
        if not warnings:
            return
        # List one warning of each kind first, so that many link warnings cannot displace the others.
        first_by_kind = {warning.kind: warning for warning in reversed(warnings)}
        ordered_warnings = sorted(warnings, key=lambda warning: warning is not first_by_kind[warning.kind])
        sentences = dict.fromkeys(sanitize_line(warning.detail_text, 400) for warning in ordered_warnings)
        self.headline_label.setText(sanitize_line(warnings[0].headline, 200))
        self.reasons_label.setText("\n".join(sentences))
        self.fit_to_size(self._available_size)


class UnsubscribePanel(Panel):
    """The Unsubscribe link, and a note on when the user unsubscribed."""

    def __init__(self) -> None:
        self.unsubscribe_button = Button("Unsubscribe…", role="link")
        self.note_label = TextLabel("", "small", wrap=True)
        super().__init__(create_hbox(self.note_label, self.unsubscribe_button, stretch_item=self.note_label))
        self.hide()

    def show_message(self, snapshot: Snapshot, loaded_message: LoadedMessage, *, has_warnings: bool) -> None:
        """Update the link and the note for `loaded_message`. There is no link if `has_warnings`."""
        summary = loaded_message.summary
        request = snapshot.contents.unsubscribe_requests.get(unsubscribing.get_sender_key(summary))
        is_after_request = request is not None and (summary.date or 0) > request.time
        self.note_label.setText(
            format_unsubscribe_request(request) + " This message came later." * is_after_request
            if request
            else ""
        )
        is_unsubscribed = request is not None and request.is_confirmed and not is_after_request
        can_unsubscribe = not (has_warnings or is_unsubscribed) and parse_unsubscribe_methods(
            loaded_message.message
        )
        row_index = snapshot.message_rows.find_row(summary.id) if can_unsubscribe else None
        is_offered = row_index is not None and bool(
            unsubscribing.mask_eligible(snapshot, slice(row_index, row_index + 1))[0]
        )
        self.unsubscribe_button.setVisible(is_offered)
        self.setVisible(is_offered or request is not None)


class HiddenTextPanel(Panel):
    """Reports the length of a message's hidden text, and shows it in a separate box on request."""

    def __init__(self) -> None:
        self._text = ""
        self.note_label = TextLabel("", "small", wrap=True)
        self.toggle_button = Button("Show", self._toggle_expanded, "link")
        self.body_view = BodyView("Hidden text")
        title_label = TextLabel("HIDDEN TEXT", "caption")
        self._text_panel = Panel(
            create_vbox(title_label, self.body_view, spacing=4, margins=(12, 8)), "aside"
        )
        note_row = create_hbox(IconWidget("hidden"), self.note_label, self.toggle_button, None, spacing=6)
        note_row.setStretchFactor(self.note_label, 100)
        super().__init__(create_vbox(note_row, self._text_panel, spacing=4, margins=(0, 6)), "ruled")
        theme.subscribe_to_changes(self._update_note_width)
        self.hide()

    def _update_note_width(self) -> None:
        """Limit the note to its text's width, so that the button follows it directly."""
        self.note_label.setMaximumWidth(
            self.note_label.fontMetrics().horizontalAdvance(self.note_label.text()) + 2
        )

    def set_text(self, text: str) -> None:
        """Set the hidden `text`, collapsed. Hide the panel if `text` is empty."""
        self._text = text
        self.setVisible(bool(text))
        if text:
            verb = "was" if len(text) == 1 else "were"
            self.note_label.setText(f"{format_count(len(text), 'character')} of hidden text {verb} left out.")
            self.note_label.set_tone("" if len(text) <= MAX_PREHEADER_LENGTH else "clear")
            self._update_note_width()
            self._set_expanded(False)

    def _toggle_expanded(self) -> None:
        self._set_expanded(self._text_panel.isHidden())

    def _set_expanded(self, is_expanded: bool) -> None:
        self.toggle_button.setText("Hide" if is_expanded else "Show")
        self._text_panel.setVisible(is_expanded)
        if is_expanded:
            self.body_view.show_body(self._text)
            line_count = 3 if len(self._text) <= MAX_PREHEADER_LENGTH else 8
            self.body_view.setMaximumHeight(
                round(1.25 * line_count * self.body_view.fontMetrics().lineSpacing())
            )
