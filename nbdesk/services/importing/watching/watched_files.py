"""Incremental reading of a watched source's files, which a mail client may be writing concurrently.

A file is read only after `STABLE_SECONDS` without a change, and the result is used only if the file did not
change during the read. A last message that appears truncated is deferred. A truncated message that appeared
complete is replaced only if the file has only been appended to, the message now at its position continues it,
and it was never found at another location. In every other case both are kept.
"""

import logging
import os
import re
import time
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.mail.limits import MB
from nbdesk.mailboxes import read_status
from nbdesk.mailboxes.file_walk import MailFile
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.mailboxes.read_status import MAILDIR_FILE, normalize_maildir_path
from nbdesk.mailboxes.readers.dispatch import ColumnMapping, read_mail_file
from nbdesk.mailboxes.readers.thunderbird.summary_file import (
    compute_summary_digest,
    compute_summary_stamp,
    load_summary,
)
from nbdesk.services.importing.batch_writer import track_progress
from nbdesk.services.importing.date_orders import DateOrders
from nbdesk.services.importing.import_batch import ImportItem, StoredMessage, StreamMarker
from nbdesk.services.importing.watching import truncation
from nbdesk.services.importing.watching.file_moves import FileMoveTracker
from nbdesk.storage import file_checkpoints, message_locations, messages, sources
from nbdesk.storage.database import Connection
from nbdesk.storage.file_checkpoints import Checkpoint, TrailingMessage

logger = logging.getLogger(__name__)

STABLE_SECONDS = 1.0
"""The time since its last modification after which a file is read."""
WRITE_TIMEOUT_SECONDS = 120
"""After this time, a truncated message is imported as it is, and a lock file counts as stale."""

# Mail clients compact a mailbox into such a file, and browsers download into one.
_TEMPORARY_FILE = re.compile(
    r"(?:[/\\]nstmp(?:-\d+)?|\.(?:lock|te?mp|part|crdownload|compacting|compacted|original))$"
)


def _get_age_seconds(modified_ns: int) -> float:
    return abs(time.time_ns() - modified_ns) / 1e9


def _get_version(file: MailFile) -> tuple[int, int, int]:
    """Return the values that a checkpoint records to detect a change of `file` or its summary."""
    return file.size, file.modified_ns, compute_summary_stamp(file.path)


def _is_unchanged(file: MailFile) -> bool:
    """Return whether `file` still has the size and modification time with which it was listed."""
    with suppress(OSError):
        status = Path(file.path).stat()
        return (status.st_size, status.st_mtime_ns) == (file.size, file.modified_ns)
    return False


def _is_locked(file: MailFile) -> bool:
    """Return whether `file` has a lock file that is not stale."""
    with suppress(OSError):
        return _get_age_seconds(Path(f"{file.path}.lock").stat().st_mtime_ns) < WRITE_TIMEOUT_SECONDS
    return False


def _peek_bytes(file: MailFile, offset: int) -> bytes:
    """Return up to 5 bytes of `file` at `offset`, enough for "From ", or none if it is unreadable."""
    with suppress(OSError), Path(file.path).open("rb") as stream:
        stream.seek(max(offset, 0))
        return stream.read(5)
    return b""


def _is_in_plain_mbox(file: MailFile, raw_message: RawMessage) -> bool:
    """Return whether `file` is an uncompressed mbox, in which reading can resume at `raw_message`."""
    return bool(raw_message.position) and _peek_bytes(file, raw_message.offset) == b"From "


def _has_truncated_end(file: MailFile, last_message: RawMessage) -> bool:
    """Return whether `last_message` of `file` may still be being written."""
    if _get_age_seconds(file.modified_ns) > WRITE_TIMEOUT_SECONDS or MAILDIR_FILE.search(file.path):
        return False
    if _is_in_plain_mbox(file, last_message):
        ends_with_blank_line = _peek_bytes(file, file.size - 4).endswith((b"\n\n", b"\n\r\n", b"\r\r"))
        return not ends_with_blank_line or truncation.appears_truncated(last_message.raw)
    return not last_message.position and truncation.appears_truncated(last_message.raw)


@dataclass
class _FileStart(StreamMarker):
    """Precedes the messages of one file in the stream. A `_FileEnd` follows them."""

    key: str
    previous_trailing: TrailingMessage | None
    """The file's previous last message if it was only appended to, until the read reaches that position."""
    last_id: int | None = None
    """The id of the latest message read, or None if it is also known from another location."""


@dataclass
class _FileEnd(StreamMarker):
    """Follows the messages of one file in the stream, and carries its new checkpoint."""

    checkpoint: Checkpoint
    position: int | str = ""
    """The position of the file's last message."""
    is_unchanged: bool = False


class _PassEnd(StreamMarker):
    """Ends the stream. Truncated messages are replaced only here, since any file may show one is complete."""


class WatchedFiles:
    """One sync pass over a source's files.

    Pass `iter_items` and `on_commit`, which saves the checkpoints, to `BatchWriter.write_items`.
    """

    def __init__(self, library: Library, source_id: int, progress: Progress) -> None:
        self._library, self._source_id, self._progress = library, source_id, progress
        self._current_file = _FileStart("", None)
        self._has_grown_file = False
        self._replacement_ids: dict[int, int] = {}
        """By the id of a truncated message, the id of the message that continues it."""
        self.labelled_count = 0
        """The number of messages that were labelled because the user moved them into or out of Junk."""
        self.deferred_file_count = 0
        """The number of files with messages that were deferred to the next pass."""
        with library.read() as connection:
            self._checkpoints = file_checkpoints.read_checkpoints(connection, source_id)
            self._first_new_id = messages.read_next_id(connection)
            self._date_orders = DateOrders(sources.list_sources(connection))
        self._newest_id = self._first_new_id - 1
        self._move_tracker = FileMoveTracker(library, source_id, is_first_pass=not self._checkpoints)
        self._trailing_keys = {
            checkpoint.trailing_message.message_id: key
            for key, checkpoint in self._checkpoints.items()
            if checkpoint.trailing_message
        }
        """The checkpoint key of the file, by the id of each message found only at the end of one file."""

    def select_changed_files(self, files: Sequence[MailFile]) -> list[MailFile]:
        """Return the files to read in this pass. `files` must be all files of the source."""
        changed_files, keys = [], [normalize_maildir_path(file.path) for file in files]
        self._clear_deleted_files(set(keys))
        for file, key in zip(files, keys, strict=True):
            checkpoint = self._checkpoints.get(key, Checkpoint())
            is_overdue = (
                checkpoint.has_deferred_message and _get_age_seconds(file.modified_ns) > WRITE_TIMEOUT_SECONDS
            )
            previous_version = checkpoint.size, checkpoint.modified_ns, checkpoint.summary_stamp
            if is_overdue or previous_version != _get_version(file):
                changed_files.append(file)
            else:
                self.deferred_file_count += checkpoint.has_deferred_message
        return [
            file
            for file in changed_files
            if not _TEMPORARY_FILE.search(file.path) and not read_status.is_trashed(file.path)
        ]

    def _clear_deleted_files(self, present_keys: Collection[str]) -> None:
        """Clear the trailing messages of deleted files. A new file of the same name is no continuation."""
        message_ids = [
            message_id for message_id, key in self._trailing_keys.items() if key not in present_keys
        ]
        if keys := [key for message_id in message_ids for key in self._clear_trailing_message(message_id)]:
            with self._library.write() as connection:
                self._save_checkpoints(connection, keys)

    def reconcile_locations(self, files: Sequence[MailFile], issues: Sequence[ImportIssue]) -> None:
        """Record deletions, renames and moves. Call it after the last commit.

        `files` must be all files of the source. Paths under a failure in `issues` do not count as deleted.
        """
        unreadable_paths = tuple(issue.path for issue in issues if issue.is_failure)
        present_keys = {
            normalize_maildir_path(file.path) for file in files if not read_status.is_trashed(file.path)
        }
        deleted_keys = [
            key
            for key in self._checkpoints
            if key not in present_keys and not key.startswith(unreadable_paths)
        ]
        if deleted_keys or self._move_tracker.may_have_deletions:
            with self._library.write() as connection:
                self._move_tracker.record_deletions(
                    connection,
                    lambda path: (
                        normalize_maildir_path(path) not in present_keys
                        and not path.startswith(unreadable_paths)
                    ),
                )
                file_checkpoints.delete_checkpoints(connection, self._source_id, deleted_keys)
        self._record_renames(files)
        self.labelled_count = self._move_tracker.reconcile_moves()

    def _record_renames(self, files: Sequence[MailFile]) -> None:
        """Update the paths and read flags of Maildir files, which a flag change only renames."""
        paths = {file.path for file in files if MAILDIR_FILE.search(file.path)}
        if not paths:
            return
        with self._library.read() as connection:
            outdated_locations = [
                location
                for location in message_locations.list_present_locations(connection, self._source_id)
                if location.path not in paths
            ]
        current_paths = {normalize_maildir_path(path): path for path in paths} if outdated_locations else {}
        renames = {
            location: path
            for location in outdated_locations
            if (path := current_paths.get(normalize_maildir_path(location.path)))
        }
        if renames:
            with self._library.write() as connection:
                message_locations.mark_present(
                    connection, {location.id: path for location, path in renames.items()}
                )
                read_flags = [
                    (location.message_id, read_status.parse_read_flag(path))
                    for location, path in renames.items()
                ]
                messages.record_read_flags(connection, read_flags)

    def _save_checkpoints(self, connection: Connection, keys: Sequence[str]) -> None:
        file_checkpoints.write_checkpoints(
            connection, self._source_id, [(key, self._checkpoints[key]) for key in keys]
        )

    def iter_items(
        self, files: Sequence[MailFile], columns: Mapping[str, ColumnMapping], *, wait_until_stable: bool
    ) -> Iterator[ImportItem]:
        """Yield the messages, issues and markers of `files`.

        If `wait_until_stable`, skip locked or changing files and resume from the checkpoints. Otherwise yield
        the entire current content.
        """
        if wait_until_stable:
            ages = [
                _get_age_seconds(file.modified_ns) for file in files if not MAILDIR_FILE.search(file.path)
            ]
            time.sleep(max(0, STABLE_SECONDS - min(ages, default=STABLE_SECONDS)))
        for file in files:
            if wait_until_stable and (_is_locked(file) or not _is_unchanged(file)):
                self.deferred_file_count += 1
                self._progress.done += file.size
                logger.debug("Locked or changing file deferred: source_id=%s", self._source_id)
            else:
                yield from track_progress(
                    self._read_file(file, columns.get(file.path), wait_until_stable), file, self._progress
                )
        if self._has_grown_file:
            yield _PassEnd()

    def _compute_checksum(self, file: MailFile, start: int, end: int, checksum: int = 0) -> int:
        """Return the CRC-32 of the bytes of `file` from `start` to `end`, continuing from `checksum`."""
        if start < end:
            with suppress(OSError), Path(file.path).open("rb") as stream:
                for offset in range(stream.seek(start), end, MB):
                    self._progress.check_cancelled()
                    checksum = zlib.crc32(stream.read(min(MB, end - offset)), checksum)
        return checksum

    def _read_file(
        self, file: MailFile, columns: ColumnMapping | None, wait_until_stable: bool
    ) -> Iterator[ImportItem]:
        """Yield the items of `file` between a `_FileStart` and, if it gets a checkpoint, a `_FileEnd`."""
        key = normalize_maildir_path(file.path)
        previous = self._checkpoints.get(key, Checkpoint())
        has_same_prefix = (
            0 <= previous.size <= file.size
            and self._compute_checksum(file, 0, previous.size) == previous.checksum
        )
        # The stamp is taken first, so that a summary that changes during this pass is read by the next one.
        summary_stamp, summary = compute_summary_stamp(file.path), load_summary(file.path)
        is_summary_changed = (
            compute_summary_digest(file.path, summary, previous.resume_offset) != previous.summary_digest
        )
        is_resumable = (
            wait_until_stable
            and has_same_prefix
            and not is_summary_changed
            and _peek_bytes(file, previous.resume_offset) == b"From "
        )
        start_offset = previous.resume_offset if is_resumable else 0
        has_grown = has_same_prefix and previous.trailing_message is not None
        self._has_grown_file |= has_grown
        # Items are buffered until the file is confirmed not to have changed while they were read.
        buffered_items: list[ImportItem] = [_FileStart(key, previous.trailing_message if has_grown else None)]
        buffered_bytes, last_message, penultimate_message, is_fully_read = 0, None, None, not start_offset
        for item in read_mail_file(
            file, columns, start_offset, date_order=self._date_orders.find_order(file.path)
        ):
            if buffered_bytes > MB:
                if wait_until_stable and not _is_unchanged(file):
                    break
                yield from buffered_items
                buffered_items, buffered_bytes = [], 0
            buffered_items.append(item)
            if isinstance(item, RawMessage):
                buffered_bytes += len(item.raw)
                penultimate_message, last_message = last_message, item
            else:
                is_fully_read &= not item.is_failure
        has_deferred_message = (
            wait_until_stable
            and last_message is not None
            and buffered_items[-1] is last_message
            and _has_truncated_end(file, last_message)
        )
        if has_deferred_message and last_message:
            self._move_tracker.record_deferred(last_message)
            buffered_items.pop()
            last_message = penultimate_message
        position: int | str = last_message.position if last_message else ""
        resume_offset = start_offset
        if last_message and _is_in_plain_mbox(file, last_message):
            position = resume_offset = last_message.offset
        checksum = (
            self._compute_checksum(file, previous.size, file.size, previous.checksum)
            if has_same_prefix
            else self._compute_checksum(file, 0, file.size)
        )
        is_unchanged = _is_unchanged(file)
        self.deferred_file_count += has_deferred_message or not is_unchanged
        if is_unchanged and not os.access(file.path, os.R_OK):
            # Save no checkpoint, so that it is retried: a permission change does not update the mtime.
            yield from (item for item in buffered_items if isinstance(item, ImportIssue))
        elif is_unchanged:
            is_rewritten = not has_same_prefix and not MAILDIR_FILE.search(file.path)
            if is_fully_read and (is_rewritten or is_summary_changed):
                self._move_tracker.fully_read_paths.add(file.path)
            summary_digest = compute_summary_digest(file.path, summary, resume_offset)
            checkpoint = Checkpoint(
                file.size,
                file.modified_ns,
                resume_offset,
                checksum,
                has_deferred_message,
                None,
                summary_stamp,
                summary_digest,
            )
            yield from (*buffered_items, _FileEnd(checkpoint, position, is_unchanged=True))
        elif not wait_until_stable:
            yield from (*buffered_items, _FileEnd(Checkpoint(size=file.size)))

    def on_commit(self, connection: Connection, events: Sequence[StoredMessage | StreamMarker]) -> None:
        """Record a batch's `events` and save the changed checkpoints. It is the pass's `CommitHook`."""
        self._move_tracker.record_messages(
            connection, [event for event in events if isinstance(event, StoredMessage)]
        )
        changed_keys = []
        for event in events:
            if isinstance(event, _FileStart):
                self._current_file = event
            elif isinstance(event, StoredMessage):
                if not self._record_message(connection, event):
                    changed_keys += self._clear_trailing_message(event.id)
            elif isinstance(event, _FileEnd):
                self._checkpoints[self._current_file.key] = event.checkpoint._replace(
                    trailing_message=self._resolve_trailing_message(event)
                )
                changed_keys.append(self._current_file.key)
            elif isinstance(event, _PassEnd):
                for truncated_id in self._replacement_ids.keys() & self._trailing_keys.keys():
                    file_checkpoints.replace_truncated_message(
                        connection, truncated_id, self._replacement_ids[truncated_id]
                    )
                    logger.info("Truncated message replaced: message_id=%s", truncated_id)
        self._save_checkpoints(connection, changed_keys)

    def _record_message(self, connection: Connection, message: StoredMessage) -> bool:
        """Record `message` of the current file. Return whether it was only ever found at this position."""
        current_file, is_only_location = self._current_file, message.id > self._newest_id
        self._newest_id = max(self._newest_id, message.id)
        if (trailing := current_file.previous_trailing) and trailing.position in (
            message.raw_message.offset,
            message.raw_message.position,
        ):
            current_file.previous_trailing = None
            if message.id == trailing.message_id:
                is_only_location = message.id in self._trailing_keys
            elif self._can_replace(connection, trailing.message_id, message):
                self._replacement_ids[trailing.message_id] = message.id
        current_file.last_id = message.id if is_only_location else None
        return is_only_location

    def _clear_trailing_message(self, message_id: int) -> list[str]:
        """Exclude `message_id` from replacement. Return the keys of the checkpoints that changed."""
        key = self._trailing_keys.pop(message_id, "")
        if (
            not key
            or not (trailing := self._checkpoints[key].trailing_message)
            or trailing.message_id != message_id
        ):
            return []
        self._checkpoints[key] = self._checkpoints[key]._replace(trailing_message=None)
        return [key]

    def _can_replace(self, connection: Connection, truncated_id: int, replacement: StoredMessage) -> bool:
        """Return whether `replacement` continues `truncated_id` and is not an earlier, labelled message."""
        if replacement.id < self._first_new_id and file_checkpoints.was_ever_labelled(
            connection, replacement.id
        ):
            return False
        truncated_raw = messages.read_raw_messages(connection, [truncated_id]).get(truncated_id)
        return truncated_raw is not None and truncation.is_continuation(
            replacement.raw_message.raw, truncated_raw
        )

    def _resolve_trailing_message(self, file_end: _FileEnd) -> TrailingMessage | None:
        """Return the current file's last message if a later pass may replace it, and track it."""
        current_file = self._current_file
        if not file_end.is_unchanged:
            return None
        if (
            file_end.checkpoint.has_deferred_message
            and current_file.previous_trailing
            and current_file.previous_trailing.message_id in self._trailing_keys
        ):
            # The deferred message is its continuation.
            return current_file.previous_trailing
        if current_file.last_id is None:
            return None
        self._trailing_keys[current_file.last_id] = current_file.key
        return TrailingMessage(current_file.last_id, file_end.position)
