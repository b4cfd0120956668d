"""The FTS5 full-text search index. It stores tokens and positions, not the text.

Each source has its own table, because deleting a row from FTS5 keeps its tokens in a delete marker, whereas a
whole table can be dropped. A message that is in two sources is indexed in only one table.

Texts are first queued, which is fast, and then indexed from the queue.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from itertools import chain
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from sqlalchemy import Connection, delete, exists, func, insert, select, update
from sqlalchemy.exc import DBAPIError

from nbdesk.core.arrays import Ids, Int64s
from nbdesk.storage import bulk, settings
from nbdesk.storage.bulk import parse_ints
from nbdesk.storage.schema import (
    folders_table,
    index_entries_table,
    index_queue_table,
    locations_table,
    messages_table,
    sources_table,
)

logger = logging.getLogger(__name__)

# Increment this whenever the indexed text of a message changes.
VERSION = 4
SearchField = Literal["sender", "recipients", "subject", "body"]


class Phrase(NamedTuple):
    """A phrase query, which is restricted to `field` unless that is None."""

    text: str
    field: SearchField | None
    is_prefix: bool
    """The last token also matches longer tokens that start with it."""


class CorruptIndexError(Exception):
    """The index is unusable until `reset_index` is called."""


def is_index_current(connection: Connection) -> bool:
    """Return whether the stored index was built with `VERSION`."""
    return bool(settings.read_setting(connection, "search", {}).get("version") == VERSION)


def reset_index(connection: Connection) -> None:
    """Drop the index, and mark every message as unindexed."""
    # FTS5's shadow tables are dropped with their virtual table, or individually if it is missing.
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'search*' ORDER BY rootpage"
    for table_name in connection.exec_driver_sql(query).scalars().all():
        _drop_table(connection, table_name)
    connection.execute(delete(index_queue_table))
    connection.execute(delete(index_entries_table))
    connection.execute(insert(index_entries_table).from_select(["message_id"], select(messages_table.c.id)))
    settings.write_setting(connection, "search", {"version": VERSION})


def drop_source_index(connection: Connection, source_id: int) -> None:
    """Drop the table of `source_id`.

    Once the source is deleted, its remaining messages count as unindexed.
    """
    _drop_table(connection, _get_table_name(source_id))


def _get_table_name(source_id: int) -> str:
    return f"search_{source_id:d}"


def _drop_table(connection: Connection, table_name: str) -> None:
    statement = f"DROP TABLE IF EXISTS {connection.dialect.identifier_preparer.quote(table_name)}"
    try:
        connection.exec_driver_sql(statement)
    except DBAPIError as error:
        if not _is_corruption(error):
            raise
        logger.warning("Search index table is corrupt; removing it from the schema")
        # SQLite opens a virtual table to drop it, so a corrupt one must be removed from the schema directly.
        connection.exec_driver_sql("PRAGMA writable_schema = ON")
        connection.exec_driver_sql("DELETE FROM sqlite_master WHERE name = ?", (table_name,))
        connection.exec_driver_sql("PRAGMA writable_schema = RESET")
        for suffix in ("data", "idx", "config"):
            _drop_table(connection, f"{table_name}_{suffix}")


def _create_table(connection: Connection, source_id: int) -> None:
    table_name = _get_table_name(source_id)
    _drop_table(connection, table_name)
    connection.exec_driver_sql(
        f"CREATE VIRTUAL TABLE {table_name} USING fts5(sender, recipients, subject, body,"
        " content='', columnsize=0, tokenize='unicode61 remove_diacritics 2')"
    )
    # A larger buffer and fewer segment merges than the default make imports much faster and searches only
    # slightly slower.
    for option, value in [("automerge", 16), ("crisismerge", 64), ("hashsize", 16 << 20), ("pgsz", 16000)]:
        connection.exec_driver_sql(
            f"INSERT INTO {table_name} ({table_name}, rank) VALUES (?, ?)", (option, value)
        )


def _list_indexed_source_ids(connection: Connection) -> Sequence[int]:
    has_entries = exists().where(index_entries_table.c.source_id == sources_table.c.id)
    return connection.scalars(select(sources_table.c.id).where(has_entries)).all()


def enqueue_batch(connection: Connection, source_id: int, ids: Sequence[int | None], texts: bytes) -> None:
    """Queue the messages `ids` for indexing in the table of `source_id`. An id of None is skipped.

    `texts` is zstd-compressed JSON that has, for each id, a list with the text of every `SearchField`.
    """
    if source_id not in _list_indexed_source_ids(connection):
        _create_table(connection, source_id)
    rows = [(message_id, source_id, False) for message_id in ids if message_id]
    connection.exec_driver_sql("REPLACE INTO index_entries VALUES (?, ?, ?)", rows)
    bulk.insert_rows(connection, index_queue_table, [(None, source_id, json.dumps(ids), texts)])


def count_queued_batches(connection: Connection) -> int:
    """Return the number of batches in the indexing queue."""
    return connection.scalar(select(func.count()).select_from(index_queue_table)) or 0


def index_next_batches(connection: Connection, batch_count: int) -> None:
    """Index and dequeue the oldest queued batches, at most `batch_count`."""
    queued_batches = connection.execute(
        select(index_queue_table).order_by(index_queue_table.c.id).limit(batch_count)
    ).all()
    with _detect_corruption():
        rows_by_source: dict[int, list[tuple[object, ...]]] = defaultdict(list)
        for _, source_id, ids_json, compressed_texts in queued_batches:
            texts = zip(
                json.loads(ids_json), msgspec.json.decode(zstd.decompress(compressed_texts)), strict=True
            )
            rows_by_source[source_id] += [(message_id, *fields) for message_id, fields in texts if message_id]
        for source_id, source_rows in rows_by_source.items():
            # A single statement releases the GIL for the whole insert.
            connection.exec_driver_sql(
                f"INSERT INTO {_get_table_name(source_id)} (rowid, sender, recipients, subject, body)"
                f" VALUES {','.join(['(?, ?, ?, ?, ?)'] * len(source_rows))}",
                tuple(chain.from_iterable(source_rows)),
            )
        # A savepoint makes FTS5 flush, so that corruption is detected here and not in the commit.
        connection.exec_driver_sql("SAVEPOINT indexed")
    connection.execute(
        delete(index_queue_table).where(index_queue_table.c.id.in_([batch.id for batch in queued_batches]))
    )


def find_unindexed_ids(connection: Connection, *, has_failed: bool) -> Int64s:
    """Return the sorted ids of the messages that are neither indexed nor queued.

    If `has_failed`, return only those on which the parser failed, and otherwise only the others.
    """
    columns = index_entries_table.c
    query = select(columns.message_id).where(columns.source_id.is_(None), columns.failed == has_failed)
    ids = bulk.read_column(connection, query)
    return np.sort(ids)


def find_unindexed_source_ids(connection: Connection, ids: Ids) -> dict[int, int]:
    """Return the lowest source id of each message in `ids` that is still unindexed, by message id."""
    columns = index_entries_table.c
    query = (
        select(columns.message_id, func.min(folders_table.c.source_id))
        .select_from(
            index_entries_table.join(
                locations_table, locations_table.c.message_id == columns.message_id
            ).join(folders_table)
        )
        .where(bulk.build_in_condition(columns.message_id, ids), columns.source_id.is_(None))
    )
    return {row[0]: row[1] for row in connection.execute(query.group_by(columns.message_id))}


def mark_failed(connection: Connection, ids: Ids) -> None:
    """Record a parser failure for each message in `ids` that is still unindexed."""
    conditions = (
        bulk.build_in_condition(index_entries_table.c.message_id, ids),
        index_entries_table.c.source_id.is_(None),
    )
    connection.execute(update(index_entries_table).where(*conditions).values(failed=True))


def search_phrase(connection: Connection, phrase: Phrase) -> Int64s:
    """Return the ids of the messages that contain `phrase`.

    FTS5 operators in its text are matched literally.
    """
    quoted_text = '"' + phrase.text.replace('"', '""').replace("\0", " ") + '"' + " *" * phrase.is_prefix
    expression = f"{phrase.field} : {quoted_text}" if phrase.field else quoted_text
    matches = [np.empty(0, np.int64)]
    with _detect_corruption():
        for table_name in map(_get_table_name, _list_indexed_source_ids(connection)):
            query = f"SELECT group_concat(rowid) FROM {table_name} WHERE {table_name} MATCH ?"
            matches.append(parse_ints(connection.exec_driver_sql(query, (expression,)).scalar()))
    return np.concatenate(matches)


def _is_corruption(error: DBAPIError) -> bool:
    error_name: str = getattr(error.orig, "sqlite_errorname", "")
    return error_name.startswith("SQLITE_CORRUPT") or error_name == "SQLITE_ERROR"


@contextmanager
def _detect_corruption() -> Iterator[None]:
    """Translate the errors that a corrupt index or queue causes to `CorruptIndexError`."""
    try:
        yield
    except (zstd.ZstdError, ValueError) as error:
        raise CorruptIndexError from error
    except DBAPIError as error:
        if _is_corruption(error):
            raise CorruptIndexError from error
        raise
