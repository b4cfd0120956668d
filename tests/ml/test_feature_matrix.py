"""The feature matrix, its vocabulary and feature selection."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.ml.data import feature_matrix as matrix_module
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.submatrix import build_submatrix, select_frequent_columns
from nbdesk.ml.data.vocabulary import Vocabulary
from tests.ml.mailbox import build_matrix

keys = st.sampled_from([0, 1, 2, 7, 2**31, 2**32 - 1]) | st.integers(0, 2**32 - 1)
batch_lists = st.lists(st.lists(st.dictionaries(keys, st.integers(1, 9), max_size=7), max_size=5), max_size=5)


@given(batch_lists)
def test_matrix_preserves_rows_across_blocks(batches):
    matrix, rows = FeatureMatrix(), [row for batch in batches for row in batch]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix_module, "_BLOCK_ENTRY_COUNT", 8)
        for batch in batches:
            entries = np.array([pair for row in batch for pair in row.items()], np.uint32).reshape(-1, 2)
            matrix.append_rows(np.array([len(row) for row in batch], np.int32), entries[:, 0], entries[:, 1])
            matrix.get_document_frequency()
    assert [matrix.get_row_keys(row).tolist() for row in range(len(matrix))] == [list(row) for row in rows]
    for key in {0, 5, *(key for row in rows for key in row)}:
        assert matrix.find_rows_with_key(key).tolist() == [
            index for index, row in enumerate(rows) if key in row
        ]
    vocabulary_keys = matrix.vocabulary.keys[1:].tolist()
    assert matrix.get_document_frequency()[1:].tolist() == [
        sum(key in row for row in rows) for key in vocabulary_keys
    ]
    assert matrix.dot(np.ones(len(vocabulary_keys) + 1), power=1).tolist() == [
        sum(row.values()) for row in rows
    ]
    counts = build_submatrix(matrix, np.arange(0, len(rows), 2), np.arange(1, len(vocabulary_keys) + 1))
    assert counts.toarray().tolist() == [[row.get(key, 0) for key in vocabulary_keys] for row in rows[::2]]


def test_vocabulary_keeps_columns_when_resized():
    vocabulary, keys = Vocabulary(), np.random.default_rng(0).integers(0, 400_000, 600_000).astype(np.uint32)
    columns = np.concatenate([vocabulary.add_keys(chunk) for chunk in np.array_split(keys, 3)])
    assert vocabulary.size == len(np.unique(keys)) + 1
    assert np.array_equal(vocabulary.keys[columns], keys)
    assert np.array_equal(vocabulary.find_columns(keys), columns)
    assert not vocabulary.find_columns(keys + np.uint32(400_000)).any()


def test_matrix_is_readable_during_concurrent_append():
    matrix = build_matrix([{5: 1, 9: 1}, {9: 1}])

    def append_batches():
        for start in range(10, 1_500_000, 15_000):
            new_keys = np.arange(start, start + 15_000, dtype=np.uint32)
            matrix.append_rows(np.full(150, 100), new_keys, np.ones(15_000, np.uint16))

    writer = threading.Thread(target=append_batches)
    writer.start()
    while writer.is_alive():
        assert matrix.find_rows_with_key(9).tolist() == [0, 1]
        last_row = len(matrix) - 1
        assert last_row in matrix.find_rows_with_key(int(matrix.get_row_keys(last_row)[0]))
    assert len(matrix) == 15_002


def test_selection_keeps_frequent_and_drops_ignored_features():
    matrix = build_matrix([{1: 1, 2: 1, 3: 1, 4: 1}, {1: 1, 2: 1, 5: 1}, {1: 1}])
    columns = select_frequent_columns(
        matrix, matrix.get_document_frequency(), np.array([1, 99], np.uint32), max_features=2
    )
    selected_keys = set(matrix.vocabulary.keys[columns].tolist())
    assert len(selected_keys) == 2 and 2 in selected_keys and 1 not in selected_keys
