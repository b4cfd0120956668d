"""Thresholding of scores into ham, unsure and spam verdicts."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nbdesk.core.enums import Verdict


def compute_verdicts(scores: ArrayLike, cutoffs: tuple[float, float]) -> NDArray[np.int8]:
    """Return the `Verdict` of each of `scores` under the (ham, spam) `cutoffs`. NaN (no score) gives NONE."""
    scores, (ham_cutoff, spam_cutoff) = np.asarray(scores), cutoffs
    verdicts = np.full(scores.shape, Verdict.UNSURE, np.int8)
    verdicts[scores < ham_cutoff] = Verdict.HAM
    verdicts[scores > spam_cutoff] = Verdict.SPAM
    verdicts[np.isnan(scores)] = Verdict.NONE
    return verdicts
