"""Batch feature extraction: converts messages to a `FeatureBlock` for storage and training."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nbdesk.features.addresses import extract_address_keys
from nbdesk.features.feature_block import FeatureBlock
from nbdesk.features.minhash import compute_signatures
from nbdesk.features.occurrences import MAX_BODY_LENGTH, MAX_TEXTBOOK_BODY_LENGTH, find_occurrences
from nbdesk.features.scheme import FeatureScheme
from nbdesk.mail import verdict_header
from nbdesk.mail.message import Message
from nbdesk.phishing.facts import PhishingFacts, extract_phishing_facts

MAX_TERM_COUNT = np.iinfo(np.uint16).max
"""Term counts are stored as uint16."""
# Tokenizing takes about 50 bytes of memory for each character.
_CHUNK_CHARACTER_COUNT = 250_000
_ESTIMATED_HEADER_LENGTH = 500  # The text that is tokenized besides the body.


def extract_features(messages: Sequence[Message], scheme: FeatureScheme) -> FeatureBlock:
    """Return the features of `messages` under `scheme`, processing them in chunks to bound memory."""
    max_body_length = MAX_TEXTBOOK_BODY_LENGTH if scheme.textbook else MAX_BODY_LENGTH
    text_lengths = [
        min(len(message.text), max_body_length) + _ESTIMATED_HEADER_LENGTH for message in messages
    ]
    chunk_ids = np.cumsum(text_lengths) // _CHUNK_CHARACTER_COUNT
    chunk_bounds = [0, *(np.flatnonzero(np.diff(chunk_ids)) + 1).tolist(), len(messages)]
    blocks = [_extract_chunk(messages[start:end], scheme) for start, end in pairwise(chunk_bounds)]
    counts = [block.counts for block in blocks if block.counts is not None]
    return FeatureBlock(
        np.concatenate([block.row_lengths for block in blocks]),
        np.concatenate([block.keys for block in blocks]),
        np.concatenate(counts) if counts else None,
        np.concatenate([block.signatures for block in blocks]),
        np.concatenate([block.address_keys for block in blocks]),
        np.concatenate([block.is_filtered for block in blocks]),
        PhishingFacts.concatenate([block.phishing_facts for block in blocks]),
    )


def _extract_chunk(messages: Sequence[Message], scheme: FeatureScheme) -> FeatureBlock:
    extracted = find_occurrences(messages, scheme)
    token_rows = extracted.passage_rows.take(extracted.tokens.text_index)
    rows = np.concatenate(
        [*(token_rows.take(ngrams.token_index) for ngrams in extracted.ngrams), extracted.categorical_rows]
    )
    # Pack the row into the high 32 bits and the key into the low, so one sort makes duplicates adjacent.
    entries = rows << 32 | np.concatenate(
        [*(ngrams.key for ngrams in extracted.ngrams), extracted.categorical_keys]
    )
    entries.sort()
    is_first = np.ones(len(entries), np.bool_)
    is_first[1:] = entries[1:] != entries[:-1]
    first_indices = np.flatnonzero(is_first)
    counts = None
    if scheme.textbook:
        counts = np.minimum(np.diff(first_indices, append=len(entries)), MAX_TERM_COUNT).astype(np.uint16)
    entries = entries[first_indices]
    lengths = np.diff(np.searchsorted(entries, np.arange(len(messages) + 1) << 32))
    signatures = compute_signatures(messages, extracted.raw_tokens)
    is_filtered = np.array(
        [verdict_header.HEADER_NAME.lower() in message.headers for message in messages], np.bool_
    )
    return FeatureBlock(
        lengths.astype(np.int32),
        entries.astype(np.uint32),
        counts,
        signatures,
        extract_address_keys(messages),
        is_filtered,
        extract_phishing_facts(messages),
    )
