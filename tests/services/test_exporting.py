"""Tests of mailbox and table exports."""

import csv
import json

import pytest

from nbdesk.core.errors import UserError
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.library.library import Library
from nbdesk.services.export import exporting
from nbdesk.services.importing.file_import import import_paths
from nbdesk.services.reading.message_loading import load_message
from tests.support.mail_builders import build_message, import_raw_messages, populate_library, train_and_save


def read_raw_messages(library: Library):
    return sorted(load_message(library, int(message_id)).raw for message_id in library.snapshot.ids)


def export_all(library, export_format, output_path, progress=None, **options):
    snapshot = train_and_save(library)
    return exporting.export_messages(
        library, snapshot, snapshot.ids, export_format, output_path, progress or Progress(), **options
    )


@pytest.mark.parametrize("export_format", ["mbox", "maildir", "eml"])
def test_export_round_trip_preserves_bytes(library, tmp_path, export_format):
    import_raw_messages(
        populate_library(library, 20), [build_message("../../etc/passwd", "Hello.\n\n>From here on.")], "odd"
    )
    assert export_all(library, export_format, tmp_path / "out") == 21
    with Library(tmp_path / "second.nbdesk") as second_library:
        import_paths(second_library, [tmp_path / "out"])
        assert read_raw_messages(second_library) == read_raw_messages(library)


def test_spam_mailbox_contains_only_labelled_spam(library, tmp_path):
    snapshot = train_and_save(populate_library(library, 60, 30))
    assert exporting.export_sorted(library, snapshot, snapshot.ids, "mbox", tmp_path / "out", Progress()) == (
        50,
        10,
    )
    assert (tmp_path / "out" / "spam.mbox").read_text().count("Subject: Offer") == 10
    assert (tmp_path / "out" / "clean.mbox").read_text().count("Subject: Offer") == 10


def test_table_export_has_labels_and_escapes_csv_formulas(library, tmp_path):
    import_raw_messages(populate_library(library, 60, 30), [build_message("=HYPERLINK(1)")], "odd")
    export_all(library, "csv", tmp_path / "out.csv")
    export_all(library, "jsonl", tmp_path / "out.jsonl")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [rows[0][name] for name in ("label", "origin", "verdict")] == ["spam", "person", "spam"]
    assert float(rows[0]["probability"]) == records[0]["probability"] > 0.9
    assert (rows[-1]["subject"], records[-1]["subject"]) == ("'=HYPERLINK(1)", "=HYPERLINK(1)")


def test_large_table_pairs_each_row_with_its_body(library, tmp_path):
    import_raw_messages(library, (build_message(f"Subject {index}", f"Text {index}") for index in range(900)))
    snapshot, output_path = library.snapshot, tmp_path / "out.jsonl"
    assert (
        exporting.export_messages(library, snapshot, snapshot.ids[::-1], "jsonl", output_path, Progress())
        == 900
    )
    lines = [json.loads(line) for line in output_path.read_text().splitlines()]
    assert [(line["subject"], line["text"]) for line in lines] == [
        (f"Subject {index}", f"Text {index}") for index in reversed(range(900))
    ]


def test_export_does_not_overwrite_protected_paths(library, tmp_path):
    populate_library(library, 3)
    (tmp_path / "taken").write_text("mine")
    for output_path, replace, reason in [
        (tmp_path / "taken", False, "already exists"),
        (library.path, True, "the library itself"),
        (tmp_path / "mail.mbox", True, "is a source"),
    ]:
        initial_inode = output_path.stat().st_ino
        with pytest.raises(UserError, match=reason):
            export_all(library, "mbox", output_path, replace=replace)
        assert output_path.stat().st_ino == initial_inode


def test_cancelled_export_leaves_no_files(library, tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(CancelledError):
        export_all(
            populate_library(library, 5), "mbox", tmp_path / "out" / "all.mbox", Progress(is_cancelled=True)
        )
    assert not list((tmp_path / "out").iterdir())


def test_message_with_git_patch_timestamp_round_trips(library, tmp_path):
    import_raw_messages(
        library, [build_message("Before"), build_message("That second", date="17 Sep 2001 00:00:00 +0000")]
    )
    export_all(library, "mbox", tmp_path / "out")
    assert import_paths(library, [tmp_path / "out"]).summary.duplicates == 2
