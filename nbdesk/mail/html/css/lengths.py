"""CSS lengths and numbers, in any unit and with arithmetic. Each reader raises ValueError for a bad value."""

import math
from typing import NamedTuple

from tinycss2.ast import Node

from nbdesk.mail.html.css.syntax import Tokens, between_commas, function, inside, solid

VIEW_WIDTH, VIEW_HEIGHT = 1000.0, 800.0
"""The pane of a mail program on a desktop, in pixels."""
FONT_SIZE = 16.0
_LARGEST = 1e6


class Length(NamedTuple):
    px: float = 0.0
    em: float = 0.0
    rem: float = 0.0

    def pixels(self, font_size: float = FONT_SIZE, root_size: float = FONT_SIZE) -> float:
        return self.px + self.em * font_size + self.rem * root_size

    def times(self, factor: float) -> Length:
        return Length(self.px * factor, self.em * factor, self.rem * factor)

    def plus(self, other: Length) -> Length:
        return Length(self.px + other.px, self.em + other.em, self.rem + other.rem)


ACROSS, DOWN, EM = Length(VIEW_WIDTH), Length(VIEW_HEIGHT), Length(em=1)
"""What 100% can stand for."""
_ABSOLUTE = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "q": 96 / 101.6}
_OF_FONT = {"em": 1, "ex": 0.5, "ch": 0.5, "cap": 0.7, "ic": 1, "lh": 1.2}
_UNITS = {
    **{unit: Length(size) for unit, size in _ABSOLUTE.items()},
    **{unit: Length(em=size) for unit, size in _OF_FONT.items()},
    **{f"r{unit}": Length(rem=size) for unit, size in _OF_FONT.items()},
    **{
        view + side: (ACROSS if side in ("w", "i", "max") else DOWN).times(0.01)
        for view in ("v", "sv", "lv", "dv", "cq")
        for side in ("w", "i", "max", "h", "b", "min")
    },
}


def length(token: Node, whole: Length = ACROSS, needs_unit: bool = True) -> Length:
    """`whole` is what 100% stands for."""
    if token.type == "number" and needs_unit and token.value:
        raise ValueError
    return _finite(_amount(token, whole))


def number(token: Node) -> float:
    """A number or a percentage."""
    if token.type == "dimension":
        raise ValueError
    return _finite(_amount(token, Length(1))).px


def _finite(amount: Length) -> Length:
    if abs(amount.px) + abs(amount.em) + abs(amount.rem) <= _LARGEST:
        return amount
    return Length(*(max(-_LARGEST, min(_LARGEST, part)) if not math.isnan(part) else 0 for part in amount))


def _amount(token: Node, whole: Length) -> Length:
    if token.type == "number":
        return Length(float(token.value))
    if token.type == "percentage":
        return whole.times(token.value / 100)
    if token.type == "dimension" and token.lower_unit in _UNITS:
        return _UNITS[token.lower_unit].times(token.value)
    name = "calc" if token.type == "() block" else function(token).removeprefix("-webkit-")
    if name not in ("calc", "min", "max", "clamp"):
        raise ValueError
    amounts = sorted((_sum(solid(part), whole) for part in between_commas(inside(token))), key=Length.pixels)
    return amounts[{"max": -1, "clamp": len(amounts) // 2}.get(name, 0)]


def _sum(tokens: Tokens, whole: Length) -> Length:
    if len(tokens) % 2 == 0:
        raise ValueError
    total, term = Length(), _amount(tokens[0], whole)
    for sign, token in zip(tokens[1::2], tokens[2::2], strict=True):
        amount = _amount(token, whole)
        if sign == "*":
            term = amount.times(term.px) if amount.em or amount.rem else term.times(amount.px)
        elif sign == "/" and amount.pixels():
            term = term.times(1 / amount.pixels())
        elif sign in ("+", "-"):
            total, term = total.plus(term), amount.times(1 if sign == "+" else -1)
        else:
            raise ValueError
    return total.plus(term)
