"""Locates every occurrence of every feature. `extract_features` and `describe_message` both build on this."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nbdesk.features import fields
from nbdesk.features.excerpts import HEAD_LENGTH, Span, select_excerpts
from nbdesk.features.fields import SUBJECT, TEXT, WORD_PREFIX, FieldValues
from nbdesk.features.language import STOP_WORDS, stem_word
from nbdesk.features.scheme import FeatureScheme
from nbdesk.features.tokens import Hashes, Indices, Tokens, hash_bigrams, normalize_word, tokenize
from nbdesk.mail.message import Message

MAX_BODY_LENGTH = HEAD_LENGTH
"""The default scheme always tokenizes this many leading characters. A longer body is excerpted."""
MAX_SUBJECT_LENGTH = 1000
"""The line length limit of RFC 5322."""
MAX_TEXTBOOK_BODY_LENGTH = 250_000
"""A textbook model counts every word, so this only bounds the memory per message."""
# In an unspaced script a token is one character, so a bigram approximates a word, and the same
# content takes about three times as many tokens.
_MAX_UNSPACED_BIGRAM_COUNT = 500


@dataclass(frozen=True, slots=True)
class NgramOccurrences:
    """The occurrences of unigrams, of bigrams (`width` 2) or of the prefixes of long words (`is_prefix`)."""

    key: Hashes
    """(occurrences,)."""
    token_index: Indices
    """(occurrences,): the index of the first token of each."""
    width: int = 1
    is_prefix: bool = False


@dataclass(frozen=True, slots=True)
class FeatureOccurrences:
    """The tokens, n-grams and categorical features of a batch of messages. A row is a message's index."""

    passages: FieldValues
    """The tokenized texts: all bodies, then all subjects, then the rest."""
    passage_rows: Indices
    """(passages,): the row of each passage."""
    raw_tokens: Tokens
    tokens: Tokens
    """The subset of `raw_tokens` that the scheme keeps, stemmed if it says so."""
    ngrams: list[NgramOccurrences]
    categorical_features: FieldValues
    """The features that are hashed as whole values. The next two arrays are parallel to this list."""
    categorical_rows: Indices
    categorical_keys: Hashes


def find_occurrences(messages: Sequence[Message], scheme: FeatureScheme) -> FeatureOccurrences:
    """Tokenize `messages` and return all their feature occurrences under `scheme`."""
    body_spans = [
        [(0, MAX_TEXTBOOK_BODY_LENGTH)] if scheme.textbook else select_excerpts(message.text)
        for message in messages
    ]
    subjects = [fields.clean_subject(message, MAX_SUBJECT_LENGTH) for message in messages]
    passages = [
        (TEXT, _join_excerpts(message, spans)) for message, spans in zip(messages, body_spans, strict=True)
    ]
    passages += [(TEXT, subject) for subject in subjects]
    if not scheme.textbook:
        passages += [(SUBJECT, subject) for subject in subjects]
    passage_rows = [*range(len(messages))] * (2 if scheme.textbook else 3)
    categorical_features: FieldValues = []
    categorical_rows: list[int] = []
    for row, message in enumerate([] if scheme.textbook else messages):
        field_values = fields.get_header_passages(message)
        passages += field_values
        passage_rows += [row] * len(field_values)
        field_values = fields.extract_categorical_features(message, passages[row][1])
        categorical_features += field_values
        categorical_rows += [row] * len(field_values)
    raw_tokens = tokenize([text for _, text in passages])
    for row, spans in enumerate(body_spans):
        if len(spans) > 1:
            passages[row] = TEXT, _restore_offsets(passages[row][1], spans, raw_tokens, row)
    return FeatureOccurrences(
        passages,
        np.array(passage_rows, np.intp),
        raw_tokens,
        *extract_ngrams(raw_tokens, passages, scheme),
        categorical_features,
        np.array(categorical_rows, np.intp),
        np.array([zlib.crc32(value.encode(), field.id) for field, value in categorical_features], np.uint32),
    )


def _join_excerpts(message: Message, spans: list[Span]) -> str:
    """Return the cleaned `spans` of the body, joined by spaces. The first span must start at 0."""
    if len(spans) == 1:
        return fields.clean_body(message, spans[0][1])
    text = " ".join(message.text[start:end] for start, end in spans)
    return fields.clean_body(replace(message, text=text), len(text))


def _restore_offsets(joined_text: str, spans: list[Span], tokens: Tokens, row: int) -> str:
    """Shift the body tokens of `row`, in place, from offsets in `joined_text` to offsets in the full body.

    Return a text with each excerpt at its original offset and spaces in between.
    """
    joined_starts = np.cumsum([0, *(end - start + 1 for start, end in spans[:-1])])
    row_slice = slice(*np.searchsorted(tokens.text_index, [row, row + 1]))
    span_shifts = np.array([start for start, _ in spans]) - joined_starts
    token_shifts = span_shifts.take(np.searchsorted(joined_starts, tokens.start[row_slice], side="right") - 1)
    tokens.start[row_slice] += token_shifts
    tokens.end[row_slice] += token_shifts
    chunks, written_length = [], 0
    for joined_start, (start, end) in zip(joined_starts.tolist(), spans, strict=True):
        chunks += [" " * (start - written_length), joined_text[joined_start : joined_start + end - start]]
        written_length = end
    return "".join(chunks)


def extract_ngrams(
    tokens: Tokens, passages: FieldValues, scheme: FeatureScheme
) -> tuple[Tokens, list[NgramOccurrences]]:
    """Return the `tokens` that `scheme` keeps, and their unigrams, bigrams and prefixes, in that order.

    A textbook scheme has unigrams only.
    """
    keep_mask = tokens.is_word
    if not scheme.textbook:
        # Punctuation is informative in the subject and body, but only syntax in other headers.
        keep_mask |= np.array([not field.group for field, _ in passages], np.bool_).take(tokens.text_index)
    if scheme.stop_words:
        keep_mask &= ~np.isin(tokens.hash, _hash_stop_words())
    tokens = tokens.take(keep_mask)
    is_long = tokens.prefix_hash != tokens.hash
    if scheme.stem:
        tokens = _stem_tokens(tokens, passages)
    token_indices = np.arange(len(tokens.text_index))
    if scheme.textbook:
        return tokens, [NgramOccurrences(tokens.hash, token_indices)]

    field_ids = np.array([field.id for field, _ in passages], np.uint32).take(tokens.text_index)
    keys = tokens.hash ^ field_ids
    passage_starts = np.searchsorted(tokens.text_index, np.arange(len(passages))).take(tokens.text_index)
    bigram_limits = np.array([field.max_bigram_count for field, _ in passages], np.intp).take(
        tokens.text_index
    )
    bigram_limits[tokens.is_unspaced] = _MAX_UNSPACED_BIGRAM_COUNT
    bigram_starts = np.flatnonzero(
        (token_indices - passage_starts < bigram_limits)[:-1]
        & (tokens.text_index[:-1] == tokens.text_index[1:])
    )
    long_word_indices = np.flatnonzero(is_long & (field_ids == TEXT.id))
    return tokens, [
        NgramOccurrences(keys, token_indices),
        NgramOccurrences(
            hash_bigrams(keys.take(bigram_starts), keys.take(bigram_starts + 1)), bigram_starts, width=2
        ),
        NgramOccurrences(
            tokens.prefix_hash.take(long_word_indices) ^ np.uint32(WORD_PREFIX.id),
            long_word_indices,
            is_prefix=True,
        ),
    ]


@cache
def _hash_stop_words() -> Hashes:
    return tokenize(STOP_WORDS).hash


def _stem_tokens(tokens: Tokens, passages: FieldValues) -> Tokens:
    """Return `tokens` with each hash replaced by that of its stem. Each unique word is stemmed once."""
    unique_hashes, first_indices, inverse = np.unique(tokens.hash, return_index=True, return_inverse=True)
    spans = zip(
        *(column[first_indices].tolist() for column in (tokens.text_index, tokens.start, tokens.end)),
        strict=True,
    )
    stems = tokenize(
        [
            stem_word(normalize_word(passages[passage_index][1][start:end]))
            for passage_index, start, end in spans
        ]
    )
    unique_hashes[stems.text_index] = stems.hash
    return replace(tokens, hash=unique_hashes[inverse])
