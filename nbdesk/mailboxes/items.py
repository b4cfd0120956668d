"""The items that readers yield: raw messages, and issues for everything that is skipped or fails."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RawMessage:
    """An unparsed message and its origin."""

    path: str
    """The path of the file on disk."""
    folder: str
    raw: bytes
    """The original bytes, without the mbox separator and escaping."""
    position: str
    """The position in the file for display, such as "message 2". Empty for a whole file."""
    offset: int
    """The byte offset in the file on disk: that of the separator in a plain mbox, otherwise approximate."""
    separator: bytes = b""
    """The mbox "From " line that preceded the message."""
    date: int | None = None
    """Unix time, if the file stores a date outside the message."""
    is_read: bool | None = None
    """The read flag, if it is stored outside the message and its file name."""


@dataclass(frozen=True, slots=True)
class ImportIssue:
    """A file or message that was not imported. `reason` is shown to the user."""

    path: str
    position: str
    """As `RawMessage.position`."""
    reason: str
    is_failure: bool
    """False if the item was skipped intentionally."""
