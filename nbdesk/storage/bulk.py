"""Bulk transfer of rows between SQLite and NumPy arrays, without a Python object for each value."""

import json
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, Table, func, select

from nbdesk.core.arrays import Ids, Int64s

# Parsing holds the GIL, so it is done in chunks that are too short to block the GUI thread noticeably.
_CHUNK_LENGTH = 1 << 20


def parse_ints(text: str | None) -> Int64s:
    """Return the integers in `text`, the comma-separated result of `group_concat`."""
    chunks, start = [np.empty(0, np.int64)], 0
    while text and start < len(text):
        end = text.find(",", start + _CHUNK_LENGTH)
        end = len(text) if end < 0 else end
        chunks.append(np.fromstring(text[start:end], dtype=np.int64, sep=","))
        start = end + 1
    return np.concatenate(chunks)


def read_columns(connection: Connection, query: Select[*tuple[Any, ...]]) -> Int64s:
    """Return the result of `query` with shape (columns, rows). All values must be integers and not null."""
    subquery = query.subquery()
    column_texts = connection.execute(select(*(func.group_concat(column) for column in subquery.c))).one()
    return np.stack([parse_ints(column) for column in column_texts])


def read_column(connection: Connection, query: Select[*tuple[Any, ...]]) -> Int64s:
    """Return the only column of `query`, whose values are integers and not null."""
    values: Int64s = read_columns(connection, query)[0]
    return values


def insert_rows(
    connection: Connection, table: Table, rows: list[tuple[Any, ...]], *, or_ignore: bool = False
) -> None:
    """Insert `rows`, which have a value for every column of `table`, in order.

    SQLite assigns an id that is None.
    """
    if rows:
        verb = "INSERT OR IGNORE" if or_ignore else "INSERT"
        connection.exec_driver_sql(f"{verb} INTO {table.name} VALUES ({','.join('?' * len(table.c))})", rows)


def build_in_condition(column: ColumnElement[Any], ids: Ids) -> ColumnElement[bool]:
    """Return the condition `column IN ids`, which is not subject to SQLite's limit on parameters."""
    values = func.json_each(json.dumps(np.asarray(ids).tolist())).table_valued("value")
    return column.in_(select(values.c.value))
