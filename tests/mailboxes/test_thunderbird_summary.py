"""Reading a Thunderbird IMAP folder with its summary."""

import os

import pytest

from nbdesk.mailboxes.file_walk import MailFile, walk_files
from nbdesk.mailboxes.folder_counts import count_folder_messages
from nbdesk.mailboxes.read_status import get_read_flag
from tests.mailboxes.reading import (
    build_zip,
    filter_messages,
    parse_subjects,
    read_items,
    write_and_read,
    write_files,
)
from tests.mailboxes.thunderbird import IMAP_DELETED, READ, SEPARATOR, ImapFolder, create_message


def load_read_flags(path):
    messages = filter_messages(read_items(path))
    return {
        int(subject.split()[1]): get_read_flag(message)
        for subject, message in zip(parse_subjects(messages), messages, strict=True)
    }


@pytest.fixture
def inbox(tmp_path):
    """Messages 1 and 3 remain. Messages 2 and 4 were removed."""
    folder = ImapFolder(tmp_path, "INBOX")
    for number in (1, 2, 3, 4):
        folder.add(number, READ if number == 1 else 0)
    folder.remove(2)
    folder.remove(4)
    return folder


def test_removed_messages_are_not_imported_or_counted(inbox):
    assert load_read_flags(inbox.path) == {1: True, 3: False}
    files = [file for file in walk_files(inbox.path.parent) if isinstance(file, MailFile)]
    assert sum(count for _, count in count_folder_messages(files, {}, lambda: False)) == 2


def test_emptied_folder_has_no_messages(inbox):
    inbox.remove(1)
    inbox.remove(3)
    assert load_read_flags(inbox.path) == {}


@pytest.mark.parametrize("is_maildir", [False, True])
def test_flags_come_from_the_summary(tmp_path, is_maildir):
    folder = ImapFolder(tmp_path, "INBOX", is_maildir=is_maildir)
    folder.add(1, READ)
    folder.add(2, IMAP_DELETED)
    folder.add(3, is_pending=True)
    folder.add(4)
    assert load_read_flags(folder.path) == {1: True, 3: None, 4: False}


def test_messages_newer_than_summary_are_imported(inbox):
    inbox.store_message(5)
    assert load_read_flags(inbox.path) == {1: True, 3: False, 5: None}


def test_pre_compaction_summary_excludes_no_messages(inbox):
    inbox.path.write_bytes(b"".join(SEPARATOR + create_message(number) + b"\r\n" for number in (3, 5, 6, 7)))
    assert load_read_flags(inbox.path) == {3: False, 5: None, 6: None, 7: None}


def test_stale_summary_excludes_nothing_after_last_entry(inbox):
    os.utime(inbox.summary_path, (1e9, 1e9))
    assert load_read_flags(inbox.path).keys() == {1, 3, 4}


@pytest.mark.parametrize(
    "replacement", [(b"// <!--", b"damage"), (b"[3(", b"\0\0\0"), (b"(^A1=2)", b"(^A1=9)"), (b"=INBOX", b"=")]
)
def test_invalid_summary_excludes_no_messages(inbox, replacement):
    inbox.summary_path.write_bytes(inbox.summary_path.read_bytes().replace(*replacement))
    assert load_read_flags(inbox.path) == dict.fromkeys((1, 2, 3, 4))


def test_truncated_summary_loses_no_messages(inbox):
    for size in reversed(range(inbox.summary_path.stat().st_size)):
        os.truncate(inbox.summary_path, size)
        assert {create_message(1), create_message(3)} <= {
            item.raw for item in filter_messages(read_items(inbox.path))
        }


def test_summary_in_zip_supplies_flags(inbox, tmp_path):
    content = build_zip(
        {f"ImapMail/a/{path.name}": path.read_bytes() for path in inbox.path.parent.iterdir()}
    )
    assert [item.is_read for item in filter_messages(write_and_read(tmp_path, "a.zip", content))] == [
        True,
        None,
        False,
        None,
    ]


def test_local_maildir_flags_come_from_headers(tmp_path):
    files = {f"Inbox/cur/179958416{number}.eml": create_message(number, f"000{number}") for number in (0, 1)}
    assert load_read_flags(write_files(tmp_path, files)) == {0: False, 1: True}
