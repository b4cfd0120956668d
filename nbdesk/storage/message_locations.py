"""Queries on message locations: the folders that each message is in, or was in last."""

import os
from collections.abc import Iterable, Mapping

from sqlalchemy import ColumnElement, Connection, case, delete, func, select, update

from nbdesk.core.arrays import Ids
from nbdesk.core.enums import LocationOrigin
from nbdesk.records.messages import MessageLocation
from nbdesk.records.tables import LocationTable
from nbdesk.storage import bulk, settings
from nbdesk.storage.schema import folders_table, locations_table

_PENDING_ORIGINS = (LocationOrigin.AWAITING_CLASSIFICATION, LocationOrigin.MOVE_APPROVED)


def add_locations(connection: Connection, locations: Iterable[tuple[int, int, str]]) -> None:
    """Insert `locations`, which are (message id, folder id, path), except those that already exist."""
    rows = [
        (None, message_id, folder_id, os.fsencode(path), 0, False)
        for message_id, folder_id, path in locations
    ]
    bulk.insert_rows(connection, locations_table, rows, or_ignore=True)


def increment_location_revision(connection: Connection) -> None:
    """Make open libraries reload the locations, moves and read flags at their next refresh."""
    settings.write_setting(connection, "relocations", read_location_revision(connection) + 1)


def read_location_revision(connection: Connection) -> int:
    """Return the location revision. While it is unchanged, locations have only been appended."""
    return int(settings.read_setting(connection, "relocations", 0))


def read_last_id(connection: Connection) -> int:
    """Return the highest location id, or 0 if there is none."""
    return connection.scalar(select(func.max(locations_table.c.id))) or 0


def read_locations_after(connection: Connection, after_id: int) -> LocationTable:
    """Return the locations with an id greater than `after_id`, sorted by id."""
    query = select(*(column for column in locations_table.c if column.name != "path")).where(
        locations_table.c.id > after_id
    )
    return LocationTable.from_columns(bulk.read_columns(connection, query.order_by(locations_table.c.id)))


def _read_locations(connection: Connection, *conditions: ColumnElement[bool]) -> list[MessageLocation]:
    rows = connection.execute(select(locations_table).where(*conditions))
    return [
        MessageLocation(location_id, message_id, folder_id, os.fsdecode(path), *other_values)
        for location_id, message_id, folder_id, path, *other_values in rows
    ]


def _build_source_condition(
    source_id: int, folder_id_column: ColumnElement[int] = locations_table.c.folder_id
) -> ColumnElement[bool]:
    return folder_id_column.in_(select(folders_table.c.id).where(folders_table.c.source_id == source_id))


def find_by_messages(
    connection: Connection, message_ids: Ids, source_id: int | None = None
) -> list[MessageLocation]:
    """Return the locations of `message_ids`, including deleted ones, optionally only in `source_id`."""
    # Adding 0 disables the index on `folder_id`, with which SQLite would probe every (message, folder) pair.
    source_conditions = (
        [] if source_id is None else [_build_source_condition(source_id, locations_table.c.folder_id + 0)]
    )
    return _read_locations(
        connection, bulk.build_in_condition(locations_table.c.message_id, message_ids), *source_conditions
    )


def list_present_locations(connection: Connection, source_id: int) -> list[MessageLocation]:
    """Return the locations in `source_id` that are not deleted."""
    return _read_locations(connection, _build_source_condition(source_id), ~locations_table.c.gone)


def list_pending_locations(connection: Connection, source_id: int) -> list[MessageLocation]:
    """Return the locations in `source_id` that await classification or an approved move."""
    return _read_locations(
        connection, locations_table.c.placement.in_(_PENDING_ORIGINS), _build_source_condition(source_id)
    )


def find_moved_message_ids(connection: Connection, source_id: int, folder_ids: Ids) -> list[int]:
    """Return the ids of the messages that have left a folder of `source_id` and are in one of `folder_ids`.

    The destination must be in the same source, and must not be that of a recorded bulk move.
    """
    destination = locations_table.alias()
    query = (
        select(locations_table.c.message_id)
        .join(destination, destination.c.message_id == locations_table.c.message_id)
        .distinct()
    )
    destination_conditions = (
        ~destination.c.gone,
        destination.c.placement != LocationOrigin.BULK_MOVED,
        bulk.build_in_condition(destination.c.folder_id + 0, folder_ids),
        _build_source_condition(source_id, destination.c.folder_id + 0),
    )
    return list(
        connection.scalars(
            query.where(locations_table.c.gone, _build_source_condition(source_id), *destination_conditions)
        )
    )


def _update_locations(connection: Connection, ids: Ids, **values: object) -> None:
    if len(ids):
        connection.execute(
            update(locations_table).where(bulk.build_in_condition(locations_table.c.id, ids)).values(values)
        )
        increment_location_revision(connection)


def set_origin(connection: Connection, ids: Ids, origin: LocationOrigin) -> None:
    """Set the `origin` of the locations `ids`, and mark them as present."""
    _update_locations(connection, ids, placement=origin, gone=False)


def mark_implicit_ham(connection: Connection, source_id: int) -> None:
    """Change the origin of the present LEFT_IN_INBOX locations in `source_id` to IMPLICIT_HAM."""
    conditions = (
        locations_table.c.placement == LocationOrigin.LEFT_IN_INBOX,
        ~locations_table.c.gone,
        _build_source_condition(source_id),
    )
    _update_locations(
        connection,
        connection.scalars(select(locations_table.c.id).where(*conditions)).all(),
        placement=LocationOrigin.IMPLICIT_HAM,
    )


def mark_deleted(connection: Connection, ids: Ids) -> None:
    """Mark the locations `ids` as deleted.

    A pending origin is reset, because a message that returns is not new.
    """
    previous_origin = locations_table.c.placement
    _update_locations(
        connection,
        ids,
        gone=True,
        placement=case(
            (previous_origin.in_(_PENDING_ORIGINS), LocationOrigin.INITIAL), else_=previous_origin
        ),
    )


def mark_present(connection: Connection, paths: Mapping[int, str]) -> None:
    """Mark locations as present again. `paths` maps each location id to the message's new file path."""
    if rows := [(os.fsencode(path), location_id) for location_id, path in paths.items()]:
        connection.exec_driver_sql("UPDATE places SET gone = 0, path = ? WHERE id = ?", rows)
        increment_location_revision(connection)


def delete_locations(connection: Connection, ids: Ids) -> None:
    """Delete the rows of the locations `ids`."""
    if len(ids):
        connection.execute(delete(locations_table).where(bulk.build_in_condition(locations_table.c.id, ids)))
        increment_location_revision(connection)
