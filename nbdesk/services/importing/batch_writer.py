"""The import pipeline: detect duplicates, parse the other messages and commit them in short batches."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple
from typing import Self

from nbdesk.core.enums import Label
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.library import Library
from nbdesk.library.maintenance.search_index import BATCHES_PER_TRANSACTION, index_queued_batches
from nbdesk.library.parser_pool.parse_job import ParseOptions
from nbdesk.library.parser_pool.pool import MAX_BATCH_BYTES, MAX_BATCH_MESSAGE_COUNT, ParserPool
from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.mailboxes.file_walk import MailFile
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.records.sources import ImportSummary
from nbdesk.services.importing.commit_stages import COMMIT_STAGES, BatchCommit, ImportState
from nbdesk.services.importing.import_batch import (
    CommitHook,
    FolderLabelGetter,
    ImportBatch,
    ImportItem,
    StreamMarker,
)
from nbdesk.services.importing.import_labels import ImportLabelWriter
from nbdesk.services.importing.redated_rows import RedatedRowMatcher
from nbdesk.storage import messages, sources

logger = logging.getLogger(__name__)

MAX_BATCH_SECONDS = 0.5
# A snapshot refresh takes time proportional to the library's size, so the interval grows with it.
MIN_REFRESH_SECONDS, REFRESH_SECONDS_PER_MESSAGE = 0.3, 4e-6


def get_no_label(_folder: str) -> int:
    """Return `Label.NONE` for any folder. It is the `FolderLabelGetter` of a sync."""
    return Label.NONE


def track_progress(items: Iterable[ImportItem], file: MailFile, progress: Progress) -> Iterator[ImportItem]:
    """Yield the `items` of `file`, and advance `progress` to the byte offset of each message."""
    initial_done = progress.done
    for item in items:
        if isinstance(item, RawMessage):
            progress.done = initial_done + min(item.offset, file.size)
        yield item
    progress.done = initial_done + file.size


class BatchWriter:
    """Context manager that writes the messages of one import or sync pass to the library.

    If `is_sync`, a message that is already in its folder is neither counted nor labelled.
    """

    def __init__(self, library: Library, progress: Progress, *, is_sync: bool = False) -> None:
        self._unindexed_batch_count = 0
        self.parser_pool = ParserPool(
            ParseOptions(
                FeatureScheme(), include_search_texts=True, include_compressed=True, include_metadata=True
            ),
            progress,
        )
        self._library, self._progress = library, progress
        self._state = ImportState(ImportLabelWriter(library), is_sync=is_sync)
        self._row_matcher = RedatedRowMatcher(library)

    def __enter__(self) -> Self:
        self._library.running_import_count += 1
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.parser_pool.__exit__(*exc_info)
        self._library.indexing_import_count += 1
        try:
            try:
                # Training starts when no import is running, and must see all messages of this one.
                self._library.refresh_snapshot()
            finally:
                self._library.running_import_count -= 1
            if not any(exc_info):
                with suppress(CancelledError):
                    self._update_index(self._progress)
        finally:
            self._library.indexing_import_count -= 1

    def _update_index(self, progress: Progress) -> None:
        batch_count, self._unindexed_batch_count = self._unindexed_batch_count, 0
        index_queued_batches(self._library, batch_count, progress)

    def write_items(
        self,
        source_id: int,
        items: Iterable[ImportItem],
        get_label: FolderLabelGetter,
        on_commit: CommitHook | None = None,
    ) -> ImportSummary:
        """Store `items` in the source, and add their counts to its import summary. Return these counts.

        After a cancellation, the summary is not marked as finished.
        """
        summary = self._write_batches(source_id, items, get_label, on_commit)
        if summary.finished:
            with self._library.write() as connection:
                sources.extend_import_summary(connection, source_id, ImportSummary(finished=True))
        return summary

    def write_priority_messages(
        self, source_id: int, raw_messages: Iterable[RawMessage], get_label: FolderLabelGetter
    ) -> ImportSummary:
        """Store `raw_messages` out of order. Pass them to `write_items` too, which will not recount them."""
        positions = set()

        def record_positions() -> Iterator[RawMessage]:
            for raw_message in raw_messages:
                positions.add((raw_message.path, raw_message.position))
                yield raw_message

        summary = self._write_batches(source_id, record_positions(), get_label, None)
        self._state.counted_positions |= positions
        self._library.refresh_snapshot()
        return summary

    def _write_batches(
        self,
        source_id: int,
        items: Iterable[ImportItem],
        get_label: FolderLabelGetter,
        on_commit: CommitHook | None,
    ) -> ImportSummary:
        summary, next_refresh_time, options = ImportSummary(finished=True), 0.0, self._library.options
        logger.info("Import started: source_id=%s is_sync=%s", source_id, self._state.is_sync)
        try:
            for batch, parsed in self.parser_pool.parse_batches(self._iter_batches(items)):
                with self._library.write(durable=False) as connection:
                    commit = BatchCommit(
                        connection, self._state, source_id, batch, parsed, get_label, on_commit
                    )
                    for stage in COMMIT_STAGES:
                        stage(commit)
                summary += commit.summary
                self._unindexed_batch_count += bool(commit.new_ids)
                if not options.defer_indexing and self._unindexed_batch_count >= BATCHES_PER_TRANSACTION:
                    self._update_index(Progress())
                if options.refresh_during_import and time.monotonic() > next_refresh_time:
                    message_count = len(self._library.refresh_snapshot().ids)
                    next_refresh_time = (
                        time.monotonic() + MIN_REFRESH_SECONDS + message_count * REFRESH_SECONDS_PER_MESSAGE
                    )
        except CancelledError:
            summary += ImportSummary()
        except Exception:
            logger.exception("Import failed: source_id=%s", source_id)
            raise
        logger.info(
            "Import ended: source_id=%s imported=%s duplicates=%s skipped=%s failed=%s finished=%s",
            source_id,
            *astuple(summary),
        )
        return summary

    def _iter_batches(self, items: Iterable[ImportItem]) -> Iterator[tuple[ImportBatch, list[bytes]]]:
        """Split `items` by count, size and time. Yield each batch with the raw messages to parse."""
        batch, byte_count, deadline = ImportBatch(), 0, time.monotonic() + MAX_BATCH_SECONDS
        for item in items:
            self._progress.check_cancelled()
            if isinstance(item, ImportIssue):
                batch.issues.append(item)
            elif isinstance(item, StreamMarker):
                batch.markers.append((len(batch.raw_messages), item))
            else:
                batch.raw_messages.append(item)
                byte_count += len(item.raw)
            if (
                len(batch.raw_messages) >= MAX_BATCH_MESSAGE_COUNT
                or byte_count >= MAX_BATCH_BYTES
                or time.monotonic() > deadline
            ):
                yield self._filter_duplicates(batch)
                batch, byte_count, deadline = ImportBatch(), 0, time.monotonic() + MAX_BATCH_SECONDS
        yield self._filter_duplicates(batch)

    def _filter_duplicates(self, batch: ImportBatch) -> tuple[ImportBatch, list[bytes]]:
        """Return `batch` and its messages that are not stored yet, so that a repeated import is fast."""
        batch.fingerprints = [compute_fingerprint(raw_message.raw) for raw_message in batch.raw_messages]
        with self._library.read() as connection:
            ids_by_fingerprint = messages.find_ids_by_fingerprint(connection, batch.fingerprints)
            batch.superseded_ids = self._row_matcher.match_rows(
                connection, batch.raw_messages, batch.fingerprints, ids_by_fingerprint
            )
        batch.new_indices = [
            index
            for index, fingerprint in enumerate(batch.fingerprints)
            if fingerprint not in ids_by_fingerprint
        ]
        return batch, [batch.raw_messages[index].raw for index in batch.new_indices]
