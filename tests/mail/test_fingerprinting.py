"""Tests of message fingerprints for deduplication."""

import pytest

from nbdesk.mail.fingerprinting import compute_fingerprint
from tests.mailboxes.reading import MBOX_SEPARATOR, build_message

ORIGINAL = build_message(body="Hello\nFrom here on\nStatus: fine\n", extra="Message-ID: <1@example.org>\n")


@pytest.mark.parametrize(
    "variant",
    [
        ORIGINAL.replace(b"\n", b"\r\n"),
        ORIGINAL + b"\n\n",
        ORIGINAL.rstrip(),
        b"\xef\xbb\xbf" + ORIGINAL,
        MBOX_SEPARATOR + ORIGINAL.replace(b"\nFrom here", b"\n>From here"),
        b"X-GM-THRID: 1\nX-Gmail-Labels: Inbox,\n Work\n" + ORIGINAL,
        b"X-Mozilla-Status: 0001\nX-Mozilla-Keys:   \n" + ORIGINAL,
        ORIGINAL.replace(b"\n\n", b"\nStatus: RO\nx-uid: 7\nContent-Length: 3\n\n", 1),
    ],
)
def test_fingerprint_ignores_line_endings_and_mailbox_headers(variant):
    assert compute_fingerprint(variant) == compute_fingerprint(ORIGINAL)
    assert len(compute_fingerprint(variant)) == 16


@pytest.mark.parametrize(("old", "new"), [(b"here on", b"here in"), (b"fine", b"bad"), (b"Ann", b"Bob")])
def test_fingerprint_differs_for_other_content_with_same_message_id(old, new):
    assert compute_fingerprint(ORIGINAL.replace(old, new)) != compute_fingerprint(ORIGINAL)


def test_fingerprint_includes_status_line_of_text_file():
    assert compute_fingerprint(b"Subject: job\nStatus: done\n") != compute_fingerprint(
        b"Subject: job\nStatus: failed\n"
    )
