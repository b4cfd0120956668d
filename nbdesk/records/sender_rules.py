"""Matching of addresses against sender rules. A rule's `sender` is an address or a domain."""

from collections.abc import Iterable
from typing import NamedTuple, Self


class SenderPattern(NamedTuple):
    """What a rule matches. `matches` tests one address, and storage builds its query from the same fields."""

    addresses: tuple[str, ...]
    suffixes: tuple[str, ...]

    @classmethod
    def from_sender(cls, sender: str) -> Self:
        """Return the pattern for `sender`.

        An address matches itself, and a domain matches its addresses and those of its subdomains.
        """
        return cls((sender,), ()) if "@" in sender else cls((), (f"@{sender}", f".{sender}"))

    def matches(self, address: str) -> bool:
        return address in self.addresses or address.endswith(self.suffixes)


def sort_by_precedence(senders: Iterable[str]) -> list[str]:
    """Return `senders` with the most specific last."""
    return sorted(senders, key=lambda sender: ("@" in sender, len(sender)))


def find_deciding_sender(senders: Iterable[str], address: str) -> str | None:
    """Return the most specific of `senders` that matches `address`, or None."""
    matches = sort_by_precedence(
        sender for sender in senders if SenderPattern.from_sender(sender).matches(address)
    )
    return matches[-1] if matches else None
