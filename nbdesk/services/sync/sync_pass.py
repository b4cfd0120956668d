"""One sync pass over watched sources and IMAP accounts: fetching, then Keep it clean."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nbdesk.core.enums import FolderRole, Label, MovePurpose
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.network.imap.connection import ConnectionLostError, ImapCommandError, ImapConnection
from nbdesk.network.imap.server_messages import FetchInterruptedError
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.account_folders import sync_folder_list
from nbdesk.services.accounts.account_registry import INBOX, get_server_folder_name
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.fetching.account_fetch import AccountFetcher, FetchReport
from nbdesk.services.importing.watching import source_watching
from nbdesk.services.moves import delivery_check, keep_clean, move_journal
from nbdesk.services.moves.move_journal import InterruptedMove
from nbdesk.storage import message_locations
from nbdesk.storage.database import StoreError

logger = logging.getLogger(__name__)

MAX_STALLED_RETRY_COUNT = 6
"""The limit on consecutive reconnects that fetch nothing. Skipping a message that disconnects takes two."""


@dataclass(kw_only=True)
class SyncResult(FetchReport):
    """The result of one sync pass of `source`."""

    source: Source
    is_quick: bool = False
    """True if the pass fetched only new mail, from the folders that Keep it clean needs."""
    failure: UserError | None = None
    interrupted_move: InterruptedMove | None = None
    """The outcome of an interrupted move that the pass resumed."""
    deferred_file_count: int = 0
    """The number of watched files that were still being written."""
    junked_count: int = 0
    """The number of messages that Keep it clean moved to Junk."""
    routed_count: int = 0
    """The number of messages that Keep it clean routed to other folders."""
    ham_in_junk_ids: list[int] = field(default_factory=list)
    """The ids of the new messages in Junk whose verdict is ham."""
    unconfirmed_count: int = 0
    """The number of the source's moves that the user has not confirmed."""
    has_unconfirmed_count_changed: bool = False
    unclassified_count: int = 0
    """The number of new messages that wait for a verdict because no classifier is saved."""
    cpu_seconds: float = 0

    @property
    def has_changes(self) -> bool:
        """Whether the pass imported, failed to import or moved a message, or detected external moves."""
        event_count = (
            self.import_summary.imported
            + self.import_summary.failed
            + self.junked_count
            + self.routed_count
            + self.learned_move_count
        )
        return event_count > 0 or self.has_unconfirmed_count_changed


def list_live_sources(library: Library) -> list[Source]:
    """Return the sources to sync: the watched ones first, since accounts may be slow to respond."""
    sources = library.snapshot.contents.sources if source_watching.supports_sync(library) else ()
    return [source for source in sources if source.is_watched] + [
        source for source in sources if source.is_account
    ]


def sync_sources(
    library: Library,
    sources: Sequence[Source],
    credential_store: CredentialStore,
    progress: Progress,
    *,
    is_quick: bool = False,
) -> Iterator[SyncResult]:
    """Run a sync pass of each of `sources`, under its lock, and yield the results.

    A `UserError` becomes that result's `failure` and does not stop the other sources, but a `StoreError`
    propagates. With `is_quick`, accounts fetch only new mail from the Inbox, Junk and Sent.
    """
    for source in sources:
        result, start_cpu_time = SyncResult(source=source, is_quick=is_quick), time.thread_time()
        previous_unconfirmed_count = _count_unconfirmed_moves(library, source.id)
        try:
            with account_registry.lock_source(library, source.id, progress) as current_source:
                if current_source.is_account:
                    _sync_account(library, current_source, credential_store, progress, result)
                elif current_source.is_watched:
                    result.import_summary, watched_files = source_watching.sync_watched_source(
                        library, current_source, progress
                    )
                    result.deferred_file_count, result.learned_move_count = (
                        watched_files.deferred_file_count,
                        watched_files.labelled_count,
                    )
        except StoreError:
            raise
        except UserError as error:
            result.failure = error
        progress.check_cancelled()
        result.unconfirmed_count = _count_unconfirmed_moves(library, source.id)
        result.has_unconfirmed_count_changed = result.unconfirmed_count != previous_unconfirmed_count
        result.cpu_seconds = time.thread_time() - start_cpu_time
        _log_result(result)
        yield result


def _log_result(result: SyncResult) -> None:
    """Log a failure at WARNING, and the counts at INFO if the pass changed anything, else at DEBUG."""
    source_id = result.source.id
    if result.failure:
        logger.warning(
            "Sync pass failed: source_id=%s is_quick=%s error=%s", source_id, result.is_quick, result.failure
        )
    logger.log(
        logging.INFO if result.has_changes else logging.DEBUG,
        "Sync pass ended: source_id=%s is_quick=%s imported=%s failed=%s missing=%s postponed=%s "
        "junked=%s routed=%s unclassified=%s learned_moves=%s unconfirmed_moves=%s",
        source_id,
        result.is_quick,
        result.import_summary.imported,
        result.import_summary.failed,
        result.missing_count,
        result.postponed_count,
        result.junked_count,
        result.routed_count,
        result.unclassified_count,
        result.learned_move_count,
        result.unconfirmed_count,
    )


def _count_unconfirmed_moves(library: Library, source_id: int) -> int:
    snapshot = library.snapshot
    is_unconfirmed = snapshot.unconfirmed_move_labels != Label.NONE
    if not is_unconfirmed.any() or (source := account_registry.find_source(library, source_id)) is None:
        return 0
    return int((is_unconfirmed & snapshot.message_rows.mask_present_in_folders(source.folders)).sum())


def _sync_account(
    library: Library,
    source: Source,
    credential_store: CredentialStore,
    progress: Progress,
    result: SyncResult,
) -> None:
    """Log in and sync the account `source`, reconnecting while that makes progress. Updates `result`."""
    stalled_count = 0
    while True:
        previous_found_count = result.import_summary.found
        try:
            with credential_store.log_in(source.imap.account, progress.check_cancelled) as server:
                return _sync_over_connection(library, source, server, progress, result)
        except ConnectionLostError as error:
            # Reconnect immediately if the connection fetched mail or was lost on a specific message.
            stalled_count = 0 if result.import_summary.found > previous_found_count else stalled_count + 1
            if stalled_count > (MAX_STALLED_RETRY_COUNT if isinstance(error, FetchInterruptedError) else 0):
                raise
            logger.info(
                "Connection lost; reconnecting: source_id=%s stalled_count=%s", source.id, stalled_count
            )
            source = account_registry.find_source(library, source.id) or source


def _sync_over_connection(
    library: Library, source: Source, server: ImapConnection, progress: Progress, result: SyncResult
) -> None:
    """Resume any interrupted move, fetch, and run Keep it clean over `server`. Updates `result`."""
    if interrupted_move := move_journal.resume_interrupted_move(library, source, server):
        result.interrupted_move = interrupted_move
    is_keep_clean_on = source.settings.keep_clean is not None
    classifier = keep_clean.load_saved_classifier(library) if is_keep_clean_on else None
    deferred_error: UserError | None = None
    scan = None
    # A full pass starts with a quick one, so that other folders and old mail do not delay new spam.
    for is_quick in [True] if result.is_quick else [True, False] if classifier else [False]:
        if not is_quick:
            source = sync_folder_list(library, source, server)
            scan = delivery_check.scan_account(library, source, server)
        quick_folders = _list_priority_folders(library, source) if is_quick else None
        AccountFetcher(library, source, server, progress, result).fetch_messages(quick_folders)
        source = account_registry.find_source(library, source.id) or source
        if classifier and source.imap.junk:
            try:
                moved_counts = keep_clean.process_pending_messages(
                    library, source, server, classifier, progress
                )
                result.junked_count += moved_counts[MovePurpose.SPAM]
                result.routed_count += moved_counts[MovePurpose.FOLDER_MOVE]
            except (keep_clean.MoveRateExceededError, ImapCommandError) as error:
                deferred_error = error
    if scan:
        delivery_check.save_scan(library, source, scan)
    if classifier:
        result.ham_in_junk_ids = keep_clean.find_ham_in_junk(
            library, classifier, result.new_junk_ids, progress
        )
    elif is_keep_clean_on:
        with library.read() as connection:
            result.unclassified_count = len(message_locations.list_pending_locations(connection, source.id))
    if is_keep_clean_on:
        keep_clean.check_folders(source)
    if deferred_error:
        raise deferred_error
    if result.folder_errors:
        raise ImapCommandError(" ".join(result.folder_errors.values()))


def _list_priority_folders(library: Library, source: Source) -> list[str]:
    """Return the server names of the folders that a quick pass fetches: the Inbox, Junk and Sent."""
    sent_folder_ids = source.folders.keys() & library.snapshot.message_folders.find_folder_ids(
        FolderRole.SENT
    )
    return [
        INBOX,
        source.imap.junk or INBOX,
        *(get_server_folder_name(source, folder_id) for folder_id in sent_folder_ids),
    ]
