"""Tests that messages stored by an earlier version are reparsed with the current parser."""

import sqlite3
from contextlib import closing

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.maintenance.tasks import run_maintenance
from nbdesk.services.labels.sender_rule_edits import set_rule
from tests.cli.command import run_nbdesk, run_nbdesk_json
from tests.mail.containers import make_file_part, make_tnef
from tests.mailboxes.reading import build_mbox

LIST_ARCHIVE_MESSAGE = (
    b"From: ann at example.org (Ann)\nDate: 3 Okt 2015 12:00 MESZ\nSubject: Rota\n\nBeans.\n"
)
TNEF_MESSAGE = b"Subject: Keys\n" + make_file_part(make_tnef((0x800C, b"Under the mat.")))
MBOX_SEPARATOR = b"From bob@example.org Mon Jan  5 12:00:00 2015\n"
MISPARSED_COLUMNS = (
    """date = NULL, sender_name = 'misread', sender_address = '', subject = '', attachments = 1"""
)


def update_messages(library_path, assignments):
    """Apply the SQL `assignments` to every row of the messages table."""
    with closing(sqlite3.connect(library_path)) as connection, connection:
        connection.execute(f"UPDATE messages SET {assignments}")


@pytest.fixture
def library_path(tmp_path):
    (tmp_path / "a.mbox").write_bytes(
        build_mbox(LIST_ARCHIVE_MESSAGE, TNEF_MESSAGE, separator=MBOX_SEPARATOR)
    )
    path = tmp_path / "library.nbdesk"
    run_nbdesk(path, "import", tmp_path / "a.mbox")
    run_nbdesk(path, "label", "spam", 2)
    return path


def test_reparsing_corrects_summaries_and_keeps_labels(library_path, tmp_path):
    expected_rows = run_nbdesk_json(library_path, "list")
    assert [(row["sender"], row["date"][:7], row["label"]) for row in expected_rows] == [
        ("Ann <ann@example.org>", "2015-10", None),
        ("bob@example.org", "2015-01", "spam"),
    ]
    update_messages(library_path, f"traits_version = 0, {MISPARSED_COLUMNS}")
    assert run_nbdesk_json(library_path, "list") == expected_rows
    assert run_nbdesk_json(library_path, "list", "has:attachment") == []
    run_nbdesk(library_path, "import", tmp_path / "a.mbox")
    assert run_nbdesk_json(library_path, "list") == expected_rows


def test_fallback_headers_survive_deletion_of_source_file(library_path, tmp_path):
    expected_rows = run_nbdesk_json(library_path, "list")
    (tmp_path / "a.mbox").unlink()
    update_messages(library_path, "traits_version = 0, subject = ''")
    assert run_nbdesk_json(library_path, "list") == expected_rows


def test_snapshot_has_corrected_dates_after_maintenance(library_path):
    update_messages(library_path, f"traits_version = 0, {MISPARSED_COLUMNS}")
    with Library(library_path) as library:
        assert library.snapshot.message_rows.messages.dates.max() < 0
        run_maintenance(library, Progress())
        assert library.snapshot.message_rows.messages.dates.min() > 0


def test_sender_rule_matches_sender_from_mbox_separator(library_path):
    for command in (("label", "ham", 1), ("train",)):
        run_nbdesk(library_path, *command)
    with Library(library_path) as library:
        set_rule(library, "bob@example.org", Label.SPAM)
    assert "always spam from bob@example.org" in run_nbdesk(library_path, "show", 2)
