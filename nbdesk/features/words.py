"""Merges subject and body tokens into display words, such as "e-mail", "$1,000" or a whole URL."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbdesk.features.fields import HOST_PATTERN, LINK, LINKS_GROUP
from nbdesk.features.language import COMMON_WORDS
from nbdesk.features.occurrences import FeatureOccurrences
from nbdesk.features.tokens import Indices, normalize_word, tokenize

COMMON_GROUP = "Common words, numbers and punctuation"
PUNCTUATION_GROUP = "Marks that say something"
WORD_GROUPS = ("", COMMON_GROUP, PUNCTUATION_GROUP)

_MAX_CLAUSE_LENGTH = 40
"""In characters of an unspaced script, where a clause is the smallest unit that never splits a word."""
_WRAPPED_LINE_LENGTH = 25
"""A line of unspaced script that is this long was hard-wrapped, and its clause continues on the next."""
_WORD_JOINERS, _DIGIT_SEPARATORS, _NUMBER_PREFIXES, _NUMBER_SUFFIXES = (
    tokenize([marks]).hash for marks in ("- _ . / @ __", ", :", "$ £ € ¥", "%")
)
_URL_PATTERN = re.compile(r"(?<![a-z])[a-z]{2,10}://[!#-;=?-~]+", re.IGNORECASE)
_NUMERIC_CODE_PATTERN = re.compile(r"[\d\W_]+|(?:\D*\d){3}.*", re.DOTALL)
_AMOUNT_PATTERN = re.compile(r"[$£€¥].*|.*%")
_PUNCTUATION_NAMES = {"!": "exclamation marks", "?": "question marks", ">": "quoted lines"}


class Words(NamedTuple):
    """The subject and body as words, each an inclusive range of tokens. Fields are (words,), in order."""

    first_token: Indices
    last_token: Indices
    descriptions: list[tuple[str, str]]
    """The display text and group of each word."""


def merge_tokens(extracted: FeatureOccurrences, token_count: int, should_merge: bool) -> Words:
    """Return the words in the first `token_count` tokens. Unless `should_merge`, each token is one word."""
    tokens, links = extracted.tokens, find_links(extracted) if should_merge else []
    is_continuation = (
        _find_continuations(extracted, token_count) if should_merge else np.zeros(token_count + 1, np.bool_)
    )
    for start, end, _ in links:
        is_continuation[start + 1 : end], is_continuation[[start, end]] = True, False
    bounds = np.flatnonzero(~is_continuation)
    first, last = bounds[:-1], bounds[1:] - 1
    texts = [text for _, text in extracted.passages]
    spans = zip(
        tokens.text_index[first].tolist(),
        tokens.start[first].tolist(),
        tokens.end[last].tolist(),
        strict=True,
    )
    source_texts = [texts[passage][start:end] for passage, start, end in spans]
    is_word = tokens.is_word[first] | tokens.is_word[last]
    description_by_text = {
        text: describe_word(text) if is_word_text else _describe_punctuation(normalize_word(text)[:1])
        for text, is_word_text in dict(zip(source_texts, is_word.tolist(), strict=True)).items()
    }
    descriptions = list(map(description_by_text.__getitem__, source_texts))
    for start, _, description in links:
        descriptions[int(np.searchsorted(first, start))] = description, LINKS_GROUP
    return Words(first, last, descriptions)


def describe_word(source_text: str) -> tuple[str, str]:
    """Return the normalized text and group of `source_text`: COMMON_GROUP if uninformative, else empty."""
    text = (
        source_text.lower()
        if source_text.isascii()
        else normalize_word(source_text, casefold=False).replace("\n", "")
    )
    if text.isalpha():
        return text, COMMON_GROUP if text in COMMON_WORDS or (len(text) == 1 and text.isascii()) else ""
    is_contraction = "'" in text and (text.endswith("n't") or text.partition("'")[0] in COMMON_WORDS)
    is_code = text.isascii() and _NUMERIC_CODE_PATTERN.fullmatch(text) and not _AMOUNT_PATTERN.fullmatch(text)
    return text, COMMON_GROUP if is_code or is_contraction else ""


def _describe_punctuation(mark: str) -> tuple[str, str]:
    if mark in _PUNCTUATION_NAMES:
        return _PUNCTUATION_NAMES[mark], PUNCTUATION_GROUP
    if mark and unicodedata.category(mark) == "Sc":
        return f"the sign {mark}", PUNCTUATION_GROUP
    return "punctuation and symbols", COMMON_GROUP


def _find_continuations(extracted: FeatureOccurrences, token_count: int) -> NDArray[np.bool_]:
    """Return a (token_count + 1,) mask of the tokens that continue the previous token's word."""
    tokens, is_continuation = extracted.tokens, np.zeros(token_count + 1, np.bool_)
    passage, start, end = (column[:token_count] for column in (tokens.text_index, tokens.start, tokens.end))
    hashes = tokens.hash[:token_count]
    is_word, is_unspaced = tokens.is_word[:token_count], tokens.is_unspaced[:token_count]
    is_adjacent = (start[1:] == end[:-1]) & (passage[1:] == passage[:-1])
    # Two word tokens are adjacent only in an unspaced script.
    is_continuation[1:token_count] = is_adjacent & is_word[1:] & is_word[:-1]
    for token in np.flatnonzero(is_unspaced[1:] & is_unspaced[:-1] & (start[1:] == end[:-1] + 1)).tolist():
        text, offset = extracted.passages[passage[token]][1], end[token]
        is_wrapped = (
            text[offset : offset + 1] == "\n" and offset - text.rfind("\n", 0, offset) > _WRAPPED_LINE_LENGTH
        )
        is_continuation[token + 1] = is_wrapped and passage[token] == passage[token + 1]
    bounds = np.flatnonzero(~is_continuation)
    for clause in np.flatnonzero(np.diff(bounds) > _MAX_CLAUSE_LENGTH).tolist():
        length = bounds[clause + 1] - bounds[clause]
        chunk_count = -(-length // _MAX_CLAUSE_LENGTH)
        is_continuation[bounds[clause] + np.arange(chunk_count) * length // chunk_count] = False

    is_spaced_word = is_word & ~is_unspaced
    follows_word, precedes_word = np.zeros((2, token_count), np.bool_)
    follows_word[1:], precedes_word[:-1] = is_adjacent & is_spaced_word[:-1], is_adjacent & is_spaced_word[1:]
    joiners = np.flatnonzero(follows_word & precedes_word & _is_in(hashes, _WORD_JOINERS))
    is_continuation[joiners] = is_continuation[joiners + 1] = True

    def is_digit(token: int, character_offset: int) -> bool:
        return extracted.passages[int(passage[token])][1][character_offset].isdigit()

    for mark_hashes, left_width, right_width in (
        (_DIGIT_SEPARATORS, 1, 1),
        (_NUMBER_PREFIXES, 0, 1),
        (_NUMBER_SUFFIXES, 1, 0),
    ):
        for mark in np.flatnonzero(
            _is_in(hashes, mark_hashes) & (follows_word >= left_width) & (precedes_word >= right_width)
        ).tolist():
            if (not left_width or is_digit(mark, start[mark] - 1)) and (
                not right_width or is_digit(mark, end[mark])
            ):
                is_continuation[mark + 1 - left_width : mark + 1 + right_width] = True
    return is_continuation


def _is_in(hashes: NDArray[np.uint32], candidates: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Return a mask of the `hashes` that are in `candidates`, which must be a short array."""
    return np.asarray((hashes == candidates[:, None]).any(axis=0))


def find_links(extracted: FeatureOccurrences) -> list[tuple[int, int, str]]:
    """Return (first token, end token, description) for each URL in the text. The end is exclusive."""
    links = []
    for passage, (field, text) in enumerate(extracted.passages):
        if field.group or "://" not in text:
            continue
        low, high = np.searchsorted(extracted.tokens.text_index, [passage, passage + 1]).tolist()
        for link in _URL_PATTERN.finditer(text):
            start, end = (low + np.searchsorted(extracted.tokens.start[low:high], link.span())).tolist()
            if (
                (host := HOST_PATTERN.search(text, link.start()))
                and host.start() < link.end()
                and start < end
            ):
                links.append((start, end, LINK.describe_value(host[1])[0][1]))
    return links
