"""Multinomial and Bernoulli naive Bayes on plain arrays, for any number of classes.

See McCallum and Nigam, "A Comparison of Event Models for Naive Bayes Text Classification" (1998).
"""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import Floats, Ints
from nbdesk.ml.data.feature_matrix import Sparse


@dataclass(frozen=True, slots=True)
class FeatureLogProbabilities:
    """log P(feature | class), (classes, features). Only the Bernoulli model has `absent`."""

    present: Floats
    absent: Floats | None = None

    def compute_log_likelihood(self, values: Sparse) -> Floats:
        """Return log P(message | class), (messages, classes), for `values`, (messages, features)."""
        if self.absent is None:
            return np.asarray(values @ self.present.T)
        return np.asarray(values @ (self.present - self.absent).T + self.absent.sum(axis=1))


def count_features(values: Sparse, classes: Ints, class_count: int) -> Floats:
    """Sum the rows of `values`, (messages, features), by class: (classes, features). Class -1 is skipped."""
    return np.stack(
        [values.T @ (classes == class_id).astype(values.dtype) for class_id in range(class_count)]
    )


def fit_multinomial(feature_counts: Floats, alpha: float | Floats) -> FeatureLogProbabilities:
    """Fit to `feature_counts`, (classes, features), with smoothing `alpha`: a scalar or (classes, 1)."""
    smoothed = feature_counts + alpha
    return FeatureLogProbabilities(np.log(smoothed / smoothed.sum(axis=1, keepdims=True)))


def fit_bernoulli(
    document_frequency: Floats, class_counts: Floats | Ints, alpha: float | Floats
) -> FeatureLogProbabilities:
    """Fit to `document_frequency`, (classes, features), and the messages per class, `class_counts`."""
    probabilities = (document_frequency + alpha) / (class_counts[:, None] + 2 * alpha)
    return FeatureLogProbabilities(np.log(probabilities), np.log1p(-probabilities))


def compute_log_prior(class_counts: Ints, smoothed: bool) -> Floats:
    """Return log P(class) from `class_counts`, (classes,), adding 1 to each count if `smoothed`."""
    counts = class_counts + float(smoothed)
    return np.asarray(np.log(counts / counts.sum()))


def compute_log_count_ratios(counts: Floats, totals: Floats, alpha: float) -> Floats:
    """Return log P(feature | class 1) - log P(feature | class 0) for several models, (features, models).

    This is the log-count ratio of NB-SVM (Wang and Manning, 2012). `counts` is (2, features, models) and
    `totals` is (2, models). `alpha` is divided between the classes in proportion to `totals`, so an unseen
    feature has a ratio of 0 under any class imbalance.
    """
    totals = totals + np.float32(1e-6)
    smoothed = counts * (totals.mean(axis=0) / totals)[:, None, :]
    smoothed += alpha
    return np.asarray(np.log(smoothed[1] / smoothed[0]))
