"""The queries of the `filter` command, in plain SQL because SQLAlchemy is slow to import."""

import json
import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from nbdesk.core.errors import UserError
from nbdesk.storage import library_file

logger = logging.getLogger(__name__)

PREFERENCES_KEY = "preferences"
BUSY_TIMEOUT_SECONDS = 2
"""Readers block only during compaction or recovery, and mail delivery must not be delayed for long."""

Execute = Callable[..., Iterable[Sequence[Any]]]
"""A function that executes SQL with parameters, on a `sqlite3` or an SQLAlchemy connection."""


def read_sender_rules(execute: Execute) -> dict[str, int]:
    """Return HAM or SPAM for each address or domain that has a rule. The latest active batch applies."""
    query = "SELECT sender, label FROM rules JOIN batches ON id = batch_id WHERE NOT undone ORDER BY id"
    latest_labels = {row[0]: row[1] for row in execute(query)}
    return {sender: label for sender, label in latest_labels.items() if label is not None}


def read_derived_blob(execute: Execute, kind: str, first_id: int) -> bytes | None:
    """Return the blob of `kind` that starts at `first_id`, or None if it is missing or fails its checksum."""
    query = "SELECT CAST(data AS BLOB), checksum FROM derived WHERE kind = ? AND first_id = ?"
    blob: bytes | None = None
    for data, checksum in execute(query, (kind, first_id)):
        if zlib.crc32(data) == checksum:
            blob = data
        else:
            logger.warning("Derived blob has a wrong checksum: first_id=%s size=%s", first_id, len(data))
    return blob


def read_classifier_data(path: Path, blob_kind: str) -> tuple[bytes | None, dict[str, int], dict[str, Any]]:
    """Return the classifier blob of `blob_kind`, the sender rules and the preferences stored at `path`.

    If the blob is missing, return (None, {}, {}).
    """
    path = path.expanduser().resolve()
    if not path.is_file():
        raise UserError(f"There is no library at “{path}”.")
    try:
        with closing(
            library_file.open_connection(path, library_file.is_read_only(path), BUSY_TIMEOUT_SECONDS)
        ) as connection:
            execute = connection.execute
            execute("BEGIN")
            if not (data := read_derived_blob(execute, blob_kind, 0)):
                return None, {}, {}
            preferences_row = execute(
                "SELECT value FROM settings WHERE name = ?", (PREFERENCES_KEY,)
            ).fetchone()
            return data, read_sender_rules(execute), json.loads(preferences_row[0]) if preferences_row else {}
    except sqlite3.Error as error:
        raise UserError(f"“{path}” could not be read as a library: {error}.") from error
