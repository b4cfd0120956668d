"""Human-readable features: groups a message's hashed keys into whole words and header descriptions."""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbdesk.features.fields import PARENT_DOMAIN, SUBJECT, TEXT, get_tokenized_headers
from nbdesk.features.occurrences import FeatureOccurrences, extract_ngrams
from nbdesk.features.scheme import FeatureScheme
from nbdesk.features.tokens import Hashes, Indices, tokenize
from nbdesk.features.words import COMMON_GROUP, PUNCTUATION_GROUP, Words, merge_tokens
from nbdesk.mail.message import Message

Span = tuple[int, int]

_BODY_PASSAGE, _SUBJECT_PASSAGE = 0, 1
"""The indices of a message's first two passages."""
_MAX_DESCRIBED_HEADER_LENGTH = 1000
_LOW_PRIORITY = 1e-6
"""A link with this priority receives no weight if its key also has a link with priority 1."""
_WORD_PATTERN = re.compile(r"[^\W_]+")


class Feature(NamedTuple):
    """A displayable feature: a word, a phrase, or a structural feature such as the sender or a link."""

    text: str
    group: str
    """The display group. Empty for a word or phrase that can be cited as a reason."""
    match_keys: Sequence[int]
    """A message has this feature if it has all of these keys."""
    subject_spans: list[Span]
    text_spans: list[Span]

    @property
    def key(self) -> int:
        """A hash of `group` and `text` that identifies the feature under any model."""
        return zlib.crc32(f"{self.group}:{self.text}".encode())


class KeyLinks(NamedTuple):
    """Many-to-many links from hashed keys to the features that share their weight. Arrays are (links,)."""

    key_index: Indices
    """An index into `MessageDescription.keys`."""
    feature_index: Indices
    token_key_index: Indices
    """The index of the linking token's unigram key: for a bigram, that of one of its two words."""
    priority: NDArray[np.float64]


class WordSequence(NamedTuple):
    """The words of the body and then the subject, in text order. Lists are (words,) unless stated."""

    feature_indices: list[int]
    spans: list[Span]
    bigram_key_indices: list[int]
    """The key index of each word's bigram with the next word, or -1 unless one character separates them."""
    body_word_count: int
    """Words from this position on are in the subject."""
    positions_by_feature: list[list[int]]
    """(features,): the positions of each feature in the lists above."""


class MessageDescription(NamedTuple):
    """A message's displayable features and their links to its hashed keys."""

    keys: Hashes
    """Ascending. The same keys as `extract_features` returns for the message."""
    features: list[Feature]
    links: KeyLinks
    word_sequence: WordSequence


class _FeatureRegistry:
    """Deduplicates features and assigns each an index."""

    def __init__(self) -> None:
        self.features: list[Feature] = []
        self._index_by_identity: dict[object, int] = {}

    def register_feature(
        self, text_and_group: tuple[str, str], match_keys: Sequence[int], identity: object = None
    ) -> int:
        """Return the feature's index, adding it if new. `identity` overrides `text_and_group` as the key."""
        index = self._index_by_identity.setdefault(identity or text_and_group, len(self.features))
        if index == len(self.features):
            self.features.append(Feature(*text_and_group, match_keys, [], []))
        return index


def describe_message(
    message: Message, scheme: FeatureScheme, extracted: FeatureOccurrences, keys: Hashes, key_indices: Indices
) -> MessageDescription:
    """Group the occurrences in `extracted` into the displayable features of `message`.

    `key_indices` has the index in `keys` of each n-gram occurrence, and then of each categorical feature.
    """
    registry = _FeatureRegistry()
    *ngram_key_indices, categorical_key_indices = np.split(
        key_indices, np.cumsum([len(ngrams.key) for ngrams in extracted.ngrams])
    )
    # Register categorical features first, so that one repeated by a header or the text keeps its own key.
    categorical_features = _register_categorical_features(extracted, registry)

    words = merge_tokens(
        extracted,
        int(np.searchsorted(extracted.tokens.text_index, _count_text_passages(extracted))),
        should_merge=not scheme.textbook,
    )
    word_features = _register_words(extracted, words, registry, merge_by_key=scheme.textbook)
    token_counts = words.last_token - words.first_token + 1
    token_features = np.concatenate(
        [np.repeat(word_features, token_counts), _register_headers(message, extracted, registry)]
    )

    # A standalone word has priority over the same token inside a path or a link.
    is_whole_word = np.ones(len(token_features), np.bool_)
    is_whole_word[: token_counts.sum()] = np.repeat(token_counts == 1, token_counts)
    unigram_priorities = np.where(is_whole_word | extracted.tokens.is_unspaced, 1, _LOW_PRIORITY)
    # The weight of a bigram such as "the winner" goes to its content word.
    bigram_priorities = np.array(
        [
            _LOW_PRIORITY if feature.group in (COMMON_GROUP, PUNCTUATION_GROUP) else 1
            for feature in registry.features
        ]
    )
    link_columns = [
        (
            categorical_key_indices,
            categorical_features,
            categorical_key_indices,
            np.ones(len(categorical_key_indices)),
        )
    ]
    bigram_key_indices = np.full(len(token_features), -1)
    for ngrams, linked_key_indices in zip(extracted.ngrams, ngram_key_indices, strict=True):
        priorities = unigram_priorities if ngrams.width == 1 else bigram_priorities[token_features]
        for token_indices in (ngrams.token_index + offset for offset in range(ngrams.width)):
            link_columns.append(
                (
                    linked_key_indices,
                    token_features[token_indices],
                    ngram_key_indices[0][token_indices],
                    priorities[token_indices],
                )
            )
        if ngrams.width == 2:
            bigram_key_indices[ngrams.token_index] = linked_key_indices
    links = KeyLinks(*map(np.concatenate, zip(*link_columns, strict=True)))
    return MessageDescription(
        keys,
        registry.features,
        links,
        _build_word_sequence(extracted, words, word_features, bigram_key_indices, registry),
    )


def describe_structural_features(message: Message, extracted: FeatureOccurrences) -> list[Feature]:
    """Return the features of `message` other than the words of its subject and body."""
    _register_categorical_features(extracted, registry := _FeatureRegistry())
    _register_headers(message, extracted, registry)
    return registry.features


def _count_text_passages(extracted: FeatureOccurrences) -> int:
    """Return the number of subject and body passages, which is the index of the first header passage."""
    return sum(not field.group for field, _ in extracted.passages)


def _register_categorical_features(extracted: FeatureOccurrences, registry: _FeatureRegistry) -> Indices:
    """Return the feature index of each categorical feature. A parent domain shares that of its link."""
    feature_indices: list[int] = []
    for (field, value), key in zip(
        extracted.categorical_features, extracted.categorical_keys.tolist(), strict=True
    ):
        if field is PARENT_DOMAIN:
            feature_indices.append(feature_indices[-1])
        else:
            feature_indices.append(
                registry.register_feature((field.describe_value(value)[0][1], field.group), [key])
            )
    return np.array(feature_indices, np.intp)


def _register_words(
    extracted: FeatureOccurrences, words: Words, registry: _FeatureRegistry, merge_by_key: bool
) -> Indices:
    """Return the feature index of each word. If `merge_by_key`, words with the same stem are one feature."""
    keys = extracted.ngrams[0].key.tolist()
    spans = zip(words.descriptions, words.first_token.tolist(), words.last_token.tolist(), strict=True)
    return np.array(
        [
            registry.register_feature(text_and_group, keys[first : last + 1], merge_by_key and keys[first])
            for text_and_group, first, last in spans
        ],
        np.intp,
    )


def _register_headers(message: Message, extracted: FeatureOccurrences, registry: _FeatureRegistry) -> Indices:
    """Return the feature index of each header token."""
    tokens, feature_indices = extracted.tokens, []
    bounds = np.searchsorted(
        tokens.text_index, np.arange(_count_text_passages(extracted), len(extracted.passages) + 1)
    ).tolist()
    keys, starts, ends = (
        column[bounds[0] :].tolist() for column in (extracted.ngrams[0].key, tokens.start, tokens.end)
    )
    for (field, value), low, high in zip(get_tokenized_headers(message), bounds, bounds[1:], strict=False):
        segments = field.describe_value(value[:_MAX_DESCRIBED_HEADER_LENGTH])
        remaining_tokens = range(low - bounds[0], high - bounds[0])
        for (_, text), (end, _) in zip(segments, [*segments[1:], (len(value), "")], strict=True):
            segment_tokens = [token for token in remaining_tokens if starts[token] < end]
            remaining_tokens = remaining_tokens[len(segment_tokens) :]
            described_words = set(_WORD_PATTERN.findall(text.lower()))
            described_tokens = [
                token
                for token in segment_tokens
                if value[starts[token] : ends[token]].lower() in described_words
            ]
            if segment_tokens:
                feature_index = registry.register_feature(
                    (text, field.group), [keys[token] for token in described_tokens or segment_tokens]
                )
                feature_indices += [feature_index] * len(segment_tokens)
    return np.array(feature_indices, np.intp)


def _build_word_sequence(
    extracted: FeatureOccurrences,
    words: Words,
    word_features: Indices,
    bigram_key_indices: Indices,
    registry: _FeatureRegistry,
) -> WordSequence:
    """Return the word sequence and append each word's span to its feature, skipping the SUBJECT passage."""
    tokens = extracted.tokens
    body_word_count, word_count = np.searchsorted(
        tokens.text_index[words.first_token], [_BODY_PASSAGE, _SUBJECT_PASSAGE], "right"
    ).tolist()
    starts, ends = tokens.start[words.first_token[:word_count]], tokens.end[words.last_token[:word_count]]
    next_bigrams = np.where(
        np.roll(starts, -1) == ends + 1, bigram_key_indices[words.last_token[:word_count]], -1
    )
    feature_indices = word_features[:word_count].tolist()
    spans = list(zip(starts.tolist(), ends.tolist(), strict=True))
    positions_by_feature: list[list[int]] = [[] for _ in registry.features]
    for position, feature_index in enumerate(feature_indices):
        positions_by_feature[feature_index].append(position)
        feature = registry.features[feature_index]
        (feature.text_spans if position < body_word_count else feature.subject_spans).append(spans[position])
    return WordSequence(feature_indices, spans, next_bigrams.tolist(), body_word_count, positions_by_feature)


def hash_term(term: str, scheme: FeatureScheme, include_prefix: bool = False) -> list[int]:
    """Return the body and subject keys of `term`, a word or bigram that the user typed.

    `include_prefix` adds the key of the word's prefix, which is needed to ignore the word completely.
    """
    return _hash_ngrams(term, scheme, None, include_prefix)


def hash_words(text: str, scheme: FeatureScheme) -> list[int]:
    """Return the body and subject keys of each single word in `text`."""
    return _hash_ngrams(text, scheme, 1, False)


def _hash_ngrams(text: str, scheme: FeatureScheme, width: int | None, include_prefix: bool) -> list[int]:
    """Return the unique keys of the n-grams of `width` tokens or, if `width` is None, of the whole `text`."""
    keys = []
    for field in (TEXT, SUBJECT):
        tokens, occurrences = extract_ngrams(tokenize([text]), [(field, text)], scheme)
        for ngrams in occurrences:
            if ngrams.width == (width or len(tokens.text_index)) and (include_prefix or not ngrams.is_prefix):
                keys += ngrams.key.tolist()
    return list(dict.fromkeys(keys))
