"""The stages that store one parsed batch. They run in the order of `COMMIT_STAGES`, in one transaction."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nbdesk.features.feature_block import FeatureBlock
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.parser_pool.parse_job import ParsedBatch
from nbdesk.mailboxes import fallback_headers
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.mailboxes.read_status import get_read_flag
from nbdesk.records.sources import ImportSummary
from nbdesk.services.importing.import_batch import (
    CommitHook,
    FolderLabelGetter,
    ImportBatch,
    StoredMessage,
    StreamMarker,
)
from nbdesk.services.importing.import_labels import ImportLabelWriter
from nbdesk.storage import derived, full_text, message_locations, messages, sources
from nbdesk.storage.database import Connection
from nbdesk.storage.superseding import supersede_messages

logger = logging.getLogger(__name__)

_CONCURRENT_REMOVAL_REASON = "It was removed from the library meanwhile. Import it again."


@dataclass
class ImportState:
    """The state that the batches of one import share."""

    label_writer: ImportLabelWriter
    is_sync: bool
    """If true, a message that is already in its folder is neither counted nor labelled."""
    folder_ids: dict[tuple[int, str], int] = field(default_factory=dict)
    """By source id and folder name."""
    added_locations: set[tuple[int, int]] = field(default_factory=set)
    """The (message id, folder id) pairs that this import has added. Only filled if `is_sync`."""
    counted_positions: set[tuple[str, str]] = field(default_factory=set)
    """The (path, position in the file) of each priority message, which was imported out of order."""

    def is_counted(self, raw_message: RawMessage) -> bool:
        """Return whether `raw_message` was already counted as a priority message."""
        return (raw_message.path, raw_message.position) in self.counted_positions


@dataclass
class BatchCommit:
    """The inputs of the stages, followed by the results that each leaves for later ones."""

    connection: Connection
    state: ImportState
    source_id: int
    batch: ImportBatch
    parsed: ParsedBatch
    get_label: FolderLabelGetter
    on_commit: CommitHook | None

    message_ids: dict[bytes, int] = field(default_factory=dict)
    """By fingerprint, for the batch's messages that are in the library."""
    new_ids: dict[int, int] = field(default_factory=dict)
    """By index in `parsed`, for the messages that this commit inserts."""
    imported_count: int = 0
    """The number of inserted messages, without those that supersede another."""
    stored_messages: list[StoredMessage] = field(default_factory=list)
    issues: list[ImportIssue] = field(default_factory=list)
    summary: ImportSummary = field(default_factory=ImportSummary)

    def ensure_folder(self, name: str) -> int:
        """Return the id of the source's folder `name`, which is created if necessary."""
        key, folder_ids = (self.source_id, name), self.state.folder_ids
        if key not in folder_ids:
            folder_ids[key] = sources.ensure_folder(self.connection, *key)
        return folder_ids[key]


def _assign_ids(commit: BatchCommit) -> None:
    """Look up duplicates again, since a batch may have been committed while this one was parsed."""
    batch = commit.batch
    message_ids = commit.message_ids = messages.find_ids_by_fingerprint(commit.connection, batch.fingerprints)
    successors = {batch.fingerprints[index] for index in batch.superseded_ids} - message_ids.keys()
    first_id = messages.read_next_id(commit.connection)
    for parsed_index, batch_index in enumerate(batch.new_indices):
        fingerprint = batch.fingerprints[batch_index]
        if parsed_index not in commit.parsed.rejection_reasons and fingerprint not in message_ids:
            message_ids[fingerprint] = commit.new_ids[parsed_index] = first_id + len(commit.new_ids)
    commit.imported_count = len(commit.new_ids) - len(successors & message_ids.keys())


def _insert_messages(commit: BatchCommit) -> None:
    if not commit.new_ids:
        return
    batch, parsed = commit.batch, commit.parsed
    rows = [
        (
            message_id,
            batch.fingerprints[batch.new_indices[index]],
            *parsed.summary_rows[index],
            *parsed.metadata[index],
        )
        for index, message_id in commit.new_ids.items()
    ]
    messages.add_messages(
        commit.connection, rows, [parsed.compressed_messages[index] for index in commit.new_ids]
    )


def _enqueue_search_text(commit: BatchCommit) -> None:
    if commit.new_ids:
        message_ids = [commit.new_ids.get(index) for index in range(len(commit.batch.new_indices))]
        full_text.enqueue_batch(commit.connection, commit.source_id, message_ids, commit.parsed.search_texts)


def _fill_missing_headers(commit: BatchCommit) -> None:
    """Take a missing date or sender from outside the message, such as its mbox separator."""
    batch, summary_rows = commit.batch, commit.parsed.summary_rows
    rows = [
        (*fallback_headers.infer_date_and_sender(batch.raw_messages[batch.new_indices[index]]), message_id)
        for index, message_id in commit.new_ids.items()
        if not (summary_rows[index][0] and summary_rows[index][2])
    ]
    if rows:
        messages.fill_missing_headers(commit.connection, rows)


def _store_features(commit: BatchCommit) -> None:
    if not commit.new_ids:
        return
    features, parsed_count = commit.parsed.serialized_features, len(commit.batch.new_indices)
    if len(commit.new_ids) < parsed_count:
        is_new = np.isin(np.arange(parsed_count), list(commit.new_ids))
        features = FeatureBlock.from_bytes(features).take_rows(is_new).to_bytes()
    new_ids = commit.new_ids.values()
    derived.write_blob(commit.connection, FeatureScheme().name, min(new_ids), max(new_ids), features)


def _supersede_redated_rows(commit: BatchCommit) -> None:
    """A message stays unchanged if the parser rejected its successor."""
    successor_ids = {
        previous_id: commit.message_ids[fingerprint]
        for index, previous_id in commit.batch.superseded_ids.items()
        if (fingerprint := commit.batch.fingerprints[index]) in commit.message_ids
    }
    if successor_ids:
        supersede_messages(commit.connection, successor_ids)


def _separate_failures(commit: BatchCommit) -> None:
    """Put each message of the batch in `stored_messages` or in `issues`."""
    batch = commit.batch
    reasons = {batch.new_indices[index]: reason for index, reason in commit.parsed.rejection_reasons.items()}
    commit.issues = list(batch.issues)
    for index, (raw_message, fingerprint) in enumerate(
        zip(batch.raw_messages, batch.fingerprints, strict=True)
    ):
        if fingerprint in commit.message_ids:
            commit.stored_messages.append(StoredMessage(commit.message_ids[fingerprint], raw_message))
        elif not commit.state.is_counted(raw_message):
            reason = reasons.get(index, _CONCURRENT_REMOVAL_REASON)
            commit.issues.append(ImportIssue(raw_message.path, raw_message.position, reason, True))
            logger.warning(
                "Message rejected: source_id=%s offset=%s size=%s by_parser=%s",
                commit.source_id,
                raw_message.offset,
                len(raw_message.raw),
                index in reasons,
            )


def _record_read_flags(commit: BatchCommit) -> None:
    read_flags = [
        (message_id, get_read_flag(raw_message)) for message_id, raw_message in commit.stored_messages
    ]
    if messages.record_read_flags(commit.connection, read_flags) and not commit.imported_count:
        message_locations.increment_location_revision(commit.connection)


def _drop_known_locations(commit: BatchCommit) -> None:
    """In a sync, keep in `stored_messages` only those that were not in their folder before it began."""
    if not commit.state.is_sync:
        return
    locations = message_locations.find_by_messages(
        commit.connection, [message.id for message in commit.stored_messages]
    )
    previous_pairs = {(location.message_id, location.folder_id) for location in locations}
    previous_pairs -= commit.state.added_locations
    pairs = [
        (message.id, commit.ensure_folder(message.raw_message.folder)) for message in commit.stored_messages
    ]
    commit.state.added_locations |= set(pairs) - previous_pairs
    commit.stored_messages = [
        message
        for message, pair in zip(commit.stored_messages, pairs, strict=True)
        if pair not in previous_pairs
    ]


def _add_locations(commit: BatchCommit) -> None:
    rows = [
        (message_id, commit.ensure_folder(raw_message.folder), raw_message.path)
        for message_id, raw_message in commit.stored_messages
    ]
    message_locations.add_locations(commit.connection, rows)


def _apply_folder_labels(commit: BatchCommit) -> None:
    labels = [
        (message_id, commit.get_label(raw_message.folder))
        for message_id, raw_message in commit.stored_messages
    ]
    commit.state.label_writer.apply_labels(commit.connection, labels)


def _run_commit_hook(commit: BatchCommit) -> None:
    """Pass the batch's stored messages and markers to `on_commit`, in stream order."""
    if not commit.on_commit:
        return
    batch = commit.batch
    events: list[tuple[int, StoredMessage | StreamMarker]] = [*batch.markers]
    for index, (raw_message, fingerprint) in enumerate(
        zip(batch.raw_messages, batch.fingerprints, strict=True)
    ):
        if fingerprint in commit.message_ids:
            events.append((index, StoredMessage(commit.message_ids[fingerprint], raw_message)))
    commit.on_commit(commit.connection, [event for _, event in sorted(events, key=lambda pair: pair[0])])


def _extend_import_summary(commit: BatchCommit) -> None:
    failed_count = sum(issue.is_failure for issue in commit.issues)
    skipped_count = len(commit.issues) - failed_count
    stored_count = sum(not commit.state.is_counted(message.raw_message) for message in commit.stored_messages)
    counts = commit.imported_count, max(stored_count - commit.imported_count, 0), skipped_count, failed_count
    sources.extend_import_summary(commit.connection, commit.source_id, ImportSummary(*counts), commit.issues)
    commit.summary = ImportSummary(*counts, finished=True)
    if commit.issues:
        logger.warning(
            "Items not imported: source_id=%s skipped=%s failed=%s",
            commit.source_id,
            skipped_count,
            failed_count,
        )


COMMIT_STAGES: tuple[Callable[[BatchCommit], None], ...] = (
    _assign_ids,
    _insert_messages,
    _enqueue_search_text,
    _fill_missing_headers,
    _store_features,
    _supersede_redated_rows,
    _separate_failures,
    _record_read_flags,
    _drop_known_locations,
    _add_locations,
    _apply_folder_labels,
    _run_commit_hook,
    _extend_import_summary,
)
