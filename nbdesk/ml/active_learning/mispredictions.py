"""How well the scores foretold the person's answers. A surprise had its score on the other side."""

import numpy as np

from nbdesk.core.arrays import Ints
from nbdesk.core.enums import LabelOrigin
from nbdesk.ml.active_learning.prevalence import rare_class
from nbdesk.ml.data.supervision import Supervision

RECENT = 40
"""The length of a run of answers in which surprises are counted."""
_FEW = 2


def _answers(known: Supervision) -> Ints:
    rows = np.flatnonzero(known.is_labelled_by(LabelOrigin.PERSON))
    return rows[np.argsort(known.answer_order[rows], kind="stable")]


def recent_surprises(known: Supervision) -> Ints:
    """(2,): by the class that the person answered."""
    rows = _answers(known)[-RECENT:]
    before, labels = known.score_before[rows], known.labels[rows]
    return np.bincount(labels[np.isfinite(before) & ((before > 0) != labels)], minlength=2)


def is_easy(known: Supervision) -> bool:
    """Whether some run of answers held few surprises. Where a class is rare, that shows nothing."""
    rows = _answers(known)
    before = known.score_before[rows]
    missed = np.append(0, np.cumsum(np.isnan(before) | ((before > 0) != known.labels[rows])))
    return bool(np.any(missed[RECENT:] - missed[:-RECENT] <= _FEW)) and rare_class(known) is None
