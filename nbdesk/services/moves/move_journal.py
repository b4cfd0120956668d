"""The write-ahead journal of moves: each step is journaled, executed on the server, and then recorded."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nbdesk.library.library import Library
from nbdesk.network.imap.connection import ImapCommandError, ImapConnection, ThrottledError
from nbdesk.network.imap.server_folders import UidValidityChangedError
from nbdesk.network.imap.uid_move import UidMovePlan, execute_uid_move, plan_uid_move
from nbdesk.records.moves import ServerCopy
from nbdesk.records.sources import Source
from nbdesk.services.accounts.account_registry import get_library_folder_name, get_server_folder_name
from nbdesk.storage import imap_uids, messages, moves, sources

logger = logging.getLogger(__name__)

RESUME_DELAY_SECONDS = 2.0
"""The delay before resuming a step: the server may still be executing the command whose response was lost."""


@dataclass(frozen=True)
class InterruptedMove:
    """The outcome of resuming a journaled step."""

    account_name: str
    moved_count: int
    rejection_reason: str | None


def execute_step(
    library: Library,
    source: Source,
    server: ImapConnection,
    move_id: int,
    copies: Sequence[ServerCopy],
    destination: str,
    *,
    is_revert: bool,
) -> str | None:
    """Journal and execute one step of `move_id`, which moves `copies`, all in one folder, to `destination`.

    Return the rejection reason if the step did not complete, else None. With `is_revert`, the copies are
    recorded as moved back.
    """
    folder_id = copies[0].folder_id
    with library.read() as connection:
        cursor = imap_uids.read_cursor(connection, folder_id)
    assert cursor, f"No UIDVALIDITY stored for folder_id={folder_id}"
    uids = [copy.uid for copy in copies]
    try:
        plan = plan_uid_move(
            server, get_server_folder_name(source, folder_id), cursor.uid_validity, uids, destination
        )
    except (UidValidityChangedError, ImapCommandError) as error:
        logger.warning("Move step rejected during planning: move_id=%s error=%s", move_id, error)
        return str(error)
    except ThrottledError as error:
        logger.warning("Move step throttled during planning: move_id=%s", move_id)
        raise _explain_interruption(error) from error
    journal = {"plan": plan.to_json(), "copies": copies, "back": is_revert}
    with library.write_and_refresh() as connection:
        moves.update_move(connection, move_id, journal=journal)
    return _execute_journaled_step(library, source, server, move_id, journal)[1]


def resume_interrupted_move(
    library: Library, source: Source, server: ImapConnection
) -> InterruptedMove | None:
    """Complete the journaled step of `source` and return its outcome, or None if there is no such step."""
    with library.read() as connection:
        pending_step = moves.read_journal(connection, source.id)
    if pending_step is None:
        return None
    move_id, journal = pending_step
    logger.info("Resuming interrupted move: move_id=%s source_id=%s", move_id, source.id)
    time.sleep(RESUME_DELAY_SECONDS)
    moved_count, rejection_reason = _execute_journaled_step(library, source, server, move_id, journal)
    logger.info("Interrupted move ended: move_id=%s moved_count=%s", move_id, moved_count)
    return InterruptedMove(source.name, moved_count, rejection_reason)


def _explain_interruption(error: ThrottledError) -> ThrottledError:
    return ThrottledError(
        f"The move was interrupted; after the next sync, History shows how far it got. {error}",
        error.retry_after_seconds,
    )


def _execute_journaled_step(
    library: Library, source: Source, server: ImapConnection, move_id: int, journal: dict[str, Any]
) -> tuple[int, str | None]:
    """Execute, record and clear `journal`. Return the moved count and the rejection reason, if any."""
    plan = UidMovePlan.from_json(journal["plan"])
    copies = [ServerCopy._make(copy) for copy in journal["copies"]]
    with library.read() as connection:
        fingerprints = messages.read_fingerprints(connection, [copy.message_id for copy in copies])
    try:
        result = execute_uid_move(server, plan, {copy.uid: fingerprints[copy.message_id] for copy in copies})
    except (UidValidityChangedError, ImapCommandError) as error:
        logger.warning("Move step rejected: move_id=%s copy_count=%s error=%s", move_id, len(copies), error)
        # A retry would fail in the same way. The next fetch finds the messages' current folders.
        with library.write_and_refresh() as connection:
            imap_uids.mark_untracked(connection, copies)
            moves.update_move(connection, move_id, journal=None)
        return 0, str(error)
    except ThrottledError as error:
        # The journal is kept, so that the next connection resumes the step.
        logger.warning("Move step throttled; it will be resumed: move_id=%s", move_id)
        raise _explain_interruption(error) from error
    new_uids = {copy: result.new_uids[copy.uid] for copy in copies if copy.uid in result.new_uids}
    with library.write_and_refresh() as connection:
        folder_id = sources.ensure_folder(
            connection, source.id, get_library_folder_name(source, plan.destination)
        )
        imap_uids.set_uid_validity(
            connection, folder_id, plan.destination_validity, plan.destination_uid_next
        )
        imap_uids.relocate_copies(
            connection, new_uids, folder_id, source.path, moves.read_location_origin(connection, move_id)
        )
        if journal["back"]:
            moves.mark_reverted(connection, move_id, new_uids)
        else:
            moves.record_moved_copies(connection, move_id, new_uids, folder_id)
        moves.update_move(connection, move_id, journal=None)
    if result.rejection_reason:
        logger.warning(
            "Move step rejected: move_id=%s copy_count=%s moved_count=%s", move_id, len(copies), len(new_uids)
        )
    return len(new_uids), result.rejection_reason
