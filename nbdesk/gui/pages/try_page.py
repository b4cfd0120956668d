"""The Try a message page: live classification of typed, pasted or dropped text. Nothing is stored."""

from pathlib import Path
from typing import override

import numpy as np
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QPlainTextEdit, QStackedWidget

from nbdesk.classifier.evidence import MessageFeatures
from nbdesk.classifier.message_classifier import Classification, Classifier
from nbdesk.classifier.textbook_steps import Calculation, WordLikelihood, build_calculation
from nbdesk.core.text import sanitize_line
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session, describe_error
from nbdesk.gui.mail.evidence_rows import EvidenceTree
from nbdesk.gui.mail.text_view import sanitize_for_display
from nbdesk.gui.mail.verdict_header import VerdictHeader
from nbdesk.gui.pages.page import Page
from nbdesk.gui.widgets import file_dialogs, theme
from nbdesk.gui.widgets.controls import (
    Button,
    ElidedLabel,
    EmptyState,
    Panel,
    TextLabel,
    create_hbox,
    create_vbox,
)
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.library.change_set import ChangeSet
from nbdesk.mail.display_text import ParagraphSplitter
from nbdesk.mail.message import Message
from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.single_message import read_first_message
from nbdesk.presentation.model_text import format_missing_labels

PLACEHOLDER_TEXT = "Type or paste some text or a whole message, or drop a mail file here."
MAX_DISPLAYED_TEXT_LENGTH = 20_000
"""The number of characters of a dropped message that the editor shows. The whole message is classified."""
MAX_WARNING_COUNT = 4
ClassificationResult = tuple[Classification, Calculation | None]


def _classify_message(classifier: Classifier, message: Message | str) -> ClassificationResult:
    """Return the classification of `message` and, if the model has one, its step-by-step calculation."""
    parsed_message = parse_message(message.encode(errors="replace")) if isinstance(message, str) else message
    features = MessageFeatures(parsed_message, classifier.scheme)
    return classifier.classify_features(features), build_calculation(classifier, features)


def _format_probability(probability: float) -> str:
    return np.format_float_positional(probability, precision=4, fractional=False, trim="-")


def _get_dropped_path(mime_data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()), None)


class TryPage(Page):
    """Shows an editor beside the verdict and evidence for its text."""

    depends_on = ChangeSet.MODEL | ChangeSet.RULES | ChangeSet.PREFERENCES

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._loaded_message: Message | None = None
        """A message from a file. It is classified instead of the editor's text, which omits most headers."""
        self._file_lookup = Lookup(session.jobs, self)
        self.editor = QPlainTextEdit(placeholderText=PLACEHOLDER_TEXT, tabChangesFocus=True)
        self.editor.setAccessibleName("Message to try")
        self.editor.setFont(theme.get_font(1.08))
        self.editor.setAcceptDrops(False)
        self.setAcceptDrops(True)
        self.origin_label = ElidedLabel("", "small")
        self.likelihood_table = ItemTable[WordLikelihood](
            "Working",
            [
                TableColumn("Word", lambda likelihood: likelihood.text),
                TableColumn("Times", lambda likelihood: f"{likelihood.count:,}", 6, is_numeric=True),
                TableColumn(
                    "P(word | spam)",
                    lambda likelihood: _format_probability(likelihood.spam),
                    15,
                    is_numeric=True,
                ),
                TableColumn(
                    "P(word | ham)",
                    lambda likelihood: _format_probability(likelihood.ham),
                    15,
                    is_numeric=True,
                ),
                TableColumn(
                    "Log of their ratio",
                    lambda likelihood: f"{np.log(likelihood.spam / likelihood.ham):+.2f}",
                    16,
                    is_numeric=True,
                ),
            ],
        )
        self.prior_label, self.unknown_words_label = TextLabel("", "strong"), ElidedLabel("", "small")
        self._calculation_panel = Panel(
            create_vbox(
                6,
                TextLabel("THE WORKING", "caption"),
                self.prior_label,
                self.likelihood_table,
                self.unknown_words_label,
            )
        )
        self.verdict_header, self.evidence_rows, self.empty_state = (
            VerdictHeader(),
            EvidenceTree(),
            EmptyState(),
        )
        self.warnings_label = TextLabel("", "error", wrap=True)
        self.warnings_label.setMinimumWidth(1)
        verdict_layout = create_vbox(self.verdict_header, self.warnings_label, margins=(8, 0))
        self._verdict_panel = Panel(
            create_vbox(
                verdict_layout,
                self.evidence_rows,
                spacing=8,
                margins=(10, 24),
                stretch_item=self.evidence_rows,
            ),
            "page",
        )
        self._result_stack = QStackedWidget()
        self._result_stack.addWidget(self.empty_state)
        self._result_stack.addWidget(self._verdict_panel)
        theme.subscribe_to_changes(self._apply_theme)
        editor_layout = create_vbox(
            self.editor, self.origin_label, self._calculation_panel, margins=24, stretch_item=self.editor
        )
        editor_layout.setStretchFactor(self._calculation_panel, 1)
        self.build_layout(
            "Try a message",
            "See what the model makes of any text. Nothing is stored.",
            create_hbox(editor_layout, self._result_stack, spacing=0, stretch_item=editor_layout),
            Button("Open a file…", self._prompt_for_file),
            Button("Clear", self._clear_editor),
        )
        self.setFocusProxy(self.editor)
        self.editor.textChanged.connect(self._on_text_changed)
        self.origin_label.hide()

    def _apply_theme(self) -> None:
        self._result_stack.setFixedWidth(theme.scale_pixels(340))

    def reload_content(self) -> None:
        snapshot, message = self.session.snapshot, self._loaded_message or self.editor.toPlainText()
        classifier = snapshot.classifier
        if classifier is None:
            missing_labels_text = format_missing_labels(snapshot)
            self._show_empty_state(
                "No verdict yet",
                f"{missing_labels_text}." if missing_labels_text else "The model is still training.",
            )
        elif isinstance(message, str) and not message.strip():
            self._show_empty_state("", "The verdict and its evidence appear here as you type.")
        else:
            self.lookup.submit(
                lambda _: _classify_message(classifier, message), self._show_result, self._show_error
            )

    def _clear_editor(self) -> None:
        """Delete the editor's text. Unlike `QPlainTextEdit.clear`, this keeps the undo history."""
        self.editor.selectAll()
        self.editor.insertPlainText("")

    def _on_text_changed(self) -> None:
        self._loaded_message = None
        self.origin_label.hide()
        self.reload_content()

    def _show_empty_state(self, title: str, text: str) -> None:
        self.lookup.cancel()
        self.empty_state.set_message(title, text)
        self._result_stack.setCurrentWidget(self.empty_state)
        self._calculation_panel.hide()

    def _show_error(self, error: Exception) -> None:
        self._show_empty_state("That could not be read", sanitize_line(describe_error(error)))

    def _show_result(self, result: ClassificationResult) -> None:
        classification, calculation = result
        self._result_stack.setCurrentWidget(self._verdict_panel)
        self.verdict_header.show_verdict(classification)
        self.warnings_label.set_text_or_hide(
            "\n".join(
                sanitize_line(warning.detail_text) for warning in classification.warnings[:MAX_WARNING_COUNT]
            )
        )
        self.evidence_rows.show_evidence(classification.evidence, classification.warnings)
        self._calculation_panel.setVisible(calculation is not None)
        if calculation:
            self.prior_label.setText(calculation.prior_text)
            self.likelihood_table.set_items(calculation.words)
            self.unknown_words_label.set_text_or_hide(
                f"Not seen in training, so left out: {', '.join(calculation.unknown[:50])}"
                * bool(calculation.unknown)
            )

    def _prompt_for_file(self) -> None:
        if path := file_dialogs.ask_open_path(self, "Choose a message"):
            self._load_file(path)

    def _load_file(self, path: Path) -> None:
        def show_message(message: Message) -> None:
            text = f"Subject: {sanitize_line(message.subject)}\n\n{message.text[:MAX_DISPLAYED_TEXT_LENGTH]}"
            self.editor.setPlainText("\n".join(ParagraphSplitter().split_text(sanitize_for_display(text))))
            self._loaded_message = message
            self.origin_label.set_text_or_hide(
                f"The first message of {path.name}, with its headers. If you edit it, only this text counts."
            )
            self.reload_content()

        self._file_lookup.submit(
            lambda _: parse_message(read_first_message(path)), show_message, self._show_error
        )

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_dropped_path(event.mimeData()) or event.mimeData().hasText():
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        # Accepting a move would let the file manager delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if path := _get_dropped_path(event.mimeData()):
            self._load_file(path)
        else:
            self.editor.insertPlainText(event.mimeData().text())
