"""Selection of the native libraries that the app bundles."""

import re
import sys
from pathlib import Path

from PyInstaller.depend.bindepend import get_imports

type TocEntry = tuple[str, str, str]
"""A PyInstaller table-of-contents entry: destination path, source path and type code."""

_QT_PLUGIN_PATTERN = re.compile(
    r"platforms/(lib)?q(xcb|wayland|windows|cocoa|offscreen)\.|platformthemes/libqxdg|styles/|iconengines/"
    r"|imageformats/(lib)?qsvg|platforminputcontexts/lib(compose|ibus)|wayland-decoration|/libxdg-shell"
)
"""The Qt plugins to ship. The excluded ones include the virtual keyboard, which is GPL."""
_SYSTEM_LIBRARY_PATTERN = re.compile(
    r"lib(gcc_s|stdc\+\+)\.so|(api-ms-win-.*|ucrtbase|icuuc)\.dll", re.IGNORECASE
)
"""Libraries that every system has, and whose system version its drivers require."""
_QT_DEPENDENCY_PATTERN = re.compile(r"libxcb-|libxkbcommon")
"""Qt dependencies that a Linux desktop may lack. GLib, D-Bus and font libraries must not be bundled."""


def _is_qt_file(name: str) -> bool:
    return Path(name).parts[0] in ("PySide6", "shiboken6")


def _is_root_binary(entry: TocEntry) -> bool:
    """Return whether `entry` is required directly: Python, an extension module or a selected Qt plugin."""
    path = Path(entry[0]).as_posix()
    if _is_qt_file(path) and "/plugins/" in path:
        return bool(_QT_PLUGIN_PATTERN.search(path))
    return entry[2] == "EXTENSION" or bool(re.match(r"(lib)?python", path, re.IGNORECASE))


def _is_system_library(library: str, dependent: str) -> bool:
    """Return whether `library`, which `dependent` links to, must come from the system."""

    def is_shipped_with_qt(name: str) -> bool:
        return _is_qt_file(name) or bool(_QT_DEPENDENCY_PATTERN.match(name))

    is_desktop_library = (
        sys.platform == "linux" and is_shipped_with_qt(dependent) and not is_shipped_with_qt(library)
    )
    return is_desktop_library or bool(_SYSTEM_LIBRARY_PATTERN.match(library))


def select_required_entries(
    binaries: list[TocEntry], data_files: list[TocEntry]
) -> tuple[list[TocEntry], list[TocEntry]]:
    """Return the root `binaries` with their transitive dependencies, and the `data_files` still in use."""
    entries_by_name: dict[str, list[TocEntry]] = {}
    for entry in binaries:
        entries_by_name.setdefault(Path(entry[0]).name.lower(), []).append(entry)
    pending_entries = [entry for entry in binaries if _is_root_binary(entry)]
    required_entries = {entry[0]: entry for entry in pending_entries}
    while pending_entries:
        dependent, source_path, _ = pending_entries.pop()
        for name, resolved_path in get_imports(source_path):
            for library, collected_path, type_code in entries_by_name.get(Path(name).name.lower(), ()):
                if library not in required_entries and not _is_system_library(library, dependent):
                    # PyInstaller may have resolved the system's OpenSSL before Python's own, which is newer.
                    use_resolved_path = library == name and resolved_path
                    required_entries[library] = (
                        library,
                        resolved_path if use_resolved_path else collected_path,
                        type_code,
                    )
                    pending_entries.append(required_entries[library])
    excluded_names = {Path(entry[0]).name for entry in binaries} - {
        Path(library).name for library in required_entries
    }
    unused_pattern = re.compile(r"PySide6.*\.qm$|^nltk_data|__pycache__")
    return list(required_entries.values()), [
        entry
        for entry in data_files
        if Path(entry[0]).name not in excluded_names and not unused_pattern.search(entry[0])
    ]
