"""Linear-time conversion of HTML that is too expensive to parse into text and links. Styles are ignored."""

import re
from collections.abc import Mapping
from html import unescape
from itertools import islice
from typing import NamedTuple

from nbdesk.mail.html.parse_cost import ATTRIBUTE, TAG
from nbdesk.mail.html.tag_names import NON_TEXT_TAGS

_MAX_ATTRIBUTE_COUNT = 24
_TOKEN = re.compile(rf"<!--(?:-?>|.*?(?:--!?>|\Z))|{TAG.pattern}|<[!?/][^>]*+>?", TAG.flags | re.DOTALL)
_RAW_TEXT_END = {name: re.compile(rf"</{name}|\Z", re.ASCII | re.IGNORECASE) for name in NON_TEXT_TAGS}
# int() rejects a number of thousands of digits, and `unescape` does not catch that.
_OVERLONG_REFERENCE = re.compile(r"&#\d{100,}")


class StrippedHtml(NamedTuple):
    """The text chunks and links of a document."""

    chunks: list[str]
    link_spans: list[tuple[str, int, int]]
    """Each link's target, and the start and end index of its text in `chunks`."""


def _decode_references(text: str) -> str:
    return unescape(_OVERLONG_REFERENCE.sub("\ufffd", text)) if "&" in text else text


def _get_href(tag: re.Match[str]) -> str:
    for attribute in islice(ATTRIBUTE.finditer(tag.string, *tag.span("attributes")), _MAX_ATTRIBUTE_COUNT):
        if attribute[1].lower() == "href":
            return _decode_references((attribute[2] or "").strip("\"'")).strip()
    return ""


def strip_tags(html: str, separators: Mapping[str, str]) -> StrippedHtml:
    """Split `html` into text and links. `separators` maps a tag name to the text that replaces its tags."""
    chunks: list[str] = []
    link_spans: list[tuple[str, int, int]] = []
    position, href, link_start = 0, "", 0
    while True:
        token = _TOKEN.search(html, position)
        chunks.append(_decode_references(html[position : token.start() if token else None]))
        if token is None:
            break
        position, name = token.end(), (token["name"] or "").lower()
        is_start_tag = html[token.start() + 1] != "/"
        if name in separators:
            chunks.append(separators[name])
        elif name == "a":
            if href:
                link_spans.append((href, link_start, len(chunks)))
            href, link_start = _get_href(token) if is_start_tag else "", len(chunks)
        elif name in NON_TEXT_TAGS and is_start_tag and (end := _RAW_TEXT_END[name].search(html, position)):
            position = end.start()
    if href:
        link_spans.append((href, link_start, len(chunks)))
    return StrippedHtml(chunks, link_spans)
