"""Records of messages on an IMAP server, their moves, and routing rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class ServerCopy(NamedTuple):
    """One message in one folder on the server. `id` is stable across moves and UIDVALIDITY changes.

    The move journal stores it as a JSON array, so the order of the fields is fixed.
    """

    id: int
    message_id: int
    folder_id: int
    uid: int


@dataclass(frozen=True)
class Move:
    """A move of messages to one folder on a server, as History lists it."""

    id: int
    source_id: int
    time: int
    destination: str
    """The folder's name on the server."""
    purpose: int
    """A `MovePurpose`."""
    requested_count: int
    is_undone: bool
    is_automatic: bool
    """Keep it clean made the move."""
    is_interrupted: bool
    """The journal holds a step that the next connection to the server must finish."""
    moved_count: int
    reverted_count: int
    """The number of moved messages that were moved back."""


@dataclass(frozen=True)
class RoutingRule:
    """An entry of the routing rule log. For each sender, the latest entry that is not undone applies."""

    id: int
    source_id: int
    time: int
    sender_keys: Sequence[str]
    folder_id: int | None
    """None stops routing for `sender_keys`. It also becomes None when the folder is deleted."""
    folder_name: str | None
    """The server's name for `folder_id` when the rule was added, or None for an entry that stops routing."""
    move_id: int | None
    """The move that the rule was added with. Reverting that move undoes the rule."""
    is_undone: bool
