"""A file lock for each source, which gives mutual exclusion between threads and between processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nbdesk.core.errors import UserError


@contextmanager
def lock_source(library_path: Path, source_id: int, on_wait: Callable[[], object]) -> Iterator[None]:
    """Hold the lock of `source_id`, calling `on_wait` every 0.1 s while blocked. A crash releases the lock.

    The lock file is in the directory of `library_path`, the only one that every writer can write to.
    """
    from filelock import FileLock, Timeout  # Slow to import, and most commands take no lock.

    lock = FileLock(library_path.with_name(f".{library_path.name}-{source_id}.lock"), mode=0o600)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.1)
        except Timeout:
            on_wait()
        except OSError as error:
            raise UserError(
                f"“{library_path}” could not be locked: {error.strerror}. "
                "Keep it in a folder on a local disk that you may write to."
            ) from error
    try:
        yield
    finally:
        lock.release()
