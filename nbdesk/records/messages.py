"""The stored summary and the location of a message."""

from typing import NamedTuple

NO_DATE = -(1 << 62)


class MessageSummary(NamedTuple):
    """The fields of a message that are available without parsing it, and its first location."""

    id: int
    date: int | None
    sender_name: str
    sender_address: str
    list_id: str
    subject: str
    attachment_count: int
    folder_name: str
    path: str


class MessageLocation(NamedTuple):
    """A folder that a message is in or, if `is_deleted`, has left."""

    id: int
    """Of two locations of a message, the later one has the greater id."""
    message_id: int
    folder_id: int
    path: str
    origin: int
    """A `LocationOrigin`."""
    is_deleted: bool
