"""What a mailbox has shown of its senders."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Ints
from nbdesk.phishing.keys import Keys, places_of
from nbdesk.phishing.servers import TrustedServers

HISTORY = np.dtype(
    [
        ("wanted", "<i4"),  # Wanted messages that are not suspicious in themselves.
        ("days", "<i4"),  # The days on which those came. Being written to counts as SETTLED_DAYS.
        ("labelled", "<i4"),  # Messages that the person has labelled ham.
        ("confirmed", "<i4"),  # Messages that the provider confirmed, apart from spam.
        ("failed_days", "<i4"),  # The days with a message that it did not, and that came directly.
        ("failed_labelled", "<i4"),  # Such messages that the person has labelled ham.
    ]
)
ESTABLISHED_MESSAGES = 3
SETTLED_DAYS = 8
"""Mail that the person has kept from this many days is more than a few copies of a forgery."""


def _no_keys() -> Keys:
    return np.empty(0, np.uint32)


@dataclass(frozen=True, eq=False)
class KnownSenders:
    """Its arrays of keys are ascending."""

    servers: TrustedServers = field(default_factory=TrustedServers)
    parties: Keys = field(default_factory=_no_keys)
    """Addresses, sites and link routes. For a route, all mail but spam counts as wanted."""
    histories: NDArray[np.void] = field(default_factory=lambda: np.zeros(1, HISTORY))
    """One for each party, and then a blank one."""
    relays: Keys = field(default_factory=_no_keys)
    """The lists and forwarders that bring mail from several sites."""
    labelled: Keys = field(default_factory=_no_keys)
    """The fingerprints of the messages that the person has labelled ham."""
    terms: Keys = field(default_factory=_no_keys)
    """The index terms of the established senders."""
    term_owners: Ints = field(default_factory=_no_keys)
    """For each term, a position in `established`."""
    established_sites: Keys = field(default_factory=_no_keys)
    established_text: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))

    @cached_property
    def established(self) -> list[str]:
        """As `PhishingFacts.senders` holds them."""
        return self.established_text.tobytes().decode().split("\0")

    def history_of(self, parties: Keys) -> NDArray[np.void]:
        return self.histories.take(places_of(parties, self.parties))

    def to_arrays(self) -> dict[str, Any]:
        """Arrays by name, for saving."""
        arrays = ((one, part.name) for one in (self, self.servers) for part in fields(one))
        return {f"senders {name}": getattr(one, name) for one, name in arrays if name != "servers"}

    @classmethod
    def pop_from_arrays(cls, parts: dict[str, Any]) -> KnownSenders:
        """Removes what `to_arrays` gave."""

        def taken(kind: type[Any]) -> Mapping[str, Any]:
            return {
                one.name: parts.pop(f"senders {one.name}") for one in fields(kind) if one.name != "servers"
            }

        return cls(TrustedServers(**taken(TrustedServers)), **taken(cls))


def is_established(history: NDArray[np.void]) -> NDArray[np.bool_]:
    mask: NDArray[np.bool_] = (history["wanted"] >= ESTABLISHED_MESSAGES) | (history["days"] >= SETTLED_DAYS)
    return mask
