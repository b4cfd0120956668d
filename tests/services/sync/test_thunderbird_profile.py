"""Watching a Thunderbird IMAP profile, in which a move or a flag changes only the summary."""

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.importing.watching import watched_files
from nbdesk.storage import messages
from tests.mailboxes.thunderbird import IMAP_DELETED, READ, ImapFolder
from tests.support.mail_builders import get_labels_by_id
from tests.support.sync_helpers import (
    count_messages_by_folder,
    find_id_by_subject,
    read_library_files,
    sync_all_sources,
)


def watch_profile(library, profile, *, is_maildir=False):
    inbox, junk = (ImapFolder(profile, name, is_maildir=is_maildir) for name in ("INBOX", "Junk"))
    for number in (1, 2, 3):
        inbox.add(number, 0 if number == 1 else READ)
    junk.add(9)
    import_paths(library, [inbox.path.parent], ImportOptions(watch=True))
    return inbox, junk


@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize("number", [2, 3])
def test_a_move_to_junk_is_learned(library, tmp_path, number, is_pending):
    inbox, junk = watch_profile(library, tmp_path)
    inbox.remove(number)
    junk.add(number, READ, is_pending=is_pending)
    sync_all_sources(library)
    assert count_messages_by_folder(library) == {"INBOX": 2, "Junk": 2}
    assert get_labels_by_id(library) == {
        find_id_by_subject(library, f"Note {number}"): (Label.SPAM, LabelOrigin.MOVED)
    }


@pytest.mark.parametrize("is_maildir", [False, True])
def test_flag_changes_are_noticed(library, tmp_path, is_maildir):
    inbox, _ = watch_profile(library, tmp_path, is_maildir=is_maildir)
    message_id = find_id_by_subject(library, "Note 1")
    with library.read() as connection:
        assert not messages.is_opened(connection, message_id)
    inbox.set_flags(1, READ)
    inbox.set_flags(2, IMAP_DELETED)
    sync_all_sources(library)
    with library.read() as connection:
        assert messages.is_opened(connection, message_id)
    assert count_messages_by_folder(library) == {"INBOX": 2, "Junk": 1}
    previous_files = read_library_files(library)
    sync_all_sources(library)
    assert read_library_files(library) == previous_files


def test_new_mail_does_not_cause_a_full_read(library, tmp_path, monkeypatch):
    inbox, _ = watch_profile(library, tmp_path)
    start_offsets, read_mail_file = {}, watched_files.read_mail_file

    def record_read(file, columns, start_offset, **options):
        start_offsets[file.path] = start_offset
        return read_mail_file(file, columns, start_offset, **options)

    monkeypatch.setattr(watched_files, "read_mail_file", record_read)
    inbox.add(4)
    sync_all_sources(library)
    assert start_offsets[str(inbox.path)] > 0
    assert count_messages_by_folder(library) == {"INBOX": 4, "Junk": 1}


def test_without_its_summary_the_whole_mbox_is_read(library, tmp_path):
    inbox, _ = watch_profile(library, tmp_path)
    inbox.remove(1)
    sync_all_sources(library)
    assert count_messages_by_folder(library)["INBOX"] == 2
    inbox.summary_path.unlink()
    sync_all_sources(library)
    assert (count_messages_by_folder(library)["INBOX"], get_labels_by_id(library)) == (3, {})
