"""The append-only sparse message-by-feature matrix of a whole library."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from nbdesk.core.arrays import Floats, Ints, Keys
from nbdesk.ml.data.vocabulary import Vocabulary

Sparse = Any
"""A scipy.sparse.csr_array with one row per message."""

# An operation on a block of this many entries takes milliseconds, which lets the GUI thread run.
_BLOCK_ENTRY_COUNT = 1 << 20
_CHUNK_ROW_COUNT = 384
"""Rows per chunk: few enough for their entries to fit in the CPU cache."""


@dataclass(frozen=True, slots=True)
class _Block:
    """Consecutive rows of the matrix in CSR form."""

    first_row: int
    """The matrix row at which the block starts."""
    indptr: Ints
    """(rows + 1,): the offset of each row's entries in `columns` and `counts`."""
    columns: Ints
    counts: Ints | None

    @property
    def end_row(self) -> int:
        return self.first_row + len(self.indptr) - 1

    def to_csr(self, values: Any, column_count: int) -> Sparse:
        return build_csr(values, self.columns, self.indptr, column_count)


class FeatureMatrix:
    """A sparse matrix whose rows are messages and whose columns are the features in `vocabulary`.

    One thread extends it and trains on it, while other threads may read rows and columns.
    """

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self._blocks: tuple[_Block, ...] = ()
        self._buffer: Ints = np.empty(0, np.int32)
        self._document_frequency: Ints = np.zeros(1, np.int32)

    def __len__(self) -> int:
        blocks = self._blocks
        return blocks[-1].end_row if blocks else 0

    def append_rows(self, row_lengths: Ints, keys: Keys, counts: Ints | None) -> None:
        """Append messages. `row_lengths` is (messages,); `keys` and `counts` are (sum of row_lengths,)."""
        indptr = np.concatenate([[0], np.cumsum(row_lengths, dtype=np.int64)])
        split_rows = np.searchsorted(indptr, np.arange(_BLOCK_ENTRY_COUNT, indptr[-1], _BLOCK_ENTRY_COUNT))
        for start, end in pairwise(sorted({0, *split_rows.tolist(), len(row_lengths)})):
            entries = slice(indptr[start], indptr[end])
            self._append_block(
                (indptr[start : end + 1] - indptr[start]).astype(np.int32),
                self.vocabulary.add_keys(keys[entries]),
                None if counts is None else counts[entries].copy(),
            )

    def _append_block(self, indptr: Ints, columns: Ints, counts: Ints | None) -> None:
        """Append CSR rows, merging them into the last block if its buffer has the capacity."""
        if len(self._document_frequency) < self.vocabulary.size:
            resized = np.zeros(2 * self.vocabulary.size, np.int32)
            resized[: len(self._document_frequency)] = self._document_frequency
            self._document_frequency = resized
        np.add.at(self._document_frequency, columns, np.int32(1))
        blocks, first_row, entry_count = self._blocks, len(self), 0
        if blocks and len(blocks[-1].columns) + len(columns) <= len(self._buffer):
            blocks, last_block = blocks[:-1], blocks[-1]
            first_row, entry_count = last_block.first_row, len(last_block.columns)
            indptr = np.concatenate([last_block.indptr, indptr[1:] + entry_count])
            if counts is not None and last_block.counts is not None:
                counts = np.concatenate([last_block.counts, counts])
        else:
            self._buffer = np.empty(max(_BLOCK_ENTRY_COUNT, len(columns)), np.int32)
        # Other threads hold views only of the filled part of the buffer, which never changes.
        self._buffer[entry_count : entry_count + len(columns)] = columns
        self._blocks = (
            *blocks,
            _Block(first_row, indptr, self._buffer[: entry_count + len(columns)], counts),
        )

    def get_row_lengths(self) -> Ints:
        """Return the number of features of each message, (messages,)."""
        return np.concatenate([np.zeros(0, np.int32), *(np.diff(block.indptr) for block in self._blocks)])

    def count_document_frequency(self, rows: Ints) -> Ints:
        """Return how many of `rows`, which must be ascending, have each feature, (columns,)."""
        counts = np.zeros(self.vocabulary.size, np.int32)
        for chunk in self.iter_chunks(rows):
            np.add.at(counts, chunk.indices, np.int32(1))
        return counts

    def get_document_frequency(self) -> Ints:
        """Return how many of all rows have each feature, (columns,)."""
        return self._document_frequency[: self.vocabulary.size]

    def find_rows_with_key(self, key: int) -> Ints:
        """Return the rows that have the feature `key`, ascending."""
        column = int(self.vocabulary.find_columns(np.array([key], np.uint32))[0])
        rows = [
            block.first_row
            + np.searchsorted(block.indptr, np.flatnonzero(block.columns == column), "right")
            - 1
            for block in self._blocks
        ]
        return np.concatenate([np.zeros(0, np.intp), *rows])

    def get_row_keys(self, row: int) -> Keys:
        """Return the feature keys of `row`, in the order of `get_row_columns`."""
        columns = self.get_row_columns(row)
        return self.vocabulary.keys[columns]

    def get_row_columns(self, row: int) -> Ints:
        """Return the columns of the nonzero entries of `row`."""
        blocks = self._blocks
        block = blocks[bisect_right(blocks, row, key=lambda block: block.first_row) - 1]
        return block.columns[block.indptr[row - block.first_row] : block.indptr[row - block.first_row + 1]]

    def iter_chunks(self, rows: Ints) -> Iterator[Sparse]:
        """Yield the counts of `rows`, which must be ascending, as CSR arrays of a few hundred rows each."""
        blocks, column_count = self._blocks, self.vocabulary.size
        spans: list[tuple[_Block, slice]] = []
        for block in blocks:
            block_rows = (
                rows[np.searchsorted(rows, block.first_row) : np.searchsorted(rows, block.end_row)]
                - block.first_row
            )
            starts, ends = block.indptr[block_rows].tolist(), block.indptr[block_rows + 1].tolist()
            spans += [(block, slice(start, end)) for start, end in zip(starts, ends, strict=True)]
            while len(spans) >= _CHUNK_ROW_COUNT or (spans and block is blocks[-1]):
                yield _gather_rows(spans[:_CHUNK_ROW_COUNT], column_count)
                del spans[:_CHUNK_ROW_COUNT]

    def build_presence_matrix(self, rows: Ints, columns: Ints) -> Sparse:
        """Return a binary (rows, columns) CSR array. `rows` must be ascending and `columns` unique."""
        # A one-byte mask per column keeps the lookup in the CPU cache, and few entries match.
        is_requested = np.zeros(int(columns.max(initial=0)) + 2, np.bool_)
        is_requested[columns] = True
        matched_columns, row_lengths = [np.zeros(0, np.int32)], [np.zeros(1, np.intp)]
        for chunk in self.iter_chunks(rows):
            matches = np.flatnonzero(is_requested.take(chunk.indices, mode="clip"))
            matched_columns.append(chunk.indices[matches])
            row_lengths.append(np.diff(np.searchsorted(matches, chunk.indptr)))
        output_index = np.zeros(len(is_requested), np.int32)
        output_index[columns] = np.arange(len(columns))
        indices = output_index[np.concatenate(matched_columns)]
        return build_csr(
            np.ones(len(indices), np.float32), indices, np.cumsum(np.concatenate(row_lengths)), len(columns)
        )

    def dot(self, weights: Floats, power: int = 0) -> Floats:
        """Return each row's sum of weight * count ** `power`, (messages,). `weights` is (columns,)."""
        sums = [np.zeros(0)]
        for block in self._blocks:
            if block.counts is None or power == 0:
                values = _get_ones(block)
            else:
                values = block.counts.astype(np.float64) ** power
            sums.append(block.to_csr(values, len(weights)) @ weights)
        return np.concatenate(sums)


def _gather_rows(spans: list[tuple[_Block, slice]], column_count: int) -> Sparse:
    """Return a CSR array with one row for each (block, entry slice) in `spans`."""
    columns = np.concatenate([block.columns[span] for block, span in spans])
    counts = [block.counts[span] for block, span in spans if block.counts is not None]
    indptr = np.cumsum([0, *(span.stop - span.start for _, span in spans)], dtype=np.int32)
    return build_csr(
        np.concatenate(counts) if counts else np.ones(len(columns), np.uint8), columns, indptr, column_count
    )


def build_csr(values: Any, indices: Ints, indptr: Ints, column_count: int) -> Sparse:
    """Return a `csr_array` of shape (len(indptr) - 1, column_count)."""
    # This import takes 0.1 s, which a launch with a saved model avoids.
    from scipy.sparse import csr_array

    return csr_array((values, indices, indptr), shape=(len(indptr) - 1, column_count))


def repeat_per_entry(row_values: Any, indptr: Ints) -> Any:
    """Repeat each of `row_values`, (rows,), for every entry of its row in a CSR array with `indptr`.

    This works in chunks, because one large `np.repeat` would block other threads.
    """
    repeated = np.empty(indptr[-1], row_values.dtype)
    for start in range(0, len(row_values), 2048):
        chunk = indptr[start : start + 2049]
        repeated[chunk[0] : chunk[-1]] = np.repeat(row_values[start : start + 2048], np.diff(chunk))
    return repeated


def _get_ones(block: _Block) -> Any:
    """Return a view of a cached array of ones, with one for each entry of `block`."""
    size = len(block.columns)
    return _allocate_ones(size.bit_length())[:size]


@cache
def _allocate_ones(bit_count: int) -> Any:
    return np.ones(1 << bit_count)
