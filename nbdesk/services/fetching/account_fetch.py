"""Fetching an IMAP account's mail into the library, the newest first. Nothing on the server changes."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, zip_longest

from nbdesk.core.enums import LocationOrigin
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.mail import limits
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.network.imap.connection import ImapCommandError, ImapConnection, ImapError
from nbdesk.network.imap.server_folders import UidValidityChangedError, open_folder
from nbdesk.network.imap.server_messages import (
    GMAIL_CAPABILITY,
    FetchInterruptedError,
    ImapMessageInfo,
    batch_by_size,
    fetch_message_infos,
    fetch_raw_messages,
)
from nbdesk.records.sources import ImportSummary, Source
from nbdesk.services.accounts.account_registry import INBOX, get_folder_ids, get_library_folder_name
from nbdesk.services.fetching.folder_diff import FolderDiff, diff_folder, sync_read_flags
from nbdesk.services.importing import file_import
from nbdesk.services.importing.batch_writer import BatchWriter, get_no_label
from nbdesk.services.importing.import_batch import ImportItem, StoredMessage, StreamMarker
from nbdesk.services.labels.external_moves import ExternalMoveTracker, ObservedMessage
from nbdesk.storage import database, imap_uids, message_locations, messages, sources
from nbdesk.storage.imap_uids import SyncCursor

logger = logging.getLogger(__name__)

ROUND_ROBIN_MESSAGE_COUNT = 250
"""Folders are fetched round-robin in chunks of this size, since the model needs both Inbox and Junk mail."""
MAX_GMAIL_DAILY_BYTES = 2_000_000_000
"""Gmail may block an account that downloads over 2,500 MB a day, and the user's mail client shares that."""
MOVE_DEBOUNCE_SECONDS = 0.5
"""A folder that receives no message for this long is not the destination of a move in progress."""
SEEN_FLAG = rb"\seen"
NOT_RETURNED_REASON = "The server listed it and then did not hand it over. It will be asked again."
DISCONNECT_REASON = "The server hangs up when it is asked for this message. It will be asked again."


@dataclass
class FetchReport:
    """The result of fetching an account, accumulated over all connections of one sync pass."""

    import_summary: ImportSummary = field(default_factory=lambda: ImportSummary(finished=True))
    learned_move_count: int = 0
    """The number of messages that the user has moved into or out of Junk."""
    new_junk_ids: list[int] = field(default_factory=list)
    missing_count: int = 0
    """The number of messages that the server has but did not return."""
    postponed_count: int = 0
    """The number of messages not fetched because of the provider's daily download quota."""
    folder_errors: dict[str, str] = field(default_factory=dict)
    """The error message of each unreadable folder, by server name. The other folders are still fetched."""
    disconnect_counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    """Connection losses by (folder name, UID). After one it is fetched alone, after two it is skipped."""


@dataclass
class _DownloadedBatch(StreamMarker):
    """The marker that follows the messages of one download batch through the batch writer."""

    diff: FolderDiff
    uids: Sequence[int]
    """The UIDs that were downloaded or are too large to request."""
    byte_count: int
    """The bytes that count towards the daily quota. 0 except at Gmail."""


class AccountFetcher:
    """Fetches `source` over one connection. After an error, `report` still covers the completed work."""

    def __init__(
        self,
        library: Library,
        source: Source,
        server: ImapConnection,
        progress: Progress,
        report: FetchReport,
    ) -> None:
        self._library, self._source, self._server, self._progress = library, source, server, progress
        self._report, self._settings, self._folder_ids = report, source.imap, get_folder_ids(source)
        self._external_moves = ExternalMoveTracker(library, source.id)
        self._downloaded_bytes = source.settings.downloaded.total
        self._deferred_error: ImapError | None = None
        self._unsaved: dict[tuple[str, int], tuple[FolderDiff, ImapMessageInfo]] = {}
        """Messages passed to the batch writer and not yet committed, by (library folder name, UID)."""
        self._processed_counts: Counter[str] = Counter()

    def fetch_messages(self, quick_folders: Collection[str] | None = None) -> None:
        """Fetch the missing messages of the account's folders, and record external moves.

        If `quick_folders` is given, fetch only the new messages of those folders.
        """
        report, settings = self._report, self._settings
        report.folder_errors, report.missing_count, report.postponed_count = {}, 0, 0
        names = [name for name in settings.folders if quick_folders is None or name in quick_folders]
        diffs = self._diff_folders(names, with_read_flags=quick_folders is None)
        for diff in diffs if quick_folders is not None else ():
            new_uids = [uid for uid in diff.uids_to_fetch if uid > diff.previous_cursor.last_uid]
            diff.uids_to_fetch, diff.excluded_count = (
                new_uids,
                diff.excluded_count if new_uids == diff.uids_to_fetch else None,
            )
        if any(diff.uids_to_fetch for diff in diffs) or (
            quick_folders is None and not self._source.import_summary.finished
        ):
            self._import_messages(diffs)
        for diff in diffs:
            self._save_cursor(diff)
        if quick_folders is not None:
            # Otherwise mail that was moved here would appear in two folders until the next full sync pass.
            self._diff_folders(
                {
                    name
                    for name in settings.folders
                    if self._folder_ids[name] in self._external_moves.possible_origin_folder_ids
                }
                - {*quick_folders}
            )
        report.learned_move_count += self._external_moves.reconcile_moves(
            is_unchanged=partial(self._are_unchanged, diffs)
        )

    def _are_unchanged(self, diffs: Sequence[FolderDiff], checked_folder_ids: Collection[int]) -> bool:
        """Wait, then return whether `checked_folder_ids` have received no message since their diff."""
        time.sleep(MOVE_DEBOUNCE_SECONDS)
        return all(
            open_folder(self._server, diff.name).uid_next == diff.status.uid_next
            for diff in diffs
            if diff.folder_id in checked_folder_ids
        )

    def _diff_folders(self, names: Collection[str], *, with_read_flags: bool = False) -> list[FolderDiff]:
        """Return the diffs of the readable folders in `names`, with the Inbox first and Junk second."""
        settings, diffs = self._settings, []
        # Gmail's All Mail duplicates the Inbox. If diffed after the Inbox, it could show a new message first.
        for name in sorted(names, key=lambda name: (name == settings.junk, name == INBOX)):
            self._progress.check_cancelled()
            try:
                diffs.append(
                    diff_folder(self._library, self._server, name, self._folder_ids[name], settings.since)
                )
                if with_read_flags:
                    sync_read_flags(self._library, self._server, self._folder_ids[name])
            except (ImapCommandError, UidValidityChangedError) as error:
                logger.warning("Folder diff failed: folder_id=%s error=%s", self._folder_ids[name], error)
                self._report.folder_errors[name] = str(error)
        return sorted(diffs, key=lambda diff: (diff.name != INBOX, diff.name != settings.junk))

    def _import_messages(self, diffs: list[FolderDiff]) -> None:
        """Download and store the `uids_to_fetch` of `diffs`, omitting import issues already reported."""
        library, source = self._library, self._source
        self._progress.begin_stage(f"Fetching {source.name}", sum(len(diff.uids_to_fetch) for diff in diffs))
        reported_issues = set(file_import.list_import_issues(library, [source.id]))
        items = (
            item
            for item in self._iter_items(diffs)
            if not (isinstance(item, ImportIssue) and item in reported_issues)
        )
        if (first_item := next(items, None)) is not None or not source.import_summary.finished:
            with BatchWriter(library, self._progress, is_sync=True) as writer:
                all_items = chain([first_item] if first_item else [], items)
                self._report.import_summary += writer.write_items(
                    source.id, all_items, get_no_label, self._on_commit
                )
        if self._deferred_error:
            with library.write_and_refresh() as connection:
                sources.extend_import_summary(connection, source.id, ImportSummary())
            raise self._deferred_error
        self._progress.check_cancelled()

    def _iter_items(self, diffs: list[FolderDiff]) -> Iterator[ImportItem]:
        """Yield the import items of `diffs`, alternating between the folders' chunks."""
        try:
            yield from chain.from_iterable(
                filter(None, chain(*zip_longest(*map(self._split_into_chunks, diffs))))
            )
        except ImapError as error:
            # Deferring the error lets the batch writer commit the messages already downloaded.
            self._deferred_error = error

    def _split_into_chunks(self, diff: FolderDiff) -> list[Iterator[ImportItem]]:
        """Return one lazy iterator of import items for each chunk of `diff.uids_to_fetch`."""
        return [
            self._fetch_chunk(diff, diff.uids_to_fetch[start_index : start_index + ROUND_ROBIN_MESSAGE_COUNT])
            for start_index in range(0, len(diff.uids_to_fetch), ROUND_ROBIN_MESSAGE_COUNT)
        ]

    def _fetch_chunk(self, diff: FolderDiff, uids: list[int]) -> Iterator[ImportItem]:
        report, name = self._report, diff.name
        if name in report.folder_errors or not (uids := self._filter_by_quota(diff, uids)):
            return
        try:
            open_folder(self._server, name, diff.status.uid_validity)
            infos = [info for info in fetch_message_infos(self._server, uids) if not info.is_deleted][::-1]
            for batch in batch_by_size(
                [info for info in infos if not report.disconnect_counts[name, info.uid]]
            ):
                yield from self._download_batch(diff, batch)
            for info in infos:
                if report.disconnect_counts[name, info.uid] == 1:
                    yield from self._download_batch(diff, [info])
                elif report.disconnect_counts[name, info.uid]:
                    yield self._record_missing(name, info.uid, DISCONNECT_REASON)
        except FetchInterruptedError as error:
            logger.warning("Connection lost on a message: folder_id=%s uid=%s", diff.folder_id, error.uid)
            report.disconnect_counts[name, error.uid] += 1
            raise
        except (ImapCommandError, UidValidityChangedError) as error:
            logger.warning("Folder fetch failed: folder_id=%s error=%s", diff.folder_id, error)
            report.folder_errors[name] = str(error)

    def _filter_by_quota(self, diff: FolderDiff, uids: list[int]) -> list[int]:
        """Return `uids`, or only the newly arrived ones once the daily download quota is used up."""
        if self._downloaded_bytes < MAX_GMAIL_DAILY_BYTES:
            return uids
        new_uids = [uid for uid in uids if uid > diff.previous_cursor.last_uid]
        self._report.postponed_count += len(uids) - len(new_uids)
        return new_uids

    def _record_missing(self, folder: str, uid: int, reason: str) -> ImportIssue:
        """Count a message that the server did not return, and return its import issue."""
        self._report.missing_count += 1
        return ImportIssue(self._source.path, f"{folder}, UID {uid}", reason, True)

    def _download_batch(self, diff: FolderDiff, batch: list[ImapMessageInfo]) -> Iterator[ImportItem]:
        """Yield a `RawMessage` or `ImportIssue` for each message in `batch`, then a `_DownloadedBatch`."""
        allowed_uids = set(self._filter_by_quota(diff, [info.uid for info in batch]))
        local_raws = self._read_gmail_duplicates(batch)
        batch = [info for info in batch if info.uid in allowed_uids]
        requested_uids = [
            info.uid for info in batch if info.size <= limits.MAX_MESSAGE_BYTES and info.uid not in local_raws
        ]
        fetched_raws, rejection_reasons = fetch_raw_messages(self._server, requested_uids)
        byte_count = (
            sum(map(len, fetched_raws.values())) if self._server.has_capability(GMAIL_CAPABILITY) else 0
        )
        self._downloaded_bytes += byte_count
        withheld_uids = {
            info.uid
            for info in fetch_message_infos(
                self._server, [uid for uid in requested_uids if not fetched_raws.get(uid)]
            )
        }
        path, folder, processed_uids = self._source.path, get_library_folder_name(self._source, diff.name), []
        for info in reversed(batch):
            position = f"{diff.name}, UID {info.uid}"
            raw = fetched_raws.get(info.uid) or local_raws.get(info.uid)
            if raw or info.size > limits.MAX_MESSAGE_BYTES:
                self._unsaved[folder, info.uid] = diff, info
                processed_uids.append(info.uid)
                yield (
                    RawMessage(path, folder, raw, position, info.uid)
                    if raw
                    else ImportIssue(path, position, limits.TOO_LARGE_REASON, True)
                )
            elif info.uid in withheld_uids:
                yield self._record_missing(
                    diff.name, info.uid, rejection_reasons.get(info.uid, NOT_RETURNED_REASON)
                )
        if processed_uids:
            yield _DownloadedBatch(diff, processed_uids, byte_count)
        self._progress.advance(len(batch))

    def _read_gmail_duplicates(self, batch: list[ImapMessageInfo]) -> dict[int, bytes]:
        """Return, by UID, the stored bytes of the messages in `batch` whose Gmail id is already known."""
        if not (gmail_ids := {info.uid: info.gmail_id for info in batch if info.gmail_id}):
            return {}
        with self._library.read() as connection:
            message_ids = imap_uids.find_by_gmail_ids(connection, self._source.id, list(gmail_ids.values()))
            raws = messages.read_raw_messages(connection, list(message_ids.values()))
        return {
            uid: raws[message_ids[gmail_id]] for uid, gmail_id in gmail_ids.items() if gmail_id in message_ids
        }

    def _on_commit(
        self, connection: database.Connection, events: Sequence[StoredMessage | StreamMarker]
    ) -> None:
        """Record the server copies and completed batches in `events`, in the batch writer's transaction."""
        # A fetched message's offset is its UID.
        stored_ids: dict[str, dict[int, int]] = defaultdict(dict)
        for message_id, raw_message in (event for event in events if isinstance(event, StoredMessage)):
            stored_ids[raw_message.folder][raw_message.offset] = message_id
        for folder, ids_by_uid in stored_ids.items():
            unsaved = {uid: self._unsaved.pop((folder, uid)) for uid in ids_by_uid}
            (diff, _), *_ = unsaved.values()
            self._record_copies(
                connection, diff, {info: ids_by_uid[uid] for uid, (_, info) in unsaved.items()}
            )
        for event in events:
            if isinstance(event, _DownloadedBatch):
                self._finish_batch(connection, event)

    def _record_copies(
        self, connection: database.Connection, diff: FolderDiff, stored_ids: dict[ImapMessageInfo, int]
    ) -> None:
        """Record the UIDs, read flags and Gmail ids of `stored_ids`, and mark new Inbox mail as pending."""
        source = self._source
        imap_uids.add_copies(
            connection, [(message_id, diff.folder_id, info.uid) for info, message_id in stored_ids.items()]
        )
        messages.record_read_flags(
            connection, [(message_id, SEEN_FLAG in info.flags) for info, message_id in stored_ids.items()]
        )
        imap_uids.add_gmail_ids(
            connection,
            source.id,
            {info.gmail_id: message_id for info, message_id in stored_ids.items() if info.gmail_id},
        )
        sightings = [
            ObservedMessage(message_id, diff.folder_id, source.path, partial(_is_unread, info))
            for info, message_id in stored_ids.items()
        ]
        arrived_ids = {
            message_id for info, message_id in stored_ids.items() if info.uid > diff.previous_cursor.last_uid
        }
        new_locations = [
            location
            for location in self._external_moves.record_observations(connection, sightings)
            if location.message_id in arrived_ids
        ]
        if diff.name == self._settings.junk:
            self._report.new_junk_ids += [location.message_id for location in new_locations]
        elif diff.name == INBOX and source.settings.keep_clean:
            message_locations.set_origin(
                connection,
                [location.id for location in new_locations],
                LocationOrigin.AWAITING_CLASSIFICATION,
            )

    def _finish_batch(self, connection: database.Connection, batch: _DownloadedBatch) -> None:
        """Record the UIDs of `batch` that were not stored as rejected, and add its bytes to the quota."""
        diff, source = batch.diff, self._source
        folder = get_library_folder_name(source, diff.name)
        rejected_uids = [uid for uid in batch.uids if self._unsaved.pop((folder, uid), None)]
        imap_uids.add_rejected_uids(connection, diff.folder_id, rejected_uids)
        self._processed_counts[diff.name] += len(batch.uids)
        if diff.excluded_count is not None:
            diff.excluded_count += len(rejected_uids)
        if batch.byte_count:
            download_counter = sources.read_settings(connection, source.id).downloaded.add_amount(
                batch.byte_count
            )
            sources.update_settings(connection, source.id, downloaded=download_counter)

    def _save_cursor(self, diff: FolderDiff) -> None:
        """Store the new `SyncCursor` of the folder of `diff`, unless that folder could not be read."""
        self._report.missing_count += diff.unlisted_count
        if diff.name in self._report.folder_errors:
            return
        excluded_count = (
            diff.excluded_count if self._processed_counts[diff.name] == len(diff.uids_to_fetch) else None
        )
        cursor = SyncCursor(
            diff.status.uid_validity,
            max(diff.status.uid_next - 1, diff.previous_cursor.last_uid),
            excluded_count,
        )
        if cursor != diff.previous_cursor:
            with self._library.write_and_refresh() as connection:
                if excluded_count is not None:
                    imap_uids.delete_copies_without_uid(connection, diff.folder_id)
                imap_uids.write_cursor(connection, diff.folder_id, cursor)


def _is_unread(info: ImapMessageInfo) -> bool:
    return SEEN_FLAG not in info.flags
