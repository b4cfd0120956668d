"""Storage of derived blobs: feature blocks and trained models. Each covers a range of message ids.

A blob's `kind` includes the version of the code that created it. A blob with a wrong checksum is treated as
missing.
"""

import zlib
from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select

from nbdesk.core.arrays import Int64s
from nbdesk.storage import raw_queries
from nbdesk.storage.schema import derived_blobs_table


def write_blob(connection: Connection, kind: str, first_id: int, last_id: int, data: bytes) -> None:
    """Insert or replace the blob of `kind` for the message ids from `first_id` to `last_id`."""
    row = {"kind": kind, "first_id": first_id, "last_id": last_id, "checksum": zlib.crc32(data), "data": data}
    connection.execute(insert(derived_blobs_table).prefix_with("OR REPLACE"), row)


def read_blob(connection: Connection, kind: str, first_id: int) -> bytes | None:
    """Return the blob of `kind` that starts at `first_id`, or None if it is missing or corrupt."""
    return raw_queries.read_derived_blob(connection.exec_driver_sql, kind, first_id)


def list_blob_ranges(connection: Connection, kind: str, from_id: int) -> list[tuple[int, int]]:
    """Return the sorted (first_id, last_id) of the blobs of `kind` that end at or after `from_id`."""
    query = select(derived_blobs_table.c.first_id, derived_blobs_table.c.last_id).where(
        derived_blobs_table.c.kind == kind, derived_blobs_table.c.last_id >= from_id
    )
    return [
        (first_id, last_id)
        for first_id, last_id in connection.execute(query.order_by(derived_blobs_table.c.first_id))
    ]


def delete_other_kinds(connection: Connection, kinds: Collection[str]) -> None:
    """Delete every blob whose kind is not in `kinds`."""
    connection.execute(delete(derived_blobs_table).where(derived_blobs_table.c.kind.not_in(kinds)))


def delete_blobs_containing(connection: Connection, ids: Int64s) -> None:
    """Delete every blob whose range contains one of the sorted message `ids`."""
    blob_ranges = connection.execute(
        select(derived_blobs_table.c.kind, derived_blobs_table.c.first_id, derived_blobs_table.c.last_id)
    ).all()
    for kind, first_id, last_id in blob_ranges:
        if ids.searchsorted(first_id) < ids.searchsorted(last_id, "right"):
            connection.execute(
                delete(derived_blobs_table).where(
                    derived_blobs_table.c.kind == kind, derived_blobs_table.c.first_id == first_id
                )
            )
