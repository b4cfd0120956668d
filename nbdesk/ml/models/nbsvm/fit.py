"""One fit of NB-SVM: naive Bayes log-count ratios, then an SVM that corrects them on the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, Ints, find_smallest_indices, sample_rows
from nbdesk.ml.data.feature_matrix import Sparse, build_csr, repeat_per_entry
from nbdesk.ml.models import naive_bayes
from nbdesk.ml.models.nbsvm.dataset import MODELS, Dataset, Messages
from nbdesk.ml.models.nbsvm.solver import correct

_SMOOTHING, _SMOOTHING_WITH_WEAK_LABELS, _SMOOTHING_WITH_PSEUDO_LABELS = 0.1, 0.5, 1.0
"""In messages. More of it keeps a message from confirming its own doubtful label. Chosen by trial."""
_NAIVE_BAYES_MARGIN = 0.5
"""Naive Bayes is scaled to give the average label this margin, where the SVM asks for 1. Chosen by trial."""
_COST = 15.0
"""The SVM's C. Chosen by trial."""
_HARDEST, _ORDINARY = 1500, 1000
"""With very many labels, the SVM sees the hardest of each class and a sample of all, to bound its time."""


@dataclass(frozen=True, slots=True)
class Fit:
    weights: Floats
    """(clues, MODELS)."""
    starts: Floats
    """(MODELS,)."""
    held_out: Floats
    """(labelled,): each one's score from the model that did not see its fold."""


class Fitter:
    def __init__(self, dataset: Dataset, bernoulli: bool) -> None:
        self._dataset, self._bernoulli = dataset, bernoulli
        self._signs = (2 * dataset.classes[:, None] - 1).astype(np.float32)
        self._in_class = np.stack([dataset.classes == HAM, dataset.classes == SPAM])

    def fit(self, amounts: Floats, costs: Floats, pseudo_labels: Floats | None) -> Fit:
        """`amounts` and `costs` are (labelled,): what each label is worth to naive Bayes and to the SVM.

        `pseudo_labels` is (others, MODELS): how much of a spam (+) or a ham (-) each counts as.
        """
        dataset = self._dataset
        by_class = (self._in_class * amounts).astype(np.float32)
        # (2, MODELS) and (2, clues, MODELS).
        sizes = np.maximum(by_class @ dataset.in_training, np.float32(1e-3))
        sums = self._training_sums(by_class)
        ratios = self._log_ratios(by_class, sums, pseudo_labels)
        # (clues, MODELS). The SVM may move telling and rare clues furthest. The power 1.5 is from trials.
        variance = np.abs(ratios)
        variance *= np.sqrt(variance)
        variance *= dataset.rarity
        base = ratios * dataset.rarity
        means = np.einsum("cm,kcm->km", base, sums) / sizes
        base *= _NAIVE_BAYES_MARGIN / np.maximum((means[SPAM] - means[HAM]) / 2, 1e-3)

        balance = np.sqrt(sizes.mean(axis=0) / sizes)[dataset.classes]
        costs = (_COST * costs[:, None] * balance * dataset.in_training).astype(np.float32)

        def corrected(rows: Ints) -> Fit:
            values = dataset.labelled.values
            values = values if len(rows) == len(costs) else values[rows]
            return self._tested(*correct(values, base, variance, self._signs[rows], costs[rows]))

        rows = np.flatnonzero(costs[:, -1] > 0)
        if 0 < len(rows) <= 2 * _HARDEST + _ORDINARY:
            return corrected(rows)
        fit = self._tested(base, np.zeros(MODELS, np.float32))
        for _ in range(2 if len(rows) else 0):
            fit = corrected(self._working_set(rows, fit.held_out * self._signs[:, 0]))
        return fit

    def _tested(self, weights: Floats, starts: Floats) -> Fit:
        return Fit(weights, starts, self._by_fold @ weights.ravel() + starts[self._dataset.folds])

    def _working_set(self, rows: Ints, margins: Floats) -> Ints:
        by_class = (rows[own[rows]] for own in self._in_class)
        hardest = [own[find_smallest_indices(margins[own], _HARDEST)] for own in by_class]
        return np.unique(np.concatenate([*hardest, sample_rows(rows, _ORDINARY)]))

    def _log_ratios(self, by_class: Floats, sums: Floats, pseudo_labels: Floats | None) -> Floats:
        """(clues, MODELS): log P(clue | spam) - log P(clue | ham)."""
        dataset = self._dataset
        amounts = by_class * self._unit(dataset.labelled)
        counts = self._training_sums(amounts) if self._bernoulli else sums
        totals = (amounts * self._size(dataset.labelled)) @ dataset.in_training
        smoothing = _SMOOTHING_WITH_WEAK_LABELS if dataset.weak.any() else _SMOOTHING
        if pseudo_labels is not None:
            amounts = np.maximum(np.stack([-pseudo_labels, pseudo_labels]), 0)
            amounts *= self._unit(dataset.others)[:, None]
            counts = counts + np.stack([dataset.others.values.T @ amount for amount in amounts])
            totals = totals + self._size(dataset.others) @ amounts
            smoothing = _SMOOTHING_WITH_PSEUDO_LABELS
        if not self._bernoulli:
            smoothing /= float(np.median(dataset.labelled.lengths))
        return naive_bayes.compute_log_count_ratios(counts, totals, smoothing)

    def _unit(self, messages: Messages) -> Floats:
        """What a row is multiplied by when counted. Bernoulli counts messages, whatever their length."""
        return messages.lengths if self._bernoulli else np.ones_like(messages.lengths)

    def _size(self, messages: Messages) -> Floats:
        """What a counted row adds to its class's total: its clues, or for Bernoulli one message."""
        clues = 1 if self._bernoulli else np.diff(messages.values.indptr).astype(np.float32)
        return clues / messages.lengths

    def _training_sums(self, amounts: Floats) -> Floats:
        """(2, clues, MODELS): the sums of amount x row over the labelled rows that each model sees."""
        in_folds = np.stack([self._by_fold.T @ amount for amount in amounts]).reshape(2, -1, MODELS)
        return np.asarray(in_folds @ (1 - np.eye(MODELS, dtype=np.float32)))

    @cached_property
    def _by_fold(self) -> Sparse:
        """(labelled, clues x MODELS): each row in its own fold's columns, so one pass serves all folds."""
        values = self._dataset.labelled.values
        columns = repeat_per_entry(self._dataset.folds.astype(np.int32), values.indptr)
        columns += values.indices * MODELS
        return build_csr(values.data, columns, values.indptr, values.shape[1] * MODELS)
