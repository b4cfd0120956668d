"""Recovers readable terms from a model's hashed keys, for listing its vocabulary outside any one message."""

from typing import NamedTuple

import numpy as np

from nbdesk.features.descriptions import describe_structural_features
from nbdesk.features.fields import SUBJECT, TEXT, WORD_PREFIX
from nbdesk.features.language import PHRASE_END_WORDS, PHRASE_START_WORDS
from nbdesk.features.occurrences import FeatureOccurrences, find_occurrences
from nbdesk.features.scheme import FeatureScheme
from nbdesk.features.tokens import PREFIX_LENGTH, Hashes, hash_bigrams
from nbdesk.features.words import describe_word, find_links
from nbdesk.mail.message import Message


class Term(NamedTuple):
    """A word, a bigram or a structural feature such as a sender or a link."""

    text: str
    keys: tuple[int, ...]
    """The keys whose coefficients sum to the term's. For a word: its body, subject and prefix keys."""
    match_keys: tuple[int, ...]
    """A message contains the term if it has all of these keys."""
    is_structural: bool = False


def find_terms(message: Message, scheme: FeatureScheme, requested_keys: Hashes) -> list[Term]:
    """Return the terms of `message` that have one of `requested_keys`."""
    extracted, requested_key_set = find_occurrences([message], scheme), set(requested_keys.tolist())
    structural_features = (
        (feature, tuple(dict.fromkeys(feature.match_keys)))
        for feature in describe_structural_features(message, extracted)
    )
    return [
        *_find_word_terms(extracted, scheme, requested_keys),
        *(
            Term(feature.text, match_keys, match_keys, is_structural=True)
            for feature, match_keys in structural_features
            if not requested_key_set.isdisjoint(match_keys)
        ),
    ]


def _find_word_terms(
    extracted: FeatureOccurrences, scheme: FeatureScheme, requested_keys: Hashes
) -> list[Term]:
    """Return the requested words and bigrams. The default scheme omits links and common words."""
    tokens, terms = extracted.tokens, []
    is_usable = (
        tokens.is_word & np.array([not field.group for field, _ in extracted.passages])[tokens.text_index]
    )
    for start, end, _ in [] if scheme.textbook else find_links(extracted):
        is_usable[start:end] = False
    field_ids = np.array([0] if scheme.textbook else [TEXT.id, SUBJECT.id], np.uint32)

    def get_source_text(first: int, last: int) -> str:
        return extracted.passages[int(tokens.text_index[first])][1][tokens.start[first] : tokens.end[last]]

    for ngrams in extracted.ngrams:
        if ngrams.is_prefix:
            continue
        is_selected = (
            np.isin(ngrams.key, requested_keys)
            & is_usable[ngrams.token_index]
            & is_usable[ngrams.token_index + ngrams.width - 1]
        )
        # One character of an unspaced script is seldom a word, but a textbook model has no bigrams.
        is_selected &= ~tokens.is_unspaced[ngrams.token_index] | (ngrams.width == 2) | scheme.textbook
        first_tokens = ngrams.token_index[is_selected][
            np.unique(ngrams.key[is_selected], return_index=True)[1]
        ]
        keys = tokens.hash[first_tokens, None] ^ field_ids
        if ngrams.width == 2:
            keys = hash_bigrams(keys, tokens.hash[first_tokens + 1, None] ^ field_ids)
        for first, term_keys in zip(first_tokens.tolist(), keys.tolist(), strict=True):
            text, group = describe_word(" ".join(get_source_text(first, first + ngrams.width - 1).split()))
            is_common = bool(group)
            if ngrams.width == 2:
                (first_word, first_group), (second_word, second_group) = (
                    describe_word(get_source_text(index, index)) for index in (first, first + 1)
                )
                is_common = bool(
                    (first_group and (second_group or first_word not in PHRASE_START_WORDS))
                    or (second_group and second_word not in PHRASE_END_WORDS)
                )
            elif len(text) > PREFIX_LENGTH and not scheme.textbook:
                term_keys.append(int(tokens.prefix_hash[first]) ^ WORD_PREFIX.id)
            if scheme.textbook or not is_common:
                terms.append(Term(text, (term_keys[0], *sorted(term_keys[1:])), (term_keys[0],)))
    return terms
