"""Recording, listing, undoing and redoing the batches of the label log."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import LabelOrigin
from nbdesk.core.errors import UserError
from nbdesk.library.library import Library
from nbdesk.records.label_batches import Action, LabelBatch
from nbdesk.storage import label_log, messages
from nbdesk.storage.database import Connection


@dataclass(frozen=True)
class LabelChange:
    """A label batch, with the names that are needed to describe it."""

    batch: LabelBatch
    category_names: Mapping[int, str]
    subject: str | None
    """The subject of the batch's message, if it has exactly one."""


def _build_changes(
    library: Library, connection: Connection, batches: Sequence[LabelBatch]
) -> list[LabelChange]:
    single_message_ids = [
        batch.first_message_id for batch in batches if batch.first_message_id and batch.message_count == 1
    ]
    subjects = {
        summary.id: summary.subject
        for summary in messages.read_summaries(connection, single_message_ids).values()
    }
    category_names = library.snapshot.contents.categories
    return [
        LabelChange(batch, category_names, subjects.get(batch.first_message_id or 0)) for batch in batches
    ]


def _find_change(library: Library, connection: Connection, batch_id: int) -> LabelChange | None:
    batch = label_log.find_batch(connection, batch_id)
    return _build_changes(library, connection, [batch])[0] if batch else None


def record_batch(
    library: Library, origin: LabelOrigin, action: Action, write_entries: Callable[[Connection, int], None]
) -> LabelChange:
    """Create a batch and call `write_entries` with its id. Raise `UserError` if the batch stays empty."""
    with library.write_and_refresh() as connection:
        batch_id = label_log.create_batch(connection, origin, action)
        write_entries(connection, batch_id)
        if change := _find_change(library, connection, batch_id):
            return change
        raise UserError("That mail has been removed from the library, so nothing was changed.")


def set_batch_undone(library: Library, batch_id: int | None, is_undone: bool) -> LabelChange | None:
    """Undo or redo `batch_id`, or given None the next batch in order. Later labels are unaffected."""
    with library.write_and_refresh() as connection:
        batch_id = batch_id or (label_log.find_undo_batch_id if is_undone else label_log.find_redo_batch_id)(
            connection
        )
        if batch_id is None:
            return None
        label_log.set_undone(connection, batch_id, is_undone)
        return _find_change(library, connection, batch_id)


def undo_batch(library: Library) -> LabelChange | None:
    """Undo the user's latest batch and return it, or None if there is none."""
    return set_batch_undone(library, None, True)


def redo_batch(library: Library) -> LabelChange | None:
    """Redo the next undone batch and return it, or None if there is none."""
    return set_batch_undone(library, None, False)


def list_changes(library: Library) -> list[LabelChange]:
    """Return the history of label batches, newest first."""
    with library.read() as connection:
        return _build_changes(library, connection, label_log.list_batches(connection))


def find_batch_message_ids(library: Library, batch_id: int) -> Int64s:
    """Return the ids of the messages that `batch_id` labelled or skipped, or that its rules cover."""
    with library.read() as connection:
        if senders := label_log.list_rule_senders(connection, batch_id):
            return np.unique(
                np.concatenate([messages.find_ids_by_sender(connection, sender) for sender in senders])
            )
        return np.unique(label_log.read_batch_message_ids(connection, batch_id))
