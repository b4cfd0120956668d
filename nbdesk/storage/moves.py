"""The log of moves on IMAP servers, and the journal of the move step that is in progress."""

import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Integer, cast, func, insert, select, update

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import LocationOrigin, MovePurpose
from nbdesk.records.moves import Move, ServerCopy
from nbdesk.records.tables import RoutedMessageTable
from nbdesk.storage import bulk, message_locations
from nbdesk.storage.schema import copies_table, moved_copies_table, moves_table


def create_move(
    connection: Connection,
    source_id: int,
    destination: str,
    requested_count: int,
    *,
    purpose: MovePurpose,
    is_automatic: bool,
) -> int:
    """Log a move of `requested_count` messages to the folder `destination`, and return its id."""
    row = {"source_id": source_id, "destination": destination, "purpose": purpose, "wanted": requested_count}
    return int(
        connection.execute(
            insert(moves_table).values(time=int(time.time()), automatic=is_automatic, **row)
        ).lastrowid
    )


def update_move(connection: Connection, move_id: int, **changes: Any) -> None:
    """Set the columns in `changes` on the row of `move_id`."""
    connection.execute(update(moves_table).where(moves_table.c.id == move_id).values(changes))
    message_locations.increment_location_revision(connection)


def read_journal(connection: Connection, source_id: int) -> tuple[int, dict[str, Any]] | None:
    """Return the id and the journal of the interrupted move of `source_id`, or None."""
    query = select(moves_table.c.id, moves_table.c.journal).where(moves_table.c.source_id == source_id)
    row = connection.execute(query.where(moves_table.c.journal.is_not(None))).first()
    return (row.id, row.journal) if row else None


def read_location_origin(connection: Connection, move_id: int) -> LocationOrigin:
    """Return the origin for the locations that `move_id` creates.

    They give a weak label only if the user chose both the messages and the folder.
    """
    row = connection.execute(select(moves_table).where(moves_table.c.id == move_id)).one()
    return (
        LocationOrigin.INITIAL
        if row.purpose == MovePurpose.FOLDER_MOVE and not row.automatic
        else LocationOrigin.MOVED_BY_NBDESK
    )


def record_moved_copies(
    connection: Connection, move_id: int, previous_copies: Collection[ServerCopy], destination_id: int
) -> None:
    """Record that `move_id` moved `previous_copies` from their folders to the folder `destination_id`."""
    rows = [
        (None, move_id, copy.message_id, copy.id, copy.folder_id, destination_id, False)
        for copy in previous_copies
    ]
    bulk.insert_rows(connection, moved_copies_table, rows)


def mark_reverted(connection: Connection, move_id: int, reverted_copies: Collection[ServerCopy]) -> None:
    """Record that `reverted_copies` of `move_id` were moved back."""
    condition = bulk.build_in_condition(moved_copies_table.c.copy_id, [copy.id for copy in reverted_copies])
    connection.execute(
        update(moved_copies_table)
        .where(moved_copies_table.c.move_id == move_id, condition)
        .values(returned=True)
    )


def list_revertible_copies(connection: Connection, move_id: int) -> list[tuple[ServerCopy, int]]:
    """Return (copy, original folder id) for each copy that is still in the destination of `move_id`."""
    query = select(copies_table, moved_copies_table.c.origin_id).join(
        moved_copies_table, moved_copies_table.c.copy_id == copies_table.c.id
    )
    conditions = (
        copies_table.c.folder_id == moved_copies_table.c.destination_id,
        copies_table.c.uid.is_not(None),
        ~moved_copies_table.c.returned,
    )
    rows = connection.execute(
        query.where(moved_copies_table.c.move_id == move_id, *conditions).order_by(copies_table.c.uid)
    )
    return [(ServerCopy._make(row[:-1]), row[-1]) for row in rows]


def list_moves(connection: Connection) -> list[Move]:
    """Return every move that moved a message or was interrupted, newest first."""
    moved_count = func.count(moved_copies_table.c.id)
    query = select(
        *(
            moves_table.c[name]
            for name in ("id", "source_id", "time", "destination", "purpose", "wanted", "undone")
        ),
        moves_table.c.automatic,
        moves_table.c.journal.is_not(None),
        moved_count,
        func.coalesce(func.sum(cast(moved_copies_table.c.returned, Integer)), 0),
    )
    query = (
        query.select_from(moves_table.outerjoin(moved_copies_table))
        .group_by(moves_table.c.id)
        .order_by(moves_table.c.id.desc())
    )
    rows = connection.execute(query.having((moved_count > 0) | moves_table.c.journal.is_not(None)))
    return [Move(*list(row)) for row in rows]


def read_move_message_ids(connection: Connection, move_id: int) -> Int64s:
    """Return the ids of the messages that `move_id` moved."""
    return bulk.read_column(
        connection, select(moved_copies_table.c.message_id).where(moved_copies_table.c.move_id == move_id)
    )


def find_auto_moved_ids(connection: Connection, purpose: MovePurpose, since: int) -> Int64s:
    """Return the ids of the messages moved automatically for `purpose` from the Unix time `since` on."""
    query = (
        select(moved_copies_table.c.message_id)
        .join(moves_table)
        .where(moves_table.c.automatic, moves_table.c.purpose == purpose, moves_table.c.time >= since)
    )
    return bulk.read_column(connection, query)


def read_routed_messages(connection: Connection) -> RoutedMessageTable:
    """Return the message and the destination of every automatic folder move."""
    query = select(moved_copies_table.c.message_id, moved_copies_table.c.destination_id).join(moves_table)
    query = query.where(moves_table.c.automatic, moves_table.c.purpose == MovePurpose.FOLDER_MOVE)
    return RoutedMessageTable.from_columns(bulk.read_columns(connection, query))
