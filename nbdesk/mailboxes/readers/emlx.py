"""Reader for Apple Mail's .emlx: a byte count, the message, and a property list."""

import base64
import binascii
import email
import email.message
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nbdesk.mail import limits
from nbdesk.mail.mime.envelope import HEADER_LINE
from nbdesk.mailboxes.readers.file_entry import FileEntry, ItemIterator

_BYTE_COUNT = re.compile(rb"(\d{1,12}) *\r?\n(?=" + HEADER_LINE + rb"|From )")
_PLIST = re.compile(rb"<\?xml [^>]*>\s*(?:<!DOCTYPE plist|<plist)")
_DATE = re.compile(rb"<key>date-(?:sent|received)</key>\s*<(?:integer|real)>(\d{9,10})\b")
_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_READ_FLAG = 0x1
_DETACHED_PART = re.compile(
    rb"^X-Apple-Content-Length:.*\n((?>.*\S.*\n)*+\r?\n)", re.MULTILINE | re.IGNORECASE
)


def is_emlx(entry: FileEntry) -> bool:
    """Return whether `entry` is an .emlx file."""
    return bool(_BYTE_COUNT.match(entry.head)) and (entry.suffix == "emlx" or b"<plist" in entry.head)


def _find_detached_parts(part: email.message.Message, part_number: str) -> Iterator[tuple[str, str]]:
    """Yield the IMAP part number and transfer encoding of each part that is stored in a separate file."""
    if "x-apple-content-length" in part:
        yield part_number or "1", str(part.get("content-transfer-encoding", "")).strip().lower()
    elif part.is_multipart():
        is_wrapper = part.get_content_maintype() == "message"
        for index, child in enumerate(part.get_payload(), 1):
            if isinstance(child, email.message.Message):
                shares_number = is_wrapper and child.is_multipart()
                yield from _find_detached_parts(
                    child, part_number if shares_number else f"{part_number}.{index}".lstrip(".")
                )


def _restore_attachments(raw: bytes, path: Path) -> bytes:
    """Return `raw`, from the .partial.emlx at `path`, with the detached attachments that are on disk."""
    attachment_directory = path.parent.parent / "Attachments" / path.name.partition(".")[0]
    parts = (
        list(_find_detached_parts(email.message_from_bytes(raw), "")) if attachment_directory.is_dir() else []
    )
    if len(parts) != len(_DETACHED_PART.findall(raw)):
        return raw
    remaining_bytes = (limits.MAX_MESSAGE_BYTES - len(raw)) // 2

    def restore_part(match: re.Match[bytes]) -> bytes:
        nonlocal remaining_bytes
        part_number, encoding = parts.pop(0)
        files = [
            file
            for file in (attachment_directory / part_number).glob("*")
            if file.is_file() and not file.is_symlink() and file.name != ".DS_Store"
        ]
        if len(files) != 1 or files[0].stat().st_size > remaining_bytes:
            return match[0]
        content = files[0].read_bytes()
        remaining_bytes -= len(content)
        if encoding == "base64":
            return match[1] + base64.encodebytes(content)
        return match[1] + (binascii.b2a_qp(content) if encoding == "quoted-printable" else content)

    return _DETACHED_PART.sub(restore_part, raw)


def parse_flags(content: bytes) -> int | None:
    """Return the `flags` bit field of the property list that `content` ends with."""
    match = _FLAGS.search(content, max(content.rfind(b"<plist"), 0))
    return int(match[1]) if match else None


def read_emlx(entry: FileEntry) -> ItemIterator:
    """Yield the message in `entry`, with the date and read flag from its property list."""
    byte_count, _, rest = entry.read_content().partition(b"\n")
    end = int(byte_count)
    if not _PLIST.match(rest[end:].lstrip()):
        # The byte count is wrong if the file was edited or its line endings were converted.
        end = max((plist.start() for plist in _PLIST.finditer(rest)), default=len(rest))
    raw = rest[:end]
    if entry.name.endswith(".partial.emlx") and not entry.archive_depth and not entry.context.count_only:
        raw = _restore_attachments(raw, Path(entry.context.path))
    date = min(map(int, _DATE.findall(rest, end)), default=None)
    flags = parse_flags(rest[end:])
    is_read = None if flags is None else bool(flags & _READ_FLAG)
    yield replace(entry.create_message(raw, entry.folder), date=date, is_read=is_read)
