"""Batch feature extraction and `FeatureBlock` serialization."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.classifier.evidence import MessageFeatures
from nbdesk.features.descriptions import hash_term
from nbdesk.features.extraction import extract_features
from nbdesk.features.feature_block import FeatureBlock
from nbdesk.features.scheme import FeatureScheme
from tests.features.messages import DEFAULT_SCHEME, build_message

FRAGMENTS = [
    "free ",
    "Running",
    " the ",
    "!!!!!!",
    "'",
    "’s",
    "\u200b",
    "发票",
    "\n",
    "http://a.example/",
    "[SPAM]",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), max_size=12).map("".join)
headers = st.dictionaries(st.sampled_from(["from", "received", "dkim-signature", "in-reply-to"]), texts)
messages = st.builds(build_message, texts, texts, headers, sender_address=texts)
schemes = st.builds(FeatureScheme, st.booleans(), st.booleans(), st.booleans())


def split_rows(block):
    """Return the (key, count) pairs of each message in `block`."""
    counts = np.ones(len(block.keys), int) if block.counts is None else block.counts
    pairs, ends = list(zip(block.keys.tolist(), counts.tolist(), strict=True)), np.cumsum(block.row_lengths)
    return [pairs[end - length : end] for end, length in zip(ends, block.row_lengths, strict=True)]


@given(st.lists(messages, max_size=5), schemes)
def test_single_message_features_match_stored_block(batch, scheme):
    stored_rows = split_rows(FeatureBlock.from_bytes(extract_features(batch, scheme).to_bytes()))
    described = (MessageFeatures(parsed_message, scheme) for parsed_message in batch)
    assert stored_rows == [
        list(zip(features.keys.tolist(), features.counts.tolist(), strict=True)) for features in described
    ]


def test_stemming_is_independent_of_batch():
    batch, scheme = (
        [build_message("ｒｕｎｎｉｎｇ run\u200bning"), build_message("running")],
        FeatureScheme(True, stem=True),
    )
    (key,) = hash_term("run", scheme)
    assert split_rows(extract_features(batch, scheme)) == [[(key, 2)], [(key, 1)]]


@given(st.lists(messages, max_size=4), schemes)
def test_signatures_are_independent_of_scheme(batch, scheme):
    batch.append(build_message(" ".join(f"word{number}" for number in range(2000))))
    assert np.array_equal(
        extract_features(batch, scheme).signatures, extract_features(batch, DEFAULT_SCHEME).signatures
    )


@pytest.mark.parametrize("scheme", [DEFAULT_SCHEME, FeatureScheme(textbook=True)])
def test_take_rows_equals_extracting_the_subset(scheme):
    batch = [build_message(f"number {number} " * 500) for number in range(120)]
    mask = np.arange(120) % 7 == 0
    assert (
        extract_features(batch, scheme).take_rows(mask).to_bytes()
        == extract_features(batch[::7], scheme).to_bytes()
    )


@pytest.mark.parametrize("length", [0, 10, 20, -1])
def test_truncated_block_raises_value_error(length):
    with pytest.raises(ValueError, match=r"Truncated|cut short|smaller"):
        FeatureBlock.from_bytes(
            extract_features([build_message("some words")], DEFAULT_SCHEME).to_bytes()[:length]
        )


def test_keys_are_stable_within_scheme_version():
    assert (DEFAULT_SCHEME.name, hash_term("click here", DEFAULT_SCHEME)) == (
        "default-6",
        [2747074699, 2055858901],
    )
