"""Plain-text view of a message, with incremental layout and highlighted features."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, override

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QMouseEvent,
    QResizeEvent,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QTextEdit

from nbdesk.core.text import PLACEHOLDER, mask_bidi_controls, sanitize_text
from nbdesk.features.descriptions import Feature
from nbdesk.gui.mail.reflow import TextRun, iter_verbatim_runs
from nbdesk.gui.widgets import theme

# Text is laid out in chunks as the user scrolls, so the cost of opening it is independent of its length.
CHUNK_LENGTH, MAX_CHUNK_LINE_COUNT = 2000, 60
MAX_HIGHLIGHTED_FEATURE_COUNT, MAX_HIGHLIGHTS_PER_FEATURE = 14, 12
"""Only the strongest features and the selected one are highlighted."""
MAX_LINES_PER_HIGHLIGHT = 10
MAX_JUMP_CHUNK_COUNT = 20
"""The maximum number of chunks loaded to reach a feature or to restore the scroll position."""


def sanitize_for_display(text: str) -> str:
    """Return `text` at the same length, with control characters and soft hyphens replaced.

    Qt is slow on text with many soft hyphens.
    """
    return sanitize_text(mask_bidi_controls(text)).replace("\xad", PLACEHOLDER)


class _Segment(NamedTuple):
    """A span of the source text, and its start `position` in the `QTextDocument`."""

    start: int
    end: int
    position: int


class TextView(QTextEdit):
    """Shows each line verbatim. Subclasses override `iter_runs`, `get_formats` and `insert_span`."""

    feature_clicked = Signal(object)
    """Carries the key of the feature that was clicked."""

    def __init__(self, accessible_name: str, font: QFont) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setFont(font)
        self.document().setDocumentMargin(0)
        self._text = ""
        self._weighted_features: Sequence[tuple[Feature, float]] = ()
        self._selected_pair: tuple[Feature, float] | None = None
        self._load_timer = QTimer(self, interval=15, singleShot=True)
        self._load_timer.timeout.connect(self._load_if_near_end)
        theme.subscribe_to_changes(self.apply_theme)
        self.verticalScrollBar().valueChanged.connect(self._load_if_near_end)

    def show_text(self, text: str) -> None:
        """Show `text` from the top, without highlights."""
        if text or self._text:
            self._text, self._weighted_features, self._selected_pair = text, (), None
            self.rebuild_document()

    def rebuild_document(self) -> None:
        """Clear the document, and lay out the first chunk of the text."""
        self._runs: Iterator[TextRun] | None = None
        self._loaded_length, self._segments = 0, list[_Segment]()
        self.setExtraSelections([])
        self.clear()
        self._runs = self.iter_runs(self._text)
        self._load_chunk()
        self.moveCursor(QTextCursor.MoveOperation.Start)
        self._update_highlights()

    def apply_theme(self) -> None:
        """Rebuild the document, and restore the scroll position."""
        top_position = self.cursorForPosition(self.viewport().rect().topLeft()).position()
        self.rebuild_document()
        if top_position and self._text:
            self._load_while(lambda: self.document().characterCount() < top_position + CHUNK_LENGTH)
            block = self.document().findBlock(top_position)
            block_rect = self.document().documentLayout().blockBoundingRect(block)
            self.verticalScrollBar().setValue(int(block_rect.top()))
            self._update_highlights()

    def iter_runs(self, text: str) -> Iterator[TextRun]:
        """Return an iterator over the runs in which `text` is laid out."""
        return iter_verbatim_runs(text)

    def get_formats(self, run: TextRun) -> tuple[QTextBlockFormat, QTextCharFormat]:
        """Return the block and character formats for `run`."""
        return QTextBlockFormat(), QTextCharFormat()

    def insert_span(self, cursor: QTextCursor, start: int, end: int, char_format: QTextCharFormat) -> None:
        """Insert the text from `start` to `end` at `cursor`, and record its document position."""
        self._segments.append(_Segment(start, end, cursor.position()))
        cursor.insertText(sanitize_for_display(self._text[start:end]), char_format)

    def get_spans(self, feature: Feature) -> Sequence[tuple[int, int]]:
        """Return the (start, end) offsets of `feature` in this view's text."""
        return feature.text_spans

    def highlight_features(self, weighted_features: Sequence[tuple[Feature, float]]) -> None:
        """Highlight `weighted_features`, which are (feature, weight) pairs, strongest first."""
        self._weighted_features, self._selected_pair = weighted_features, None
        self._update_highlights()

    def select_feature(self, key: int | None) -> None:
        """Emphasize the feature with `key`, and scroll to its first span. None clears the emphasis."""
        selected_pair = (
            next((pair for pair in self._weighted_features if pair[0].key == key), None)
            if key is not None
            else None
        )
        if selected_pair == self._selected_pair:
            return
        self._selected_pair = selected_pair
        for start, end in self.get_spans(selected_pair[0])[:1] if selected_pair else ():
            self._load_while(partial(self._should_load_to, end))
            for cursor in self._get_span_cursors(start, end)[:1]:
                cursor.setPosition(cursor.selectionStart())
                self.setTextCursor(cursor)
        self._update_highlights()

    def _should_load_to(self, end: int) -> bool:
        return self._loaded_length < end < self._loaded_length + MAX_JUMP_CHUNK_COUNT * CHUNK_LENGTH

    def _load_while(self, condition: Callable[[], bool]) -> None:
        for _ in range(MAX_JUMP_CHUNK_COUNT):
            if self._runs and condition():
                self._load_chunk()

    def _load_if_near_end(self) -> None:
        scroll_bar = self.verticalScrollBar()
        if self._runs and scroll_bar.value() >= scroll_bar.maximum() - scroll_bar.pageStep():
            self._load_chunk()
            self._update_highlights()

    def _load_chunk(self) -> None:
        cursor, chunk_end = QTextCursor(self.document()), self._loaded_length + CHUNK_LENGTH
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.beginEditBlock()
        for run_count, run in enumerate(self._runs or (), 1):
            block_format, char_format = self.get_formats(run)
            if not self._segments:
                cursor.setBlockFormat(block_format)
                cursor.setBlockCharFormat(char_format)
            elif run.separator == "\n":
                cursor.insertBlock(block_format, char_format)
            else:
                cursor.insertText(run.separator, char_format)
            self.insert_span(cursor, run.start, run.end, char_format)
            self._loaded_length = run.end
            if run.end >= chunk_end or run_count == MAX_CHUNK_LINE_COUNT:
                self._load_timer.start()
                break
        else:
            self._runs = None
        cursor.endEditBlock()

    def _get_document_position(self, segment: _Segment, offset: int) -> int:
        """Convert the text `offset` in `segment` to a document position, which counts UTF-16 code units."""
        return segment.position + len(self._text[segment.start : offset].encode("utf-16-le", "replace")) // 2

    def _get_span_cursors(self, start: int, end: int) -> list[QTextCursor]:
        """Return selections over the loaded part of a span, excluding quote marks and line ends."""
        cursors: list[QTextCursor] = []
        first_index = bisect_right(self._segments, start, key=attrgetter("end"))
        for segment in self._segments[first_index : first_index + MAX_LINES_PER_HIGHLIGHT]:
            if segment.start >= end:
                break
            start_position = self._get_document_position(segment, max(start, segment.start))
            end_position = self._get_document_position(segment, min(end, segment.end))
            is_contiguous = (
                cursors and start_position - cursors[-1].position() <= 1 and not cursors[-1].atBlockEnd()
            )
            if not is_contiguous:
                cursors.append(QTextCursor(self.document()))
                cursors[-1].setPosition(start_position)
            cursors[-1].setPosition(end_position, QTextCursor.MoveMode.KeepAnchor)
        return cursors

    def _update_highlights(self) -> None:
        strongest_pairs = list(
            islice(
                (pair for pair in self._weighted_features if not pair[0].group), MAX_HIGHLIGHTED_FEATURE_COUNT
            )
        )
        selections = []
        # Later selections are painted over earlier ones.
        for pair in (*reversed(strongest_pairs), *filter(None, [self._selected_pair])):
            highlight_format = QTextCharFormat()
            highlight_format.setBackground(
                theme.get_class_color(pair[1], "button" if pair is self._selected_pair else "background")
            )
            if pair is self._selected_pair:
                highlight_format.setForeground(QColor("white"))
            for start, end in self.get_spans(pair[0])[:MAX_HIGHLIGHTS_PER_FEATURE]:
                for cursor in self._get_span_cursors(start, end):
                    selection = QTextEdit.ExtraSelection()
                    selection.cursor, selection.format = cursor, highlight_format
                    selections.append(selection)
        self.setExtraSelections(selections)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._load_timer.start()

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and not self.textCursor().hasSelection():
            click_position = self.cursorForPosition(event.position().toPoint()).position()
            for feature, _ in self._weighted_features:
                cursors = (
                    cursor for span in self.get_spans(feature) for cursor in self._get_span_cursors(*span)
                )
                if any(cursor.anchor() <= click_position <= cursor.position() for cursor in cursors):
                    self.feature_clicked.emit(feature.key)
                    return


class SubjectView(TextView):
    """Shows the subject, and grows with it up to three lines."""

    def __init__(self) -> None:
        super().__init__("Subject", theme.get_font(1.35, bold=True))
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.document().documentLayout().documentSizeChanged.connect(self._update_height)

    def get_spans(self, feature: Feature) -> Sequence[tuple[int, int]]:
        """Return the (start, end) offsets of `feature` in the subject."""
        return feature.subject_spans

    def _update_height(self) -> None:
        line_height = self.fontMetrics().lineSpacing()
        self.setFixedHeight(min(max(int(self.document().size().height()), line_height), 3 * line_height) + 2)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_height()
