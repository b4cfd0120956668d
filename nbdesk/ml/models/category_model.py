"""Category suggestions by multinomial naive Bayes, with one class per category."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import Ints, Keys, sample_rows
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.submatrix import build_submatrix, iter_submatrix_chunks, select_frequent_columns
from nbdesk.ml.models import naive_bayes
from nbdesk.ml.models.linear_weights import Explanation, LinearModel, sort_columns_by_key

_MAX_EXAMPLES_PER_CLASS = 2000
_MAX_FEATURE_COUNT = 300_000
"""These two limits bound training time and memory."""
_ALPHA = 0.2
"""The additive smoothing of a class of average size. Tuned empirically."""
_PRIOR_WEIGHT = 0.3
"""Damps the log prior, because a new category has few examples however common it is. Tuned empirically."""


@dataclass(frozen=True, slots=True, eq=False)
class CategoryModel:
    """A linear model per class, and the two highest-scoring classes of each message."""

    best_classes: Ints
    """(messages,), as is `second_classes`."""
    second_classes: Ints
    models_by_class: Mapping[int, LinearModel]
    """Only for the classes that have examples."""

    def explain_score(
        self, keys: Keys, counts: Ints | None, best_class: int, second_class: int
    ) -> Explanation:
        """Explain the score of `best_class` minus that of `second_class`, for a message with `keys`."""
        best, second = (
            self.models_by_class[int(class_id)].explain_score(keys, counts)
            for class_id in (best_class, second_class)
        )
        return Explanation(best.key_weights - second.key_weights, best.intercept - second.intercept, None)


def train_category_model(matrix: FeatureMatrix, classes: Ints) -> CategoryModel | None:
    """Train on `classes`, (messages,) with -1 for no class. Return None unless two classes have examples."""
    class_ids = np.unique(classes[classes >= 0])
    if len(class_ids) < 2:
        return None
    rows = np.sort(
        np.concatenate(
            [
                sample_rows(np.flatnonzero(classes == class_id), _MAX_EXAMPLES_PER_CLASS)
                for class_id in class_ids
            ]
        )
    )
    columns = select_frequent_columns(
        matrix, matrix.count_document_frequency(rows), np.zeros(0, np.uint32), _MAX_FEATURE_COUNT
    )
    values = build_submatrix(matrix, rows, columns, normalize=True)
    class_indices = np.searchsorted(class_ids, classes[rows])
    feature_counts = naive_bayes.count_features(values, class_indices, len(class_ids))
    # Smoothing in proportion to class size keeps a small class from winning on every rare feature.
    class_totals = feature_counts.sum(axis=1, keepdims=True) + 1e-6
    log_probabilities = naive_bayes.fit_multinomial(
        feature_counts, _ALPHA * class_totals / class_totals.mean()
    ).present
    coefficients = np.ascontiguousarray((log_probabilities - log_probabilities.mean(axis=0)).T, np.float32)
    intercepts = _PRIOR_WEIGHT * naive_bayes.compute_log_prior(np.bincount(class_indices), smoothed=True)

    chunks = iter_submatrix_chunks(matrix, np.arange(len(classes)), columns, normalize=True)
    ranks = np.concatenate(
        [np.argsort(-(chunk @ coefficients + intercepts), axis=1)[:, :2] for chunk in chunks]
    )
    keys, order = sort_columns_by_key(matrix, columns)
    models_by_class = {
        int(class_id): LinearModel(keys, class_coefficients, float(intercept), normalizes_length=True)
        for class_id, class_coefficients, intercept in zip(
            class_ids, coefficients[order].T, intercepts, strict=True
        )
    }
    return CategoryModel(class_ids[ranks[:, 0]], class_ids[ranks[:, 1]], models_by_class)
