"""Checkpoints of the files of a watched source, which allow reading only what has changed."""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, func, select

from nbdesk.storage import messages
from nbdesk.storage.schema import checkpoints_table, label_entries_table, locations_table


class TrailingMessage(NamedTuple):
    """The last message of a file, which may be truncated because it was still being written."""

    message_id: int
    position: int | str
    """The byte offset in an uncompressed mbox, or `RawMessage.position` in any other file."""


class Checkpoint(NamedTuple):
    """The state of a file when it was last read."""

    size: int = -1
    modified_ns: int = -1
    resume_offset: int = 0
    """The byte offset of the last message of an uncompressed mbox."""
    checksum: int = 0
    """The checksum of the whole file."""
    has_deferred_message: bool = False
    """The file's last message appeared incomplete, and its import was deferred."""
    trailing_message: TrailingMessage | None = None
    """Set only while the message has no other location."""
    summary_stamp: int = 0
    """Identifies the version of the file's Thunderbird summary. It is 0 if there is none."""
    summary_digest: int = 0
    """Checksum of that summary's entries for the messages up to `resume_offset`."""


def _decode_state(text: str) -> list[object]:
    """Decode the `ending` column, a JSON array of the `TrailingMessage` fields and any summary fields."""
    fields = json.loads(text or "[null, null]")
    trailing_message = None if fields[0] is None else TrailingMessage(*fields[:2])
    return [trailing_message, *(fields[2:] or (0, 0))]


def _encode_state(checkpoint: Checkpoint) -> str:
    if checkpoint.summary_stamp:
        trailing_message = checkpoint.trailing_message or (None, None)
        return json.dumps([*trailing_message, checkpoint.summary_stamp, checkpoint.summary_digest])
    return json.dumps(checkpoint.trailing_message) if checkpoint.trailing_message else ""


def read_checkpoints(connection: Connection, source_id: int) -> dict[str, Checkpoint]:
    """Return the checkpoints of `source_id` by file path."""
    rows = connection.execute(select(checkpoints_table).where(checkpoints_table.c.source_id == source_id))
    return {
        os.fsdecode(path): Checkpoint._make((*values, *_decode_state(state_json)))
        for _, path, *values, state_json in rows
    }


def write_checkpoints(
    connection: Connection, source_id: int, checkpoints: Iterable[tuple[str, Checkpoint]]
) -> None:
    """Insert or replace `checkpoints`, which are (file path, checkpoint) pairs."""
    rows = [
        (
            source_id,
            os.fsencode(path),
            *checkpoint[:5],
            _encode_state(checkpoint),
        )
        for path, checkpoint in checkpoints
    ]
    if rows:
        connection.exec_driver_sql("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def delete_checkpoints(connection: Connection, source_id: int, paths: Iterable[str]) -> None:
    """Delete the checkpoints of the files at `paths`."""
    if rows := [(source_id, os.fsencode(path)) for path in paths]:
        connection.exec_driver_sql("DELETE FROM checkpoints WHERE source_id = ? AND path = ?", rows)


def clear_checkpoints(connection: Connection, source_id: int) -> None:
    """Delete all checkpoints of `source_id`."""
    connection.execute(delete(checkpoints_table).where(checkpoints_table.c.source_id == source_id))


def was_ever_labelled(connection: Connection, message_id: int) -> bool:
    """Return whether the label log has an entry for `message_id`, even an undone one."""
    return bool(connection.scalar(select(exists().where(label_entries_table.c.message_id == message_id))))


def replace_truncated_message(connection: Connection, truncated_id: int, complete_id: int) -> None:
    """Delete message `truncated_id` and transfer its labels to `complete_id`, if it has only one location."""
    if connection.scalar(select(func.count()).where(locations_table.c.message_id == truncated_id)) == 1:
        connection.execute(
            label_entries_table.update()
            .where(label_entries_table.c.message_id == truncated_id)
            .values(message_id=complete_id)
        )
        messages.delete_messages(connection, [truncated_id])
