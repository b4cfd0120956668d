"""The vectorized tokenizer: splits a batch of texts into words and punctuation, and hashes the tokens.

The texts are concatenated into one array of code points, so that no Python code runs per word.
"""

import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from numpy.typing import NDArray

from nbdesk.features.language import IS_UNSPACED, to_code_points

Hashes = NDArray[np.uint32]
Indices = NDArray[np.intp]

PREFIX_LENGTH = 4
"""A word's prefix is a language-independent stem, and often survives deliberate misspelling."""

# Character classes. _PUNCTUATION includes symbols, and _UNSPACED is a character of a script without spaces.
# The order matters, because the code compares ranges of classes.
_UNCLASSIFIED, _INVISIBLE, _SPACE, _PUNCTUATION, _APOSTROPHE, _UNSPACED, _LETTER = range(7)
_HASH_BASE = 0x9E3779B5  # Of the polynomial hash. Odd, so it is invertible modulo 2**32.

# The class and hash of each code point, filled lazily: computing all of Unicode would take a second.
_class_table = np.zeros(0x110000, np.uint8)
_hash_table = np.zeros(0x110000, np.uint32)


@dataclass(frozen=True, slots=True)
class Tokens:
    """Words and punctuation in text order. Every array is (tokens,); `start` and `end` are text offsets."""

    text_index: Indices
    """The index of the text that contains the token."""
    start: Indices
    end: Indices
    hash: Hashes
    """Invariant under letter case and Unicode compatibility variants."""
    prefix_hash: Hashes
    """The hash of the first PREFIX_LENGTH characters."""
    character_class: NDArray[np.uint8]

    @property
    def is_word(self) -> NDArray[np.bool_]:
        return self.character_class >= _UNSPACED

    @property
    def is_unspaced(self) -> NDArray[np.bool_]:
        """Whether each token is a character of a script without spaces, which counts as a word."""
        mask: NDArray[np.bool_] = self.character_class == _UNSPACED
        return mask

    def take(self, mask: NDArray[np.bool_]) -> Tokens:
        """Return the tokens selected by `mask`, (tokens,)."""
        indices = np.flatnonzero(mask)
        return Tokens(*(getattr(self, field.name).take(indices) for field in fields(self)))


def tokenize(texts: Sequence[str]) -> Tokens:
    """Return the tokens of all `texts`. A run of one punctuation mark, such as "!!!", is one token."""
    joined = " " + " ".join(texts) + " "
    codes = to_code_points(joined).astype(np.intp)
    classes = _look_up_classes(codes)
    visible_offsets = None
    if classes.min() == _INVISIBLE:
        # Spam hides zero-width characters inside words.
        visible_offsets = np.flatnonzero(classes != _INVISIBLE)
        codes, classes = codes[visible_offsets], classes[visible_offsets]
    character_hashes = _hash_table.take(codes)

    # An apostrophe between letters is part of the word.
    apostrophes = np.flatnonzero(classes == _APOSTROPHE)
    classes[apostrophes[(classes[apostrophes - 1] == _LETTER) & (classes[apostrophes + 1] == _LETTER)]] = (
        _LETTER
    )
    is_letter, is_printing = classes == _LETTER, classes > _SPACE
    # A token ends between two characters unless both are letters, or the same punctuation mark.
    is_boundary = ~(
        (is_letter[1:] & is_letter[:-1])
        | ((character_hashes[1:] == character_hashes[:-1]) & (classes[1:] == _PUNCTUATION))
    )
    start = np.flatnonzero(is_boundary & is_printing[1:]) + 1
    end = np.flatnonzero(is_boundary & is_printing[:-1]) + 1
    classes = classes.take(start)
    hashes, prefix_hashes = _hash_spans(character_hashes, start, end, np.minimum(end, start + PREFIX_LENGTH))
    # Hash punctuation by its prefix, so that long runs of one mark are the same feature.
    hashes = np.where(classes >= _UNSPACED, hashes, prefix_hashes)

    if visible_offsets is not None:
        start, end = visible_offsets[start], visible_offsets[end - 1] + 1
    offsets = np.cumsum([1, *(len(text) + 1 for text in texts)])
    token_counts = np.diff(np.searchsorted(start, offsets))
    text_offsets = np.repeat(offsets[:-1], token_counts)
    text_indices = np.repeat(np.arange(len(texts)), token_counts)
    return Tokens(text_indices, start - text_offsets, end - text_offsets, hashes, prefix_hashes, classes)


def normalize_word(word: str, casefold: bool = True) -> str:
    """Return `word` in lowercase NFKC without invisible characters. `casefold=False` keeps ß for display."""
    visible_text = (
        word if word.isascii() else "".join(c for c in word if _classify_character(c) != _INVISIBLE)
    )
    normalized = unicodedata.normalize("NFKC", visible_text)
    return (
        (normalized.casefold() if casefold else normalized.lower()).replace("’", "'").replace("i\u0307", "i")
    )


def mix_hashes(hashes: Hashes) -> Hashes:
    """Apply an xorshift-multiply finalizer: a bijection whose output bits each depend on all input bits."""
    mixed = (hashes ^ (hashes >> np.uint32(16))) * np.uint32(0x7FEB352D)
    mixed ^= mixed >> np.uint32(15)
    mixed *= np.uint32(0x846CA68B)
    mixed ^= mixed >> np.uint32(16)
    return mixed


def hash_bigrams(first_hashes: Hashes, second_hashes: Hashes) -> Hashes:
    """Return the hash of each bigram, given the hashes of its two tokens."""
    return mix_hashes(first_hashes * np.uint32(_HASH_BASE) + second_hashes)


def _look_up_classes(codes: Indices) -> NDArray[np.uint8]:
    """Return the class of each of `codes`, adding new code points to both lookup tables."""
    classes = _class_table.take(codes)
    if classes.all():
        return classes
    new_codes = list(set(codes[classes == _UNCLASSIFIED].tolist()))
    # Write the hashes first: another thread takes a set class to mean that both entries are ready.
    _hash_table[new_codes] = mix_hashes(
        np.array([zlib.crc32(normalize_word(chr(code)).encode()) for code in new_codes], np.uint32)
    )
    _class_table[new_codes] = [_classify_character(chr(code)) for code in new_codes]
    return _class_table.take(codes)


def _classify_character(character: str) -> int:
    category = unicodedata.category(character)
    if category == "Cf" or character in "\u034f\ufe0e\ufe0f":
        return _INVISIBLE
    if category[0] == "Z" or category == "Cc":
        return _SPACE
    if character in "'’":
        return _APOSTROPHE
    if IS_UNSPACED[ord(character)]:
        return _UNSPACED
    return _LETTER if category[0] in "LMN" else _PUNCTUATION


def _hash_spans(character_hashes: Hashes, start: Indices, *ends: Indices) -> list[Hashes]:
    """Return the polynomial hashes of the spans from `start` to each array in `ends`, using prefix sums.

    Multiplying by the inverse power of its start makes a span's hash independent of its offset. No span may
    start at 0.
    """
    size = len(character_hashes)
    powers, inverses = _compute_power_tables(size.bit_length())
    prefix_sums = np.cumsum(character_hashes * powers[:size], dtype=np.uint32)
    start_sums, start_inverses = prefix_sums.take(start - 1), inverses.take(start)
    return [mix_hashes((prefix_sums.take(end - 1) - start_sums) * start_inverses) for end in ends]


@cache
def _compute_power_tables(bit_count: int) -> tuple[Hashes, Hashes]:
    """Return the first 2 ** `bit_count` powers of _HASH_BASE and of its inverse, modulo 2**32."""

    def compute_powers(base: int) -> Hashes:
        return np.cumprod(np.full(1 << bit_count, base, np.uint32), dtype=np.uint32)

    return compute_powers(_HASH_BASE), compute_powers(pow(_HASH_BASE, -1, 1 << 32))
