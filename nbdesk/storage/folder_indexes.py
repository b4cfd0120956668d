"""The stored `FolderIndex` of each folder of an account."""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import Connection, select

from nbdesk.network.imap.folder_index import FolderIndex
from nbdesk.storage import bulk
from nbdesk.storage.schema import folder_indexes_table

_DIGEST_TYPE = "<i8"


def read_indexes(connection: Connection, source_id: int) -> dict[str, FolderIndex]:
    """Return the account's indexes by folder name."""
    rows = connection.execute(
        select(folder_indexes_table).where(folder_indexes_table.c.source_id == source_id)
    )
    return {
        row.name: FolderIndex(
            row.uid_validity, row.last_uid, np.frombuffer(row.digests, _DIGEST_TYPE).tolist()
        )
        for row in rows
    }


def write_indexes(connection: Connection, source_id: int, indexes: Mapping[str, FolderIndex]) -> None:
    """Insert or replace `indexes`, which are by folder name."""
    conditions = folder_indexes_table.c.source_id == source_id, folder_indexes_table.c.name.in_(list(indexes))
    connection.execute(folder_indexes_table.delete().where(*conditions))
    rows = [
        (source_id, name, index.uid_validity, index.last_uid, np.array(index.digests, _DIGEST_TYPE).tobytes())
        for name, index in indexes.items()
    ]
    bulk.insert_rows(connection, folder_indexes_table, rows)
