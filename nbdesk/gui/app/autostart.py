"""Autostart at login, in the tray: a Windows Run key, a macOS launch agent or an XDG desktop entry."""

import plistlib
import subprocess
import sys
from pathlib import Path

import platformdirs
from PySide6.QtCore import QSettings

from nbdesk.gui.app import desktop

BACKGROUND_OPTION = "--background"


def _open_run_key() -> QSettings:
    return QSettings(
        r"HKEY_CURRENT_USER\Software\Microsoft\Windows\CurrentVersion\Run", QSettings.Format.NativeFormat
    )


def _get_autostart_path() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library" / "LaunchAgents" / "nbdesk.plist"
    return platformdirs.user_config_path("autostart") / desktop.DESKTOP_ENTRY_NAME


def is_enabled() -> bool:
    """Return whether this user has an autostart entry for nbdesk."""
    return _open_run_key().contains("nbdesk") if sys.platform == "win32" else _get_autostart_path().exists()


def set_enabled(enabled: bool) -> None:
    """Create the autostart entry if `enabled`, or else remove it."""
    if sys.platform == "win32":
        if enabled:
            _open_run_key().setValue(
                "nbdesk", subprocess.list2cmdline([*desktop.get_launch_command(), BACKGROUND_OPTION])
            )
        else:
            _open_run_key().remove("nbdesk")
    elif not enabled:
        _get_autostart_path().unlink(missing_ok=True)
    elif sys.platform == "darwin":
        launch_agent = {
            "Label": "nbdesk",
            "ProgramArguments": [*desktop.get_launch_command(), BACKGROUND_OPTION],
            "RunAtLoad": True,
        }
        _get_autostart_path().parent.mkdir(parents=True, exist_ok=True)
        _get_autostart_path().write_bytes(plistlib.dumps(launch_agent))
    else:
        desktop.write_desktop_entry(_get_autostart_path().parent, BACKGROUND_OPTION)
