"""Tests of nonstandard sender, date and file name headers, and of the fallbacks for missing headers."""

from datetime import UTC, datetime

import pytest

from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes import fallback_headers
from tests.mail.containers import make_multipart
from tests.mailboxes.reading import build_message, filter_messages, write_and_read

TIMESTAMP = datetime(2015, 3, 17, 15, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("lines", "name", "address"),
    [
        ("From: ann at example.org (Ann Lee)", "Ann Lee", "ann@example.org"),
        ("From: ann.l+x at example.org (=?utf-8?q?Zo=C3=AB?=)", "Zoë", "ann.l+x@example.org"),
        ("From: ann en example.org (Ann)", "Ann", "ann@example.org"),
        ("From: ann at example.org", "", "ann@example.org"),
        ("From: Ann <ann [at] example dot org>", "Ann", "ann@example.org"),
        ("From: Ann <ann-AT-example.org>", "Ann", "ann@example.org"),
        ("From: Ann [mailto:ann@example.org]", "Ann", "ann@example.org"),
        ('From: Ann &lt;<a href="mailto:x">ann&#64;example.org</a>&gt;<br>', "Ann", "ann@example.org"),
        ("From: Ann at bank.example <ann@example.org>", "Ann at bank.example", "ann@example.org"),
        ("From: ann-at-home.net@example.org", "", "ann-at-home.net@example.org"),
        ("From: ann@[192.0.2.1]", "", "ann@[192.0.2.1]"),
        ("From: Ann at home", "Ann at home", ""),
        ("Sender: Ann <ann@example.org>\nReturn-Path: <b@example.org>", "Ann", "ann@example.org"),
        ("From:\nReturn-Path: <ann@example.org>", "", "ann@example.org"),
        ("From: Ann\nReturn-Path: <>\nReply-To: ann@example.org", "Ann", "ann@example.org"),
    ],
)
def test_obfuscated_and_fallback_senders_are_parsed(lines, name, address):
    message = parse_message(f"Message-ID: <1@b>\n{lines}\n\nHi".encode())
    assert (message.sender_name, message.sender_address) == (name, address)


@pytest.mark.parametrize(
    "line",
    [
        "Date: Tue Mar 17 16:00:00 CET 2015",
        "Date: Tue Mar 17 17:00:00 +0200 2015",
        "Date: Tue, 17 Mar 2015 20:30:00 IST",
        "Date: Wed, 18 Mar 2015 04:00:00 nzdt",
        "Date: 17 Mar 2015 17:00 MET DST",
        "Date: 17 Mar 2015 11:00:00 Eastern Daylight Time",
        "Date: 17 Mar 2015 10:00:00 +-0500",
        "Date: 17 Mar 2015 16:00:00 +01:00",
        "Date: Di, 17 Mär 2015 16:00:00 +0100",
        "Date: Dienstag, 17. März 2015 um 16:00 MEZ",
        "Date: mar., 17 mars 2015 16:00:00 +0100",
        "Date: martes, 17 de marzo de 2015 15:00",
        "Date: 17 марта 2015 г., 18:00 MSK",
        "Date: March 17th, 2015 at 3:00 PM",
        "Date: 17-Mar-2015 15:00:00",
        "Date: 2015年3月17日 下午3:00",
        "Date: 17.03.2015 15:00",
        "Date: 3/17/2015 3:00 PM",
        "Delivery-Date: Tue, 17 Mar 2015 15:00:00 +0000",
    ],
)
def test_nonstandard_dates_are_parsed(line):
    assert parse_message(build_message(extra=f"{line}\n")).date == TIMESTAMP


@pytest.mark.parametrize(
    ("name", "month"),
    [("févr.", 2), ("mei", 5), ("juin", 6), ("července", 7), ("août", 8), ("Okt", 10), ("marraskuuta", 11)],
)
def test_localized_month_names_are_parsed(name, month):
    message = parse_message(build_message(extra=f"Date: mar, 3 {name} 2015 00:00:00 +0000\n"))
    assert message.date == datetime(2015, month, 3, tzinfo=UTC).timestamp()


MINIMAL_MESSAGE = b"Subject: Hi\nMIME-Version: 1.0\n\nHello\n"
PLIST = b'<?xml version="1.0"?><plist><dict><key>date-received</key>\n<integer>%d</integer></dict></plist>'


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.mbox", b"From 17@xxx Tue Mar 17 16:00:00 +0100 2015\n" + MINIMAL_MESSAGE, (TIMESTAMP, "")),
        (
            "a.mbox",
            b"From Ann@example.org Tue Mar 17 15:00:00 2015\r\n" + MINIMAL_MESSAGE,
            (TIMESTAMP, "ann@example.org"),
        ),
        (
            "1.eml",
            b"From ann at example.org  Tue Mar 17 15:00:00 2015\n" + MINIMAL_MESSAGE,
            (TIMESTAMP, "ann@example.org"),
        ),
        ("a.mbox", b"From - Tue Mar 17 15:00:00 2015\n" + MINIMAL_MESSAGE, (TIMESTAMP, "")),
        ("a.mbox", b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n" + MINIMAL_MESSAGE, (None, "")),
        ("a.mbox", b"From " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001\n" + MINIMAL_MESSAGE, (None, "")),
        (f"cur/{TIMESTAMP:.0f}.M1.host", MINIMAL_MESSAGE, (TIMESTAMP, "")),
        ("1.emlx", b"%d\n" % len(MINIMAL_MESSAGE) + MINIMAL_MESSAGE + PLIST % TIMESTAMP, (TIMESTAMP, "")),
    ],
    ids=range(8),
)
def test_fallback_date_and_sender_come_from_mailbox_file(tmp_path, name, content, expected):
    (message,) = filter_messages(write_and_read(tmp_path, name, content))
    assert fallback_headers.infer_date_and_sender(message) == expected


@pytest.mark.parametrize("malformed_part", [b"", b"Content-Type: multipart/mixed; boundary=absent\n\n"])
@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ('filename="a; b=c.pdf"; size=5', "a; b=c.pdf"),
        ("filename=a; b.pdf; size=5", "a; b.pdf"),
        ('filename="a.pdf;.exe";', "a.pdf;.exe"),
        (r'filename="the \"a\"; b.pdf"', 'the "a"; b.pdf'),
        ('filename="the "a" b.pdf"', 'the "a" b.pdf'),
        ('filename*0="a;";\n filename*1=" b";\n filename*2=.pdf', "a; b.pdf"),
        ("filename*1*=%BC%3B;\n filename*0*=utf-8'de'f%C3;\n filename*2=\"%41.pdf\"", "fü;%41.pdf"),
        ("filename=\"other.pdf\"; FILENAME*=koi8-r''%C4%C1.pdf", "да.pdf"),
        ('filename="=?utf-8?q?f=C3?=\n =?utf-8?q?=BCr=3B.pdf?="', "für;.pdf"),
        ('filename="=?utf-8?b?ZsO8?=\n =?utf-8?b?ci5wZGY=?="', "für.pdf"),
        ("filename==?utf-8?q?a=3Bb.pdf?=", "a;b.pdf"),
        ('filename*0="=?utf-8?q?f=C3"; filename*1="=BCr.pdf?="', "für.pdf"),
        ('filename="für.pdf"', "für.pdf"),
        ("size=5", "by; type.pdf"),
    ],
)
def test_attachment_file_names_are_parsed(parameters, name, malformed_part):
    header_prefix = 'Content-Type: application/pdf; name="by; type.pdf"\nContent-Disposition: attachment; '
    message = parse_message(
        make_multipart(b"mixed", f"{header_prefix}{parameters}\n\nx".encode(), malformed_part)
    )
    assert [attachment.name for attachment in message.attachments] == [name]


def test_file_name_of_single_part_message_is_parsed():
    raw = b'Content-Type: application/pdf; name="=?utf-8?q?f=C3?=\n =?utf-8?q?=BCr=3B.pdf?="\n\nx'
    assert [attachment.name for attachment in parse_message(raw).attachments] == ["für;.pdf"]
