"""Corrupt input is reported as corruption, and an internal error as a bug."""

import gzip
import io
import random
import tarfile
import zipfile

import pytest

from nbdesk.core import crash_log
from nbdesk.mail.limits import CORRUPT_REASON
from nbdesk.mail.mime import transfer_encoding
from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.readers import gmail
from tests.mailboxes.reading import build_mbox, build_message, filter_issues, write_and_read

MAILBOX = build_mbox(build_message("One"), build_message("Two"))


def wrap_in_zip(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("Inbox"), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def wrap_in_tar(content):
    buffer, info = io.BytesIO(), tarfile.TarInfo("Inbox")
    info.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()[:1024]


def wrap_in_gzip(content):
    return gzip.compress(content, mtime=0)


def create_failing_stub(error_type):
    def raise_error(*_):
        raise error_type

    return raise_error


@pytest.mark.parametrize("error_type", [TypeError, KeyError, ValueError])
def test_parser_bug_propagates(monkeypatch, error_type):
    monkeypatch.setattr(transfer_encoding, "decode_body", create_failing_stub(error_type))
    with pytest.raises(error_type):
        parse_message(build_message(extra="Content-Transfer-Encoding: 7bit\n"))


@pytest.mark.parametrize("build_container", [bytes, wrap_in_zip, wrap_in_tar, wrap_in_gzip])
def test_reader_bug_is_logged_and_reported(tmp_path, monkeypatch, build_container):
    monkeypatch.setattr(gmail, "find_subfolder", create_failing_stub(IndexError))
    issue = filter_issues(
        write_and_read(
            tmp_path, "mail", build_container(build_mbox(build_message(extra="X-Gmail-Labels: Inbox\n")))
        )
    )[0]
    assert issue.is_failure and "A bug in nbdesk (IndexError)" in issue.reason
    assert "IndexError" in crash_log.get_crash_log_path().read_text()


@pytest.mark.parametrize("build_container", [wrap_in_zip, wrap_in_tar, wrap_in_gzip])
def test_corruption_is_not_reported_as_bug(tmp_path, build_container):
    rng, reasons = random.Random(1), set()
    for _ in range(200):
        content = bytearray(build_container(MAILBOX))
        content[rng.randrange(len(content))] = rng.randrange(256)
        reasons |= {issue.reason for issue in filter_issues(write_and_read(tmp_path, "mail", content))}
    assert CORRUPT_REASON in reasons and not crash_log.get_crash_log_path().exists()
