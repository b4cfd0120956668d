"""GUI test fixtures: the application, launching nbdesk with a `GuiDriver`, and stubbed file dialogs."""

import gc
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QSettings
from PySide6.QtGui import QFont, QFontDatabase
from PySide6.QtWidgets import QApplication, QFileDialog
from pytestqt.qtbot import QtBot

from nbdesk.core.process_tuning import release_memory
from nbdesk.gui.app import program as program_module
from nbdesk.gui.app import startup
from nbdesk.gui.app.program import Program, get_startup_library_path
from nbdesk.library.library import Library
from tests.gui.driver import GuiDriver, Launch, LaunchWithMail
from tests.support.mail_builders import populate_library


@pytest.fixture(scope="session")
def qapp_args() -> list[str]:
    """Return the QApplication arguments. The offscreen platform gets the smallest supported screen."""
    screen_config_path = os.path.relpath(Path(__file__).with_name("screen.json"))
    is_offscreen = os.environ["QT_QPA_PLATFORM"] == "offscreen"
    return ["nbdesk", *(["-platform", f"offscreen:configfile={screen_config_path}"] if is_offscreen else [])]


@pytest.fixture(scope="session")
def configured_app(qapp: QApplication) -> QApplication:
    """Return the QApplication, configured as at startup, with its settings in INI files."""
    if os.name == "nt":
        # Without a display, Qt uses the first font that it finds. Wine has no Segoe UI.
        qapp.setFont(QFont("Segoe UI" if QFontDatabase.hasFamily("Segoe UI") else "Liberation Sans", 9))
    startup.configure_application(qapp)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    return qapp


@pytest.fixture(autouse=True)
def prevent_gc_freeze(monkeypatch: pytest.MonkeyPatch) -> None:
    """Undo the `gc.freeze` that follows closing a window to the tray, which would affect later tests.

    `gc.get_referrers` skips frozen objects, so Hypothesis would warn that its PRNG is unreferenced.
    """

    def release_and_unfreeze() -> None:
        release_memory()
        gc.unfreeze()

    monkeypatch.setattr(program_module, "release_memory", release_and_unfreeze)


@pytest.fixture
def launch(configured_app: QApplication, qtbot: QtBot, private_home: Path) -> Iterator[Launch]:
    """Yield a function that starts nbdesk on the library `path` and returns its driver.

    Without `path` it opens the library that a desktop launcher would. Teardown fails if a crash was logged.
    """
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(private_home))
    drivers: list[GuiDriver] = []

    def start_program(path: Path | None = None) -> GuiDriver:
        (program := Program(path or get_startup_library_path())).open_window()
        driver = GuiDriver(qtbot, program)
        driver.window.resize(1280, 720)
        drivers.append(driver)
        driver.wait_until_idle()
        return driver

    yield start_program
    for driver in drivers:
        driver.quit_program()
        if driver.program.window:
            driver.window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not list(private_home.rglob("errors.log")), next(private_home.rglob("errors.log")).read_text()


@pytest.fixture
def launch_with_mail(launch: Launch, tmp_path: Path) -> LaunchWithMail:
    """Return a function that starts nbdesk in Review on `message_count` generated messages.

    The first `labelled_count` have their true labels. `prepare` can modify the library before the start.
    """

    def start_program(
        message_count: int = 90,
        labelled_count: int = 30,
        prepare: Callable[[Library], object] | None = None,
    ) -> GuiDriver:
        with Library(tmp_path / "test.nbdesk") as library:
            populate_library(library, message_count, labelled_count)
            if prepare:
                prepare(library)
        user = launch(library.path)
        user.navigate_to("review")
        return user

    return start_program


@pytest.fixture
def stub_file_dialogs(monkeypatch: pytest.MonkeyPatch) -> Callable[[Path], None]:
    """Return a function that makes every native file dialog return `path`, since tests cannot click them."""

    def set_result(path: Path) -> None:
        for name, result in [
            ("getOpenFileName", (str(path), "")),
            ("getSaveFileName", (str(path), "")),
            ("getOpenFileNames", ([str(path)], "")),
            ("getExistingDirectory", str(path)),
        ]:
            monkeypatch.setattr(QFileDialog, name, lambda *_, result=result, **__: result)

    return set_result
