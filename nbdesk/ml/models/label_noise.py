"""Finds labels that are probably wrong."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, Ints
from nbdesk.core.enums import LabelOrigin
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.models.calibration import chance_of_slip
from nbdesk.ml.models.held_out_weights import HeldOutContributions
from nbdesk.ml.models.linear_weights import LinearModel
from nbdesk.ml.models.spam_model import SpamModel

_CONTRADICTED = 0.5
"""How far on the other side a held-out score must be. Chosen by trial."""
_HARD_CASE_CONTRADICTED = 3.5
"""The same for an answer about a message that the model was unsure of. Chosen by trial."""
UNSURE = 3.0
"""Scores nearer 0 than this are under 95% sure."""
_WORTH_ASKING = 0.5
"""The chance of a slip from which asking again teaches more than a new question does. Chosen by trial."""
_MOST_EXPLAINED = 300
"""Bounds the time of a training. As the person settles the most doubtful labels, the others move up."""


def find_suspected_label_errors(model: SpamModel, known: Supervision) -> Ints:
    """The rows of trusted labels that deserve a second look, the most doubtful first.

    Review asks where the model is unsure, and such a message often falls on the wrong side when its label
    is held out. That is no sign of a slip, so it takes more to doubt it.
    """
    rows = np.flatnonzero(known.has_trusted_label & ~known.confirmed)
    classes, group_of = known.labels[rows], known.groups[rows]
    against = np.nan_to_num((1 - 2.0 * classes) * model.held_out_scores[rows])
    was_hard = known.is_labelled_by(LabelOrigin.PERSON)[rows] & (np.abs(known.score_before[rows]) < UNSURE)
    against -= np.where(was_hard, _HARD_CASE_CONTRADICTED, _CONTRADICTED)
    spam, ham = (
        np.bincount(
            known.groups[known.has_trusted_label & (known.labels == each)], minlength=len(known.groups)
        )
        for each in (SPAM, HAM)
    )
    same = np.where(classes == SPAM, spam[group_of], ham[group_of])
    other = (spam + ham)[group_of] - same
    # Where look-alikes are labelled both ways, the smaller side is the suspect; in a tie, both are.
    outvoted = other >= same
    doubt = against + np.where(other > 0, np.log(np.maximum(other, 1) / same), 0) + outvoted
    listed = np.flatnonzero((against > 0) | outvoted)
    ordered: Ints = rows[listed[np.argsort(-doubt[listed], kind="stable")]]
    return ordered


def find_answers_to_recheck(model: SpamModel, known: Supervision) -> Ints:
    """The rows of the person's answers that are worth asking about again, the likeliest slip first."""
    rows = np.flatnonzero(known.is_labelled_by(LabelOrigin.PERSON) & ~known.confirmed)
    if not model.is_calibrated:
        return rows[:0]
    chances: Floats = chance_of_slip(model.held_out_scores[rows], known.labels[rows], model.label_error_rate)
    return rows[np.argsort(-chances, kind="stable")[: np.sum(chances > _WORTH_ASKING)]]


def with_doubts_explained(
    model: SpamModel,
    matrix: FeatureMatrix,
    known: Supervision,
    folds: Ints,
    without: Callable[[int], LinearModel],
) -> SpamModel:
    """`folds` is (messages,): the fold that each was held out with, or -1. `without` gives a fold's model."""
    rows = np.union1d(
        *(
            listed(model, known)[:_MOST_EXPLAINED]
            for listed in (find_suspected_label_errors, find_answers_to_recheck)
        )
    )
    rows = rows[folds[rows] >= 0]
    models = {fold: without(fold) for fold in np.unique(folds[rows]).tolist()}
    return replace(
        model, held_out_weights=HeldOutContributions.from_models(matrix, rows, lambda row: models[folds[row]])
    )
