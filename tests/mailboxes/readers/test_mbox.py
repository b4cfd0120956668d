"""The mbox reader: separators, escaping, Content-Length, Gmail labels and offsets."""

import base64

import pytest

from tests.mailboxes.reading import (
    MBOX_SEPARATOR,
    build_mbox,
    build_message,
    filter_issues,
    filter_messages,
    parse_subjects,
    write_and_read,
)

SEPARATORS = [
    MBOX_SEPARATOR,
    b"From \n",
    b"From -\n",
    b"From - Mon Jan 05 10:00:00 2015\n",
    b"From 1234@xxx Mon Jan 05 10:00:00 +0000 2015\n",
    b"From ann at example.org  Mon Jan  5 10:00:00 2015\n",
    b"From ann 2015-01-05 10:00:00\n",
    b"From ann\n",
]
BODY_WITH_FROM_LINES = (
    "Hi\n\nFrom what I hear\nNote: it works\n\nFrom the minutes:\nDate: Monday\nTo: all\n\nFrom 9:00 on\n"
)


@pytest.mark.parametrize("separator", SEPARATORS)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_splits_at_separators_but_not_at_body_from_lines(tmp_path, separator, line_end):
    messages = [
        build_message("a", BODY_WITH_FROM_LINES),
        build_message("b", BODY_WITH_FROM_LINES),
        build_message("c"),
    ]
    content = b"\xef\xbb\xbf" + build_mbox(*messages, separator=separator).replace(b"\n", line_end)
    assert [item.raw for item in write_and_read(tmp_path, "Inbox", content)] == [
        message.replace(b"\n", line_end) for message in messages
    ]


def test_splits_without_blank_line_and_with_cr_line_endings(tmp_path):
    content = MBOX_SEPARATOR + build_message("a") + MBOX_SEPARATOR + build_message("b")
    assert parse_subjects(write_and_read(tmp_path, "Inbox", content)) == ["a", "b"]
    assert parse_subjects(write_and_read(tmp_path, "Inbox", content.replace(b"\n", b"\r"))) == ["a", "b"]


def test_one_level_of_escaping_is_removed(tmp_path):
    [item] = write_and_read(
        tmp_path, "Inbox", build_mbox(build_message(body=">From a\n>>From b\n> From c\n"))
    )
    assert item.raw == build_message(body="From a\n>From b\n> From c\n")


def test_inline_git_patch_is_not_a_separator(tmp_path):
    patch = f"\nFrom {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: b@example.org\nSubject: [PATCH]\n"
    assert parse_subjects(
        write_and_read(tmp_path, "Inbox", build_mbox(build_message("a", patch), build_message("b")))
    ) == ["a", "b"]


def test_valid_content_length_overrides_separators_in_body(tmp_path):
    body = "Look:\n\n" + build_mbox(build_message("quoted")).decode()
    outer_message = build_message("a", body, f"Content-Length: {len(body)}\n")
    assert parse_subjects(
        write_and_read(tmp_path, "Inbox", build_mbox(outer_message, build_message("b"), outer_message))
    ) == [
        "a",
        "b",
        "a",
    ]


@pytest.mark.parametrize("length", [0, 5, 40, 10**6, 10**12])
def test_invalid_content_length_is_ignored(tmp_path, length):
    content = build_mbox(
        build_message("a", extra=f"Content-Length: {length}\n"), build_message("b"), build_message("c")
    )
    assert parse_subjects(write_and_read(tmp_path, "Inbox", content)) == ["a", "b", "c"]


def test_expunged_messages_are_skipped(tmp_path):
    live_message = build_message("kept", "X-Mozilla-Status: 0008\n", "X-Mozilla-Status: 0001\n")
    results = write_and_read(
        tmp_path, "Inbox", build_mbox(live_message, build_message("gone", extra="X-Mozilla-Status: 0009\n"))
    )
    assert parse_subjects(results) == ["kept"]
    assert [(item.position, item.is_failure) for item in filter_issues(results)] == [("message 2", False)]


@pytest.mark.parametrize(
    ("labels", "folder"),
    [
        ("Inbox,Unread,Spam", "Spam"),
        ("Work,Important,Inbox", "Inbox"),
        ('Archived,Category Updates,"Bills, old"', "Bills, old"),
        ("Opened,\n Work/Plans", "Work/Plans"),
        ("=?UTF-8?Q?Ge=C3=B6ffnet,Spam?=", "Spam"),
        (f"=?UTF-8?B?{base64.b64encode('Важные,Спам'.encode()).decode()}?=", "Спам"),
        ("Unread", "Archived"),
    ],
)
def test_gmail_labels_select_subfolder(tmp_path, labels, folder):
    [item] = write_and_read(
        tmp_path, "All.mbox", build_mbox(build_message(extra=f"X-GM-THRID: 1\nX-Gmail-Labels: {labels}\n"))
    )
    assert item.folder == f"All/{folder}"


def test_offsets_are_exact_across_buffers_and_allow_resuming(tmp_path):
    messages = [build_message(index, "line\n" * (index * 97 % 3000)) for index in range(400)]
    content = build_mbox(*messages)
    results = filter_messages(write_and_read(tmp_path, "Inbox", content))
    assert [item.raw for item in results] == messages
    assert all(content.startswith(MBOX_SEPARATOR + item.raw, item.offset) for item in results)
    resumed = write_and_read(tmp_path, "Inbox", content, start_offset=results[398].offset)
    assert [(item.raw, item.offset, item.folder) for item in resumed] == [
        (item.raw, item.offset, item.folder) for item in results[398:]
    ]


def test_mbox_with_truncated_start_is_read(tmp_path):
    tail = build_mbox(build_message("b"), build_message("c"))
    assert parse_subjects(
        write_and_read(tmp_path, "a.mbox", build_message("a", extra="Received: by x\n") + tail)
    ) == [
        "a",
        "b",
        "c",
    ]
    results = write_and_read(tmp_path, "Inbox", b"the end of a message\n\n" + tail)
    assert (results[0].is_failure, parse_subjects(results)) == (True, ["b", "c"])
