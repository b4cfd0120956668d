"""Replacement of stored messages by corrected versions of them."""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import Connection

from nbdesk.storage import derived, messages
from nbdesk.storage.schema import label_entries_table, locations_table, skips_table


def supersede_messages(connection: Connection, successor_ids: Mapping[int, int]) -> None:
    """Delete each message whose id is a key of `successor_ids`.

    Its successor gets its labels, skips and locations.
    """
    id_pairs = [(new_id, old_id) for old_id, new_id in successor_ids.items()]
    for table in (label_entries_table, skips_table, locations_table):
        query = f"UPDATE OR IGNORE {table.name} SET message_id = ? WHERE message_id = ?"
        connection.exec_driver_sql(query, id_pairs)
    messages.delete_messages(connection, list(successor_ids))
    derived.delete_blobs_containing(connection, np.sort(list(successor_ids)))
