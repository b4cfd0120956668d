"""The directory walk, format detection, .emlx files and folder counts."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nbdesk.mail.parser import extract_attachment, parse_message
from nbdesk.mailboxes.file_walk import walk_files
from nbdesk.mailboxes.folder_counts import count_folder_messages
from nbdesk.mailboxes.readers.dispatch import read_mail_file
from tests.mailboxes.reading import (
    MBOX_SEPARATOR,
    build_mbox,
    build_message,
    filter_issues,
    filter_messages,
    get_folder_by_subject,
    read_items,
    write_and_read,
    write_files,
)

PLIST = b'<?xml version="1.0"?>\n<plist version="1.0"><dict/></plist>\n'
APPLE_DATA_DIRECTORY = "V10/Junk.mbox/0A1B2C3D-0000-1111-2222-333344445555/Data/1"


def build_emlx(raw, byte_count=None):
    return b"%-10d\n%s%s" % (byte_count or len(raw), raw, PLIST)


def test_folder_names_match_mail_client(tmp_path):
    files = {
        "Maildir/cur/1700000000.a.host:2,S": build_message("maildir"),
        "Maildir/.Work.Caf&AOk-/new/1700000001.b.host": MBOX_SEPARATOR + build_message("plus"),
        "mh/inbox/12": MBOX_SEPARATOR + build_message("mh"),
        "Local/Inbox": build_mbox(build_message("one only")),
        "Local/Inbox.sbd/2019": build_mbox(build_message("year"), build_message("year too")),
        "Export/Sent.mbox/mbox": build_mbox(build_message("exported")),
        f"{APPLE_DATA_DIRECTORY}/Messages/7.emlx": build_emlx(build_message("apple")),
    }
    assert get_folder_by_subject(read_items(write_files(tmp_path / "Mail", files))) == {
        "maildir": "Mail/Maildir",
        "plus": "Mail/Maildir/Work/Café",
        "mh": "Mail/mh/inbox",
        "one only": "Mail/Local/Inbox",
        "year": "Mail/Local/Inbox/2019",
        "year too": "Mail/Local/Inbox/2019",
        "exported": "Mail/Export/Sent",
        "apple": "Mail/V10/Junk",
    }


def test_root_folder_is_named_after_root_path(tmp_path):
    write_files(
        tmp_path,
        {
            "Junk.mbox": build_mbox(build_message()),
            ".Spam/cur/1": build_message(),
            "Sent.mbox/mbox": build_mbox(build_message()),
        },
    )
    roots = ["Junk.mbox", ".Spam/cur", "Sent.mbox/mbox"]
    assert [read_items(tmp_path / root)[0].folder for root in roots] == ["Junk", "Spam", "Sent"]


def test_non_mail_files_are_skipped_and_reported(tmp_path):
    names = [
        "Inbox.msf",
        "dovecot-uidlist",
        ".DS_Store",
        "__MACOSX/._a.eml",
        "Info.plist",
        "prefs.js",
        "a.json",
    ]
    names += ["README", "LICENSE.txt", "Summary.txt", "index", "archive_browser.html", ".mh_sequences"]
    names += ["Attachments/7/2/note.txt", "my.nbdesk", "Takeout/Keep/note.txt", "book.xlsx"]
    files = dict.fromkeys(names, b"Some words that are not mail.\n")
    files |= {
        "tmp/half": build_message(),
        "cur/whole": build_message(),
        "photo": bytes(range(256)),
        "empty": b"",
        "a.txt": b"Hi",
    }
    results = read_items(write_files(tmp_path, files))
    assert [item.raw for item in filter_messages(results)] == [b"Hi", build_message()]
    assert [item.is_failure for item in filter_issues(results)] == [False] * (len(files) - 2)


def test_format_is_detected_by_content(tmp_path):
    write_files(
        tmp_path,
        {
            "a.txt": build_mbox(build_message("a"), build_message("b")),
            "c.mbox": build_message("c"),
            "d.msg": build_message("d"),
            "index": build_message("e"),
        },
    )
    assert list(get_folder_by_subject(read_items(tmp_path))) == list("abcde")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_loops_pipes_and_broken_links_are_reported(tmp_path):
    write_files(tmp_path, {"a/1.eml": build_message()})
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "broken").symlink_to(tmp_path / "gone")
    os.mkfifo(tmp_path / "pipe")
    results = read_items(tmp_path)
    assert (len(filter_messages(results)), [item.is_failure for item in filter_issues(results)]) == (
        1,
        [False] * 3,
    )


def test_deleted_or_missing_file_is_a_failure(tmp_path):
    [file] = walk_files(write_files(tmp_path, {"a.eml": build_message()}))
    (tmp_path / "a.eml").unlink()
    assert [item.is_failure for item in [*read_mail_file(file), *read_items(tmp_path / "a.eml")]] == [
        True,
        True,
    ]


@pytest.mark.parametrize("byte_count", [None, 20, 9999])
def test_emlx_reader_strips_byte_count_and_plist(tmp_path, byte_count):
    assert [
        item.raw
        for item in write_and_read(tmp_path, "7.partial.emlx", build_emlx(build_message(), byte_count))
    ] == [build_message()]


def test_partial_emlx_attachment_is_restored(tmp_path):
    raw = (
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHi\n--b\nContent-Type: image/png; name=a.png\n"
        b"X-Apple-Content-Length: 8\nContent-Transfer-Encoding: base64\n\n\n--b--\n"
    )
    write_files(tmp_path, {"Messages/7.partial.emlx": build_emlx(raw), "Attachments/7/2/a.png": b"\x89PNG"})
    [message] = filter_messages(read_items(tmp_path))
    assert (parse_message(message.raw).text, extract_attachment(message.raw, 0)) == ("Hi", b"\x89PNG")


def test_folder_counts_are_correct_and_cancellable(tmp_path):
    table = b"label,text\nspam,Win a prize\nham,See you\nham,Thanks\n"
    files = list(
        walk_files(
            write_files(
                tmp_path / "m",
                {
                    "Junk": build_mbox(build_message(), build_message()),
                    "a.eml": build_message(),
                    "t.csv": table,
                },
            )
        )
    )
    counts = {}
    for folder, increment in count_folder_messages(files, {}, lambda: False):
        counts[folder.name] = counts.get(folder.name, 0) + increment
    assert counts == {"m/Junk": 2, "m": 1, "m/t.csv/spam": 1, "m/t.csv/ham": 2}
    assert list(count_folder_messages(files, {}, lambda: True)) == []


FILE_SIGNATURES = [
    b"",
    b"PK\x03\x04",
    b"\x1f\x8b\x08",
    b"!BDN",
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    MBOX_SEPARATOR,
    b'a,"b\n',
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["a", "a.csv", "a.emlx", "a.msg"]), st.sampled_from(FILE_SIGNATURES), st.binary())
def test_any_file_yields_at_least_one_item(tmp_path, name, signature, payload):
    assert write_and_read(tmp_path, name, signature + payload)
