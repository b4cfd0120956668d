"""Classification of moves that other programs made into or out of Junk."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from nbdesk.core.enums import KEPT_ROLES, FolderRole, Label, LocationOrigin
from nbdesk.records.messages import MessageLocation

MAX_TRUSTED_MOVE_COUNT = 20
"""More moves in one direction in one sync pass are a bulk move."""
MAX_TRUSTED_EMPTYING_COUNT = 5
"""The same limit where the moves take more than half of the messages in their source folders."""

_COPIED = (LocationOrigin.COPIED, LocationOrigin.COPIED_UNREAD)


class MoveOutcome(Enum):
    """The effect of an external move on its message's label."""

    LABEL = auto()
    """The message gets a label of origin MOVED."""
    CANCEL_LABEL = auto()
    """The move reverses the one that gave the message its label of origin MOVED."""
    UNREAD = auto()
    """Unread mail went into Junk. A filter may have moved it, so only its folder is evidence."""
    BULK = auto()
    """Many messages moved at once, or their folder did. The previous folder remains the evidence."""
    IGNORE = auto()
    """The move reverses a bulk move that gave no label."""


@dataclass(frozen=True)
class JunkMove:
    """One message's move across the boundary of Junk."""

    message_id: int
    label: Label
    """SPAM for a move into Junk, HAM for a move out of it."""
    previous_locations: Sequence[MessageLocation]
    destinations: Sequence[MessageLocation]


def find_junk_move(locations: Sequence[MessageLocation], roles: Mapping[int, FolderRole]) -> JunkMove | None:
    """Return the move that one message's `locations` in one source show, if there is one.

    `roles` maps folder ids to roles. A message that is still on its previous side of Junk was only copied.
    """
    junk_locations = [location for location in locations if roles[location.folder_id] == FolderRole.JUNK]
    kept_locations = [location for location in locations if roles[location.folder_id] in KEPT_ROLES]
    trash_locations = [location for location in locations if roles[location.folder_id] == FolderRole.TRASH]
    for label, previous_locations, candidates in (
        (Label.SPAM, kept_locations + trash_locations, junk_locations),
        (Label.HAM, junk_locations, kept_locations),
    ):
        if not previous_locations or any(
            not previous.is_deleted or previous.origin == LocationOrigin.UNTRACKED
            for previous in previous_locations
        ):
            continue
        is_reversal = any(previous.origin == LocationOrigin.BULK_MOVED for previous in previous_locations)
        first_previous_id = min(previous.id for previous in previous_locations)
        destinations = [
            candidate
            for candidate in candidates
            if not candidate.is_deleted
            and (is_reversal or (candidate.origin in _COPIED and candidate.id > first_previous_id))
        ]
        if destinations:
            return JunkMove(locations[0].message_id, label, previous_locations, destinations)
    return None


def classify_moves(
    moves: Sequence[JunkMove],
    moved_labels: Mapping[int, int],
    folder_sizes: Mapping[int, int],
    folder_exists: Callable[[MessageLocation], bool],
) -> list[MoveOutcome]:
    """Return the outcome of each of one sync pass's `moves`.

    `moved_labels` maps message ids to their current label of origin MOVED. `folder_sizes` maps folder ids to
    message counts after the moves. `folder_exists` tells whether a location's folder is still there.
    """

    def is_label_reversal(move: JunkMove) -> bool:
        return moved_labels[move.message_id] == 1 - move.label

    def is_bulk_move_reversal(move: JunkMove) -> bool:
        return any(location.origin == LocationOrigin.BULK_MOVED for location in move.previous_locations)

    def has_lost_folder(move: JunkMove) -> bool:
        return all(
            location.origin == LocationOrigin.FOLDER_REMOVED or not folder_exists(location)
            for location in move.previous_locations
        )

    new_moves = [move for move in moves if not is_label_reversal(move) and not is_bulk_move_reversal(move)]
    bulk_labels = set()
    for label, move_count in Counter(move.label for move in new_moves).items():
        previous_folder_ids = {
            location.folder_id
            for move in new_moves
            if move.label == label
            for location in move.previous_locations
        }
        remaining_count = sum(folder_sizes.get(folder_id, 0) for folder_id in previous_folder_ids)
        is_emptying = move_count > max(MAX_TRUSTED_EMPTYING_COUNT, remaining_count)
        if move_count > MAX_TRUSTED_MOVE_COUNT or is_emptying:
            bulk_labels.add(label)

    def classify_move(move: JunkMove) -> MoveOutcome:
        if is_bulk_move_reversal(move):
            return MoveOutcome.CANCEL_LABEL if is_label_reversal(move) else MoveOutcome.IGNORE
        if move.label in bulk_labels or has_lost_folder(move):
            return MoveOutcome.BULK
        if is_label_reversal(move):
            return MoveOutcome.CANCEL_LABEL
        is_unread = all(
            destination.origin == LocationOrigin.COPIED_UNREAD for destination in move.destinations
        )
        return MoveOutcome.UNREAD if move.label == Label.SPAM and is_unread else MoveOutcome.LABEL

    return [classify_move(move) for move in moves]
