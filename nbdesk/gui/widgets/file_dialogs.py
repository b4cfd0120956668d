"""File and directory dialogs, which open in the last used directory."""

from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QWidget

LIBRARY_NAME_FILTER = "nbdesk libraries (*.nbdesk);;All files (*)"


def _get_last_directory() -> Path:
    return Path(str(QSettings().value("folder", str(Path.home()))))


def _record_selection(path_text: str) -> Path | None:
    """Save the parent of `path_text` as the last used directory, and return the path; None for ""."""
    if not path_text:
        return None
    QSettings().setValue("folder", str(Path(path_text).parent))
    return Path(path_text)


def ask_open_path(parent: QWidget, title: str, name_filter: str = "") -> Path | None:
    """Ask for an existing file that matches `name_filter`. Return None if cancelled."""
    return _record_selection(
        QFileDialog.getOpenFileName(parent, title, str(_get_last_directory()), name_filter)[0]
    )


def ask_open_paths(parent: QWidget, title: str) -> list[Path]:
    """Ask for existing files. Return an empty list if cancelled."""
    path_texts = QFileDialog.getOpenFileNames(parent, title, str(_get_last_directory()))[0]
    return [path for path in map(_record_selection, path_texts) if path]


def ask_directory(parent: QWidget, title: str) -> Path | None:
    """Ask for an existing directory. Return None if cancelled."""
    return _record_selection(QFileDialog.getExistingDirectory(parent, title, str(_get_last_directory())))


def ask_save_path(
    parent: QWidget, title: str, default_name: str, name_filter: str = "", *, confirm_overwrite: bool = True
) -> Path | None:
    """Ask for an output path, suggesting `default_name`. Return None if cancelled.

    With `confirm_overwrite`, the user has agreed to replace the file if it exists.
    """
    options = QFileDialog.Option(0) if confirm_overwrite else QFileDialog.Option.DontConfirmOverwrite
    return _record_selection(
        QFileDialog.getSaveFileName(
            parent, title, str(_get_last_directory() / default_name), name_filter, options=options
        )[0]
    )
