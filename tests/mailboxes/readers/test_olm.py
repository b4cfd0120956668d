"""Tests of the reader for Outlook for Mac's .olm archives."""

import email
import email.policy
from xml.sax.saxutils import escape

import pytest

from nbdesk.mail import limits
from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.folders.role_inference import infer_mailbox_paths
from nbdesk.mailboxes.read_status import parse_read_flag
from tests.mailboxes.reading import (
    build_message,
    build_zip,
    filter_issues,
    filter_messages,
    get_folder_by_subject,
    parse_subjects,
    read_items,
    write_and_read,
    write_files,
)

INBOX_DIRECTORY = "Accounts/ann@example.org/com.microsoft.__Messages/Inbox"
ATTACHMENT_DIRECTORY = f"{INBOX_DIRECTORY}/com.microsoft.__Attachments"


def build_message_xml(extra_xml="", **fields):
    field_elements = "".join(
        f"<OPFMessageCopy{name}>{value}</OPFMessageCopy{name}>" for name, value in fields.items()
    )
    declaration = '<?xml version="1.0" encoding="UTF-8"?>'
    return f"{declaration}<emails><email>{field_elements}{extra_xml}</email></emails>".encode()


def build_address_xml(name, address):
    return f'<emailAddress OPFContactEmailAddressName="{name}" OPFContactEmailAddressAddress="{address}"/>'


def build_attachment_xml(name, url):
    return f'<messageAttachment OPFAttachmentName="{name}" OPFAttachmentURL="{url}"/>'


def parse_mime(raw_message):
    return email.message_from_bytes(raw_message.raw, policy=email.policy.default)


def read_olm_message(tmp_path, content):
    return write_and_read(tmp_path, "a.olm", build_zip({f"{INBOX_DIRECTORY}/message_00000.xml": content}))


@pytest.mark.parametrize("is_zipped", [True, False])
def test_olm_message_keeps_headers_bodies_and_attachments(tmp_path, is_zipped):
    files = {
        f"{INBOX_DIRECTORY}/message_00000.xml": build_message_xml(
            "<OPFMessageGetIsRead>1E0</OPFMessageGetIsRead>",
            Subject="Café\nBcc: nobody",
            FromAddresses=build_address_xml("Holt, Mira", "/O=EXCHANGE/CN=MIRA"),
            SenderAddress=build_address_xml("Holt, Mira", "mira@example.org"),
            ToAddresses=build_address_xml("Ann", "ann@example.org") + build_address_xml("", "bo@example.org"),
            CCAddresses=build_address_xml("Cy", "cy@example.org"),
            SentTime="2024-03-12T09:15:00",
            MessageID=escape("<1@example.org>"),
            Body="Plain words",
            HTMLBody=escape("<p>Rich <b>words</b></p>"),
            AttachmentList=build_attachment_xml("plan.pdf", f"{ATTACHMENT_DIRECTORY}/0")
            + build_attachment_xml("lost.txt", f"{ATTACHMENT_DIRECTORY}/1"),
        ),
        f"{ATTACHMENT_DIRECTORY}/0": build_message("An attachment is no message"),
    }
    results = (
        write_and_read(tmp_path, "a.olm", build_zip(files))
        if is_zipped
        else read_items(write_files(tmp_path, files))
    )
    (raw_message,) = filter_messages(results)
    message = parse_mime(raw_message)
    assert dict(message.items()).items() >= {
        ("Subject", "Café Bcc: nobody"),
        ("From", '"Holt, Mira" <mira@example.org>'),
        ("To", "Ann <ann@example.org>, bo@example.org"),
        ("Cc", "Cy <cy@example.org>"),
        ("Date", "Tue, 12 Mar 2024 09:15:00 +0000"),
        ("Message-ID", "<1@example.org>"),
    }
    assert message.get_body("plain").get_content() == "Plain words"
    assert message.get_body("html").get_content() == "<p>Rich <b>words</b></p>"
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in message.iter_attachments()] == [
        ("plan.pdf", build_message("An attachment is no message")),
        ("lost.txt", b""),
    ]
    assert parse_read_flag(raw_message.path, raw_message.raw)


def test_olm_maps_account_folders_and_skips_non_mail(tmp_path):
    files = {
        f"{INBOX_DIRECTORY}/message_00000.xml": build_message_xml(Subject="a"),
        f"{INBOX_DIRECTORY}/Bills/message_00000.xml": build_message_xml(Subject="b"),
        "Local/com.microsoft.__Messages/Old/message_00000.xml": build_message_xml(Subject="c"),
        "Local/Address Book/Contacts.xml": b"<contacts><contact><OPFContactCopyName/></contact></contacts>",
        "Local/Calendar/Calendar.xml": b"<appointments><appointment><OPFCalendarEventCopySummary/>",
    }
    results = write_and_read(tmp_path, "a.olm", build_zip(files))
    paths = infer_mailbox_paths(get_folder_by_subject(results).values())
    assert {subject: paths[folder] for subject, folder in get_folder_by_subject(results).items()} == {
        "a": ("ann@example.org", "Inbox"),
        "b": ("ann@example.org", "Inbox/Bills"),
        "c": ("On My Computer", "Old"),
    }
    assert [(issue.reason, issue.is_failure) for issue in filter_issues(results)] == [
        ("It holds contacts from Outlook, not mail.", False),
        ("It holds a calendar from Outlook, not mail.", False),
    ]


def test_html_in_plain_body_field_is_detected(tmp_path):
    (raw_message,) = read_olm_message(
        tmp_path, build_message_xml(Body=escape("<html><body>Water the <b>beans</b></body></html>"))
    )
    assert parse_message(raw_message.raw).text.strip() == "Water the beans"


def test_invalid_xml_characters_are_tolerated(tmp_path):
    assert parse_subjects(
        read_olm_message(tmp_path, build_message_xml(Subject="a\x0bb&#x1;c &#55357;&#56832; &#60;"))
    ) == ["a b c 😀 <"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b'<!-- --><!DOCTYPE e [<!ENTITY a "b">]><emails><email>&a;</email></emails>', "document type"),
        (build_message_xml(Subject="cut")[:-9], "damaged"),
    ],
)
def test_unsafe_or_damaged_xml_fails_only_its_message(tmp_path, content, reason):
    files = {
        f"{INBOX_DIRECTORY}/message_00000.xml": content,
        f"{INBOX_DIRECTORY}/message_00001.xml": build_message_xml(Subject="whole"),
    }
    results = write_and_read(tmp_path, "a.olm", build_zip(files))
    assert parse_subjects(results) == ["whole"]
    (issue,) = filter_issues(results)
    assert issue.is_failure and reason in issue.reason


def test_attachment_path_cannot_escape_export(tmp_path):
    urls = ["private", f"{INBOX_DIRECTORY}/../../../../private", (tmp_path / "private").as_posix()]
    message = build_message_xml(AttachmentList="".join(build_attachment_xml("a.txt", url) for url in urls))
    write_files(tmp_path, {"private": b"secret", f"{INBOX_DIRECTORY}/message_00000.xml": message})
    (raw_message,) = read_items(tmp_path / "Accounts")
    assert [part.get_payload(decode=True) for part in parse_mime(raw_message).iter_attachments()] == [b""] * 3


def test_attachments_count_towards_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 5000)
    message = build_message_xml(AttachmentList=build_attachment_xml("a", f"{ATTACHMENT_DIRECTORY}/0") * 3)
    files = {f"{INBOX_DIRECTORY}/message_00000.xml": message, f"{ATTACHMENT_DIRECTORY}/0": bytes(2000)}
    assert write_and_read(tmp_path, "a.olm", build_zip(files))[0].reason == limits.TOO_LARGE_REASON
