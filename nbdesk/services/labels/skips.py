"""Skipping messages, as undoable batches of the label log."""

from nbdesk.core.arrays import Ids
from nbdesk.core.enums import LabelOrigin
from nbdesk.library.library import Library
from nbdesk.records.label_batches import Action
from nbdesk.services.labels.history import LabelChange, record_batch
from nbdesk.storage import label_log


def _record_skips(library: Library, action: Action, ids: Ids) -> LabelChange | None:
    if not len(ids):
        return None
    return record_batch(
        library,
        LabelOrigin.PERSON,
        action,
        lambda connection, batch_id: label_log.add_skips(connection, batch_id, ids),
    )


def skip_in_review(library: Library, ids: Ids) -> LabelChange | None:
    """Exclude `ids` from Review's future questions."""
    return _record_skips(library, "skip", ids)


def skip_outside_review(library: Library, ids: Ids) -> LabelChange | None:
    """Record a batch for `ids` that changes nothing, so that Undo reverts it and not the previous label."""
    return _record_skips(library, "pass", ids)


def restore_skipped(library: Library) -> LabelChange | None:
    """Make all skipped messages eligible for Review again."""
    return _record_skips(library, "unskip", list(library.refresh_snapshot().contents.skipped_ids))
