"""Connections and transactions on a library file, and translation of SQLite errors for the user."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from nbdesk.core.errors import UserError
from nbdesk.storage import library_file

__all__ = ["Connection", "Database", "StoreError"]

logger = logging.getLogger(__name__)

BUSY_TIMEOUT_SECONDS = 30
NOT_A_LIBRARY_EXPLANATION = "is not an nbdesk library. To bring mail in, import it"
_CORRUPTION_EXPLANATION = "is damaged. Open a backup, or import your mail into a new library"
_LOCKING_EXPLANATION = (
    "cannot be locked where it is, as on a network share. Keep it on a local disk that has room"
)
_EXPLANATIONS_BY_CODE = {
    sqlite3.SQLITE_IOERR_SHMOPEN: _LOCKING_EXPLANATION,
    sqlite3.SQLITE_IOERR_SHMMAP: _LOCKING_EXPLANATION,
    sqlite3.SQLITE_IOERR_SHMLOCK: _LOCKING_EXPLANATION,
    sqlite3.SQLITE_IOERR_LOCK: _LOCKING_EXPLANATION,
    sqlite3.SQLITE_IOERR_RDLOCK: _LOCKING_EXPLANATION,
    sqlite3.SQLITE_PROTOCOL: _LOCKING_EXPLANATION,
    sqlite3.SQLITE_FULL: "could not be written because the disk is full. Free some space and try again",
    sqlite3.SQLITE_IOERR: "could not be read or written. Check that its disk is connected and has room",
    sqlite3.SQLITE_READONLY: "is read-only, so nothing was changed. Use a copy that you may write to",
    sqlite3.SQLITE_CANTOPEN: "could not be opened. Check that it is a file that you may use, on a local disk",
    sqlite3.SQLITE_BUSY: "is busy in another program. Try again when that has finished",
    sqlite3.SQLITE_NOTADB: NOT_A_LIBRARY_EXPLANATION,
    sqlite3.SQLITE_CORRUPT: _CORRUPTION_EXPLANATION,
}


class StoreError(UserError):
    """The library file could not be read or written. The current transaction is rolled back."""


class Database:
    """An SQLite file that any thread may use. Readers never block, and writers are serialized."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_read_only = library_file.is_read_only(path)
        self._is_corrupt = False
        self._write_lock = threading.Lock()
        self._engine = create_engine(
            "sqlite://", creator=self._open_connection, poolclass=QueuePool, max_overflow=-1
        )

    def _open_connection(self) -> sqlite3.Connection:
        connection = library_file.open_connection(self.path, self.is_read_only, BUSY_TIMEOUT_SECONDS)
        connection.execute("PRAGMA foreign_keys = ON")
        # Some builds overwrite every freed page, which is slow. `compact_file` erases them when required.
        connection.execute("PRAGMA secure_delete = FAST")
        return connection

    def create_error(self, explanation: str) -> StoreError:
        """Return an error whose message is the library's path followed by `explanation`."""
        return StoreError(f"“{self.path}” {explanation}.")

    def mark_corrupt(self) -> StoreError:
        """Disable writes, which could worsen the corruption, and return the error to raise."""
        if not self._is_corrupt:
            logger.warning("Library file is corrupt; writes are disabled")
        self._is_corrupt = True
        return self.create_error(_CORRUPTION_EXPLANATION)

    @contextmanager
    def _open_session(self, *setup_statements: str) -> Iterator[Connection]:
        """Yield a connection after running `setup_statements`.

        Translate known SQLite errors to `StoreError`.
        """
        try:
            with self._engine.begin() as connection:
                for statement in setup_statements:
                    connection.exec_driver_sql(statement)
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            extended_code = getattr(cause, "sqlite_errorcode", 0)
            primary_code = extended_code & 0xFF
            if primary_code == sqlite3.SQLITE_CORRUPT:
                raise self.mark_corrupt() from error
            if explanation := _EXPLANATIONS_BY_CODE.get(extended_code) or _EXPLANATIONS_BY_CODE.get(
                primary_code
            ):
                logger.warning("SQLite operation failed: error_code=%s", extended_code)
                raise self.create_error(explanation) from error
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open a read transaction, which sees a consistent state of the library."""
        with self._open_session("BEGIN") as connection:
            yield connection

    @contextmanager
    def _open_write_session(self, *setup_statements: str) -> Iterator[Connection]:
        if self._is_corrupt:
            raise self.mark_corrupt()
        with self._write_lock, self._open_session(*setup_statements) as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """Open an atomic write transaction.

        If `durable`, the commit survives a power failure. Otherwise it survives only a process crash, which
        is sufficient for work that can be repeated.
        """
        sync_level = "FULL" if durable else "NORMAL"
        with self._open_write_session(f"PRAGMA synchronous = {sync_level}", "BEGIN IMMEDIATE") as connection:
            yield connection

    def execute_statements(self, *statements: str) -> None:
        """Execute `statements`, which SQLite allows only outside a transaction."""
        with self._open_write_session(*statements):
            pass

    @contextmanager
    def begin_migration(self) -> Iterator[Connection]:
        """Open a write transaction with foreign keys off, so that rebuilding a table deletes no labels."""
        try:
            with self._open_write_session("PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE") as connection:
                yield connection
        finally:
            self._engine.dispose()

    def compact_file(self) -> None:
        """Rewrite the file, so that no deleted data remains in it or in its write-ahead log."""
        self.execute_statements("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)")

    def copy_to(self, target_path: Path) -> None:
        """Write a consistent copy of the library to `target_path`, even while the library is in use."""
        with (
            self._open_session(),
            closing(self._open_connection()) as source,
            closing(sqlite3.connect(target_path)) as copy,
        ):
            source.backup(copy)

    def close(self) -> None:
        self._engine.dispose()
