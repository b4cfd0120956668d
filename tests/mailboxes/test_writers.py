"""Export writers: round trips, atomicity, file names and tables."""

import csv
import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nbdesk.core.errors import UserError
from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.folders.folder_paths import infer_folder_label
from nbdesk.mailboxes.writers import mailbox_writers
from nbdesk.mailboxes.writers.mailbox_writers import (
    ExportMessage,
    sanitize_file_name,
    write_atomically,
    write_mailbox,
    write_table,
)
from tests.mailboxes.reading import MBOX_SEPARATOR, build_message, read_items, write_files

MAIL_FORMATS = ["mbox", "maildir", "eml"]
BODY_LINES = [
    MBOX_SEPARATOR,
    b"From nbdesk Thu Jan  1 00:00:00 1970\n",
    b">From a\n",
    b"From: b@example.org\n",
    b"\n",
    b"\r\n",
]
MESSAGE_PREFIXES = [
    build_message(),
    build_message().replace(b"\n", b"\r\n"),
    b"Subject: text\n",
    b"Plain words",
    b"From the desk\nof Ann\n",
]
MESSAGE_PREFIXES += [
    build_message(extra=f"{header}\n") for header in ("Content-Length: 18", "X-Mozilla-Status: 0009")
]
MESSAGES = st.builds(
    lambda start, lines: start + b"".join(lines),
    st.sampled_from(MESSAGE_PREFIXES),
    st.lists(st.sampled_from(BODY_LINES) | st.text("abé \n").map(str.encode), max_size=6),
)
EDGE_CASE_MESSAGES = [
    build_message("a", MBOX_SEPARATOR.decode() + "From: x@y\n"),
    build_message("b", "no end"),
    build_message("c").replace(b"\n", b"\r\n"),
]
# The first Content-Length reaches exactly to the end of the second message.
OVERLAPPING_LENGTH_MESSAGES = [
    build_message("a", "x\n", f"Content-Length: {2 + 1 + 37 + len(build_message())}\n"),
    build_message(),
    build_message("c"),
]


def build_export_messages(messages):
    return [ExportMessage(number, raw, "../Re: a/b", None) for number, raw in enumerate(messages, 1)]


@pytest.mark.parametrize("mail_format", MAIL_FORMATS)
@given(messages=st.lists(MESSAGES, min_size=1, max_size=4))
@example(messages=OVERLAPPING_LENGTH_MESSAGES)
def test_export_import_round_trip(mail_format, messages):
    with tempfile.TemporaryDirectory() as root:
        assert write_mailbox(mail_format, Path(root, "out"), build_export_messages(messages)) == len(messages)
        reimported = [item.raw for item in read_items(Path(root, "out"))]
    assert [compute_fingerprint(raw) for raw in reimported] == [compute_fingerprint(raw) for raw in messages]
    if mail_format == "mbox":
        messages = [
            raw.replace(b"Status: 0009", b"Status: 0001").removesuffix(b"\n") + b"\n" for raw in messages
        ]
    for expected, actual in zip(messages, reimported, strict=True):
        if mail_format == "maildir" and b"Ann <" not in expected:  # A blank line is added before the body.
            assert actual.replace(b"\n", b"") == expected.replace(b"\n", b"")
        else:
            assert actual == expected


@pytest.mark.skipif(not shutil.which("bogofilter"), reason="needs bogofilter")
@pytest.mark.parametrize("mail_format", ["mbox", "maildir"])
def test_bogofilter_reads_all_exported_messages(tmp_path, mail_format):
    write_mailbox(mail_format, tmp_path / "out", build_export_messages(EDGE_CASE_MESSAGES))
    command = ["bogofilter", "-C", "-d", tmp_path, "-s", "-v", "-M", "-B", tmp_path / "out"]
    assert "3 messages" in subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.skipif(not shutil.which("mu"), reason="needs mu")
def test_mu_indexes_all_exported_messages(tmp_path):
    write_mailbox(
        "maildir",
        tmp_path / "out",
        build_export_messages([*EDGE_CASE_MESSAGES, b"Subject: d\nbody", b"only some words"]),
    )
    for command in (["init", f"--maildir={tmp_path / 'out'}"], ["index"], ["find", "", "--fields=s"]):
        process = subprocess.run(
            ["mu", *command, f"--muhome={tmp_path / 'mu'}"], capture_output=True, check=True
        )
    assert sorted(process.stdout.splitlines()) == [b"", b"a", b"b", b"c", b"d"]


def test_overwrite_requires_replace_and_excludes_non_empty_directory(tmp_path):
    write_files(tmp_path, {"file": b"mine", "folder/file": b"mine"})
    for name, replace in [("file", False), ("folder", False), ("folder", True), ("missing/out", False)]:
        with pytest.raises(UserError, match=name.partition("/")[0]):
            write_mailbox("mbox", tmp_path / name, build_export_messages([build_message()]), replace)
    assert (tmp_path / "file").read_bytes() == (tmp_path / "folder/file").read_bytes() == b"mine"
    write_mailbox("mbox", tmp_path / "file", build_export_messages([build_message()]), replace=True)
    assert build_message() in (tmp_path / "file").read_bytes()


@pytest.mark.parametrize("mail_format", MAIL_FORMATS)
def test_failed_export_leaves_destination_unchanged(tmp_path, mail_format):
    def yield_then_raise_enospc():
        yield from build_export_messages([build_message()])
        raise OSError(errno.ENOSPC, "No space left on device")

    write_files(tmp_path, {"out": b"mine"})
    with pytest.raises(UserError, match="Free some space"):
        write_mailbox(mail_format, tmp_path / "out", yield_then_raise_enospc(), replace=True)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("out", b"mine")]


@pytest.mark.skipif(os.name == "nt", reason="needs Unix permissions")
def test_output_has_owner_only_permissions(tmp_path):
    with write_atomically(tmp_path / "out") as staging_path:
        staging_path.write_bytes(b"secret")
        assert not (tmp_path / "out").exists()
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_killed_export_leaves_visible_staging_directory_until_next_export(tmp_path):
    script = f"""
import pathlib, sys
from {write_atomically.__module__} import {write_atomically.__name__}
with {write_atomically.__name__}(pathlib.Path(sys.argv[1])) as staging_path:
    staging_path.write_text("secret")
    print(flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "killed"], **pipes) as process:
        process.stdout.readline()
        write_mailbox("mbox", tmp_path / "meanwhile", [])
        process.kill()
    (leftover,) = tmp_path.glob("*/draft")
    assert leftover.read_text() == "secret" and leftover.parent.name.startswith("nbdesk-unfinished")
    write_files(tmp_path, {".nbdesk-abcd_123.part/draft": b"older", "nbdesk-unfinished-notes/draft": b"mine"})
    write_mailbox("mbox", tmp_path / "next", [])
    assert {path.name for path in tmp_path.iterdir()} == {"meanwhile", "next", "nbdesk-unfinished-notes"}


@given(st.text() | st.sampled_from(["../../x", "C:\\x", "nul.txt", ".", "\x1b[2J", "é" * 300 + ".pdf"]))
def test_sanitized_file_name_is_safe(text):
    name = sanitize_file_name(text)
    assert 0 < len(name.encode()) < 130
    assert not set(name) & set("/\\:\0\x1b\n")
    assert not name.startswith((".", "nul."))
    assert name.endswith(".pdf") or not text.endswith("é.pdf")


def test_table_export_escapes_formulas_and_round_trips(tmp_path):
    fields = ["id", "source", "sender", "subject", "date", "label", "origin", "verdict", "score", "text"]
    shared_fields = {
        "sender": "a@b.example",
        "date": "2001-09-09T01:46:40+00:00",
        "verdict": "spam",
        "score": -1.5,
    }
    rows = [
        {"id": 1, "subject": "=1+1", "label": "ham", "text": "-5 degrees\ntoday", **shared_fields},
        {"id": 2, "subject": "@Zoë", "label": None, "text": "'=quoted", **shared_fields},
    ]
    assert write_table("csv", tmp_path / "a.csv", fields, rows) == 2
    cells = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines(keepends=True)))
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")
    assert [(row["subject"], row["score"]) for row in cells] == [("'=1+1", "-1.5"), ("'@Zoë", "-1.5")]
    reimported = [
        (infer_folder_label(item.folder), parse_message(item.raw)) for item in read_items(tmp_path / "a.csv")
    ]
    assert [
        (label, message.subject, message.text, message.sender_address, message.date)
        for label, message in reimported
    ] == [(row["label"], row["subject"], row["text"], "a@b.example", 10**9) for row in rows]
    write_table("jsonl", tmp_path / "a.jsonl", ["subject", "label"], rows)
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[1]) == {
        "subject": "@Zoë",
        "label": None,
    }


@pytest.mark.parametrize(
    "text",
    ["a" * 32_767, "=" * 32_767, "😀" * 20_000, "'-" * 40_000, 'Zoë said, "so"\n' * 20_000 + "end"],
    ids=["just fits", "formulas", "wide characters", "apostrophes", "lines"],
)
@pytest.mark.parametrize("position", [0, 3])
def test_long_text_is_split_at_excel_cell_limit_and_round_trips(tmp_path, text, position):
    texts = ["A short one."] * 3
    texts.insert(position, text)
    rows = [{"subject": "Hi", "label": "ham", "text": row_text} for row_text in texts]
    write_table("csv", tmp_path / "a.csv", ["subject", "label", "text"], rows)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.reader(file))
    assert [len(row) for row in table] == [len(table[0])] * 5
    for cell in (cell for row in table for cell in row):
        assert len(cell.encode("utf-16-le")) <= 2 * 32_767 and not cell.startswith(("=", "-"))
    reimported = [
        (infer_folder_label(item.folder), item.raw.partition(b"\n\n")[2])
        for item in read_items(tmp_path / "a.csv")
    ]
    assert reimported == [("ham", f"{row_text}\n".encode()) for row_text in texts]


@pytest.mark.parametrize("error_number", [None, errno.ENOTSUP, errno.EIO])
def test_macos_export_is_renamed_after_one_full_fsync(tmp_path, monkeypatch, error_number):
    destination, calls = tmp_path / "out", []

    def fake_fcntl(_, request):
        calls.append((request, destination.exists()))
        if error_number:
            raise OSError(error_number, os.strerror(error_number))

    write_mailbox("eml", tmp_path / "first", [])  # Run lazy imports with the real fcntl.
    monkeypatch.setattr(mailbox_writers, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fake_fcntl, F_FULLFSYNC=51))
    messages = [ExportMessage(number, b"Subject: a\n\nb\n", "a", None) for number in range(3)]
    if error_number == errno.EIO:
        with pytest.raises(UserError, match="Could not write"):
            write_mailbox("eml", destination, messages)
    else:
        write_mailbox("eml", destination, messages)
    assert calls == [(51, False)] and destination.exists() == (error_number != errno.EIO)
