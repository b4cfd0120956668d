"""Near-duplicate grouping by locality-sensitive hashing (LSH) of MinHash signatures."""

import numpy as np

from nbdesk.core.arrays import Floats, Ints, Keys, Mask
from nbdesk.ml.data.feature_matrix import FeatureMatrix

_MIN_SIMILARITY = 0.7
"""The minimum estimated Jaccard similarity of near duplicates. Tuned empirically."""
_BINS_PER_BAND = 4
"""With eight bands, 90% of the pairs at _MIN_SIMILARITY collide in a band and are compared."""
_CHUNK_PAIR_COUNT = 1 << 15
"""Pairs compared at once, which bounds memory."""


def group_near_duplicates(signatures: Keys) -> Ints:
    """Return the first row of each message's group, (messages,). `signatures` is (messages, bins).

    Every member is similar to that first row itself, so a chain of small edits cannot join dissimilar
    messages. A row's group depends only on earlier rows, so appending mail leaves existing groups unchanged.
    """
    rows = np.arange(len(signatures), dtype=np.int32)
    if not len(rows):
        return rows
    earliest_match = rows.copy()
    for start in range(0, signatures.shape[1], _BINS_PER_BAND):
        first_rows = _find_first_collisions(signatures[:, start : start + _BINS_PER_BAND])
        candidates = np.flatnonzero(first_rows < earliest_match)
        candidates = candidates[_are_similar(signatures, candidates, first_rows[candidates])]
        earliest_match[candidates] = first_rows[candidates]

    groups = rows.copy()
    is_assigned = earliest_match == rows
    while not is_assigned.all():
        ready_rows = np.flatnonzero(~is_assigned & is_assigned[earliest_match])
        representatives = groups[earliest_match[ready_rows]]
        groups[ready_rows] = np.where(
            _are_similar(signatures, ready_rows, representatives), representatives, ready_rows
        )
        is_assigned[ready_rows] = True
    return groups


def compute_jaccard_similarity(matrix: FeatureMatrix, row: int, rows: Ints) -> Floats:
    """Return the Jaccard similarity of the features of `row` to those of each of `rows`, (rows,)."""
    columns = matrix.get_row_columns(row)
    unique_rows, inverse = np.unique(np.asarray(rows, np.intp), return_inverse=True)
    intersections = np.diff(matrix.build_presence_matrix(unique_rows, columns).indptr)
    return np.asarray(
        intersections / np.maximum(matrix.get_row_lengths()[unique_rows] + len(columns) - intersections, 1)
    )[inverse]


def _find_first_collisions(band: Keys) -> Ints:
    """Return the first row with the same hash of `band`, (messages, bins), for each message."""
    hashes = np.zeros(len(band), np.uint64)
    for bins in band.T:
        hashes = (hashes + bins) * np.uint64(0x9E3779B97F4A7C15)
    # With the row in the low bits, one sort groups equal hashes and puts the first row of each in front.
    row_bits = np.uint64(len(band).bit_length())
    packed = np.sort(hashes >> row_bits << row_bits | np.arange(len(band), dtype=np.uint64))
    hashes = packed >> row_bits
    rows = (packed - (hashes << row_bits)).astype(np.int32)
    is_first = np.concatenate([[True], hashes[1:] != hashes[:-1]])
    first_rows = np.empty(len(band), np.int32)
    first_rows[rows] = rows[is_first][np.cumsum(is_first) - 1]
    return first_rows


def _are_similar(signatures: Keys, rows: Ints, other_rows: Ints) -> Mask:
    """Return a mask of the pairs of `rows` and `other_rows` whose signatures reach _MIN_SIMILARITY."""
    is_similar = np.empty(len(rows), np.bool_)
    for start in range(0, len(rows), _CHUNK_PAIR_COUNT):
        chunk = slice(start, start + _CHUNK_PAIR_COUNT)
        left, right = signatures[rows[chunk]], signatures[other_rows[chunk]]
        filled_counts = np.count_nonzero(left | right, axis=1)
        is_similar[chunk] = (
            filled_counts - np.count_nonzero(left != right, axis=1) >= _MIN_SIMILARITY * filled_counts
        )
    return is_similar
