"""The GUI's state for one open library: current snapshot, jobs, training, sync and shared signals."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from nbdesk.core import crash_log
from nbdesk.core.errors import UserError
from nbdesk.gui.app.jobs import JobRunner, Lookup
from nbdesk.library.change_set import ChangeSet
from nbdesk.library.library import Library
from nbdesk.library.options import INTERACTIVE_OPTIONS, LibraryOptions
from nbdesk.library.snapshot import Snapshot
from nbdesk.library.training_result import TrainingResult
from nbdesk.presentation.history_text import format_change
from nbdesk.presentation.move_text import format_routing_rule
from nbdesk.records.moves import RoutingRule
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.explain import recent_activity
from nbdesk.services.labels import history
from nbdesk.services.labels.history import LabelChange
from nbdesk.services.moves import folder_routing
from nbdesk.services.sync.account_status import AccountStatus, get_account_statuses
from nbdesk.services.sync.scheduler import SyncScheduler
from nbdesk.services.sync.sync_service import SyncEvent, SyncService
from nbdesk.services.training.background import BackgroundTraining
from nbdesk.services.training.service import TrainingService

logger = logging.getLogger(__name__)

POLL_INTERVAL_MS = 1500
FETCH_CANCELLED_TEXT = "Fetching was stopped, so nbdesk is not looking for new mail."


def describe_error(error: BaseException) -> str:
    """Return the text to show for `error`. An unexpected error is also written to the crash log."""
    return str(error) if isinstance(error, UserError | OSError) else crash_log.report_crash(error)


class Session(QObject):
    """The state that all widgets of one open library share.

    Widgets paint from `snapshot` and pass it to their lookups. It changes only between events. The library
    publishes a snapshot before the job that caused it ends, and Qt delivers both in that order, so a job's
    callback already sees its effects in `snapshot`.
    """

    snapshot_changed = Signal(object)
    """Carries the `ChangeSet` between the previous `snapshot` and the current one."""
    status_posted = Signal(str, str)
    """Carries a status bar message and the command to link after it: "undo", "redo" or ""."""
    view_requested = Signal(object)
    """Carries the `View` to show on the mail page."""
    undo_state_changed = Signal(LabelChange)
    """Carries the `LabelChange` that was undone or redone."""
    move_revert_requested = Signal(object)
    """Carries the server-side `Move` that the user wants to revert."""
    move_finished = Signal()
    """A move that the user requested, or the revert of a move, has ended."""
    folder_move_requested = Signal(object)
    """Carries the `FolderMoveRequest` for which to open the folder move dialog."""
    keep_clean_requested = Signal(object)
    """Carries the `Source` of the account for which to open the Keep it clean dialog."""
    sync_finished = Signal(SyncEvent)
    """Carries the `SyncEvent` of an automatic sync pass."""
    statuses_changed = Signal()
    """`account_statuses` has changed."""
    remedy_requested = Signal(AccountStatus)
    _snapshot_published = Signal()

    def __init__(self, library: Library, credential_store: CredentialStore) -> None:
        super().__init__()
        self.library, self.snapshot = library, library.snapshot
        library.options = INTERACTIVE_OPTIONS
        self.jobs = JobRunner()
        self._snapshot_published.connect(self._apply_pending_snapshot, Qt.ConnectionType.QueuedConnection)
        self._pending_lock = threading.Lock()
        self._pending_snapshot, self._pending_changes = self.snapshot, ChangeSet.NONE
        library.listeners.append(self._enqueue_snapshot)
        self.training = TrainingService(library)
        self.background_training = BackgroundTraining(self.training, self.jobs.error_raised.emit)
        self.credential_store, self.scheduler = credential_store, SyncScheduler()
        self.sync_service = SyncService(
            library, credential_store, self.scheduler, self.sync_finished.emit, self.jobs.error_raised.emit
        )
        self.last_visit = recent_activity.load_checkpoint(library)
        # Another window or a CLI command may write to the same library.
        self._poll_lookup = Lookup(self.jobs, self)
        self._poll_timer = QTimer(self, interval=POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self._poll_library)
        self._poll_timer.start()
        self._is_open, self._has_poll_failed = True, False
        self.account_statuses: dict[int, AccountStatus] = {}
        self.update_statuses()
        for signal in (self.snapshot_changed, self.sync_finished, self._poll_timer.timeout):
            signal.connect(self.update_statuses)

    def update_statuses(self) -> None:
        """Recompute `account_statuses`, and emit `statuses_changed` if they differ."""
        # The scheduler also pauses a source during its fetch task. With no task, that fetch was cancelled.
        cancelled_ids = () if self.jobs.tasks else self.scheduler.paused_source_ids
        sync_errors = self.sync_service.sync_errors | dict.fromkeys(
            cancelled_ids, UserError(FETCH_CANCELLED_TEXT)
        )
        previous_statuses = self.account_statuses
        self.account_statuses = get_account_statuses(
            self.snapshot.contents.sources,
            sync_errors,
            has_model=self.snapshot.training_result.model is not None,
        )
        if self._is_open and self.account_statuses != previous_statuses:
            self.statuses_changed.emit()

    def _poll_library(self) -> None:
        if not self._poll_lookup.is_running:
            self._poll_lookup.submit(
                lambda _: self.library.refresh_snapshot(),
                lambda _: self._on_poll_finished(None),
                self._on_poll_finished,
            )

    def _on_poll_finished(self, error: Exception | None) -> None:
        """Report only the first of consecutive poll errors. Polling continues regardless."""
        if error and not self._has_poll_failed:
            logger.warning("Polling the library failed: %s", error)
            self.jobs.error_raised.emit(error)
        self._has_poll_failed = error is not None

    def _enqueue_snapshot(self, snapshot: Snapshot, changes: ChangeSet) -> None:
        """Runs on the publishing thread. Snapshots that the GUI thread has not taken yet are merged."""
        with self._pending_lock:
            self._pending_snapshot = snapshot
            self._pending_changes |= changes
        self._snapshot_published.emit()

    def _apply_pending_snapshot(self) -> None:
        with self._pending_lock:
            self.snapshot, changes = self._pending_snapshot, self._pending_changes
            self._pending_changes = ChangeSet.NONE
        if self._is_open and changes:
            self.snapshot_changed.emit(changes)

    def submit_label_change(
        self,
        write_labels: Callable[[Library], LabelChange | None],
        on_saved: Callable[[], object] | None = None,
    ) -> None:
        """Run `write_labels` on the write thread. Once it is on disk, post its status and call `on_saved`."""

        def on_success(change: LabelChange | None) -> None:
            if change:
                self.status_posted.emit(format_change(change), "undo")
            if on_saved:
                on_saved()

        self.jobs.submit_write(lambda: write_labels(self.library), on_success)

    def set_batch_undone(self, is_undone: bool, batch_id: int | None = None) -> None:
        """Undo or redo the label batch `batch_id` or, if that is None, the next one in the undo order."""

        def on_success(change: LabelChange | None) -> None:
            if change:
                verb, link_command = (
                    ("Undone", "redo") if is_undone else ("Redone", "undo" if batch_id is None else "")
                )
                self.status_posted.emit(f"{verb}: {format_change(change)}", link_command)
                self.undo_state_changed.emit(change)

        self.jobs.submit_write(
            lambda: history.set_batch_undone(self.library, batch_id, is_undone), on_success
        )

    def set_rule_undone(self, rule: RoutingRule, is_undone: bool) -> None:
        """Undo or redo the routing rule `rule`, and post a status message."""
        status_message = f"{'Undone' if is_undone else 'Redone'}: {format_routing_rule(rule)}"
        self.jobs.submit_write(
            lambda: folder_routing.set_rule_undone(self.library, rule, is_undone),
            lambda _: self.status_posted.emit(status_message, ""),
        )

    def close(self) -> threading.Thread:
        """Stop all work. Return a thread that ends once all labels are saved and the file is closed."""
        self._is_open = False
        self._poll_timer.stop()
        self.jobs.cancel_jobs()
        self.background_training.progress.cancel()
        self.sync_service.stop()

        def close_library() -> None:
            self.jobs.wait_for_jobs()
            self.sync_service.join_threads()
            self.background_training.stop()
            with suppress(UserError):
                recent_activity.save_checkpoint(self.library)
            self.library.listeners.clear()
            self.library.options = LibraryOptions()
            self.library.close()
            # Free the training result: caches may keep the library alive while nbdesk runs in the tray.
            self.library.publish_result(TrainingResult())
            logger.info("Session closed")

        closing_thread = threading.Thread(target=close_library, name="closing")
        closing_thread.start()
        return closing_thread
