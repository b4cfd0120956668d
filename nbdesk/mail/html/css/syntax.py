"""Cutting CSS into rules and declarations.

tinycss2 reads the few pieces that matter. Having it read all of a newsletter's CSS would take several times
as long as the rest of the message.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tinycss2
from tinycss2.ast import Node

Tokens = Sequence[Node]

DEEPEST = 16
"""Rules or brackets inside one another. What lies deeper is not read."""
_MARK = re.compile(
    r"""[{}()\[\];] | /\*.*?(?:\*/|\Z) | \\. | "(?>[^"\\\n]+|\\.)*"? | '(?>[^'\\\n]+|\\.)*'?
    | [uU][rR][lL]\((?!\s*["'])(?>[^)\\]+|\\.)*\)?""",
    re.DOTALL | re.VERBOSE,
)
_NOT_PLAIN = re.compile(r"""[{}(\[\\"'/]""")
# A block with nothing in it that could hide a brace or a semicolon.
_PLAIN_BLOCK = re.compile(r"""(?>[^{}(\[\\"'/]+|"[\w ,-]*"|'[\w ,-]*'|\([\w ,.%]*\))*\}""")
_LEADING = re.compile(r"(?>[ \t\n\r\f]+|/\*\*/|<!--|-->)*")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


class Block(NamedTuple):
    prelude: str
    """What stands before the braces: selectors, or an at-rule."""
    declarations: list[str]
    blocks: list[Block]


def split_sheet(css: str) -> list[Block]:
    """The rules of a style sheet, with their comments emptied."""
    return _split(css, is_sheet=True).blocks


def split_style(css: str) -> list[str]:
    """The declarations of a style attribute, with their comments emptied."""
    return _split(css, is_sheet=False).declarations if _NOT_PLAIN.search(css) else css.split(";")


def _split(css: str, is_sheet: bool) -> Block:
    blocks, closers = [Block("", [], [])], list[str]()
    pieces: list[str] = []
    at = 0
    while found := _MARK.search(css, at):
        mark = found[0]
        pieces.append(css[at : found.start()])
        at = found.end()
        if mark.startswith("/*"):
            pieces.append("/**/")
        elif mark[0] in "uU":
            pieces.append("url(x)" if mark[4:].strip(") \t\n") else "url()")
        elif closers or mark not in "{};" or (mark == "{" and len(blocks) > DEEPEST):
            if mark in _CLOSERS:
                closers.append(_CLOSERS[mark])
            elif closers and mark == closers[-1]:
                closers.pop()
            pieces.append(mark)
        elif len(blocks) == 1 and (mark == "}" or (mark == ";" and is_sheet and not _is_at_rule(pieces))):
            pieces.append(mark)  # It spoils what it stands in, and ends nothing.
        elif mark == "{":
            block = Block(_trimmed(pieces), [], [])
            blocks[-1].blocks.append(block)
            if plain := _PLAIN_BLOCK.match(css, at):
                block.declarations.extend(plain[0][:-1].split(";"))
                at = plain.end()
            else:
                blocks.append(block)
            pieces = []
        else:
            (blocks.pop() if mark == "}" else blocks[-1]).declarations.append(_trimmed(pieces))
            pieces = []
    blocks[-1].declarations.append(_trimmed([*pieces, css[at:]]))
    return blocks[0]


def _trimmed(pieces: list[str]) -> str:
    return _LEADING.sub("", "".join(pieces), count=1)


def _is_at_rule(pieces: list[str]) -> bool:
    return _trimmed(pieces[:20]).startswith("@")


def tokens_of(css: str) -> list[Node]:
    """With white space. Empty if brackets are nested too deeply, or a number has thousands of digits."""
    try:
        tokens: list[Node] = tinycss2.parse_component_value_list(css, skip_comments=True)
    except ValueError:
        return []
    level = tokens
    for _ in range(DEEPEST):
        if not (level := [inner for token in level for inner in inside(token)]):
            return tokens
    return []


def inside(token: Node) -> Tokens:
    """What stands in a function's or a block's brackets."""
    return getattr(token, "arguments", None) or getattr(token, "content", None) or ()


def solid(tokens: Tokens) -> list[Node]:
    return [token for token in tokens if token.type != "whitespace"]


def word(token: Node) -> str:
    """A keyword in lower case, or an empty string for any other token."""
    return token.lower_value if token.type == "ident" else ""


def function(token: Node) -> str:
    """A function's name in lower case, or an empty string for any other token."""
    return token.lower_name if token.type == "function" else ""


def between_commas(tokens: Tokens) -> Iterator[list[Node]]:
    part: list[Node] = []
    for token in tokens:
        if token == ",":
            yield part
            part = []
        else:
            part.append(token)
    yield part
