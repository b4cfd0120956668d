"""The CSS properties that decide whether text can be seen, read from one declaration at a time."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from tinycss2 import serialize
from tinycss2.ast import Node

from nbdesk.mail.html.css import effects
from nbdesk.mail.html.css.colors import BLACK, CLEAR, CURRENT, Colour, colour
from nbdesk.mail.html.css.effects import SMALLEST, Effect
from nbdesk.mail.html.css.lengths import ACROSS, DOWN, EM, FONT_SIZE, Length, length, number
from nbdesk.mail.html.css.syntax import Tokens, between_commas, function, inside, solid, tokens_of, word
from nbdesk.mail.html.tag_names import make_name_set

_FAR = 100.0
"""In pixels: shorter moves are not worth examining."""
PICTURE = ()
"""As a background image: its colours are not known."""
_LONGEST_REMEMBERED = 300


class Declaration(NamedTuple):
    name: str
    value: Any
    """None where it leaves the property as it is without a declaration."""
    is_important: bool
    may_hide: bool
    """Whether it can hide text by other means than a colour. Only such text is examined."""


class WithVariables(NamedTuple):
    """A value that cannot be read until the element is known."""

    declaration: str


_FONT_SIZES = {
    "xx-small": Length(9),
    "x-small": Length(10),
    "small": Length(13),
    "medium": Length(16),
    "large": Length(18),
    "x-large": Length(24),
    "xx-large": Length(32),
    "xxx-large": Length(48),
    "smaller": EM.times(1 / 1.2),
    "larger": EM.times(1.2),
}
_DISPLAYS = {
    **dict.fromkeys(make_name_set("none table-column table-column-group"), "none"),
    **dict.fromkeys(make_name_set("inline contents ruby ruby-text"), "inline"),
    **dict.fromkeys(
        make_name_set("block inline-block flow flow-root list-item table-caption -webkit-box"), "block"
    ),
    **dict.fromkeys(
        make_name_set("flex inline-flex grid inline-grid -webkit-flex -webkit-inline-box"), "flex"
    ),
    **dict.fromkeys(make_name_set("table inline-table table-row table-cell table-row-group"), "table"),
    **dict.fromkeys(make_name_set("table-header-group table-footer-group"), "table"),
}
_SYSTEM_FONTS = make_name_set("caption icon menu message-box small-caption status-bar")
_FONT_WORDS = make_name_set("normal italic oblique small-caps bold bolder lighter condensed expanded")
_BACKGROUND_WORDS = make_name_set(
    "none repeat repeat-x repeat-y no-repeat space round scroll fixed local top right bottom left center"
    " auto cover contain border-box padding-box content-box text"
)
_NO_LENGTH = make_name_set(
    "auto none normal min-content max-content fit-content stretch -webkit-fill-available"
)
_SIDES = ("top", "right", "bottom", "left")
_HEX = re.compile("[0-9a-fA-F]{3}|[0-9a-fA-F]{6}")


def _keyword(*known: str) -> Callable[[Tokens], str]:
    def read(tokens: Tokens) -> str:
        (token,) = tokens
        return known[known.index(word(token))]

    return read


def _display(tokens: Tokens) -> str:
    kinds = [_DISPLAYS.get(word(token)) for token in tokens]
    if None in kinds or len(kinds) > 3 or (len(kinds) > 1 and "none" in kinds):
        raise ValueError
    return str(kinds[-1])


def _colour(tokens: Tokens) -> Colour:
    (token,) = tokens
    if (found := colour(token)) is None:
        raise ValueError
    return found


def _length(tokens: Tokens, whole: Length = ACROSS) -> Length | None:
    (token,) = tokens
    return None if word(token) in _NO_LENGTH else length(token, whole)


def _size(tokens: Tokens, whole: Length = ACROSS) -> Length | None:
    size = _length(tokens, whole)
    if size and size.pixels() < 0 and not function(tokens[0]):
        raise ValueError
    return size


def _height(tokens: Tokens) -> Length | None:
    """A percentage counts only inside a box of a stated height, which is rare in mail."""
    return None if tokens[0].type == "percentage" and tokens[0].value >= 1 else _size(tokens, DOWN)


def _font_size(tokens: Tokens) -> Length:
    size = _FONT_SIZES.get(word(tokens[0])) if len(tokens) == 1 else None
    if (size := size or _size(tokens, EM)) is None:
        raise ValueError
    return size


def _line_height(tokens: Tokens) -> Length:
    (token,) = tokens
    if token.type == "number" and token.value >= 0:
        return EM.times(token.value)
    return _size(tokens, EM) or EM


def _number(tokens: Tokens) -> float:
    (token,) = tokens
    return number(token)


def _names_a_file(token: Node) -> bool:
    parts = solid(inside(token)) if function(token) == "url" else [token] if token.type == "url" else []
    return any(getattr(part, "value", "") for part in parts)


def _image(tokens: Tokens) -> tuple[Colour, ...] | None:
    """The colours of gradients, or PICTURE."""
    stops: list[Colour] = []
    for token in tokens:
        name = function(token)
        if name.endswith("gradient"):
            if not (found := [stop for part in inside(token) if (stop := colour(part))]):
                return PICTURE
            stops += found
        elif name.endswith("image-set") or _names_a_file(token):
            return PICTURE
    return tuple(dict.fromkeys(stops)) or None


def _shadows(tokens: Tokens) -> tuple[Colour, ...]:
    """The colours of a shadow or an outline, in which the letters show whatever their own colour."""
    found = tuple(each for token in tokens if (each := colour(token)))
    return found or ((CURRENT,) if any(token.type == "dimension" for token in tokens) else ())


def _unless_none(read: Callable[[Tokens], Any]) -> Callable[[Tokens], Any]:
    return lambda tokens: None if len(tokens) == 1 and word(tokens[0]) in ("none", "auto") else read(tokens)


def _words(tokens: Tokens) -> frozenset[str]:
    return frozenset(token.value for token in tokens if word(token))


def _is_far(value: Length) -> bool:
    return abs(value.pixels()) >= _FAR


def _may_be_tiny(size: Length) -> bool:
    return size.px < SMALLEST and (size.em < 1 or min(size) < 0) and not (size.rem >= 0.5 and min(size) >= 0)


def _has_effect(effect: Effect) -> bool:
    return effect.scale < 1 or effect.opacity < 1 or max(abs(effect.right), abs(effect.down)) >= _FAR


def _never(_: Any) -> bool:
    return False


_OVERFLOW = _keyword("visible", "hidden", "clip", "scroll", "auto", "overlay")
# For each property, how to read its value, and whether a value can hide text.
_PROPERTIES: dict[str, tuple[Callable[[Tokens], Any], Callable[[Any], bool]]] = {
    "display": (_display, "none".__eq__),
    "visibility": (_keyword("visible", "hidden", "collapse"), "visible".__ne__),
    "content-visibility": (_keyword("visible", "auto", "hidden"), "hidden".__eq__),
    "mso-hide": (_keyword("all", "none", "screen"), "none".__ne__),
    "opacity": (_number, lambda value: value < 1),
    "font-size": (_font_size, _may_be_tiny),
    "line-height": (_line_height, lambda height: height.pixels() < SMALLEST),
    "letter-spacing": (lambda tokens: _length(tokens, EM) or Length(), lambda gap: gap.pixels() < -2),
    "text-indent": (_length, _is_far),
    "color": (_colour, _never),
    "text-fill-color": (_colour, CURRENT.__ne__),
    "text-shadow": (_shadows, _never),
    "text-stroke": (_shadows, _never),
    "background-color": (_colour, lambda colour: colour == CURRENT or 0 < colour.alpha < 1),
    "background-image": (_image, bool),
    "background-clip": (_keyword("text", "border-box", "padding-box", "content-box"), _never),
    "box-shadow": (lambda tokens: _shadows(tokens) if "inset" in map(word, tokens) else None, _never),
    "mask-image": (_image, bool),
    "mix-blend-mode": (lambda tokens: word(tokens[0]) != "normal", _never),
    "position": (_keyword("static", "relative", "absolute", "fixed", "sticky"), _never),
    "float": (_keyword("none", "left", "right"), _never),
    "z-index": (_unless_none(_number), lambda value: value < 0),
    "overflow-x": (_OVERFLOW, "visible".__ne__),
    "overflow-y": (_OVERFLOW, "visible".__ne__),
    "contain": (lambda tokens: not {"paint", "strict", "content"}.isdisjoint(map(word, tokens)), bool),
    "white-space": (_keyword("normal", "nowrap", "pre", "pre-wrap", "pre-line", "break-spaces"), _never),
    "clip": (_unless_none(effects.clips_all), bool),
    "clip-path": (_unless_none(effects.clips_all), bool),
    "transform": (_unless_none(effects.transformed), _has_effect),
    "scale": (_unless_none(effects.scaled), _has_effect),
    "translate": (_unless_none(effects.moved), _has_effect),
    "filter": (_unless_none(effects.filtered), _has_effect),
    "zoom": (lambda tokens: None if word(tokens[0]) else Effect(max(_number(tokens), 0) or 1), _has_effect),
    "animation-name": (_words, bool),
    "animation-fill-mode": (lambda tokens: not {"forwards", "both"}.isdisjoint(map(word, tokens)), _never),
    **{f"{limit}width": (_size, _never) for limit in ("", "min-", "max-")},
    **{f"{limit}height": (_height, _never) for limit in ("", "min-", "max-")},
    **{side: (partial(_length, whole=DOWN), _is_far) for side in ("top", "bottom")},
    **dict.fromkeys(("left", "right"), (_length, _is_far)),
    **{f"margin-{side}": (_length, _is_far) for side in _SIDES},
    **{f"padding-{side}": (_size, _is_far) for side in _SIDES},
}
_INITIAL = {
    "display": "inline",
    "visibility": "visible",
    "color": BLACK,
    "text-fill-color": CURRENT,
    "font-size": Length(FONT_SIZE),
    "line-height": EM,
    "letter-spacing": Length(),
    "text-indent": Length(),
}
_ALIASES = {
    **{f"{limit}inline-size": f"{limit}width" for limit in ("", "min-", "max-")},
    **{f"{limit}block-size": f"{limit}height" for limit in ("", "min-", "max-")},
    "inset-inline-start": "left",
    "inset-block-start": "top",
    "mask": "mask-image",
    "margin-inline-start": "margin-left",
    "margin-block-start": "margin-top",
    "text-stroke-color": "text-stroke",
}


def _font(tokens: Tokens) -> list[Any]:
    if len(tokens) == 1 and word(tokens[0]) in _SYSTEM_FONTS:
        return [_FONT_SIZES["small"], EM]
    start = 0
    while start < len(tokens) - 1 and (
        word(tokens[start]) in _FONT_WORDS or (tokens[start].type == "number" and tokens[start].value >= 100)
    ):
        start += 1
    size, *rest = tokens[start:]
    has_height = len(rest) > 1 and rest[0] == "/"
    if not rest[2 * has_height :]:
        raise ValueError  # The family is required.
    return [_font_size([size]), _line_height(rest[1:2]) if has_height else EM]


def _background(tokens: Tokens) -> list[Any]:
    colours = [found for token in list(between_commas(tokens))[-1] if (found := colour(token))]
    for token in tokens:
        if token.type in ("ident", "hash") and word(token) not in _BACKGROUND_WORDS and not colour(token):
            raise ValueError
    (found,) = colours or [CLEAR]
    return [found, _image(tokens), "text" if "text" in map(word, tokens) else None]


def _four(read: Callable[[Tokens], Any]) -> Callable[[Tokens], list[Any]]:
    return lambda tokens: [read([side]) for side in effects.sides(tokens)]


_SHORTHANDS: dict[str, tuple[Iterable[str], Callable[[Tokens], list[Any]]]] = {
    "font": (("font-size", "line-height"), _font),
    "background": (("background-color", "background-image", "background-clip"), _background),
    "overflow": (("overflow-x", "overflow-y"), lambda tokens: _four(_OVERFLOW)(tokens)[:2]),
    "inset": (_SIDES, _four(_length)),
    "margin": ([f"margin-{side}" for side in _SIDES], _four(_length)),
    "padding": ([f"padding-{side}" for side in _SIDES], _four(_size)),
    "animation": (
        ("animation-name", "animation-fill-mode"),
        lambda tokens: [_words(tokens), _PROPERTIES["animation-fill-mode"][0](tokens)],
    ),
    "all": (tuple(_PROPERTIES), lambda _: []),
}
_KNOWN = frozenset([*_PROPERTIES, *_SHORTHANDS, *_ALIASES])
_TAKES_BARE_PIXELS = re.compile(
    r"(?:m..-)?(?:width|height)|font-size|letter-s|text-indent|margin|padding|top|left|right|bottom"
)


def declarations(text: str, is_quirky: bool) -> tuple[Declaration, ...]:
    """What "name: value" says, with a shorthand spelt out. Nothing if it is invalid or does not matter.

    `is_quirky` is for a document with no modern doctype, in which browsers forgive a missing unit or "#".
    """
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else _read)(text, is_quirky)


def _read(text: str, is_quirky: bool) -> tuple[Declaration, ...]:
    written, colon, rest = text.partition(":")
    name = written.strip(" \t\n\r\f")
    if "\\" in name or "/" in name:
        parts = solid(tokens_of(name))
        name = parts[0].value if len(parts) == 1 and word(parts[0]) else ""
    is_variable = name.startswith("--")
    name = name if is_variable else name.lower().removeprefix("-webkit-")
    if not colon or not (is_variable or name in _KNOWN):
        return ()
    name, tokens = _ALIASES.get(name, name), solid(tokens_of(rest))
    is_important = len(tokens) > 1 and tokens[-2] == "!" and word(tokens[-1]) == "important"
    tokens = tokens[:-2] if is_important else tokens
    if is_variable:
        return (Declaration(name, _written(tokens), is_important, False),)
    if not tokens or "!" in tokens:
        return ()
    longhands = _SHORTHANDS[name][0] if name in _SHORTHANDS else (name,)
    if _has_variable(tokens):
        value = WithVariables(f"{name}:{_written(tokens)}")
        return tuple(Declaration(each, value, is_important, True) for each in longhands)
    with suppress(ValueError, ArithmeticError):
        values = _values(name, _forgiven(name, tokens) if is_quirky else tokens, longhands)
        return tuple(
            Declaration(each, value, is_important, value is not None and _PROPERTIES[each][1](value))
            for each, value in zip(longhands, values, strict=True)
        )
    return ()


_remembered = lru_cache(maxsize=16384)(_read)


def _values(name: str, tokens: Tokens, longhands: Iterable[str]) -> list[Any]:
    keyword = word(tokens[0]) if len(tokens) == 1 else ""
    if keyword in ("initial", "inherit", "unset", "revert", "revert-layer"):
        return [_INITIAL.get(each) if keyword == "initial" else None for each in longhands]
    return _SHORTHANDS[name][1](tokens) if name in _SHORTHANDS else [_PROPERTIES[name][0](tokens)]


def _written(tokens: Tokens) -> str:
    return " ".join(serialize([token]) for token in tokens)


def _has_variable(tokens: Tokens) -> bool:
    return any(function(token) == "var" or _has_variable(inside(token)) for token in tokens)


def _forgiven(name: str, tokens: list[Node]) -> list[Node]:
    if name in ("color", "background-color") and len(tokens) == 1:
        token = tokens[0]
        digits = word(token) or getattr(token, "representation", "") + getattr(token, "unit", "")
        return tokens_of(f"#{digits}") if _HEX.fullmatch(digits) else tokens
    if _TAKES_BARE_PIXELS.match(name):
        return [
            tokens_of(f"{each.representation}px")[0] if each.type == "number" else each for each in tokens
        ]
    return tokens
