"""Extraction of the visible text, tag names and links of an HTML body."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbdesk.mail.body_cache import cache_short_inputs
from nbdesk.mail.html.parse_budget import HtmlBudget
from nbdesk.mail.html.tag_names import NON_TEXT_TAGS, make_name_set
from nbdesk.mail.message import Anchor

MAX_ANCHOR_COUNT, _MAX_LINK_SPAN_COUNT = 500, 10_000
TRUNCATION_NOTICE = "[The rest of this part is too long to read. It is in the message's source.]"
_MAX_ANCHOR_TEXT_LENGTH, _MAX_TARGET_LENGTH = 300, 2_000
# Placeholders for breaks and preserved spaces while whitespace is collapsed. The parser removes NULs from
# text, so they cannot be forged.
_LINE, _PARAGRAPH, _BREAK, _SPACE = "\0l", "\0p", "\0b", "\0s"
_TAG_SEPARATORS = {
    **dict.fromkeys(
        make_name_set("div li tr dt dd center caption address article section header footer nav"), _LINE
    ),
    **dict.fromkeys(
        make_name_set("aside main form fieldset legend figure figcaption option details summary"), _LINE
    ),
    **dict.fromkeys(make_name_set("p h1 h2 h3 h4 h5 h6 blockquote pre ul ol dl table hr"), _PARAGRAPH),
    **dict.fromkeys(make_name_set("td th button textarea"), " "),
}
_HANDLED_TAGS = frozenset([*_TAG_SEPARATORS, *NON_TEXT_TAGS, "a", "area", "img", "br"])
_UNREPORTED_TAGS = ("html", "head", "body", "tbody", "-comment", "-doctype", None)
_BREAK_RUN = re.compile(r"(\0[lpb](?>\0[lpb])*+) ?")
# A regular expression holds the GIL, so long text is normalized in chunks to keep the GUI responsive. Chunks
# are split inside a word, where normalization changes nothing.
_CHUNK_LENGTH = 200_000
_CHUNK = re.compile(rf".{{{_CHUNK_LENGTH}}}.*?(?<!\0)\w(?=\w)|.+", re.DOTALL)
_ZERO_WIDTH_CHARACTER = re.compile("[\u200b\u034f\ufeff\xad\u2060\u200c](?<!\u200c(?=\\w))")


_LinkSpan = list[Any]
"""A link's target, and the start and end index of its text in the list of chunks."""
_UNCLOSED_END = 1 << 62


class HtmlText(NamedTuple):
    """The visible and hidden text, distinct tag names, link targets and anchors of one HTML document."""

    text: str
    hidden_text: str
    tags: Sequence[str]
    links: Sequence[str]
    anchors: Sequence[Anchor]


def remove_hidden_content(tree: LexborHTMLParser, html: str, tags: Collection[str]) -> list[str] | None:
    """Remove invisible content from `tree`, and return its lines of text, or None if `tree` is unchanged.

    `html` is the source of `tree`, and `tags` are the tag names in it.
    """
    from nbdesk.mail.html import hidden_text  # Lazy: plain-text mail need not load the CSS modules.

    return hidden_text.drop_hidden(tree, html, tags)


@lru_cache(maxsize=1024)
def _collapse_breaks(placeholders: str) -> str:
    return "\n\n" if "p" in placeholders or placeholders.count("b") > 1 or "l\0b" in placeholders else "\n"


def _normalize_whitespace(text: str) -> str:
    """Collapse whitespace in `text`, remove zero-width characters, and expand the placeholders."""
    if not text.isascii():
        text = _ZERO_WIDTH_CHARACTER.sub("", text)
    text = " ".join(text.split())
    if "\0" not in text:
        return text
    segments = _BREAK_RUN.split(text.replace(" \0", "\0"))
    segments[1::2] = map(_collapse_breaks, segments[1::2])
    return "".join(segments).replace(_SPACE, " ").strip()


def _normalize_in_chunks(text: str) -> str:
    return (
        _normalize_whitespace(text)
        if len(text) < _CHUNK_LENGTH
        else "".join(map(_normalize_whitespace, _CHUNK.findall(text)))
    )


def _find_following_node(node: LexborNode) -> LexborNode | None:
    """Return the first node after the end of `node`, or None if an enclosing block also ends there."""
    while (following := node.next) is None:
        parent = node.parent
        if parent is None or parent.tag in _TAG_SEPARATORS:
            return None
        node = parent
    return following


def _find_following_id(anchor: LexborNode, following_ids: dict[int, int | None]) -> int | None:
    """Return the id of the node after `anchor`, and cache it, so that nested links take linear time."""
    node: LexborNode | None = anchor
    while node is not None and node.next is None and node.mem_id not in following_ids:
        node = node.parent
    following_id = None
    if node is not None:
        following_id = (
            following.mem_id if (following := node.next) is not None else following_ids[node.mem_id]
        )
    following_ids[anchor.mem_id] = following_id
    return following_id


def _make_anchors(chunks: list[str], spans: list[_LinkSpan]) -> list[Anchor]:
    anchors = []
    for target, start, end in spans:
        raw_text = "".join(chunks[start : min(end, start + _MAX_ANCHOR_TEXT_LENGTH)])[
            : 20 * _MAX_ANCHOR_TEXT_LENGTH
        ]
        if text := _normalize_whitespace(raw_text.rstrip("\0"))[:_MAX_ANCHOR_TEXT_LENGTH].rstrip():
            anchors.append(Anchor(text, target[:_MAX_TARGET_LENGTH]))
            if len(anchors) == MAX_ANCHOR_COUNT:
                break
    return anchors


def _resolve_anchor(anchor: Anchor, base_url: str) -> Anchor:
    try:
        return Anchor(anchor.text, urljoin(base_url, anchor.target))
    except ValueError:
        return anchor


def _extract_from_tree(root: LexborNode) -> HtmlText:
    """Extract the text, tags and links under `root` in one traversal, ignoring styles."""
    chunks: list[str] = []
    tags: dict[str | None, None] = {}
    links = []
    pending_separators: dict[int, str] = {}  # By node id: `traverse` does not report end tags.
    spans: list[_LinkSpan] = []
    after_anchor_id: int | None = None
    preformatted_ids: set[int] = set()
    following_ids: dict[int, int | None] = {}
    skipped_text_id = 0
    for node in root.traverse(include_text=True):
        node_id = node.mem_id
        if node_id == after_anchor_id:
            spans[-1][2] = len(chunks)
        if node_id in pending_separators:
            chunks.append(pending_separators.pop(node_id))
        text = node.text_content
        if text is not None:
            if node_id in preformatted_ids:
                text = text.replace("\n", _BREAK).replace(" ", _SPACE)
            if node_id != skipped_text_id:
                chunks.append(text)
            continue
        tag = node.tag
        tags[tag] = None
        if tag not in _HANDLED_TAGS:
            continue
        if tag == "br":
            chunks.append(_BREAK)
        elif tag in _TAG_SEPARATORS:
            chunks.append(_TAG_SEPARATORS[tag])
            if (following := _find_following_node(node)) is not None:
                pending_separators[following.mem_id] = _TAG_SEPARATORS[tag]
            if tag == "pre" and node_id not in preformatted_ids:
                preformatted_ids.update(descendant.mem_id for descendant in node.traverse(include_text=True))
        elif tag in NON_TEXT_TAGS:
            skipped_text_id = child.mem_id if (child := node.first_child) is not None else 0
        else:
            attributes = node.attrs
            if target := attributes.get("src" if tag == "img" else "href"):
                links.append(target := target.strip())
            if tag == "img":
                if alt := attributes.get("alt"):
                    chunks.append(f" {alt} ")
            elif target and tag == "a" and len(spans) < _MAX_LINK_SPAN_COUNT:
                if spans and spans[-1][2] == _UNCLOSED_END:
                    spans[-1][2] = len(chunks)
                spans.append([target, len(chunks), _UNCLOSED_END])
                after_anchor_id = _find_following_id(node, following_ids)
    text = _normalize_in_chunks("".join(chunks))
    reported_tags = [tag for tag in tags if tag and tag not in _UNREPORTED_TAGS]
    return HtmlText(text, "", reported_tags, links, _make_anchors(chunks, spans))


@cache_short_inputs
def _extract_with_parser(html: str) -> HtmlText:
    tree = LexborHTMLParser(html)
    root = tree.root
    if root is None:
        return HtmlText("", "", [], [], [])
    extracted = _extract_from_tree(root)
    base = tree.css_first("base[href]") if "base" in extracted.tags else None
    if (hidden_lines := remove_hidden_content(tree, html, extracted.tags)) is not None:
        extracted = _extract_from_tree(root)._replace(
            hidden_text=_normalize_in_chunks(_LINE.join(line for line in hidden_lines if line.strip()))
        )
    if base is not None and (base_url := (base.attrs["href"] or "").strip()[:_MAX_TARGET_LENGTH]):
        return extracted._replace(anchors=[_resolve_anchor(anchor, base_url) for anchor in extracted.anchors])
    return extracted


def extract_text_without_parser(html: str, budget: HtmlBudget) -> HtmlText:
    """Extract the text and links of `html` in linear time, within `budget`. Hidden text is not detected."""
    from nbdesk.mail.html.tag_stripping import strip_tags  # Lazy: most mail need not compile its patterns.

    length = budget.reserve_fallback(html)
    chunks, link_spans = strip_tags(html[:length], _TAG_SEPARATORS | {"br": _BREAK})
    if length < len(html):
        chunks += [_PARAGRAPH, TRUNCATION_NOTICE]
    spans: list[_LinkSpan] = [list(span) for span in link_spans[:_MAX_LINK_SPAN_COUNT]]
    return HtmlText(
        _normalize_in_chunks("".join(chunks)),
        "",
        [],
        [span[0] for span in spans],
        _make_anchors(chunks, spans),
    )


def extract_text(html: str, budget: HtmlBudget) -> HtmlText:
    """Extract the text of `html`, with the parser if `budget` covers its cost and otherwise without it."""
    return (
        _extract_with_parser(html)
        if budget.reserve_parse(html)
        else extract_text_without_parser(html, budget)
    )
