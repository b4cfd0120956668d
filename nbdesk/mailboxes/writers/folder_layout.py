"""Mapping of exported folders, whose names are untrusted, to paths on disk.

A Maildir uses the Maildir++ layout, mbox files use Thunderbird's, and EML files use plain directories.
"""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.folder_paths import join_folder
from nbdesk.mailboxes.folders.role_inference import get_role_by_name
from nbdesk.mailboxes.readers.non_mail_files import get_skip_reason
from nbdesk.mailboxes.writers.mailbox_writers import MailFormat, sanitize_file_name

Levels = tuple[str, ...]

_MAX_PATH_BYTES = 240
"""A Maildir folder's whole path is one file name of at most 255 bytes. The margin is for a number suffix."""
_MIN_NAME_LENGTH = 16
"""A name is not truncated below this many characters. The folder moves up a level instead."""
# Names with a special meaning to mail clients or to nbdesk's readers.
_RESERVED_NAMES: dict[MailFormat, re.Pattern[str]] = {
    "maildir": re.compile(r"(?i)noindex|noupdate|notmuch|nnmaildir"),
    "mbox": re.compile(r"(?i)mbox|.*\.(?:lock|original|js|ini)"),
    "eml": re.compile(r"(?i)cur|new|tmp|messages|.*\.(?:eml|original|js|ini)"),
}


class ExportMailbox(NamedTuple):
    """A source or account that is exported as one folder tree."""

    name: str
    key: Hashable
    """Distinguishes mailboxes with the same `name`."""


class ExportFolder(NamedTuple):
    """A folder to export. `levels` is its path within `mailbox`."""

    mailbox: ExportMailbox
    levels: Levels
    role: FolderRole


def _sanitize_folder_name(mail_format: MailFormat, text: str) -> str:
    """Return `text` as a file name that is valid in `mail_format` and is unchanged by a re-import."""
    # Dovecot interprets a leading ~ as a home directory.
    name = re.sub("^~", "_", sanitize_file_name(text))
    if _RESERVED_NAMES[mail_format].fullmatch(name):
        return f"{name}_"
    if mail_format == "maildir":
        return name.replace(".", "_")
    is_misread = (
        get_skip_reason(name if mail_format == "mbox" else f"{name}/") or join_folder("", name) != name
    )
    return f"_{name.replace('.', '_')}" if is_misread else name


def _format_path(mail_format: MailFormat, levels: Levels) -> str:
    """Return the path of the folder `levels`, relative to the directory of its mailbox."""
    if mail_format != "maildir":
        return (".sbd/" if mail_format == "mbox" else "/").join(levels)
    from imapclient import imap_utf7  # Slow to import.

    if levels[0].upper() == "INBOX":
        levels = ("INBOX", *levels[1:])
    return "" if levels == ("INBOX",) else "." + imap_utf7.encode(".".join(levels)).decode()


def _generate_name_candidates(name: str) -> Iterator[str]:
    return chain([name], (f"{name} ({number})" for number in count(2)))


class _NameAllocator:
    """Allocates paths that are unique even on a file system that ignores case and Unicode normalization."""

    def __init__(self, mail_format: MailFormat) -> None:
        self._mail_format = mail_format
        self._reserved_keys: set[str] = set()

    def allocate(self, parent: Levels, text: str) -> Levels:
        """Return unused levels for a folder named `text` under `parent`, within `_MAX_PATH_BYTES`."""
        name = _sanitize_folder_name(self._mail_format, text)
        while len(_format_path(self._mail_format, (*parent, name)).encode()) > _MAX_PATH_BYTES:
            if len(name) > _MIN_NAME_LENGTH:
                name = _sanitize_folder_name(
                    self._mail_format, name[: max(_MIN_NAME_LENGTH, len(name) * 3 // 4)].replace(".", "_")
                )
            else:
                parent = parent[:-1]
        return next(
            levels
            for candidate in _generate_name_candidates(name)
            if self._try_reserve(levels := (*parent, candidate))
        )

    def _try_reserve(self, levels: Levels) -> bool:
        key = unicodedata.normalize("NFD", "/".join(levels)).casefold()
        is_free = key not in self._reserved_keys
        self._reserved_keys.add(key)
        return is_free


def _assign_folder_paths(
    mail_format: MailFormat, folders: Collection[ExportFolder]
) -> Iterator[tuple[ExportFolder, str]]:
    """Yield each of one mailbox's `folders` with its unique relative path."""
    allocator = _NameAllocator(mail_format)
    allocated: dict[Levels, Levels] = {(): ()}
    used_levels: set[Levels] = set()

    def get_sort_key(folder: ExportFolder) -> tuple[object, ...]:
        """Resolve name conflicts in favour of a standard folder, then of a name that needs no sanitizing."""
        is_plain = folder.role in (FolderRole.NONE, FolderRole.OTHER)
        is_renamed = _sanitize_folder_name(mail_format, folder.levels[-1]) != folder.levels[-1]
        return len(folder.levels), folder.role != FolderRole.INBOX, is_plain, is_renamed

    for folder in sorted(folders, key=get_sort_key):
        levels = folder.levels
        if (
            mail_format == "maildir"
            and folder.role == FolderRole.INBOX
            and len(levels) == 1
            and not used_levels
        ):
            allocated[levels] = allocator.allocate((), "INBOX")
        for depth in range(1, len(levels) + 1):
            if levels[:depth] not in allocated:
                allocated[levels[:depth]] = allocator.allocate(
                    allocated[levels[: depth - 1]], levels[depth - 1]
                )
        output_levels = (
            allocator.allocate(allocated[levels[:-1]], levels[-1])
            if levels in used_levels
            else allocated[levels]
        )
        used_levels.add(levels)
        yield folder, _format_path(mail_format, output_levels)


def plan_layout(
    mail_format: MailFormat, folders: Collection[ExportFolder]
) -> dict[Path, dict[ExportFolder, str]]:
    """Return the directory of each mailbox, mapped to the relative paths of its `folders`.

    A single mailbox gets no directory of its own.
    """
    by_mailbox: dict[ExportMailbox, list[ExportFolder]] = {}
    for folder in folders:
        by_mailbox.setdefault(folder.mailbox, []).append(folder)
    allocator, layout = _NameAllocator("eml"), {}
    for (name, _), mailbox_folders in by_mailbox.items():
        # Without the suffix, an import would mistake the mailbox for a standard folder.
        levels = allocator.allocate(
            (), name if get_role_by_name(name) == FolderRole.NONE else f"{name} (source)"
        )
        layout[Path(*levels) if len(by_mailbox) > 1 else Path()] = dict(
            _assign_folder_paths(mail_format, mailbox_folders)
        )
    return layout
