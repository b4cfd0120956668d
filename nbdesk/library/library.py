"""An open library: transactions on its file, and publication of snapshots of its contents."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from nbdesk.classifier.preferences import Preferences
from nbdesk.library.change_set import ChangeSet, diff_contents, diff_results
from nbdesk.library.contents import reload_contents
from nbdesk.library.options import LibraryOptions
from nbdesk.library.snapshot import Snapshot
from nbdesk.library.training_result import TrainingResult
from nbdesk.storage import opening, settings
from nbdesk.storage.database import Connection
from nbdesk.storage.raw_queries import PREFERENCES_KEY


@dataclass(eq=False)
class Transaction:
    """A write transaction and the changes that it caused."""

    connection: Connection
    changes: ChangeSet = ChangeSet.NONE
    """Complete once the transaction's block has ended. It may include concurrent commits."""


class Library:
    """A thread-safe handle to a library file.

    Each new `snapshot` goes to `listeners`, with its `ChangeSet`.
    """

    def __init__(self, path: Path, *, create: bool = True) -> None:
        self._database = opening.open_database(path, create=create)
        self.path, self.is_read_only = self._database.path, self._database.is_read_only
        self.options = LibraryOptions()
        self.snapshot = Snapshot()
        self.listeners: list[Callable[[Snapshot, ChangeSet], object]] = []
        self.running_import_count = self.indexing_import_count = 0
        """The number of imports that are storing messages, and of those that are indexing afterwards."""
        self._publish_lock = threading.Lock()
        self._open_transactions: list[Transaction] = []
        try:
            self.refresh_snapshot()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def owns_file(self, path: str) -> bool:
        """Return whether `path` is the library file, its write-ahead log or its shared-memory file."""
        return path.removesuffix("-wal").removesuffix("-shm") == str(self.path)

    def read(self) -> AbstractContextManager[Connection]:
        """Open a read transaction."""
        return self._database.read()

    def write(self, *, durable: bool = True) -> AbstractContextManager[Connection]:
        """Open a write transaction that does not refresh the snapshot. See `Database.write` for `durable`."""
        return self._database.write(durable=durable)

    @contextmanager
    def begin_transaction(self) -> Iterator[Transaction]:
        """Open a durable write transaction, and refresh the snapshot after its commit."""
        with ExitStack() as cleanup:
            with self.write() as connection:
                transaction = Transaction(connection)
                # Another thread's `refresh_snapshot` may be the first to read this commit.
                self._open_transactions.append(transaction)
                cleanup.callback(self._open_transactions.remove, transaction)
                yield transaction
            self.refresh_snapshot()

    @contextmanager
    def write_and_refresh(self) -> Iterator[Connection]:
        """Like `begin_transaction`, for a caller that does not need the `ChangeSet`."""
        with self.begin_transaction() as transaction:
            yield transaction.connection

    def update_preferences(self, get_changes: Callable[[Preferences], dict[str, Any]]) -> ChangeSet:
        """Set the preference fields that `get_changes` returns, and return what changed.

        `get_changes` receives the stored preferences, which include changes by other processes.
        """
        with self.begin_transaction() as transaction:
            connection = transaction.connection
            preferences_json = settings.read_setting(connection, PREFERENCES_KEY, {})
            previous = Preferences.from_json(preferences_json)
            # Keep the keys that only another version of nbdesk defines.
            settings.write_setting(
                connection,
                PREFERENCES_KEY,
                preferences_json | replace(previous, **get_changes(previous)).to_json(),
            )
        return transaction.changes

    def compact_file(self) -> None:
        """Rewrite the library file, so that no deleted data remains in it."""
        self._database.compact_file()

    def write_backup(self, target_path: Path) -> None:
        """Write a consistent copy of the library to `target_path`."""
        opening.write_backup(self._database, target_path)

    def refresh_snapshot(self) -> Snapshot:
        """Load the commits of any process, publish a snapshot if anything changed, and return the latest."""
        with self._publish_lock:
            with self.read() as connection:
                contents = reload_contents(connection, self.snapshot.contents)
            if changes := diff_contents(self.snapshot, contents):
                for transaction in self._open_transactions.copy():
                    transaction.changes |= changes
                self._publish_snapshot(replace(self.snapshot, contents=contents), changes)
            return self.snapshot

    def publish_result(self, training_result: TrainingResult) -> None:
        """Publish a snapshot with `training_result`. Only the training service may call this."""
        with self._publish_lock:
            snapshot = replace(self.snapshot, training_result=training_result)
            self._publish_snapshot(snapshot, diff_results(self.snapshot, snapshot))

    def _publish_snapshot(self, snapshot: Snapshot, changes: ChangeSet) -> None:
        self.snapshot = snapshot.precompute_arrays() if self.options.precompute_snapshots else snapshot
        for listener in self.listeners.copy():
            listener(snapshot, changes)
