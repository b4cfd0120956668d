"""Says when Review has done its work.

The close calls are made from the history of answers, which new mail does not change. What depends on the
latest model has room to spare by then, so that a few new messages do not take "done" back.
"""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import HAM, SPAM
from nbdesk.core.enums import FolderHint, LabelOrigin
from nbdesk.ml.active_learning.mispredictions import RECENT, is_easy, recent_surprises
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.evaluation.mailbox_error import chances_wrong, estimate_error_rate
from nbdesk.ml.evaluation.report import Estimate
from nbdesk.ml.models.spam_model import SpamModel

_USUAL_ANSWERS, _FEWEST_ANSWERS = 160, 50
"""What it took in trials: from nothing, and with a head start from folders or imported labels."""
_HEAD_START = 200
"""Hints or imported labels of each class."""
_MOST_SURPRISES, _MOST_MISSED = 0.03, 0.08
"""Shares of a class. They leave a margin below the tenth that may be missed. Chosen by trial."""


@dataclass(frozen=True, slots=True)
class Assessment:
    wrong: Estimate | None
    """The share of all mail on the wrong side, or None while there is no telling."""
    to_go: int
    """Roughly how many more answers it will take; 0 when done."""

    @property
    def is_done(self) -> bool:
        return not self.to_go


def assess_progress(model: SpamModel | None, known: Supervision) -> Assessment:
    wrong, answers = (
        estimate_error_rate(model, known),
        np.flatnonzero(known.is_labelled_by(LabelOrigin.PERSON)),
    )
    left = int(np.sum((known.labels < 0) & (known.hints != FolderHint.SENT)))
    needed = _FEWEST_ANSWERS if is_easy(known) or _has_head_start(known) else _USUAL_ANSWERS
    given = len(answers) + int(known.confirmed[answers].sum())
    to_go = min(needed, len(known.labels) // 3) - given
    if model is None or (model.is_calibrated and wrong is None) or not _each_is_found(model, known):
        to_go = max(to_go, RECENT // 2)
    return Assessment(wrong, min(max(to_go, 0), left))


def _has_head_start(known: Supervision) -> bool:
    classes = np.where(known.is_labelled_by(LabelOrigin.IMPORT), known.labels, known.weak_labels)
    return all(np.sum(classes == each) >= _HEAD_START for each in (HAM, SPAM))


def _each_is_found(model: SpamModel, known: Supervision) -> bool:
    surprises = recent_surprises(known)
    sides = np.where(known.labels >= 0, known.labels, model.scores > 0)
    found = np.bincount(sides, minlength=2)
    chances = (
        chances_wrong(model, known) * ~known.has_strong_label if model.is_calibrated else np.zeros(len(sides))
    )
    missed = np.bincount(1 - sides, chances, minlength=2)
    return bool(np.all(surprises <= _MOST_SURPRISES * found) and np.all(missed <= _MOST_MISSED * found))
