"""Inputs at and beyond the size limits, each read in a process with memory and CPU time limits."""

import base64
import gzip
import subprocess
import sys

import pytest

from nbdesk.mail.limits import MB
from tests.benchmarks.message_cost import repeat_numbered
from tests.mailboxes.reading import MBOX_SEPARATOR, build_mbox, build_message, build_zip

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

CHILD_SCRIPT = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
runpy.run_module("tests.mailboxes.print_subjects", run_name="__main__")
"""
HTML_HEADERS = b"Subject: big\nContent-Type: text/html\n\n"
FORWARD_HEADERS = b"Content-Type: message/rfc822\n\n"
MULTIPART_HEADERS = b"Subject: big\nContent-Type: multipart/mixed; boundary=b\n\n"


def build_nested_parts(depth):
    return b"".join(
        b"Content-Type: multipart/mixed; boundary=%d.\n\n--%d.\n" % (level, level) for level in range(depth)
    )


def build_nested_archives():
    content = build_message()
    for _ in range(12):
        content = build_zip({"a.zip": content})
    return content


def build_mbox_with_oversized_message():
    lines = gzip.compress((b"x" * 63 + b"\n") * (MB // 64), 1)
    return (
        gzip.compress(MBOX_SEPARATOR + build_message())
        + lines * 160
        + gzip.compress(build_mbox(build_message("next")))
    )


def build_gzip_bomb():
    return gzip.compress(MBOX_SEPARATOR + build_message()) + gzip.compress(b"x" * 10 * MB) * 500


CASES = {
    "large html": (
        lambda: (
            HTML_HEADERS
            + b"<table>"
            + b"<tr><td><font size=2>Some <b>words</b> in a row of a report" * 350_000
        ),
        "read big",
    ),
    "large attachment": (
        lambda: (
            MULTIPART_HEADERS
            + b"--b\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\n"
            + base64.encodebytes(bytes(57)) * (50 * MB // 57)
        ),
        "read big",
    ),
    "message size": (build_mbox_with_oversized_message, "limit of 150 MB.\nread next"),
    "header size": (lambda: build_message(extra="Received: by a\n" * MB), "headers are larger"),
    "mime depth": (lambda: build_nested_parts(150), "nested deeper"),
    "great mime depth": (lambda: build_nested_parts(15_000), "nested deeper"),
    "forwarded depth": (lambda: FORWARD_HEADERS * 5000, "nested deeper"),
    "large forward": (lambda: b"Subject: big\n" + FORWARD_HEADERS * 90 + b"x" * 20 * MB, "read big"),
    "mime parts": (lambda: MULTIPART_HEADERS + b"--b\n\nx\n" * MB, "20,000 parts"),
    "html depth": (lambda: HTML_HEADERS + b"<div>" * MB, "read big"),
    "html depth behind end tags": (
        lambda: HTML_HEADERS + b"<div><object></div></object>" * 300_000,
        "read big",
    ),
    "html attributes": (lambda: HTML_HEADERS + b"<p" + repeat_numbered(b" a%d", 200_000) + b">x", "read big"),
    "html copies": (
        lambda: HTML_HEADERS + b"<p>" + repeat_numbered(b"<b id=%d>", 3000) + b"<p>x" * 9000,
        "read big",
    ),
    "archive depth": (build_nested_archives, "Archives are nested deeper"),
    "archive expansion": (build_gzip_bomb, "times its size"),
}


@pytest.mark.parametrize("case", CASES)
def test_input_is_read_within_limits_and_rejected_beyond(tmp_path, case):
    build_content, expected = CASES[case]
    (tmp_path / "item").write_bytes(build_content())
    process = subprocess.run(
        [sys.executable, "-c", CHILD_SCRIPT, tmp_path / "item"], capture_output=True, text=True
    )
    (tmp_path / "item").unlink()
    assert (process.returncode, process.stderr) == (0, "")
    assert expected in process.stdout
