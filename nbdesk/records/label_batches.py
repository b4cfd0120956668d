"""The record of one batch of the label log, which is the unit of undo."""

from dataclasses import dataclass
from typing import Literal

from nbdesk.core.enums import LabelOrigin

Action = Literal[
    "label",
    "alike",
    "confirm",
    "check",
    "accept",
    "file",
    "import",
    "sync",
    "move",
    "skip",
    "unskip",
    "pass",
    "rule",
    "role",
]
"""The operation that created a batch. The library file stores these strings.

"alike" labels near duplicates. "pass" is Skip outside Review, and changes nothing. "move" is a move in the
user's mail client. "sync" labelled mail that arrived in Junk, and occurs only in libraries that were created
in format 1.
"""


@dataclass(frozen=True)
class LabelBatch:
    """A summary of the labels, skips, sender rules or folder role that one operation logged."""

    id: int
    time: int
    origin: LabelOrigin
    action: Action
    is_undone: bool
    message_count: int
    label: int | None
    """The label that all its entries assign, or None if they differ."""
    first_message_id: int | None
    sender: str | None
    """The sender whose rule it set or, if `label` is None, removed. Of several senders, the first."""
    sender_count: int
    folder_name: str | None
    role: str | None
    """The `FolderRole.text` that it assigned to the folder `folder_name`."""
