"""Feature selection by document frequency, and extraction of training submatrices."""

from collections.abc import Iterator

import numpy as np

from nbdesk.core.arrays import Ints, Keys
from nbdesk.ml.data.feature_matrix import FeatureMatrix, Sparse, build_csr
from nbdesk.ml.models.linear_weights import compute_row_norms


def select_frequent_columns(
    matrix: FeatureMatrix, document_frequency: Ints, ignored_keys: Keys, max_features: int | None = None
) -> Ints:
    """Return the `max_features` columns with the highest `document_frequency`, (columns,), in column order.

    Columns with a frequency of 0 and those of `ignored_keys` are excluded.
    """
    is_usable = document_frequency > 0
    is_usable[matrix.vocabulary.find_columns(ignored_keys)] = False
    columns = np.flatnonzero(is_usable)
    if max_features is None or len(columns) <= max_features:
        return columns
    frequencies = document_frequency[columns]
    # Keep every feature above `threshold`, and as many of those equal to it as fit.
    counts_above = len(frequencies) - np.cumsum(np.bincount(frequencies))
    threshold = np.argmax(counts_above <= max_features)
    keep_mask = frequencies > threshold
    keep_mask[np.flatnonzero(frequencies == threshold)[: max_features - counts_above[threshold]]] = True
    return columns[keep_mask]


def build_submatrix(matrix: FeatureMatrix, rows: Ints, columns: Ints, normalize: bool = False) -> Sparse:
    """Return the counts at `rows` and `columns`, both ascending, as a (rows, columns) CSR array.

    If `normalize`, each entry is instead 1 / the `compute_row_norms` of its whole row.
    """
    # Allocate for every entry. The OS commits no memory to pages that are never written.
    capacity = matrix.get_row_lengths()[rows].sum()
    values, indices = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
    indptr_chunks, entry_count = [np.zeros(1, np.intp)], 0
    for chunk in iter_submatrix_chunks(matrix, rows, columns, normalize):
        values[entry_count : entry_count + chunk.nnz] = chunk.data
        indices[entry_count : entry_count + chunk.nnz] = chunk.indices
        indptr_chunks.append(entry_count + chunk.indptr[1:])
        entry_count += chunk.nnz
    return build_csr(
        values[:entry_count],
        indices[:entry_count],
        np.concatenate(indptr_chunks).astype(np.int32),
        len(columns),
    )


def iter_submatrix_chunks(
    matrix: FeatureMatrix, rows: Ints, columns: Ints, normalize: bool
) -> Iterator[Sparse]:
    """Yield the result of `build_submatrix` in chunks of rows."""
    output_index = np.full(matrix.vocabulary.size, -1, np.int32)
    output_index[columns] = np.arange(len(columns))
    for chunk in matrix.iter_chunks(rows):
        indices = output_index.take(chunk.indices)
        kept_entries = np.flatnonzero(indices >= 0)
        indptr = np.searchsorted(kept_entries, chunk.indptr).astype(np.int32)
        if normalize:
            values = np.repeat(
                (1 / compute_row_norms(np.diff(chunk.indptr))).astype(np.float32), np.diff(indptr)
            )
        else:
            values = chunk.data.take(kept_entries)
        yield build_csr(values, indices.take(kept_entries), indptr, len(columns))
