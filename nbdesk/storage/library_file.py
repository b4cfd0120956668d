"""Plain `sqlite3` connections to a library file, without SQLAlchemy."""

import os
import sqlite3
from pathlib import Path, PurePath
from urllib.parse import quote


def build_file_uri(path: PurePath) -> str:
    """Return the SQLite URI of `path`.

    SQLite allows no host, so a UNC server name becomes part of the path.
    """
    return "file:///" + quote(os.fsencode(path.as_posix().removeprefix("/")), safe="/:")


def is_read_only(path: Path) -> bool:
    """Return whether `path` or its directory is not writable."""
    return not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def open_connection(path: Path, read_only: bool, busy_timeout_seconds: float) -> sqlite3.Connection:
    """Open `path` in autocommit mode. The file is never created."""
    mode = "rw"
    if read_only:
        # Without "immutable", SQLite creates a write-ahead log next to the file even for reading.
        mode = "ro" if Path(f"{path}-wal").exists() else "ro&immutable=1"
    uri = f"{build_file_uri(path)}?mode={mode}"
    connection = sqlite3.connect(
        uri, uri=True, timeout=busy_timeout_seconds, isolation_level=None, check_same_thread=False
    )
    # On macOS, fsync leaves the data in the drive's cache. Other systems ignore these settings.
    connection.execute("PRAGMA fullfsync = ON")
    connection.execute("PRAGMA checkpoint_fullfsync = ON")
    return connection
