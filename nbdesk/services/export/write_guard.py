"""Validation of output paths, so that nothing is written in or over a source, or over the library.

Files are compared by device and inode, since links, mounts and case-insensitive file systems give one file
many paths.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nbdesk.core.errors import UserError
from nbdesk.library.library import Library
from nbdesk.storage import sources

FileIdentity = tuple[int, int] | str


def check_output_path(library: Library, output_path: Path) -> None:
    """Raise `UserError` if `output_path` overlaps the library's files or a source.

    Call it before writing to any path that the user chose.
    """
    library_identities = {
        _get_identity(f"{library.path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")
    }
    if _get_identity(output_path) in library_identities:
        raise UserError(f"“{output_path}” is the library itself. Choose another name.")
    source_paths: list[str] = []
    for source in library.refresh_snapshot().contents.sources:
        if source.settings.loose:
            # The path of a loose source is only the directory in which its files were selected.
            with library.read() as connection:
                source_paths += sources.list_file_paths(connection, source.id)
        elif not source.is_account:
            source_paths.append(source.path)
    check_outside_sources(map(Path, source_paths), output_path)


def check_outside_sources(source_paths: Iterable[Path], output_path: Path) -> None:
    """Raise `UserError` if `output_path` is one of `source_paths`, is inside one, or contains one."""
    # If `output_path` is a symlink, check both its target and its own directory.
    resolved_paths = (_resolve_path(output_path), _resolve_path(output_path.parent))
    output_identity = _get_identity(output_path)
    enclosing_identities = {
        _get_identity(path)
        for resolved_path in resolved_paths
        for path in (resolved_path, *resolved_path.parents)
    }
    is_directory = os.path.isdir(output_path)  # noqa: PTH112 (Path.is_dir raises without permission)
    inode = _get_hard_link_inode(output_path)
    for source_path in source_paths:
        for linkable_path in _iter_linkable_paths(source_path, inode):
            identity = _get_identity(linkable_path)
            if identity == output_identity and linkable_path is source_path:
                relation = "is a source"
            elif identity in enclosing_identities:
                relation = f"is part of the source “{source_path}”"
            elif is_directory and output_identity in map(_get_identity, _resolve_path(linkable_path).parents):
                relation = f"holds the source “{source_path}”"
            else:
                continue
            raise UserError(f"“{output_path}” {relation}, and sources are only read. Choose another place.")


def _resolve_path(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _get_identity(path: Path | str) -> FileIdentity:
    """Return the device and inode of `path`, or its normalized real path if it has no inode."""
    with suppress(OSError):
        if (status := Path(path).stat()).st_ino:
            return status.st_dev, status.st_ino
    return os.path.normcase(_resolve_path(path))


def _get_hard_link_inode(path: Path) -> int | None:
    """Return the inode of `path` if it is a file with several hard links, else None."""
    with suppress(OSError):
        if path.is_file() and (status := path.stat()).st_nlink > 1:
            return status.st_ino
    return None


def _iter_linkable_paths(source_path: Path, inode: int | None) -> Iterator[Path]:
    """Yield `source_path` and its entries that may have an outside path.

    These are directories, symlinks and the files with `inode`.
    """
    yield source_path
    pending_paths, seen_identities = [source_path], {_get_identity(source_path)}
    while pending_paths:
        # Listing fails for a file, and for a directory that an import could not read either.
        with suppress(OSError), os.scandir(pending_paths.pop()) as entries:
            for entry in entries:
                if entry.is_symlink() or entry.is_dir() or (inode and entry.inode() == inode):
                    yield (path := Path(entry.path))
                    if (identity := _get_identity(path)) not in seen_identities:
                        seen_identities.add(identity)
                        pending_paths.append(path)
