"""The headless loop that runs sync passes, training and Keep it clean while no window is open."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.sync.scheduler import HEADLESS_IDLE_TIME_FACTOR, SyncScheduler
from nbdesk.services.sync.sync_service import TICK_SECONDS, SyncEvent, SyncService
from nbdesk.services.training.process import TrainingProcess
from nbdesk.storage.database import StoreError

logger = logging.getLogger(__name__)

REFRESH_INTERVAL_SECONDS = 5
"""The interval at which the library is reread for changes by other processes."""


def run_sync_loop(
    library: Library,
    credential_store: CredentialStore,
    progress: Progress,
    sync_errors: dict[int, Exception | None] | None = None,
) -> Iterator[SyncEvent | Exception]:
    """Yield a `SyncEvent` for each sync pass, and each new library error, until `progress` is cancelled.

    `sync_errors` is passed to `SyncService`.
    """
    events: SimpleQueue[SyncEvent | Exception] = SimpleQueue()
    scheduler = SyncScheduler(idle_time_factor=HEADLESS_IDLE_TIME_FACTOR)
    sync_service = SyncService(library, credential_store, scheduler, events.put, events.put, sync_errors)
    training_process = TrainingProcess(library)
    last_refresh_time = time.monotonic()
    logger.info("Headless sync started")
    try:
        while not progress.is_cancelled:
            if time.monotonic() - last_refresh_time > REFRESH_INTERVAL_SECONDS:
                # The next sync pass fails with the same error, and reports it.
                with suppress(StoreError):
                    library.refresh_snapshot()
                last_refresh_time = time.monotonic()
            sync_service.tick()
            training_process.poll_process()
            try:
                yield events.get(timeout=TICK_SECONDS / 2)
            except Empty:
                continue
    finally:
        sync_service.stop()
        training_process.stop()
        sync_service.join_threads()
        logger.info("Headless sync ended")
