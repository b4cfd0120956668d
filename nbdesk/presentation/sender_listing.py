"""Display text for senders, and sorting and filtering by that text."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.enums import Label
from nbdesk.services.senders.sender_summaries import (
    CORRESPONDENT,
    MAILING_LIST,
    NEWSLETTER,
    NOTIFICATION_SENDER,
    ORDINARY_SENDER,
    SenderSummaries,
)

SenderSortKey = Literal["name", "kind", "messages", "size", "opened", "latest"]

SENDER_TYPE_NAMES = {
    ORDINARY_SENDER: "",
    NOTIFICATION_SENDER: "Notices",
    CORRESPONDENT: "You write to them",
    NEWSLETTER: "Newsletter",
    MAILING_LIST: "Mailing list",
    Label.SPAM: "Spam",
}


def format_size(size: int) -> str:
    """Format `size` in bytes. Return "" for 0, which means that it is unknown."""
    if size >= 999_500_000:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 999_500 else f"{max(size / 1e3, 1):.0f} kB" if size else ""


class SenderListing(SenderSummaries):
    """`SenderSummaries` with the display names of their sender types."""

    @cached_property
    def type_names(self) -> Mapping[int, str]:
        return {**SENDER_TYPE_NAMES, **self.snapshot.contents.categories}

    def get_type_name(self, sender_index: int) -> str:
        """Return the display name of the type of `sender_index`."""
        return self.type_names[int(self.sender_types[sender_index])]

    @cached_property
    def _search_texts(self) -> list[str]:
        texts = zip(self._grouping.names, self.keys, self.addresses, self.sender_types.tolist(), strict=True)
        return [
            f"{name} {key} {address} {self.type_names[sender_type]}".casefold()
            for name, key, address, sender_type in texts
        ]

    def list_senders(
        self, sort_key: SenderSortKey = "messages", descending: bool = True, query: str = ""
    ) -> list[int]:
        """Return the indices of the senders that match every word of `query`.

        They are sorted by `sort_key`, then by message count.
        """
        sender_indices = np.argsort(-self.message_counts, kind="stable")
        if sort_key == "name" or sort_key == "kind":
            get_text = (
                self.get_display_name
                if sort_key == "name"
                else lambda sender_index: self.get_type_name(sender_index) or "~"
            )
            matches = sorted(
                sender_indices.tolist(),
                key=lambda sender_index: get_text(sender_index).casefold(),
                reverse=descending,
            )
        else:
            columns: dict[str, NDArray[Any]] = {
                "messages": self.message_counts,
                "size": self.total_bytes,
                "opened": self.read_fractions,
                "latest": self.latest_dates,
            }
            values = columns[sort_key][sender_indices]
            matches = sender_indices[np.argsort(-values if descending else values, kind="stable")].tolist()
        for word in query.casefold().split():
            matches = [sender_index for sender_index in matches if word in self._search_texts[sender_index]]
        return matches
