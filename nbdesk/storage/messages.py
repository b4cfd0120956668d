"""Queries on messages: their raw bytes, summaries and metadata."""

import json
import os
from collections.abc import Iterable, Sequence
from compression import zstd
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, delete, false, func, or_, select, update

from nbdesk.core.arrays import Ids, Int64s
from nbdesk.core.errors import UserError
from nbdesk.records.messages import NO_DATE, MessageSummary
from nbdesk.records.sender_rules import SenderPattern
from nbdesk.records.tables import MessageTable
from nbdesk.storage import bulk, settings
from nbdesk.storage.schema import folders_table, locations_table, messages_table, raw_messages_table

FINGERPRINT_MERGE_INTERVAL = 16_000
"""The number of inserted messages after which new fingerprints are merged. See `settled` in the schema."""
READ_STATUS_UNKNOWN = -1
"""The value of the `opened` column if no source records whether the message was read."""


def read_next_id(connection: Connection) -> int:
    """Return the id that the next inserted message must have."""
    last_id = connection.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = 'messages'").scalar()
    return int(last_id or 0) + 1


def find_ids_by_fingerprint(connection: Connection, fingerprints: Sequence[bytes]) -> dict[bytes, int]:
    """Return the message id for each of `fingerprints` that is in the library."""
    placeholders = ",".join("?" * len(fingerprints))
    query = (
        f"SELECT fingerprint, id FROM messages WHERE settled IN (0, 1) AND fingerprint IN ({placeholders})"
    )
    return {row[0]: row[1] for row in connection.exec_driver_sql(query, tuple(fingerprints))}


def read_fingerprints(connection: Connection, ids: Ids) -> dict[int, bytes]:
    """Return the fingerprints of the messages `ids`, by id."""
    query = select(messages_table.c.id, messages_table.c.fingerprint).where(
        bulk.build_in_condition(messages_table.c.id, ids)
    )
    return {row.id: row.fingerprint for row in connection.execute(query)}


def add_messages(
    connection: Connection, rows: list[tuple[Any, ...]], compressed_messages: Sequence[bytes]
) -> None:
    """Insert `rows`, which omit the columns `settled` and `opened`, and their `compressed_messages`."""
    if any(row[0] % FINGERPRINT_MERGE_INTERVAL == 0 for row in rows):
        connection.execute(
            update(messages_table).where(messages_table.c.settled == false()).values(settled=True)
        )
    bulk.insert_rows(
        connection, messages_table, [(row[0], False, *row[1:], READ_STATUS_UNKNOWN) for row in rows]
    )
    bulk.insert_rows(
        connection,
        raw_messages_table,
        [(row[0], data) for row, data in zip(rows, compressed_messages, strict=True)],
    )


def find_outdated_metadata_ids(connection: Connection, version: int) -> Int64s:
    """Return the sorted ids of the messages whose metadata version is not `version`."""
    stored_version = messages_table.c.traits_version
    # Unlike `!=`, this condition uses the index.
    ids = _select_ids(connection, (stored_version < version) | (stored_version > version))
    ids.sort()
    return ids


def update_metadata(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    """Store `rows`, each of which has the fields of `MessageMetadata` followed by the message id."""
    if rows:
        query = "UPDATE messages SET traits_version = ?, size = ?, signs = ?, list_title = ? WHERE id = ?"
        connection.exec_driver_sql(query, rows)


def update_summaries(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    """Store `rows`, each of which has the columns from `date` to `attachments` followed by the message id.

    A missing date or address keeps the stored value, which came from outside the message's bytes.
    """
    if rows:
        query = """UPDATE messages SET date = coalesce(?, date), sender_name = ?,
            sender_address = coalesce(nullif(?, ''), sender_address), list_id = ?, subject = ?,
            attachments = ? WHERE id = ?"""
        connection.exec_driver_sql(query, rows)


def fill_missing_headers(connection: Connection, fallbacks: Iterable[tuple[int | None, str, int]]) -> None:
    """Apply `fallbacks`, (date, address, message id), where the stored date or address is missing."""
    if rows := [(date, address, message_id) for date, address, message_id in fallbacks if date or address]:
        query = """UPDATE messages SET date = coalesce(date, ?),
            sender_address = coalesce(nullif(sender_address, ''), ?) WHERE id = ?"""
        connection.exec_driver_sql(query, rows)


def find_incomplete_message_paths(connection: Connection, ids: Ids) -> list[str]:
    """Return the sorted file paths of the messages in `ids` that have no date or no sender address."""
    is_incomplete = messages_table.c.date.is_(None) | (messages_table.c.sender_address == "")
    query = select(locations_table.c.path).distinct().select_from(locations_table.join(messages_table))
    paths = connection.execute(
        query.where(bulk.build_in_condition(messages_table.c.id, ids), is_incomplete)
    ).scalars()
    return sorted(map(os.fsdecode, paths))


def record_read_flags(connection: Connection, read_flags: Iterable[tuple[int, bool | None]]) -> bool:
    """Store `read_flags`, which are (message id, is read or None), and return whether any row changed.

    A message that was once read is never reset to unread.
    """
    rows = [(is_read, message_id) for message_id, is_read in read_flags if is_read is not None]
    query = "UPDATE messages SET opened = ?1 WHERE id = ?2 AND opened < ?1"
    return bool(rows and connection.exec_driver_sql(query, rows).rowcount)


def is_opened(connection: Connection, message_id: int) -> bool:
    """Return whether any source has shown the message as read."""
    return bool(
        connection.scalar(select(messages_table.c.opened > 0).where(messages_table.c.id == message_id))
    )


def read_sender_columns(connection: Connection, first_id: int, last_id: int) -> list[list[Any]]:
    """Return six lists for the messages from `first_id` to `last_id`, inclusive.

    They hold the ids, sender addresses, list ids, sizes, metadata flags and `opened` values.
    """
    column_names = ("id", "sender_address", "list_id", "size", "signs", "opened")
    query = select(*(func.json_group_array(messages_table.c[name]) for name in column_names))
    json_columns = connection.execute(query.where(messages_table.c.id.between(first_id, last_id))).one()
    return [json.loads(column) for column in json_columns]


def read_sender_names(connection: Connection, ids: Ids) -> dict[int, tuple[str, str]]:
    """Return (sender name, list title) for the messages `ids`, by id."""
    columns = (messages_table.c.id, messages_table.c.sender_name, messages_table.c.list_title)
    query = select(*map(func.json_group_array, columns)).where(
        bulk.build_in_condition(messages_table.c.id, ids)
    )
    message_ids, names, titles = map(json.loads, connection.execute(query).one())
    return dict(zip(message_ids, zip(names, titles, strict=True), strict=True))


def delete_messages(connection: Connection, ids: Ids) -> None:
    """Delete the messages `ids` with their locations and labels."""
    connection.execute(delete(messages_table).where(bulk.build_in_condition(messages_table.c.id, ids)))
    increment_message_revision(connection)


def increment_message_revision(connection: Connection) -> None:
    """Make open libraries reload all their contents at their next refresh."""
    settings.write_setting(connection, "removals", read_message_revision(connection) + 1)


def read_message_revision(connection: Connection) -> int:
    """Return the message revision.

    While it is unchanged, messages, locations and label entries were only added.
    """
    return int(settings.read_setting(connection, "removals", 0))


def read_dates_after(connection: Connection, after_id: int) -> MessageTable:
    """Return the ids and dates of the messages with an id greater than `after_id`, sorted by id."""
    query = select(messages_table.c.id, func.coalesce(messages_table.c.date, NO_DATE)).where(
        messages_table.c.id > after_id
    )
    return MessageTable.from_columns(bulk.read_columns(connection, query.order_by(messages_table.c.id)))


def read_summaries(connection: Connection, ids: Ids) -> dict[int, MessageSummary]:
    """Return the summaries of the messages `ids`, by id."""
    first_location_id = (
        select(func.min(locations_table.c.id))
        .where(locations_table.c.message_id == messages_table.c.id)
        .correlate(messages_table)
    )
    column_names = ("id", "date", "sender_name", "sender_address", "list_id", "subject", "attachments")
    query = (
        select(
            *(messages_table.c[name] for name in column_names), folders_table.c.name, locations_table.c.path
        )
        .select_from(
            messages_table.join(
                locations_table, locations_table.c.id == first_location_id.scalar_subquery()
            ).join(folders_table)
        )
        .where(bulk.build_in_condition(messages_table.c.id, ids))
    )
    return {
        row[0]: MessageSummary._make((*row[:-1], os.fsdecode(row[-1]))) for row in connection.execute(query)
    }


def read_raw_messages(connection: Connection, ids: Ids) -> dict[int, bytes]:
    """Return the original bytes of the messages `ids`, by id. Raise `UserError` if any is corrupt."""
    raw_messages = {}
    for message_id, compressed_message in connection.execute(
        select(raw_messages_table).where(bulk.build_in_condition(raw_messages_table.c.message_id, ids))
    ):
        try:
            raw_messages[message_id] = zstd.decompress(compressed_message)
        except zstd.ZstdError as error:
            raise UserError(f"Message {message_id} is damaged in the library. Open a backup.") from error
    return raw_messages


def read_compressed_sizes(connection: Connection, ids: Ids) -> dict[int, int]:
    """Return the compressed size in bytes of the messages `ids`, by id."""
    query = select(raw_messages_table.c.message_id, func.length(raw_messages_table.c.packed))
    return {
        row[0]: row[1]
        for row in connection.execute(
            query.where(bulk.build_in_condition(raw_messages_table.c.message_id, ids))
        )
    }


def read_sorted_ids(connection: Connection, sort_field: Literal["sender", "subject"]) -> Int64s:
    """Return all message ids, sorted case-insensitively by `sort_field`."""
    sender = func.coalesce(func.nullif(messages_table.c.sender_name, ""), messages_table.c.sender_address)
    sort_key = sender if sort_field == "sender" else messages_table.c.subject
    # SQLite may ignore the ORDER BY of a subquery that has no LIMIT.
    query = select(messages_table.c.id).order_by(sort_key.collate("NOCASE")).limit(-1)
    return bulk.read_column(connection, query)


def _select_ids(connection: Connection, *conditions: ColumnElement[bool]) -> Int64s:
    return bulk.read_column(connection, select(messages_table.c.id).where(*conditions))


def find_ids_by_sender(connection: Connection, sender: str, after_id: int = 0) -> Int64s:
    """Return the ids greater than `after_id` of the messages from `sender`.

    `sender` is an address, or a domain, which includes its subdomains.
    """
    address, pattern = messages_table.c.sender_address, SenderPattern.from_sender(sender)
    condition = or_(
        address.in_(pattern.addresses),
        *(address.endswith(suffix, autoescape=True) for suffix in pattern.suffixes),
    )
    return _select_ids(connection, condition, messages_table.c.id > after_id)


def find_ids_by_list(connection: Connection, list_id: str) -> Int64s:
    """Return the ids of the messages from the mailing list `list_id`."""
    return _select_ids(connection, messages_table.c.list_id == list_id)


def find_ids_with_attachments(connection: Connection) -> Int64s:
    """Return the ids of the messages that have an attachment."""
    return _select_ids(connection, messages_table.c.attachments > 0)
