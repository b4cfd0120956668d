"""Spellings that a reader could take for one another."""

import re
import unicodedata
from functools import cache, lru_cache

_LIKE_ASCII = str.maketrans("01i5", "olls")
_LIKE_PAIRS = (("rn", "m"), ("vv", "w"))
# Letters that pass for Latin ones in a mail program's type, and that Unicode's table pairs with others.
_ALSO_LIKE = dict(zip("вкмнтпεκηłøđ", "bkmhtneknlod", strict=True))
_FROM_ASIA = "\u2e80"
_WORD = re.compile(r"[^\W_]+")


@cache
def _latin_twin(character: str) -> str:
    from confusable_homoglyphs.confusables import confusables_data

    twins = (twin["c"] for twin in confusables_data.get(character, ()))
    return next(
        (twin for twin in twins if twin.isascii() and twin.isalnum()), _ALSO_LIKE.get(character, character)
    )


def without_accents(text: str) -> str:
    """And without what cannot be seen."""
    if text.isascii():
        return text
    return "".join(
        c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf")
    )


def in_latin(text: str) -> str:
    """With Latin letters in place of the foreign ones that look like them."""
    return "".join(c if c.isascii() or c >= _FROM_ASIA or not c.isalpha() else _latin_twin(c) for c in text)


def mixes_alphabets(text: str) -> bool:
    """Whether one word has both Latin letters and those of another alphabet, as no real name has."""
    if text.isascii():
        return False
    for word in _WORD.findall(without_accents(text)):
        letters = [c for c in word if c.isalpha() and c < _FROM_ASIA]
        if len({unicodedata.name(c, "").startswith("LATIN") for c in letters}) > 1:
            return True
    return False


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def words_of(text: str) -> list[str]:
    return _WORD.findall(without_accents(text).lower())


@lru_cache(maxsize=4096)
def skeleton(text: str) -> str:
    """The same for texts that look the same. Only letters and digits count."""
    text = "".join(words_of(text))
    text = (text if text.isascii() else in_latin(text).lower()).translate(_LIKE_ASCII)
    for pair, letter in _LIKE_PAIRS:
        text = text.replace(pair, letter)
    return text


def _differing(one: str, other: str) -> tuple[str, str]:
    """What is left of each without their common start and end."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return one, other


def is_one_edit_apart(one: str, other: str) -> bool:
    """One letter is added, dropped or changed, or two neighbours are swapped."""
    one, other = _differing(one, other)
    return max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])
