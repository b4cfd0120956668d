"""Which Authentication-Results were written by the person's own provider.

A sender can write any. The provider's are known by the id that tops most of the mail which it delivered.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Ints, Mask
from nbdesk.phishing.checks import AuthenticationOutcome
from nbdesk.phishing.keys import Pairs, is_among, pairs_of

_FEWEST_MESSAGES = 3
# An account, or a year, can have a server of its own. More is asked there, or a few forgeries would do.
_FEWEST_IN_SOURCE, _FEWEST_IN_YEAR = 5, 50
_DAYS_A_YEAR = 365


def _no_pairs() -> Pairs:
    return np.empty(0, np.uint64)


@dataclass(frozen=True, eq=False)
class TrustedServers:
    """Each array is ascending."""

    receivers: Pairs = field(default_factory=_no_pairs)
    """Those that have delivered enough mail to tell."""
    trusted: Pairs = field(default_factory=_no_pairs)
    """A receiver with the id of its own server."""
    one_header_a_check: Pairs = field(default_factory=_no_pairs)
    """The ids of the servers that do so."""

    def get_outcomes(self, rows: NDArray[np.void]) -> NDArray[np.uint8]:
        """The `AuthenticationOutcome` of each message's checks, as far as they count."""
        receiver, server = rows["receiver"], rows["server"]
        is_new = ~is_among(receiver, self.receivers)
        is_trusted = is_among(pairs_of(receiver, server), self.trusted)
        is_trusted |= is_new & np.isin(server, self.trusted.astype(np.uint32))
        in_full = is_among(server, self.one_header_a_check) | ~is_trusted
        outcomes = np.where(in_full, rows["outcome"], rows["first_outcome"])
        # No forger reports a failure against himself, so that needs less proof than a pass.
        is_plausible = (server == receiver) | (is_new & ((receiver != 0) | (len(self.trusted) == 0)))
        counts = is_trusted | (is_plausible & (outcomes >= AuthenticationOutcome.FAILED))
        return np.where(counts, outcomes, np.uint8(AuthenticationOutcome.UNCHECKED))


def _in_majority(groups: Pairs, values: NDArray[np.generic], fewest: int) -> Mask:
    """Which messages have the value that most of their group has."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    _, pair, alike = np.unique(pairs_of(group, values), return_inverse=True, return_counts=True)
    mask: Mask = (2 * alike[pair] > sizes[group]) & (alike[pair] >= fewest)
    return mask


def servers_of(rows: NDArray[np.void], sources: Ints) -> TrustedServers:
    """From received messages, and the id of a source of each."""
    receiver, server = rows["receiver"].astype(np.uint64), rows["server"].astype(np.uint64)
    is_usual = _in_majority(receiver, server, _FEWEST_MESSAGES)
    is_usual |= _in_majority(pairs_of(receiver, sources), server, _FEWEST_IN_SOURCE)
    is_usual |= _in_majority(pairs_of(receiver, rows["day"] // _DAYS_A_YEAR), server, _FEWEST_IN_YEAR)
    is_usual &= server != 0
    has_several = rows["has_several_reports"][is_usual]
    is_split = has_several & _in_majority(server[is_usual], has_several, 1)
    receivers, delivered = np.unique(receiver, return_counts=True)
    return TrustedServers(
        receivers[delivered >= _FEWEST_MESSAGES],
        np.unique(pairs_of(receiver, server)[is_usual]),
        np.unique(server[is_usual][is_split]),
    )
