"""Readers and parser against other projects' expected results and the message counts of real corpora."""

import json
import re

import pytest

from nbdesk.mail.parser import extract_attachment, parse_message
from tests.mailboxes.reading import filter_issues, filter_messages, read_items


def normalize_whitespace(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("name", "expected_count"), [("modern", 708), ("chinese", 2000), ("spam-ham-csv", 10_745)]
)
def test_corpus_message_count(extract_corpus, name, expected_count):
    results = read_items(extract_corpus(name))
    assert (len([parse_message(item.raw) for item in filter_messages(results)]), filter_issues(results)) == (
        expected_count,
        [],
    )


def test_chinese_corpus_decodes_to_chinese_text(extract_corpus):
    texts = [parse_message(item.raw).text for item in read_items(extract_corpus("chinese") / "ham")]
    assert sum(bool(re.search("[一-鿿]{2}", text)) for text in texts) > 0.99 * len(texts)


@pytest.mark.parametrize(
    ("name", "expected_count"),
    [
        ("testPST.pst", 7),
        ("testPST_variousBodyTypes.pst", 4),
        ("dist-list.pst", 0),
        ("content-length.mbox.txt", 29),
        ("unmunged.mbox.txt", 2),
        ("issue1189.mbox.txt", 4),
        ("small.gmail.mbox", 6),
        ("importtest.mbox.zip", 2),
        ("importtest.maildir.tgz", 2),
    ],
)
def test_sample_mailbox_message_count(extract_corpus, name, expected_count):
    results = read_items(next(extract_corpus("formats").rglob(name)))
    assert len([parse_message(item.raw) for item in filter_messages(results)]) == expected_count
    assert not any(item.is_failure for item in filter_issues(results))


def test_format_samples_have_no_failures(extract_corpus):
    assert [item for item in filter_issues(read_items(extract_corpus("formats"))) if item.is_failure] == []


def test_msg_files_match_msgreader(extract_corpus):
    compared_count = 0
    for expected_file in (extract_corpus("formats") / "msg").rglob("*.json"):
        expected = json.loads(expected_file.read_text("utf-8"))
        for item in filter_messages(read_items(expected_file.with_suffix(".msg"))):
            message = parse_message(item.raw)
            assert message.subject == expected["subject"]
            assert normalize_whitespace(expected.get("body", "")) in normalize_whitespace(message.text)
            assert len(message.attachments) >= len(expected["attachments"])
            compared_count += 1
    assert compared_count > 10


def test_legacy_messages_match_mail_parser(extract_corpus):
    files = sorted(extract_corpus("formats").rglob("legacy/*.eml"))
    assert len(files) > 50
    for file in files:
        expected, message = (
            json.loads(file.with_suffix(".json").read_text("utf-8")),
            parse_message(file.read_bytes()),
        )
        for index in expected["html_body"]:
            [(body_type, body)] = expected["parts"][index]["body"].items()
            if body_type in ("Text", "Html") and "\ufffd" not in body:
                # mail-parser leaves uuencoded files in the text.
                for fragment in re.split(r"(?ms)^begin \d{3} .*?^end\b", body):
                    assert normalize_whitespace(fragment) in normalize_whitespace(
                        message.text if body_type == "Text" else message.html
                    ), file.name


def test_partial_emlx_matches_converted_eml(extract_corpus):
    [raw_message] = read_items(next(extract_corpus("formats").rglob("114892.partial.emlx")))
    expected_raw = next(extract_corpus("formats").rglob("114892.eml")).read_bytes()
    assert [attachment.name for attachment in parse_message(raw_message.raw).attachments] == [
        attachment.name for attachment in parse_message(expected_raw).attachments
    ]
    assert extract_attachment(raw_message.raw, 1) == extract_attachment(expected_raw, 1)
