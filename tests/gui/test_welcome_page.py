"""The welcome page's notice about Full Disk Access."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from PySide6.QtWidgets import QLabel

from tests.gui.driver import Launch


@pytest.mark.parametrize("is_denied", [True, False])
def test_denied_access_to_apple_mail_is_explained(
    launch: Launch, private_home: Path, monkeypatch: pytest.MonkeyPatch, is_denied: bool
) -> None:
    mail_directory = private_home / "Library" / "Mail"
    mail_directory.mkdir(parents=True)
    scandir = os.scandir

    def scan_directory(path: str | int | Path = ".") -> Iterator[os.DirEntry[str]]:
        if is_denied and not isinstance(path, int) and Path(path) == mail_directory:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_directory)
    user = launch()
    texts = [label.text() for label in user.window.findChildren(QLabel) if label.isVisible()]
    assert any("Full Disk Access" in text for text in texts) == is_denied
