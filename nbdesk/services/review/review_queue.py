"""The question queue of one Review session, and the timing of its rounds."""

from collections.abc import Callable

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.library.snapshot import Snapshot
from nbdesk.library.training_result import TrainingResult
from nbdesk.services.review import questions

PREFETCH_THRESHOLD = 2
"""With at most this many open questions, the next round is selected, so that it is ready in time."""


class ReviewQueue:
    """The questions of one Review session. An `index` is that of the displayed question in `asked_ids`."""

    def __init__(self) -> None:
        self.asked_ids: Int64s = np.empty(0, np.int64)
        self._rechecked_ids: Int64s = self.asked_ids
        self._stale_result: TrainingResult | None = None
        self._exhausted_snapshot: Snapshot | None = None

    def find_open_indices(self, snapshot: Snapshot, index: int) -> Int64s:
        """Return the indices of the open questions at or after `index`."""
        return index + np.flatnonzero(questions.mask_unanswered(snapshot, self.asked_ids[index:]))

    def is_at_last_question(self, snapshot: Snapshot, index: int) -> bool:
        """Return whether no open question follows the one at `index`."""
        return len(self.asked_ids) > 0 and not len(self.find_open_indices(snapshot, index + 1))

    def is_finished(self, snapshot: Snapshot) -> bool:
        """Return whether no question is open and the current model in `snapshot` yields no more."""
        return (
            snapshot is self._exhausted_snapshot
            and snapshot.is_model_current
            and not len(self.find_open_indices(snapshot, 0))
        )

    def get_round_selector(self, snapshot: Snapshot, index: int) -> Callable[[], Int64s] | None:
        """Return a function that selects the next round on any thread, or None if none is due or possible."""
        training_result, asked_ids = snapshot.training_result, self.asked_ids
        if (
            snapshot is self._exhausted_snapshot
            or len(self.find_open_indices(snapshot, index)) > PREFETCH_THRESHOLD
        ):
            self._stale_result = None
            return None
        if not len(asked_ids) and (saved_ids := questions.get_saved_round(snapshot)) is not None:
            return lambda: saved_ids
        if training_result.matrix is None:
            return None
        if len(asked_ids) and not snapshot.is_model_current and not training_result.has_retraining_failed:
            # Wait for one more training run. Waiting for a model with every answer might never end.
            self._stale_result = self._stale_result or training_result
            if training_result is self._stale_result:
                return None
        recheck_ids = self._find_due_rechecks(snapshot)
        return lambda: questions.select_next_round(snapshot, asked_ids=np.setdiff1d(asked_ids, recheck_ids))

    def _find_due_rechecks(self, snapshot: Snapshot) -> Int64s:
        """Return the ids of the suspected label errors that have not been asked again in this session."""
        return np.setdiff1d(snapshot.recheck_ids, self._rechecked_ids)

    def add_questions(self, snapshot: Snapshot, ids: Int64s) -> Int64s:
        """Append those of `ids` that are new or due for a recheck to `asked_ids`, and return them."""
        is_recheck = np.isin(ids, self._find_due_rechecks(snapshot))
        self._rechecked_ids = np.append(self._rechecked_ids, ids[is_recheck])
        added_ids = ids[is_recheck | ~np.isin(ids, self.asked_ids)]
        if len(added_ids):
            self.asked_ids = np.concatenate([self.asked_ids, added_ids])
        return added_ids

    def clear_asked_ids(self) -> None:
        self.asked_ids = self.asked_ids[:0]

    def record_empty_round(self, snapshot: Snapshot) -> None:
        """Record that `snapshot` yields no more questions."""
        self._exhausted_snapshot = snapshot
