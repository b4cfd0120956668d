"""NumPy array type aliases, class constants, and small numeric and sampling functions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Int64s = NDArray[np.int64]
Ids = Int64s | Sequence[int]
Keys = NDArray[np.uint32]
Mask = NDArray[np.bool_]

UNLABELLED, HAM, SPAM = -1, 0, 1


def require_finite(name: str, values: Floats) -> None:
    """Raise `FloatingPointError` if `values` contains NaN or infinity. `name` identifies it in the error."""
    if count := np.count_nonzero(~np.isfinite(values)):
        raise FloatingPointError(f"Training produced non-finite {name}: {count} of {values.size} values")


def apply_sigmoid(scores: Floats) -> Floats:
    """Return the probabilities for the log-odds `scores`, in the same shape."""
    # scipy.special.expit is slow to import and would add a Fortran runtime to the stand-alone app.
    with np.errstate(over="ignore"):
        probabilities: Floats = 1 / (1 + np.exp(-scores))
    return probabilities


def compute_probability(score: float) -> float:
    """Return the probability for the log-odds `score`. This is `apply_sigmoid` for a scalar."""
    odds = math.exp(-abs(score))
    return 1 / (1 + odds) if score >= 0 else odds / (1 + odds)


def standardize_values(values: Floats) -> Floats:
    """Return `values` scaled to mean 0 and variance 1, or zeros if they are all equal."""
    return (values - values.mean()) / (float(values.std()) or 1.0) if len(values) else values


def hash_integers(integers: Ints) -> Ints:
    """Return a deterministic 31-bit hash of each of `integers`, in the same shape.

    Sampling by hash keeps a sample stable as the library grows.
    """
    # The multipliers are those of the SplitMix64 generator.
    mixed = (integers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes: Ints = (mixed >> np.uint64(33)).astype(np.int64)
    return hashes


def find_smallest_indices(values: Floats | Ints, count: int) -> Ints:
    """Return the indices of the `count` smallest `values`, shape (n,), in ascending order of value."""
    indices = np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
    return indices[np.lexsort((indices, values[indices]))]


def sample_rows(rows: Ints, max_count: int) -> Ints:
    """Return a deterministic sample of at most `max_count` of the sorted `rows`, in ascending order."""
    return (
        rows
        if len(rows) <= max_count
        else np.sort(rows[find_smallest_indices(hash_integers(rows), max_count)])
    )
