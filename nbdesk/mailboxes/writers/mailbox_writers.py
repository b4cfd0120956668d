"""Atomic export to mbox, Maildir, EML, CSV and JSON Lines: the destination is complete or absent."""

import csv
import errno
import json
import logging
import os
import re
import shutil
import sys
import tempfile
import time
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from nbdesk.core.errors import UserError
from nbdesk.mail.charsets import UTF16_BOMS
from nbdesk.mail.mime.envelope import BLANK_LINE, BOM, ensure_blank_line, measure_headers, strip_envelope
from nbdesk.mailboxes.message_flags import X_STATUS, X_STATUS_LETTERS
from nbdesk.mailboxes.readers.mbox import EXPORT_SEPARATOR_PREFIX, MOZILLA_STATUS, get_header_block
from nbdesk.mailboxes.readers.tables.row_parsing import FORMULA_START, format_continuation_name
from nbdesk.mailboxes.readers.thunderbird.summary_file import EXPUNGED_FLAG

logger = logging.getLogger(__name__)

MailFormat = Literal["mbox", "maildir", "eml"]

_STATUS = re.compile(rb"\n(?i:status):([^\r\n]*)")
_NEEDS_ESCAPE = re.compile(rb"\n(?=>*From )")
_WINDOWS_RESERVED_NAME = re.compile(r"(?i)(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)")
_MAX_CELL_LENGTH = 32_767
"""Excel's limit for a cell, in UTF-16 code units."""
_MAX_NAME_BYTES = 120
_FSYNC_THREAD_COUNT = 32
_STAGING_PREFIX, _STAGING_SUFFIX = "nbdesk-unfinished-", ".part"
# Version 0.1.0 used hidden names for its staging directories.
_STAGING_DIRECTORY = re.compile(rf"(?:{_STAGING_PREFIX}|\.nbdesk-)\w{{8}}{re.escape(_STAGING_SUFFIX)}")


@dataclass(frozen=True, slots=True)
class ExportMessage:
    """A message to export. `date` and `arrival_time` are Unix times."""

    id: int
    raw: bytes
    subject: str
    date: int | None
    arrival_time: int | None = None
    is_read: bool | None = None
    flags: frozenset[str] | None = None
    """Maildir flags other than S. None leaves the X-Status header as it is."""


def sanitize_file_name(text: str) -> str:
    """Return `text` as a single, non-hidden file name that is valid on every platform."""
    characters = (
        " " if character in '/\\:*?"<>|' or unicodedata.category(character)[0] == "C" else character
        for character in text
    )
    name = " ".join("".join(characters).split()).lstrip(".- ").rstrip(". ")
    if len(name.encode()) > _MAX_NAME_BYTES:
        suffix = re.search(r"\.\w{1,8}$", name, re.ASCII)
        name = name.encode()[: _MAX_NAME_BYTES - 9].decode(errors="ignore").rstrip(". ") + (
            suffix[0] if suffix else ""
        )
    return f"_{name}" if _WINDOWS_RESERVED_NAME.match(name) else name or "untitled"


def _validate_destination(destination: Path, replace: bool) -> None:
    """Raise `UserError` unless `destination` is absent or, with `replace`, a file or an empty directory."""
    if destination.is_dir() and any(destination.iterdir()):
        raise UserError(f"{destination} is a folder that is not empty. Choose another name.")
    if os.path.lexists(destination) and not replace:
        raise UserError(f"{destination} already exists. Choose another name, or remove it first.")
    if destination.exists() and not (destination.is_file() or destination.is_dir()):
        raise UserError(f"{destination} is not an ordinary file. Choose another name.")


def _fsync_files(paths: Sequence[Path]) -> None:
    for path in paths:
        path.chmod(0o600)
        with path.open("r+b", buffering=0) as file:
            os.fsync(file.fileno())


def _flush_drive_cache(path: Path) -> None:
    """On macOS, flush the whole cache of the drive that holds `path`, which fsync does not. This is slow."""
    if sys.platform == "darwin":
        import fcntl

        with path.open("r+b", buffering=0) as file:
            try:
                fcntl.fcntl(file, fcntl.F_FULLFSYNC)
            except OSError as error:
                # Network shares and some other file systems support only fsync.
                if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                    raise


def _restrict_and_fsync(path: Path) -> None:
    """Restrict the file or tree at `path` to its owner, and flush it to disk."""
    files = [] if path.is_dir() else [path]
    for directory_name, _, names in os.walk(path):
        (directory := Path(directory_name)).chmod(0o700)
        files += [directory / name for name in names]
    # File systems batch concurrent fsync calls, which is much faster than sequential calls.
    with ThreadPoolExecutor(_FSYNC_THREAD_COUNT) as pool:
        batches = (files[start::_FSYNC_THREAD_COUNT] for start in range(_FSYNC_THREAD_COUNT))
        list(pool.map(_fsync_files, batches))
    if files:
        _flush_drive_cache(files[0])


@contextmanager
def _create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a private temporary directory in `parent`, after removing abandoned ones.

    If the process is killed, the directory remains visible until the next export.
    """
    from filelock import FileLock  # Slow to import, and most commands export nothing.

    with suppress(OSError):
        for stale_directory in [path for path in parent.iterdir() if _STAGING_DIRECTORY.fullmatch(path.name)]:
            # "draft" is only created under the lock, so it is abandoned if the lock is free.
            with suppress(OSError):
                if not stale_directory.is_symlink() and (stale_directory / "draft").exists():
                    with FileLock(stale_directory / "lock", timeout=0):
                        pass
                    shutil.rmtree(stale_directory)
                    logger.info("Removed the staging directory of an interrupted export")
    directory = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, suffix=_STAGING_SUFFIX, dir=parent))
    try:
        with FileLock(directory / "lock"):
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def write_atomically(destination: Path, replace: bool = False) -> Iterator[Path]:
    """Yield a staging path for a file or directory, and rename it to `destination` if the block succeeds.

    `replace` allows an existing file or empty directory to be replaced. An `OSError` becomes a `UserError`.
    """
    try:
        _validate_destination(destination, replace)
        with _create_staging_directory(destination.parent) as staging_directory:
            staging_path = staging_directory / "draft"
            yield staging_path
            _restrict_and_fsync(staging_path)
            _validate_destination(destination, replace)
            if destination.is_dir() or (staging_path.is_dir() and os.path.lexists(destination)):
                destination.rename(staging_directory / "replaced")
            staging_path.replace(destination)
    except OSError as error:
        logger.warning("Atomic write failed with errno=%s", error.errno)
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "Free some space, or choose another disk." if is_disk_full else "Choose another place."
        raise UserError(f"Could not write {destination}: {error.strerror or error}. {advice}") from error


def _set_header(raw: bytes, pattern: re.Pattern[bytes], line: bytes) -> bytes:
    """Replace the header that matches `pattern` with `line`, or append it. Both start with a line feed."""
    blank_line = BLANK_LINE.search(raw)
    if not blank_line or measure_headers(raw[1:]) != blank_line.start():
        return raw
    end = blank_line.start()
    if header := pattern.search(raw, 0, end):
        return raw[: header.start()] + line + raw[header.end() :]
    return raw[:end] + line + blank_line[0][1:-1] + raw[end:]


def _set_flag_headers(raw: bytes, message: ExportMessage) -> bytes:
    """Update the Status and X-Status headers of `raw` where they differ from the flags of `message`."""
    head = get_header_block(raw)
    status, x_status = (match[1] if (match := header.search(head)) else b"" for header in (_STATUS, X_STATUS))
    if message.is_read is not None and (b"R" in status) != message.is_read:
        raw = _set_header(raw, _STATUS, b"\nStatus: RO" if message.is_read else b"\nStatus: O")
    if message.flags is not None:
        letters = [letter for flag, letter in X_STATUS_LETTERS.items() if flag in message.flags]
        if letters != [letter for letter in X_STATUS_LETTERS.values() if letter in x_status]:
            raw = _set_header(raw, X_STATUS, b"\nX-Status: " + b"".join(letters))
    return raw


def _format_mbox_entry(message: ExportMessage) -> bytes:
    """Return `message` in mboxrd format, with its separator and trailing blank line."""
    raw = b"\n" + (strip_envelope(message.raw) if message.raw.startswith(UTF16_BOMS) else message.raw)
    status = MOZILLA_STATUS.search(get_header_block(raw))
    if status and int(status[1], 16) & EXPUNGED_FLAG:  # In an mbox this flag would hide the message.
        raw = raw[: status.start(1)] + b"%04x" % (int(status[1], 16) & ~EXPUNGED_FLAG) + raw[status.end(1) :]
    raw = _set_flag_headers(raw, message)
    separator = (
        EXPORT_SEPARATOR_PREFIX
        + time.asctime(time.gmtime(message.arrival_time or message.date or 0)).encode()
    )
    return separator + _NEEDS_ESCAPE.sub(b"\n>", raw) + (b"\n" if raw.endswith(b"\n") else b"\n\n")


def _ensure_header_separator(raw: bytes) -> bytes:
    """Return `raw` with a blank line before its body. Maildir clients skip a data set's text without one."""
    if raw.startswith(b"Subject:"):
        return ensure_blank_line(raw, measure_headers(raw))
    is_well_formed = raw.startswith((BOM, *UTF16_BOMS)) or measure_headers(strip_envelope(raw))
    return raw if is_well_formed else ensure_blank_line(raw, 0)


def write_folder(mail_format: MailFormat, path: Path, messages: Iterable[ExportMessage]) -> int:
    """Write `messages` to `path` as an mboxrd file, a Maildir or EML files, and return their count."""
    message_count = 0
    if mail_format == "mbox":
        with path.open("xb") as file:
            for message in messages:
                file.write(_format_mbox_entry(message))
                message_count += 1
        return message_count
    for subdirectory in ("cur", "new", "tmp") if mail_format == "maildir" else ("",):
        (path / subdirectory).mkdir(parents=True, exist_ok=True)
    for message in messages:
        if mail_format == "maildir":
            # Windows does not allow a colon in a file name.
            letters = sorted({*(message.flags or ()), *("S" if message.is_read else "")})
            flags = "" if os.name == "nt" else f":2,{''.join(letters)}"
            message_path = path / f"cur/{message.date or 0:010}.M{message.id}.export{flags}"
        else:
            message_path = path / f"{message.id:06} {sanitize_file_name(message.subject)}.eml"
        with message_path.open("xb") as file:
            file.write(_ensure_header_separator(message.raw) if mail_format == "maildir" else message.raw)
        if message.arrival_time:
            os.utime(message_path, (message.arrival_time, message.arrival_time))
        message_count += 1
    return message_count


def write_mailbox(
    mail_format: MailFormat, destination: Path, messages: Iterable[ExportMessage], replace: bool = False
) -> int:
    """Write `messages` atomically to `destination` as a single folder, and return their count."""
    with write_atomically(destination, replace) as staging_path:
        return write_folder(mail_format, staging_path, messages)


def _escape_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA_START.match(value) else value


def _split_into_cells(value: object) -> list[object]:
    """Return `value` as one formula-escaped cell, or as several if it exceeds `_MAX_CELL_LENGTH`."""
    escaped = _escape_formula(value)
    if not isinstance(value, str) or len(str(escaped).encode("utf-16-le", "replace")) <= 2 * _MAX_CELL_LENGTH:
        return [escaped]
    chunk_length = _MAX_CELL_LENGTH // 2  # A character may take two code units, and the apostrophe one.
    return [
        _escape_formula(value[start : start + chunk_length]) for start in range(0, len(value), chunk_length)
    ]


def _write_csv(path: Path, fields: Sequence[str], lines: IO[str], cell_counts: Sequence[int]) -> None:
    """Write `lines`, each a JSON list of the cells of every field, to `path` as CSV.

    `cell_counts` has each field's column count. Continuation columns come last, so the others keep their
    indexes.
    """
    continuations = [
        (index, part) for index, cell_count in enumerate(cell_counts) for part in range(1, cell_count)
    ]
    # Without the byte-order mark, Excel reads the file in the system's legacy charset.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        continuation_fields = (
            format_continuation_name(fields[index], part + 1) for index, part in continuations
        )
        csv.writer(file).writerow([*fields, *continuation_fields])
        # Quoting every string keeps it in one cell even if the spreadsheet's delimiter is a semicolon.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for row in map(json.loads, lines):
            continuation_cells = (
                row[index][part] if part < len(row[index]) else "" for index, part in continuations
            )
            writer.writerow([*(cells[0] for cells in row), *continuation_cells])


def write_table(
    table_format: Literal["csv", "jsonl"],
    destination: Path,
    fields: Sequence[str],
    rows: Iterable[Mapping[str, object]],
    replace: bool = False,
) -> int:
    """Write the `fields` of `rows` atomically to `destination`, and return the row count."""
    row_count = 0
    with write_atomically(destination, replace) as staging_path:
        if table_format == "jsonl":
            with staging_path.open("w", encoding="utf-8", newline="") as file:
                for row in rows:
                    file.write(json.dumps({name: row.get(name) for name in fields}) + "\n")
                    row_count += 1
            return row_count
        # The header depends on the longest values, so the rows are spooled to a temporary file first.
        cell_counts = [1] * len(fields)
        with tempfile.TemporaryFile("w+", encoding="utf-8", dir=staging_path.parent) as spool_file:
            for row in rows:
                cells = [_split_into_cells(row.get(name)) for name in fields]
                cell_counts = list(map(max, cell_counts, map(len, cells), strict=True))
                spool_file.write(json.dumps(cells) + "\n")
                row_count += 1
            spool_file.seek(0)
            _write_csv(staging_path, fields, spool_file, cell_counts)
    return row_count
