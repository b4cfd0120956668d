"""Desktop integration: the command line that launches nbdesk, and the `.desktop` entry on Linux."""

import re
import sys
from pathlib import Path

import platformdirs

from nbdesk.gui.widgets.theme import RESOURCE_DIRECTORY

DESKTOP_ENTRY_NAME = "nbdesk.desktop"


def get_launch_command() -> list[str]:
    """Return the arguments that launch this installation, on Windows without a console."""
    executable, is_bundled = Path(sys.executable), getattr(sys, "frozen", False)
    if sys.platform == "win32":
        executable = executable.with_suffix(".exe") if is_bundled else executable.with_name("pythonw.exe")
    return [str(executable)] if is_bundled else [str(executable), "-m", "nbdesk"]


def write_desktop_entry(directory: Path, *options: str) -> None:
    """Write a desktop entry to `directory` that launches this installation with `options`."""
    executable, *arguments = *get_launch_command(), *options
    # The Desktop Entry specification escapes an argument once for quoting and once more as a string.
    executable = re.sub(r'(["`$\\])', r"\\\1", executable).replace("\\", "\\\\").replace("%", "%%")
    entry_text = (RESOURCE_DIRECTORY / DESKTOP_ENTRY_NAME).read_text(encoding="utf-8")
    entry_text = entry_text.replace("Exec=nbdesk", " ".join([f'Exec="{executable}"', *arguments]))
    directory.mkdir(parents=True, exist_ok=True)
    (directory / DESKTOP_ENTRY_NAME).write_text(
        entry_text.replace("Icon=nbdesk", f"Icon={RESOURCE_DIRECTORY / 'icon.svg'}"), encoding="utf-8"
    )


def install_desktop_entry() -> str:
    """Add nbdesk to the applications menu, and return a status message."""
    write_desktop_entry(platformdirs.user_data_path("applications"))
    return "nbdesk is now in your applications menu"
