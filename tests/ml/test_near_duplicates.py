"""Near-duplicate grouping and Jaccard similarity."""

import numpy as np

from nbdesk.features.extraction import extract_features
from nbdesk.ml.data.near_duplicates import compute_jaccard_similarity, group_near_duplicates
from tests.features.messages import DEFAULT_SCHEME, build_message
from tests.ml.mailbox import build_matrix

WORDS = [f"w{number}" for number in range(2000)]


def group_messages(messages):
    return group_near_duplicates(extract_features(messages, DEFAULT_SCHEME).signatures)


def test_near_duplicates_are_grouped_under_first_row():
    offer, minutes, footer = (" ".join(WORDS[start : start + 100]) for start in (0, 200, 400))
    texts = [f"{minutes} {footer}", f"Dear Ann, {offer}", f"{WORDS[900:1000]} {footer}", f"Hi Bo! {offer} x7"]
    assert group_messages([build_message(text) for text in texts]).tolist() == [0, 1, 2, 1]
    assert group_messages([]).tolist() == []


def test_nearly_empty_messages_need_same_sender_and_subject():
    messages = [
        build_message("", "Scan", sender_address="a@example.org"),
        build_message("", "Scan", sender_address="b@example.org"),
        build_message("", "Holiday", sender_address="a@example.org"),
        build_message("Sent from my phone", "Yes"),
        build_message("Sent from my phone", "No"),
        build_message("\n", "Scan", sender_address="a@example.org"),
    ]
    assert group_messages(messages).tolist() == [0, 1, 2, 3, 4, 0]


def test_groups_do_not_chain_and_are_stable_under_append():
    sliding_windows = [build_message(" ".join(WORDS[start : start + 100])) for start in range(0, 600, 3)]
    groups = group_messages(sliding_windows)
    assert 3 * (np.arange(len(groups)) - groups).max() < 50
    assert len(set(groups)) < len(groups) / 2
    assert np.array_equal(group_messages(sliding_windows[:77]), groups[:77])


def test_jaccard_similarity_of_feature_sets():
    matrix = build_matrix([dict.fromkeys(keys, 2) for keys in ([1, 2, 3], [2, 3, 4], [], [9])])
    assert compute_jaccard_similarity(matrix, 0, np.array([3, 1, 0, 2, 1])).tolist() == [0, 0.5, 1, 0, 0.5]
    assert compute_jaccard_similarity(matrix, 2, np.array([0, 2])).tolist() == [0, 0]
