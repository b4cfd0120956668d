"""The input of every reader: one file, on disk or inside an archive, and the state shared while reading."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from nbdesk.core import crash_log
from nbdesk.mail import limits
from nbdesk.mail.corruption import is_corruption_error
from nbdesk.mail.limits import ExpansionLimitError, UnreadableMessageError
from nbdesk.mailboxes.folders.folder_paths import join_folder
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.mailboxes.sidecar_files import SidecarReader, read_disk_file, read_sidecar_name

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from nbdesk.mailboxes.readers.tables.table_options import ColumnMapping, DateOrder

logger = logging.getLogger(__name__)

HEAD_BYTES = 1 << 16
"""Enough for format detection: a long header block, or many rows of a table."""
ItemIterator = Iterator[RawMessage | ImportIssue]
# Apple Mail exports the folder Junk as Junk.mbox/mbox, and Opera stores mail by number or by month.
_UNNAMED_MAILBOX = re.compile(r"(?:^|/)(?:mbox|account\d+/[\d/-]+\.mbs)$")


@dataclass(slots=True)
class ReadContext:
    """State shared by all entries of one file on disk."""

    path: str
    disk_file: IO[bytes]
    read_entry: Callable[[FileEntry], ItemIterator]
    columns: ColumnMapping | None = None
    start_offset: int = 0
    """The offset at which to resume a plain mbox."""
    count_only: bool = False
    """Only folders and counts are needed, so a reader may omit content that is expensive to produce."""
    date_order: DateOrder | None = None
    decompressed_bytes: int = 0
    max_disk_offset: int = 0
    """The greatest offset reached in `disk_file`. Reading a sidecar file may seek backwards."""
    vault_folders: dict[str, dict[bytes, str]] = field(default_factory=dict)
    """The lookup cache of `vault`, keyed by the virtual path of the current mbox."""

    def record_decompressed(self, size: int) -> None:
        """Add `size` to `decompressed_bytes`, and raise if the archive exceeds its expansion limit."""
        self.decompressed_bytes += size
        self.max_disk_offset = max(self.max_disk_offset, self.disk_file.tell())
        if self.decompressed_bytes > limits.get_max_decompressed_bytes(self.max_disk_offset):
            raise ExpansionLimitError(limits.EXPANSION_LIMIT_REASON)


@dataclass(frozen=True, slots=True)
class FileEntry:
    """A file on disk or an archive member."""

    context: ReadContext
    virtual_path: str
    """The "/"-joined path on disk or within its archive."""
    folder: str
    head: bytes
    """The first HEAD_BYTES of the content, for format detection."""
    read_more: Callable[[int], bytes]
    """Reads up to the given number of bytes, continuing after `head`."""
    position: str = ""
    """The position within the file on disk, for display. Empty unless it is an archive member."""
    archive_depth: int = 0
    """The number of enclosing archive and compression layers."""
    archive: FileEntry | None = None
    """The enclosing zip or tar file."""
    read_sidecar: SidecarReader = read_disk_file

    @property
    def name(self) -> str:
        return self.virtual_path.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """The extension in lower case, without its dot."""
        stem, _, suffix = self.name.rpartition(".")
        return suffix.lower() if stem else ""

    @property
    def sidecar_name(self) -> str:
        """The folder name that a sidecar file specifies for this mailbox, or ""."""
        return read_sidecar_name(self.virtual_path, self.read_sidecar, is_directory=False)

    @property
    def mailbox_folder(self) -> str:
        """The folder of the messages in this entry, if it is a mailbox or an archive."""
        if _UNNAMED_MAILBOX.search(self.virtual_path):
            return self.folder
        return join_folder(self.folder, self.name, self.sidecar_name)

    def open_stream(self) -> io.BufferedReader:
        """Return a sequential stream of the whole content, including `head`."""
        return io.BufferedReader(_EntryStream(self), HEAD_BYTES)

    def read_content(
        self, max_bytes: int = limits.MAX_MESSAGE_BYTES, reason: str = limits.TOO_LARGE_REASON
    ) -> bytes:
        """Return the whole content. Raise `UnreadableMessageError(reason)` if it exceeds `max_bytes`."""
        buffer = io.BytesIO()
        chunk = self.head
        while chunk:
            buffer.write(chunk)
            if buffer.tell() > max_bytes:
                raise UnreadableMessageError(reason)
            chunk = self.read_more(limits.MB)
        return buffer.getvalue()

    def open_seekable(self) -> IO[bytes]:
        """Return a seekable stream of the whole content. An archive member is loaded into memory."""
        if self.archive_depth == 0:
            self.context.disk_file.seek(0)
            return self.context.disk_file
        return io.BytesIO(
            self.read_content(limits.MAX_NESTED_FILE_BYTES, limits.NESTED_FILE_TOO_LARGE_REASON)
        )

    def format_position(self, position: str) -> str:
        """Return `position` within this entry, prefixed with the entry's own position."""
        return f"{self.position}, {position}" if self.position and position else self.position or position

    def create_message(
        self, raw: bytes, folder: str, position: str = "", offset: int | None = None
    ) -> RawMessage:
        """Wrap `raw` as a `RawMessage`. `offset` is relative to this entry and ignored in an archive."""
        if self.archive_depth or offset is None:
            offset = self.context.disk_file.tell() if self.archive_depth or position else 0
        return RawMessage(self.context.path, folder, raw, self.format_position(position), offset)

    def create_skip_issue(self, reason: str, position: str = "") -> ImportIssue:
        """Return the issue for an item at `position` that is intentionally skipped for `reason`."""
        return ImportIssue(self.context.path, self.format_position(position), reason, is_failure=False)

    def create_failure_issue(self, error: Exception, position: str = "") -> ImportIssue:
        """Return the issue for an item at `position` that raised `error`. Bugs go to the crash log."""
        logger.debug("Reading an item failed with %s", error)
        if isinstance(error, UnreadableMessageError):
            reason = str(error)
        elif isinstance(error, OSError) and error.strerror:
            reason = f"It cannot be read: {error.strerror}."
        elif isinstance(error, MemoryError):
            reason = limits.OUT_OF_MEMORY_REASON
        elif is_corruption_error(error):
            reason = limits.CORRUPT_REASON
        else:
            reason = crash_log.report_read_crash(error)
        return ImportIssue(self.context.path, self.format_position(position), reason, is_failure=True)


class _EntryStream(io.RawIOBase):
    """A raw stream of an entry's `head` followed by the rest of its content."""

    def __init__(self, entry: FileEntry) -> None:
        self._head = io.BytesIO(entry.head)
        self._read_more = entry.read_more

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        data = self._head.read(len(view)) or self._read_more(len(view))
        view[: len(data)] = data
        return len(data)
