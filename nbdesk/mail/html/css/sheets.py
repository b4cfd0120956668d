"""The rules of a style sheet that hold on a desktop and bear on whether text can be seen."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from nbdesk.mail.body_cache import cache_short_inputs
from nbdesk.mail.html.css.conditions import is_supported, media_holds
from nbdesk.mail.html.css.styles import Style, style_of
from nbdesk.mail.html.css.syntax import Block, split_sheet, tokens_of

_LONGEST_SELECTOR = 20_000
_AT_RULE = re.compile(r"@(?>[\w-]+|\\[0-9a-fA-F]{1,6}\s?|\\.)*+")
_LAST_FRAME = re.compile(r"\bto\b|\b100%", re.IGNORECASE)


class Rule(NamedTuple):
    selectors: str
    style: Style
    is_layered: bool


@dataclass(slots=True)
class Sheet:
    is_quirky: bool
    is_complete: bool = True
    rules: list[Rule] = field(default_factory=list)
    last_frames: dict[str, Style] = field(default_factory=dict)
    """How each animation ends, by its name."""

    def add(self, block: Block, outer: str = "", is_layered: bool = False) -> None:
        """`outer` is the selectors of the rule that the block is nested in."""
        prelude = block.prelude
        if len(prelude) + len(outer) * (1 + prelude.count("&")) > _LONGEST_SELECTOR:
            self.is_complete = False
            return
        if at_rule := _AT_RULE.match(prelude):
            name, rest = getattr(tokens_of(at_rule[0])[0], "lower_value", ""), prelude[at_rule.end() :]
            if name.endswith("keyframes"):
                for frame in block.blocks:
                    if _LAST_FRAME.search(frame.prelude):
                        self.last_frames[rest.strip()] = style_of(frame.declarations, self.is_quirky)
            is_layered |= name == "layer"
            if not (
                name == "layer"
                or (name == "media" and media_holds(rest))
                or (name == "supports" and is_supported(rest))
            ):
                return
        elif outer:
            outer = prelude.replace("&", f":is({outer})") if "&" in prelude else _under(outer, prelude)
        elif not (outer := prelude):
            return
        if outer and (style := style_of(block.declarations, self.is_quirky)).declarations:
            self.rules.append(Rule(outer, style, is_layered))
        for inner in block.blocks:
            self.add(inner, outer, is_layered)


def _under(outer: str, inner: str) -> str:
    return f":is({outer}) " + (inner if inner.startswith((">", "+", "~")) else f":is({inner})")


def _read(css: str, is_quirky: bool) -> Sheet:
    sheet = Sheet(is_quirky)
    for block in split_sheet(css):
        sheet.add(block)
    return sheet


_READERS = [cache_short_inputs(partial(_read, is_quirky=is_quirky)) for is_quirky in (False, True)]


def read_sheet(css: str, is_quirky: bool) -> Sheet:
    return _READERS[is_quirky](css)
