"""Reparsing of stored messages to update their summaries and metadata."""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path

from nbdesk.core.arrays import Int64s
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.maintenance.raw_batches import iter_raw_batches
from nbdesk.library.parser_pool.parse_job import ParseOptions
from nbdesk.library.parser_pool.pool import MAX_BATCH_MESSAGE_COUNT, ParserPool
from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.mailboxes import fallback_headers
from nbdesk.mailboxes.file_walk import MailFile, walk_files
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.read_status import parse_read_flag
from nbdesk.mailboxes.readers.dispatch import read_mail_file
from nbdesk.storage import messages


def fill_missing_headers_from_files(library: Library, ids: Int64s, progress: Progress) -> None:
    """Fill in the missing dates and senders of the messages `ids` from their source files.

    The library does not store the data around a message, such as its mbox separator line.
    """
    with library.read() as connection:
        paths = messages.find_incomplete_message_paths(connection, ids)
    progress.begin_stage("Looking for missing dates and senders", len(paths))
    for chunk in batched(_iter_fallback_headers(paths, progress), MAX_BATCH_MESSAGE_COUNT, strict=False):
        fallbacks = dict(chunk)
        with library.write(durable=False) as connection:
            ids_by_fingerprint = messages.find_ids_by_fingerprint(connection, list(fallbacks))
            messages.fill_missing_headers(
                connection,
                [
                    (*fallbacks[fingerprint], message_id)
                    for fingerprint, message_id in ids_by_fingerprint.items()
                ],
            )


def _iter_fallback_headers(
    paths: list[str], progress: Progress
) -> Iterator[tuple[bytes, tuple[int | None, str]]]:
    """Yield (fingerprint, (date, sender)) for the messages in `paths`.

    Skip a path that is not an existing file.
    """
    for path in paths:
        for file in walk_files(Path(path)) if Path(path).is_file() else ():
            for item in read_mail_file(file) if isinstance(file, MailFile) else ():
                progress.check_cancelled()
                if isinstance(item, RawMessage) and any(
                    date_and_sender := fallback_headers.infer_date_and_sender(item)
                ):
                    yield compute_fingerprint(item.raw), date_and_sender
        progress.advance(1)


def reparse_messages(library: Library, ids: Int64s, progress: Progress) -> None:
    """Reparse the messages `ids`, and store their summaries, metadata and read flags.

    A message on which the parser fails keeps its summary and is marked as up to date, so that it does not
    block the others.
    """
    progress.begin_stage("Reading the senders and dates again", len(ids))
    batches = (
        (raw_messages, list(raw_messages.values())) for _, raw_messages in iter_raw_batches(library, ids)
    )
    with ParserPool(ParseOptions(include_metadata=True), progress) as parser_pool:
        for raw_messages, parsed_batch in parser_pool.parse_batches(batches):
            with library.write(durable=False) as connection:
                metadata_pairs = zip(raw_messages.items(), parsed_batch.metadata, strict=True)
                rows = [
                    (*metadata._replace(size=len(raw)), message_id)
                    for (message_id, raw), metadata in metadata_pairs
                ]
                messages.update_metadata(connection, rows)
                summary_rows = enumerate(zip(raw_messages, parsed_batch.summary_rows, strict=True))
                messages.update_summaries(
                    connection,
                    [
                        (*values, message_id)
                        for index, (message_id, values) in summary_rows
                        if index not in parsed_batch.rejection_reasons
                    ],
                )
                summaries = messages.read_summaries(connection, list(raw_messages)).values()
                messages.record_read_flags(
                    connection,
                    [
                        (summary.id, parse_read_flag(summary.path, raw_messages[summary.id]))
                        for summary in summaries
                    ],
                )
            progress.advance(len(raw_messages))
