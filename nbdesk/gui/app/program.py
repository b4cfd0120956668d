"""The application's life cycle: switching between the main window and the background worker in the tray."""

import logging
import threading
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication

from nbdesk.core.errors import UserError
from nbdesk.core.paths import get_data_directory, get_default_library_path
from nbdesk.core.process_tuning import release_memory
from nbdesk.gui.app.background_worker import BackgroundWorker
from nbdesk.gui.app.session import describe_error
from nbdesk.gui.app.single_instance import InstanceServer
from nbdesk.gui.app.tray import TrayIcon
from nbdesk.gui.app.window import MainWindow, load_library, read_recent_library_paths
from nbdesk.gui.dialogs.dialog import show_message
from nbdesk.presentation.sync_text import format_sync_notification
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.importing.sample_library import get_sample_library_path
from nbdesk.services.moves import keep_clean_setup
from nbdesk.services.sync.account_status import AccountState, AccountStatus
from nbdesk.services.sync.scheduler import is_transient_error
from nbdesk.services.sync.sync_service import SyncEvent

logger = logging.getLogger(__name__)

STILL_RUNNING_TEXT = "nbdesk goes on keeping your mailbox clean. To end it, choose Quit in this icon's menu."
SAMPLE_OPEN_TOOLTIP = "Keep it clean is waiting until you go back from the sample to your own library."
TRAY_TIMEOUT_MS = 30_000
"""Without a window, wait this long for a system tray, which may start later at login, before opening one."""
MEMORY_RELEASE_DELAY_MS = 5000
"""The delay between closing the window and releasing memory. The window's threads have ended by then."""


def get_startup_library_path() -> Path:
    """Return the path of the most recently opened library that still exists, or else the default path."""
    return next(iter(read_recent_library_paths()), get_default_library_path())


class Program(QObject):
    """Owns the tray icon, the single-instance server, and either the main window or the background worker."""

    exit_requested = Signal()

    def __init__(self, library_path: Path) -> None:
        super().__init__()
        self._library_path, self._credential_store = library_path, CredentialStore()
        self.window: MainWindow | None = None
        self.background_worker: BackgroundWorker | None = None
        self._closing_threads: list[threading.Thread] = []
        self.tray_icon, self._instance_server = (
            TrayIcon(self.open_window, self._set_paused, self.quit),
            InstanceServer(self),
        )
        self._instance_server.activation_requested.connect(self.open_window)
        self._tray_timer = QTimer(self)
        self._tray_timer.timeout.connect(self._open_window_if_no_tray)

    def open_window(self) -> None:
        """Raise the main window, creating it if necessary. Emit `exit_requested` if no library opens."""
        if not self.window:
            self._stop_background_worker()
            self.window = self._create_window()
        if window := self.window:
            window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
            window.raise_()
            window.activateWindow()
        else:
            self.exit_requested.emit()

    def _create_window(self) -> MainWindow | None:
        """Open a window on the requested library or, if that fails, on a fallback, and show the error.

        Return None if no library can be opened.
        """
        error_messages: list[str] = []
        for path in (self._library_path, get_default_library_path(), get_data_directory() / "Spare.nbdesk"):
            try:
                window = MainWindow(load_library(path, create=True), self._credential_store)
            except UserError as error:
                logger.warning("Library could not be opened", exc_info=True)
                error_messages.append(str(error))
                continue
            window.library_opened.connect(self._on_library_opened)
            window.closed.connect(self._on_window_closed)
            window.show()
            if error_messages:
                window.show_error(UserError(error_messages[0]))
            self.window = window
            self._on_library_opened()
            return window
        show_message(None, "nbdesk cannot start", error_messages[0]).exec()
        return None

    def _on_library_opened(self) -> None:
        assert self.window
        session = self.window.library_view.session
        # The sample is temporary, so the tray icon and the instance server stay with the user's library.
        if session.library.path != get_sample_library_path():
            self._library_path = session.library.path
            self._instance_server.claim_library(self._library_path)
            session.snapshot_changed.connect(self._update_tray_status)
            session.statuses_changed.connect(self._update_tray_status)
            session.sync_finished.connect(self._on_sync_finished)
            self._update_tray_status()
        else:
            self.tray_icon.setToolTip(SAMPLE_OPEN_TOOLTIP)

    def _update_tray_status(self) -> None:
        if self.window:
            self.tray_icon.show_statuses(self.window.library_view.session.account_statuses.values())

    def _on_window_closed(self) -> None:
        """Continue in the tray, or exit if the user quit or no tray icon is visible."""
        assert self.window
        if self.window.is_quitting or not self.tray_icon.update_visibility():
            self.exit_requested.emit()
            return
        closed_window, self.window = self.window, None
        self._closing_threads += closed_window.closing_threads
        closed_window.deleteLater()
        self.start_background_worker()
        QTimer.singleShot(MEMORY_RELEASE_DELAY_MS, self, release_memory)
        if not QSettings().value("told_of_tray", False, bool):
            QSettings().setValue("told_of_tray", True)
            self.tray_icon.show_notification(STILL_RUNNING_TEXT)

    def start_background_worker(self) -> None:
        """Start syncing without a window, once the previous window has closed its library."""
        self._instance_server.claim_library(self._library_path)
        self.background_worker = worker = BackgroundWorker(
            self._library_path, self._credential_store, list(self._closing_threads)
        )
        worker.sync_finished.connect(self._on_sync_finished)
        worker.error_raised.connect(self.show_error)
        # Opening the window raises the same error, and shows it.
        worker.aborted.connect(self.open_window)
        worker.statuses_changed.connect(self._on_background_statuses_changed)
        worker.worker_thread.start()
        self._tray_timer.start(TRAY_TIMEOUT_MS)

    def _on_background_statuses_changed(self, statuses: list[AccountStatus]) -> None:
        if self.background_worker:
            self.tray_icon.show_statuses(statuses)
            if all(status.state == AccountState.OFF for status in statuses):
                self.quit()

    def _open_window_if_no_tray(self) -> None:
        if self.background_worker and not self.tray_icon.update_visibility():
            logger.info("No tray icon is visible, so the window is opened")
            self.open_window()

    def _stop_background_worker(self) -> None:
        if worker := self.background_worker:
            self.background_worker = None
            self._tray_timer.stop()
            worker.request_stop()
            self._closing_threads = [
                *filter(threading.Thread.is_alive, self._closing_threads),
                worker.worker_thread,
            ]

    def _set_paused(self, is_paused: bool) -> None:
        if self.background_worker:
            self.background_worker.set_paused(is_paused)
        elif self.window:
            session = self.window.library_view.session
            session.jobs.submit_write(partial(keep_clean_setup.set_paused, session.library, is_paused))

    def _on_sync_finished(self, event: SyncEvent) -> None:
        """Show a tray notification for new ham in Junk, and for a new failure that is not transient."""
        is_persistent_failure = event.new_failure and not is_transient_error(event.new_failure)
        for text in filter(
            None,
            (format_sync_notification(event.result), str(event.new_failure) if is_persistent_failure else ""),
        ):
            self.tray_icon.show_notification(text)
            if self.window:
                QApplication.alert(self.window)

    def show_error(self, error: BaseException) -> None:
        """Show `error` in a dialog or, without a window, as a tray notification."""
        if self.window:
            self.window.show_error(error)
        else:
            self.tray_icon.show_notification(describe_error(error))

    def quit(self) -> None:
        """Close the window, if there is one, and exit without staying in the tray."""
        if self.window:
            self.window.quit()
        else:
            self.exit_requested.emit()

    def shut_down(self) -> None:
        """Stop all work, and block until every label is on disk and every library is closed."""
        self._credential_store.shut_down()
        self._stop_background_worker()
        self.tray_icon.remove_icon()
        self._instance_server.release_library()
        if self.window:
            self.window.quit()
            self.window.wait_for_shutdown()
        for thread in self._closing_threads:
            thread.join()
