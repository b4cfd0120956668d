"""Fits NB-SVM in rounds, each with the label weights and pseudo-labels that the one before suggests."""

import numpy as np

from nbdesk.core.arrays import SPAM, Floats, Ints, Mask, apply_sigmoid
from nbdesk.core.enums import LabelOrigin
from nbdesk.ml.active_learning.prevalence import rare_class
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.models.calibration import Calibration, calibrate
from nbdesk.ml.models.label_noise import UNSURE
from nbdesk.ml.models.nbsvm.dataset import Dataset
from nbdesk.ml.models.nbsvm.fit import Fit, Fitter
from nbdesk.ml.models.nbsvm.pseudo_labels import pseudo_labels

CORRESPONDENT_WEIGHT = -3.0
"""Odds of 20 to 1, by judgement: enough to settle a doubt, and too little to let forged spam through."""
_TWO_ROUNDS_UP_TO, _ONE_ROUND_UP_TO = 600, 1500
"""Numbers of labels. The more there are, the less is gained by self-training. Chosen by trial."""
_CLEANING_ROUNDS = 2
"""Of dropping the weak labels that held-out scores contradict. More gained nothing in trials."""
_WEAK_COST, _ONE_SIDED_COST = 0.1, 0.02
"""A weak label's cost in the SVM beside a firm one's; less where all are of one class. Chosen by trial."""
_CORRECTED_COST, _WELL_CORRECTED = 0.4, 50
"""That cost rises to this as the person corrects the folders with so many moves. Chosen by trial."""
_MOVE_WORTH = 3
"""In calibration. Moves lie near the cut-off, where the scores need to be right. Chosen by trial."""
_HINT_SHARE, _HALF_LEARNED_AT = 0.35, 30
"""The share of a hint's evidence that stays its own, and the number of hints at which it is halfway there."""
_SLIP_MARGIN, _SLIP_TRUST = 0.17, 0.02
"""How far on the side of ham, in raw score, a hard answer of spam is set aside, and its weight. By trial."""


def rounds_for(labels: int) -> int:
    """Rounds of self-training on unlabelled mail."""
    return (labels <= _ONE_ROUND_UP_TO) + (labels <= _TWO_ROUNDS_UP_TO)


def self_train(
    dataset: Dataset, known: Supervision, worth: Floats, bernoulli: bool
) -> tuple[Fit, Calibration]:
    """`worth` is (labelled,): each label's weight in calibration."""
    rows, classes, weak = dataset.labelled.rows, dataset.classes, dataset.weak
    moved, accepted = known.is_labelled_by(LabelOrigin.MOVED)[rows], known.labels[dataset.others.rows]
    tested = worth * dataset.testable * np.where(moved, _MOVE_WORTH, 1)
    weak_cost = _WEAK_COST + (_CORRECTED_COST - _WEAK_COST) * min(moved.sum() / _WELL_CORRECTED, 1)
    # Accepted labels steady the pseudo-labels, and get a round of their own.
    rounds = rounds_for(len(rows)) + bool((accepted >= 0).any()) if len(accepted) else 0
    # A provider treats near-duplicates alike, so together they are one hint.
    amounts = np.where(weak, 1 / dataset.group_sizes, 1.0) * ~dataset.withdrawn
    costs = amounts * np.where(weak, weak_cost if _fewest_weak(dataset) else _ONE_SIDED_COST, 1)
    may_slip = _hard_spam_answers(known)[rows] & dataset.testable

    # The SVM would learn a provider's mistakes by heart, so at first only naive Bayes sees weak labels.
    fitter = Fitter(dataset, bernoulli)
    fit = fitter.fit(amounts, 1.0 * ~weak, None)
    line = calibrate(fit.held_out, classes, tested, weak)
    for _ in range(max(rounds, _CLEANING_ROUNDS * bool(weak.any()))):
        odds = line.slope * fit.held_out + line.shift + CORRESPONDENT_WEIGHT * known.correspondent[rows]
        hint_is_right = apply_sigmoid((2.0 * classes - 1) * (odds + weak_weights(dataset, line)[classes]))
        trust = np.where(weak & dataset.testable, np.maximum(2 * hint_is_right - 1, 0), 1.0)
        trust[may_slip & (fit.held_out + line.shift / line.slope < -_SLIP_MARGIN)] = _SLIP_TRUST
        guessed = pseudo_labels(dataset, fit, -line.shift / line.slope, accepted) if rounds else None
        fit = fitter.fit(amounts * trust, trust * costs, guessed)
        line = calibrate(fit.held_out, classes, tested, weak)
    return fit, line


def _hard_spam_answers(known: Supervision) -> Mask:
    """The slips that would cost wanted mail are among these.

    A correction of a sure verdict is left out, so that it always counts. So is spam where it is rare.
    """
    hard: Mask = (
        known.has_review_answer & ~known.confirmed & (known.labels == SPAM) & (known.score_before > -UNSURE)
    )
    return hard & (rare_class(known) != SPAM)


def weak_weights(dataset: Dataset, line: Calibration) -> Floats:
    """(2,): what a hint of each class adds to a score.

    A provider reads the same text as the model. The more hints the model has learned from, the more of what
    a folder says is in the clues' weights already, and would count twice.
    """
    unlearned = _HALF_LEARNED_AT / (_HALF_LEARNED_AT + _fewest_weak(dataset))
    return (_HINT_SHARE + (1 - _HINT_SHARE) * unlearned) * line.weak_evidence


def _fewest_weak(dataset: Dataset) -> int:
    counts: Ints = np.bincount(dataset.classes[dataset.weak], minlength=2)
    return int(counts.min())
