"""Tests that re-importing a table with another date order adds no duplicates and keeps its labels."""

import os
import subprocess

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import labelling
from nbdesk.services.reading.message_records import iter_records
from tests.cli.command import build_command_line, run_nbdesk, run_nbdesk_json
from tests.support.mail_builders import get_labels_by_id
from tests.support.sync_helpers import sync_all_sources

AMBIGUOUS_TABLE = "Date,Subject,Body\n03/04/2024,Keys,Under the mat\n"


def write_table(path, text):
    """Write `text` to `path` with an old modification time, so that a sync pass does not wait for it."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")
    os.utime(path, (len(text), len(text)))
    return path


def read_fields(library, *fields):
    snapshot = library.refresh_snapshot()
    return [
        tuple(record[name] for name in fields) for record in iter_records(library, snapshot, snapshot.ids)
    ]


def read_dates_and_labels(library):
    return [(date and date[:10], label) for date, label in read_fields(library, "date", "label")]


def test_row_with_more_columns_does_not_supersede_message(library, tmp_path):
    import_paths(library, [write_table(tmp_path / "a.csv", "text\nUnder the mat\n")])
    import_paths(library, [write_table(tmp_path / "b.csv", "Von,Text\nann@example.org,Under the mat\n")])
    assert read_fields(library, "sender") == [("",), ("ann@example.org",)]


def test_date_order_redates_rows_from_any_source(library, tmp_path):
    path = write_table(tmp_path / "mail" / "a.csv", AMBIGUOUS_TABLE)
    import_paths(library, [path])
    labelling.set_labels(library, [1], Label.HAM)
    assert read_dates_and_labels(library) == [(None, "ham")]
    import_paths(library, [path], ImportOptions(date_orders={str(path): "month-first"}))
    import_paths(library, [path.parent])
    assert read_dates_and_labels(library) == [("2024-03-04", "ham")]
    import_paths(library, [path.parent], ImportOptions(date_orders={str(path.parent): "day-first"}))
    assert not import_paths(library, [path]).summary.failed
    assert read_dates_and_labels(library) == [("2024-04-03", "ham")]


def test_watched_table_keeps_inferred_date_order(library, tmp_path):
    path = write_table(tmp_path / "a.csv", AMBIGUOUS_TABLE)
    import_paths(library, [path], ImportOptions("spam", watch=True))
    for content in (AMBIGUOUS_TABLE + "27/03/2024,Tea,At four\n", AMBIGUOUS_TABLE):
        write_table(path, content)
        sync_all_sources(library)
        assert read_dates_and_labels(library) == [("2024-04-03", "spam"), ("2024-03-27", None)]


def test_sync_applies_saved_date_order_to_new_rows(library, tmp_path):
    path = write_table(tmp_path / "a.csv", AMBIGUOUS_TABLE)
    import_paths(library, [path], ImportOptions(watch=True, date_orders={str(path): "day-first"}))
    write_table(path, AMBIGUOUS_TABLE + "05/04/2024,Tea,At four\n")
    sync_all_sources(library)
    assert read_dates_and_labels(library) == [("2024-04-03", None), ("2024-04-05", None)]


@pytest.mark.parametrize("name", ["a.csv", "b.csv"])
def test_row_with_swapped_day_and_month_is_distinct(library, tmp_path, name):
    options = ImportOptions(
        date_orders={str(tmp_path / file_name): "day-first" for file_name in ("a.csv", "b.csv")}
    )
    import_paths(library, [write_table(tmp_path / "a.csv", AMBIGUOUS_TABLE)], options)
    labelling.set_labels(library, [1], Label.SPAM)
    swapped_table = AMBIGUOUS_TABLE.replace("03/04", "04/03") + AMBIGUOUS_TABLE.partition("\n")[2] * (
        name == "a.csv"
    )
    import_paths(library, [write_table(tmp_path / name, swapped_table)], options)
    assert read_dates_and_labels(library) == [("2024-04-03", "spam"), ("2024-03-04", None)]
    assert get_labels_by_id(library) == {1: (Label.SPAM, LabelOrigin.PERSON)}


def test_import_command_reports_ambiguous_date_and_accepts_order(tmp_path):
    library_path, path = tmp_path / "a.nbdesk", write_table(tmp_path / "a.csv", AMBIGUOUS_TABLE)
    process = subprocess.run(
        build_command_line(library_path, "import", path), capture_output=True, text=True, check=True
    )
    assert all(
        part in process.stderr for part in ("row 2", "03/04/2024", "3 April 2024", "--dates day-first")
    )
    assert "0 failed" in run_nbdesk(library_path, "import", path, "--dates", "day-first")
    assert [record["date"][:10] for record in run_nbdesk_json(library_path, "list")] == ["2024-04-03"]
