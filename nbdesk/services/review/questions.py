"""Selection of Review's questions: the messages whose labels would improve the model most."""

import numpy as np

from nbdesk.core.arrays import Ids, Int64s, Mask, find_smallest_indices
from nbdesk.core.enums import Verdict
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.active_learning.query_selection import select_queries

ROUND_SIZE = 10
"""The number of questions per round. The next round is selected with a model trained on the answers."""


def _mask_excluded(snapshot: Snapshot, asked_ids: Ids) -> Mask:
    """Return a mask of `asked_ids`, and of skipped, outgoing and rule-decided messages."""
    mask: Mask = (
        snapshot.message_rows.mask_ids([*snapshot.contents.skipped_ids, *asked_ids]) | snapshot.is_ruled
    )
    mask |= snapshot.message_folders.is_outgoing
    return mask


def mask_unanswered(snapshot: Snapshot, ids: Int64s) -> Mask:
    """Return a mask over `ids` of the questions that are still open."""
    if not len(snapshot.ids):
        return np.zeros(len(ids), np.bool_)
    rows = np.searchsorted(snapshot.ids, ids).clip(max=len(snapshot.ids) - 1)
    is_reopened = np.isin(ids, snapshot.reopened_question_ids)
    is_open = (snapshot.ids[rows] == ids) & (snapshot.is_unlabelled[rows] | is_reopened)
    mask: Mask = is_open & ~snapshot.is_ruled[rows] & ~np.isin(ids, list(snapshot.contents.skipped_ids))
    return mask


def get_saved_round(snapshot: Snapshot, question_count: int = ROUND_SIZE) -> Int64s | None:
    """Return the question ids saved with a current model if all `question_count` are open, or else None."""
    saved_ids = snapshot.training_result.question_ids
    return (
        saved_ids
        if snapshot.is_model_current
        and len(saved_ids) == question_count
        and mask_unanswered(snapshot, saved_ids).all()
        else None
    )


def select_next_round(snapshot: Snapshot, question_count: int = ROUND_SIZE, asked_ids: Ids = ()) -> Int64s:
    """Return up to `question_count` message ids, excluding `asked_ids`. The feature matrix must be loaded."""
    training_result, is_excluded = snapshot.training_result, _mask_excluded(snapshot, asked_ids)
    assert training_result.matrix is not None and training_result.supervision is not None
    reopened_ids = snapshot.outdated_accepted_ids[
        np.isin(snapshot.outdated_accepted_ids, snapshot.ids[~is_excluded])
    ][: (question_count + 1) // 2]
    # The model may not have been trained on the latest labels yet.
    is_candidate = snapshot.is_unlabelled | snapshot.message_rows.mask_ids(snapshot.recheck_ids)
    is_ineligible = ~np.isin(training_result.ids, snapshot.ids[is_candidate & ~is_excluded])
    if is_ineligible.all():
        return reopened_ids
    rows = select_queries(
        training_result.matrix,
        training_result.model,
        training_result.supervision,
        is_ineligible,
        question_count - len(reopened_ids),
    )
    return np.concatenate([reopened_ids, training_result.ids[rows]])


def select_most_uncertain(snapshot: Snapshot, asked_ids: Ids) -> Int64s:
    """Return at most one message id, not in `asked_ids`, for a user who answers faster than training runs.

    It does not need the feature matrix.
    """
    excluded_group_ids = snapshot.group_ids[_mask_excluded(snapshot, asked_ids) | ~snapshot.is_unlabelled]
    rows = np.flatnonzero(
        ~np.isin(snapshot.group_ids, excluded_group_ids) & (snapshot.verdicts != Verdict.NONE)
    )
    return snapshot.ids[rows[find_smallest_indices(np.abs(snapshot.scores[rows]), 1)]]
