"""Statistics and sender types of received messages, aggregated by sender or mailing list."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Ids, Int64s, Mask
from nbdesk.core.enums import FIRST_CATEGORY_ID, FolderRole, Label
from nbdesk.features.addresses import hash_address
from nbdesk.library.library import Library
from nbdesk.library.message_folders import MessageFolders
from nbdesk.library.parser_pool import message_metadata
from nbdesk.library.snapshot import Snapshot
from nbdesk.mail.headers import make_sender_key, strip_subaddress
from nbdesk.storage import messages
from nbdesk.storage.messages import READ_STATUS_UNKNOWN

ORDINARY_SENDER, NOTIFICATION_SENDER, CORRESPONDENT, NEWSLETTER, MAILING_LIST = range(-1, -6, -1)
"""A sender type is one of these, `Label.SPAM` or a category id."""
MIN_LIST_AUTHOR_COUNT = 4
"""A list with this many authors is a discussion list, even if it has no posting address."""
MIN_LIST_HAM_FRACTION = 0.1
"""A mailing list with this fraction of non-spam is a legitimate one that spammers post to."""
READ_CHUNK_SIZE = 25_000
"""Decoding holds the GIL, so messages are read in chunks that are too short to block the GUI thread."""


@dataclass(frozen=True, eq=False)
class _SenderGrouping:
    """The per-message and per-sender data that does not depend on labels or on the model."""

    sender_indices: Int64s
    """For each message, its sender's index in `keys`, or -1."""
    is_counted: Mask
    """Mask of the received messages that have a sender and are not deleted."""
    sizes: Int64s
    flags: Int64s
    read_flags: Int64s
    keys: Sequence[str]
    names: Sequence[str]
    addresses: Sequence[str]
    """For each sender, the address of its latest message, which `names` also comes from."""
    address_keys: Int64s
    """Shape (2, senders): the hash of each key, without and with the latest address's tag."""
    author_counts: Int64s
    """For each sender, the number of distinct From addresses."""
    is_list: Mask
    """For each sender, whether it is a discussion list as opposed to a newsletter."""


def _find_latest_rows(
    message_folders: MessageFolders, sender_indices: Int64s, mask: Mask, sender_count: int
) -> Int64s:
    """Return, for each sender, the row of its latest message in `mask`, or -1."""
    rows = message_folders.message_rows.rows_newest_first[
        mask[message_folders.message_rows.rows_newest_first]
    ]
    first_indices = np.full(sender_count, len(rows))
    np.minimum.at(first_indices, sender_indices[rows], np.arange(len(rows)))
    latest_rows: Int64s = np.append(rows, -1)[first_indices]
    return latest_rows


@lru_cache(maxsize=1)
def _group_by_sender(library: Library, message_folders: MessageFolders) -> _SenderGrouping:
    """Group the messages of `message_folders` by sender key."""
    ids, columns = (
        message_folders.message_rows.ids,
        np.zeros((6, len(message_folders.message_rows.ids)), np.int64),
    )
    # Each distinct text gets an id. A message that was removed meanwhile keeps 0, which means no sender.
    text_ids_by_text: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    for start in range(0, len(ids), READ_CHUNK_SIZE):
        first_id, last_id = ids[start : start + READ_CHUNK_SIZE][[0, -1]].tolist()
        with library.read() as connection:
            chunk_ids, addresses, list_ids, *metadata_columns = messages.read_sender_columns(
                connection, first_id, last_id
            )
        texts = (
            map(make_sender_key, addresses, list_ids, strict=True),
            addresses,
            map(strip_subaddress, addresses),
        )
        columns[:, np.searchsorted(ids, chunk_ids)] = [
            *([text_ids_by_text[text] for text in text_column] for text_column in texts),
            *metadata_columns,
        ]
    key_ids, address_ids, untagged_address_ids, sizes, flags, read_flags = columns
    is_received = ~message_folders.is_outgoing & (key_ids > 0)
    is_counted = is_received & (message_folders.folder_ids > 0)
    present_key_ids = np.flatnonzero(np.bincount(key_ids[is_counted]))
    sender_index_by_key_id = np.full(len(text_ids_by_text), -1)
    sender_index_by_key_id[present_key_ids] = np.arange(len(present_key_ids))
    sender_indices = np.where(is_received, sender_index_by_key_id[key_ids], -1)
    latest_rows = _find_latest_rows(message_folders, sender_indices, is_counted, len(present_key_ids))
    with library.read() as connection:
        names_by_id = messages.read_sender_names(connection, ids[latest_rows])
    text_by_id = np.array(list(text_ids_by_text), object)
    keys, addresses = text_by_id[present_key_ids].tolist(), text_by_id[address_ids[latest_rows]].tolist()
    names_and_titles = (names_by_id.get(message_id, ("", "")) for message_id in ids[latest_rows].tolist())

    def count_distinct(text_ids: Int64s) -> Int64s:
        distinct = np.unique(sender_indices[is_counted] * len(text_ids_by_text) + text_ids[is_counted])
        return np.bincount(distinct // len(text_ids_by_text), minlength=len(keys))

    author_counts = count_distinct(address_ids)
    is_list = (flags[latest_rows] & message_metadata.DISCUSSION_FLAG > 0) | (
        count_distinct(untagged_address_ids) >= MIN_LIST_AUTHOR_COUNT
    )
    names = [
        title if is_discussion else name
        for (name, title), is_discussion in zip(names_and_titles, is_list.tolist(), strict=True)
    ]
    exact_keys = [
        latest_address if strip_subaddress(latest_address) == group_key else group_key
        for group_key, latest_address in zip(keys, addresses, strict=True)
    ]
    address_keys = np.array([list(map(hash_address, texts)) for texts in (keys, exact_keys)], np.int64)
    return _SenderGrouping(
        sender_indices,
        is_counted,
        sizes,
        flags,
        read_flags,
        keys,
        names,
        addresses,
        address_keys,
        author_counts,
        is_list,
    )


class SenderSummaries:
    """Per-sender statistics, excluding outgoing and deleted messages.

    A sender index is an index into `keys` and into each array.
    """

    def __init__(self, library: Library, snapshot: Snapshot) -> None:
        self.snapshot, message_folders = snapshot, snapshot.message_folders
        self._grouping = grouping = _group_by_sender(library, message_folders)
        self.keys, self.addresses = grouping.keys, grouping.addresses
        self.message_counts = self._sum_by_sender(grouping.is_counted)
        self.total_bytes = self._sum_by_sender(grouping.sizes)
        self.latest_dates: Int64s = snapshot.message_rows.messages.dates[
            self._find_latest_counted_rows(grouping.is_counted)
        ]
        self._inbox_mask = snapshot.message_rows.mask_present_in_folders(
            message_folders.find_folder_ids(FolderRole.INBOX)
        )
        self.inbox_counts, self.inbox_message_count = (
            self._sum_by_sender(self._inbox_mask),
            int(self._inbox_mask.sum()),
        )
        recorded_counts = self._sum_by_sender(grouping.read_flags != READ_STATUS_UNKNOWN)
        self.read_fractions = self._sum_by_sender(grouping.read_flags > 0) / np.where(
            recorded_counts, recorded_counts, np.nan
        )
        """The fraction read of the messages whose read status is known, or NaN if there are none."""
        self.is_list = grouping.is_list
        self.is_bulk = self._has_majority(grouping.flags & message_metadata.BULK_FLAG > 0)
        self.sender_types = self._classify_senders()
        self.is_complete = bool(grouping.sizes[grouping.is_counted].all())
        """False while message sizes and flags are still being computed after an upgrade."""

    def _sum_by_sender(self, values: NDArray[Any]) -> Int64s:
        grouping = self._grouping
        return np.bincount(
            grouping.sender_indices[grouping.is_counted], values[grouping.is_counted], len(self.keys)
        ).astype(np.int64)

    def _has_majority(self, mask: Mask) -> Mask:
        """Return, for each sender, whether more than half of its messages are in `mask`."""
        return 2 * self._sum_by_sender(mask) > self.message_counts

    def _find_latest_counted_rows(self, mask: Mask) -> Int64s:
        grouping = self._grouping
        return _find_latest_rows(
            self.snapshot.message_folders, grouping.sender_indices, mask & grouping.is_counted, len(self.keys)
        )

    def _classify_senders(self) -> Int64s:
        """Return each sender's type. If several types match, the last in `masks_by_type` takes precedence."""
        snapshot, grouping = self.snapshot, self._grouping
        category_ids = np.where(
            snapshot.labels.label >= FIRST_CATEGORY_ID, snapshot.labels.label, snapshot.suggested_categories
        )
        is_unclassified = snapshot.is_unlabelled & np.isnan(snapshot.scores)
        is_spam = snapshot.is_presumed_spam | (is_unclassified & snapshot.message_folders.is_in_junk)
        is_legitimate_list = self.is_list & (
            self._sum_by_sender(~is_spam)
            >= np.maximum(MIN_LIST_AUTHOR_COUNT, MIN_LIST_HAM_FRACTION * self.message_counts)
        )
        masks_by_type = {
            NOTIFICATION_SENDER: self._has_majority(grouping.flags & message_metadata.AUTOMATIC_FLAG > 0),
            CORRESPONDENT: np.isin(grouping.address_keys, snapshot.training_result.correspondents).any(
                axis=0
            ),
            NEWSLETTER: self.is_bulk,
            MAILING_LIST: self.is_list,
            **{
                category_id: self._has_majority(category_ids == category_id)
                for category_id in snapshot.contents.categories
            },
            Label.SPAM: self._has_majority(is_spam) & ~is_legitimate_list,
        }
        sender_types = np.full(len(self.keys), ORDINARY_SENDER)
        for sender_type, mask in masks_by_type.items():
            sender_types[mask] = sender_type
        return sender_types

    def get_display_name(self, sender_index: int) -> str:
        """Return the name of `sender_index`, or else its display address."""
        return self._grouping.names[sender_index] or self.get_display_address(sender_index)

    def get_display_address(self, sender_index: int) -> str:
        """Return a discussion list's key, or else the address: a newsletter's List-Id is often a number."""
        return (
            self.keys[sender_index]
            if self.is_list[sender_index]
            else self.addresses[sender_index] or self.keys[sender_index]
        )

    def get_rule_address(self, sender_index: int) -> str:
        """Return the address for a sender rule on `sender_index`.

        Return "" for a list or for several authors, since a rule would also cover their private messages.
        """
        has_single_author = self._grouping.author_counts[sender_index] == 1 and not self.is_list[sender_index]
        return self.addresses[sender_index] if has_single_author else ""

    def find_unsubscribe_message_ids(self, is_eligible: Mask) -> Int64s:
        """Return, for each sender, the id of its latest `is_eligible` message with an unsubscribe method.

        The id is 0 if there is none. Presumed spam is excluded, since it may forge the sender.
        """
        is_candidate = is_eligible & ~self.snapshot.is_presumed_spam
        rows = self._find_latest_counted_rows(
            is_candidate & (self._grouping.flags & message_metadata.UNSUBSCRIBE_FLAG > 0)
        )
        return np.where((rows >= 0) & (self.sender_types != Label.SPAM), self.snapshot.ids[rows], 0)

    def count_messages_since(self, times: Mapping[str, int]) -> Int64s:
        """Count each sender's messages, even deleted ones, after its Unix time in `times`, by sender key."""
        max_time, sender_indices = np.iinfo(np.int64).max, self._grouping.sender_indices
        start_times = np.array([*(times.get(key, max_time) for key in self.keys), max_time])
        return np.bincount(
            sender_indices[self.snapshot.message_rows.messages.dates > start_times[sender_indices]],
            minlength=len(self.keys),
        )

    def mask_messages(self, sender_indices: Ids) -> Mask:
        """Return a mask over the snapshot of the messages from `sender_indices`."""
        return self._grouping.is_counted & np.isin(self._grouping.sender_indices, sender_indices)

    def mask_inbox_messages(self, sender_indices: Ids) -> Mask:
        """Return a mask over the snapshot of the Inbox messages from `sender_indices`."""
        return self.mask_messages(sender_indices) & self._inbox_mask
