"""The thread that syncs a library and runs Keep it clean while no window is open."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.moves import keep_clean, keep_clean_setup
from nbdesk.services.sync import headless_sync
from nbdesk.services.sync.account_status import get_account_statuses

logger = logging.getLogger(__name__)


class BackgroundWorker(QObject):
    """Runs the headless sync loop on `worker_thread`, and reports its events as signals."""

    sync_finished = Signal(object)
    """Carries the `SyncEvent` of a sync pass."""
    error_raised = Signal(Exception)
    """Carries an error after which the loop continues."""
    aborted = Signal()
    """A `UserError`, such as a library that cannot be opened, has ended the loop."""
    statuses_changed = Signal(object)
    """Carries the list of `AccountStatus`."""

    def __init__(
        self, path: Path, credential_store: CredentialStore, closing_threads: Sequence[threading.Thread]
    ) -> None:
        """The worker opens `path` only after `closing_threads`, which close the window's library, end."""
        super().__init__()
        self._path = path
        self._credential_store = credential_store
        self._closing_threads = closing_threads
        self._progress = Progress()
        self._library: Library | None = None
        self._sync_errors: dict[int, Exception | None] = {}
        self._has_model = True
        self.worker_thread = threading.Thread(target=self._run_sync_loop, name="background")

    def set_paused(self, is_paused: bool) -> None:
        """Pause or resume Keep it clean. Do nothing while the library is not open."""
        if self._library:
            keep_clean_setup.set_paused(self._library, is_paused)
            self._emit_statuses(self._library)

    def _emit_statuses(self, library: Library) -> None:
        sources = library.snapshot.contents.sources
        statuses = get_account_statuses(sources, self._sync_errors, has_model=self._has_model)
        self.statuses_changed.emit(list(statuses.values()))

    def _reload_statuses(self, library: Library) -> None:
        """Training runs in another process, so only the saved classifier shows whether there is a model."""
        self._has_model = keep_clean.load_saved_classifier(library) is not None
        self._emit_statuses(library)

    def request_stop(self) -> None:
        """Ask the thread to stop, without waiting for it."""
        self._progress.cancel()

    def _run_sync_loop(self) -> None:
        for thread in self._closing_threads:
            thread.join()
        logger.info("Background worker started")
        try:
            with Library(self._path, create=False) as self._library:
                self._reload_statuses(self._library)
                for event in headless_sync.run_sync_loop(
                    self._library, self._credential_store, self._progress, self._sync_errors
                ):
                    (self.error_raised if isinstance(event, Exception) else self.sync_finished).emit(event)
                    self._reload_statuses(self._library)
        except UserError:
            logger.warning("Background worker aborted", exc_info=True)
            self.aborted.emit()
        self._library = None
        logger.info("Background worker stopped")
