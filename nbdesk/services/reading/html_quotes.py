"""Quote depths in the text of an HTML message. Plain text marks quotes itself, with a > before each line."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import itemgetter

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbdesk.mail.message import Message

MAX_HTML_LENGTH = 500_000
MAX_WORD_GAP = 300
"""The maximum number of characters, such as bullets and captions, in the text between two HTML words."""
QuoteDepths = Sequence[tuple[int, int]]
"""The text offsets at which the quote depth changes, each with the new depth."""

_QUOTE_TAG = re.compile("<blockquote", re.IGNORECASE)


def _is_quote(node: LexborNode) -> bool:
    """Return whether `node` is a blockquote whose type, class or border marks it as a quote.

    Newsletters use a bare blockquote for indentation.
    """
    if node.tag != "blockquote":
        return False
    attribute_text = " ".join(node.attributes.get(name) or "" for name in ("type", "class", "style")).lower()
    return any(keyword in attribute_text for keyword in ("cite", "quot", "border-left"))


def _iter_words(html: str) -> Iterator[tuple[str, int]]:
    """Yield each word of `html` in document order, with its quote depth."""
    stack: list[tuple[LexborNode | None, int]] = [(LexborHTMLParser(html).body, 0)]
    while stack:
        node, depth = stack.pop()
        if node is None:
            continue
        stack.append((node.next, depth))
        if node.tag == "-text":
            yield from ((word, depth) for word in (node.text_content or "").split())
        elif node.tag not in ("style", "script"):
            stack.append((node.first_child, depth + _is_quote(node)))


def find_quote_depths(message: Message) -> QuoteDepths:
    """Return the quote depths of `message.text`, or () if its HTML is too long or has no blockquote."""
    if len(message.html) > MAX_HTML_LENGTH or not _QUOTE_TAG.search(message.html):
        return ()
    changes, search_offset = [(0, 0)], 0
    for word, depth in _iter_words(message.html):
        if (
            word_offset := message.text.find(word, search_offset, search_offset + len(word) + MAX_WORD_GAP)
        ) >= 0:
            if depth != changes[-1][1]:
                # The empty lines around a quote are excluded from it.
                line_end = message.text.find("\n", search_offset, word_offset)
                changes.append((line_end if depth < changes[-1][1] and line_end >= 0 else word_offset, depth))
            search_offset = word_offset + len(word)
    return [*changes, (search_offset, 0)]


def get_quote_depth(quote_depths: QuoteDepths, line_end: int) -> int:
    """Return the quote depth of the line that ends at the offset `line_end`."""
    return (
        quote_depths[bisect_right(quote_depths, max(line_end - 1, 0), key=itemgetter(0)) - 1][1]
        if quote_depths
        else 0
    )
