"""Tests of file import, import labels, parser failures and source removal."""

import multiprocessing
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nbdesk.core.enums import FolderRole, Label, LabelOrigin
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.options import LibraryOptions
from nbdesk.library.parser_pool import pool, worker
from nbdesk.library.parser_pool.parse_job import ParseOptions, parse_batch
from nbdesk.mailboxes.readers.dispatch import ColumnMapping
from nbdesk.records.sources import ImportSummary
from nbdesk.services.importing import file_import, priority_import, source_removal
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.importing.watching.source_watching import can_watch
from nbdesk.services.labels import history, labelling
from nbdesk.services.reading.message_loading import load_message
from nbdesk.services.search.query_execution import match_query
from nbdesk.storage import full_text, label_log, messages
from tests.library.faulty_parser import parse_batch_with_faults
from tests.support.mail_builders import (
    build_message,
    generate_message,
    get_labels_by_id,
    import_raw_messages,
    populate_library,
    train_and_save,
    write_generated_mbox,
    write_mbox,
)


class TriggerProgress(Progress):
    """Calls `action` once, when the import has stored more than one batch."""

    def __init__(self, library, action):
        super().__init__()
        self.library, self.action = library, action

    def check_cancelled(self):
        if self.action and len(self.library.refresh_snapshot().ids) > pool.MAX_BATCH_MESSAGE_COUNT:
            action, self.action = self.action, None
            action(self)
        super().check_cancelled()


def test_reimport_adds_nothing(library, tmp_path):
    path = write_generated_mbox(tmp_path / "Inbox", 20)
    assert import_paths(library, [path], ImportOptions("ham")).summary == ImportSummary(
        imported=20, finished=True
    )
    assert import_paths(library, [path], ImportOptions("ham")).summary == ImportSummary(
        duplicates=20, finished=True
    )
    assert len(library.snapshot.ids) == 20
    assert len(library.snapshot.contents.sources) == len(history.list_changes(library)) == 1


def test_duplicates_are_detected_across_fingerprint_merges(library, monkeypatch):
    monkeypatch.setattr(messages, "FINGERPRINT_MERGE_INTERVAL", 7)
    for message_count in range(4, 25, 4):
        summary = import_raw_messages(library, map(generate_message, range(message_count))).summary
        assert (summary.imported, summary.duplicates) == (4, message_count - 4)
    with closing(sqlite3.connect(library.path)) as connection:
        assert connection.execute("SELECT sum(settled) FROM messages").fetchone() == (20,)


def test_message_is_readable_after_source_file_is_deleted(library, tmp_path):
    import_raw_messages(library, [raw := build_message("Kept", "Every byte.")])
    (tmp_path / "mail.mbox").unlink()
    assert load_message(library, 1).raw == raw


def test_duplicates_match_by_content_not_message_id(library):
    first, second = (build_message(text, text, Message_ID="<same@example.org>") for text in ("one", "two"))
    import_raw_messages(library, [first, second, first], "a")
    assert (
        import_raw_messages(
            library, [b"Status: RO\r\n" + first.replace(b"\n", b"\r\n")], "b"
        ).summary.duplicates
        == 1
    )
    snapshot = library.snapshot
    assert [snapshot.message_rows.count_source_messages(source) for source in snapshot.contents.sources] == [
        2,
        1,
    ]


def test_folder_labels_form_one_batch_and_skip_inbox(library, tmp_path):
    for index, name in enumerate(["Inbox", "Junk", "easy_ham"]):
        write_generated_mbox(tmp_path / "mail" / name, 1, index)
    import_paths(library, [tmp_path / "mail"], ImportOptions("folders"))
    assert get_labels_by_id(library) == {
        2: (Label.SPAM, LabelOrigin.IMPORT),
        3: (Label.HAM, LabelOrigin.IMPORT),
    }
    history.undo_batch(library)
    assert get_labels_by_id(library) == {}


@pytest.mark.parametrize("names", [("ham", "spam"), ("a spam", "ham")])
def test_message_in_spam_and_ham_folders_is_ham(library, tmp_path, names):
    paths = [write_generated_mbox(tmp_path / name, 1) for name in names]
    for _ in range(2):
        import_paths(library, paths, ImportOptions(folder_labels={name: name.split()[-1] for name in names}))
        assert get_labels_by_id(library) == {1: (Label.HAM, LabelOrigin.IMPORT)}


@pytest.mark.parametrize("has_category", [False, True])
def test_imported_ham_stays_ham_when_also_imported_from_junk(library, has_category):
    import_raw_messages(library, [generate_message(1)], "Kept", "ham")
    label = Label.HAM
    if has_category:
        with library.write_and_refresh() as connection:
            label = label_log.add_category(connection, "Choir")
            label_log.add_entries(
                connection, label_log.create_batch(connection, LabelOrigin.ACCEPTED, "file"), [1], [label]
            )
    for _ in range(2):
        import_raw_messages(library, [generate_message(1), generate_message(3)], "Junk", "folders")
        assert get_labels_by_id(library) == {
            1: (label, LabelOrigin.IMPORT),
            2: (Label.SPAM, LabelOrigin.IMPORT),
        }


def test_ham_import_is_corrected_by_spam_reimport_or_undo(library):
    for label in ("ham", "spam"):
        import_raw_messages(library, [generate_message(0)], "first", label)
    import_raw_messages(library, [generate_message(3)], "second", "ham")
    history.undo_batch(library)
    import_raw_messages(library, [generate_message(3)], "Junk", "spam")
    assert get_labels_by_id(library) == {
        1: (Label.SPAM, LabelOrigin.IMPORT),
        2: (Label.SPAM, LabelOrigin.IMPORT),
    }


@pytest.mark.parametrize("watch", [False, True])
@pytest.mark.parametrize("reimport_path", ["tables", "tables/data.csv"])
def test_table_reimport_uses_saved_columns(library, tmp_path, watch, reimport_path):
    (table := tmp_path / "tables" / "data.csv").parent.mkdir()
    table.write_text("text,remark\nWin cash now,first one\n")
    columns = {str(table): ColumnMapping(1, None, None, True)}
    import_paths(library, [table.parent], ImportOptions(columns=columns, watch=watch))
    for _ in range(2):
        assert import_paths(library, [tmp_path / reimport_path]).summary == ImportSummary(
            duplicates=1, finished=True
        )


def test_directory_source_stays_watchable_after_loose_reimport(library, tmp_path):
    paths = [write_generated_mbox(tmp_path / "mail" / f"{index}.mbox", 1, index) for index in range(7)]
    import_paths(library, [tmp_path / "mail"])
    import_paths(library, paths)
    (source,) = library.snapshot.contents.sources
    assert can_watch(library, source)


def test_import_never_replaces_manual_label(library):
    labelling.set_labels(populate_library(library, 2), [1], Label.HAM)
    import_raw_messages(library, map(generate_message, range(2)), label="spam")
    assert get_labels_by_id(library) == {
        1: (Label.HAM, LabelOrigin.PERSON),
        2: (Label.SPAM, LabelOrigin.IMPORT),
    }


def test_import_reports_issues_and_continues(library, tmp_path):
    directory = write_generated_mbox(tmp_path / "mail" / "Inbox", 3).parent
    (directory / "Inbox.msf").write_text('// <!-- <mdb:mork:z v="1.4"/> -->')
    (directory / "broken.zip").write_bytes(b"PK\x03\x04" + bytes(100))
    (directory / ("café.eml" if os.name == "nt" else os.fsdecode(b"caf\xe9.eml"))).write_bytes(
        generate_message(50)
    )
    result = import_paths(library, [directory])
    assert (
        result.summary
        == library.snapshot.contents.sources[0].import_summary
        == ImportSummary(4, 0, 1, 1, True)
    )
    issues = file_import.list_import_issues(library, result.source_ids)
    assert [(Path(issue.path).name, issue.is_failure) for issue in issues] == [
        ("broken.zip", True),
        ("Inbox.msf", False),
    ]


def test_missing_path_imports_nothing(library, tmp_path):
    with pytest.raises(UserError, match="no file or folder"):
        import_paths(library, [write_generated_mbox(tmp_path / "here", 2), tmp_path / "not here"])
    assert not library.snapshot.contents.sources


def test_many_loose_files_form_one_source(library, tmp_path):
    for index in range(12):
        (tmp_path / f"{index}.eml").write_bytes(generate_message(index))
    import_paths(library, sorted(tmp_path.glob("*.eml")))
    assert [source.import_summary.imported for source in library.snapshot.contents.sources] == [12]


def test_small_import_starts_no_workers(library, monkeypatch):
    monkeypatch.delattr(pool, "ParserProcess")
    assert len(populate_library(library, 50).snapshot.ids) == 50


def test_cancelled_import_completes_on_rerun(library, tmp_path):
    path = write_generated_mbox(tmp_path / "big", 4000)
    partial_summary = import_paths(
        library, [path], progress=TriggerProgress(library, Progress.cancel)
    ).summary
    assert not partial_summary.finished and 0 < partial_summary.imported < 4000
    assert library.snapshot.contents.sources[0].import_summary == partial_summary
    assert import_paths(library, [path]).summary == ImportSummary(
        4000 - partial_summary.imported, partial_summary.imported, finished=True
    )
    assert not multiprocessing.active_children()


def test_killed_parser_process_loses_no_messages(library, tmp_path):
    def kill_parser(_):
        multiprocessing.active_children()[0].kill()

    progress = TriggerProgress(library, kill_parser)
    summary = import_paths(library, [write_generated_mbox(tmp_path / "big", 4000)], progress=progress).summary
    assert progress.action is None
    assert summary == ImportSummary(imported=4000, finished=True)


def test_file_deleted_during_import_is_reported(library, tmp_path):
    write_generated_mbox(tmp_path / "mail" / "a", 4000)
    second_path = write_generated_mbox(tmp_path / "mail" / "b", 5, 4000)
    result = import_paths(
        library, [second_path.parent], progress=TriggerProgress(library, lambda _: second_path.unlink())
    )
    assert result.summary == ImportSummary(imported=4000, failed=1, finished=True)
    assert [issue.path for issue in file_import.list_import_issues(library, result.source_ids)] == [
        str(second_path)
    ]


def test_only_messages_that_crash_parser_are_rejected(monkeypatch):
    monkeypatch.setattr(worker, "parse_batch", parse_batch_with_faults)
    monkeypatch.setattr(pool, "MAX_INLINE_MESSAGE_COUNT", 0)
    raw_messages = [
        generate_message(1),
        b"crash",
        generate_message(2),
        b"greedy",
        generate_message(3),
        b"cut off",
    ]
    with pool.ParserPool(ParseOptions(include_compressed=True), Progress()) as parser_pool:
        ((_, result),) = parser_pool.parse_batches([(None, raw_messages)])
    assert result.rejection_reasons == {
        1: "The parser stopped while reading this message.",
        3: "Reading this message took too much memory.",
        5: "The parser stopped while reading this message.",
    }
    assert (
        result.summary_rows[::2]
        == parse_batch(raw_messages[::2], ParseOptions(include_compressed=True)).summary_rows
    )


def test_unusable_parser_aborts_import_without_failing_messages(library, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "parse_batch", os._exit)
    with pytest.raises(UserError, match="parser cannot run"):
        import_paths(library, [write_generated_mbox(tmp_path / "big", 1000)])
    assert library.snapshot.contents.sources[0].import_summary.failed == 0


def test_hanging_parser_times_out(monkeypatch):
    monkeypatch.setattr(worker, "parse_batch", parse_batch_with_faults)
    parser = worker.ParserProcess(ParseOptions())
    monkeypatch.setattr(worker, "BATCH_TIMEOUT_SECONDS", 0.1)
    assert parser.parse_batch([b"hang"]) == "Reading this message took too long."
    parser.close()
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("watch", [False, True])
@pytest.mark.parametrize("selected_names", [["Mail"], ["Mail/Inbox", "Mail/Junk"]])
def test_priority_import_starts_with_junk_and_counts_once(
    library, tmp_path, monkeypatch, selected_names, watch
):
    monkeypatch.setattr(priority_import, "MIN_IMPORT_BYTES", 0)
    monkeypatch.setattr(priority_import, "PRIORITY_MESSAGE_COUNTS", {FolderRole.JUNK: 3, FolderRole.INBOX: 4})
    write_mbox(tmp_path / "Mail" / "Inbox", map(generate_message, [1, 1, *range(2, 20), 2]))
    write_mbox(tmp_path / "Mail" / "Junk", map(generate_message, range(20, 30)))
    library.options = LibraryOptions(prioritize_training_mail=True)
    options = ImportOptions("folders", watch=watch)
    summary = import_paths(library, [tmp_path / name for name in selected_names], options).summary
    snapshot = library.snapshot
    assert (summary.imported, summary.duplicates, summary.finished) == (29, 2, True)
    assert (
        sum((source.import_summary for source in snapshot.contents.sources), ImportSummary(finished=True))
        == summary
    )
    assert snapshot.message_folders.is_in_junk[:6].sum() == 3
    assert (snapshot.labels.classes == Label.SPAM).tolist() == snapshot.message_folders.is_in_junk.tolist()


def test_shared_message_stays_searchable_after_source_removal(library, tmp_path):
    shared_message, exclusive_message = (
        build_message("Plans", "The quokka arrives."),
        build_message("Plans", "The wombat arrives."),
    )
    import_paths(library, [write_mbox(tmp_path / "Old", [shared_message, exclusive_message])])
    import_paths(
        library, [write_mbox(tmp_path / "New", [build_message("Plans", "Nobody arrives."), shared_message])]
    )
    source_removal.remove_source(library, 1, Progress())
    snapshot = library.snapshot
    assert snapshot.ids[match_query(library, snapshot, "arrives")[0]].tolist() == [1, 3]
    assert snapshot.ids[match_query(library, snapshot, "quokka")[0]].tolist() == [1]


def test_search_finds_messages_left_unindexed_by_cancellation(library, tmp_path):
    progress = Progress()
    library.options = LibraryOptions(refresh_during_import=True, defer_indexing=True)
    library.listeners.append(lambda snapshot, _: len(snapshot.ids) and progress.cancel())
    import_paths(
        library,
        [write_mbox(tmp_path / "Mail", [generate_message(0), build_message("Plans", "A quokka.")])],
        None,
        progress,
    )
    with library.read() as connection:
        assert full_text.count_queued_batches(connection) == 1
    assert match_query(library, library.snapshot, "quokka")[0].tolist() == [False, True]


def test_source_removal_erases_text_and_keeps_shared_messages(library, tmp_path):
    exclusive_message = build_message(
        "Zanzibar plans", "The quokka arrives on Tuesday.", "xylo@secretplace.example"
    )
    populate_library(library, 30, 12)
    import_paths(library, [write_mbox(tmp_path / "Oldlaptop", [generate_message(0), exclusive_message])])
    labelling.set_labels(library, [31], Label.HAM)
    train_and_save(library)
    expected_labels = {
        message_id: label for message_id, label in get_labels_by_id(library).items() if message_id != 31
    }
    assert source_removal.preview_removal(library, 2) == source_removal.RemovalPreview(
        message_count=1, spam_count=0, ham_count=1, accepted_count=0
    )

    source_removal.remove_source(library, 2, Progress())
    for file in tmp_path.glob("test.nbdesk*"):
        data = file.read_bytes().lower()
        assert not [word for word in (b"anzibar", b"uokka", b"secretplace", b"oldlaptop") if word in data]
    assert get_labels_by_id(library) == expected_labels
    assert len(train_and_save(library).scores) == 30
    assert match_query(library, library.snapshot, "offer")[0].sum() == 10
    assert [change.batch.message_count for change in history.list_changes(library)] == [8, 4]
    import_raw_messages(library, [exclusive_message], "again")
    assert library.snapshot.ids[-1] == 32
    with closing(sqlite3.connect(library.path)) as connection:
        assert connection.execute("SELECT count(*) FROM originals").fetchone() == (31,)
