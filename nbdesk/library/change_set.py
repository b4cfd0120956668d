"""The record of what differs between two snapshots of a library."""

from enum import Flag, auto

import numpy as np

from nbdesk.library.contents import LibraryContents
from nbdesk.library.snapshot import Snapshot


class ChangeSet(Flag):
    """An immutable set of aspects. `|` merges two sets, and `&` tests whether they overlap."""

    NONE = 0

    MESSAGES_ADDED = auto()
    """The message count has grown."""
    MESSAGES_REMOVED = auto()
    """Messages were removed or rewritten, so data that is cached by message id is invalid."""
    LOCATIONS_ADDED = auto()
    LOCATIONS_UPDATED = auto()
    """Existing locations, read flags or the move journal have changed."""
    LABELS = auto()
    """Entries were added to the label log, or a batch was undone or redone."""
    SOURCES = auto()
    """A source's settings, import summary, folders or folder roles have changed."""
    RULES = auto()
    PREFERENCES = auto()
    CATEGORIES = auto()
    CATEGORY_FOLDERS = auto()
    SKIPS = auto()
    UNSUBSCRIPTIONS = auto()
    HISTORY = auto()
    """Undo or Redo would act on another batch."""

    TRAINING_INPUTS = auto()
    """A consequence of the aspects above: training would give another result."""
    ROUTING_CORRECTIONS = auto()
    """The number of automatically routed messages that the user has moved elsewhere has changed."""

    MODEL = auto()
    """A training result was published, possibly the previous one with its features loaded."""
    MODEL_RETRAINED = auto()
    """The published result was trained on other inputs than the previous one."""
    MODEL_STALENESS = auto()
    """`Snapshot.is_model_current` has changed for a trained model."""

    MAIL = MESSAGES_ADDED | MESSAGES_REMOVED | LOCATIONS_ADDED | LOCATIONS_UPDATED
    CONTENTS = (
        MAIL | LABELS | SOURCES | RULES | PREFERENCES | CATEGORIES | CATEGORY_FOLDERS | SKIPS
        | UNSUBSCRIPTIONS | HISTORY
    )  # fmt: skip
    """Every snapshot has an aspect of `CONTENTS` or has `MODEL`."""
    ANY = CONTENTS | MODEL


def diff_contents(previous: Snapshot, contents: LibraryContents) -> ChangeSet:
    """Return what changes if `contents` replaces the contents of `previous`."""
    changes = _diff_stored_data(previous.contents, contents)
    if not changes:
        return changes
    # New messages always change the inputs, so an import need not compute them for each batch.
    if ChangeSet.MESSAGES_ADDED in changes or not contents.training_inputs.is_equal(
        previous.contents.training_inputs
    ):
        changes |= ChangeSet.TRAINING_INPUTS
        if _count_corrections(contents) != _count_corrections(previous.contents):
            changes |= ChangeSet.ROUTING_CORRECTIONS
        if (
            previous.training_result.training_key
            and previous.is_model_current != Snapshot(contents, previous.training_result).is_model_current
        ):
            changes |= ChangeSet.MODEL_STALENESS
    return changes


def diff_results(previous: Snapshot, current: Snapshot) -> ChangeSet:
    """Return the changes between two snapshots that differ only in their training result."""
    if current.training_result.training_key == previous.training_result.training_key:
        return ChangeSet.MODEL
    staleness = (
        ChangeSet.MODEL_STALENESS if current.is_model_current != previous.is_model_current else ChangeSet.NONE
    )
    return ChangeSet.MODEL | ChangeSet.MODEL_RETRAINED | staleness


def _diff_stored_data(previous: LibraryContents, current: LibraryContents) -> ChangeSet:
    """Compare the large tables by length: they are append-only unless a revision in `MessageRows` changes."""
    is_changed = {
        ChangeSet.MESSAGES_ADDED: len(current.message_rows.ids) > len(previous.message_rows.ids),
        ChangeSet.MESSAGES_REMOVED: current.message_rows.message_revision
        != previous.message_rows.message_revision,
        ChangeSet.LOCATIONS_ADDED: len(current.message_rows.locations) > len(previous.message_rows.locations),
        ChangeSet.LOCATIONS_UPDATED: current.message_rows.location_revision
        != previous.message_rows.location_revision,
        ChangeSet.LABELS: len(current.label_entries) != len(previous.label_entries)
        or not np.array_equal(current.undone_batch_ids, previous.undone_batch_ids),
        ChangeSet.SOURCES: current.sources != previous.sources,
        ChangeSet.RULES: current.sender_rules != previous.sender_rules,
        ChangeSet.PREFERENCES: current.preferences != previous.preferences,
        ChangeSet.CATEGORIES: current.categories != previous.categories,
        ChangeSet.CATEGORY_FOLDERS: current.category_folders != previous.category_folders,
        ChangeSet.SKIPS: current.skipped_ids != previous.skipped_ids,
        ChangeSet.UNSUBSCRIPTIONS: current.unsubscribe_requests != previous.unsubscribe_requests,
        ChangeSet.HISTORY: (current.undo_batch_id, current.redo_batch_id)
        != (previous.undo_batch_id, previous.redo_batch_id),
    }
    return ChangeSet(sum(aspect.value for aspect in is_changed if is_changed[aspect]))


def _count_corrections(contents: LibraryContents) -> int:
    return int(contents.category_examples.is_corrected.sum()) if len(contents.routed_messages) else 0
