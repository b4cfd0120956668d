"""Groups of messages that can be labelled together with one: near duplicates, same sender, same list."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Label
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.data.near_duplicates import compute_jaccard_similarity
from nbdesk.records.messages import MessageSummary
from nbdesk.services.labels.labelling import mask_bulk_labellable
from nbdesk.storage import messages


class GroupCriterion(Enum):
    """What the members of a group have in common with the message."""

    NEAR_DUPLICATE = auto()
    SENDER = auto()
    MAILING_LIST = auto()


@dataclass(frozen=True)
class LabelGroup:
    """The messages that share `criterion` with a reference message."""

    criterion: GroupCriterion
    ids: Int64s
    """The unlabelled members, excluding the reference message, with outliers first."""
    labelled_count: int
    """The number of members that are excluded because they have a label."""
    suspicious_count: int = 0
    """The number of members that are excluded because they have a warning."""


def find_label_groups(
    library: Library, snapshot: Snapshot, summary: MessageSummary, label: int
) -> list[LabelGroup]:
    """Return the non-empty groups of `summary` that may get `label`: near duplicates, sender, then list."""
    row = snapshot.message_rows.find_row(summary.id)
    if row is None:
        return []
    member_masks = {
        GroupCriterion.NEAR_DUPLICATE: (snapshot.group_ids == snapshot.group_ids[row])
        & (snapshot.group_ids >= 0)
    }
    with library.read() as connection:
        if "@" in summary.sender_address:
            sender_message_ids = messages.find_ids_by_sender(connection, summary.sender_address)
            member_masks[GroupCriterion.SENDER] = snapshot.message_rows.mask_ids(sender_message_ids)
        if summary.list_id:
            member_masks[GroupCriterion.MAILING_LIST] = snapshot.message_rows.mask_ids(
                messages.find_ids_by_list(connection, summary.list_id)
            )
    # A message's warnings are unknown until a training run has included it.
    is_eligible = (
        snapshot.message_rows.mask_ids(snapshot.training_result.ids)
        | ~snapshot.is_unlabelled
        | (label == Label.SPAM)
    )
    groups = []
    for criterion, mask in member_masks.items():
        mask &= is_eligible
        mask[row] = False
        unlabelled_ids = snapshot.ids[mask & snapshot.is_unlabelled]
        if len(rows := np.flatnonzero(mask_bulk_labellable(snapshot, unlabelled_ids, label))):
            ids = _sort_outliers_first(snapshot, row, rows, label)
            groups.append(
                LabelGroup(
                    criterion, ids, int(mask.sum()) - len(unlabelled_ids), len(unlabelled_ids) - len(rows)
                )
            )
    return groups


def _sort_outliers_first(snapshot: Snapshot, row: int, rows: Int64s, label: int) -> Int64s:
    """Return the ids of `rows`: those whose score contradicts `label` first, then least similar to `row`."""
    training_result, ids = snapshot.training_result, snapshot.ids[rows]
    similarity, is_in_training = np.zeros(len(ids)), np.isin(ids, training_result.ids)
    if training_result.matrix is not None and snapshot.ids[row] in training_result.ids:
        model_row = int(np.searchsorted(training_result.ids, snapshot.ids[row]))
        similarity[is_in_training] = compute_jaccard_similarity(
            training_result.matrix, model_row, np.searchsorted(training_result.ids, ids[is_in_training])
        )
    agrees_with_label = ~(snapshot.scores[rows] * (1 if label == Label.SPAM else -1) < 0)
    return ids[np.lexsort((similarity, agrees_with_label))]
