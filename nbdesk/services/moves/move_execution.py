"""Executing and reverting moves on an IMAP server, whether the user or Keep it clean requests them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress

import numpy as np

from nbdesk.core.arrays import Int64s, Mask
from nbdesk.core.cancellable_wait import CancelCheck, never_cancel
from nbdesk.core.enums import Label, MovePurpose
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.network.imap.connection import ConnectionLostError, ImapConnection
from nbdesk.records.moves import Move, ServerCopy
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.account_folders import ensure_synced_folder, sync_folder_list
from nbdesk.services.accounts.account_registry import INBOX, get_server_folder_name
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.fetching.account_fetch import AccountFetcher, FetchReport
from nbdesk.services.moves import move_journal
from nbdesk.services.moves.move_journal import InterruptedMove
from nbdesk.storage import imap_uids, moves, routing_rules

logger = logging.getLogger(__name__)

MAX_STEP_COPY_COUNT = 250
CONNECTION_LOST_ADVICE = (
    "Nothing is lost or doubled: History shows how far the move got, and the next Refresh tidies up."
)


@dataclass(frozen=True)
class MovePlan:
    """The `copies` that a move would transfer to `destination`, a folder name on the server."""

    source_id: int
    purpose: MovePurpose
    destination: str
    copies: Sequence[ServerCopy]
    interrupted_move: InterruptedMove | None = None
    """The outcome of an earlier interrupted move that was resumed during planning."""
    excluded_count: int = 0
    """The number of further copies that are excluded because the user moved them to their folder."""
    is_automatic: bool = False
    """True if Keep it clean requested the move."""


@dataclass(frozen=True)
class MoveReversal:
    """The outcome of reverting a move."""

    move: Move
    """The move's state afterwards."""
    orphaned_count: int
    """The number of messages whose original folder was deleted. Their destination is the Inbox."""
    is_complete: bool
    is_rule_undone: bool


@dataclass(frozen=True)
class MoveResult:
    """The outcome of executing or reverting a move."""

    rejection_reason: str | None
    move: Move | None = None
    """The new move. None if no message was moved, or if a move was reverted."""
    reversal: MoveReversal | None = None


def is_move_reverted(move: Move) -> bool:
    """Return whether `move` is marked undone, or all of its messages have been moved back."""
    return move.is_undone or (0 < move.moved_count == move.reverted_count and not move.is_interrupted)


def list_moves(library: Library) -> list[Move]:
    """Return the moves of all accounts that moved a message or were interrupted, the newest first."""
    if not any(source.is_account for source in library.snapshot.contents.sources):
        return []
    with library.read() as connection:
        return moves.list_moves(connection)


def read_move_message_ids(library: Library, move_id: int) -> Int64s:
    """Return the sorted, unique ids of the messages that the move `move_id` moved."""
    with library.read() as connection:
        return np.unique(moves.read_move_message_ids(connection, move_id))


def execute_move(
    library: Library, plan: MovePlan, credential_store: CredentialStore, progress: Progress
) -> MoveResult:
    """Log in and move the copies in `plan` that are still eligible and still in their planned folder."""

    def filter_step(step: Sequence[ServerCopy]) -> list[ServerCopy]:
        snapshot = library.refresh_snapshot()
        movable_ids = snapshot.ids[
            mask_eligible(snapshot, plan.purpose) & ~mask_opposing_last_move(snapshot, plan.purpose)
        ]
        return list(compress(step, np.isin([copy.message_id for copy in step], movable_ids)))

    with connect_account(library, plan.source_id, credential_store, progress) as (source, server, _):
        if plan.purpose == MovePurpose.FOLDER_MOVE:
            source = ensure_synced_folder(library, source, server, plan.destination)
        return execute_locked_move(library, source, server, plan, progress, filter_step)


def execute_locked_move(
    library: Library,
    source: Source,
    server: ImapConnection,
    plan: MovePlan,
    progress: Progress,
    filter_step: Callable[[Sequence[ServerCopy]], list[ServerCopy]] = list,
) -> MoveResult:
    """Execute `plan` over `server` in journaled steps, until it is complete, cancelled or rejected.

    The caller holds the source's lock. `filter_step` is called before each step, and returns those of its
    copies that may still be moved.
    """
    progress.begin_stage(f"Moving mail to {plan.destination}", len(plan.copies))
    planned_keys = {(copy.id, copy.folder_id) for copy in plan.copies}
    with library.write() as connection:
        current_copies = imap_uids.find_copies(
            connection, list(source.folders), [copy.message_id for copy in plan.copies]
        )
        move_id = moves.create_move(
            connection,
            source.id,
            plan.destination,
            len(planned_keys),
            purpose=plan.purpose,
            is_automatic=plan.is_automatic,
        )
    logger.info(
        "Move started: move_id=%s source_id=%s purpose=%s is_automatic=%s copy_count=%s",
        move_id,
        source.id,
        plan.purpose,
        plan.is_automatic,
        len(planned_keys),
    )
    rejection_reason = None
    for step in _split_into_steps(
        [copy for copy in current_copies if (copy.id, copy.folder_id) in planned_keys]
    ):
        if progress.is_cancelled or rejection_reason:
            break
        if selected_copies := filter_step(step):
            rejection_reason = move_journal.execute_step(
                library, source, server, move_id, selected_copies, plan.destination, is_revert=False
            )
        progress.done += len(step)
    result = MoveResult(rejection_reason, _find_move(library, move_id))
    logger.info(
        "Move ended: move_id=%s moved_count=%s is_rejected=%s is_cancelled=%s",
        move_id,
        result.move.moved_count if result.move else 0,
        bool(rejection_reason),
        progress.is_cancelled,
    )
    return result


def revert_move(
    library: Library, original_move: Move, credential_store: CredentialStore, progress: Progress
) -> MoveResult:
    """Move each message that is still in the destination of `original_move` back to its original folder.

    If that has been deleted, the message goes to the Inbox. One folder's rejection does not stop the others.
    A routing rule that was added with the move is undone first, so that it routes no more mail meanwhile.
    """
    with connect_account(library, original_move.source_id, credential_store, progress) as (source, server, _):
        with library.write_and_refresh() as connection:
            if rule := routing_rules.find_active_rule(connection, original_move.id):
                routing_rules.set_undone(connection, rule, True)
        # Folders may have been renamed, or their UIDVALIDITY changed, since the move.
        source = sync_folder_list(library, source, server)
        AccountFetcher(library, source, server, progress, FetchReport()).fetch_messages()
        copies_by_origin, orphaned_count = defaultdict(list), 0
        with library.read() as connection:
            for copy, origin_id in moves.list_revertible_copies(connection, original_move.id):
                origin_exists = (
                    origin := get_server_folder_name(source, origin_id)
                ) in source.settings.listed
                copies_by_origin[origin if origin_exists else INBOX].append(copy)
                orphaned_count += not origin_exists
        progress.begin_stage("Moving mail back", sum(map(len, copies_by_origin.values())))
        logger.info("Revert started: move_id=%s orphaned_count=%s", original_move.id, orphaned_count)
        rejection_reasons: dict[str, str] = {}
        for origin, step in (
            (name, step) for name, copies in copies_by_origin.items() for step in _split_into_steps(copies)
        ):
            if progress.is_cancelled or origin in rejection_reasons:
                continue
            if rejection_reason := move_journal.execute_step(
                library, source, server, original_move.id, step, origin, is_revert=True
            ):
                rejection_reasons[origin] = rejection_reason
            progress.done += len(step)
        if is_complete := not (rejection_reasons or progress.is_cancelled):
            with library.write_and_refresh() as connection:
                moves.update_move(connection, original_move.id, undone=True)
    logger.info("Revert ended: move_id=%s is_complete=%s", original_move.id, is_complete)
    reversal = MoveReversal(
        _find_move(library, original_move.id) or original_move, orphaned_count, is_complete, rule is not None
    )
    return MoveResult(" ".join(rejection_reasons.values()) or None, reversal=reversal)


@contextmanager
def connect_account(
    library: Library,
    source_id: int,
    credential_store: CredentialStore,
    progress: Progress,
    check_cancelled: CancelCheck = never_cancel,
) -> Iterator[tuple[Source, ImapConnection, InterruptedMove | None]]:
    """Lock `source_id`, log in and resume any interrupted move. Yield (source, server, resumed move).

    Cancelling `progress` aborts the connection only through `check_cancelled`, since a move's current step
    should complete first.
    """
    with (
        account_registry.lock_source(library, source_id, progress) as source,
        credential_store.log_in(source.imap.account, check_cancelled) as server,
    ):
        try:
            interrupted_move = move_journal.resume_interrupted_move(library, source, server)
            yield account_registry.find_source(library, source_id) or source, server, interrupted_move
        except ConnectionLostError as error:
            logger.warning("Connection lost while planning or executing a move: source_id=%s", source_id)
            raise ConnectionLostError(f"{error} {CONNECTION_LOST_ADVICE}") from error


def _find_move(library: Library, move_id: int) -> Move | None:
    return next((move for move in list_moves(library) if move.id == move_id), None)


def mask_eligible(snapshot: Snapshot, purpose: MovePurpose) -> Mask:
    """Return a mask of the messages whose label permits `purpose`. A folder move needs no label."""
    label = Label.HAM if purpose == MovePurpose.RESCUE else Label.SPAM
    mask: Mask = (snapshot.labels.classes == label) | (purpose == MovePurpose.FOLDER_MOVE)
    return mask


def mask_opposing_last_move(snapshot: Snapshot, purpose: MovePurpose) -> Mask:
    """Return a mask of the messages for which `purpose` would reverse the user's last external move."""
    mask: Mask = snapshot.labels.last_move == (Label.HAM if purpose == MovePurpose.SPAM else Label.SPAM)
    return mask


def _split_into_steps(copies: Sequence[ServerCopy]) -> Iterator[list[ServerCopy]]:
    """Yield `copies` in chunks of at most `MAX_STEP_COPY_COUNT` that share a folder."""
    for folder_id in dict.fromkeys(copy.folder_id for copy in copies):
        folder_copies = [copy for copy in copies if copy.folder_id == folder_id]
        for start_index in range(0, len(folder_copies), MAX_STEP_COPY_COUNT):
            yield folder_copies[start_index : start_index + MAX_STEP_COPY_COUNT]
