"""Tracking of moves that other programs make within a source, and labels derived from the user's moves.

A move is observed as two events, in either order and possibly in two sync passes: the message appears in one
folder, and it leaves another. Both are stored in its locations, and `reconcile_moves` evaluates them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbdesk.core.enums import FolderRole, Label, LabelOrigin, LocationOrigin
from nbdesk.library.library import Library
from nbdesk.records.messages import MessageLocation
from nbdesk.services.labels.move_classification import JunkMove, MoveOutcome, classify_moves, find_junk_move
from nbdesk.storage import label_log, message_locations
from nbdesk.storage.database import Connection

_NEUTRAL_ROLES = (FolderRole.TRASH, FolderRole.NONE)


class ObservedMessage(NamedTuple):
    """A message that a sync pass found in a folder."""

    message_id: int
    folder_id: int
    path: str
    is_unread: Callable[[], bool]
    """Called only for messages that have moved."""


class ExternalMoveTracker:
    """Detects the external moves in one source during one sync pass."""

    def __init__(self, library: Library, source_id: int) -> None:
        self._library, self._source_id = library, source_id
        with library.read() as connection:
            self._last_existing_location_id = message_locations.read_last_id(connection)
        self.possible_origin_folder_ids: set[int] = set()
        """The ids of the other folders that hold the observed messages, which may have left them."""

    def record_observations(
        self, connection: Connection, observations: Sequence[ObservedMessage]
    ) -> list[MessageLocation]:
        """Update the locations of `observations`, and return those of messages new to the source.

        The locations must already have been added.
        """
        locations = message_locations.find_by_messages(
            connection, [observation.message_id for observation in observations], self._source_id
        )
        existing_message_ids = {
            location.message_id for location in locations if location.id <= self._last_existing_location_id
        }
        observations_by_key = {
            (observation.message_id, observation.folder_id): observation for observation in observations
        }
        new_locations, copy_ids_by_origin, restored_paths = [], defaultdict(list), {}
        for location in locations:
            if (observation := observations_by_key.get((location.message_id, location.folder_id))) is None:
                if not location.is_deleted:
                    self.possible_origin_folder_ids.add(location.folder_id)
                continue
            if location.message_id not in existing_message_ids:
                new_locations.append(location)
            elif location.id > self._last_existing_location_id:
                copy_ids_by_origin[
                    LocationOrigin.COPIED_UNREAD if observation.is_unread() else LocationOrigin.COPIED
                ].append(location.id)
            elif location.is_deleted or location.path != observation.path:
                restored_paths[location.id] = observation.path
        message_locations.mark_present(connection, restored_paths)
        for origin, location_ids in copy_ids_by_origin.items():
            message_locations.set_origin(connection, location_ids, origin)
        return new_locations

    def reconcile_moves(
        self,
        folder_exists: Callable[[MessageLocation], bool] = lambda _: True,
        is_unchanged: Callable[[set[int]], bool] = lambda _: True,
        is_folder_rename: Callable[[JunkMove], bool] = lambda _: False,
    ) -> int:
        """Record the outcome of each completed move, and return the number of labels given.

        `folder_exists` tells whether a location's folder is still there. `is_unchanged` tells whether
        the folders with the given ids have received nothing since this pass listed them. Otherwise a bulk
        move may be in progress, and everything is deferred to the next pass. Without a move, nothing is
        written. A move for which `is_folder_rename` is true only updates the locations.
        """
        snapshot = self._library.refresh_snapshot()
        roles = {folder_id: folder.role for folder_id, folder in snapshot.message_folders.folders.items()}
        moves: list[JunkMove] = []
        obsolete_ids: set[int] = set()
        bulk_ids: list[int] = []
        for locations in self._read_moved_locations(roles):
            present_locations = [location for location in locations if not location.is_deleted]
            move = find_junk_move(locations, roles)
            if move and is_folder_rename(move):
                move = None
            if any(location.origin == LocationOrigin.BULK_MOVED for location in present_locations):
                # The message of an earlier bulk move is now in a second folder, such as Gmail's All Mail.
                bulk_ids += [location.id for location in move.destinations] if move else []
                continue
            moves += [move] if move else []
            is_neutral = all(roles[location.folder_id] in _NEUTRAL_ROLES for location in present_locations)
            obsolete_ids.update(
                location.id
                for location in locations
                if location.is_deleted and (not is_neutral or roles[location.folder_id] in _NEUTRAL_ROLES)
            )
        destination_ids = {location.folder_id for move in moves for location in move.destinations}
        if not (obsolete_ids or bulk_ids) or (moves and not is_unchanged(destination_ids)):
            return 0
        message_ids = [move.message_id for move in moves]
        labels = snapshot.labels.moved_label[np.searchsorted(snapshot.ids, message_ids)].tolist()
        moved_labels = dict(zip(message_ids, labels, strict=True))
        outcomes = classify_moves(
            moves, moved_labels, snapshot.message_rows.folder_message_counts, folder_exists
        )
        with self._library.write_and_refresh() as connection:
            message_locations.set_origin(connection, bulk_ids, LocationOrigin.BULK_MOVED)
            self._record_outcomes(connection, moves, outcomes, obsolete_ids)
        return outcomes.count(MoveOutcome.LABEL)

    def _read_moved_locations(self, roles: Mapping[int, FolderRole]) -> list[list[MessageLocation]]:
        """Return the locations of each message that has left one folder and is in another, except Trash."""
        folder_ids = [folder_id for folder_id, role in roles.items() if role != FolderRole.TRASH]
        locations_by_message = defaultdict(list)
        with self._library.read() as connection:
            message_ids = message_locations.find_moved_message_ids(connection, self._source_id, folder_ids)
            for location in message_locations.find_by_messages(connection, message_ids, self._source_id):
                locations_by_message[location.message_id].append(location)
        return list(locations_by_message.values())

    def _record_outcomes(
        self,
        connection: Connection,
        moves: Sequence[JunkMove],
        outcomes: Sequence[MoveOutcome],
        obsolete_ids: set[int],
    ) -> None:
        """Write the labels and location origins for `moves`, and delete the locations in `obsolete_ids`.

        The previous locations of bulk moves are retained.
        """
        message_ids_by_label = defaultdict[Label, list[int]](list)
        location_ids_by_origin = defaultdict[LocationOrigin, list[int]](list)
        retained_ids: set[int] = set()
        for move, outcome in zip(moves, outcomes, strict=True):
            destination_ids = [location.id for location in move.destinations]
            match outcome:
                case MoveOutcome.LABEL:
                    message_ids_by_label[move.label].append(move.message_id)
                case MoveOutcome.CANCEL_LABEL:
                    message_ids_by_label[Label.NONE].append(move.message_id)
                case MoveOutcome.UNREAD:
                    location_ids_by_origin[LocationOrigin.UNREAD_MOVED] += destination_ids
                case MoveOutcome.BULK:
                    location_ids_by_origin[LocationOrigin.BULK_MOVED] += destination_ids
                    retained_ids.update(location.id for location in move.previous_locations)
        message_locations.delete_locations(connection, list(obsolete_ids - retained_ids))
        for origin, location_ids in location_ids_by_origin.items():
            message_locations.set_origin(connection, location_ids, origin)
        for label in (Label.NONE, Label.SPAM, Label.HAM):
            if message_ids := message_ids_by_label.get(label):
                batch_id = label_log.create_batch(connection, LabelOrigin.MOVED, "move")
                label_log.add_entries(connection, batch_id, message_ids, [label] * len(message_ids))
        if Label.SPAM in message_ids_by_label:
            # With labels for missed spam alone, the model would drift towards spam.
            message_locations.mark_implicit_ham(connection, self._source_id)
