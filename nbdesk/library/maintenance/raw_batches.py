"""Batched reading and parsing of stored raw messages, from which all derived data is computed."""

from collections.abc import Iterator

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.library.library import Library
from nbdesk.library.parser_pool.parse_job import ParsedBatch, RawBatch
from nbdesk.library.parser_pool.pool import MAX_BATCH_BYTES, MAX_BATCH_MESSAGE_COUNT, ParserPool
from nbdesk.storage import messages


def iter_raw_batches(library: Library, ids: Int64s) -> Iterator[tuple[Int64s, dict[int, bytes]]]:
    """Yield (batch ids, raw bytes by id) for `ids`, in batches of bounded size.

    A deleted message has no bytes.
    """
    for start in range(0, len(ids), MAX_BATCH_MESSAGE_COUNT):
        chunk_ids = ids[start : start + MAX_BATCH_MESSAGE_COUNT]
        with library.read() as connection:
            compressed_sizes = messages.read_compressed_sizes(connection, chunk_ids)
        # The limit is halved because the sizes are compressed, and mail compresses to about half.
        batch_numbers = np.cumsum(
            [compressed_sizes.get(message_id, 0) for message_id in chunk_ids.tolist()]
        ) // (MAX_BATCH_BYTES // 2)
        for batch_ids in np.split(chunk_ids, np.flatnonzero(np.diff(batch_numbers)) + 1):
            with library.read() as connection:
                raw_messages = messages.read_raw_messages(connection, batch_ids)
            yield batch_ids, raw_messages


def iter_parsed_batches(
    library: Library, ids: Int64s, parser_pool: ParserPool
) -> Iterator[tuple[Int64s, ParsedBatch]]:
    """Yield (batch ids, parsed batch) for the messages `ids`. A deleted message is reported as rejected."""

    def iter_inputs() -> Iterator[tuple[Int64s, RawBatch]]:
        for batch_ids, raw_messages in iter_raw_batches(library, ids):
            yield batch_ids, [raw_messages.get(message_id, "removed") for message_id in batch_ids.tolist()]

    return parser_pool.parse_batches(iter_inputs())
