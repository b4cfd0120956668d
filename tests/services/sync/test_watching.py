"""Syncing watched mbox files and Maildirs while other programs write to them."""

import os
import shutil
import threading
import time
from itertools import pairwise

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.services.importing import sample_library
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.importing.watching import source_watching, watched_files
from nbdesk.services.labels import history, labelling
from nbdesk.services.sync import sync_pass
from nbdesk.storage import locks
from tests.support.mail_builders import (
    build_message,
    generate_message,
    get_labels_by_id,
    write_generated_mbox,
    write_mbox,
)
from tests.support.sync_helpers import (
    MBOX_SEPARATOR,
    append_bytes,
    append_to_mbox,
    find_id_by_subject,
    read_library_files,
    read_raw_messages,
    sync_all_sources,
)

LONG_MESSAGE = build_message(
    "Long", "First part.\n\nSecond part.\n\nFrom here on, the third.", Message_ID="<long@example.org>"
)
ESCAPED_MESSAGE = LONG_MESSAGE.replace(b"\nFrom here", b"\n>From here")


@pytest.fixture
def inbox_path(library, tmp_path):
    path = write_generated_mbox(tmp_path / "mail" / "Inbox", 3)
    import_paths(library, [path.parent], ImportOptions(watch=True))
    return path


@pytest.fixture
def read_offsets(monkeypatch):
    """A list that receives the start offset of each `read_mail_file` call."""
    offsets, read_mail_file = [], watched_files.read_mail_file
    monkeypatch.setattr(
        watched_files,
        "read_mail_file",
        lambda *arguments, **options: offsets.append(arguments[2]) or read_mail_file(*arguments, **options),
    )
    return offsets


def sync_first_source(library) -> sync_pass.SyncResult:
    return sync_all_sources(library)[0]


def generate_messages(*numbers):
    return [generate_message(number) for number in numbers]


def test_unchanged_source_causes_no_reads_or_writes(library, inbox_path, read_offsets):
    previous_files = read_library_files(library)
    assert format_sync_result(sync_first_source(library)) == "mail: no new mail"
    assert (read_offsets, read_library_files(library)) == ([], previous_files)


def test_appended_mbox_is_read_from_its_last_message(library, inbox_path, read_offsets):
    for number in (3, 4):
        last_offset = inbox_path.read_bytes().rindex(MBOX_SEPARATOR)
        append_to_mbox(inbox_path, generate_message(number))
        assert format_sync_result(sync_first_source(library)) == "mail: 1 new message"
        assert read_offsets.pop() == last_offset
    assert read_raw_messages(library) == generate_messages(0, 1, 2, 3, 4)
    assert library.snapshot.contents.sources[0].import_summary.found == 5


def test_compacted_mbox_yields_no_duplicates_or_omissions(library, inbox_path):
    labelling.set_labels(library, [1, 3], Label.SPAM)
    # The last separator stays where it was, so only the earlier bytes tell of the change.
    modified_message = generate_message(1).replace(b"Note 1", b"Note X")
    write_mbox(inbox_path, [generate_message(0), modified_message, *generate_messages(2, 3)])
    sync_all_sources(library)
    write_mbox(inbox_path, [b"Status: RO\n" + generate_message(2), generate_message(4)])
    sync_all_sources(library)
    assert read_raw_messages(library) == [
        *generate_messages(0, 1, 2),
        modified_message,
        *generate_messages(3, 4),
    ]
    assert get_labels_by_id(library) == {
        1: (Label.SPAM, LabelOrigin.PERSON),
        3: (Label.SPAM, LabelOrigin.PERSON),
    }


@pytest.mark.parametrize("timeout", [120, 0], ids=["fresh", "stalled"])
def test_writer_may_pause_at_any_offset(library, inbox_path, monkeypatch, timeout):
    monkeypatch.setattr(watched_files, "WRITE_TIMEOUT_SECONDS", timeout)
    appended_bytes = MBOX_SEPARATOR + ESCAPED_MESSAGE + b"\n" + MBOX_SEPARATOR + generate_message(3) + b"\n"
    pause_offsets = sorted(
        {
            *range(0, len(appended_bytes), 41),
            *(index + 1 for index, byte in enumerate(appended_bytes) if byte == 10),
        }
    )
    for start, end in pairwise(pause_offsets):
        append_bytes(inbox_path, appended_bytes[start:end])
        sync_all_sources(library)
        assert len(read_raw_messages(library)) <= 6
        if timeout and not appended_bytes[:end].endswith(b"\n\n"):
            assert all(raw.endswith(b"\n") for raw in read_raw_messages(library))
    assert sorted(read_raw_messages(library)) == sorted([*generate_messages(0, 1, 2, 3), LONG_MESSAGE])


def test_incomplete_message_is_deferred_without_rereading(library, inbox_path, read_offsets):
    append_bytes(inbox_path, MBOX_SEPARATOR + LONG_MESSAGE[:-9])
    assert format_sync_result(sync_first_source(library)) == "mail: no new mail, 1 file still being written"
    assert sync_first_source(library).deferred_file_count == len(read_offsets) == 1
    assert read_raw_messages(library) == generate_messages(0, 1, 2)


def test_message_without_final_blank_line_is_imported_after_timeout(library, inbox_path, monkeypatch):
    append_bytes(inbox_path, MBOX_SEPARATOR + generate_message(3))
    assert sync_first_source(library).deferred_file_count == 1
    monkeypatch.setattr(watched_files, "WRITE_TIMEOUT_SECONDS", 0)
    assert sync_first_source(library).import_summary.imported == 1


def test_complete_message_replaces_truncated_one_and_inherits_labels(library, tmp_path):
    truncation_offset = ESCAPED_MESSAGE.index(b"Second")
    append_bytes(
        path := write_generated_mbox(tmp_path / "Inbox", 2),
        MBOX_SEPARATOR + ESCAPED_MESSAGE[:truncation_offset],
    )
    import_paths(library, [path], ImportOptions(watch=True))
    labelling.set_labels(library, [3], Label.SPAM)
    labelling.set_labels(library, [3], Label.HAM)
    append_bytes(path, ESCAPED_MESSAGE[truncation_offset:] + b"\n")
    append_to_mbox(path, generate_message(2))
    sync_all_sources(library)
    assert read_raw_messages(library) == [*generate_messages(0, 1), LONG_MESSAGE, generate_message(2)]
    assert get_labels_by_id(library) == {find_id_by_subject(library, "Long"): (Label.HAM, LabelOrigin.PERSON)}
    history.undo_batch(library)
    assert get_labels_by_id(library) == {
        find_id_by_subject(library, "Long"): (Label.SPAM, LabelOrigin.PERSON)
    }


def test_stalled_compaction_loses_no_messages(library, inbox_path):
    old_content, new_content = (
        inbox_path.read_bytes(),
        MBOX_SEPARATOR + generate_message(1) + b"\n" + MBOX_SEPARATOR + generate_message(2) + b"\n",
    )
    written_byte_count = len(MBOX_SEPARATOR + generate_message(1)) - 40
    inbox_path.write_bytes(new_content[:written_byte_count] + old_content[written_byte_count:])
    sync_all_sources(library)
    inbox_path.write_bytes(new_content)
    sync_all_sources(library)
    assert read_raw_messages(library)[:3] == generate_messages(0, 1, 2)


def test_file_modified_during_read_is_deferred(library, inbox_path, monkeypatch):
    append_to_mbox(inbox_path, generate_message(3))
    read_mail_file = watched_files.read_mail_file
    with monkeypatch.context() as patch:
        patch.setattr(
            watched_files,
            "read_mail_file",
            lambda *arguments, **options: (
                list(read_mail_file(*arguments, **options)),
                append_to_mbox(inbox_path, generate_message(4)),
            )[0],
        )
        assert (sync_first_source(library).deferred_file_count, len(read_raw_messages(library))) == (1, 3)
    assert sync_first_source(library).import_summary.imported == 2


def test_locked_and_temporary_files_are_skipped(library, inbox_path):
    append_to_mbox(inbox_path, generate_message(3))
    (lock_path := inbox_path.with_name("Inbox.lock")).write_text("123")
    write_mbox(inbox_path.with_name("nstmp"), generate_messages(9))
    assert (sync_first_source(library).deferred_file_count, len(read_raw_messages(library))) == (1, 3)
    os.utime(lock_path, (time.time() - 3600,) * 2)
    sync_all_sources(library)
    assert read_raw_messages(library) == generate_messages(0, 1, 2, 3)


def test_maildir_flag_rename_is_not_a_change(library, tmp_path, read_offsets):
    for subdirectory in ("cur", "new", "tmp"):
        (tmp_path / "box" / subdirectory).mkdir(parents=True)
    import_paths(library, [tmp_path / "box"], ImportOptions(watch=True))
    (tmp_path / "box/tmp/1700.b.host").write_bytes(LONG_MESSAGE[:50])
    (delivered_path := tmp_path / "box/new/1700.a.host").write_bytes(LONG_MESSAGE)
    assert sync_first_source(library).import_summary.imported == 1
    seen_path = delivered_path.rename(tmp_path / "box/cur/1700.a.host:2,S")
    assert not sync_first_source(library).has_changes
    seen_path.rename(tmp_path / "box/cur/1700.a.host:2,FS")
    assert not sync_first_source(library).has_changes
    previous_files = read_library_files(library)
    sync_all_sources(library)
    assert (len(read_offsets), read_library_files(library), read_raw_messages(library)) == (
        1,
        previous_files,
        [LONG_MESSAGE],
    )


def test_missing_source_loses_no_messages(library, inbox_path, tmp_path):
    previous_files = read_library_files(library)
    shutil.move(inbox_path.parent, tmp_path / "away")
    assert isinstance(sync_first_source(library).failure, source_watching.SourceMissingError)
    assert read_library_files(library) == previous_files
    append_to_mbox(tmp_path / "away" / "Inbox", generate_message(3))
    shutil.move(tmp_path / "away", inbox_path.parent)
    assert sync_first_source(library).import_summary.imported == 1


def test_reimport_keeps_source_watched_until_unwatched(library, inbox_path):
    (source_id,) = import_paths(library, [inbox_path.parent]).source_ids
    assert len(sync_all_sources(library)) == 1
    source_watching.set_watched(library, source_id, False)
    assert sync_all_sources(library) == []


@pytest.fixture
def junk_path(library, tmp_path):
    path = write_mbox(tmp_path / "m" / "Junk", generate_messages(0))
    import_paths(library, [path.parent], ImportOptions("folders", watch=True))
    return path


@pytest.mark.parametrize("reimport_choices", [ImportOptions(), ImportOptions(watch=True)])
def test_later_mail_is_unlabelled_and_import_choices_persist(library, junk_path, reimport_choices):
    append_to_mbox(junk_path, generate_message(1))
    import_paths(library, [junk_path.parent], reimport_choices)
    append_to_mbox(junk_path, generate_message(2))
    sync_all_sources(library)
    assert get_labels_by_id(library) == {1: (Label.SPAM, LabelOrigin.IMPORT)}
    assert ImportOptions.from_settings(library.snapshot.contents.sources[0].settings) == ImportOptions(
        "folders", watch=True
    )


def test_reimport_without_labels_does_not_restore_undone_labels(library, junk_path):
    history.undo_batch(library)
    import_paths(library, [junk_path.parent])
    assert get_labels_by_id(library) == {}


def test_individually_selected_files_and_sample_are_never_watched(library, tmp_path):
    selected_paths = [
        write_mbox(tmp_path / "many" / f"{number}.mbox", generate_messages(number)) for number in range(7)
    ]
    import_paths(library, selected_paths[:6], ImportOptions(watch=True))
    assert not source_watching.can_watch(library, library.snapshot.contents.sources[0])
    with Library(sample_library.get_sample_library_path()) as sample:
        import_paths(sample, selected_paths[:1], ImportOptions(watch=True))
        assert sync_pass.list_live_sources(library) == sync_pass.list_live_sources(sample) == []


def test_concurrent_sync_waits_for_source_lock(library, inbox_path):
    append_to_mbox(inbox_path, generate_message(3))
    with locks.lock_source(library.path, 1, lambda: None):
        (sync_thread := threading.Thread(target=sync_all_sources, args=[library])).start()
        sync_thread.join(0.3)
        assert len(read_raw_messages(library)) == 3
    sync_thread.join()
    assert len(read_raw_messages(library)) == 4
