"""Fallback date and sender from the mbox separator or file metadata, for messages that lack the headers."""

import re

from nbdesk.mail import dates, headers
from nbdesk.mailboxes.items import RawMessage

_SEPARATOR = re.compile(r"From +(\S*(?: at \S+)?) *(.*)")
_ADDRESS = re.compile(r"[^@]+@[\w-]+(?:\.[\w-]+)+")  # Excludes Takeout's "123@xxx", Eudora's "???@???".
_GIT_PATCH_DATE = "Mon Sep 17 00:00:00 2001"
_MAILDIR_TIMESTAMP = re.compile(r"(?:^|[/\\])(?:cur|new)[/\\](\d{9,10})[._][^/\\]*$")


def _infer_timestamp(raw_message: RawMessage, separator_date: str) -> int | None:
    """Return the first plausible of `raw_message.date`, `separator_date` and a Maildir file name's time."""
    if timestamp := dates.get_plausible_timestamp(raw_message.date):
        return timestamp
    if (
        separator_date
        and separator_date != _GIT_PATCH_DATE
        and (timestamp := dates.parse_header_date(separator_date))
    ):
        return timestamp
    match = _MAILDIR_TIMESTAMP.search(raw_message.path) or _MAILDIR_TIMESTAMP.search(raw_message.position)
    return dates.get_plausible_timestamp(int(match[1])) if match else None


def infer_date_and_sender(raw_message: RawMessage) -> tuple[int | None, str]:
    """Return the Unix time (or None) and the lower-case sender address (or "") of `raw_message`."""
    match = _SEPARATOR.match(raw_message.separator.decode(errors="replace"))
    address = headers.parse_sender(match[1])[1] if match else ""
    timestamp = _infer_timestamp(raw_message, match[2].strip() if match else "")
    return timestamp, address if _ADDRESS.fullmatch(address) else ""
