"""Keep it clean: classifying new Inbox mail, moving spam to Junk, routing ham, and the move rate limit."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nbdesk.classifier import serialization
from nbdesk.classifier.evidence import MessageFeatures
from nbdesk.classifier.message_classifier import Classification, Classifier
from nbdesk.core.enums import FolderHint, FolderRole, Label, LocationOrigin, MovePurpose, Verdict
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count
from nbdesk.features.addresses import extract_address_keys, find_correspondents, hash_address
from nbdesk.library.library import Library
from nbdesk.mail.message import Message
from nbdesk.network.imap.connection import ImapCommandError, ImapConnection
from nbdesk.records.source_settings import KeepCleanState
from nbdesk.records.sources import Source
from nbdesk.services.accounts.account_registry import INBOX, get_folder_ids
from nbdesk.services.moves import move_execution
from nbdesk.services.moves.delivery_check import select_delivered
from nbdesk.services.moves.folder_routing import FolderRouter
from nbdesk.services.moves.move_execution import MovePlan
from nbdesk.services.moves.move_planning import require_junk_folder
from nbdesk.services.reading.message_loading import load_message
from nbdesk.storage import database, imap_uids, message_locations, sources

logger = logging.getLogger(__name__)

MIN_EXCESSIVE_MOVE_COUNT, EXCESSIVE_RATE_FACTOR = 25, 3
"""An excessive rate is at least this many moves in 24 hours, and this multiple of the usual daily count."""
_RECENT_SENT_COUNT = 30
"""The number of latest sent messages whose recipients are read, since the classifier may predate them."""


class MoveRateExceededError(UserError):
    """Keep it clean exceeded the move rate limit, and stays stopped until the user restarts it."""


def load_saved_classifier(library: Library) -> Classifier | None:
    """Return the classifier stored in `library`, or None if it cannot be loaded."""
    try:
        return serialization.load_classifier(library.path)
    except UserError as error:
        logger.debug("No saved classifier: error=%s", error)
        return None


def check_folders(source: Source) -> None:
    """Raise `UserError` unless `source` has a Junk folder and fetches both it and the Inbox."""
    require_junk_folder(source, must_be_fetched=True)
    if INBOX not in source.imap.folders:
        raise UserError("The Inbox is not fetched. Tick it in Source > Account settings.")


def update_state(connection: database.Connection, source_id: int, **changes: Any) -> None:
    """Set the `KeepCleanState` fields in `changes` for `source_id`. Do nothing if Keep it clean is off."""
    if state := sources.read_settings(connection, source_id).keep_clean:
        sources.update_settings(connection, source_id, keep_clean=replace(state, **changes))


def is_move_rate_exceeded(state: KeepCleanState, classified_count: int, junked_count: int) -> bool:
    """Return whether moving `junked_count` of `classified_count` new messages exceeds the rate limit.

    Both the count and the spam fraction of the last 24 hours must be far above the baseline in `state`, so
    that a backlog after a long absence does not trigger the limit.
    """
    daily_junked_count = state.moved.total + junked_count
    daily_classified_count = state.judged.total + classified_count
    is_count_excessive = daily_junked_count >= max(
        MIN_EXCESSIVE_MOVE_COUNT, EXCESSIVE_RATE_FACTOR * state.usual_daily
    )
    return (
        junked_count > 0
        and is_count_excessive
        and daily_junked_count > daily_classified_count * (1 + state.usual_share) / 2
    )


def create_rate_error(source: Source) -> MoveRateExceededError:
    """Return the error that tells the user that Keep it clean has stopped in `source`."""
    return MoveRateExceededError(
        f"Keep it clean has stopped in {source.name}, because unusually much new mail looks like spam."
    )


def process_pending_messages(
    library: Library, source: Source, server: ImapConnection, classifier: Classifier, progress: Progress
) -> Counter[MovePurpose]:
    """Classify and move the pending Inbox messages of `source`. Return the moved count by purpose.

    Raise `MoveRateExceededError` if Keep it clean is or becomes stopped, and `ImapCommandError` if the server
    rejects a move. The caller holds the source's lock.
    """
    state, moved_counts = source.settings.keep_clean, Counter[MovePurpose]()
    assert state, f"Keep it clean is off for source_id={source.id}"
    if state.stopped:
        raise create_rate_error(source)
    with library.read() as connection:
        pending_locations = message_locations.list_pending_locations(connection, source.id)
    if state.paused or not pending_locations:
        logger.debug(
            "Keep it clean skipped: source_id=%s is_paused=%s pending=%s",
            source.id,
            state.paused,
            len(pending_locations),
        )
        return moved_counts
    junk_folder, rejection_reasons = require_junk_folder(source, must_be_fetched=True), []
    snapshot, inbox_id = library.refresh_snapshot(), get_folder_ids(source)[INBOX]
    approved_mask = snapshot.message_rows.mask_ids(
        [
            location.message_id
            for location in pending_locations
            if location.origin == LocationOrigin.MOVE_APPROVED
        ]
    )
    approved_ids = snapshot.ids[approved_mask & (snapshot.labels.classes != Label.HAM)]
    unclassified_ids = [
        location.message_id
        for location in pending_locations
        if location.origin == LocationOrigin.AWAITING_CLASSIFICATION
    ]
    destinations = choose_destinations(library, source, classifier, unclassified_ids, progress)
    with library.read() as connection:
        approved_copies = imap_uids.find_copies(connection, [inbox_id], approved_ids)
        candidates = imap_uids.find_copies(connection, [inbox_id], list(destinations))
    ranks = {
        message_id: (destinations[message_id] != junk_folder, rank)
        for rank, message_id in enumerate(destinations)
    }
    selected_copies = select_delivered(
        library, source, server, sorted(candidates, key=lambda copy: ranks[copy.message_id])
    )
    junked_count = sum(destinations[copy.message_id] == junk_folder for copy in selected_copies)
    if is_move_rate_exceeded(state, len(unclassified_ids), junked_count):
        logger.warning(
            "Keep it clean stopped, move rate exceeded: source_id=%s classified=%s spam=%s daily_junked=%s",
            source.id,
            len(unclassified_ids),
            junked_count,
            state.moved.total,
        )
        with library.write_and_refresh() as connection:
            update_state(connection, source.id, stopped=True)
        raise create_rate_error(source)
    selected_copies += approved_copies
    destinations |= dict.fromkeys(approved_ids.tolist(), junk_folder)
    for folder in dict.fromkeys(destinations[copy.message_id] for copy in selected_copies):
        purpose = MovePurpose.SPAM if folder == junk_folder else MovePurpose.FOLDER_MOVE
        copies = [copy for copy in selected_copies if destinations[copy.message_id] == folder]
        result = move_execution.execute_locked_move(
            library, source, server, MovePlan(source.id, purpose, folder, copies, is_automatic=True), progress
        )
        moved_counts[purpose] += result.move.moved_count if result.move else 0
        rejection_reasons += [result.rejection_reason] if result.rejection_reason else []
    # A message stays pending until it has moved, so that it is classified again after any interruption.
    selected_ids = {copy.message_id for copy in selected_copies}
    remaining_location_ids = [
        location.id for location in pending_locations if location.message_id not in selected_ids
    ]
    # Approved moves do not count towards the rate limit.
    junked_count = min(junked_count, moved_counts[MovePurpose.SPAM])
    with library.write_and_refresh() as connection:
        message_locations.set_origin(connection, remaining_location_ids, LocationOrigin.LEFT_IN_INBOX)
        classified_counter = state.judged.add_amount(
            len(remaining_location_ids) + junked_count + moved_counts[MovePurpose.FOLDER_MOVE]
        )
        update_state(
            connection, source.id, judged=classified_counter, moved=state.moved.add_amount(junked_count)
        )
    logger.info(
        "Keep it clean processed mail: source_id=%s pending=%s selected=%s moved=%s left_in_inbox=%s",
        source.id,
        len(pending_locations),
        len(selected_copies),
        moved_counts.total(),
        len(remaining_location_ids),
    )
    if rejection_reasons:
        unmoved_count = len(selected_copies) - moved_counts.total()
        raise ImapCommandError(
            f"{format_count(unmoved_count, 'new message')} could not be moved. {rejection_reasons[0]}"
        )
    return moved_counts


def mask_junk(is_spam: ArrayLike, is_correspondent: ArrayLike, has_warning: ArrayLike) -> NDArray[np.bool_]:
    """Return a mask of the unlabelled messages to move: spam, unless from a correspondent with no warning."""
    is_exempt = np.asarray(is_correspondent, np.bool_) & ~np.asarray(has_warning, np.bool_)
    return np.asarray(is_spam, np.bool_) & ~is_exempt


def choose_destinations(
    library: Library, source: Source, classifier: Classifier, message_ids: Sequence[int], progress: Progress
) -> dict[int, str]:
    """Return the folder for each of `message_ids` that should leave the Inbox, by ascending score.

    Both the preview and the moves use this. Mail that has been read stays, as does spam that is labelled ham.
    """
    snapshot, router, destinations = library.refresh_snapshot(), FolderRouter(library, source), []
    ham_ids = set(
        snapshot.ids[
            snapshot.message_rows.mask_ids(message_ids) & (snapshot.labels.classes == Label.HAM)
        ].tolist()
    )
    with library.read() as connection:
        unopened_ids, _, _ = imap_uids.read_unopened_copies(connection, get_folder_ids(source)[INBOX])
    unread_ids = unopened_ids[np.isin(unopened_ids, message_ids)].tolist()
    if skipped_count := len(message_ids) - len(unread_ids):
        logger.info(
            "Read or removed messages not classified: source_id=%s message_count=%s", source.id, skipped_count
        )
    get_correspondents = cache(
        lambda: {*classifier.context.correspondents.tolist(), *_read_recent_correspondents(library)}
    )
    for message_id, message, classification in _classify_messages(
        library, classifier, unread_ids, FolderHint.NONE, progress
    ):
        is_spam = classification.verdict == Verdict.SPAM
        is_correspondent = is_spam and hash_address(message.sender_address) in get_correspondents()
        if not is_spam:
            folder = router.choose_folder(message, classification)
            logger.debug(
                "Message is not spam: message_id=%s verdict=%s is_routed=%s",
                message_id,
                classification.verdict,
                bool(folder),
            )
        elif message_id not in ham_ids and mask_junk(
            is_spam, is_correspondent, bool(classification.warnings)
        ):
            folder = source.imap.junk
        else:
            folder = None
            logger.info(
                "Spam exempt from automatic move: message_id=%s is_labelled_ham=%s is_correspondent=%s",
                message_id,
                message_id in ham_ids,
                is_correspondent,
            )
        if folder:
            destinations.append((classification.score, message_id, folder))
    return {message_id: folder for _, message_id, folder in sorted(destinations)}


def find_ham_in_junk(
    library: Library, classifier: Classifier, junk_ids: Sequence[int], progress: Progress
) -> list[int]:
    """Return those of `junk_ids` that `classifier` classifies as ham despite the Junk folder hint."""
    classified = _classify_messages(library, classifier, junk_ids, FolderHint.JUNK, progress)
    return [
        message_id for message_id, _, classification in classified if classification.verdict == Verdict.HAM
    ]


def _classify_messages(
    library: Library, classifier: Classifier, message_ids: Sequence[int], hint: FolderHint, progress: Progress
) -> Iterator[tuple[int, Message, Classification]]:
    for message_id in message_ids:
        progress.check_cancelled()
        message = load_message(library, message_id).message
        yield (
            message_id,
            message,
            classifier.classify_features(MessageFeatures(message, classifier.scheme), hint),
        )


def _read_recent_correspondents(library: Library) -> list[int]:
    """Return the address hashes of the recipients of the latest sent messages."""
    snapshot = library.snapshot
    sent_ids = snapshot.ids[
        snapshot.message_rows.mask_in_folders(snapshot.message_folders.find_folder_ids(FolderRole.SENT))
    ]
    recent_messages = [
        load_message(library, message_id).message for message_id in sent_ids[-_RECENT_SENT_COUNT:].tolist()
    ]
    address_hashes: list[int] = find_correspondents(extract_address_keys(recent_messages)).tolist()
    return address_hashes
