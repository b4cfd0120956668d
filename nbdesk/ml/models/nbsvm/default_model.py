"""Trains the default model: chooses the messages, runs self-training, and scores the whole library."""

import numpy as np

from nbdesk.core.arrays import (
    HAM,
    SPAM,
    UNLABELLED,
    Floats,
    Ints,
    Keys,
    Mask,
    find_smallest_indices,
    sample_rows,
)
from nbdesk.core.enums import FolderHint
from nbdesk.ml.active_learning.mispredictions import is_easy
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.models.calibration import Calibration, selection_correction, shrinkage
from nbdesk.ml.models.label_noise import with_doubts_explained
from nbdesk.ml.models.linear_weights import LinearModel, sort_columns_by_key
from nbdesk.ml.models.nbsvm.dataset import Dataset, prepare
from nbdesk.ml.models.nbsvm.self_training import CORRESPONDENT_WEIGHT, rounds_for, self_train, weak_weights
from nbdesk.ml.models.nbsvm.weak_labels import Targets, targets, weak_sample
from nbdesk.ml.models.spam_model import SpamModel

_MOST_LABELS = 40_000
_MOST_UNLABELLED = _MOST_ACCEPTED = 5000
"""These limits bound the time of a training."""
_ANSWERS_PER_LABEL = 5
"""A hint, a label given in bulk or an easy answer justifies as much confidence as so many hard answers."""
_RARE_SHIFT = 0.25
"""Towards a rare class, whose labels were found for being alike and so outscore the rest. By trial."""
_SENT_MARGIN = 10.0
"""Sent mail scores at least this far below 0."""


def train_nbsvm(
    matrix: FeatureMatrix, known: Supervision, bernoulli: bool, ignored: Keys
) -> SpamModel | None:
    found = targets(known)
    if found is None:
        return None
    stands_for = _firm_sample(matrix, known, found, bernoulli, ignored)
    stands_for[weak_sample(found)] = 1
    labelled = np.flatnonzero(stands_for)
    dataset = prepare(matrix, found, known.groups, labelled, _others(known, found, len(labelled)), ignored)
    # Near-duplicates say much the same, so together they are worth less than their number.
    worth = stands_for[labelled] / np.sqrt(dataset.group_sizes)
    fit, line = self_train(dataset, known, worth, bernoulli)

    shift = (line.shift + _RARE_SHIFT * {SPAM: 1, HAM: -1, None: 0}[found.rare]) / line.slope
    start = float(fit.starts[-1]) + shift
    held_out = np.where(dataset.testable, fit.held_out + shift, 0.0)
    hard = known.has_review_answer & (not is_easy(known))
    slope = selection_correction(
        line.slope * shrinkage(dataset.classes, worth),
        float(np.where(hard[labelled], 1, _ANSWERS_PER_LABEL).sum()),
        held_out[dataset.testable],
        dataset.others.values @ fit.weights[:, -1] + start,
    )
    keys, order = sort_columns_by_key(matrix, dataset.columns)
    weights = LinearModel(keys, slope * fit.weights[order, -1], slope * start, normalizes_length=True)
    scores = weights.compute_scores(matrix, dataset.columns[order])
    unseen = np.where(known.labels >= 0, scores, np.nan)
    unseen[labelled] = slope * held_out
    hint_weights = _hint_weights(dataset, line, found.unsorted, scores[known.hints == FolderHint.SENT])
    context = hint_weights[known.hints] + CORRESPONDENT_WEIGHT * known.correspondent
    model = SpamModel(
        "Bernoulli, refined" if bernoulli else "Multinomial, refined",
        scores + context,
        (unseen + context).astype(np.float32),
        weights,
        hint_weights,
        CORRESPONDENT_WEIGHT,
        line.slip_rate,
    )

    def without(fold: int) -> LinearModel:
        own_start = slope * (float(fit.starts[fold]) + shift)
        return LinearModel(keys, slope * fit.weights[order, fold], own_start, normalizes_length=True)

    folds = np.full(len(matrix), -1)
    folds[labelled] = np.where(dataset.testable, dataset.folds, -1)
    return with_doubts_explained(model, matrix, known, folds, without)


def _others(known: Supervision, found: Targets, labels: int) -> Ints:
    """The rows that get pseudo-labels."""
    free = (found.classes < 0) & (known.hints != FolderHint.SENT)
    accepted = sample_rows(np.flatnonzero(free & (known.labels >= 0)), _MOST_ACCEPTED)
    unlabelled = sample_rows(np.flatnonzero(free & (known.labels < 0)), _MOST_UNLABELLED)
    return np.union1d(accepted, unlabelled) if rounds_for(labels) else accepted


def _hint_weights(dataset: Dataset, line: Calibration, unsorted: bool, sent_scores: Floats) -> Floats:
    ham, spam = weak_weights(dataset, line)
    weights = np.zeros(len(FolderHint))
    weights[FolderHint.INBOX] = 0 if unsorted else ham
    weights[FolderHint.KEPT] = ham
    weights[FolderHint.JUNK] = spam
    weights[FolderHint.SENT] = -_SENT_MARGIN - sent_scores.max(initial=0)
    return weights


def _firm_sample(
    matrix: FeatureMatrix, known: Supervision, found: Targets, bernoulli: bool, ignored: Keys
) -> Floats:
    """(messages,): how many firm labels each stands for in training, or 0.

    Of very many, those that a pilot model finds hardest are taken, and a sample of the rest.
    """
    rows, labels = np.flatnonzero(found.firm), known.labels
    if len(rows) <= _MOST_LABELS:
        return 1.0 * found.firm
    few = np.where(_sample_of_each(rows, labels, _MOST_LABELS // 20), labels, UNLABELLED)
    pilot = train_nbsvm(matrix, Supervision.from_labels(few, known.groups), bernoulli, ignored)
    hardest = (
        find_smallest_indices(pilot.scores[rows] * (2 * labels[rows] - 1), _MOST_LABELS // 4)
        if pilot
        else rows[:0]
    )
    rest = np.delete(rows, hardest)
    sampled = _sample_of_each(rest, labels, _MOST_LABELS // 4)
    in_class, in_sample = (np.bincount(part, minlength=2) for part in (labels[rest], labels[sampled]))
    stands_for: Floats = sampled * (in_class / np.maximum(in_sample, 1))[labels]
    stands_for[rows[hardest]] = 1
    return stands_for


def _sample_of_each(rows: Ints, labels: Ints, count: int) -> Mask:
    chosen = np.zeros(len(labels), np.bool_)
    for each in (HAM, SPAM):
        chosen[sample_rows(rows[labels[rows] == each], count)] = True
    return chosen
