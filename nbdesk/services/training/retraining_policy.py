"""When to retrain, decided from the library's change sets. It starts nothing and reads no clock."""

import threading

from nbdesk.library.change_set import ChangeSet
from nbdesk.library.snapshot import Snapshot

# During an import, training for new mail alone gets about a tenth of the time. It also waits for the
# library to double, since it needs its memory on top of the parsers'.
MIN_IMPORT_DELAY_SECONDS, IMPORT_DELAY_FACTOR, IMPORT_GROWTH_FACTOR = 6.0, 10, 2
# A first model is trained as soon as an import has stored this much Junk and kept mail.
MIN_JUNK_COUNT, MIN_KEPT_COUNT = 20, 1000
# The retry delay doubles, so that a transient fault ends soon and a permanent one costs little.
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 1.0, 60.0
# With no window, a run is followed by a delay of this many times its duration. New mail alone changes
# the model little.
FEEDBACK_DELAY_FACTOR, MAIL_DELAY_FACTOR = 1, 200

_USER_FEEDBACK = (
    ChangeSet.LABELS
    | ChangeSet.HISTORY
    | ChangeSet.MESSAGES_REMOVED
    | ChangeSet.PREFERENCES
    | ChangeSet.CATEGORY_FOLDERS
    | ChangeSet.ROUTING_CORRECTIONS
)


class RetrainingPolicy:
    """Accumulates changes between training runs. Any thread may call `record_changes`.

    With a window, a pending run starts at once unless `should_wait_for_import`. With none, it starts when
    `is_due_unattended`. Times are in seconds on one monotonic clock.
    """

    def __init__(self) -> None:
        self.retry_seconds = 0.0
        """The delay before a window retries a failed run, or 0 if the last run succeeded."""
        self._lock = threading.Lock()
        self._pending_changes = ChangeSet.TRAINING_INPUTS
        self._interrupts_import = True
        self._has_tried_first_model = False
        self._start_time = self._end_time = self._duration = 0.0

    def record_changes(self, snapshot: Snapshot, changes: ChangeSet) -> bool:
        """Add the `changes` that led to `snapshot`. Return whether they require a run."""
        requires_run = ChangeSet.TRAINING_INPUTS in changes
        with self._lock:
            self._pending_changes |= changes
            if requires_run:
                self._interrupts_import |= not changes & ChangeSet.MAIL or self._claim_first_model(snapshot)
        return requires_run

    def _claim_first_model(self, snapshot: Snapshot) -> bool:
        """Return true once, when a library without a model has enough mail to train one."""
        if snapshot.training_result.model or self._has_tried_first_model:
            return False
        message_folders = snapshot.message_folders
        self._has_tried_first_model = bool(
            message_folders.is_in_junk.sum() >= MIN_JUNK_COUNT
            and message_folders.is_kept.sum() >= MIN_KEPT_COUNT
        )
        return self._has_tried_first_model

    def record_start(self, current_time: float) -> None:
        """Record the start of a run, which covers all changes so far. Call it before reading the library."""
        with self._lock:
            self._pending_changes, self._interrupts_import, self._start_time = (
                ChangeSet.NONE,
                False,
                current_time,
            )

    def record_end(self, current_time: float) -> None:
        """Record the end of a run. Its duration determines the next delay."""
        self._end_time, self._duration = current_time, current_time - self._start_time

    def record_outcome(self, *, has_failed: bool) -> None:
        """Double `retry_seconds`, within its limits, if `has_failed`. Otherwise reset it to 0."""
        next_delay = min(2 * self.retry_seconds or MIN_RETRY_SECONDS, MAX_RETRY_SECONDS)
        self.retry_seconds = next_delay if has_failed else 0.0

    def should_wait_for_import(self, snapshot: Snapshot, waited_seconds: float) -> bool:
        """Return whether a pending run, which has waited `waited_seconds` for an import, keeps waiting."""
        if self._interrupts_import:
            return False
        delay = max(MIN_IMPORT_DELAY_SECONDS, IMPORT_DELAY_FACTOR * self._duration)
        return waited_seconds <= delay or len(snapshot.ids) < IMPORT_GROWTH_FACTOR * len(
            snapshot.training_result.ids
        )

    def is_due_unattended(self, current_time: float) -> bool:
        """Return whether a run is due with no window. A failed run is retried after the longer delay."""
        changes, has_failed = self._pending_changes, self.retry_seconds > 0
        if ChangeSet.TRAINING_INPUTS not in changes and not has_failed:
            return False
        factor = FEEDBACK_DELAY_FACTOR if changes & _USER_FEEDBACK and not has_failed else MAIL_DELAY_FACTOR
        return current_time - self._end_time >= factor * self._duration
