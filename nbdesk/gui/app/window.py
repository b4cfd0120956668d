"""The main window: opening, creating and backing up libraries, the recent list, file drops and closing."""

import os
import sys
import threading
import time
from functools import partial
from pathlib import Path
from typing import override

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QSystemTrayIcon, QWidget
from shiboken6 import isValid

from nbdesk.core.errors import UserError
from nbdesk.core.paths import LIBRARY_SUFFIX, get_default_library_path
from nbdesk.core.text import sanitize_line
from nbdesk.gui.app import appearance, desktop
from nbdesk.gui.app.jobs import JobRunner, Lookup
from nbdesk.gui.app.library_view import LibraryView
from nbdesk.gui.app.session import Session, describe_error
from nbdesk.gui.dialogs.dialog import Dialog, ask_confirmation, show_message
from nbdesk.gui.dialogs.guide_dialog import show_guide
from nbdesk.gui.dialogs.help_dialog import show_about, show_shortcuts
from nbdesk.gui.widgets import file_dialogs
from nbdesk.gui.widgets.controls import format_button_text
from nbdesk.gui.widgets.focus_ring import update_focus_ring
from nbdesk.library.library import Library
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.export.exporting import export_backup
from nbdesk.services.export.write_guard import check_output_path
from nbdesk.services.importing import sample_library
from nbdesk.services.training import persistence

MAX_RECENT_LIBRARY_COUNT = 8
WINDOW_FRAME_SIZE = QSize(4, 40)
"""The screen space that is reserved for the window's borders and title bar."""
NO_TRAY_TEXT = (
    "This desktop has no system tray, so nbdesk cannot go on without its window. New spam stays in your "
    "Inbox until you open nbdesk again. To keep it working, minimise the window instead."
)
SAMPLE_NOTICE = "Sample mailbox: made-up, model-written mail. Your own library is not touched."


def read_recent_library_paths() -> list[Path]:
    """Return the paths of recently opened libraries that still exist, most recent first."""
    saved_paths = QSettings().value("recent", [], list)
    # Path.exists raises for a directory without search permission, or an unreachable network share.
    return (
        [Path(saved_path) for saved_path in filter(os.path.exists, saved_paths)]
        if isinstance(saved_paths, list)
        else []
    )


def load_library(path: Path, *, create: bool) -> Library:
    """Open the library at `path`, restore its saved model and precompute its snapshot's arrays.

    This is the slow part of showing a library. With `create`, a missing file is created. An empty sample
    library is populated.
    """
    library = Library(path, create=create)
    try:
        if library.path == sample_library.get_sample_library_path():
            sample_library.ensure_sample_imported(library)
        persistence.restore_result(library)
        library.snapshot.precompute_arrays()
    except BaseException:
        library.close()
        raise
    return library


def _create_library(current_library: Library, path: Path) -> Library:
    if path.exists():
        raise UserError(f"“{path}” already exists. Choose another name, or use Open library.")
    check_output_path(current_library, path)
    return load_library(path, create=True)


class MainWindow(QMainWindow):
    """Shows one library at a time, in `library_view`."""

    library_view: LibraryView

    library_opened = Signal()
    """`library_view` has been replaced with that of another library."""
    closed = Signal()

    def __init__(self, library: Library, credential_store: CredentialStore) -> None:
        appearance.apply_saved_appearance()
        super().__init__()
        self.credential_store, self.is_quitting = credential_store, False
        self.jobs, self.closing_threads = JobRunner(), list[threading.Thread]()
        self._open_lookup = Lookup(self.jobs, self)
        self._last_error: tuple[str, Dialog] | None = None
        self.jobs.error_raised.connect(self.show_error)
        self.setAcceptDrops(True)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._on_focus_changed)
        self.resize((self.screen().availableSize() - WINDOW_FRAME_SIZE).boundedTo(QSize(1400, 880)))
        self.restoreGeometry(_read_bytes_setting("geometry"))
        self._start_session(library)

    def _on_focus_changed(self, _: object, focused_widget: QWidget | None) -> None:
        update_focus_ring(focused_widget)

    def show_error(self, error: BaseException) -> None:
        """Show `error` in a dialog, unless the previous error dialog is still open with the same text."""
        text = describe_error(error)
        # One cause, such as a full disk, can fail many jobs in a row.
        if not (self._last_error and self._last_error[0] == text and isValid(self._last_error[1])):
            self._last_error = text, show_message(self, "That did not work", text)

    def open_library(self, path: Path | None, *, create: bool = False) -> None:
        """Load `path` asynchronously and switch to that library, unless `path` is None or already open."""
        if path and path.resolve() != self.library_view.session.library.path:
            self._open_lookup.submit(lambda _: load_library(path, create=create), self._switch_library)

    def _switch_library(self, library: Library) -> None:
        self._close_session()
        self._start_session(library)

    def _start_session(self, library: Library) -> None:
        """Create the session, central widget and menus for `library`, and update the recent list."""
        session = Session(library, self.credential_store)
        session.jobs.error_raised.connect(self.show_error)
        self.library_view = library_view = LibraryView(session)
        self.setCentralWidget(library_view)
        self.setWindowTitle(
            f"{sanitize_line(library.path.stem)}{' (read-only)' * library.is_read_only} – nbdesk"
        )
        commands = library_view.commands
        self.menuBar().clear()
        for menu in commands.menus.values():
            self.menuBar().addMenu(menu)
        commands.connect_handlers(
            {
                "new": self._prompt_for_new_library,
                "open": lambda: self.open_library(
                    file_dialogs.ask_open_path(self, "Open a library", file_dialogs.LIBRARY_NAME_FILTER)
                ),
                "sample": lambda: self.open_library(sample_library.get_sample_library_path(), create=True),
                "back_up": self._prompt_for_backup,
                "quit": self.quit,
                "guide": lambda: show_guide(
                    self, [commands[name] for name in ("larger", "smaller", "normal_size")]
                ),
                "keys": lambda: show_shortcuts(self),
                "desktop_entry": lambda: session.jobs.submit_write(
                    desktop.install_desktop_entry,
                    lambda status_message: session.status_posted.emit(status_message, ""),
                ),
                "about": lambda: show_about(self, sanitize_line(str(library.path))),
            }
        )
        appearance.register_commands(commands, session)
        commands["desktop_entry"].setVisible(sys.platform == "linux")
        other_paths = [path for path in read_recent_library_paths() if path != library.path]
        for path in other_paths:
            commands.submenus["recent_menu"].addAction(
                format_button_text(path.stem), partial(self.open_library, path)
            )
        commands["recent_menu"].setEnabled(bool(other_paths))
        if library.path == sample_library.get_sample_library_path():
            open_user_library = partial(
                self.open_library, other_paths[0] if other_paths else get_default_library_path(), create=True
            )
            library_view.banner.show_message(SAMPLE_NOTICE, {"Back to my library": open_user_library})
        else:
            QSettings().setValue(
                "recent", [str(path) for path in (library.path, *other_paths)][:MAX_RECENT_LIBRARY_COUNT]
            )
        library_view.focus_current_page()
        self.library_opened.emit()

    def _close_session(self) -> None:
        for dialog in self.findChildren(Dialog):
            dialog.reject()
        self.closing_threads.append(self.library_view.session.close())

    def _prompt_for_new_library(self) -> None:
        current_library = self.library_view.session.library
        if path := file_dialogs.ask_save_path(
            self,
            "Name the new library",
            f"Mail{LIBRARY_SUFFIX}",
            file_dialogs.LIBRARY_NAME_FILTER,
            confirm_overwrite=False,
        ):
            path = path if path.suffix == LIBRARY_SUFFIX else path.with_name(path.name + LIBRARY_SUFFIX)
            self._open_lookup.submit(lambda _: _create_library(current_library, path), self._switch_library)

    def _prompt_for_backup(self) -> None:
        session = self.library_view.session
        default_name = f"{session.library.path.stem} backup {time.strftime('%Y-%m-%d')}{LIBRARY_SUFFIX}"
        if backup_path := file_dialogs.ask_save_path(
            self, "Back up the library", default_name, file_dialogs.LIBRARY_NAME_FILTER
        ):
            status_message = f"Backed up to {backup_path}"
            session.jobs.submit_task(
                "Backing up",
                lambda _: export_backup(session.library, backup_path),
                lambda _: session.status_posted.emit(status_message, ""),
            )

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        # Accepting a move would let the file manager delete the originals.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if len(paths) == 1 and paths[0].suffix == LIBRARY_SUFFIX:
            self.open_library(paths[0])
        else:
            self.library_view.source_commands.open_import_dialog(paths)

    def _needs_close_confirmation(self, event: QCloseEvent) -> bool:
        """Only the window manager's close request is spontaneous. Quit and a logout are never blocked."""
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        return (
            event.spontaneous()
            and not (self.is_quitting or app.isSavingSession())
            and bool(self.library_view.session.snapshot.contents.keep_clean_sources)
            and not QSystemTrayIcon.isSystemTrayAvailable()
        )

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        if self._needs_close_confirmation(event):
            event.ignore()
            ask_confirmation(self, "Closing stops Keep it clean", NO_TRAY_TEXT, "Close nbdesk", self.quit)
        elif self.isVisible():
            QSettings().setValue("geometry", self.saveGeometry())
            self.jobs.cancel_jobs()
            self._close_session()
            self.closed.emit()

    def quit(self) -> None:
        """Close the window and exit, without staying in the tray."""
        self.is_quitting = True
        self.close()

    def wait_for_shutdown(self) -> None:
        """After closing, block until every label is on disk and every library is closed."""
        self.jobs.wait_for_jobs()
        for thread in self.closing_threads:
            thread.join()


def _read_bytes_setting(key: str) -> QByteArray:
    value = QSettings().value(key)
    return value if isinstance(value, QByteArray) else QByteArray()
