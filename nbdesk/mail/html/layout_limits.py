"""Simplification of sanitized HTML to bound Qt's layout time, since layout blocks the GUI thread."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape, unescape

from nbdesk.core.text import PLACEHOLDER, mask_bidi_controls
from nbdesk.mail.display_text import PARAGRAPH_SPLIT_LENGTH, ParagraphSplitter
from nbdesk.mail.html.tag_names import make_name_set

MAX_CHARACTER_COUNT = 40_000
MAX_ELEMENT_COUNT = 3_000
MAX_COLUMN_COUNT = 30
MAX_CELL_COUNT = 3_000
"""The total over all tables, including spanned cells and those that short rows omit: Qt creates them all."""
MAX_TABLE_DEPTH = 3
MAX_TABLE_COST = 120_000
"""Bytes of text in tables, multiplied by Qt's number of layout passes, which doubles per nesting level."""
MAX_INDENT_DEPTH = 10
_ELEMENT_COST = 15

# The sanitizer serializes every tag in this form, and closes all elements except <br> and <hr>.
_TOKEN = re.compile(r'<(/?)(\w+)((?: \w+="[^"]*")*)>|([^<]+)')
_SPACES = re.compile(r"[ \t\n\r\f]+")
_LINE_END = re.compile("[\u2028\u2029]")
_NON_PRINTING_CHARACTER = re.compile(f"[{PLACEHOLDER}\xad\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SPAN = re.compile(r'(col|row)span="(\d+)"')
_CELL_TAGS = make_name_set("td th")
_TABLE_TAGS = _CELL_TAGS | make_name_set("table caption thead tbody tfoot tr")
_INDENT_TAGS = make_name_set("blockquote ul ol dl dd")
_BLOCK_TAGS = _TABLE_TAGS | _INDENT_TAGS | make_name_set("center div h1 h2 h3 h4 h5 h6 hr p pre dt li")
_PARAGRAPH_SEPARATOR = "\u2029"


@dataclass(slots=True)
class _Token:
    """A start tag, an end tag or, if `name` is empty, text."""

    name: str = ""
    is_end_tag: bool = False
    attributes: str = ""
    text: str = ""


@dataclass(slots=True)
class _Table:
    """The dimensions and layout cost of a table whose start tag is the token at `start_index`."""

    start_index: int
    widths: list[int] = field(default_factory=list)
    """The number of occupied columns in each row, including later rows that a rowspan covers."""
    row_index: int = -1
    cost: int = 0
    depth: int = 0
    """The nesting depth of the retained tables inside this one."""

    def add_cell(self, attributes: str) -> None:
        spans = {axis: max(int(number), 1) for axis, number in _SPAN.findall(attributes)}
        end = self.row_index + spans.get("row", 1)
        self.widths += [0] * (end - len(self.widths))
        for row_index in range(self.row_index, end):
            self.widths[row_index] += spans.get("col", 1)


def _tokenize_html(html: str) -> tuple[list[_Token], bool]:
    """Return the tokens of `html` up to the limits, with all elements closed, and whether that is all."""
    tokens: list[_Token] = []
    open_tags: list[str] = []
    remaining_characters, remaining_elements = MAX_CHARACTER_COUNT, MAX_ELEMENT_COUNT
    for end_slash, name, attributes, escaped_text in map(re.Match.groups, _TOKEN.finditer(html)):
        if escaped_text:
            text = _LINE_END.sub("\n", unescape(escaped_text))
            text = text if "pre" in open_tags else _SPACES.sub(" ", text)
            truncated_text = "\n".join(text[:remaining_characters].split("\n")[: remaining_elements + 1])
            tokens.append(_Token(text=truncated_text))
            remaining_characters, remaining_elements = (
                remaining_characters - len(text),
                remaining_elements - text.count("\n"),
            )
        elif end_slash:
            tokens.append(_Token(open_tags.pop(), is_end_tag=True))
        elif (remaining_elements := remaining_elements - 1) >= 0:
            tokens.append(_Token(name, attributes=attributes))
            open_tags += [] if name in ("br", "hr") else [name]
        if remaining_characters < 0 or remaining_elements < 0:
            return tokens + [_Token(name, is_end_tag=True) for name in reversed(open_tags)], False
    return tokens, True


def _remove_bidi_controls(tokens: list[_Token]) -> None:
    """Remove bidi controls from `tokens` in place. Whole lines are checked, since a tag may split a name."""
    parts = ["\n" if token.name in _BLOCK_TAGS or token.name == "br" else token.text for token in tokens]
    text, offset = mask_bidi_controls("".join(parts)), 0
    for token, part in zip(tokens, parts, strict=True):
        token.text = _NON_PRINTING_CHARACTER.sub("", text[offset : offset + len(token.text)])
        offset += len(part)


def _select_tables(tokens: list[_Token]) -> Iterator[int]:
    """Yield the start index in `tokens` of each table to retain.

    Inner tables have priority: they contain the data, whereas outer tables are page layout.
    """
    tables = [_Table(-1)]
    remaining_cells, remaining_cost = MAX_CELL_COUNT, MAX_TABLE_COST
    for index, token in enumerate(tokens):
        table = tables[-1]
        if token.name == "table" and token.is_end_tag:
            tables.pop()
            column_count = max(table.widths, default=0)
            cell_count = column_count * max(len(table.widths), table.row_index + 1)
            cost = 2 * (table.cost + cell_count * _ELEMENT_COST)
            is_within_limits = (
                table.depth < MAX_TABLE_DEPTH and cell_count <= remaining_cells and cost <= remaining_cost
            )
            if is_within_limits and 1 < column_count <= MAX_COLUMN_COUNT:
                yield table.start_index
                remaining_cells, remaining_cost = remaining_cells - cell_count, remaining_cost - cost
                table.cost, table.depth = cost, table.depth + 1
            tables[-1].cost += table.cost
            tables[-1].depth = max(tables[-1].depth, table.depth)
        elif token.name == "table":
            tables.append(_Table(index))
        elif not token.name:
            table.cost += len(token.text.encode()) + token.text.count("\n") * _ELEMENT_COST
        elif token.is_end_tag:
            continue
        elif token.name == "tr":
            table.row_index += 1
        elif token.name in _CELL_TAGS:
            table.add_cell(token.attributes)
        else:
            table.cost += _ELEMENT_COST


def _flatten_nesting(tokens: list[_Token]) -> Iterator[_Token]:
    """Yield `tokens` with a <div> for each row of an unselected table and each indent beyond the limit."""
    retained_indices = set(_select_tables(tokens))
    is_retained_stack, indent_depth = [False], 0
    for index, token in enumerate(tokens):
        if token.name == "table" and not token.is_end_tag:
            is_retained_stack.append(index in retained_indices)
        if token.name in _INDENT_TAGS and not token.is_end_tag:
            indent_depth += 1
        if token.name in _INDENT_TAGS and indent_depth > MAX_INDENT_DEPTH:
            yield _Token("div", token.is_end_tag)
        elif token.name not in _TABLE_TAGS or is_retained_stack[-1]:
            yield token
        elif token.name in ("tr", "caption"):
            yield _Token("div", token.is_end_tag)
        elif token.name in _CELL_TAGS and token.is_end_tag:
            yield _Token(text=" ")
        if token.name == "table" and token.is_end_tag:
            is_retained_stack.pop()
        if token.name in _INDENT_TAGS and token.is_end_tag:
            indent_depth -= 1


def _serialize_tokens(tokens: Iterator[_Token]) -> Iterator[str]:
    """Yield the HTML of `tokens`, with separators inserted into long paragraphs."""
    splitter, is_block_start = ParagraphSplitter(), False
    for token in tokens:
        if token.name == "br" and splitter.length >= PARAGRAPH_SPLIT_LENGTH // 2:
            # Qt treats lines that are separated by <br> as one paragraph.
            splitter.length = 0
            yield _PARAGRAPH_SEPARATOR
        elif token.name:
            splitter.length += token.name == "br"
            if token.name in _BLOCK_TAGS:
                is_block_start = not token.is_end_tag
            yield f"<{'/' * token.is_end_tag}{token.name}{token.attributes}>"
        else:
            # Qt may continue a paragraph past an empty block or an end tag, but not into a block with text.
            if is_block_start and token.text.strip():
                splitter.length, is_block_start = 0, False
            yield escape(_PARAGRAPH_SEPARATOR.join(splitter.split_text(token.text)), quote=False)


def simplify_html(html: str) -> tuple[str, bool]:
    """Reduce the sanitized `html` to this module's limits. Also return whether all of its text remains."""
    tokens, is_complete = _tokenize_html(html)
    _remove_bidi_controls(tokens)
    return "".join(_serialize_tokens(_flatten_nesting(tokens))), is_complete
