"""The summary (.msf) of a Thunderbird IMAP folder: which stored messages it holds, and their flags.

The folder's mbox or maildir is only a cache. Its X-Mozilla-Status headers are constant, and an mbox keeps
removed messages until it is compacted. A local folder updates those headers, so its summary is not used.
"""

import logging
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from nbdesk.mail import limits
from nbdesk.mailboxes.readers.thunderbird import mork
from nbdesk.mailboxes.sidecar_files import read_disk_file

logger = logging.getLogger(__name__)

# Bits of nsMsgMessageFlags, as in a summary and in X-Mozilla-Status and X-Mozilla-Status2.
READ_FLAG = 0x1
REPLIED_FLAG = 0x2
MARKED_FLAG = 0x4
EXPUNGED_FLAG = 0x8
_OFFLINE_FLAG = 0x80
FORWARDED_FLAG = 0x1000
IMAP_DELETED_FLAG = 0x200000

_MAX_ID_LENGTH = 998
_COLUMNS = frozenset(
    (b"flags", b"message-id", b"storeToken", b"msgOffset", b"onlineName", b"numMsgs", b"expungedBytes")
)
_MESSAGE_ID = re.compile(rb"(?im)^message-id:\s*+<?([^\r\n>]*)")
_MAILDIR_MESSAGE = re.compile(r"(.*)[/\\]cur[/\\]([^/\\:;!]+)", re.DOTALL)


class SummaryEntry(NamedTuple):
    """The record of one message in a folder summary."""

    message_id: bytes
    """Empty if the message has no Message-ID header."""
    store_token: bytes
    """The decimal offset in an mbox or the file name in a maildir. Empty if the body is not stored."""
    flags: int | None
    """None while a move into the folder awaits the server's header."""

    @property
    def offset(self) -> int | None:
        return int(self.store_token) if len(self.store_token) < 19 and self.store_token.isdigit() else None

    @property
    def is_read(self) -> bool | None:
        return None if self.flags is None else bool(self.flags & READ_FLAG)

    @property
    def is_deleted(self) -> bool:
        return bool((self.flags or 0) & (EXPUNGED_FLAG | IMAP_DELETED_FLAG))


@dataclass(frozen=True)
class FolderSummary:
    """The parsed .msf file of one IMAP folder. `modified_ns` is the file's modification time."""

    entries: list[SummaryEntry]
    expunged_bytes: int
    """The total size of the messages that were removed since the last compaction."""
    modified_ns: int

    @cached_property
    def by_token(self) -> dict[bytes, SummaryEntry]:
        return {entry.store_token: entry for entry in self.entries if entry.store_token}

    @cached_property
    def by_message_id(self) -> dict[bytes, SummaryEntry]:
        """The entries by Message-ID. Among duplicates, one that is not deleted takes precedence."""
        entries = sorted(self.entries, key=lambda entry: not entry.is_deleted)
        return {entry.message_id: entry for entry in entries if entry.message_id}

    @cached_property
    def last_offset(self) -> int:
        """The greatest mbox offset of an entry, or -1."""
        return max((offset for entry in self.entries if (offset := entry.offset) is not None), default=-1)

    def get_entry_at(self, offset: int, head: bytes) -> SummaryEntry | None:
        """Return the entry for `offset` in the mbox, if it has the Message-ID of the headers in `head`."""
        entry = self.by_token.get(b"%d" % offset)
        return entry if entry and entry.message_id == parse_message_id(head) else None

    def compute_digest(self, max_offset: int) -> int:
        """Return a checksum of all that determines the state of the messages up to `max_offset`."""
        states = sorted(
            (entry.store_token, entry.message_id, entry.is_deleted, bool(entry.is_read))
            for entry in self.entries
            if (entry.offset or 0) <= max_offset
        )
        return zlib.crc32(repr((self.expunged_bytes, min(self.last_offset, max_offset), states)).encode())


def parse_message_id(head: bytes) -> bytes:
    """Return the Message-ID in the header block `head` without angle brackets, or b""."""
    match = _MESSAGE_ID.search(head)
    return match[1].strip()[:_MAX_ID_LENGTH] if match else b""


def _parse_entry(row: mork.Row, is_pending: bool) -> SummaryEntry:
    flags = int(row.get(b"flags", b"0")[:16], 16)
    token = row.get(b"storeToken", b"")[:_MAX_ID_LENGTH]
    if not token and b"msgOffset" in row:  # Older versions.
        token = b"%d" % int(row[b"msgOffset"][:16], 16)
    message_id = row.get(b"message-id", b"")[:_MAX_ID_LENGTH]
    return SummaryEntry(
        b"" if message_id.startswith(b"md5:") else message_id,  # Thunderbird's substitute for a missing id.
        token if flags & _OFFLINE_FLAG else b"",
        None if is_pending else flags,
    )


def parse_summary(content: bytes, modified_ns: int = 0) -> FolderSummary | None:
    """Parse the .msf `content`. Return None if it is corrupt, incomplete, too large or not for IMAP."""
    if len(content) > limits.MAX_MESSAGE_BYTES:
        return None
    with suppress(ValueError, KeyError):
        rows = {
            table.kind.removeprefix(b"ns:msg:db:table:kind:"): table.rows.values()
            for table in mork.parse_tables(content, _COLUMNS)
        }
        (folder_info,) = rows[b"dbfolderinfo"]
        entries = [_parse_entry(row, is_pending=False) for row in rows.get(b"msgs", ())]
        if folder_info[b"onlineName"] and len(entries) >= int(folder_info.get(b"numMsgs", b"0"), 16):
            pending = [_parse_entry(row, is_pending=True) for row in rows.get(b"pending", ())]
            return FolderSummary(
                pending + entries, int(folder_info.get(b"expungedBytes", b"0")[:16], 16), modified_ns
            )
    logger.debug("Ignoring a summary of %s bytes: corrupt, incomplete or not for IMAP", len(content))
    return None


@lru_cache(maxsize=1024)
def _get_loader(path: str) -> Callable[[int, int], FolderSummary | None]:
    """Return a function of the file's size and modification time that caches only the latest version."""
    return lru_cache(maxsize=1)(lambda _size, modified_ns: parse_summary(read_disk_file(path), modified_ns))


def _stat_summary(store_path: str) -> tuple[str, int, int] | None:
    path = f"{store_path}.msf"
    with suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116 (called for every file of a source)
        return path, status.st_size, status.st_mtime_ns
    return None


def load_summary(store_path: str) -> FolderSummary | None:
    """Return the usable summary of the mbox file or maildir directory at `store_path`."""
    version = _stat_summary(store_path)
    return _get_loader(version[0])(*version[1:]) if version else None


def find_maildir_entry(path: str) -> SummaryEntry | None:
    """Return the entry of the file at `path`, if that is a message in a Thunderbird IMAP maildir."""
    if (match := _MAILDIR_MESSAGE.fullmatch(path)) and (summary := load_summary(match[1])):
        return summary.by_token.get(os.fsencode(match[2]))
    return None


def compute_summary_stamp(path: str) -> int:
    """Return a number that changes whenever the summary data for the file at `path` may have changed.

    It is 0 if there is no summary. For an mbox, the summary is not parsed.
    """
    if entry := find_maildir_entry(path):
        return zlib.crc32(repr(entry).encode())
    version = _stat_summary(path)
    return zlib.crc32(repr(version[1:]).encode()) if version else 0


def compute_summary_digest(path: str, summary: FolderSummary | None, max_offset: int) -> int:
    """Return a number that changes if the state of a message up to `max_offset` in the file does."""
    if summary:
        return summary.compute_digest(max_offset)
    return compute_summary_stamp(path) if find_maildir_entry(path) else 0
