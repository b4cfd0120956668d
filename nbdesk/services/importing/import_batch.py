"""The items of an import stream, and the batch in which they are parsed and committed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.storage.database import Connection

FolderLabelGetter = Callable[[str], int]
"""Maps a folder name to the label that the user confirmed for it, or NONE."""


class StreamMarker:
    """A position in an import stream. It is committed together with, or after, all preceding items."""


class StoredMessage(NamedTuple):
    """A message of the stream, with its id in the library."""

    id: int
    raw_message: RawMessage


ImportItem = RawMessage | ImportIssue | StreamMarker
CommitHook = Callable[[Connection, Sequence[StoredMessage | StreamMarker]], None]
"""Writes more data in a batch's transaction, given its messages and markers in stream order."""


@dataclass
class ImportBatch:
    """The items that are committed in one transaction."""

    markers: list[tuple[int, StreamMarker]] = field(default_factory=list)
    """Each marker, with the number of messages that precede it."""
    raw_messages: list[RawMessage] = field(default_factory=list)
    issues: list[ImportIssue] = field(default_factory=list)
    fingerprints: list[bytes] = field(default_factory=list)
    new_indices: list[int] = field(default_factory=list)
    """The indices in `raw_messages` of the messages that were sent to the parser."""
    superseded_ids: dict[int, int] = field(default_factory=dict)
    """By index in `raw_messages`, the id of the message that an earlier import made of the same row."""
