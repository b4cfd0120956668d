"""The routing model: one-vs-rest linear SVMs with high-precision thresholds, for moving mail to folders."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import Floats, Ints, Keys, Mask, sample_rows
from nbdesk.ml.data.feature_matrix import FeatureMatrix, Sparse
from nbdesk.ml.data.submatrix import build_submatrix, select_frequent_columns
from nbdesk.ml.models.linear_weights import LinearModel, sort_columns_by_key
from nbdesk.ml.models.nbsvm.solver import correct

MIN_EXAMPLE_COUNT = 10
_MIN_TRUE_POSITIVE_COUNT = 5
"""A category is never predicted unless this many of its held-out examples reach its threshold."""
_MAX_FALSE_DISCOVERY_RATE = 0.01
"""The fraction of the held-out mail above a threshold that may belong to another class."""
_MIN_THRESHOLD = 0.05
"""The SVM's targets are -1 and 1. This floor guards against types of mail that the held-out set lacks."""
_MAX_EXAMPLE_COUNT, _MAX_NEGATIVE_COUNT, _MAX_FEATURE_COUNT = 2700, 800, 60_000
"""These bound training time. _MAX_EXAMPLE_COUNT is divided among the categories."""
_FOLD_COUNT = 3
_SVM_C, _UNSORTED_WEIGHT, _CORRECTED_WEIGHT = 5.0, 0.15, 10.0
"""The SVM's C, and the sample weights of unsorted and of corrected mail. Tuned empirically."""
_ALPHA, _IDF_EXPONENT = 0.02, 1.5
"""Tuned empirically."""


@dataclass(frozen=True, slots=True, eq=False)
class CategoryExamples:
    """The training labels of the routing model. The arrays are (messages,)."""

    classes: Ints
    """A category, HAM for other ham, or -1 to exclude the message from training."""
    is_unsorted: Mask
    """Other ham that may still belong to a category, such as mail in an Inbox."""
    is_corrected: Mask
    """The message was routed automatically, and the user then moved it elsewhere."""


@dataclass(frozen=True, slots=True, eq=False)
class RoutingModel:
    """A linear model and a decision threshold for each of `categories`, over ascending `keys`."""

    categories: Ints
    keys: Keys
    coefficients: Floats
    """(categories, keys). The remaining arrays are (categories,)."""
    intercepts: Floats
    thresholds: Floats
    """Infinite for a category that is never predicted."""
    recall: Floats
    """The fraction of the category's held-out examples that reach the threshold."""
    precision: Floats
    """Their fraction of all held-out mail that reaches it. Unsorted mail counts as false positives."""

    def predict_category(self, keys: Keys) -> int | None:
        """Return the category of a message with `keys`, or None unless exactly one reaches its threshold."""
        matches = []
        for index, category in enumerate(self.categories.tolist()):
            explanation = LinearModel(
                self.keys, self.coefficients[index], 0, normalizes_length=True
            ).explain_score(keys, None)
            if explanation.key_weights.sum() + self.intercepts[index] >= self.thresholds[index]:
                matches.append(category)
        return matches[0] if len(matches) == 1 else None


def train_routing_model(
    matrix: FeatureMatrix,
    examples: CategoryExamples,
    categories: Sequence[int],
    suggested_classes: Ints,
    dates: Ints,
) -> RoutingModel | None:
    """Train a model for those `categories` that have enough examples, or return None if there are too few.

    `suggested_classes`, from the category model, and `dates` are (messages,).
    """
    category_ids = np.array(
        [category for category in categories if np.sum(examples.classes == category) >= MIN_EXAMPLE_COUNT]
    )
    if not len(category_ids):
        return None
    rows, sample_weight = _sample_training_rows(examples, category_ids, suggested_classes)
    classes, is_unsorted = examples.classes[rows], examples.is_unsorted[rows]
    is_positive = classes[:, None] == category_ids
    if (~is_positive).sum(axis=0).min() < MIN_EXAMPLE_COUNT:
        return None
    document_frequency = matrix.count_document_frequency(rows)
    columns = select_frequent_columns(
        matrix, document_frequency * (document_frequency > 1), np.zeros(0, np.uint32), _MAX_FEATURE_COUNT
    )
    values, folds = (
        build_submatrix(matrix, rows, columns, normalize=True),
        _assign_folds_by_date(classes, dates[rows]),
    )
    costs = _SVM_C * np.select(
        [is_unsorted, examples.is_corrected[rows]], [_UNSORTED_WEIGHT, _CORRECTED_WEIGHT], 1
    )
    idf = np.log((len(rows) + 1) / document_frequency[columns]) ** _IDF_EXPONENT
    coefficients, intercepts = _fit_svms(values, idf, is_positive, costs, folds)

    scores = (values @ coefficients + intercepts).reshape(len(rows), len(category_ids), -1)[
        np.arange(len(rows)), :, folds
    ]
    operating_points = [
        _select_threshold(*category_columns, is_unsorted, sample_weight)
        for category_columns in zip(scores.T, is_positive.T, strict=True)
    ]
    keys, order = sort_columns_by_key(matrix, columns)
    full_models = slice(_FOLD_COUNT, None, _FOLD_COUNT + 1)
    return RoutingModel(
        category_ids,
        keys,
        coefficients[order, full_models].T.copy(),
        intercepts[full_models],
        *np.array(operating_points).T,
    )


def _sample_training_rows(
    examples: CategoryExamples, category_ids: Ints, suggested_classes: Ints
) -> tuple[Ints, Floats]:
    """Return a stratified sample of rows, and the number of messages that each represents.

    Hard negatives, which resemble a category, are their own stratum, or a small cluster of them would be
    missed.
    """
    classes, is_corrected = examples.classes, examples.is_corrected
    is_negative = (classes >= 0) & ~np.isin(classes, category_ids) & ~is_corrected
    is_hard = np.isin(suggested_classes, category_ids)
    strata = [
        ((classes == category) & ~is_corrected, _MAX_EXAMPLE_COUNT // max(len(category_ids), 3))
        for category in category_ids
    ]
    strata += [
        (mask, _MAX_NEGATIVE_COUNT) for mask in (is_negative & is_hard, is_negative & ~is_hard, is_corrected)
    ]
    sample_weight = np.zeros(len(classes))
    for mask, max_count in strata:
        sample_weight[sample_rows(np.flatnonzero(mask), max_count)] = max(mask.sum() / max_count, 1)
    rows = np.flatnonzero(sample_weight)
    return rows, sample_weight[rows]


def _assign_folds_by_date(classes: Ints, dates: Ints) -> Ints:
    """Split each class into consecutive date ranges, so that a thread seldom leaks across folds."""
    folds = np.zeros(len(classes), np.intp)
    for class_id in np.unique(classes):
        class_rows = np.flatnonzero(classes == class_id)
        folds[class_rows[np.argsort(dates[class_rows], kind="stable")]] = (
            np.arange(len(class_rows)) * _FOLD_COUNT // len(class_rows)
        )
    return folds


def _fit_svms(
    values: Sparse, idf: Floats, is_positive: Mask, costs: Floats, folds: Ints
) -> tuple[Floats, Floats]:
    """Return coefficients, (features, models), and intercepts, (models,).

    `is_positive` is (rows, categories). Each category has one model per held-out fold, then one on all rows.
    """
    train_mask = np.tile(folds[:, None] != np.arange(_FOLD_COUNT + 1), is_positive.shape[1])
    is_positive = np.repeat(is_positive, _FOLD_COUNT + 1, axis=1)
    positives, negatives = (
        values.T @ (train_mask & class_mask).astype(np.float32) + _ALPHA
        for class_mask in (is_positive, ~is_positive)
    )
    # As in NB-SVM, discriminative and rare features get the largest prior variance.
    variance = np.abs(np.log(positives / positives.sum(axis=0) / negatives * negatives.sum(axis=0)))
    variance *= idf[:, None]
    class_weight = np.where(is_positive, np.sqrt((~is_positive).sum(axis=0) / is_positive.sum(axis=0)), 1)
    signs, costs = np.where(is_positive, 1, -1).astype(np.float32), costs[:, None] * class_weight * train_mask
    return correct(values, np.zeros_like(variance), variance, signs, costs.astype(np.float32))


def _select_threshold(
    scores: Floats, is_positive: Mask, is_unsorted: Mask, sample_weight: Floats
) -> tuple[float, float, float]:
    """Return one category's threshold, recall and precision from held-out `scores`. Arrays are (rows,).

    Unsorted mail that belongs to the category scores like its examples. The ratio of the two among the top
    scores therefore predicts the unsorted mail above any threshold, and only the excess counts as errors.
    """
    order = np.argsort(-scores)[: np.sum(scores >= _MIN_THRESHOLD)]
    true_positive_counts = np.cumsum(is_positive[order])
    if not len(order) or true_positive_counts[-1] < _MIN_TRUE_POSITIVE_COUNT:
        return np.inf, 0, 0
    positives, unsorted, predicted = (
        np.cumsum((sample_weight * mask)[order]) for mask in (is_positive, is_unsorted, True)
    )
    median_rank = np.searchsorted(true_positive_counts, (true_positive_counts[-1] + 1) // 2)
    expected_unsorted = np.minimum(
        unsorted, positives * min(float(unsorted[median_rank] / positives[median_rank]), 1)
    )
    valid_ranks = np.flatnonzero(
        (predicted - positives - expected_unsorted <= _MAX_FALSE_DISCOVERY_RATE * predicted)
        & (true_positive_counts >= _MIN_TRUE_POSITIVE_COUNT)
    )
    if not len(valid_ranks):
        return np.inf, 0, 0
    last_rank = valid_ranks[-1]
    min_score = scores[order[last_rank]]
    threshold = max((min_score + scores[scores < min_score].max(initial=-1)) / 2, _MIN_THRESHOLD)
    return (
        float(threshold),
        float(positives[last_rank] / sample_weight[is_positive].sum()),
        float(positives[last_rank] / predicted[last_rank]),
    )
