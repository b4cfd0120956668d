"""Loading of cached feature blocks, and rebuilding of those that are missing, outdated or corrupt."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.progress import Progress
from nbdesk.features.feature_block import FeatureBlock
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.library import Library
from nbdesk.library.maintenance.raw_batches import iter_parsed_batches
from nbdesk.library.parser_pool.parse_job import ParseOptions
from nbdesk.library.parser_pool.pool import MAX_BATCH_MESSAGE_COUNT, ParserPool
from nbdesk.storage import derived
from nbdesk.storage.database import StoreError

logger = logging.getLogger(__name__)


def iter_feature_blocks(
    library: Library, scheme: FeatureScheme, ids: Int64s, progress: Progress
) -> Iterator[FeatureBlock]:
    """Yield the feature blocks of the sorted message `ids`, in order.

    A stored block has a row for every id in its range, so a message's row is its id minus the first id.
    """
    if not len(ids):
        return
    with library.read() as connection:
        stored_ranges = derived.list_blob_ranges(connection, scheme.name, int(ids[0]))
    done_count = 0
    with ParserPool(ParseOptions(scheme), progress) as parser_pool:
        for first_id, last_id in stored_ranges:
            start, end = (
                max(int(np.searchsorted(ids, first_id)), done_count),
                int(np.searchsorted(ids, last_id, "right")),
            )
            if start >= end:
                continue
            with library.read() as connection:
                data = derived.read_blob(connection, scheme.name, first_id)
            block = FeatureBlock.from_bytes(data) if data else None
            if block and len(block.row_lengths) == last_id - first_id + 1:
                yield from _rebuild_blocks(library, scheme, ids[done_count:start], parser_pool, progress)
                yield _select_rows(block, first_id, ids[start:end])
                progress.advance(end - start)
                done_count = end
            else:
                logger.warning(
                    "Feature block is damaged; rebuilding it: first_id=%s last_id=%s", first_id, last_id
                )
                parser_pool.force_isolation()
        yield from _rebuild_blocks(library, scheme, ids[done_count:], parser_pool, progress)


def _select_rows(block: FeatureBlock, first_id: int, ids: Int64s) -> FeatureBlock:
    """Return the rows for `ids` of `block`, which starts at the message `first_id`."""
    if len(ids) == len(block.row_lengths):
        return block
    return block.take_rows(np.isin(np.arange(first_id, first_id + len(block.row_lengths)), ids))


def _rebuild_blocks(
    library: Library, scheme: FeatureScheme, ids: Int64s, parser_pool: ParserPool, progress: Progress
) -> Iterator[FeatureBlock]:
    """Parse the messages `ids`, store their feature blocks and yield them."""
    if not len(ids):
        return
    # Short gaps from deleted messages get empty rows. A long gap starts a new block.
    for id_run in np.split(ids, np.flatnonzero(np.diff(ids) > MAX_BATCH_MESSAGE_COUNT) + 1):
        for batch_ids, parsed_batch in iter_parsed_batches(
            library, np.arange(id_run[0], id_run[-1] + 1), parser_pool
        ):
            first_id, last_id = int(batch_ids[0]), int(batch_ids[-1])
            block, failed_indices = (
                FeatureBlock.from_bytes(parsed_batch.serialized_features),
                parsed_batch.failed_indices,
            )
            for index in failed_indices:
                logger.warning("Message has no features, parser failed: message_id=%s", first_id + index)
            try:
                with library.write(durable=False) as connection:
                    for start, end, data in _serialize_ranges(block, failed_indices):
                        derived.write_blob(
                            connection, scheme.name, first_id + start, first_id + end - 1, data
                        )
            except StoreError:
                logger.warning("Feature block not saved: first_id=%s last_id=%s", first_id, last_id)
            requested_ids = id_run[
                np.searchsorted(id_run, first_id) : np.searchsorted(id_run, last_id, "right")
            ]
            yield replace(_select_rows(block, first_id, requested_ids), is_complete=not failed_indices)
            progress.advance(len(requested_ids))


def _serialize_ranges(block: FeatureBlock, failed_indices: list[int]) -> Iterator[tuple[int, int, bytes]]:
    """Yield (start row, end row, bytes) for the ranges of `block` between `failed_indices`.

    A failed row gets empty bytes, which count as corrupt, so that the next load rebuilds it.
    """
    rows = np.arange(len(block.row_lengths))
    for start, end in pairwise(sorted({0, *failed_indices, *(row + 1 for row in failed_indices), len(rows)})):
        yield (
            start,
            end,
            b"" if start in failed_indices else block.take_rows((start <= rows) & (rows < end)).to_bytes(),
        )
