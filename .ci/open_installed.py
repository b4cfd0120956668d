"""Smoke test of an installed nbdesk: opens the sample library and checks its icons, guide and messages."""

import sys
from pathlib import Path

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

import nbdesk
from nbdesk.gui.app import startup
from nbdesk.gui.app.program import Program
from nbdesk.gui.dialogs.guide_dialog import DOCS_DIRECTORY
from nbdesk.gui.widgets import theme
from nbdesk.services.importing.sample_library import get_sample_library_path

assert Path(nbdesk.__file__).is_relative_to(sys.prefix), f"{nbdesk.__file__} is not under {sys.prefix}"
application = QApplication([])
startup.configure_application(application)
(program := Program(get_sample_library_path())).open_window()
window = program.window
application.processEvents()
assert window.isVisible()
for name in ("icon", "check", "dot", "down", "right"):
    assert not QIcon(str(theme.RESOURCE_DIRECTORY / f"{name}.svg")).pixmap(32).isNull(), name
assert (DOCS_DIRECTORY / "guide.md").exists() and (DOCS_DIRECTORY / "images" / "window.png").exists()
snapshot = window.library_view.session.training.train()
assert len(snapshot.ids) == 173 and snapshot.training_result.model
program.shut_down()
print("The installed window opened on the sample mailbox.")
