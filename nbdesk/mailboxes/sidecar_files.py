"""Sidecar files (.msf, Info.plist, descmap.pce) and the folder names that only they contain."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress

from nbdesk.mail import limits
from nbdesk.mail.charsets import decode_text
from nbdesk.mailboxes.folders.folder_paths import (
    APPLE_MAILBOX_SUFFIXES,
    decode_imap_name,
    sanitize_level_name,
)
from nbdesk.mailboxes.readers.thunderbird import mork

SidecarReader = Callable[[str], bytes]
"""Returns the content of a "/"-joined path, on disk or in the same archive, or b"" if it is missing."""

# O_NONBLOCK prevents a file that was replaced by a pipe from blocking the import.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)

# Thunderbird replaces characters that are invalid in a file name with a hash, and numbers duplicate names.
THUNDERBIRD_MANGLED_SUFFIX = r"(?:[0-9a-f]{8}|-\d)"
_MANGLED_NAME = re.compile(rf"(.*{THUNDERBIRD_MANGLED_SUFFIX})(?:\.sbd)?")


def open_nonblocking(path: str, _flags: int = 0) -> int:
    """Return a read-only, non-blocking file descriptor for `path`. Usable as the `opener` of `open`."""
    return os.open(path, _OPEN_FLAGS)


def read_disk_file(path: str) -> bytes:
    """Return the content of the regular file at `path`, up to the message size limit plus 1, or b""."""
    with suppress(OSError, ValueError), open(path, "rb", opener=open_nonblocking) as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return file.read(min(status.st_size, limits.MAX_MESSAGE_BYTES + 1))
    return b""


def get_sibling_path(path: str, name: str) -> str:
    """Return the "/"-joined `path` with its last component replaced by `name`."""
    return path[: path.rfind("/") + 1] + name


def _parse_thunderbird_name(summary_content: bytes) -> str:
    try:
        tables = mork.parse_tables(summary_content, (b"onlineName", b"folderName"))
    except mork.MorkError:
        return ""
    cells = {
        column: value for table in tables for row in table.rows.values() for column, value in row.items()
    }
    server_name = decode_imap_name(decode_text(cells.get(b"onlineName", b"")).rpartition("/")[2])
    return server_name or decode_text(cells.get(b"folderName", b""))


def _parse_apple_mail_name(plist_content: bytes) -> str:
    import plistlib  # Slow to import.

    try:
        name = plistlib.loads(plist_content)["MailboxName"]
    except Exception:  # plistlib raises many types on invalid input. The directory name is used instead.
        return ""
    return name if isinstance(name, str) else ""


def _parse_eudora_name(descmap_content: bytes, file_name: str) -> str:
    """Return the display name of `file_name`. A line has display name, file name, type and unread flag."""
    rows = (line.rsplit(",", 3) for line in decode_text(descmap_content).splitlines())
    return next((row[0] for row in rows if len(row) == 4 and row[1].lower() == file_name.lower()), "")


def read_sidecar_name(path: str, read_sidecar: SidecarReader, *, is_directory: bool) -> str:
    """Return the name that a sidecar file specifies for the mail folder at `path`, or ""."""
    name, folder_name = path.rpartition("/")[2], ""
    if is_directory and name.lower().endswith(APPLE_MAILBOX_SUFFIXES):
        if plist_content := read_sidecar(f"{path}/Info.plist"):
            folder_name = _parse_apple_mail_name(plist_content)
    elif name.lower().endswith((".mbx", ".fol")):
        folder_name = _parse_eudora_name(read_sidecar(get_sibling_path(path, "descmap.pce")), name)
    elif match := _MANGLED_NAME.fullmatch(name):
        folder_name = _parse_thunderbird_name(read_sidecar(get_sibling_path(path, f"{match[1]}.msf")))
    return sanitize_level_name(folder_name)
