"""The read flag, deleted flag and arrival time of a message, from its file name and status headers."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from nbdesk.mail import dates
from nbdesk.mail.charsets import decode_text
from nbdesk.mail.headers import decode_encoded_words
from nbdesk.mailboxes.folders.standard_names import READ_LABELS, READ_STATE_LABELS, parse_name_list
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.readers import gmail
from nbdesk.mailboxes.readers.mbox import MOZILLA_STATUS, get_header_block
from nbdesk.mailboxes.readers.thunderbird.summary_file import READ_FLAG

MAILDIR_FILE = re.compile(r"[/\\](?:cur|new)[/\\](\d[^/\\]*?)(?:[:;!]2,([A-Za-z]*))?$")
"""Matches the path of a Maildir message. Group 1 is the unique name, group 2 the flags."""
_THUNDERBIRD_IMAP_STORE = re.compile(r"[/\\]ImapMail[/\\]")
_READ_STATE_HEADER = re.compile(rb"\n(?i:status|x-gmail-labels):")
_STATUS = re.compile(rb"\n(?i:status): *([RONU]{1,3})\b")
_RECEIVED = re.compile(rb"(?im)^received:[^;]{0,2000};\s*(.+)")
_DATE = re.compile(rb"(?im)^date:(.+)")


def normalize_maildir_path(path: str) -> str:
    """Return `path` in a form that is stable when a Maildir message moves to cur or its flags change."""
    return MAILDIR_FILE.sub(r"/cur/\1", path)


def is_trashed(path: str) -> bool:
    """Return whether `path` is a Maildir message with the T (trashed) flag."""
    return "T" in path[-8:] and bool((match := MAILDIR_FILE.search(path)) and "T" in (match[2] or ""))


def parse_read_flag(path: str, raw: bytes = b"") -> bool | None:
    """Return the read flag from the file name in `path` or the headers in `raw`, or None if absent."""
    maildir_match = MAILDIR_FILE.search(path)
    if maildir_match and maildir_match[2] is not None:
        return "S" in maildir_match[2]
    head = b"\n" + get_header_block(raw)
    if status := MOZILLA_STATUS.search(head):
        # In an IMAP folder, Thunderbird writes 0001 for every message and never updates it.
        is_placeholder = status[1] == b"0001" and _THUNDERBIRD_IMAP_STORE.search(path)
        return None if is_placeholder else bool(int(status[1], 16) & READ_FLAG)
    if maildir_match:
        return False
    if not _READ_STATE_HEADER.search(head):
        return None
    if labels := gmail.LABELS_HEADER.search(head):
        return _parse_gmail_read_flag(labels[1])
    return b"R" in status[1] if (status := _STATUS.search(head)) else None


def get_read_flag(message: RawMessage) -> bool | None:
    """Return whether `message` is read, or None if its source does not record that."""
    return parse_read_flag(message.path, message.raw) if message.is_read is None else message.is_read


@lru_cache(maxsize=1024)
def _parse_gmail_read_flag(labels: bytes) -> bool | None:
    states = set(parse_name_list(decode_encoded_words(decode_text(labels)))).intersection(READ_STATE_LABELS)
    return not states.isdisjoint(READ_LABELS) if states else None


def get_arrival_time(raw_message: RawMessage) -> float:
    """Return the Unix time at which `raw_message` arrived, or 0 if it is unknown.

    This is the modification time of a Maildir file, otherwise the first Received or the Date header.
    """
    if MAILDIR_FILE.search(raw_message.path):
        with suppress(OSError):
            return Path(raw_message.path).stat().st_mtime
    head = get_header_block(raw_message.raw)
    date_match = _RECEIVED.search(head) or _DATE.search(head)
    return (date_match and dates.parse_header_date(date_match[1].decode("latin-1").strip())) or 0
