"""HTML sanitizer, whose output a text widget can display without loading resources or running scripts."""

import re
from html import escape

import nh3
from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbdesk.mail.html.layout_limits import simplify_html
from nbdesk.mail.html.parse_budget import HtmlBudget
from nbdesk.mail.html.tag_names import NON_TEXT_TAGS
from nbdesk.mail.html.text_extraction import extract_text_without_parser, remove_hidden_content
from nbdesk.mail.message import HTML_PART_SEPARATOR

_ALLOWED_TAGS = {
    *("a", "b", "big", "cite", "code", "em", "i", "s", "small", "span", "strong", "sub", "sup", "tt", "u"),
    *("blockquote", "br", "center", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "p", "pre"),
    *("dd", "dl", "dt", "li", "ol", "ul", "caption", "table", "tbody", "td", "tfoot", "th", "thead", "tr"),
}
_RECOGNIZED_TAGS = _ALLOWED_TAGS | NON_TEXT_TAGS
_ALLOWED_ATTRIBUTES = {
    "*": set(),
    "a": {"href"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "ol": {"start"},
}
_DIV_LIKE_TAG = re.compile(
    r"<(/?)(?:address|article|section|header|footer|nav|aside|main|form|fieldset|figure|figcaption)\b"
)
_ALLOWED_URL_PREFIXES = ("http://", "https://", "mailto:")
_MAX_URL_LENGTH = 8_000
_MAX_HTML_LENGTH, _MAX_NODE_COUNT, _MAX_PART_COUNT = 800_000, 10_000, 100
TRUNCATION_MARKER = "<!--shortened-->"
"""The suffix of truncated HTML. The sender's comments are removed, so it cannot be forged."""


def _filter_attribute(tag: str, attribute: str, value: str) -> str | None:
    """Return the value to keep for `attribute`: an allowed URL or a number of up to two digits. Else None."""
    if attribute == "href":
        url = value.strip()
        return url if url.lower().startswith(_ALLOWED_URL_PREFIXES) and len(url) <= _MAX_URL_LENGTH else None
    return value if value.isascii() and value.isdigit() and len(value) <= 2 else None


def _remove_from_node(node: LexborNode) -> None:
    """Remove `node` and everything after it in document order."""
    ancestor: LexborNode | None = node
    while ancestor is not None:
        while (sibling := ancestor.next) is not None:
            sibling.decompose(recursive=False)
        ancestor = ancestor.parent
    node.decompose(recursive=False)


def _truncate_tree(body: LexborNode) -> bool:
    """Truncate `body` if it is too large to serialize, and return whether it was truncated.

    The parser clones an unclosed element into each later block, so a short document can produce a huge tree,
    and searching or serializing that holds the GIL.
    """
    attribute_length = 0
    for index, node in enumerate(body.traverse()):
        attribute_length += sum(len(name) + len(value or "") for name, value in node.attributes.items())
        if index and (index > _MAX_NODE_COUNT or attribute_length > _MAX_HTML_LENGTH):
            _remove_from_node(node)
            return True
    return False


def _extract_visible_body(html: str, budget: HtmlBudget) -> tuple[str, bool]:
    """Return the body of the document `html` without hidden content, and whether it was truncated."""
    if not budget.reserve_parse(html):
        lines = escape(extract_text_without_parser(html, budget).text).split("\n")
        return "<br>".join(lines[:_MAX_NODE_COUNT]), len(lines) > _MAX_NODE_COUNT
    tree = LexborHTMLParser(html)
    if tree.root is None or tree.body is None:
        return "", False
    remove_hidden_content(tree, html, {node.tag or "" for node in tree.root.traverse()})
    is_truncated = _truncate_tree(tree.body)
    for image in tree.css("img"):
        if alt := (image.attrs.get("alt") or "").strip():
            image.replace_with(f" {alt} ")
    # nh3 would remove the text of some unrecognized elements, such as those of SVG.
    for node in list(tree.body.traverse())[1:]:
        if (
            node.is_element_node
            and node.tag not in _RECOGNIZED_TAGS
            and not _DIV_LIKE_TAG.match(f"<{node.tag}")
        ):
            node.unwrap(delete_empty=True)
    return tree.body.inner_html or "", is_truncated


def sanitize_html(html: str) -> str:
    """Return the structure, emphasis and links of `html`, without styles or colors. Images become alt text.

    The result ends with TRUNCATION_MARKER if `html` exceeds a limit.
    """
    parts = html[:_MAX_HTML_LENGTH].split(HTML_PART_SEPARATOR)
    bodies, is_truncated = [], len(html) > _MAX_HTML_LENGTH or len(parts) > _MAX_PART_COUNT
    budget = HtmlBudget()
    for part in parts[:_MAX_PART_COUNT]:
        body, is_part_truncated = _extract_visible_body(part, budget)
        bodies.append(body)
        if is_part_truncated or sum(map(len, bodies)) > _MAX_HTML_LENGTH:
            is_truncated = True
            break
    sanitized = nh3.clean(
        _DIV_LIKE_TAG.sub(
            r"<\1div", "".join(f"<div>{body}</div>" if bodies[1:] else body for body in bodies)
        ),
        tags=_ALLOWED_TAGS,
        clean_content_tags=set(NON_TEXT_TAGS),
        attributes=_ALLOWED_ATTRIBUTES,
        attribute_filter=_filter_attribute,
        url_schemes={"http", "https", "mailto"},
        link_rel=None,
    )
    simplified_html, is_complete = simplify_html(sanitized)
    return simplified_html if is_complete and not is_truncated else simplified_html + TRUNCATION_MARKER
