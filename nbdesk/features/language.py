"""Language data and helpers: scripts without word spacing, stop words and stemming."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

IS_UNSPACED = np.zeros(0x110000, np.bool_)
"""Indexed by code point: whether its script is written without spaces between words."""
for _first, _last in (
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)),  # Thai, Lao, Myanmar, Khmer
    *((0x3005, 0x3007), (0x3040, 0x30FF), (0x31F0, 0x31FF), (0xFF66, 0xFF9F)),  # Japanese
    *((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF)),  # Chinese
):
    IS_UNSPACED[_first : _last + 1] = True

_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being between both but by
    can could did do does doing down during each few for from had has have having he her here hers him his
    how i if in into is it its itself just me more most my no nor not of off on once only or other our ours
    out over own same she should so some such than that the their theirs them then there these they this
    those through to too under until up very was we were what when where which while who whom why will with
    would you your yours
"""
STOP_WORDS = tuple(_STOP_WORDS.split())

_OTHER_COMMON_WORDS = """
    let cannot ll ve re fw fwd cc us may might must shall one two get got like now still even much many
    well within without upon per via etc ever yet else however though since http https www com org net
"""
COMMON_WORDS = frozenset([*STOP_WORDS, *_OTHER_COMMON_WORDS.split()])
"""These are weighted like any other word, but are not cited as reasons."""
PHRASE_START_WORDS = frozenset(("my", "your", "our", "no", "not", "within"))
"""Common words that may start a displayed phrase."""
PHRASE_END_WORDS = frozenset(("here", "now", "you", "us", "more", "out", "up", "off", "only"))
"""Common words that may end a displayed phrase."""


def to_code_points(text: str) -> NDArray[np.uint32]:
    """Return the code points of `text`, (characters,). A lone surrogate becomes "?"."""
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def separate_unspaced_characters(text: str) -> str:
    """Return `text` with a space between each character of an unspaced script and its neighbours."""
    if text.isascii():
        return text
    codes = to_code_points(text)
    is_unspaced = IS_UNSPACED.take(codes)
    if not is_unspaced.any():
        return text
    insert_offsets = np.flatnonzero(is_unspaced[:-1] | is_unspaced[1:]) + 1
    return np.insert(codes, insert_offsets, ord(" ")).tobytes().decode("utf-32-le")


@lru_cache(maxsize=100_000)  # Fits the recurring words of a large mailbox.
def stem_word(word: str) -> str:
    """Return the English Snowball (Porter2) stem of `word`."""
    return _load_stemmer()(word)


@cache
def _load_stemmer() -> Callable[[str], str]:
    from nltk.stem.snowball import EnglishStemmer

    stemmer: Callable[[str], str] = EnglishStemmer().stem
    return stemmer
