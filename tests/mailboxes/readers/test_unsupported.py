"""Unsupported mailbox formats and binary files are reported, not imported."""

import random
import subprocess

import pytest

from tests.cli.command import build_command_line
from tests.mailboxes.reading import (
    build_message,
    build_zip,
    filter_messages,
    parse_subjects,
    write_and_read,
    write_files,
)

MESSAGE = build_message(extra="Received: from a by b\nMessage-ID: <1@example.org>\nTo: bo@example.org\n")
BINARY_RECORD = bytes(300) + b"\n" + MESSAGE


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("Inbox", b"\xcf\xad\x12\xfe" + BINARY_RECORD, "Outlook Express"),
        ("ann.nsf", BINARY_RECORD, "Notes"),
        ("MESSAGES.TBB", b"\x20\x06\x79\x19" + BINARY_RECORD, "The Bat!"),
        ("Inbox.imm", BINARY_RECORD, "IncrediMail"),
        ("Mailbox Database.edb", BINARY_RECORD, "Exchange"),
        ("1.olk15MsgSource", BINARY_RECORD, ".olm"),
        ("HxStore.hxd", b"Nostromoi" + BINARY_RECORD, "HxStore"),
        ("mail_data.dat", b"SQLite format 3" + BINARY_RECORD, "eM Client"),
        ("Database", BINARY_RECORD, "Entourage"),
        ("ann", b"AOLVM100" + BINARY_RECORD, "AOL"),
        ("u.1", b"2 M1e C65f01234\n\x01\x02N          00000000000000A0\n" + MESSAGE, "dbox"),
        ("INBOX", b"\x01\x01\x01\x01\n" + MESSAGE, "MMDF"),
    ],
)
def test_unsupported_format_is_reported_by_name(tmp_path, name, content, format_name):
    for results in (
        write_and_read(tmp_path, name, content),
        write_and_read(tmp_path, "a.zip", build_zip({name: content})),
    ):
        (issue,) = results
        assert issue.is_failure and format_name in issue.reason and "does not read" in issue.reason


def test_message_with_unsupported_format_file_name_is_read(tmp_path):
    assert parse_subjects(write_and_read(tmp_path, "Database", MESSAGE)) == ["Hello"]


@pytest.mark.parametrize("name", ["data", "1.txt", "1.eml", "cur/1700000000.1.host"])
@pytest.mark.parametrize(
    "content",
    [
        BINARY_RECORD,
        b"\x07\0\x03\0\n" + MESSAGE,
        b"From: a@example.org\nTo: " + bytes(3000),
        b"Some words. " * 200 + bytes(3000),
        random.Random(1).randbytes(5000),
    ],
    ids=["record", "short record", "headers", "text first", "random"],
)
def test_binary_file_is_not_a_message(tmp_path, name, content):
    assert not filter_messages(write_and_read(tmp_path, name, content))


def test_message_with_binary_body_is_read(tmp_path):
    content = build_message(extra="Content-Transfer-Encoding: binary\n") + bytes(3000)
    assert parse_subjects(write_and_read(tmp_path, "1.eml", content)) == ["Hello"]


def test_import_command_reports_unsupported_file_among_messages(tmp_path):
    write_files(tmp_path / "mail", {"Inbox.dbx": BINARY_RECORD, "1.eml": MESSAGE})
    command = build_command_line(tmp_path / "a.nbdesk", "import", tmp_path / "mail")
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "1 imported" in process.stdout
    assert "Inbox.dbx: It is an Outlook Express mailbox" in process.stderr
