"""The SVM of NB-SVM: a squared hinge loss, with a Gaussian prior centred on the naive Bayes weights."""

import numpy as np

from nbdesk.core.arrays import Floats, require_finite
from nbdesk.ml.data.feature_matrix import Sparse, build_csr

_STEPS = 10
"""Of conjugate gradients. Chosen by trial, as a balance of accuracy and time."""
_INTERCEPT_VARIANCE = np.float32(0.01)
"""Small, since the labels' balance of classes says little about the mailbox's. Calibration sets the shift."""
_TOLERANCE = np.finfo(np.float32).eps
"""A model has converged when the kernel's Rayleigh quotient at its dual residual is below this."""


def correct(
    values: Sparse, base: Floats, variance: Floats, signs: Floats, costs: Floats, steps: int = _STEPS
) -> tuple[Floats, Floats]:
    """The weights, (clues, models), and intercepts of several linear models of the same messages.

    Each minimises sum of (weight - base)² / variance + sum of cost x max(0, 1 - sign x score)².
    `values` is (messages, clues), `base` and `variance` are (clues, models), `signs` is (messages, 1)
    and `costs` is (messages, models).
    """
    holders = np.bincount(values.indices, minlength=values.shape[1])
    squares = build_csr(values.data**2, values.indices, values.indptr, values.shape[1])
    # Scaled so that costs mean the same whatever the number and strength of the clues.
    in_training = costs > 0
    sizes = ((squares @ variance) * in_training).sum(axis=0) / np.maximum(
        in_training.sum(axis=0, dtype=np.float32), 1
    )
    variance = variance / np.maximum(sizes, 1e-9)
    # A clue that one message holds adds only to that message's diagonal entry of the kernel. Most do.
    own = squares @ (variance * (holders == 1)[:, None])
    shared = np.flatnonzero(holders > 1)
    shares = _descend(values[:, shared], variance[shared], own, values @ base, signs, costs, steps)
    require_finite("dual coefficients", shares)
    return base + variance * (values.T @ shares), _INTERCEPT_VARIANCE * shares.sum(axis=0)


def _descend(
    values: Sparse, variance: Floats, own: Floats, scores: Floats, signs: Floats, costs: Floats, steps: int
) -> Floats:
    """The dual coefficients, (messages, models), by Polak-Ribière conjugate gradients with a line search."""
    by_clue = values.T
    shares, direction, moved, last = (np.zeros_like(costs) for _ in range(4))
    last_size = np.ones(costs.shape[1], np.float32)
    for _ in range(steps):
        slope = costs * signs * np.maximum(1 - signs * scores, 0) - shares
        effect = (
            values @ (variance * (by_clue @ slope)) + own * slope + _INTERCEPT_VARIANCE * slope.sum(axis=0)
        )
        size = (slope * effect).sum(axis=0)
        # With few distinct rows the kernel has a low rank and converges in a step or two. From then on
        # `size` and the curvature are rounding errors of either sign, and dividing by them overflows.
        is_active = size > _TOLERANCE * (slope**2).sum(axis=0)
        keep = np.maximum(_divide_if_positive(((slope - last) * effect).sum(axis=0), last_size), 0)
        last, last_size = slope, size * is_active
        direction, moved = is_active * (slope + keep * direction), is_active * (effect + keep * moved)
        step = np.zeros_like(keep)
        for _ in range(3):
            short = np.maximum(1 - signs * (scores + step * moved), 0)
            gain = ((costs * signs * short - shares - step * direction) * moved).sum(axis=0)
            step += _divide_if_positive(gain, ((direction + costs * (short > 0) * moved) * moved).sum(axis=0))
        shares += step * direction
        scores = scores + step * moved
    return shares


def _divide_if_positive(numerators: Floats, denominators: Floats) -> Floats:
    """Return the elementwise quotient, or 0 where the denominator is not positive."""
    return np.divide(numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0)
