"""The reader's Text tab: reflowed prose, indented quotes, and the real targets of deceptive links."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import override

from PySide6.QtCore import QPoint, QRectF
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QPainter,
    QPaintEvent,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
)

from nbdesk.core.text import sanitize_line
from nbdesk.gui.mail.reflow import TextRun, iter_reflowed_runs
from nbdesk.gui.mail.text_view import TextView
from nbdesk.gui.widgets import theme
from nbdesk.services.reading.html_quotes import QuoteDepths

QUOTE_INDENT, QUOTE_BAR_WIDTH = 11, 3
PROSE_LINE_HEIGHT, CODE_LINE_HEIGHT, EMPTY_LINE_HEIGHT = 125, 110, 70
"""In percent of the font's line height."""
CODE_FONT_SCALE = 0.86
"""At this scale, 76 columns fit the pane of the default window."""
MAX_HANGING_INDENT = 80
MAX_LINK_COUNT, MAX_LINK_SEARCH_LENGTH = 30, 200_000
QUOTE_DEPTH_PROPERTY = QTextFormat.Property.BlockQuoteLevel
DeceptiveLinks = Sequence[tuple[str, str]]
"""The displayed text and the actual target site of each deceptive link."""


def _find_link_ends(text: str, links: DeceptiveLinks) -> list[tuple[int, str]]:
    """Return the sorted (end offset in `text`, target site) pairs of `links`.

    All occurrences of a link's text count, so that a decoy copy cannot divert the annotation.
    """
    link_ends = []
    for link_text, site in list(dict.fromkeys(links))[:MAX_LINK_COUNT]:
        text_pattern = r"\s+".join(map(re.escape, link_text.split()))
        # A match inside a longer name or address counts only if there is no stand-alone match.
        for pattern in (rf"(?<![\w@./-]){text_pattern}(?![\w/-]|\.\w)", rf"{text_pattern}\S*"):
            if matches := list(islice(re.finditer(pattern, text[:MAX_LINK_SEARCH_LENGTH]), MAX_LINK_COUNT)):
                link_ends += [(match.end(), site) for match in matches]
                break
    return sorted(link_ends)


class BodyView(TextView):
    """A `TextView` that reflows prose, draws quote bars, and annotates deceptive links."""

    def __init__(self, accessible_name: str) -> None:
        self._quotes: QuoteDepths | None = None
        self._links: DeceptiveLinks = ()
        super().__init__(accessible_name, theme.get_font(1.08))

    def show_body(
        self, text: str, html_quotes: QuoteDepths | None = None, links: DeceptiveLinks = ()
    ) -> None:
        """Show `text` with `links` annotated. `html_quotes` is None for plain-text mail."""
        self._quotes, self._links = html_quotes, links
        self.show_text(text)

    def set_deceptive_links(self, links: DeceptiveLinks) -> None:
        """Annotate `links`, laying the text out again if they have changed."""
        if links != self._links:
            self._links = links
            self.rebuild_document()

    def apply_theme(self) -> None:
        """Clear the format cache, and lay the text out in the current theme."""
        self._format_cache: dict[tuple[int, bool, bool, str], tuple[QTextBlockFormat, QTextCharFormat]] = {}
        self.setTabStopDistance(
            QFontMetricsF(theme.get_font(CODE_FONT_SCALE, monospace=True)).horizontalAdvance(" " * 8)
        )
        super().apply_theme()

    def iter_runs(self, text: str) -> Iterator[TextRun]:
        """Return the reflowed runs of `text`, and reset the link and quote state."""
        self._pending_link_ends, self._has_quotes = _find_link_ends(text, self._links), False
        return iter_reflowed_runs(text, self._quotes)

    def get_formats(self, run: TextRun) -> tuple[QTextBlockFormat, QTextCharFormat]:
        """Return the cached block and character formats for `run`."""
        cache_key = run.quote_depth, run.is_code, run.start == run.end, run.hanging_prefix
        if cache_key not in self._format_cache:
            if len(self._format_cache) > 500:
                self._format_cache.clear()
            self._format_cache[cache_key] = self._create_formats(*cache_key)
        self._has_quotes |= run.quote_depth > 0
        return self._format_cache[cache_key]

    def _create_formats(
        self, depth: int, is_code: bool, is_empty: bool, hanging_prefix: str
    ) -> tuple[QTextBlockFormat, QTextCharFormat]:
        block_format, char_format = QTextBlockFormat(), QTextCharFormat()
        line_height = EMPTY_LINE_HEIGHT if is_empty else CODE_LINE_HEIGHT if is_code else PROSE_LINE_HEIGHT
        block_format.setLineHeight(line_height, QTextBlockFormat.LineHeightTypes.ProportionalHeight.value)
        expanded_prefix = hanging_prefix.replace("\t", " " * 15)
        indent = min(QFontMetricsF(self.font()).horizontalAdvance(expanded_prefix), MAX_HANGING_INDENT)
        block_format.setLeftMargin(depth * QUOTE_INDENT + indent)
        block_format.setTextIndent(-indent)
        block_format.setNonBreakableLines(is_code)
        block_format.setProperty(QUOTE_DEPTH_PROPERTY, depth)
        if is_code:
            char_format.setFont(theme.get_font(CODE_FONT_SCALE, monospace=True))
        if depth:
            char_format.setForeground(QColor(theme.get_colors().muted))
        return block_format, char_format

    def insert_span(self, cursor: QTextCursor, start: int, end: int, char_format: QTextCharFormat) -> None:
        """Insert the text from `start` to `end`, with the target site after each deceptive link."""
        while self._pending_link_ends and self._pending_link_ends[0][0] <= end:
            link_end, site = self._pending_link_ends.pop(0)
            super().insert_span(cursor, start, start := max(link_end, start), char_format)
            annotation_format = QTextCharFormat()
            annotation_format.setFont(theme.get_font(0.92, bold=True))
            annotation_format.setForeground(QColor(theme.get_colors().warning_text))
            annotation_format.setBackground(QColor(theme.get_colors().warning_background))
            cursor.insertText(" ", char_format)
            cursor.insertText(f"\xa0→\u2060\xa0{sanitize_line(site, 260)}\xa0", annotation_format)
        super().insert_span(cursor, start, end, char_format)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._has_quotes:
            with QPainter(self.viewport()) as painter:
                self._paint_quote_bars(painter)

    def _paint_quote_bars(self, painter: QPainter) -> None:
        left, scroll_position = -self.horizontalScrollBar().value(), self.verticalScrollBar().value()
        get_block_rect = self.document().documentLayout().blockBoundingRect
        color = QColor(theme.get_colors().border)
        block = self.cursorForPosition(QPoint(0, 0)).block()
        bottom = scroll_position + self.viewport().height()
        block = block.previous() if block.previous().isValid() else block
        next_rect = get_block_rect(block)
        while block.isValid() and next_rect.top() < bottom:
            depth, block, block_rect = (
                block.blockFormat().intProperty(QUOTE_DEPTH_PROPERTY),
                block.next(),
                next_rect,
            )
            next_rect = (
                get_block_rect(block) if block.isValid() else block_rect.translated(0, block_rect.height())
            )
            for level in range(depth):
                top = block_rect.top() - scroll_position
                bar_rect = QRectF(
                    left + level * QUOTE_INDENT, top, QUOTE_BAR_WIDTH, next_rect.top() - block_rect.top()
                )
                painter.fillRect(bar_rect, color)
