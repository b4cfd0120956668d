"""The IMAP UIDs of an account's messages, and the sync cursor of each folder."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from nbdesk.core.arrays import Ids, Int64s
from nbdesk.core.enums import LocationOrigin
from nbdesk.records.moves import ServerCopy
from nbdesk.storage import bulk, message_locations
from nbdesk.storage.schema import (
    copies_table,
    gmail_ids_table,
    messages_table,
    rejected_uids_table,
    sync_cursors_table,
)


class SyncCursor(NamedTuple):
    """The position up to which a folder has been synchronized."""

    uid_validity: int
    last_uid: int
    """A message with a higher UID has arrived since the last sync pass."""
    excluded_count: int | None = None
    """The number of messages that are too old or were rejected. None until all others have been fetched."""


def read_cursor(connection: Connection, folder_id: int) -> SyncCursor | None:
    """Return the cursor of `folder_id`, or None if the folder has never been synchronized."""
    row = connection.execute(
        select(sync_cursors_table).where(sync_cursors_table.c.folder_id == folder_id)
    ).first()
    return SyncCursor._make(row[1:]) if row else None


def write_cursor(connection: Connection, folder_id: int, cursor: SyncCursor) -> None:
    """Insert or replace the cursor of `folder_id`."""
    row = {
        "folder_id": folder_id,
        "uid_validity": cursor.uid_validity,
        "last_uid": cursor.last_uid,
        "unwanted": cursor.excluded_count,
    }
    connection.execute(insert(sync_cursors_table).prefix_with("OR REPLACE"), row)


def request_full_comparison(connection: Connection, folder_ids: Ids) -> None:
    """Make the next sync pass compare all UIDs of `folder_ids` with the library."""
    connection.execute(
        update(sync_cursors_table)
        .where(bulk.build_in_condition(sync_cursors_table.c.folder_id, folder_ids))
        .values(unwanted=None)
    )


def set_uid_validity(connection: Connection, folder_id: int, uid_validity: int, uid_next: int) -> None:
    """Store the UIDVALIDITY of `folder_id`.

    If it has changed, clear the folder's UIDs and reset its cursor.
    """
    previous_cursor = read_cursor(connection, folder_id)
    if previous_cursor is None or previous_cursor.uid_validity != uid_validity:
        connection.execute(update(copies_table).where(copies_table.c.folder_id == folder_id).values(uid=None))
        connection.execute(delete(rejected_uids_table).where(rejected_uids_table.c.folder_id == folder_id))
        write_cursor(connection, folder_id, SyncCursor(uid_validity, uid_next - 1))


def find_copies(connection: Connection, folder_ids: Ids, message_ids: Ids) -> list[ServerCopy]:
    """Return the copies of `message_ids` in `folder_ids` that have a UID, sorted by folder id and UID."""
    query = select(copies_table).where(
        bulk.build_in_condition(copies_table.c.message_id, message_ids),
        bulk.build_in_condition(copies_table.c.folder_id + 0, folder_ids),
        copies_table.c.uid.is_not(None),
    )
    return [
        ServerCopy._make(row)
        for row in connection.execute(query.order_by(copies_table.c.folder_id, copies_table.c.uid))
    ]


def read_copy_uids(connection: Connection, folder_id: int) -> Int64s:
    """Return the ids and UIDs of the copies in `folder_id` that have a UID, with shape (2, copies)."""
    query = select(copies_table.c.id, copies_table.c.uid).where(
        copies_table.c.folder_id == folder_id, copies_table.c.uid.is_not(None)
    )
    return bulk.read_columns(connection, query)


def read_unopened_copies(connection: Connection, folder_id: int) -> Int64s:
    """Return the message ids, UIDs and `opened` values of the copies in `folder_id` not recorded as read.

    The shape is (3, copies).
    """
    query = select(messages_table.c.id, copies_table.c.uid, messages_table.c.opened).join_from(
        copies_table, messages_table
    )
    conditions = copies_table.c.folder_id == folder_id, copies_table.c.uid.is_not(None)
    return bulk.read_columns(connection, query.where(*conditions, messages_table.c.opened < 1))


def delete_copies_without_uid(connection: Connection, folder_id: int) -> None:
    """Delete the copies in `folder_id` that have not been seen since its UIDVALIDITY changed."""
    stale_copies = [
        ServerCopy._make(row)
        for row in connection.execute(select(copies_table).filter_by(folder_id=folder_id, uid=None))
    ]
    mark_untracked(connection, stale_copies, LocationOrigin.FOLDER_REMOVED)
    delete_copies(connection, [copy.id for copy in stale_copies])


def add_copies(connection: Connection, new_copies: Iterable[tuple[int, int, int]]) -> None:
    """Record `new_copies`, which are (message id, folder id, UID).

    An existing copy whose UID was cleared by a UIDVALIDITY change is reused.
    """
    rows = list(new_copies)
    if not rows:
        return
    connection.exec_driver_sql(
        "UPDATE OR IGNORE copies SET uid = ?3 WHERE id = (SELECT min(id) FROM copies"
        " WHERE message_id = ?1 AND +folder_id = ?2 AND +uid IS NULL)",
        rows,
    )
    bulk.insert_rows(connection, copies_table, [(None, *row) for row in rows], or_ignore=True)


def delete_copies(connection: Connection, ids: Ids) -> None:
    """Delete the copies `ids`, which have left their folders. Their messages stay in the library."""
    condition = bulk.build_in_condition(copies_table.c.id, ids)
    vacated_pairs = {
        (row.message_id, row.folder_id) for row in connection.execute(select(copies_table).where(condition))
    }
    connection.execute(delete(copies_table).where(condition))
    message_locations.mark_deleted(connection, _find_empty_location_ids(connection, vacated_pairs))


def relocate_copies(
    connection: Connection,
    new_uids: Mapping[ServerCopy, int],
    folder_id: int,
    path: str,
    origin: LocationOrigin,
) -> None:
    """Record that nbdesk has moved the copies in `new_uids` to `folder_id`, with the location `origin`."""
    for copy, uid in new_uids.items():
        connection.exec_driver_sql(
            "UPDATE OR REPLACE copies SET folder_id = ?, uid = ? WHERE id = ?", (folder_id, uid, copy.id)
        )
    message_ids = [copy.message_id for copy in new_uids]
    message_locations.add_locations(connection, [(message_id, folder_id, path) for message_id in message_ids])
    location_ids = [
        location.id
        for location in message_locations.find_by_messages(connection, message_ids)
        if location.folder_id == folder_id
    ]
    message_locations.set_origin(connection, location_ids, origin)
    message_locations.delete_locations(
        connection,
        _find_empty_location_ids(connection, {(copy.message_id, copy.folder_id) for copy in new_uids}),
    )


def mark_untracked(
    connection: Connection,
    departing_copies: Sequence[ServerCopy],
    origin: LocationOrigin = LocationOrigin.UNTRACKED,
) -> None:
    """Set `origin` on the locations of `departing_copies`, so that their departure yields no label."""
    vacated_pairs = {(copy.message_id, copy.folder_id) for copy in departing_copies}
    locations = message_locations.find_by_messages(connection, [copy.message_id for copy in departing_copies])
    message_locations.set_origin(
        connection,
        [location.id for location in locations if (location.message_id, location.folder_id) in vacated_pairs],
        origin,
    )


def _find_empty_location_ids(connection: Connection, vacated_pairs: set[tuple[int, int]]) -> list[int]:
    """Return the ids of the locations in `vacated_pairs`, (message id, folder id), that have no copy left."""
    message_ids = [message_id for message_id, _ in vacated_pairs]
    remaining_copies = connection.execute(
        select(copies_table).where(bulk.build_in_condition(copies_table.c.message_id, message_ids))
    )
    empty_pairs = vacated_pairs - {(row.message_id, row.folder_id) for row in remaining_copies}
    return [
        location.id
        for location in message_locations.find_by_messages(connection, message_ids)
        if (location.message_id, location.folder_id) in empty_pairs
    ]


def read_rejected_uids(connection: Connection, folder_id: int) -> set[int]:
    """Return the UIDs in `folder_id` of the messages that are too large or unreadable."""
    return set(
        connection.scalars(
            select(rejected_uids_table.c.uid).where(rejected_uids_table.c.folder_id == folder_id)
        )
    )


def add_rejected_uids(connection: Connection, folder_id: int, uids: Iterable[int]) -> None:
    """Record `uids` as rejected, so that they are not downloaded again."""
    bulk.insert_rows(connection, rejected_uids_table, [(folder_id, uid) for uid in uids], or_ignore=True)


def find_by_gmail_ids(connection: Connection, source_id: int, requested_ids: Sequence[int]) -> dict[int, int]:
    """Return the message id for each Gmail id in `requested_ids` that is stored for `source_id`."""
    query = select(gmail_ids_table).where(
        gmail_ids_table.c.source_id == source_id,
        gmail_ids_table.c.gmail_id.in_([str(gmail_id) for gmail_id in requested_ids]),
    )
    return {int(row.gmail_id): row.message_id for row in connection.execute(query)}


def add_gmail_ids(connection: Connection, source_id: int, message_ids: Mapping[int, int]) -> None:
    """Store `message_ids`, which maps Gmail ids (X-GM-MSGID) to message ids."""
    # Gmail ids are stored as text, because they can exceed SQLite's signed 64-bit integers.
    rows = [(source_id, str(gmail_id), message_id) for gmail_id, message_id in message_ids.items()]
    bulk.insert_rows(connection, gmail_ids_table, rows, or_ignore=True)
