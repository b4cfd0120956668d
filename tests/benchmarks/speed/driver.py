"""Drives a real window with key presses and clicks, and records latencies and event-loop stalls."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbdesk.gui.dialogs.dialog import Dialog


class BenchmarkDriver:
    """Opens a window on `library_path`. `timings` holds seconds by job name, and by "stall " + job name."""

    def __init__(self, library_path: Path) -> None:
        os.environ["XDG_CONFIG_HOME"] = tempfile.mkdtemp()
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Deferred, as in the real entry point, so that worker processes do not load Qt.
        from PySide6.QtCore import Qt, QTimer
        from PySide6.QtWidgets import QApplication

        from nbdesk.core.process_tuning import reduce_gc_frequency, tune_for_gui
        from nbdesk.gui.app import startup
        from nbdesk.gui.app.program import Program

        reduce_gc_frequency()
        self.app = QApplication([])
        startup.configure_application(self.app)
        self.program = Program(library_path)
        self.program.open_window()
        assert self.program.window is not None
        self.window = self.program.window
        tune_for_gui()
        self.library_view = self.window.library_view
        self.session = self.library_view.session
        self.mail_page = self.library_view.mail_page
        self.timings: dict[str, float] = {}
        self.max_stall_seconds, self._last_tick_time = 0.0, perf_counter()
        self._stall_timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self._stall_timer.timeout.connect(self._handle_tick)
        self._stall_timer.start()

    def reduce_tick_rate(self) -> None:
        """Slow the stall timer for a job that needs both cores. At 2 ms it uses a tenth of one."""
        self._stall_timer.setInterval(20)

    def _handle_tick(self) -> None:
        self.max_stall_seconds = max(self.max_stall_seconds, perf_counter() - self._last_tick_time)
        self._last_tick_time = perf_counter()

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Run the event loop until `condition` is true and the window is painted."""
        from PySide6.QtCore import QEventLoop

        while not condition():
            self.app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        self.app.processEvents()

    def wait_until_idle(self) -> None:
        """Wait until no job is pending and the window shows the latest, fully trained snapshot."""
        session = self.session
        self.wait_until(
            lambda: (
                not session.jobs.pending_count
                and session.snapshot is session.library.snapshot
                and session.snapshot.is_model_current
            )
        )

    def time_action(self, name: str, action: Callable[[], object], condition: Callable[[], object]) -> None:
        """Record the time from `action` until `condition`, and the longest stall. Keep the maxima."""
        self.max_stall_seconds = 0.0
        self._last_tick_time = start_time = perf_counter()
        action()
        self.wait_until(condition)
        self._handle_tick()
        self.timings[name] = max(self.timings.get(name, 0), perf_counter() - start_time)
        self.record_stall(name)

    def record_stall(self, name: str) -> None:
        """Record `max_stall_seconds` for the job `name`, unless a longer stall is already recorded."""
        self.timings[f"stall {name}"] = max(self.timings.get(f"stall {name}", 0), self.max_stall_seconds)

    def press_key(self, key: str) -> None:
        """Send the key sequence `key`, such as "Ctrl+Z", to the focused widget."""
        from PySide6.QtGui import QKeySequence
        from PySide6.QtTest import QTest

        QTest.keySequence(self.window.focusWidget() or self.window, QKeySequence(key))

    def get_page(self, key: str) -> Any:
        """Return the page `key`, which must have been opened. Callers annotate its class."""
        return self.library_view.pages[key]

    def get_dialog(self) -> Any:
        """Return the active modal dialog, or None. Callers annotate its class."""
        return self.app.activeModalWidget()

    def wait_for_dialog(self) -> Any:
        """Wait for a modal dialog, and return it. Callers annotate its class."""
        self.wait_until(self.get_dialog)
        return self.get_dialog()

    def can_confirm_dialog(self) -> bool:
        """Return whether a dialog is open and its default button is enabled."""
        dialog: Dialog | None = self.get_dialog()
        return dialog is not None and dialog.accept_button.isEnabled()

    def confirm_dialog(self) -> None:
        """Click the default button of the open dialog."""
        dialog: Dialog = self.get_dialog()
        dialog.accept_button.click()

    def is_message_shown(self) -> bool:
        """Return whether the reader shows the selected message with its evidence."""
        explanation, selected_ids = (
            self.mail_page.evidence_panel.explained_message,
            self.mail_page.message_list.selected_ids,
        )
        return explanation is not None and explanation.loaded_message.summary.id in selected_ids[:1]

    def is_list_loaded(self) -> bool:
        return not self.mail_page.list_pane.is_loading

    def start_import(self, *paths: Path) -> None:
        """Open the import dialog for `paths`, confirm it, and wait until it has closed."""
        self.library_view.source_commands.open_import_dialog(paths)
        self.wait_until(self.can_confirm_dialog)
        self.confirm_dialog()
        self.wait_until(self.window.isActiveWindow)

    def are_tasks_done(self) -> bool:
        return not self.session.jobs.tasks

    def quit_and_report(self) -> None:
        """Shut down the program, and print `timings` as JSON."""
        self.program.shut_down()
        print(json.dumps(self.timings))
