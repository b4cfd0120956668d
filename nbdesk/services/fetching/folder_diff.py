"""Comparing an IMAP folder with the library: removed messages, UIDs to fetch and read flags."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Int64s
from nbdesk.library.library import Library
from nbdesk.mailboxes.folders.standard_names import is_gmail_all_mail
from nbdesk.network.imap import server_messages
from nbdesk.network.imap.connection import ImapConnection
from nbdesk.network.imap.server_folders import FolderStatus, open_folder
from nbdesk.network.imap.server_messages import list_all_uids, search_uids
from nbdesk.storage import imap_uids, message_locations, messages
from nbdesk.storage.imap_uids import SyncCursor


@dataclass
class FolderDiff:
    """The difference between the folder `name` on the server and the library's record of it."""

    name: str
    folder_id: int
    status: FolderStatus
    previous_cursor: SyncCursor
    uids_to_fetch: list[int] = field(default_factory=list)
    """The UIDs to download, the newest first."""
    excluded_count: int | None = None
    """The `SyncCursor.excluded_count` to store after fetching `uids_to_fetch`. None if more would remain."""
    unlisted_count: int = 0
    """The number of messages that the server counts but does not list."""


def diff_folder(
    library: Library, server: ImapConnection, name: str, folder_id: int, since: date | None
) -> FolderDiff:
    """Open the folder `name`, delete the records of copies that have left it, and return its diff.

    Mail that arrived before `since` is excluded. All UIDs are listed only if the server's message count
    cannot be reconciled with the library's.
    """
    status = open_folder(server, name)
    last_uid = status.uid_next - 1
    with library.read() as connection:
        cursor = imap_uids.read_cursor(connection, folder_id)
    if cursor is None or cursor.uid_validity != status.uid_validity:
        cursor = SyncCursor(status.uid_validity, last_uid)
        with library.write() as connection:
            imap_uids.set_uid_validity(connection, folder_id, status.uid_validity, status.uid_next)
    with library.read() as connection:
        copy_ids, uids = imap_uids.read_copy_uids(connection, folder_id)
        rejected_uids = imap_uids.read_rejected_uids(connection, folder_id)
    diff, known_uids = FolderDiff(name, folder_id, status, cursor), set(uids.tolist())
    # All Mail also holds drafts, which are not fetched.
    deleted_criterion = "OR DELETED DRAFT" if is_gmail_all_mail(name) else "DELETED"
    deleted_uids = search_uids(server, 1, last_uid, deleted_criterion) if status.message_count else set()
    new_uids = search_uids(server, cursor.last_uid + 1, last_uid) if status.message_count else set()
    server_uids = known_uids | deleted_uids | new_uids
    excluded_count = cursor.excluded_count
    if excluded_count is None or len(server_uids) + excluded_count != status.message_count:
        server_uids = list_all_uids(server, last_uid, status.message_count) if status.message_count else set()
        excluded_count = 0
        if len(server_uids) < status.message_count:
            # Either mail was just expunged or the listing is truncated, so no absent UID counts as removed.
            diff.unlisted_count = max(
                open_folder(server, name, status.uid_validity).message_count - len(server_uids), 0
            )
            server_uids, excluded_count = server_uids | known_uids, None
    if removed_uids := (known_uids - server_uids) | (known_uids & deleted_uids):
        with library.write_and_refresh() as connection:
            imap_uids.delete_copies(connection, copy_ids[np.isin(uids, list(removed_uids))])
    missing_uids = server_uids - known_uids - deleted_uids
    uids_to_fetch = missing_uids - rejected_uids
    if since and uids_to_fetch:
        uids_to_fetch &= search_uids(
            server, min(uids_to_fetch), max(uids_to_fetch), server_messages.format_since_criterion(since)
        )
    diff.uids_to_fetch = sorted(uids_to_fetch, reverse=True)
    diff.excluded_count = (
        None if excluded_count is None else excluded_count + len(missing_uids) - len(uids_to_fetch)
    )
    return diff


def sync_read_flags(library: Library, server: ImapConnection, folder_id: int) -> None:
    """Record which unread messages in the open folder `folder_id` have been read. Usually one SEARCH."""
    with library.read() as connection:
        message_ids, uids, stored_statuses = imap_uids.read_unopened_copies(connection, folder_id)

    def mask_matching(criterion: str, searched_uids: Int64s) -> NDArray[np.bool_]:
        matching_uids = (
            search_uids(server, int(searched_uids.min()), int(searched_uids.max()), criterion)
            if len(searched_uids)
            else ()
        )
        return np.isin(uids, list(matching_uids))

    is_unseen = mask_matching("UNSEEN", uids)
    # A search result may be truncated, so absence from it does not prove that a message was read.
    is_seen = mask_matching("SEEN", uids[~is_unseen])
    if (is_changed := is_seen | (is_unseen & (stored_statuses == messages.READ_STATUS_UNKNOWN))).any():
        with library.write_and_refresh() as connection:
            messages.record_read_flags(
                connection, zip(message_ids[is_changed].tolist(), is_seen[is_changed].tolist(), strict=True)
            )
            message_locations.increment_location_revision(connection)
