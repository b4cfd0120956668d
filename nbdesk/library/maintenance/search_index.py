"""Updating the full-text search index after an import, a source removal, a reset or corruption."""

import logging
import threading
from itertools import batched
from weakref import WeakSet

from nbdesk.core.arrays import Int64s
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.maintenance.raw_batches import iter_parsed_batches
from nbdesk.library.parser_pool.parse_job import ParseOptions
from nbdesk.library.parser_pool.pool import ParserPool
from nbdesk.storage import full_text

logger = logging.getLogger(__name__)

INDEXING_STAGE = "Preparing the search"
BATCHES_PER_TRANSACTION = 3
"""A higher value makes indexing faster, but blocks other writes, such as a new label, for longer."""
_rebuild_lock = threading.Lock()
# A message may hang the parser every time, so failed messages are retried only once per opened library.
_retried_libraries: WeakSet[Library] = WeakSet()


def update_search_index(library: Library, progress: Progress, *, is_corrupt: bool = False) -> None:
    """Index all unindexed and queued messages. If there are none, this costs a few short queries.

    If `is_corrupt`, or if corruption is detected, rebuild the whole index.
    """
    try:
        _update_index(library, progress, is_corrupt)
    except full_text.CorruptIndexError:
        logger.warning("Search index is damaged; rebuilding it")
        _update_index(library, progress, True)


def index_queued_batches(library: Library, batch_count: int, progress: Progress) -> None:
    """Index `batch_count` queued batches. A corrupt index is reset, for `update_search_index` to rebuild."""
    try:
        _index_queued_batches(library, batch_count, progress)
    except full_text.CorruptIndexError:
        logger.warning("Search index is damaged; resetting it")
        _reset_index(library)


def _update_index(library: Library, progress: Progress, is_corrupt: bool) -> None:
    with _rebuild_lock:
        with library.read() as connection:
            is_current = full_text.is_index_current(connection)
        if is_corrupt or not is_current:
            _reset_index(library)
        with library.read() as connection:
            unindexed_ids, failed_ids = (
                full_text.find_unindexed_ids(connection, has_failed=has_failed)
                for has_failed in (False, True)
            )
        if len(failed_ids) and library not in _retried_libraries and not library.is_read_only:
            _index_messages(library, failed_ids, progress, is_retry=True)
            _retried_libraries.add(library)
        if len(unindexed_ids):
            _index_messages(library, unindexed_ids, progress)
    # This must run last, because a rebuild appends its batches to the queue behind the existing ones.
    with library.read() as connection:
        batch_count = full_text.count_queued_batches(connection)
    _index_queued_batches(library, batch_count, progress)


def _index_queued_batches(library: Library, batch_count: int, progress: Progress) -> None:
    if batch_count:
        progress.begin_stage(INDEXING_STAGE, batch_count)
    for chunk in batched(range(batch_count), BATCHES_PER_TRANSACTION, strict=False):
        progress.advance(len(chunk))
        with library.write(durable=False) as connection:
            full_text.index_next_batches(connection, len(chunk))


def _reset_index(library: Library) -> None:
    logger.info("Resetting the search index")
    with library.write() as connection:
        full_text.reset_index(connection)


def _index_messages(library: Library, ids: Int64s, progress: Progress, *, is_retry: bool = False) -> None:
    """Parse and index the messages `ids`. If `is_retry`, always parse them in a worker process."""
    logger.info("Search indexing started: message_count=%s is_retry=%s", len(ids), is_retry)
    progress.begin_stage(INDEXING_STAGE, len(ids))
    with ParserPool(ParseOptions(include_search_texts=True), progress) as parser_pool:
        if is_retry:
            parser_pool.force_isolation()
        for batch_ids, parsed_batch in iter_parsed_batches(library, ids, parser_pool):
            failed_ids = set(batch_ids[parsed_batch.failed_indices].tolist())
            for message_id in failed_ids:
                logger.warning("Message not indexed, parser failed: message_id=%s", message_id)
            with library.write(durable=False) as connection:
                # Another process may be indexing too, and no message may be indexed twice.
                source_ids_by_message = full_text.find_unindexed_source_ids(
                    connection, list(set(batch_ids.tolist()) - failed_ids)
                )
                for source_id in set(source_ids_by_message.values()):
                    source_message_ids = [
                        message_id if source_ids_by_message.get(message_id) == source_id else None
                        for message_id in batch_ids.tolist()
                    ]
                    full_text.enqueue_batch(
                        connection, source_id, source_message_ids, parsed_batch.search_texts
                    )
                    full_text.index_next_batches(connection, 1)
                full_text.mark_failed(connection, batch_ids)
            progress.advance(len(batch_ids))
    logger.info("Search indexing ended")
