"""A list of declarations, summed up so that harmless ones can be passed over quickly."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from nbdesk.mail.html.css.colors import CURRENT, Colour
from nbdesk.mail.html.css.properties import Declaration, WithVariables, declarations
from nbdesk.mail.html.css.syntax import split_style

LONGEST_REMEMBERED = 1_000
INHERITED = CURRENT
"""Among a style's colours: it lets the colour of the elements around it through."""


class Style(NamedTuple):
    declarations: tuple[Declaration, ...]
    may_hide: bool
    """By other means than a plain colour."""
    inks: tuple[Colour, ...]
    backgrounds: tuple[Colour, ...]
    is_self_contained: bool
    """Whether it has nothing to do with variables or animations."""


def style_of(texts: Iterable[str], is_quirky: bool) -> Style:
    declared: list[Declaration] = []
    for text in texts:
        declared += declarations(text, is_quirky)
    may_hide, inks, backgrounds, is_self_contained = False, set(), set(), True
    for name, value, _, hides in declared:
        if type(value) is WithVariables or name.startswith(("--", "animation")):
            is_self_contained = False
        if hides:
            may_hide = True
        elif name == "color":
            inks.add(value or INHERITED)
        elif name == "background-color":
            backgrounds.add(value if value and value.alpha else INHERITED)
        elif name == "background-clip" and value == "text":
            may_hide = True
    return Style(tuple(declared), may_hide, tuple(inks), tuple(backgrounds), is_self_contained)


def read_style(css: str, is_quirky: bool) -> Style:
    """From a style attribute."""
    return (_remembered if len(css) <= LONGEST_REMEMBERED else _read)(css, is_quirky)


def _read(css: str, is_quirky: bool) -> Style:
    return style_of(split_style(css), is_quirky)


_remembered = lru_cache(maxsize=8192)(_read)
