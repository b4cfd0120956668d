"""Reader for the mbox dialects mboxo, mboxrd and Content-Length, with LF, CRLF or CR line endings."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from nbdesk.mail import limits
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.mime.envelope import (
    BLANK_LINE,
    BOM,
    HEADER_LINE,
    MAIL_HEADER,
    measure_headers,
    unescape_from_lines,
)
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.readers import gmail, vault
from nbdesk.mailboxes.readers.file_entry import FileEntry, ItemIterator
from nbdesk.mailboxes.readers.thunderbird.summary_file import EXPUNGED_FLAG, IMAP_DELETED_FLAG
from nbdesk.mailboxes.readers.thunderbird.summary_matching import SummaryMatcher

EXPORT_SEPARATOR_PREFIX = b"From nbdesk "
"""The start of the separators that nbdesk writes. They take precedence over Content-Length headers."""
MOZILLA_STATUS = re.compile(rb"\n(?i:x-mozilla-status): *([0-9a-fA-F]{4})")
THUNDERBIRD_DELETED_REASON = "It was deleted in Thunderbird."

_MOZILLA_STATUS_2 = re.compile(rb"\n(?i:x-mozilla-status2): *([0-9a-fA-F]{8})")

_LOOKAHEAD_BYTES = 8192  # Enough for a separator and the headers that confirm it.
_MAX_SEPARATOR_LENGTH = 250
_CTIME = rb"[A-Z][a-z]{2},? [A-Z][a-z]{2} +\d\d? +\d\d?:\d\d(?::\d\d)?(?: +[-+\w]+)? +\d{4}(?: +[-+\w]+)?"
_MAIL_HEADERS = rb"(?:>From .*\n)?(?:%s.*\n(?>[ \t].*\n)*+){0,30}?(?:%s|(?i:subject):)" % (
    HEADER_LINE,
    MAIL_HEADER,
)
_SEPARATOR = re.compile(
    rb"From (?:"
    rb"(?:nbdesk|MAILER-DAEMON|-) +%(ctime)s *\r?\n"  # As mail clients write it: anything may follow.
    rb"|.{0,300}? ?%(ctime)s(?: remote from \S+)? *\r?\n(?:%(header)s|>From )"
    rb"|(?:-|MAILER-DAEMON|[^\s@]*@\S*|(?=.{0,300}\d{4})\S+ [^\n]{0,60}\d:\d\d:\d\d.{0,30})? *\r?\n%(mail)s"
    rb")" % {b"ctime": _CTIME, b"header": HEADER_LINE, b"mail": _MAIL_HEADERS}
)
# The first line of a file cannot be body text, so any "From " line that precedes mail headers is accepted.
_FIRST_SEPARATOR = re.compile(rb"From (?![ \t]*:).{0,400}\n" + _MAIL_HEADERS)
_GIT_PATCH = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")
_SEPARATOR_CANDIDATE = re.compile(rb"\nFrom ")
_CONTENT_LENGTH = re.compile(rb"\n(?i:content-length): *(\d{1,10})\s")
_MAILDIR_FILE = re.compile(r"(?:^|/)(?:cur|new)/\d{9,}\.[^/]*$")


def _normalize_head(head: bytes) -> bytes:
    """Return the start of `head` without a BOM or leading blank lines, and with CR-only endings as LF."""
    prefix = head[: 2 * _LOOKAHEAD_BYTES].removeprefix(BOM).lstrip(b"\r\n")
    return prefix if b"\n" in prefix else prefix.replace(b"\r", b"\n")


def is_mbox(entry: FileEntry) -> bool:
    """Return whether `entry` is an mbox."""
    prefix = _normalize_head(entry.head)
    if _SEPARATOR.match(prefix) or _FIRST_SEPARATOR.match(prefix):
        return True
    # The start of the mailbox may be truncated.
    return (entry.suffix == "mbox" or not (entry.suffix or measure_headers(prefix))) and any(
        _SEPARATOR.match(entry.head, candidate.start() + 1)
        for candidate in _SEPARATOR_CANDIDATE.finditer(entry.head)
    )


class _MboxSplitter:
    """Splits a stream at its separators. The buffer always starts at the current message's separator."""

    def __init__(self, head: bytes, read: Callable[[int], bytes], offset: int) -> None:
        self._read = read
        self._has_cr_line_endings = b"\n" not in head
        self._buffer = bytearray(head.replace(b"\r", b"\n") if self._has_cr_line_endings else head)
        self._offset = offset
        self._truncation_error: EOFError | None = None
        self._discard_bytes(len(head) - len(head.removeprefix(BOM).lstrip(b"\r\n")))
        self._first_line = bytes(self._buffer[:500]).partition(b"\n")[0]

    def _discard_bytes(self, size: int) -> None:
        del self._buffer[:size]
        self._offset += size

    def _fill_buffer(self, size: int) -> bool:
        """Read until the buffer holds `size` bytes. Return False if the stream ends first."""
        while len(self._buffer) < size:
            try:
                chunk = b"" if self._truncation_error else self._read(limits.MB)
            except EOFError as error:
                chunk, self._truncation_error = b"", error
            if not chunk:
                return False
            self._buffer += chunk.replace(b"\r", b"\n") if self._has_cr_line_endings else chunk
        return True

    def _is_separator(self, index: int) -> bool:
        self._fill_buffer(index + _LOOKAHEAD_BYTES)
        text = bytes(self._buffer[index : index + _LOOKAHEAD_BYTES])
        line = text[: text.find(b"\n")]
        if _GIT_PATCH.match(line) and not _GIT_PATCH.match(self._first_line):
            return False
        if _SEPARATOR.match(text):
            return True
        # If the first separator has no date, as in "From alice", later ones may have that form too.
        return len(line.split()) == 2 == len(self._first_line.split()) and bool(_FIRST_SEPARATOR.match(text))

    def _apply_content_length(self, candidate_index: int) -> int:
        """Return the end of the message: `candidate_index`, unless a valid Content-Length extends past it."""
        blank_line = BLANK_LINE.search(self._buffer, 0, candidate_index)
        length_match = blank_line and _CONTENT_LENGTH.search(self._buffer, 0, blank_line.end())
        if not blank_line or not length_match or self._buffer.startswith(EXPORT_SEPARATOR_PREFIX):
            return candidate_index
        end = blank_line.end() + int(length_match[1])
        if not candidate_index < end <= limits.MAX_MESSAGE_BYTES:
            return candidate_index
        self._fill_buffer(end + _LOOKAHEAD_BYTES)
        trailing_bytes = self._buffer[end : end + 4]
        end += len(trailing_bytes) - len(trailing_bytes.lstrip(b"\r\n"))
        is_end = end == len(self._buffer) or (
            self._buffer[end - 1 : end] == b"\n" and self._is_separator(end)
        )
        return end if is_end else candidate_index

    def _find_message_end(self) -> tuple[int, bool]:
        """Return the end index of the message, and whether its start was discarded as oversized."""
        search_index, is_oversized = 0, False
        while True:
            if candidate := _SEPARATOR_CANDIDATE.search(self._buffer, search_index):
                search_index = candidate.start() + 1
                if self._is_separator(search_index):
                    end = search_index if is_oversized else self._apply_content_length(search_index)
                    return end, is_oversized
            else:
                search_index = max(search_index, len(self._buffer) - 5)
                if not self._fill_buffer(len(self._buffer) + 1):
                    return len(self._buffer), is_oversized
            if search_index > (limits.MB if is_oversized else limits.MAX_MESSAGE_BYTES + _LOOKAHEAD_BYTES):
                self._discard_bytes(search_index)
                search_index, is_oversized = 0, True

    def __iter__(self) -> Iterator[tuple[int, bytes | None]]:
        """Yield each message's offset and its block (separator and content), or None if it is oversized."""
        while self._fill_buffer(1):
            offset = self._offset
            end, is_oversized = self._find_message_end()
            if self._truncation_error and end == len(self._buffer):
                break
            with memoryview(self._buffer) as view:
                block = None if is_oversized else bytes(view[:end])
            self._discard_bytes(end)
            yield offset, block
        if self._truncation_error:
            raise self._truncation_error


def _extract_message(block: bytes) -> bytes:
    """Return the message in `block` without its separator, trailing blank line and "From " escaping."""
    start = (block.find(b"\n") + 1 or len(block)) if block.startswith(b"From ") else 0
    trailer_length = 1 if block.endswith(b"\n\n") else 2 if block.endswith(b"\n\r\n") else 0
    return unescape_from_lines(block[start : len(block) - trailer_length])


def get_header_block(message: bytes) -> bytes:
    """Return `message` up to and including its first blank line, or all of it if there is none."""
    blank_line = BLANK_LINE.search(message)
    return message[: blank_line.end()] if blank_line else message


def _has_mailbox_name(entry: FileEntry) -> bool:
    """Return whether the name of `entry` indicates a mailbox, not a message file that has a separator."""
    if entry.suffix:
        return entry.suffix in ("mbox", "mbx", "mbs")
    return not re.search(r"\d", entry.name) or bool(MOZILLA_STATUS.search(entry.head) or entry.sidecar_name)


def _is_deleted(head: bytes) -> bool:
    """Return whether the X-Mozilla-Status headers in `head` mark the message as deleted."""
    if not (status := MOZILLA_STATUS.search(head)):
        return False
    status2 = _MOZILLA_STATUS_2.search(head)
    return bool(int(status[1], 16) & EXPUNGED_FLAG or (status2 and int(status2[1], 16) & IMAP_DELETED_FLAG))


def _scan_messages(path: str, start: int) -> Iterator[tuple[int, bytes, int]]:
    """Yield the offset, header block and size of each message from `start` on, except oversized ones."""
    with Path(path).open("rb") as file:
        file.seek(start)
        for offset, block in _MboxSplitter(file.read(limits.MB), file.read, start):
            if block is not None:
                yield offset, get_header_block(block), len(_extract_message(block))


def _read_block(
    entry: FileEntry, folder: str, block: bytes | None, position: str, offset: int, matcher: SummaryMatcher
) -> ItemIterator:
    """Yield the message in `block`, or the issue that excludes it. `block` is None if it is oversized."""
    if block is None:
        yield entry.create_failure_issue(UnreadableMessageError(limits.TOO_LARGE_REASON), position)
        return
    head, raw = get_header_block(block), _extract_message(block)
    label_folder = (
        ""
        if block.startswith(EXPORT_SEPARATOR_PREFIX)
        else gmail.find_subfolder(head) or vault.find_subfolder(entry, head)
    )
    is_removed, is_read = matcher.match_message(offset, head)
    if is_removed or _is_deleted(head):
        yield entry.create_skip_issue(THUNDERBIRD_DELETED_REASON, position)
    elif b"\nX-IMAP: " in head and b"FOLDER INTERNAL DATA" in head:
        yield entry.create_skip_issue("It is the mail server's own record, not a message.", position)
    elif not block.startswith(b"From ") and not measure_headers(raw):
        yield entry.create_failure_issue(
            UnreadableMessageError("The mailbox starts in the middle of a message."), position
        )
    elif not raw or raw.isspace():
        yield entry.create_skip_issue("It is empty.", position)
    else:
        raw_message = entry.create_message(
            raw, f"{folder}/{label_folder}" if label_folder else folder, position, offset
        )
        yield replace(
            raw_message, separator=head[:_MAX_SEPARATOR_LENGTH].partition(b"\n")[0], is_read=is_read
        )


def _create_single_message(entry: FileEntry, block: bytes) -> RawMessage:
    separator, _, raw = block.partition(b"\n")
    return replace(entry.create_message(raw, entry.folder), separator=separator[:_MAX_SEPARATOR_LENGTH])


def read_mbox(entry: FileEntry) -> ItemIterator:
    """Yield the messages and issues of the mbox `entry`, from `ReadContext.start_offset` on."""
    is_saved_multipart = entry.suffix == "eml" and b"boundary" in get_header_block(entry.head)
    if is_saved_multipart or _MAILDIR_FILE.search(entry.virtual_path):
        # Such a file is one unescaped message, even if it has an mbox as an attachment.
        yield _create_single_message(entry, entry.read_content().removeprefix(BOM).lstrip())
        return
    start_offset = 0 if entry.archive_depth else entry.context.start_offset
    head = entry.head
    if start_offset:
        entry.context.disk_file.seek(start_offset)
        head = entry.read_more(limits.MB)
    blocks = iter(_MboxSplitter(head, entry.read_more, start_offset))
    is_mailbox = bool(start_offset) or _has_mailbox_name(entry) or head.startswith(EXPORT_SEPARATOR_PREFIX)
    first_blocks = [] if is_mailbox else list(islice(blocks, 2))
    if len(first_blocks) == 1 and (single_block := first_blocks[0][1]):
        yield _create_single_message(entry, single_block)
        return
    folder, matcher = entry.mailbox_folder, SummaryMatcher(entry, _scan_messages)
    for number, (offset, block) in enumerate(chain(first_blocks, blocks), 1):
        position = f"message at byte {offset:,}" if start_offset else f"message {number}"
        yield from _read_block(entry, folder, block, position, offset, matcher)
