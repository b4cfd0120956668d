"""Training in a child process, so that a long-running sync holds no features in memory."""

import logging
import multiprocessing
import signal
import time
from multiprocessing.process import BaseProcess
from pathlib import Path

from nbdesk.core import crash_log
from nbdesk.core.errors import UserError
from nbdesk.core.log_setup import configure_logging
from nbdesk.core.process_tuning import lower_priority, reduce_gc_frequency
from nbdesk.library.library import Library
from nbdesk.services.training.retraining_policy import RetrainingPolicy

logger = logging.getLogger(__name__)


def _run_training(library_path: Path) -> None:
    """Train on the library at `library_path` and save the result. It is the child's entry point."""
    from nbdesk.services.training.service import TrainingService

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_logging()
    lower_priority()
    reduce_gc_frequency()
    try:
        with Library(library_path, create=False) as library:
            TrainingService(library).train_and_save()
    except Exception as error:
        raise SystemExit(
            f"nbdesk: {error if isinstance(error, UserError) else crash_log.report_crash(error)}"
        ) from None


class TrainingProcess:
    """Runs at most one training process at a time, as scheduled by `RetrainingPolicy`."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._process: BaseProcess | None = None
        self._policy = RetrainingPolicy()
        library.listeners.append(self._policy.record_changes)

    def poll_process(self) -> None:
        """Reap a finished process, and start a new one if a run is due."""
        current_time = time.monotonic()
        if self._process:
            if self._process.is_alive():
                return
            exit_code, self._process = self._process.exitcode, None
            self._policy.record_end(current_time)
            self._policy.record_outcome(has_failed=bool(exit_code))
            if exit_code:
                logger.warning("Training process failed and will be retried: exit_code=%s", exit_code)
        if not self._policy.is_due_unattended(current_time):
            return
        self._policy.record_start(current_time)
        self._process = multiprocessing.get_context("spawn").Process(
            target=_run_training, args=(self._library.path,)
        )
        self._process.start()
        logger.info("Training process started: pid=%s", self._process.pid)

    def stop(self) -> None:
        """Kill the process, if any. That is safe because it only saves derived data, atomically."""
        self._library.listeners.remove(self._policy.record_changes)
        if self._process:
            self._process.kill()
            self._process.join()
