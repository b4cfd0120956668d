"""Tests of messages embedded in the attachments of .pst and .msg files."""

from nbdesk.mail.parser import extract_attachment, parse_message
from nbdesk.mailboxes.readers.outlook import pst_nodes
from tests.mailboxes.reading import filter_messages, read_items


def read_attached_messages(path):
    return [
        parse_message(extract_attachment(raw_message.raw, index))
        for raw_message in filter_messages(read_items(path))
        for index, attachment in enumerate(parse_message(raw_message.raw).attachments)
        if attachment.content_type == "message/rfc822"
    ]


def test_pst_embedded_message_keeps_headers_body_and_attachments(extract_corpus):
    (message,) = read_attached_messages(next(extract_corpus("formats").rglob("testPST.pst")))
    assert message.subject == "First email"
    assert message.date and message.text and "@" in message.get_header("to")
    assert [(attachment.name, attachment.size > 10_000) for attachment in message.attachments] == [
        ("attachment.docx", True)
    ]


def test_unreadable_embedded_message_states_reason(extract_corpus, monkeypatch):
    monkeypatch.setattr(pst_nodes, "_LAYOUT_BY_VERSION", {})
    (message,) = read_attached_messages(next(extract_corpus("formats").rglob("testPST.pst")))
    assert "could not be read. PST version 23 is not supported." in message.text


def test_msg_embedded_messages_have_subjects(extract_corpus):
    messages = read_attached_messages(extract_corpus("formats") / "msg")
    assert messages and all(message.subject for message in messages)
