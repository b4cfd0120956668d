"""Tests of the bundling code that need no build. check_app.py tests the built app."""

import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QImageReader

from bundle import icons, modules, notices
from nbdesk.gui.app import desktop
from nbdesk.gui.widgets import theme


@pytest.mark.parametrize(
    ("suffix", "encode", "max_size"), [("ico", icons.encode_ico, 256), ("icns", icons.encode_icns, 1024)]
)
def test_icon_file_contains_six_sizes(tmp_path, suffix, encode, max_size):
    (path := tmp_path / f"icon.{suffix}").write_bytes(encode(theme.RESOURCE_DIRECTORY / "icon.svg"))
    reader, widths = QImageReader(str(path)), set()
    for image_index in range(reader.imageCount()):
        reader.jumpToImage(image_index)
        image = reader.read()
        assert image.pixelColor(image.rect().center()).alpha() == 255
        widths.add(image.width())
    assert len(widths) == 6 and {32, max_size} <= widths


@pytest.mark.parametrize(
    ("licence", "expected"),
    [
        ("GPL-3.0-or-later", True),
        ("MIT AND AGPL-3.0-only", True),
        ("GNU General Public License v2 (GPLv2)", True),
        ("LGPL-3.0-only OR GPL-2.0-only", False),
        ("GNU Lesser General Public License v3 (LGPLv3)", False),
        ("GPL-3.0-or-later WITH GCC-exception-3.1", False),
    ],
)
def test_is_gpl_excludes_lgpl_and_exceptions(licence, expected):
    assert notices.is_gpl(licence) == expected


def test_every_dependency_has_a_notice():
    wheels = modules.resolve_dependencies().values()
    text = notices.format_notices(Path(wheel.files[0].locate()) for wheel in wheels)
    assert all(f"\n{wheel.name} {wheel.version}" in text for wheel in wheels)
    assert "PYTHON SOFTWARE FOUNDATION LICENSE" in text and "Qt Company" in text and "\npytest " not in text


def test_file_without_licence_fails_build(tmp_path):
    (tmp_path / "lib").mkdir()
    (unknown_library := tmp_path / "lib" / "libstray.so.1").touch()
    with pytest.raises(SystemExit, match="libstray"):
        notices.format_notices([unknown_library])


@pytest.mark.parametrize(
    ("platform", "is_bundled", "executable", "expected"),
    [
        ("linux", True, "nbdesk", ["nbdesk"]),
        ("win32", True, "nbdesk.com", ["nbdesk.exe"]),
        ("win32", False, "python.exe", ["pythonw.exe", "-m", "nbdesk"]),
    ],
)
def test_desktop_command_uses_windowed_executable(monkeypatch, platform, is_bundled, executable, expected):
    with monkeypatch.context() as patch:
        for name, value in (("platform", platform), ("frozen", is_bundled), ("executable", executable)):
            patch.setattr(sys, name, value, raising=False)
        command = desktop.get_launch_command()
    assert command == expected
