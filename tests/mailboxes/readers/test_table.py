"""Tests of CSV and TSV dialects, label columns and the table preview."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.file_walk import walk_files
from nbdesk.mailboxes.folders.folder_paths import infer_folder_label
from nbdesk.mailboxes.readers.dispatch import ColumnMapping, TablePreview, preview_table
from nbdesk.mailboxes.readers.tables.row_parsing import parse_rows
from tests.mailboxes.reading import build_message, filter_messages, write_and_read, write_files

EXPECTED_ROWS = [("spam", "Win a café, now"), ("ham", "See you at noon")]


def read_labels_and_texts(directory, content, name="a.csv", **options):
    raw_messages = filter_messages(write_and_read(directory, name, content, **options))
    return [
        (infer_folder_label(raw_message.folder), parse_message(raw_message.raw).text)
        for raw_message in raw_messages
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "table",
    [
        'label,text\nspam,"Win a café, now"\nham,See you at noon\n',
        "Text;Class\r\nWin a café, now;SPAM\r\n;\r\n\r\nSee you at noon; Ham \r\n",
        "sep=;\nMessage;Spam\nWin a café, now;1,0\nSee you at noon;0,0",
        'My mail,,\n,,\nid,is_ham,body\n7,0,"Win a café, now"\n8,1,See you at noon\n',
        "spam\tWin a café, now\rham\tSee you at noon\r",
        '1,"Win a café, now"\n0,See you at noon\n',
        "v1,v2,,\nspam,Win a café, now,\nham,See you at noon,,\n",
        'Art,Inhalt\nspam,"Win a café, now"\nham,See you at noon\n',
        "email|verdict|text|label\na@b|ham|Win a café, now|TRUE\nc@d|spam|See you at noon|FALSE\n",
    ],
)
def test_common_dialects_and_encodings(tmp_path, table, encoding):
    assert read_labels_and_texts(tmp_path, table.encode(encoding)) == EXPECTED_ROWS


def test_unbalanced_quotes_in_extensionless_tsv(tmp_path):
    texts = ['"Unclosed quote', 'and one at the end"', '"Yes" he said', '"never closed', "last one"]
    content = "".join(f"ham\t{text}\n" for text in texts).encode()
    assert read_labels_and_texts(tmp_path, content, "Collection") == [("ham", text) for text in texts]


@pytest.mark.parametrize(
    "table", ["text,read\nSee you,1\nThanks,0\n", "text,label\nSee you,1\nThanks,2\nOk,0\n"]
)
def test_unrelated_numeric_columns_are_not_labels(tmp_path, table):
    assert {label for label, _ in read_labels_and_texts(tmp_path, table.encode(), "spam.csv")} == {None}


def test_subjects_row_numbers_and_blank_rows(tmp_path):
    content = b'subject,text\n"Hi\nBcc: x",To: you\n,\n,"Subject: Own\nBody"\n'
    results = write_and_read(tmp_path, "a.csv", content)
    assert [
        (raw_message.position, parse_message(raw_message.raw).subject, parse_message(raw_message.raw).text)
        for raw_message in results
    ] == [
        ("row 2", "Hi Bcc: x", "To: you"),
        ("row 4", "Own", "Body"),
    ]


def test_preview_shows_detected_columns_and_override_applies(tmp_path):
    content = b"a,b,label\nshort,the longer one,spam\n"
    [table_file, message_file, prose_file] = walk_files(
        write_files(tmp_path, {"a.csv": content, "b.eml": build_message(), "c.txt": b"Ham, eggs\nand so"})
    )
    expected = TablePreview(
        ["a", "b", "label"], [["short", "the longer one", "spam"]], ColumnMapping(1, 2, None, True)
    )
    assert (preview_table(table_file), preview_table(message_file), preview_table(prose_file)) == (
        expected,
        None,
        None,
    )
    assert read_labels_and_texts(tmp_path, content, columns=ColumnMapping(0, None, None, True)) == [
        (None, "short")
    ]


@given(st.lists(st.lists(st.text('a,;"\n\r', max_size=6), min_size=2, max_size=4)), st.sampled_from(",;"))
def test_well_formed_csv_round_trips(table, delimiter):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter).writerows(table)
    assert list(parse_rows(io.StringIO(text.getvalue(), newline=""), delimiter)) == table
