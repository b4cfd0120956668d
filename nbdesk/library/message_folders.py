"""The folder of each message, and the weak label (`FolderHint`) that it implies."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Int64s, Mask
from nbdesk.core.enums import FolderHint, FolderRole, Label, LocationOrigin
from nbdesk.library.mailbox_folders import MailboxFolder
from nbdesk.library.message_rows import MessageRows
from nbdesk.records.tables import LocationTable

_HINTS_BY_ROLE = {
    FolderRole.NONE: FolderHint.NONE,
    FolderRole.TRASH: FolderHint.NONE,
    FolderRole.JUNK: FolderHint.JUNK,
    FolderRole.ARCHIVE: FolderHint.KEPT,
    FolderRole.OTHER: FolderHint.KEPT,
    FolderRole.INBOX: FolderHint.INBOX,
    FolderRole.DRAFTS: FolderHint.SENT,
    FolderRole.SENT: FolderHint.SENT,
}
"""In ascending precedence: for a message in several folders, the role that is last here applies."""
_AUTOMATIC_ORIGINS = (
    LocationOrigin.MOVED_BY_NBDESK,
    LocationOrigin.AWAITING_CLASSIFICATION,
    LocationOrigin.MOVE_APPROVED,
    LocationOrigin.LEFT_IN_INBOX,
)
_RANKS_BY_ROLE = {role: rank for rank, role in enumerate(_HINTS_BY_ROLE)}


@dataclass(frozen=True, eq=False)
class MessageFolders:
    """The folder state of all messages. Arrays have one value for each row of `message_rows`."""

    message_rows: MessageRows
    folders: Mapping[int, MailboxFolder]

    @cached_property
    def has_roles(self) -> bool:
        return any(folder.role != FolderRole.NONE for folder in self.folders.values())

    def find_folder_ids(self, role: FolderRole) -> list[int]:
        """Return the ids of the folders that have `role`."""
        return [folder_id for folder_id, folder in self.folders.items() if folder.role == role]

    def _look_up_by_role(
        self, values_by_role: Mapping[FolderRole, int], folder_ids: Int64s
    ) -> NDArray[np.int8]:
        """Return for each of `folder_ids` the value of its role in `values_by_role`."""
        lookup_table = np.zeros(max(self.folders, default=0) + 1, np.int8)
        lookup_table[list(self.folders)] = [values_by_role[folder.role] for folder in self.folders.values()]
        return lookup_table[folder_ids]

    def _select_top_locations(self, ranks: NDArray[np.int8]) -> LocationTable:
        """Return each message's location with the highest of `ranks`, shape (locations,).

        The latest wins a tie.
        """
        sort_keys = ranks.astype(np.int64) << 32 | np.arange(len(ranks))
        max_keys = np.zeros(len(self.message_rows.ids), np.int64)
        np.maximum.at(
            max_keys,
            np.searchsorted(self.message_rows.ids, self.message_rows.locations.message_ids),
            sort_keys,
        )
        return self.message_rows.locations.take_rows(max_keys & 0xFFFFFFFF)

    @cached_property
    def _hint_locations(self) -> LocationTable:
        """The location that gives each message's hint.

        After a deletion or a bulk move, it is the previous one.
        """
        locations = self.message_rows.locations
        is_bulk_moved = locations.origins == LocationOrigin.BULK_MOVED.value
        return self._select_top_locations(
            np.where(is_bulk_moved, 0, 1 + self._look_up_by_role(_RANKS_BY_ROLE, locations.folder_ids))
        )

    def _compute_origin_hints(self, origin: LocationOrigin) -> NDArray[np.int8]:
        """Return for each message the `FolderHint` of its present location with `origin`, or NONE."""
        locations = self.message_rows.locations
        locations = locations.take_rows(
            np.flatnonzero((locations.origins == origin.value) & ~locations.is_deleted)
        )
        hints = np.zeros(len(self.message_rows.ids), np.int8)
        hints[np.searchsorted(self.message_rows.ids, locations.message_ids)] = self._look_up_by_role(
            _HINTS_BY_ROLE, locations.folder_ids
        )
        return hints

    @cached_property
    def current_hints(self) -> NDArray[np.int8]:
        """The `FolderHint` of each message's current folder, or NONE for a deleted message."""
        bulk_hints = self._compute_origin_hints(LocationOrigin.BULK_MOVED)
        if not self.has_roles:
            return bulk_hints
        return np.where(
            self._hint_locations.is_deleted, bulk_hints, np.where(bulk_hints, bulk_hints, self.folder_hints)
        )

    @cached_property
    def is_bulk_moved(self) -> Mask:
        mask: Mask = self._compute_origin_hints(LocationOrigin.BULK_MOVED) != FolderHint.NONE.value
        return mask

    @cached_property
    def unlabelled_moves(self) -> NDArray[np.int8]:
        """SPAM where a bulk or unread move took a message into Junk, HAM where one took it out, or NONE."""
        bulk_hints = self._compute_origin_hints(LocationOrigin.BULK_MOVED)
        was_in_junk = self.folder_hints == FolderHint.JUNK.value
        is_moved_into_junk = (bulk_hints == FolderHint.JUNK.value) & ~was_in_junk
        is_moved_into_junk |= self._compute_origin_hints(LocationOrigin.UNREAD_MOVED) == FolderHint.JUNK.value
        is_moved_out_of_junk = np.isin(bulk_hints, (FolderHint.INBOX, FolderHint.KEPT)) & was_in_junk
        return np.select(
            [is_moved_into_junk, is_moved_out_of_junk], [Label.SPAM, Label.HAM], Label.NONE
        ).astype(np.int8)

    @cached_property
    def folder_ids(self) -> Int64s:
        """The id of each message's current folder, or 0 for a deleted message."""
        locations = self.message_rows.locations
        if not locations.is_deleted.any():
            return self._hint_locations.folder_ids
        top_locations = self._select_top_locations(
            np.where(locations.is_deleted, 0, 1 + self._look_up_by_role(_RANKS_BY_ROLE, locations.folder_ids))
        )
        return np.where(top_locations.is_deleted, 0, top_locations.folder_ids)

    @cached_property
    def folder_hints(self) -> NDArray[np.int8]:
        """The `FolderHint` of each message's folder.

        It is NONE for a message in both Junk and a kept folder.
        """
        if not self.has_roles:
            return np.zeros(len(self.message_rows.ids), np.int8)
        hints = self._look_up_by_role(_HINTS_BY_ROLE, self._hint_locations.folder_ids)
        locations = self.message_rows.locations
        is_junk = np.isin(locations.folder_ids, self.find_folder_ids(FolderRole.JUNK))
        is_also_in_junk = self.message_rows.mask_ids(
            locations.message_ids[is_junk & (locations.origins != LocationOrigin.BULK_MOVED.value)]
        )
        hints[is_also_in_junk & np.isin(hints, (FolderHint.INBOX, FolderHint.KEPT))] = FolderHint.NONE
        return hints

    @cached_property
    def training_hints(self) -> NDArray[np.int8]:
        """Like `folder_hints`, but NONE where nbdesk chose the folder.

        This keeps the model from training on its own output. An Inbox location whose origin is IMPLICIT_HAM
        has that hint.
        """
        hints = self.folder_hints.copy()
        origins = self._hint_locations.origins
        hints[(origins == LocationOrigin.IMPLICIT_HAM.value) & (hints == FolderHint.INBOX.value)] = (
            FolderHint.IMPLICIT_HAM
        )
        hints[np.isin(origins, _AUTOMATIC_ORIGINS)] = FolderHint.NONE
        return hints

    @cached_property
    def is_kept(self) -> Mask:
        """Mask of the received messages that are outside Junk and Trash."""
        return self._mask_current_hint(FolderHint.INBOX) | self._mask_current_hint(FolderHint.KEPT)

    @cached_property
    def is_in_junk(self) -> Mask:
        return self._mask_current_hint(FolderHint.JUNK)

    def _mask_current_hint(self, hint: FolderHint) -> Mask:
        mask: Mask = self.current_hints == hint.value
        return mask

    @cached_property
    def is_outgoing(self) -> Mask:
        """Mask of the messages that the user wrote: those in Sent or Drafts."""
        mask: Mask = self.folder_hints == FolderHint.SENT.value
        return mask

    def get_folder_path(self, row: int) -> str:
        """Return the folder path of the message at `row`, or "" if the message is deleted."""
        folder = self.folders.get(int(self.folder_ids[row]))
        return folder.path if folder else ""
