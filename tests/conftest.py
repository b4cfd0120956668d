"""Test configuration and global fixtures: headless Qt, an isolated home directory, a library and corpora."""

import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if os.name == "nt":
    # Without a display, Qt does not ask Windows for its fonts.
    os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["WINDIR"], "Fonts")))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

pytest_plugins = ["tests.support.dovecot"]

CORPORA_DIRECTORY = Path(__file__).parents[2] / "shared" / "corpora"


@pytest.fixture(scope="session")
def extract_corpus(tmp_path_factory):
    """Return a function that extracts a public corpus by name, once, or skips the test if it is missing."""
    root = tmp_path_factory.mktemp("corpora")

    def extract(name):
        archive = CORPORA_DIRECTORY / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(f"the {name} corpus is not beside this checkout")
        if not (root / name).exists():
            with tarfile.open(archive) as tar_file:
                tar_file.extractall(root)
        return root / name

    return extract


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Redirect the home and XDG directories of every test and its subprocesses to a temporary directory."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for directory_type in ("DATA", "CONFIG", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{directory_type}_HOME", str(home / directory_type.lower()))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home))
    return home


@pytest.fixture
def library(tmp_path):
    """Yield an empty library."""
    from nbdesk.library.library import Library

    with Library(tmp_path / "test.nbdesk") as empty_library:
        yield empty_library
