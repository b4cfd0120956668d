"""Matching the messages in the mbox of a Thunderbird IMAP folder with its summary.

A message without an entry was either removed from the folder or stored after the summary was written.
It counts as removed only on evidence that the summary is the newer of the two.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from nbdesk.mailboxes.readers.file_entry import FileEntry
from nbdesk.mailboxes.readers.thunderbird.summary_file import load_summary, parse_message_id, parse_summary

MAX_COMMIT_DELAY_NS = 300 * 10**9
"""How much older than its mbox a current summary may be. Thunderbird commits it after writing a message."""

type MessageScanner = Callable[[str, int], Iterator[tuple[int, bytes, int]]]
"""Given a path and a start offset, yields the offset, header block and size of each message of an mbox."""


class SummaryMatcher:
    """Looks up the messages of the mbox `entry` in its summary, if it has one."""

    def __init__(self, entry: FileEntry, scan_messages: MessageScanner) -> None:
        self._path, self._scan_messages = entry.context.path, scan_messages
        self._is_in_archive = bool(entry.archive_depth)
        self._summary = (
            parse_summary(entry.read_sidecar(f"{entry.virtual_path}.msf"))
            if self._is_in_archive
            else load_summary(self._path)
        )

    def match_message(self, offset: int, head: bytes) -> tuple[bool, bool | None]:
        """Return whether the message at `offset` with headers `head` was removed, and its read flag."""
        if not (summary := self._summary):
            return False, None
        if entry := summary.get_entry_at(offset, head) or summary.by_message_id.get(parse_message_id(head)):
            return entry.is_deleted, entry.is_read
        return self._is_removed(offset, head), None

    def _is_removed(self, offset: int, head: bytes) -> bool:
        """Return whether the summary proves that the unlisted message at `offset` was removed."""
        summary = self._summary
        # An archive member allows no random access, which the checks need.
        if not summary or self._is_in_archive or not self._has_valid_offsets:
            return False
        if b"%d" % offset in summary.by_token:  # The two parsers disagree about its Message-ID.
            return False
        if not parse_message_id(head) and self._has_unlocatable_entry:
            return False
        return offset < summary.last_offset or offset <= self._last_expunged_offset

    @cached_property
    def _has_unlocatable_entry(self) -> bool:
        entries = self._summary.entries if self._summary else ()
        return any(not entry.message_id and not entry.store_token for entry in entries)

    @cached_property
    def _has_valid_offsets(self) -> bool:
        """Whether the last listed message is at its offset. A later compaction would have moved it."""
        if not self._summary or self._summary.last_offset < 0:
            return True
        for offset, head, _ in self._scan_messages(self._path, self._summary.last_offset):
            return head.startswith(b"From ") and self._summary.get_entry_at(offset, head) is not None
        return False

    @cached_property
    def _last_expunged_offset(self) -> int:
        """The offset of the last unlisted message that `expunged_bytes` accounts for, or -1."""
        summary, last_offset = self._summary, -1
        if not summary or Path(self._path).stat().st_mtime_ns > summary.modified_ns + MAX_COMMIT_DELAY_NS:
            return last_offset
        remaining_bytes = summary.expunged_bytes
        for offset, _, size in self._scan_messages(self._path, 0) if remaining_bytes else ():
            if b"%d" % offset not in summary.by_token:
                # Versions differ in whether a size includes the separator and escaping.
                if remaining_bytes < 0.9 * size:
                    break
                remaining_bytes, last_offset = remaining_bytes - size, offset
        return last_offset
