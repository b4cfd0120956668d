"""Reflowing of plain text: detects paragraphs, quotes and code.

Most plain-text mail is hard-wrapped at about 76 columns, so in a narrower pane each line would wrap again and
leave a short remainder. Prose lines are therefore joined, and all other lines are preserved. The text is not
modified: the result consists of offsets into it, so highlight spans stay valid.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from nbdesk.mail.display_text import MAX_PARAGRAPH_LENGTH, PARAGRAPH_SPLIT_LENGTH, ParagraphSplitter
from nbdesk.services.reading.html_quotes import QuoteDepths, get_quote_depth

MIN_WRAP_COLUMN, MAX_WRAP_COLUMN = 60, 76
"""The range of columns at which mail is usually hard-wrapped."""
MIN_WRAPPED_WIDTH, MAX_WRAPPED_WIDTH = 45, 110
"""A line with a width outside this range ends with an intentional line break."""
WRAP_TOLERANCE = 8
"""Manually wrapped or balanced lines end up to this many columns early."""
MAX_CODE_LINE_LENGTH = 200
MAX_QUOTE_DEPTH = 8
LINES_PER_CHUNK = 100

_QUOTE_MARKS = re.compile(r" {0,3}>(?> {0,2}>)*+ ?")
_OUTLOOK_REPLY_HEADER = re.compile(r" *-{3,} ?Original Message ?-{3,}|From: .{1,300}\n\n?Sent: ")
"""Outlook puts this before the original message, whose lines it does not mark as quoted."""
_LIST_MARKER = re.compile(r"\s*(?:[-*+•·–o]|\(?\d{1,2}[.)]|\(?[a-z]\)|\[\d{1,2}\]:?)\s+(?=\S)")
_HEADER_FIELD = re.compile(r"\s*[A-Z][\w-]*(?: \w+)?:\s")
_URL_LINE = re.compile(r"\s*<?(?:https?://|www\.)\S*\s*$")
_HORIZONTAL_RULE = re.compile(r"([-=_*~#+])\1{3}|^\s*---$")
_SENTENCE_END = re.compile(r"[.!?:。！？：][\"')”]?$")
_PATCH_START = re.compile(r"diff -|@@ -\d|--- [a/]\S|Index: \S| ?\S+ +\| +\d+ [-+]*$")
_PATCH_LINE = re.compile(r"[-+ \t\\]|@@|$|(?:diff|index|new|old|deleted|rename|copy|similarity) |=====")
_CHANGED_LINE = re.compile(r"[-+](?:\t| {4})|\+$")
_CODE_SYNTAX = re.compile(
    r"(?:[{}]|[)\]];|\*/)\s*$|^\s*(?:/\*|//|#\s?(?:include|define|if|endif)|\$ |\[ *\d+\.\d+\]|File \")"
    r"|(?:^\t|[=*_\[]).*;$|\+0x[0-9a-f]+/"
)
_TABLE_COLUMNS = re.compile(r"[^\s.!?](?: {3,}|\t+)\S|^\s*[|+].*[|+]\s*$")
_WIDE_CHARACTER = re.compile("[\u2e80-\ua4cf\uf900-\ufaff\uff00-\uff60]")
"""Chinese and Japanese characters, which take two columns and are not separated by spaces."""


class TextRun(NamedTuple):
    """The offsets of one line without its quote marks, or of a chunk of a very long line."""

    start: int
    end: int
    separator: str = "\n"
    """The text to insert before the run: a line feed to start a paragraph, otherwise a space or ""."""
    quote_depth: int = 0
    is_code: bool = False
    hanging_prefix: str = ""
    """The indentation and list marker that start a paragraph. Its width is the hanging indent."""


class _Line(NamedTuple):
    start: int
    end: int
    depth: int
    text: str
    """Truncated to `MAX_CODE_LINE_LENGTH` + 1 characters, without trailing whitespace."""


def _iter_line_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the (start, end) offsets of each line, splitting any longer than `MAX_PARAGRAPH_LENGTH`."""
    start = 0
    while start < len(text):
        end = text.find("\n", start, start + MAX_PARAGRAPH_LENGTH + 1)
        if end < 0:
            end = start + len(
                ParagraphSplitter().split_text(text[start : start + MAX_PARAGRAPH_LENGTH + 1])[0]
            )
        yield start, end
        start = end + text.startswith("\n", end)


def iter_verbatim_runs(text: str) -> Iterator[TextRun]:
    """Return one run per line of `text`, without reflowing."""
    return (TextRun(*span) for span in _iter_line_spans(text))


def _iter_lines(text: str, quotes: QuoteDepths) -> Iterator[_Line]:
    is_in_original = False
    for start, end in _iter_line_spans(text):
        is_line_start = start == 0 or text[start - 1] == "\n"
        is_in_original |= start > 0 and bool(_OUTLOOK_REPLY_HEADER.match(text, start, start + 400))
        quote_marks = _QUOTE_MARKS.match(text, start, end) if is_line_start else None
        depth, start = (quote_marks[0].count(">"), quote_marks.end()) if quote_marks else (0, start)
        depth = min(depth + max(get_quote_depth(quotes, end), is_in_original), MAX_QUOTE_DEPTH)
        yield _Line(start, end, depth, text[start : min(end, start + MAX_CODE_LINE_LENGTH + 1)].rstrip())


def _get_display_width(text: str) -> int:
    return len(text) if text.isascii() else len(text) + len(_WIDE_CHARACTER.findall(text))


def _get_indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _is_code(lines: Sequence[_Line]) -> bool:
    """Return whether a block of non-empty `lines` is code or a table. One outlier in prose is not enough."""
    code_line_count = sum(
        bool(_CODE_SYNTAX.search(line.text) or _CHANGED_LINE.match(line.text)) for line in lines
    )
    table_line_count = sum(
        bool(_TABLE_COLUMNS.search(line.text, _get_list_marker_end(line.text))) for line in lines
    )
    return 3 * code_line_count >= len(lines) or (table_line_count > 1 and 2 * table_line_count >= len(lines))


def _get_list_marker_end(text: str) -> int:
    marker = _LIST_MARKER.match(text)
    return marker.end() if marker else 0


def _is_soft_wrapped(
    line: _Line, next_line: _Line, wrap_column: int, min_width: int, is_from_html: bool
) -> bool:
    """Return whether `line` ends only because the first word of `next_line` did not fit `wrap_column`.

    At `min_width` or wider, a continuing sentence is sufficient. If `is_from_html`, it is also required.
    """
    text, next_text, width = line.text, next_line.text.lstrip(), _get_display_width(line.text)
    if (
        width > MAX_WRAPPED_WIDTH
        or _LIST_MARKER.match(next_text)
        or _HORIZONTAL_RULE.search(text)
        or _HORIZONTAL_RULE.search(next_text)
    ):
        return False
    if (
        _URL_LINE.match(text)
        or _URL_LINE.match(next_text)
        or (_HEADER_FIELD.match(next_text) and _HEADER_FIELD.match(text))
    ):
        return False
    next_word = next_text.split(maxsplit=1)[0]
    if len(next_word) > 2 and not next_word.isalpha() and text.lstrip().startswith(next_word):
        return False  # A repeated prefix, as in a log file.
    ends_sentence = bool(_SENTENCE_END.search(text))
    if next_text[0].islower() and not ends_sentence and width >= min_width:
        return True
    if is_from_html or _get_indent(next_line.text) > max(_get_indent(text), _get_list_marker_end(text)) + 1:
        return False
    is_ambiguous = ends_sentence or _HEADER_FIELD.match(next_text)
    width_limit = wrap_column if is_ambiguous else wrap_column - WRAP_TOLERANCE
    return (
        width >= MIN_WRAPPED_WIDTH
        and width + 1 + (2 if _WIDE_CHARACTER.match(next_word) else len(next_word)) > width_limit
    )


def _iter_prose_runs(lines: Sequence[_Line], is_from_html: bool) -> Iterator[TextRun]:
    """Yield a run for each of `lines`, joined to the previous one where the break is a soft wrap."""
    widths = [
        _get_display_width(line.text) for line in lines if " " in line.text.strip() or not line.text.isascii()
    ]
    wrap_column = min(max([*widths, MIN_WRAP_COLUMN]), MAX_WRAP_COLUMN)
    previous_line, paragraph_start, min_width, is_in_signature = None, 0, MIN_WRAPPED_WIDTH, False
    for line in lines:
        is_in_signature |= line.text == "--"
        may_join = not is_in_signature and line.end - paragraph_start < PARAGRAPH_SPLIT_LENGTH
        if (
            previous_line
            and may_join
            and _is_soft_wrapped(previous_line, line, wrap_column, min_width, is_from_html)
        ):
            needs_space = not (
                _WIDE_CHARACTER.match(previous_line.text[-1]) and _WIDE_CHARACTER.match(line.text.lstrip())
            )
            separator = " " * (
                needs_space and previous_line.end == previous_line.start + len(previous_line.text)
            )
            yield TextRun(line.start + _get_indent(line.text), line.end, separator, line.depth)
            # Text that was wrapped twice has a line of one or two words after each full line.
            min_width = (
                0 if _get_display_width(previous_line.text) >= MIN_WRAPPED_WIDTH else MIN_WRAPPED_WIDTH
            )
        else:
            paragraph_start = line.start
            hanging_prefix = line.text[: _get_list_marker_end(line.text) or _get_indent(line.text)]
            yield TextRun(line.start, line.end, quote_depth=line.depth, hanging_prefix=hanging_prefix)
            # Indented lines are often commands, which start with a lowercase letter.
            min_width = MIN_WRAP_COLUMN if hanging_prefix.isspace() else MIN_WRAPPED_WIDTH
        previous_line = line


def iter_reflowed_runs(text: str, html_quotes: QuoteDepths | None = None) -> Iterator[TextRun]:
    """Lazily yield the runs of `text` with prose joined. `html_quotes` is None for plain-text mail."""
    is_from_html = html_quotes is not None
    patch_depth: int | None = None
    for (depth, is_empty), group in groupby(
        _iter_lines(text, html_quotes or ()), lambda line: (line.depth, not line.text)
    ):
        while lines := list(islice(group, LINES_PER_CHUNK)):
            if is_empty:
                yield from (TextRun(line.start, line.start, quote_depth=depth) for line in lines)
                continue
            # A patch continues across empty lines, and across the replies between its quoted parts.
            if depth == patch_depth and _PATCH_LINE.match(lines[0].text) and lines[0].text != "--":
                lines_before_patch = []
            else:
                lines_before_patch = list(takewhile(lambda line: not _PATCH_START.match(line.text), lines))
                patch_depth = None if depth == patch_depth else patch_depth
            if lines_before_patch and not is_from_html and _is_code(lines_before_patch):
                yield from _iter_code_runs(lines_before_patch)
            else:
                yield from _iter_prose_runs(lines_before_patch, is_from_html)
            if patch_lines := lines[len(lines_before_patch) :]:
                patch_depth = depth
                yield from _iter_code_runs(patch_lines)


def _iter_code_runs(lines: Sequence[_Line]) -> Iterator[TextRun]:
    for line in lines:
        yield TextRun(
            line.start, line.end, quote_depth=line.depth, is_code=len(line.text) <= MAX_CODE_LINE_LENGTH
        )
