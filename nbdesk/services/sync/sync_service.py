"""Background sync threads and IMAP IDLE listeners, shared by the window, the tray and `sync --follow`."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from nbdesk.core.errors import UserError
from nbdesk.core.process_tuning import lower_priority
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.library.library import Library
from nbdesk.network.imap import idle
from nbdesk.records.source_settings import AccountSettings
from nbdesk.records.sources import Source
from nbdesk.services.accounts.account_registry import INBOX
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.sync import sync_pass
from nbdesk.services.sync.scheduler import SyncScheduler, is_authentication_error, is_transient_error
from nbdesk.services.sync.sync_pass import SyncResult

logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0
SYSTEM_SLEEP_THRESHOLD_SECONDS = 30
"""A longer gap between two ticks indicates system sleep, after which the connections are probably dead."""


class SyncEvent(NamedTuple):
    """The notification that a sync pass has ended."""

    result: SyncResult
    new_failure: UserError | None
    """The failure of `result`, unless the previous pass already reported an equivalent one."""


class _Job(NamedTuple):
    thread: threading.Thread
    progress: Progress


class SyncService:
    """Runs each due sync pass on its own thread, so that a slow source blocks no other.

    Each reachable account also has a listener thread that waits for changes. The callbacks `on_event` and
    `on_error` run on the pass threads.
    """

    def __init__(
        self,
        library: Library,
        credential_store: CredentialStore,
        scheduler: SyncScheduler,
        on_event: Callable[[SyncEvent], None],
        on_error: Callable[[Exception], None],
        sync_errors: dict[int, Exception | None] | None = None,
    ) -> None:
        """`sync_errors` receives, by source id, the error of the latest sync, or None if it succeeded."""
        self.sync_errors = {} if sync_errors is None else sync_errors
        self._library, self._credential_store, self._scheduler = library, credential_store, scheduler
        self._on_event, self._on_error = on_event, on_error
        self._lock = threading.RLock()
        self._jobs: list[_Job] = []
        self._running_passes: dict[int, Progress] = {}
        self._listeners: dict[int, tuple[AccountSettings, Progress]] = {}
        self._was_paused: dict[int, bool] = {}
        self._last_tick_time, self._is_stopped = time.time(), False

    @property
    def is_busy(self) -> bool:
        """Whether a sync pass is running."""
        return bool(self._running_passes)

    def tick(self) -> None:
        """Start the due sync passes and stop outdated listeners. Call this about every `TICK_SECONDS`."""
        with self._lock:
            sources = (
                []
                if self._is_stopped or self._library.is_read_only
                else sync_pass.list_live_sources(self._library)
            )
            previous_tick_time, self._last_tick_time = self._last_tick_time, time.time()
            if has_slept := self._last_tick_time - previous_tick_time > SYSTEM_SLEEP_THRESHOLD_SECONDS:
                logger.info("System sleep detected; restarting sync passes and listeners")
                self._scheduler.record_system_sleep()
                for progress in self._running_passes.values():
                    progress.cancel()
            account_settings = {source.id: source.settings.imap for source in sources}
            for source_id, (listener_settings, _) in list(self._listeners.items()):
                if has_slept or account_settings.get(source_id) != listener_settings:
                    self._stop_listener(source_id)
                    self._scheduler.request_quick_pass(source_id)
            for source in sources:
                is_paused = bool((state := source.settings.keep_clean) and state.paused)
                if self._was_paused.get(source.id) and not is_paused:
                    self._scheduler.request_quick_pass(source.id)
                self._was_paused[source.id] = is_paused
            for source in self._scheduler.get_due_sources(sources):
                if source.id not in self._running_passes:
                    is_quick = self._scheduler.begin_pass(source.id)
                    self._running_passes[source.id] = self._start_thread(self._run_pass, source, is_quick)

    def record_result(self, result: SyncResult) -> SyncEvent:
        """Record `result`, start or stop its source's listener, and return the event to report.

        `result` may also come from a pass that the user requested, which runs outside this service.
        """
        source, failure = result.source, result.failure
        with self._lock:
            self.sync_errors[source.id] = failure
            new_failures = self._scheduler.record_results([result])
            if failure and (is_transient_error(failure) or is_authentication_error(failure)):
                # The listener's connection may be what exceeds the server's connection limit.
                self._stop_listener(source.id)
            elif source.is_account and source.id not in self._listeners and not self._is_stopped:
                self._listeners[source.id] = source.imap, self._start_thread(self._run_listener, source)
        return SyncEvent(result, failure if new_failures else None)

    def interrupt_pass(self, source_id: int) -> None:
        """Cancel and reschedule the running pass of `source_id`, so that a user's task can take its lock."""
        with self._lock:
            if progress := self._running_passes.get(source_id):
                progress.cancel()
                self._scheduler.request_quick_pass(source_id)

    def stop(self) -> None:
        """Cancel all threads and start no more. Does not block."""
        with self._lock:
            self._is_stopped = True
            for job in self._jobs:
                job.progress.cancel()

    def join_threads(self) -> None:
        """After `stop`, block until all threads have ended and no longer use the library."""
        for job in self._jobs:
            job.thread.join()

    def _start_thread(self, target: Callable[..., None], *arguments: object) -> Progress:
        """Run `target(progress, *arguments)` on a new thread, and return the `progress` that cancels it."""
        progress = Progress()
        thread = threading.Thread(target=target, args=(progress, *arguments), name="sync", daemon=True)
        self._jobs = [*(job for job in self._jobs if job.thread.is_alive()), _Job(thread, progress)]
        thread.start()
        return progress

    def _run_pass(self, progress: Progress, source: Source, is_quick: bool) -> None:
        if not is_quick:
            lower_priority()
        try:
            (result,) = sync_pass.sync_sources(
                self._library, [source], self._credential_store, progress, is_quick=is_quick
            )
            self._on_event(self.record_result(result))
        except CancelledError:
            logger.debug("Sync pass cancelled: source_id=%s", source.id)
            return
        except Exception as error:
            logger.exception("Sync pass aborted; backing off: source_id=%s", source.id)
            with self._lock:
                self.sync_errors[source.id] = error
                is_first_failure = self._scheduler.record_library_failure()
            if is_first_failure:
                self._on_error(error)
        finally:
            with self._lock:
                del self._running_passes[source.id]
        self.tick()

    def _run_listener(self, progress: Progress, source: Source) -> None:
        """Request a quick pass of `source` whenever its Inbox or Junk changes.

        A failure is only logged. If it persists, the next sync pass reports it to the user.
        """
        settings = source.imap
        try:
            with self._credential_store.log_in(settings.account, progress.check_cancelled) as server:
                logger.info("Listener started: source_id=%s", source.id)
                for _ in idle.watch_folders(
                    server, INBOX, settings.junk if settings.junk in settings.folders else None
                ):
                    with self._lock:
                        self._scheduler.request_quick_pass(source.id)
                    self.tick()
        except (UserError, CancelledError) as error:
            if not progress.is_cancelled:
                logger.warning("Listener lost: source_id=%s error=%s", source.id, error)
        finally:
            with self._lock:
                if not progress.is_cancelled:
                    self._stop_listener(source.id)
                    self._scheduler.record_connection_loss(source.id)

    def _stop_listener(self, source_id: int) -> None:
        if listener := self._listeners.pop(source_id, None):
            listener[1].cancel()
            logger.debug("Listener stopped: source_id=%s", source_id)
