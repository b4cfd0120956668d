"""Opening a library file: creation, validation and migration to the current format."""

import logging
import os
from pathlib import Path

from sqlalchemy import Connection

from nbdesk.core.errors import UserError
from nbdesk.core.paths import LIBRARY_SUFFIX
from nbdesk.mailboxes.writers.mailbox_writers import write_atomically
from nbdesk.storage import full_text, upgrade_backups
from nbdesk.storage.database import NOT_A_LIBRARY_EXPLANATION, Database
from nbdesk.storage.migrations import MIGRATIONS, normalize_sender_keys
from nbdesk.storage.schema import metadata

logger = logging.getLogger(__name__)

APPLICATION_ID = int.from_bytes(b"nbdk")
FORMAT_VERSION = 3
# Checking every page of a larger file would delay startup. Its corruption is detected when it is read.
MAX_INTEGRITY_CHECK_BYTES = 64 << 20


def open_database(path: Path, *, create: bool) -> Database:
    """Open the library at `path`, migrating it if necessary. If it is missing and `create`, create it.

    Raise `UserError` for a file that is not a usable library, and leave that file unchanged.
    """
    path = path.expanduser().resolve()
    try:
        if not path.exists():
            if not create:
                raise UserError(f"There is no library at “{path}”. Import some mail to make one.")
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise UserError(
            f"“{path}” could not be {'made' if create else 'opened'}: {error.strerror}. "
            "Use --library to name a library in a folder that you may write to."
        ) from error
    database = Database(path)
    try:
        stored_format = _validate_file(database)
        if stored_format == 0:
            # An empty file with another suffix may be an empty mailbox.
            if not create and path.suffix != LIBRARY_SUFFIX:
                raise database.create_error(NOT_A_LIBRARY_EXPLANATION)
            _create_schema(database)
        elif stored_format < FORMAT_VERSION:
            _migrate_database(database)
    except BaseException:
        database.close()
        raise
    logger.info("Library opened: stored_format=%s is_read_only=%s", stored_format, database.is_read_only)
    return database


def write_backup(database: Database, target_path: Path) -> None:
    """Write a copy of `database` to `target_path` atomically, replacing any existing file."""
    with write_atomically(target_path, replace=True) as temporary_path:
        database.copy_to(temporary_path)


def _read_pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _validate_file(database: Database) -> int:
    """Check the file's type, version and integrity. Return its format version, or 0 if it is empty."""
    with database.read() as connection:
        if _read_pragma(connection, "application_id") != APPLICATION_ID:
            # SQLite also treats a file of one byte as an empty database.
            if _read_pragma(connection, "schema_version") or database.path.stat().st_size % 512:
                raise database.create_error(NOT_A_LIBRARY_EXPLANATION)
            return 0
        stored_format = _read_pragma(connection, "user_version")
        if stored_format > FORMAT_VERSION:
            raise database.create_error("was saved by a newer nbdesk. Update nbdesk to open it")
        if database.path.stat().st_size <= MAX_INTEGRITY_CHECK_BYTES:
            # Checking the whole file would open the search index, which is derived data and can be rebuilt.
            check_results = connection.exec_driver_sql(
                "SELECT quick_check FROM (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage),"
                " pragma_quick_check(name)"
            )
            if set(check_results.scalars()) - {"ok"}:
                raise database.mark_corrupt()
        return stored_format


def _create_schema(database: Database) -> None:
    database.path.chmod(0o600)
    # Large pages waste less space around compressed messages.
    database.execute_statements("PRAGMA page_size = 16384", "PRAGMA journal_mode = WAL")
    with database.write() as connection:
        if _read_pragma(connection, "user_version") == 0:
            metadata.create_all(connection, checkfirst=False)
            full_text.reset_index(connection)
            connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
            logger.info("Library created: format=%s", FORMAT_VERSION)


def _migrate_database(database: Database) -> None:
    """Back up the library, then run all pending migrations in one transaction.

    The backup gets its final name after the commit, so each attempt replaces the copy of an interrupted one.
    """
    pending_path = upgrade_backups.get_pending_path(database.path)
    with database.begin_migration() as connection:
        old_format = _read_pragma(connection, "user_version")
        if (
            old_format >= FORMAT_VERSION
        ):  # Another process upgraded the library while this one waited for the lock.
            return
        logger.info("Migration started: old_format=%s new_format=%s", old_format, FORMAT_VERSION)
        write_backup(database, pending_path)
        for format_version in range(old_format, FORMAT_VERSION):
            if format_version > 1:  # Format 1 stores no sender keys. A later step may copy them.
                normalize_sender_keys(connection)
            MIGRATIONS[format_version](connection)
        if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            logger.warning("Migration violates a foreign key; rolling back")
            raise database.create_error("could not be upgraded and was left as it was")
        connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
    logger.info("Migration ended")
    upgrade_backups.publish_backup(database.path, old_format)
