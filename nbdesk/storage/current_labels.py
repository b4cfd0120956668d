"""Resolution of each message's current label from the entries of the label log."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import FIRST_CATEGORY_ID, Label, LabelOrigin
from nbdesk.records.tables import LabelEntryTable
from nbdesk.storage.label_log import NO_SCORE, SCORE_SCALE


@dataclass(frozen=True, eq=False)
class CurrentLabels:
    """The label state of a library. All arrays have shape (messages,)."""

    label: NDArray[np.int16]
    """NONE, HAM, SPAM or a category id."""
    origin: NDArray[np.int8]
    """The `LabelOrigin` of the spam or ham label."""
    is_confirmed: NDArray[np.bool_]
    """The user has confirmed the label, or assigned it a second time."""
    is_category_accepted: NDArray[np.bool_]
    """The category is an accepted suggestion."""
    batch_ids: NDArray[np.int32]
    """The id of the batch that assigned the label, or 0."""
    score_before: NDArray[np.float32]
    """The message's score before the user first labelled it, or NaN."""
    last_move: NDArray[np.int8]
    """SPAM if the user's last move in their mail client was into Junk, HAM if it was out of Junk, or NONE."""
    moved_label: NDArray[np.int8]
    """Like `last_move`, but NONE if that move reversed the previous one."""
    is_contradicted_by_move: NDArray[np.bool_]
    """The last move is newer than a manual label, and implies the opposite class."""

    @cached_property
    def classes(self) -> NDArray[np.int8]:
        """NONE, HAM or SPAM. Categories count as HAM."""
        return np.where(self.label >= FIRST_CATEGORY_ID, Label.HAM, self.label).astype(np.int8)

    @cached_property
    def is_trusted(self) -> NDArray[np.bool_]:
        """The label comes from the user, and is not an accepted prediction."""
        return self.origin > LabelOrigin.ACCEPTED


def resolve_labels(
    ids: Int64s, entries: LabelEntryTable, undone_batch_ids: Int64s, category_ids: Collection[int]
) -> CurrentLabels:
    """Return the labels of the sorted message `ids` by replaying `entries`, except `undone_batch_ids`.

    An entry takes effect unless the message has a label of a stronger origin at that point. This holds for
    any set of undone batches, so no undo or redo can replace a manual label with a prediction. The only
    exception is an accepted category, which refines plain ham and leaves its origin unchanged. A category
    that is not in `category_ids` counts as HAM.
    """
    active_entries = (
        entries.take_rows(~np.isin(entries.batch_ids, undone_batch_ids)) if len(undone_batch_ids) else entries
    )
    # Append a sentinel entry, at index -1, that represents "never labelled".
    entry_labels = np.append(active_entries.labels, Label.NONE)
    entry_origins = np.append(active_entries.origins, LabelOrigin.NONE)
    is_confirmation = np.append(active_entries.is_confirmation, False)
    rows = np.searchsorted(ids, active_entries.message_ids)
    entry_labels[(entry_labels >= FIRST_CATEGORY_ID) & ~np.isin(entry_labels, list(category_ids))] = Label.HAM
    is_category_entry = (entry_origins == LabelOrigin.ACCEPTED) & (
        np.append(active_entries.labels, Label.NONE) >= FIRST_CATEGORY_ID
    )

    def find_latest_entries(entry_mask: NDArray[np.bool_]) -> Int64s:
        """Return for each message the index of its last entry in `entry_mask`, or -1."""
        latest_indices, entry_indices = np.full(len(ids), -1), np.flatnonzero(entry_mask)
        np.maximum.at(latest_indices, rows[entry_indices], entry_indices)
        return latest_indices

    winner_indices = find_latest_entries(entry_origins == LabelOrigin.PERSON)
    for weaker_origin in (LabelOrigin.MOVED, LabelOrigin.IMPORT, LabelOrigin.ACCEPTED):
        candidate_indices = find_latest_entries((entry_origins == weaker_origin) & ~is_category_entry)
        if weaker_origin == LabelOrigin.MOVED:
            # A reversed move leaves the label that the message had before it.
            candidate_indices[entry_labels[candidate_indices] == Label.NONE] = -1
        winner_indices = np.where(
            (entry_labels[winner_indices] == Label.NONE) & (candidate_indices > winner_indices),
            candidate_indices,
            winner_indices,
        )
    category_indices = find_latest_entries(is_category_entry)
    is_category_accepted = (
        (entry_labels[winner_indices] == Label.HAM)
        & (category_indices > winner_indices)
        & (entry_labels[category_indices] >= FIRST_CATEGORY_ID)
    )
    final_labels = entry_labels[np.where(is_category_accepted, category_indices, winner_indices)].astype(
        np.int16
    )
    manual_indices = np.flatnonzero((entry_origins == LabelOrigin.PERSON) & (entry_labels != Label.NONE))
    agreeing_indices = manual_indices[
        entry_labels[manual_indices] == entry_labels[winner_indices][rows[manual_indices]]
    ]
    is_repeated = np.bincount(rows[agreeing_indices], minlength=len(ids)) > 1
    scored_indices = manual_indices[active_entries.scores_before[manual_indices] != NO_SCORE][::-1]
    score_before = np.full(len(ids), np.nan, np.float32)
    score_before[rows[scored_indices]] = active_entries.scores_before[scored_indices] / SCORE_SCALE
    is_manual = (entry_origins[winner_indices] == LabelOrigin.PERSON) & (final_labels != Label.NONE)
    score_before[~is_manual] = np.nan
    move_indices = find_latest_entries(entry_origins == LabelOrigin.MOVED)
    reversed_label = entry_labels[
        find_latest_entries((entry_origins == LabelOrigin.MOVED) & (entry_labels != Label.NONE))
    ]
    is_reversal = (entry_labels[move_indices] == Label.NONE) & (reversed_label != Label.NONE)
    last_move = np.where(is_reversal, 1 - reversed_label, entry_labels[move_indices])
    is_contradicted = (
        is_manual
        & (move_indices > winner_indices)
        & ((final_labels == Label.SPAM) != (last_move == Label.SPAM))
    )
    return CurrentLabels(
        final_labels,
        np.where(final_labels == Label.NONE, LabelOrigin.NONE, entry_origins[winner_indices]).astype(np.int8),
        (is_confirmation[winner_indices] | (is_manual & is_repeated)) & ~is_contradicted,
        is_category_accepted,
        np.where(
            final_labels == Label.NONE, 0, np.append(active_entries.batch_ids, 0)[winner_indices]
        ).astype(np.int32),
        score_before,
        last_move.astype(np.int8),
        entry_labels[move_indices].astype(np.int8),
        is_contradicted,
    )
