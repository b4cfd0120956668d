"""What the model makes of mail without a label, for self-training."""

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, Ints
from nbdesk.ml.data.feature_matrix import build_csr
from nbdesk.ml.models.nbsvm.dataset import Dataset
from nbdesk.ml.models.nbsvm.fit import Fit

_WEIGHT = 0.3
"""The most that a pseudo-label counts for, beside a label. Chosen by trial."""
_SHARPNESS = 1.5
"""How quickly that weight is reached, in standard deviations of the scores. Chosen by trial."""
_ACCEPTED_PULL = 0.3
"""How far an accepted label tilts its pseudo-label. More would lock in the mistakes that were accepted."""
_SAME_KIND = 0.25
"""The cosine similarity, from clues that no label holds, at which two messages are of a kind. By trial."""
_SMALL_KIND = 2
"""The size up to which a kind keeps its full weight. One of 20 counts for a fiftieth of a message in all."""
_MOST_COMPARED = 1500
"""Bounds the time of finding kinds. One that is large enough to matter has members in such a sample."""


def pseudo_labels(dataset: Dataset, fit: Fit, boundary: float, accepted: Ints) -> Floats:
    """(others, MODELS): how much of a spam (+) or a ham (-) each counts as. `accepted` is their labels.

    Self-training tends to feed the larger class until it swallows the smaller. So scores are measured from
    the `boundary` that held-out labels give, and a message near it counts for next to nothing.
    """
    scores = dataset.others.values @ fit.weights + fit.starts
    leanings = _SHARPNESS * (scores - boundary) / max(float(scores[:, -1].std()), 0.02)
    leanings += (_ACCEPTED_PULL * ((accepted == SPAM) * 1.0 - (accepted == HAM)))[:, None]
    weights = _WEIGHT * np.tanh(leanings)
    # A kind of mail that no label speaks for fades out, or its members would confirm each other as spam.
    suspects = np.flatnonzero((leanings[:, -1] > 0) & (accepted != SPAM))
    weights[suspects] *= np.minimum(_SMALL_KIND / _kind_sizes(dataset, suspects), 1)[:, None] ** 3
    return np.asarray(weights)


def _kind_sizes(dataset: Dataset, rows: Ints) -> Floats:
    """(rows,): how many of these others are like each through clues that no labelled message holds."""
    values, rarity = dataset.others.values[rows], dataset.rarity[:, 0]
    weighted = build_csr(rarity[values.indices], values.indices, values.indptr, len(rarity))
    lengths = np.sqrt(weighted.power(2).sum(axis=1))
    weighted.data /= np.repeat(lengths, np.diff(values.indptr))
    unknown = weighted[:, np.bincount(dataset.labelled.values.indices, minlength=len(rarity)) == 0]
    step = len(rows) // _MOST_COMPARED + 1
    return np.asarray(np.maximum(step * (unknown @ unknown[::step].T > _SAME_KIND).sum(axis=1), 1))
