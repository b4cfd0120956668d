"""Tests of the .msg reader and of rendering Outlook items as MIME."""

import struct

import pytest
from compressed_rtf import compress

from nbdesk.mail.containers.outlook_item import OutlookItem, PropertyId, render_mime
from nbdesk.mail.parser import extract_attachment, parse_message
from tests.mail.containers import make_file_part
from tests.mailboxes.reading import write_and_read

SECTOR_SIZE, END_OF_CHAIN, NO_STREAM = 512, 0xFFFFFFFE, 0xFFFFFFFF


def make_string_property(value):
    return 0x1F, value.encode("utf-16le")


def make_integer_property(value, size=4):
    return 0x03, value.to_bytes(size, "little")


def build_msg_file(properties):
    """Return a compound file with one stream per property, NUL-padded to stay out of the mini stream."""
    streams = {
        f"__substg1.0_{tag:04X}{value_type:04X}": data for tag, (value_type, data) in properties.items()
    }
    streams["__properties_version1.0"] = b""
    sector_chain, content = [0xFFFFFFFD, 2, END_OF_CHAIN], b""

    def pack_directory_entry(name, entry_type, right_sibling_id, child_id, start_sector, size):
        encoded = (name + "\0").encode("utf-16le")
        return struct.pack(
            "<64sHBB3I36xIQ",
            encoded,
            len(encoded),
            entry_type,
            1,
            NO_STREAM,
            right_sibling_id,
            child_id,
            start_sector,
            size,
        )

    directory = pack_directory_entry("Root Entry", 5, NO_STREAM, 1, END_OF_CHAIN, 0)
    for index, (name, data) in enumerate(streams.items(), 1):
        directory += pack_directory_entry(
            name, 2, index + 1 if index < len(streams) else NO_STREAM, NO_STREAM, len(sector_chain), 4096
        )
        sector_chain += [*range(len(sector_chain) + 1, len(sector_chain) + 8), END_OF_CHAIN]
        content += data.ljust(4096, b"\0")
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
    header += struct.pack(
        "<16x5H10x9I", 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, END_OF_CHAIN, 0, END_OF_CHAIN, 0, 0
    )
    fat = struct.pack(f"<{len(sector_chain)}I", *sector_chain)
    return (
        header.ljust(SECTOR_SIZE, b"\xff")
        + fat.ljust(SECTOR_SIZE, b"\xff")
        + directory.ljust(2 * SECTOR_SIZE, b"\0")
        + content
    )


@pytest.mark.parametrize(
    ("rtf", "expected_text", "expected_links"),
    [
        (rb"{\rtf1\ansi\ansicpg1251 \'e4\'e0 {\b bold}\par next}", "да bold\nnext", []),
        (
            rb"{\rtf1\ansi\fromhtml1{\fonttbl{\f1\fcharset134 Song;}}{\*\htmltag <a href='http://a.example'>}"
            rb"\htmlrtf only RTF\htmlrtf0 caf\'e9 {\f1\'c4\'e3}\u-10179?\u-8704?{\*\htmltag </a>}}",
            "café 你😀",
            ["http://a.example"],
        ),
    ],
)
def test_msg_with_rtf_only_body(tmp_path, rtf, expected_text, expected_links):
    content = build_msg_file(
        {PropertyId.SUBJECT: make_string_property("Zoë"), PropertyId.RTF: (0x102, compress(rtf))}
    )
    [raw_message] = write_and_read(tmp_path, "a.msg", content)
    message = parse_message(raw_message.raw)
    assert (message.subject, message.text, message.links) == ("Zoë", expected_text, expected_links)


def test_attached_msg_is_parsed_and_extractable():
    content = build_msg_file(
        {PropertyId.SUBJECT: make_string_property("Zoë"), PropertyId.BODY: make_string_property("At noon.")}
    )
    raw = make_file_part(content, name="Fwd.msg")
    assert (parse_message(raw).text, extract_attachment(raw, 0)) == ("Subject: Zoë\n\nAt noon.", content)


def test_contact_is_skipped_and_truncated_msg_fails(tmp_path):
    content = build_msg_file({PropertyId.CLASS: make_string_property("IPM.Contact")})
    assert [issue.is_failure for issue in write_and_read(tmp_path, "a.msg", content)] == [False]
    assert [issue.is_failure for issue in write_and_read(tmp_path, "a.msg", content[:600])] == [True]


def test_rendering_keeps_headers_recipients_and_attachments():
    properties = {
        PropertyId.HEADERS: make_string_property(
            "Received: by a\r\nContent-Type: application/ms-tnef;\r\n name=x\r\n\r\n"
        ),
        PropertyId.SUBJECT: (0x1E, "日本語".encode("cp932")),
        PropertyId.INTERNET_CODE_PAGE: make_integer_property(50220),
        PropertyId.SENDER_NAME: make_string_property("Ann"),
        PropertyId.SENDER_ADDRESS: make_string_property("/O=EXCHANGE/CN=ANN"),
        PropertyId.SENDER_SMTP_ADDRESS: make_string_property("ann@example.org"),
        PropertyId.SUBMITTED: make_integer_property((10**9 + 11_644_473_600) * 10**7, 8),
        PropertyId.BODY: make_string_property("Outer"),
    }
    recipients = [
        {
            PropertyId.RECIPIENT_TYPE: make_integer_property(2),
            PropertyId.ADDRESS: make_string_property("bob@example.org"),
        }
    ]
    attachments = [
        ({PropertyId.FILE_NAME: make_string_property("ü.pdf"), PropertyId.CONTENT: (0x102, b"%PDF")}, None),
        (
            {PropertyId.NAME: make_string_property("Old")},
            OutlookItem({PropertyId.BODY: make_string_property("Inner")}),
        ),
    ]
    raw = render_mime(OutlookItem(properties, recipients, attachments))
    message = parse_message(raw)
    assert (message.subject, message.sender_address, message.date) == ("日本語", "ann@example.org", 10**9)
    assert (message.get_header("received"), message.get_header("cc")) == ("by a", "<bob@example.org>")
    assert (message.text, [attachment.name for attachment in message.attachments]) == (
        "Outer\n\nInner",
        ["ü.pdf", "Old.eml"],
    )
    assert extract_attachment(raw, 0) == b"%PDF"
    assert raw == render_mime(OutlookItem(properties, recipients, attachments))
