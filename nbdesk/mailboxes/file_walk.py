"""Recursive directory walk that yields each file with the name of its mail folder."""

import os
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from nbdesk.mailboxes.excluded_directories import PROGRAM_DATA_REASON, find_excluded_names
from nbdesk.mailboxes.folders.folder_paths import count_naming_directories, join_directories, join_folder
from nbdesk.mailboxes.items import ImportIssue
from nbdesk.mailboxes.sidecar_files import read_disk_file, read_sidecar_name

UNDELIVERED_REASON = "It is in a Maildir's tmp folder, which holds unfinished deliveries."


@dataclass(frozen=True, slots=True)
class MailFile:
    """A regular file that may contain mail. `folder` is the "/"-joined name of its mail folder."""

    path: str
    folder: str
    size: int
    modified_ns: int


@dataclass(frozen=True, slots=True)
class _Directory:
    """A stack frame of the walk. `names` are the directory's path components from the root on."""

    names: tuple[str, ...]
    sidecar_names: tuple[str, ...]
    """For each of `names`, the folder name from a sidecar file, or ""."""
    folder: str
    entries: Iterator[os.DirEntry[str]]
    is_maildir_tmp: bool
    excluded_names: Collection[str]
    """The entries that are a mail client's internal data."""


def create_read_error_issue(path: str, error: OSError) -> ImportIssue:
    """Return the failure to report when reading `path` raised `error`."""
    return ImportIssue(path, "", f"It cannot be read: {error.strerror or error}.", is_failure=True)


def _create_special_file_issue(path: str) -> ImportIssue:
    return ImportIssue(path, "", "It is a pipe, socket or device, not a file.", is_failure=False)


def _read_sidecar_name(path: Path, *, is_directory: bool = True) -> str:
    return read_sidecar_name(path.as_posix(), read_disk_file, is_directory=is_directory)


def _scan_directory(path: str, names: tuple[str, ...], sidecar_names: tuple[str, ...]) -> _Directory:
    with os.scandir(path) as entries:
        sorted_entries = sorted(entries, key=attrgetter("name"))
    is_tmp = names[-1] == "tmp" and Path(path).with_name("cur").is_dir()
    excluded_names = find_excluded_names(Path(path), {entry.name for entry in sorted_entries})
    folder = join_directories("", names, sidecar_names) or names[-1]
    return _Directory(names, sidecar_names, folder, iter(sorted_entries), is_tmp, excluded_names)


def walk_files(root: Path) -> Iterator[MailFile | ImportIssue]:
    """Yield each file at or under `root` in name order, or an issue for an entry that is skipped.

    Symbolic links are followed, and each directory is visited once.
    """
    path = os.path.abspath(root)  # noqa: PTH100 (resolving links would change the name that the user chose)
    absolute_root = Path(path)
    try:
        status = absolute_root.stat()
        if stat.S_ISREG(status.st_mode):
            mailbox = absolute_root.parent if absolute_root.name == "mbox" else absolute_root
            folder = join_folder(
                "", mailbox.name, _read_sidecar_name(mailbox, is_directory=mailbox != absolute_root)
            )
            yield MailFile(path, folder, status.st_size, status.st_mtime_ns)
        elif stat.S_ISDIR(status.st_mode):
            depth = count_naming_directories(absolute_root.parts)
            naming_paths = [*reversed(absolute_root.parents), absolute_root][-depth:]
            root_directory = _scan_directory(
                path,
                tuple(directory.name for directory in naming_paths),
                tuple(map(_read_sidecar_name, naming_paths)),
            )
            yield from _walk_tree(root_directory, {(status.st_dev, status.st_ino)})
        else:
            yield _create_special_file_issue(path)
    except OSError as error:
        yield create_read_error_issue(path, error)


def _walk_tree(
    root_directory: _Directory, visited_inodes: set[tuple[int, int]]
) -> Iterator[MailFile | ImportIssue]:
    """Walk `root_directory` depth first. `visited_inodes` holds (device, inode) pairs to detect cycles."""
    stack = [root_directory]
    while stack:
        directory = stack[-1]
        for entry in directory.entries:
            if entry.name in directory.excluded_names:
                yield ImportIssue(entry.path, "", PROGRAM_DATA_REASON, is_failure=False)
                continue
            try:
                status = entry.stat()
                if stat.S_ISREG(status.st_mode):
                    if directory.is_maildir_tmp:
                        yield ImportIssue(entry.path, "", UNDELIVERED_REASON, is_failure=False)
                    else:
                        yield MailFile(entry.path, directory.folder, status.st_size, status.st_mtime_ns)
                    continue
                if not stat.S_ISDIR(status.st_mode):
                    yield _create_special_file_issue(entry.path)
                    continue
                status = Path(entry.path).stat()  # On Windows, a directory listing has no inode numbers.
                if (status.st_dev, status.st_ino) in visited_inodes:
                    yield ImportIssue(
                        entry.path, "", "It leads to a folder that was already read.", is_failure=False
                    )
                    continue
                visited_inodes.add((status.st_dev, status.st_ino))
                sidecar_names = (*directory.sidecar_names, _read_sidecar_name(Path(entry.path)))
                stack.append(_scan_directory(entry.path, (*directory.names, entry.name), sidecar_names))
                break
            except OSError as error:
                if entry.is_symlink():
                    yield ImportIssue(entry.path, "", "It is a link that leads nowhere.", is_failure=False)
                else:
                    yield create_read_error_issue(entry.path, error)
        else:
            stack.pop()
