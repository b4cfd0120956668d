"""The GUI's entry point: creating the `QApplication` and running the event loop."""

import logging
import os
import signal
import sys
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from nbdesk.core.process_tuning import configure_malloc, tune_for_gui
from nbdesk.core.text import sanitize_line
from nbdesk.gui.app.program import Program, get_startup_library_path
from nbdesk.gui.app.single_instance import activate_running_instance
from nbdesk.gui.widgets import theme

logger = logging.getLogger(__name__)


def configure_application(app: QApplication) -> None:
    """Configure the memory allocator, and set the name, icon and theme of `app`."""
    configure_malloc()
    app.setOrganizationName("nbdesk")
    app.setApplicationName("nbdesk")
    # Wayland looks up the window's name and icon by this, and would otherwise use Python's.
    app.setDesktopFileName("nbdesk")
    app.setWindowIcon(QIcon(str(theme.RESOURCE_DIRECTORY / "icon.svg")))
    theme.install_theme(app)


def _create_application() -> QApplication:
    """Create the `QApplication`. Where Qt would abort, as without a display, exit with a one-line error."""
    advice = "For the commands, see nbdesk --help."
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(name, "").strip() for name in display_variables):
        sys.exit(f"nbdesk: There is no display to open the window on. {advice}")
    qt_messages: list[str] = []

    def handle_qt_message(message_type: QtMsgType, _: object, text: str) -> None:
        qt_messages.append(text)
        if message_type == QtMsgType.QtFatalMsg:
            print(
                f"nbdesk: The window could not be opened ({sanitize_line(qt_messages[0])}). {advice}",
                file=sys.stderr,
            )
            os._exit(1)

    qInstallMessageHandler(handle_qt_message)
    app = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    sys.stderr.writelines(f"{text}\n" for text in qt_messages)
    return app


def run_gui(requested_path: Path | None, in_background: bool) -> int:
    """Run the GUI on `requested_path`, or else on the most recent library, and return the exit code.

    With `in_background`, start in the tray without a window. If another process has the library open, raise
    its window and return 0.
    """
    app = _create_application()
    configure_application(app)
    library_path = requested_path.expanduser() if requested_path else get_startup_library_path()
    if activate_running_instance(library_path):
        logger.info("Another process has the library open, so its window is raised")
        return 0
    program = Program(library_path)
    app.setQuitOnLastWindowClosed(False)
    program.exit_requested.connect(app.exit, Qt.ConnectionType.QueuedConnection)
    if in_background:
        program.start_background_worker()
    else:
        program.open_window()
        if program.window is None:
            return 1
    sys.excepthook = lambda _, error, __: program.show_error(error)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: program.quit())
    # Python runs signal handlers only while it executes bytecode, which is rare when idle in the tray.
    heartbeat = QTimer(interval=500)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    tune_for_gui()
    exit_code = app.exec()
    program.shut_down()
    return exit_code
