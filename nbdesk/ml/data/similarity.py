"""Diversity and exploration sampling for active learning, by the cosine similarity of IDF vectors."""

import numpy as np

from nbdesk.core.arrays import Ints, sample_rows
from nbdesk.ml.data.feature_matrix import FeatureMatrix, Sparse, build_csr

_CANDIDATES_PER_QUERY = 5
"""The size of the shortlist for diversity sampling, per requested row. Tuned empirically."""
_DIVERSITY_WEIGHT = 2.0
"""The weight of similarity to an earlier selection, relative to shortlist rank. Tuned empirically."""
_MAX_CANDIDATE_COUNT, _MAX_REFERENCE_COUNT = 800, 400
"""The sample sizes of unlabelled and labelled mail for finding clusters. They bound the run time."""
_MIN_CLUSTER_SIMILARITY, _MIN_CLUSTER_SIZE = 0.3, 3
"""The cosine similarity and the number of sampled messages that define a cluster. Tuned empirically."""


def select_diverse(matrix: FeatureMatrix, ranked_rows: Ints, count: int) -> Ints:
    """Greedily select up to `count` rows near the top of `ranked_rows`, each unlike those before it."""
    rows = ranked_rows[: count * _CANDIDATES_PER_QUERY]
    if len(rows) <= count:
        return rows
    vectors = _build_idf_vectors(matrix, rows)
    similarities = (vectors @ vectors.T).toarray()
    costs = np.arange(len(rows)) / len(rows) / _DIVERSITY_WEIGHT
    max_similarities = np.zeros(len(rows))
    selected = []
    for _ in range(count):
        selected.append(int(np.argmin(costs + max_similarities)))
        costs[selected[-1]] = np.inf
        max_similarities = np.maximum(max_similarities, similarities[selected[-1]])
    return rows[selected]


def select_novel(matrix: FeatureMatrix, rows: Ints, seen_rows: Ints, count: int) -> Ints:
    """Select up to `count` of `rows` that are unlike `seen_rows`.

    This alternates between a typical row of the largest unseen cluster and the row least similar to any seen
    one. Clusters alone did worse in experiments, because the last errors are among the outliers.
    """
    rows = sample_rows(rows, _MAX_CANDIDATE_COUNT)
    if len(rows) <= count or not count:
        return rows[:count]
    vectors = _build_idf_vectors(matrix, np.concatenate([rows, sample_rows(seen_rows, _MAX_REFERENCE_COUNT)]))
    similarities = (vectors[: len(rows)] @ vectors.T).toarray()
    pairwise_similarities = similarities[:, : len(rows)]
    max_similarities = similarities[:, len(rows) :].max(axis=1, initial=0)
    selected: list[int] = []
    for step in range(count):
        is_novel = max_similarities < _MIN_CLUSTER_SIMILARITY
        cluster_sizes = (pairwise_similarities[is_novel] >= _MIN_CLUSTER_SIMILARITY).sum(axis=0) * is_novel
        gains = cluster_sizes * (cluster_sizes >= _MIN_CLUSTER_SIZE) * (step % 2 == 0) - max_similarities
        gains[selected] = -np.inf
        selected.append(int(np.argmax(gains)))
        max_similarities = np.maximum(max_similarities, pairwise_similarities[selected[-1]])
    return rows[selected]


def _build_idf_vectors(matrix: FeatureMatrix, rows: Ints) -> Sparse:
    """Return L2-normalized IDF vectors, (rows, features), whose dot products are cosine similarities."""
    document_frequency = matrix.get_document_frequency()
    row_columns = [
        columns[document_frequency[columns] > 1] for columns in map(matrix.get_row_columns, rows.tolist())
    ]
    row_lengths = [len(columns) for columns in row_columns]
    columns, indices = np.unique(np.concatenate(row_columns), return_inverse=True)
    values = np.log((len(matrix) + 1) / document_frequency[columns])[indices]
    entry_rows = np.repeat(np.arange(len(rows)), row_lengths)
    values /= np.sqrt(np.bincount(entry_rows, values**2))[entry_rows]
    return build_csr(values.astype(np.float32), indices, np.cumsum([0, *row_lengths]), len(columns))
