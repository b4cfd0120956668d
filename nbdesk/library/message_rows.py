"""The ids, dates and locations of a library's messages, as arrays."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nbdesk.core.arrays import Ids, Int64s, Mask
from nbdesk.records.sources import Source
from nbdesk.records.tables import LocationTable, MessageTable


@dataclass(frozen=True, eq=False)
class MessageRows:
    """All messages and their locations. A message's row is its index in the sorted `ids`."""

    messages: MessageTable = field(default_factory=MessageTable.create_empty)
    locations: LocationTable = field(default_factory=LocationTable.create_empty)
    message_revision: int = 0
    """Incremented when messages are deleted or rewritten."""
    location_revision: int = 0
    """Incremented when existing locations, read flags or moves change."""
    _source_message_counts: dict[int, int] = field(default_factory=dict, init=False)

    @property
    def ids(self) -> Int64s:
        return self.messages.ids

    @cached_property
    def rows_newest_first(self) -> Int64s:
        """All rows by descending date, with undated messages last."""
        return np.argsort(-self.messages.dates, kind="stable")

    @cached_property
    def folder_message_counts(self) -> dict[int, int]:
        """The number of messages that each folder currently contains, by folder id."""
        return dict(enumerate(np.bincount(self.locations.folder_ids[~self.locations.is_deleted]).tolist()))

    def count_source_messages(self, source: Source) -> int:
        """Return the number of messages in `source`, including those deleted from its folders."""
        if source.id not in self._source_message_counts:
            self._source_message_counts[source.id] = int(self.mask_in_folders(source.folders).sum())
        return self._source_message_counts[source.id]

    def find_row(self, message_id: int) -> int | None:
        """Return the row of `message_id`, or None if it is not in the library."""
        row = int(np.searchsorted(self.ids, message_id))
        return row if row < len(self.ids) and self.ids[row] == message_id else None

    def mask_ids(self, ids: Ids) -> Mask:
        """Return a mask of the rows of `ids`. Ids that are not in the library are ignored."""
        sorted_ids, mask = np.sort(np.asarray(ids, np.int64)), np.zeros(len(self.ids), np.bool_)
        if len(mask):
            rows = np.searchsorted(self.ids[:-1], sorted_ids)
            mask[rows[self.ids[rows] == sorted_ids]] = True
        return mask

    def mask_present_in_folders(self, folder_ids: Collection[int]) -> Mask:
        """Return a mask of the messages that are currently in `folder_ids`."""
        return self.mask_ids(
            self.locations.message_ids[
                np.isin(self.locations.folder_ids, list(folder_ids)) & ~self.locations.is_deleted
            ]
        )

    def mask_in_folders(self, folder_ids: Collection[int]) -> Mask:
        """Return a mask of the messages that are in `folder_ids` or were deleted from them."""
        return self.mask_ids(self.locations.message_ids[np.isin(self.locations.folder_ids, list(folder_ids))])
