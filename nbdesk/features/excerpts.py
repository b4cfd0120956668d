"""Selects the spans of a long body to tokenize, so that padding cannot displace the real content."""

import re
from collections.abc import Iterator

HEAD_LENGTH = 6000
"""In characters: about 1,000 words."""
_TAIL_LENGTH = 6000
_SAMPLE_COUNT, _SAMPLE_LENGTH = 4, 1000
MAX_TOTAL_LENGTH = HEAD_LENGTH + _SAMPLE_COUNT * _SAMPLE_LENGTH + _TAIL_LENGTH
_MAX_SCAN_LENGTH = 2_000_000
# Whitespace, punctuation and invisible characters. Hangul fillers are blank, but are Unicode letters.
_NON_WORD_CLASS = "[\\W_\u115f\u1160\u3164\uffa0]"
_STRIDE = 100
_PADDING_PATTERN = re.compile(f"{_NON_WORD_CLASS}{{{2 * _STRIDE},}}")
_PADDED_STRIDE_PATTERN = re.compile(f"{_NON_WORD_CLASS}{{{_STRIDE},}}")
_MAX_WORD_LENGTH = 40
_WHITESPACE_PATTERN = re.compile(r"\s")

Span = tuple[int, int]


def select_excerpts(text: str) -> list[Span]:
    """Return the spans of the head, evenly spaced samples and tail of `text`, skipping long non-word runs.

    The first span starts at 0 and may be empty.
    """
    if len(text) <= HEAD_LENGTH:
        return [(0, len(text))]
    end = min(len(text), _MAX_SCAN_LENGTH)
    edges = [0, *(edge for padding_span in _find_padding(text, end) for edge in padding_span), end]
    content_spans = list(zip(edges[::2], edges[1::2], strict=True))
    content_length = sum(stop - start for start, stop in content_spans)
    if content_length <= MAX_TOTAL_LENGTH:
        return content_spans
    step = (content_length - HEAD_LENGTH - _TAIL_LENGTH) // _SAMPLE_COUNT
    sample_starts = [
        HEAD_LENGTH + index * step + (step - _SAMPLE_LENGTH) // 2 for index in range(_SAMPLE_COUNT)
    ]
    target_spans = [
        (0, HEAD_LENGTH),
        *((start, start + _SAMPLE_LENGTH) for start in sample_starts),
        (content_length - _TAIL_LENGTH, content_length),
    ]
    spans, consumed_length = [(0, 0)], 0
    for start, stop in content_spans:
        for first, last in target_spans:
            first = max(start + first - consumed_length, start)
            last = min(start + last - consumed_length, stop)
            if first < last:
                spans.append((first if first == start else _skip_partial_word(text, first, last), last))
        consumed_length += stop - start
    return spans


def _find_padding(text: str, end: int) -> Iterator[Span]:
    """Yield the spans of padding in `text[:end]`.

    A regex search is slow, so it runs only around strides that are all padding. Every run contains one.
    """
    scanned_end = 0
    for offset in range(0, end, _STRIDE):
        if offset >= scanned_end and (stride := _PADDED_STRIDE_PATTERN.match(text, offset, end)):
            if padding := _PADDING_PATTERN.search(text, max(offset - _STRIDE, scanned_end), stride.end()):
                yield padding.span()
            scanned_end = stride.end()


def _skip_partial_word(text: str, start: int, end: int) -> int:
    """Return the offset after the first whitespace near `start`, or `start` if there is none."""
    whitespace = _WHITESPACE_PATTERN.search(text, start, min(start + _MAX_WORD_LENGTH, end))
    return whitespace.end() if whitespace else start
