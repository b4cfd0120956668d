"""Running jobs on thread pools, and delivering their results and errors on the GUI thread."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from nbdesk.core.process_tuning import lower_priority
from nbdesk.core.progress import CancelledError, Progress

logger = logging.getLogger(__name__)

type OptionalCallback[T] = Callable[[T], object] | None


class JobRunner(QObject):
    """Runs three types of job: short writes serially, long tasks serially, and lookups concurrently.

    Callbacks run on the GUI thread. A job that raises `CancelledError` triggers no callback.
    """

    error_raised = Signal(Exception)
    """Carries the error of a job that has no `on_error` callback."""
    tasks_changed = Signal()
    _job_finished = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.tasks: list[Progress] = []
        self.pending_count = 0
        self._write_executor = ThreadPoolExecutor(1, "write")
        self._task_executor = ThreadPoolExecutor(1, "task", lower_priority)
        self._read_executor = ThreadPoolExecutor(12, "read")
        self._running_lookups: set[Lookup] = set()
        self._is_closed = False
        self._job_finished.connect(self._on_job_finished, Qt.ConnectionType.QueuedConnection)

    def _submit_job[T](
        self, executor: ThreadPoolExecutor, job: Callable[[], T], on_finished: Callable[[Future[T]], object]
    ) -> None:
        if not self._is_closed:
            self.pending_count += 1
            executor.submit(job).add_done_callback(
                lambda future: self._job_finished.emit((on_finished, future))
            )

    def _on_job_finished(self, completion: tuple[Callable[[Future[Any]], object], Future[Any]]) -> None:
        on_finished, future = completion
        self.pending_count -= 1
        if not self._is_closed:
            on_finished(future)

    def _dispatch_result[T](
        self, future: Future[T], on_success: OptionalCallback[T], on_error: OptionalCallback[Exception] = None
    ) -> None:
        """Pass the result of `future` to `on_success`, or its error to `on_error` or else `error_raised`."""
        error = future.exception()
        if error is None and on_success:
            on_success(future.result())
        elif isinstance(error, Exception) and not isinstance(error, CancelledError):
            logger.debug("Job failed", exc_info=error)
            (on_error or self.error_raised.emit)(error)

    def submit_write[T](
        self,
        job: Callable[[], T],
        on_success: OptionalCallback[T] = None,
        on_error: OptionalCallback[Exception] = None,
    ) -> None:
        """Run the short write `job` after all earlier ones. It runs even if the window closes first."""
        self._submit_job(
            self._write_executor, job, lambda future: self._dispatch_result(future, on_success, on_error)
        )

    def submit_task[T](
        self, title: str, job: Callable[[Progress], T], on_success: OptionalCallback[T] = None
    ) -> Progress:
        """Queue the long-running `job` and return its `Progress`.

        The status bar shows `title` with a progress bar and a Cancel button.
        """
        progress = Progress(title)

        def run_task() -> T:
            progress.check_cancelled()
            return job(progress)

        def on_finished(future: Future[T]) -> None:
            self.tasks = [task for task in self.tasks if task is not progress]
            self.tasks_changed.emit()
            self._dispatch_result(future, on_success)

        self.tasks.append(progress)
        self._submit_job(self._task_executor, run_task, on_finished)
        self.tasks_changed.emit()
        return progress

    def cancel_jobs(self) -> None:
        """Cancel tasks and lookups, and stop accepting jobs and calling back. Queued writes still run."""
        self._is_closed = True
        for progress in self.tasks:
            progress.cancel()
        for lookup in list(self._running_lookups):
            lookup.cancel()

    def wait_for_jobs(self) -> None:
        """Shut down the thread pools, and block until their jobs have ended."""
        for executor in (self._write_executor, self._task_executor, self._read_executor):
            executor.shutdown()


class Lookup:
    """A repeatable asynchronous read, of which only the latest request's result is delivered.

    One job runs at a time. Nothing is delivered after `owner` has been deleted.
    """

    def __init__(self, jobs: JobRunner, owner: QObject) -> None:
        self._jobs, self._owner = jobs, owner
        self._running_progress: Progress | None = None
        self._queued_request: (
            tuple[Callable[[Progress], Any], OptionalCallback[Any], OptionalCallback[Exception]] | None
        ) = None

    @property
    def is_running(self) -> bool:
        return self._running_progress is not None

    @property
    def is_result_pending(self) -> bool:
        """Whether a request that has not been cancelled is queued or running."""
        return self._queued_request is not None or (
            self._running_progress is not None and not self._running_progress.is_cancelled
        )

    def submit[T](
        self,
        job: Callable[[Progress], T],
        on_success: OptionalCallback[T],
        on_error: OptionalCallback[Exception] = None,
    ) -> None:
        """Cancel the previous request, and run `job` as soon as that has ended."""
        self.cancel()
        self._queued_request = job, on_success, on_error
        self._start_queued_request()

    def cancel(self) -> None:
        """Drop the queued request and cancel the running one."""
        self._queued_request = None
        if self._running_progress:
            self._running_progress.cancel()

    def _start_queued_request(self) -> None:
        if self._running_progress or not self._queued_request:
            return
        jobs, progress = self._jobs, Progress()
        job, on_success, on_error = self._queued_request
        self._queued_request, self._running_progress = None, progress

        def on_finished(future: Future[Any]) -> None:
            self._running_progress = None
            jobs._running_lookups.discard(self)
            if isValid(self._owner):
                self._start_queued_request()
                if not progress.is_cancelled:
                    jobs._dispatch_result(future, on_success, on_error)

        jobs._running_lookups.add(self)
        jobs._submit_job(jobs._read_executor, lambda: job(progress), on_finished)
