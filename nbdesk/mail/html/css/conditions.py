"""Whether a media query or a feature test holds in a mail program on a desktop, in a light theme."""

import operator
from collections.abc import Callable
from functools import lru_cache

from tinycss2.ast import Node

from nbdesk.mail.html.css.lengths import VIEW_HEIGHT, VIEW_WIDTH, length
from nbdesk.mail.html.css.syntax import Tokens, between_commas, function, inside, solid, tokens_of, word

_AMOUNTS = {
    "width": VIEW_WIDTH,
    "height": VIEW_HEIGHT,
    "aspect-ratio": VIEW_WIDTH / VIEW_HEIGHT,
    "device-width": 1920,
    "device-height": 1080,
    "device-aspect-ratio": 16 / 9,
    "resolution": 1,
    "device-pixel-ratio": 1,
    "color": 8,
    "color-index": 0,
    "monochrome": 0,
    "grid": 0,
}
_STATES = {
    "orientation": "landscape",
    "prefers-color-scheme": "light",
    "color-gamut": "srgb",
    "update": "fast",
    "hover": "hover",
    "any-hover": "hover",
    "pointer": "fine",
    "any-pointer": "fine",
    "prefers-reduced-motion": "no-preference",
    "prefers-contrast": "no-preference",
    "forced-colors": "none",
    "inverted-colors": "none",
    "scripting": "none",
}
_DOTS = {"dppx": 1, "x": 1, "dpi": 1 / 96, "dpcm": 2.54 / 96}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_OTHER_ENGINES = ("-ms-", "-moz-", "-o-", "mso-")


@lru_cache(maxsize=256)
def media_holds(queries: str) -> bool:
    tokens = solid(tokens_of(queries))
    return not tokens or any(_holds(query, _media_feature) for query in between_commas(tokens))


def is_supported(test: str) -> bool:
    return _holds(solid(tokens_of(test)), _supported_feature)


def _holds(tokens: Tokens, feature: Callable[[Tokens], bool]) -> bool:
    try:
        return _condition(tokens[1:] if tokens and word(tokens[0]) == "only" else tokens, feature)
    except ValueError, ArithmeticError:
        return False


def _condition(tokens: Tokens, feature: Callable[[Tokens], bool]) -> bool:
    is_negated = bool(tokens) and word(tokens[0]) == "not"
    tokens = tokens[is_negated:]
    joints = {word(token) for token in tokens[1::2]}
    if len(tokens) % 2 == 0 or joints not in (set(), {"and"}, {"or"}):
        raise ValueError
    results = [_term(token, feature) for token in tokens[::2]]
    return is_negated != (any(results) if "or" in joints else all(results))


def _term(token: Node, feature: Callable[[Tokens], bool]) -> bool:
    if token.type != "() block":
        return word(token) in ("all", "screen") or function(token) == "selector"
    tokens = solid(inside(token))
    if not tokens:
        raise ValueError
    is_nested = tokens[0].type == "() block" or word(tokens[0]) == "not"
    return _condition(tokens, feature) if is_nested else feature(tokens)


def _supported_feature(tokens: Tokens) -> bool:
    """Made-up properties are not told from real ones."""
    return len(tokens) > 2 and not any(word(token).startswith(_OTHER_ENGINES) for token in tokens)


def _media_feature(tokens: Tokens) -> bool:
    name = word(tokens[0]).removeprefix("-webkit-")
    if name in _STATES:
        return word(tokens[-1]) == _STATES[name] if tokens[1:] else not _STATES[name].startswith("no")
    if len(tokens) == 1:
        return bool(_amount(tokens))
    if tokens[1] == ":":
        actual = _AMOUNTS.get(name.removeprefix("min-").removeprefix("max-"))
        if actual is None:
            raise ValueError
        return bool(
            _COMPARISONS[{"min-": ">=", "max-": "<="}.get(name[:4], "=")](actual, _amount(tokens[2:]))
        )
    sides: list[list[Node]] = [[]]
    signs: list[str] = []
    for token in tokens:
        if token not in ("<", ">", "="):
            sides[-1].append(token)
        elif signs and not sides[-1]:
            signs[-1] += token.value
        else:
            signs.append(token.value)
            sides.append([])
    if not signs or not set(signs) <= set(_COMPARISONS):
        raise ValueError
    amounts = [_amount(side) for side in sides]
    return all(_COMPARISONS[sign](*amounts[at : at + 2]) for at, sign in enumerate(signs))


def _amount(tokens: Tokens) -> float:
    if len(tokens) == 3 and tokens[1] == "/":
        return _amount(tokens[:1]) / _amount(tokens[2:])
    (token,) = tokens
    if word(token) in _AMOUNTS:
        return _AMOUNTS[word(token)]
    if token.type == "dimension" and token.lower_unit in _DOTS:
        return float(token.value * _DOTS[token.lower_unit])
    return length(token, needs_unit=False).pixels()
