"""Classification metrics with confidence intervals, computed from held-out scores."""

from math import sqrt
from statistics import NormalDist

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, Ints
from nbdesk.core.enums import Verdict
from nbdesk.ml.evaluation.report import ClassMetrics, ConfusionMatrix, Estimate, Histogram
from nbdesk.ml.verdicts import compute_verdicts

_Z_95 = NormalDist().inv_cdf(0.975)
_BIN_COUNT = 40
"""The most histogram bins that the chart shows clearly."""


def estimate_proportion(success_count: int, trial_count: int) -> Estimate | None:
    """Return `success_count / trial_count` with its 95% Wilson score interval, or None without trials.

    scipy.stats has this interval too, but takes 0.5 s to import.
    """
    if not trial_count:
        return None
    centre = (success_count + _Z_95**2 / 2) / (trial_count + _Z_95**2)
    half_width = (
        _Z_95
        * sqrt(success_count * (trial_count - success_count) / trial_count + _Z_95**2 / 4)
        / (trial_count + _Z_95**2)
    )
    value = success_count / trial_count
    return Estimate(
        value, min(value, max(0.0, centre - half_width)), max(value, min(1.0, centre + half_width))
    )


def compute_verdict_names(scores: Floats, cutoffs: tuple[float, float]) -> list[str]:
    """Return "ham", "unsure" or "spam" for each of `scores`."""
    return [Verdict(verdict).text for verdict in compute_verdicts(scores, cutoffs).tolist()]


def compute_class_metrics(verdicts: list[str], labels: Ints, label: int) -> ClassMetrics:
    """Return the metrics of the class `label`. `verdicts` and `labels` are (messages,)."""
    class_name = "spam" if label == SPAM else "ham"
    class_verdicts = [
        verdict for verdict, true_label in zip(verdicts, labels, strict=True) if true_label == label
    ]
    true_positives, predicted_count = class_verdicts.count(class_name), verdicts.count(class_name)
    # F1 = 2J / (1 + J) increases with the Jaccard index J = TP / (TP + FN + FP), so J's interval maps to it.
    jaccard = estimate_proportion(true_positives, len(class_verdicts) + predicted_count - true_positives)
    f1 = jaccard and Estimate(
        *(2 * value / (1 + value) for value in (jaccard.value, jaccard.low, jaccard.high))
    )
    return ClassMetrics(
        class_verdicts.count("ham"),
        class_verdicts.count("unsure"),
        class_verdicts.count("spam"),
        estimate_proportion(true_positives, predicted_count),
        estimate_proportion(true_positives, len(class_verdicts)),
        f1,
    )


def compute_confusion_matrix(held_out_scores: Floats, labels: Ints) -> ConfusionMatrix:
    """Compare the sign of `held_out_scores` with `labels`. Both are (labelled messages,)."""
    verdicts = np.where(held_out_scores > 0, "spam", "ham").tolist()
    ham, spam = (compute_class_metrics(verdicts, labels, label) for label in (HAM, SPAM))
    return ConfusionMatrix(ham, spam, estimate_proportion(ham.called_ham + spam.called_spam, len(labels)))


def compute_histogram(scores: Floats, labels: Ints, cutoffs: tuple[float, float]) -> Histogram:
    """Return per-class counts of `scores` over a symmetric range that includes `cutoffs`."""
    limit = float(np.ceil(np.clip(np.quantile(np.abs(scores), 0.9), max(map(abs, cutoffs)) + 2, 40)))
    edges = np.linspace(-limit, limit, _BIN_COUNT + 1)
    clipped_scores = np.clip(scores, -limit, limit)
    ham, spam = (
        tuple(np.histogram(clipped_scores[labels == label], edges)[0].tolist()) for label in (HAM, SPAM)
    )
    return Histogram(tuple(edges.tolist()), ham, spam)
