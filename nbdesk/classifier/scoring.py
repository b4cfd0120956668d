"""The one function that composes final scores, for a single message and for a whole library alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nbdesk.core.arrays import Mask
from nbdesk.core.enums import Label

WARNING_WEIGHT = 2.0
"""The log-odds that each kind of warning adds, up to the limit in `_apply_warnings`."""
MIN_WARNED_SCORE = -0.4
"""40% spam, which is unsure under every caution level."""
RULE_SCORE = 20.0
"""The magnitude of a score that a sender rule decides. It is beyond the cut-offs of every caution level."""


class ComposedScores(NamedTuple):
    """Each array has one value per message."""

    warned_scores: NDArray[np.float64]
    """The scores after warnings and before sender rules."""
    final_scores: NDArray[np.float64]
    is_ruled: Mask
    """A sender rule decided the final score."""


def compose_scores(
    model_scores: ArrayLike, warning_counts: ArrayLike, rule_labels: ArrayLike, cutoffs: tuple[float, float]
) -> ComposedScores:
    """Apply warnings, and then sender rules, to `model_scores`. The arguments are one-dimensional.

    `model_scores` are log-odds of spam, including the folder's and the correspondent's weights, or NaN.
    `warning_counts` has each message's number of kinds of warning, or 0 if it is labelled ham.
    `rule_labels` has the label of each message's most specific rule, or NONE. A ham rule yields to a warning.
    """
    warned_scores, counts = np.array(model_scores, np.float64), np.asarray(warning_counts)
    is_warned, labels = counts > 0, np.asarray(rule_labels)
    warned_scores[is_warned] = _apply_warnings(warned_scores[is_warned], counts[is_warned], cutoffs[1])
    is_spam, is_ham = labels == Label.SPAM.value, (labels == Label.HAM.value) & ~is_warned
    final_scores = warned_scores.copy()
    np.maximum(final_scores, RULE_SCORE, out=final_scores, where=is_spam)
    np.minimum(final_scores, -RULE_SCORE, out=final_scores, where=is_ham)
    return ComposedScores(warned_scores, final_scores, is_spam | is_ham)


def _apply_warnings(
    scores: NDArray[np.float64], counts: ArrayLike, spam_cutoff: float
) -> NDArray[np.float64]:
    """Raise `scores` out of ham, but at most halfway to 0 or to `spam_cutoff`, so never into spam."""
    limits = np.select([scores <= 0, scores <= spam_cutoff], [0.0, spam_cutoff], np.inf)
    raised_scores = np.minimum(scores + WARNING_WEIGHT * np.asarray(counts), (scores + limits) / 2)
    return np.asarray(np.maximum(raised_scores, MIN_WARNED_SCORE))
