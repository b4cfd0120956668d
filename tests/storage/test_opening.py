"""Tests of creating, validating, backing up and migrating a library file."""

import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.presentation.import_text import format_backup_warning
from nbdesk.services.export.exporting import export_backup
from nbdesk.services.importing import source_removal
from nbdesk.services.labels import labelling
from nbdesk.storage import opening, settings, sources
from nbdesk.storage.library_file import build_file_uri, open_connection
from tests.support.mail_builders import get_labels_by_id, populate_library


class SavedLibrary(NamedTuple):
    path: Path
    labels: dict[int, tuple[int, int]]


@pytest.fixture
def saved_library(tmp_path) -> SavedLibrary:
    """A closed library with messages and labels."""
    with Library(tmp_path / "saved.nbdesk") as library:
        return SavedLibrary(library.path, get_labels_by_id(populate_library(library, 60, 20)))


def run_sql(path, *statements):
    """Execute `statements` on the database at `path`, and return the rows of the last one."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def assert_rejected(path, reason):
    """Assert that opening `path` fails with `reason`, changes no bytes and leaves no auxiliary files."""
    original_bytes = path.read_bytes()
    with pytest.raises(UserError, match=reason) as error_info:
        Library(path)
    assert str(path) in str(error_info.value)
    assert path.read_bytes() == original_bytes
    assert not list(path.parent.glob(f"{path.name}-*"))


def test_library_is_single_file_with_owner_only_permissions(tmp_path):
    name = "a b#c%20.nbdesk" if os.name == "nt" else "a?b#c%20.nbdesk"
    with Library(tmp_path / "new" / name) as library:
        populate_library(library, 3)
        modes = {stat.S_IMODE(file.stat().st_mode) for file in library.path.parent.glob("*.nbdesk*")}
        assert modes == {0o600} or os.name == "nt"  # On Windows, a file inherits its directory's ACL.
    assert [file.name for file in library.path.parent.glob("*.nbdesk*")] == [name]


@pytest.mark.parametrize("content", [b"x", b"From: a@example.org\n\nHello\n" * 50, bytes(4096)])
def test_non_database_file_is_rejected(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    assert_rejected(tmp_path / "other", "not an nbdesk library")


@pytest.mark.parametrize("journal_mode", ["DELETE", "WAL"])
def test_foreign_database_is_rejected(tmp_path, journal_mode):
    run_sql(tmp_path / "other.db", f"PRAGMA journal_mode = {journal_mode}", "CREATE TABLE notes (text)")
    assert_rejected(tmp_path / "other.db", "not an nbdesk library")


def test_empty_mailbox_is_not_initialized_as_library(tmp_path):
    (tmp_path / "Trash").touch()
    with pytest.raises(UserError, match="not an nbdesk library"):
        Library(tmp_path / "Trash", create=False)
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [("Trash", 0)]


def test_unc_path_uri_has_no_host():
    assert build_file_uri(PureWindowsPath(r"\\nas\mail\a b.nbdesk")) == "file:////nas/mail/a%20b.nbdesk"
    assert build_file_uri(PureWindowsPath(r"C:\mail\a.nbdesk")) == "file:///C:/mail/a.nbdesk"


@pytest.mark.skipif(os.name == "nt", reason="needs SQLite's Unix VFS")
def test_file_system_without_wal_support_is_reported(saved_library, monkeypatch):
    real_connect = sqlite3.connect
    # Like many network file systems, this VFS has no shared memory.
    monkeypatch.setattr(
        sqlite3, "connect", lambda uri, /, **kwargs: real_connect(f"{uri}&vfs=unix-dotfile", **kwargs)
    )
    assert_rejected(saved_library.path, "on a local disk")


def test_directory_is_rejected(tmp_path):
    with pytest.raises(UserError, match="could not be opened"):
        Library(tmp_path)


def test_newer_format_is_rejected(saved_library):
    run_sql(saved_library.path, f"PRAGMA user_version = {opening.FORMAT_VERSION + 1}")
    assert_rejected(saved_library.path, "newer nbdesk")


@pytest.mark.parametrize(
    "corrupt_data",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:16384] + b"\xff" * 65536 + data[16384 + 65536 :],
    ],
    ids=["truncated", "overwritten"],
)
def test_corrupt_library_is_rejected(saved_library, corrupt_data):
    saved_library.path.write_bytes(corrupt_data(saved_library.path.read_bytes()))
    assert_rejected(saved_library.path, "is damaged")


def test_backup_is_complete_library(library, tmp_path):
    export_backup(populate_library(library, 30, 10), tmp_path / "copy.nbdesk")
    with Library(tmp_path / "copy.nbdesk", create=False) as backup:
        assert get_labels_by_id(backup) == get_labels_by_id(library) != {}
    with pytest.raises(UserError, match="the library itself"):
        export_backup(library, library.path)


def rebuild_batches_table(connection):
    """Run a migration that would delete every label if foreign keys were enabled."""
    sql = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE name = 'batches'").scalar()
    connection.exec_driver_sql(sql.replace("batches", "rebuilt", 1))
    connection.exec_driver_sql("INSERT INTO rebuilt SELECT * FROM batches")
    connection.exec_driver_sql("DROP TABLE batches")
    connection.exec_driver_sql("ALTER TABLE rebuilt RENAME TO batches")


def register_migration(monkeypatch, migration):
    """Increment the current format version, with `migration` as the step to it."""
    monkeypatch.setitem(opening.MIGRATIONS, opening.FORMAT_VERSION, migration)
    monkeypatch.setattr(opening, "FORMAT_VERSION", opening.FORMAT_VERSION + 1)


def test_upgrade_preserves_labels_and_writes_backup(saved_library, monkeypatch):
    path, labels = saved_library
    old_format = opening.FORMAT_VERSION
    register_migration(monkeypatch, rebuild_batches_table)
    with Library(path) as library:
        assert get_labels_by_id(library) == labels
        assert labelling.set_labels(library, [60], Label.SPAM)
    (backup_path,) = path.parent.glob("saved format *.nbdesk")
    assert run_sql(backup_path, "PRAGMA user_version") == [(old_format,)]
    assert run_sql(backup_path, "SELECT count(*) FROM entries") == [(len(labels),)]
    assert run_sql(path, "PRAGMA user_version") == [(old_format + 1,)]


def test_upgrade_that_orphans_labels_is_rolled_back(saved_library, monkeypatch):
    with monkeypatch.context() as patch:
        register_migration(patch, lambda connection: connection.exec_driver_sql("DELETE FROM batches"))
        with pytest.raises(UserError, match="could not be upgraded"):
            Library(saved_library.path)
    with Library(saved_library.path) as library:
        assert get_labels_by_id(library) == saved_library.labels


def test_interrupted_upgrades_leave_one_backup(saved_library, monkeypatch):
    def raise_interrupt(_connection):
        raise KeyboardInterrupt

    path, _ = saved_library
    for attempt in range(3):
        with monkeypatch.context() as patch:
            patch.setattr("time.strftime", lambda _, attempt=attempt: f"2027-01-01 00000{attempt}")
            register_migration(patch, raise_interrupt)
            with pytest.raises(KeyboardInterrupt):
                Library(path)
    register_migration(monkeypatch, rebuild_batches_table)
    Library(path).close()
    assert len(set(path.parent.glob("saved*")) - {path}) == 1


def test_source_removal_deletes_only_unmodified_upgrade_backups(saved_library, monkeypatch):
    path, _ = saved_library
    earlier_backup, opened_backup, renamed_backup = (
        path.with_stem(f"saved format {opening.FORMAT_VERSION} 2026-01-01 {name_suffix}")
        for name_suffix in ("000000", "000001", "000000 keep")
    )
    for copy_path in (earlier_backup, opened_backup, renamed_backup):
        path.copy(copy_path)
    register_migration(monkeypatch, rebuild_batches_table)
    Library(opened_backup).close()
    user_paths = set(path.parent.glob("saved*")) - {earlier_backup}
    with Library(path) as library:
        removal_preview = source_removal.preview_removal(library, 1)
        assert len(removal_preview.backup_paths) == 2 and earlier_backup.name in format_backup_warning(
            removal_preview
        )
        source_removal.remove_source(library, 1, Progress(), removal_preview.backup_paths)
    assert set(path.parent.glob("saved*")) == user_paths


def test_upgrade_strips_tags_from_sender_keys(saved_library, monkeypatch):
    requests = {"news+b@club.example": [20, True], "news+a@club.example": [10, False]}
    with Library(saved_library.path) as library, library.write_and_refresh() as connection:
        settings.write_setting(connection, "unsubscribed", requests)
        sources.update_settings(connection, 1, filed_senders={"news+a@club.example": 1, "talk.example": 2})
    register_migration(monkeypatch, rebuild_batches_table)
    with Library(saved_library.path) as library:
        contents = library.refresh_snapshot().contents
    assert contents.unsubscribe_requests == {"news@club.example": (20, True)}
    assert contents.sources[0].settings.filed_senders == {"news@club.example": 1, "talk.example": 2}


def test_connection_enables_fullfsync(saved_library):
    with closing(open_connection(saved_library.path, False, 1)) as connection:
        for pragma in ("fullfsync", "checkpoint_fullfsync"):
            assert connection.execute(f"PRAGMA {pragma}").fetchone() == (1,)
