"""Looking up many hashed keys at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Ints, Mask

Keys = NDArray[np.uint32]
Pairs = NDArray[np.uint64]
_LOW_BITS = (1 << 18) - 1


def pairs_of(high: NDArray[Any], low: NDArray[Any]) -> Pairs:
    pairs: Pairs = high.astype(np.uint64) << np.uint64(32) | low.astype(np.uint64)
    return pairs


def places_of(keys: Ints, ascending: Ints) -> Ints:
    """Where each key first stands in the other array, or -1."""
    # Most keys are absent, and a table of the low bits says so ten times as fast as a search.
    possible = np.zeros(_LOW_BITS + 1, np.bool_)
    possible[ascending & _LOW_BITS] = True
    asked = np.flatnonzero(possible[keys & _LOW_BITS])
    found = np.searchsorted(ascending[:-1], keys[asked])
    places = np.full(len(keys), -1)
    places[asked] = np.where(ascending[found] == keys[asked], found, -1)
    return places


def is_among(keys: Ints, ascending: Ints) -> Mask:
    mask: Mask = places_of(keys, ascending) >= 0
    return mask
