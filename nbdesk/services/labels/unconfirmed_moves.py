"""Moves into or out of Junk that become labels only when the user confirms them."""

from typing import NamedTuple

from nbdesk.core.arrays import Ids, Int64s
from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.services.labels.history import LabelChange, record_batch
from nbdesk.storage import label_log, message_locations
from nbdesk.storage.database import Connection


class UnconfirmedMoves(NamedTuple):
    """The moved messages that would get `label` if the user confirmed their moves."""

    label: Label
    """SPAM for moves into Junk, HAM for moves out of it."""
    message_ids: Int64s
    conflict_count: int
    """The number of these messages whose score has the opposite sign to `label`."""


def find_unconfirmed_moves(snapshot: Snapshot, label: Label, *, is_bulk: bool) -> UnconfirmedMoves:
    """Return the bulk moves, or without `is_bulk` the unread moves, that would give `label`."""
    mask = (snapshot.unconfirmed_move_labels == label) & (snapshot.message_folders.is_bulk_moved == is_bulk)
    scores = snapshot.scores[mask]
    conflict_count = int((scores < 0 if label == Label.SPAM else scores > 0).sum())
    return UnconfirmedMoves(label, snapshot.ids[mask], conflict_count)


def confirm_moves(library: Library, message_ids: Ids, label: Label) -> LabelChange | None:
    """Give `label`, with origin MOVED, to those of `message_ids` whose move is still unconfirmed."""
    snapshot = library.refresh_snapshot()
    mask = snapshot.message_rows.mask_ids(message_ids) & (snapshot.unconfirmed_move_labels == label)
    if not mask.any():
        return None

    def add_entries(connection: Connection, batch_id: int) -> None:
        label_log.add_entries(connection, batch_id, snapshot.ids[mask], [label] * int(mask.sum()))
        for source in snapshot.contents.keep_clean_sources:
            if (
                label == Label.SPAM
                and (mask & snapshot.message_rows.mask_present_in_folders(source.folders)).any()
            ):
                message_locations.mark_implicit_ham(connection, source.id)

    return record_batch(library, LabelOrigin.MOVED, "confirm", add_entries)
