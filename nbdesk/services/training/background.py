"""The background thread that retrains a library's model while the window is open."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from nbdesk.core.process_tuning import lower_priority
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.library.change_set import ChangeSet
from nbdesk.library.maintenance.tasks import compact_if_due, run_maintenance
from nbdesk.library.snapshot import Snapshot
from nbdesk.services.search.views import precompute_sort_orders
from nbdesk.services.training import persistence
from nbdesk.services.training.retraining_policy import RetrainingPolicy
from nbdesk.services.training.service import TrainingService
from nbdesk.storage.database import StoreError

logger = logging.getLogger(__name__)

SAVE_DELAY_SECONDS = 3.0
"""Saving all scores is slow in a large library, so it is deferred until labelling pauses this long."""


class BackgroundTraining:
    """Retrains after every relevant change. Changes during one run are coalesced into the next."""

    def __init__(self, service: TrainingService, on_error: Callable[[Exception], None]) -> None:
        self.progress = Progress()
        self._service, self._library, self._on_error = service, service.library, on_error
        self._wake_event = threading.Event()
        self._policy = RetrainingPolicy()
        self._thread = threading.Thread(target=self._run_loop, name="training", daemon=True)
        self._library.listeners.append(self._on_library_changed)
        self._wake_event.set()
        self._thread.start()

    def stop(self) -> None:
        """Cancel the current run, and wait for the thread to save its results and exit."""
        self.progress.cancel()
        self._wake_event.set()
        self._thread.join()

    def _on_library_changed(self, snapshot: Snapshot, changes: ChangeSet) -> None:
        if self._policy.record_changes(snapshot, changes):
            self._wake_event.set()

    def _run_loop(self) -> None:
        lower_priority()
        logger.info("Training thread started")
        while not self.progress.is_cancelled:
            retry_seconds = self._policy.retry_seconds
            try:
                if self._wake_event.wait(retry_seconds or SAVE_DELAY_SECONDS) or retry_seconds:
                    self._run_training()
                else:
                    self._service.save_result()
                self._policy.record_outcome(has_failed=False)
            except CancelledError:
                break
            except Exception as error:
                self._policy.record_outcome(has_failed=True)
                logger.exception("Training failed: retry_seconds=%s", self._policy.retry_seconds)
                self._publish_failure_state(True)
                if not retry_seconds:
                    self._on_error(error)
        if not self._policy.retry_seconds:
            self._service.save_classifier()
            self._service.save_result()
            try:
                compact_if_due(self._library)
            except StoreError:
                logger.warning("Compaction failed; it stays due", exc_info=True)
        logger.info("Training thread stopped")

    def _publish_failure_state(self, has_failed: bool) -> None:
        self.progress.begin_stage("")
        if (training_result := self._library.snapshot.training_result).has_retraining_failed != has_failed:
            self._library.publish_result(replace(training_result, has_retraining_failed=has_failed))

    def _wait_for_imports(self) -> None:
        """Block while the policy defers training to a running import, and preload features meanwhile."""
        start_time, loaded_rows = time.monotonic(), None
        while self._library.running_import_count and self._policy.should_wait_for_import(
            self._library.snapshot, time.monotonic() - start_time
        ):
            self.progress.check_cancelled()
            if (message_rows := self._library.snapshot.message_rows) is not loaded_rows:
                self._service.preload_features(self.progress)
                loaded_rows = message_rows
            time.sleep(0.02)

    def _run_training(self) -> None:
        """Train and save the classifier, then precompute sort orders and run maintenance."""
        self._wait_for_imports()
        self._wake_event.clear()
        self.progress.check_cancelled()
        self._policy.record_start(time.monotonic())
        # A restored model is displayed without features, so compute the sort orders first: the user may sort
        # at once.
        with self._service.lock:
            persistence.restore_result(self._library)
        if self._library.snapshot.is_model_current:
            precompute_sort_orders(self._library)
        self._service.train_and_load(self.progress)
        self._policy.record_end(time.monotonic())
        if not self._wake_event.is_set():
            self._service.save_classifier()
        if not self._library.running_import_count:
            precompute_sort_orders(self._library)
        if not self._library.is_read_only:
            run_maintenance(self._library, self.progress)
        self._publish_failure_state(False)
