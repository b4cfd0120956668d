"""What transforms, clips and filters do to text. Each reader raises ValueError for a bad value."""

import math
from itertools import pairwise
from typing import NamedTuple

from tinycss2.ast import Node

from nbdesk.mail.html.css.lengths import ACROSS, DOWN, Length, length, number
from nbdesk.mail.html.css.syntax import Tokens, between_commas, function, inside, solid, word

SMALLEST = 5.0
"""In pixels: no smaller text, and no text in a smaller box, can be read."""
_TURNS = {"deg": 360, "grad": 400, "rad": math.tau, "turn": 1}
_NEUTRAL_FILTERS = {"invert": 0, "brightness": 1, "contrast": 1}


class Effect(NamedTuple):
    scale: float = 1.0
    """Along the axis that is shrunk most."""
    right: float = 0.0
    down: float = 0.0
    opacity: float = 1.0
    recolours: bool = False


def _arguments(token: Node) -> list[Node]:
    return [part for part in solid(inside(token)) if part != ","]


def scaled(factors: Tokens) -> Effect:
    return Effect(min(abs(number(factor)) for factor in factors[:2]))


def moved(distances: Tokens) -> Effect:
    # A percentage is of the element's own size, which is not known. 100% is seldom enough to leave the pane.
    right, down, *_ = [length(distance, Length(300)).pixels() for distance in distances] + [0.0]
    return Effect(right=right, down=down)


def _one_transform(token: Node) -> Effect:
    name, arguments = function(token), _arguments(token)
    if not arguments:
        raise ValueError
    if name in ("scale", "scalex", "scaley", "scale3d"):
        effect = scaled(arguments)
        return effect if name in ("scale", "scale3d") else Effect(min(effect.scale, 1))
    if name in ("translate", "translatex", "translate3d"):
        return moved(arguments)
    if name == "translatey":
        return Effect(down=moved(arguments).right)
    if name in ("matrix", "matrix3d"):
        values = [number(argument) for argument in arguments]
        a, b, c, d, right, down = values if name == "matrix" else values[:2] + values[4:6] + values[12:14]
        return Effect(abs(a * d - b * c) / (max(math.hypot(a, b), math.hypot(c, d)) or 1), right, down)
    if name in ("rotatex", "rotatey", "skew", "skewx", "skewy"):
        turn = _TURNS.get(getattr(arguments[0], "lower_unit", ""))
        return Effect(abs(math.cos(arguments[0].value / turn * math.tau))) if turn else Effect()
    if name in ("rotate", "rotatez", "rotate3d", "translatez", "scalez", "perspective"):
        return Effect()
    raise ValueError


def transformed(tokens: Tokens) -> Effect:
    scale, right, down = 1.0, 0.0, 0.0
    for effect in map(_one_transform, tokens):
        scale, right, down = scale * effect.scale, right + effect.right * scale, down + effect.down * scale
    return Effect(scale, right, down)


def filtered(tokens: Tokens) -> Effect:
    opacity, recolours = 1.0, False
    for token in tokens:
        name, arguments = function(token), _arguments(token)
        if name in ("", "alpha") and token.type != "url":  # Only Internet Explorer read alpha().
            raise ValueError
        if name == "opacity" and arguments:
            opacity *= min(number(arguments[0]), 1)
        elif name == "blur" and arguments and length(arguments[0]).pixels() >= SMALLEST:
            opacity = 0
        elif name in _NEUTRAL_FILTERS:
            recolours |= (number(arguments[0]) if arguments else 1) != _NEUTRAL_FILTERS[name]
        recolours |= name == "drop-shadow"
    return Effect(opacity=opacity, recolours=recolours)


def sides(tokens: Tokens) -> list[Node]:
    """Top, right, bottom and left, from one to four values."""
    if not 1 <= len(tokens) <= 4:
        raise ValueError
    return [*tokens, tokens[1]] if len(tokens) == 3 else list(tokens) * (4 // len(tokens))


def clips_all(tokens: Tokens) -> bool:
    """Whether a `clip` or `clip-path` leaves too little to read."""
    shapes = [token for token in tokens if function(token)]
    if not shapes:
        if not any(token.type == "url" or word(token).endswith("-box") for token in tokens):
            raise ValueError
        return False
    name, arguments = function(shapes[0]), _arguments(shapes[0])
    if name == "polygon":
        pairs = [solid(part) for part in between_commas(inside(shapes[0]))]
        points = [(length(x).pixels(), length(y, DOWN).pixels()) for x, y in (p for p in pairs if p[1:])]
        area = sum(abs(ax * by - bx * ay) for (ax, ay), (bx, by) in pairwise(_from_first(points))) / 2
        return area < SMALLEST**2
    if ends := [at for at, part in enumerate(arguments) if word(part) in ("at", "round")]:
        arguments = arguments[: ends[0]]
    wholes = [DOWN, ACROSS] * 2
    if name in ("circle", "ellipse", "xywh"):
        sizes = arguments[2:] if name == "xywh" else arguments
        return any(not word(size) and length(size).pixels() < SMALLEST / 2 for size in sizes)
    if name == "inset":
        top, right, bottom, left = (
            length(*side).pixels() for side in zip(sides(arguments), wholes, strict=True)
        )
        return min(DOWN.px - top - bottom, ACROSS.px - left - right) < SMALLEST
    if name == "rect":
        top, right, bottom, left = (
            edge if word(side) == "auto" else length(side, whole, needs_unit=False).pixels()
            for side, whole, edge in zip(arguments, wholes, (0, ACROSS.px, DOWN.px, 0), strict=True)
        )
        return min(bottom - top, right - left) < SMALLEST
    return False


def _from_first(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return [(x - points[0][0], y - points[0][1]) for x, y in points]
