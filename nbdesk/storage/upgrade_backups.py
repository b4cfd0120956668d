"""Naming, finding and deleting the backups that upgrades write beside a library."""

import logging
import re
import time
from collections.abc import Iterable
from pathlib import Path

from nbdesk.core.errors import UserError

logger = logging.getLogger(__name__)

_USER_VERSION_BYTES = slice(60, 64)
"""The position of `PRAGMA user_version` in an SQLite file header."""


def get_pending_path(library_path: Path) -> Path:
    """Return the path of the backup until its upgrade is committed."""
    return library_path.with_name(f"{library_path.name}.upgrade-backup.part")


def publish_backup(library_path: Path, old_format: int) -> None:
    """Give the pending backup its final name. If that fails it stays pending, and `find_backups` lists it."""
    timestamp = time.strftime("%Y-%m-%d %H%M%S")
    backup_path = library_path.with_stem(f"{library_path.stem} format {old_format} {timestamp}")
    try:
        if not backup_path.exists():
            get_pending_path(library_path).rename(backup_path)
    except OSError as error:
        logger.warning("Upgrade backup not renamed: errno=%s", error.errno)


def _is_unmodified_backup(path: Path, named_format: int) -> bool:
    """Return whether `path` still has `named_format` and an empty write-ahead log.

    Opening a backup upgrades it, so any other backup is in use as a library.
    """
    wal_path = Path(f"{path}-wal")
    try:
        if path.is_symlink() or not path.is_file() or (wal_path.exists() and wal_path.stat().st_size):
            return False
        with path.open("rb") as file:
            header = file.read(_USER_VERSION_BYTES.stop)
    except OSError:
        return False
    return (
        header.startswith(b"SQLite format 3") and int.from_bytes(header[_USER_VERSION_BYTES]) == named_format
    )


def find_backups(library_path: Path) -> list[Path]:
    """Return the backups of `library_path` that still have the name and format that an upgrade gave."""
    stem, suffix = re.escape(library_path.stem), re.escape(library_path.suffix)
    name_pattern = re.compile(rf"{stem} format (\d+) \d{{4}}-\d\d-\d\d \d{{6}}{suffix}")
    return [
        path
        for path in sorted(library_path.parent.iterdir())
        if path == get_pending_path(library_path)
        or ((match := name_pattern.fullmatch(path.name)) and _is_unmodified_backup(path, int(match[1])))
    ]


def delete_backups(library_path: Path, backup_paths: Iterable[Path]) -> None:
    """Delete those of `backup_paths` that `find_backups` still lists."""
    for path in set(backup_paths).intersection(find_backups(library_path)):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"The backup “{path}” could not be deleted: {error.strerror}.") from error
