"""Colours as CSS and HTML write them, and whether two can be told apart."""

import re
from functools import lru_cache
from typing import NamedTuple

from tinycss2.ast import Node
from tinycss2.color4 import parse_color

from nbdesk.mail.html.css.syntax import between_commas, function, inside, solid, word

# On white, #e6e6e6 and #ffffcc cannot be read, while #dddddd and yellow can, with effort.
_LEAST_BRIGHTNESS_GAP, _LEAST_CHANNEL_GAP = 0.1, 0.25


class Colour(NamedTuple):
    """In sRGB, from 0 to 1."""

    red: float
    green: float
    blue: float
    alpha: float = 1.0


BLACK, WHITE, CLEAR = Colour(0, 0, 0), Colour(1, 1, 1), Colour(0, 0, 0, 0)
LINK = Colour(0, 0, 0.93)
CURRENT = Colour(-1, -1, -1)
"""Stands for the colour of the element's text."""
_KEYWORDS = {
    **dict.fromkeys(["canvas", "field", "window", "highlighttext", "buttonhighlight"], WHITE),
    **dict.fromkeys(["canvastext", "fieldtext", "windowtext", "buttontext", "infotext", "menutext"], BLACK),
    **dict.fromkeys(["linktext", "visitedtext", "activetext", "highlight", "-webkit-link"], LINK),
    "buttonface": Colour(0.94, 0.94, 0.94),
    "graytext": Colour(0.5, 0.5, 0.5),
    "currentcolor": CURRENT,
}
_XYZ_TO_RGB = ((3.134, -1.617, -0.491), (-0.979, 1.916, 0.033), (0.072, -0.229, 1.405))  # For D50.
_NOT_HEX = re.compile("[^0-9a-f]")


def colour(token: Node) -> Colour | None:
    """None if the token is no colour."""
    name = function(token)
    if known := _KEYWORDS.get(word(token)):
        return known
    if name in ("light-dark", "color-mix"):
        parts = [solid(part) for part in between_commas(inside(token))]
        return _mixed(parts[-2:]) if name == "color-mix" else colour(parts[0][0]) if parts[0] else None
    if (name and not solid(inside(token))) or (parsed := parse_color(token)) is None:
        return None
    if parsed.space in ("hsl", "hwb"):
        parsed = parsed.to("srgb")
    channels = [channel or 0 for channel in parsed.coordinates]
    if parsed.space.startswith(("lab", "lch", "ok", "xyz")):
        xyz = parsed.to("lab").to("xyz-d50").coordinates
        linear = (sum(weight * part for weight, part in zip(row, xyz, strict=True)) for row in _XYZ_TO_RGB)
        channels = [max(channel, 0) ** (1 / 2.2) for channel in linear]
    red, green, blue = (min(max(channel, 0), 1) for channel in channels)
    return Colour(red, green, blue, parsed.alpha)


def _mixed(parts: list[list[Node]]) -> Colour | None:
    colours = [found for part in parts for token in part if (found := colour(token))]
    if len(colours) != 2 or CURRENT in colours:
        return None
    shares = [[token.value / 100 for token in part if token.type == "percentage"] for part in parts]
    share = shares[0][0] if shares[0] else 1 - shares[-1][0] if shares[-1] else 0.5
    first, second = colours[0].alpha * share, colours[1].alpha * (1 - share)
    mixed = over(colours[0]._replace(alpha=first / (first + second or 1)), colours[1])
    return mixed._replace(alpha=first + second)


@lru_cache(maxsize=1024)
def attribute_colour(value: str) -> str:
    """As CSS, by the HTML standard's rules, which make a colour of nearly any text. Empty for none."""
    value = value.strip().lower()
    if value in ("", "transparent"):
        return ""
    if value.isascii() and value.isalpha() and value != "currentcolor" and parse_color(value):
        return value
    if len(value) == 4 and value[0] == "#" and not _NOT_HEX.search(value, 1):
        return value
    digits = _NOT_HEX.sub("0", value.removeprefix("#"))
    size = max(-(-len(digits) // 3), 1)
    parts = [digits.ljust(3 * size, "0")[start : start + size][-8:] for start in (0, size, 2 * size)]
    while len(parts[0]) > 2 and all(part[0] == "0" for part in parts):
        parts = [part[1:] for part in parts]
    return "#" + "".join(part[:2].zfill(2) for part in parts)


def over(front: Colour, back: Colour, opacity: float = 1.0) -> Colour:
    """What shows where `front` is painted on an opaque `back`."""
    share = front.alpha * opacity
    if share == 1:
        return front
    return Colour(
        *(ahead * share + behind * (1 - share) for ahead, behind in zip(front[:3], back, strict=False))
    )


@lru_cache(maxsize=4096)
def blends_in(ink: Colour, back: Colour, opacity: float = 1.0) -> bool:
    """Whether text in `ink` cannot be read on `back`."""
    share = ink.alpha * opacity
    red, green, blue = ((ahead - behind) * share for ahead, behind in zip(ink[:3], back, strict=False))
    brightness = abs(0.3 * red + 0.59 * green + 0.11 * blue)
    return brightness <= _LEAST_BRIGHTNESS_GAP and max(abs(red), abs(green), abs(blue)) <= _LEAST_CHANNEL_GAP
