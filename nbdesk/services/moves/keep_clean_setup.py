"""Enabling, disabling and pausing Keep it clean, and the preview shown before it is enabled."""

import logging
import time
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import Floats, Mask
from nbdesk.core.enums import Label, LocationOrigin, Verdict
from nbdesk.core.progress import Progress
from nbdesk.core.time_units import DAY_SECONDS
from nbdesk.features.addresses import hash_address
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.records.source_settings import KeepCleanState
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.moves import keep_clean
from nbdesk.services.reading.message_loading import load_summaries
from nbdesk.storage import message_locations, messages, settings, sources

logger = logging.getLogger(__name__)

PREVIEW_DAY_COUNT = 30
FALLBACK_MESSAGE_COUNT = 500
"""The number of latest messages that are previewed if the account has no mail in the last month."""


@dataclass(frozen=True)
class KeepCleanPreview:
    """The result of simulating Keep it clean on an account's recent mail."""

    has_model: bool
    is_last_month: bool
    """False if the latest `FALLBACK_MESSAGE_COUNT` messages were used instead of the last month."""
    received_count: int
    moved_count: int
    """The number of messages outside Junk that it would have moved on arrival."""
    moved_ham_count: int
    """The number of messages in `moved_count` that are labelled ham."""
    junk_count: int
    detected_junk_count: int
    """The number of messages in `junk_count` that it would also have moved to Junk."""
    state: KeepCleanState
    """The initial state to enable it with, which holds the baseline spam rate."""


def compute_preview(library: Library, snapshot: Snapshot, source: Source) -> KeepCleanPreview:
    """Simulate Keep it clean on the recent mail of `source`. Raise `UserError` if a folder is missing."""
    keep_clean.check_folders(source)
    message_folders, dates, current_time = (
        snapshot.message_folders,
        snapshot.message_rows.messages.dates,
        time.time(),
    )
    is_received = snapshot.message_rows.mask_in_folders(source.folders) & (
        message_folders.is_kept | message_folders.is_in_junk
    )
    is_recent = (
        is_received
        & (dates > current_time - PREVIEW_DAY_COUNT * DAY_SECONDS)
        & (dates < current_time + DAY_SECONDS)
    )
    if not (is_last_month := bool(is_recent.any())):
        rows_newest_first = snapshot.message_rows.rows_newest_first
        is_recent[rows_newest_first[is_received[rows_newest_first]][:FALLBACK_MESSAGE_COUNT]] = True
    scores = _compute_arrival_scores(snapshot)
    is_moved = _mask_junk(library, snapshot, is_recent & (scores > snapshot.contents.preferences.cutoffs[1]))
    moved_rows = np.flatnonzero(is_moved & message_folders.is_kept)
    spam_count, received_count = int((is_recent & snapshot.is_presumed_spam).sum()), int(is_recent.sum())
    return KeepCleanPreview(
        snapshot.training_result.model is not None,
        is_last_month,
        received_count,
        len(moved_rows),
        int((snapshot.labels.classes[moved_rows] == Label.HAM).sum()),
        int((is_recent & message_folders.is_in_junk).sum()),
        int((is_moved & message_folders.is_in_junk).sum()),
        KeepCleanState(spam_count / max(received_count, 1), spam_count / PREVIEW_DAY_COUNT),
    )


def _compute_arrival_scores(snapshot: Snapshot) -> Floats:
    """Return each message's held-out score without its folder hint's weight, shape (message_count,)."""
    training_result = snapshot.training_result
    if (model := training_result.model) is None:
        return np.full(len(snapshot.ids), np.nan)
    held_out_scores = np.where(np.isnan(model.held_out_scores), model.scores, model.held_out_scores)
    return snapshot.compose_scores(held_out_scores - model.hint_weights[training_result.hints]).final_scores


def _mask_junk(library: Library, snapshot: Snapshot, is_spam: Mask) -> Mask:
    """Return `is_spam` without the exempt messages from correspondents."""
    correspondents = set(snapshot.training_result.correspondents.tolist())
    summaries = load_summaries(library, snapshot.ids[is_spam]).values()
    is_correspondent = snapshot.message_rows.mask_ids(
        [summary.id for summary in summaries if hash_address(summary.sender_address) in correspondents]
    )
    return keep_clean.mask_junk(is_spam, is_correspondent, snapshot.has_warning)


def find_pending_spam(
    library: Library, source: Source, progress: Progress, *, include_old: bool
) -> list[int]:
    """Return the ids of the Inbox's spam that turning Keep it clean on can move, the least certain first.

    That is the mail which awaits a verdict and, with `include_old`, mail that was never moved or classified.
    """
    snapshot = library.refresh_snapshot()
    locations = snapshot.message_rows.locations
    message_ids, origins = locations.message_ids, locations.origins
    is_in_inbox = (
        locations.folder_ids == account_registry.get_folder_ids(source)[account_registry.INBOX]
    ) & ~locations.is_deleted
    is_candidate = snapshot.message_rows.mask_ids(
        message_ids[
            is_in_inbox
            & np.isin(origins, (LocationOrigin.AWAITING_CLASSIFICATION, LocationOrigin.MOVE_APPROVED))
        ]
    )
    if include_old:
        is_unmoved = origins == LocationOrigin.INITIAL.value
        is_candidate |= snapshot.message_rows.mask_ids(message_ids[is_in_inbox & is_unmoved]) & (
            snapshot.verdicts == Verdict.SPAM
        )
    if not is_candidate.any() or not (
        classifier := snapshot.classifier or keep_clean.load_saved_classifier(library)
    ):
        return []
    destinations = keep_clean.choose_destinations(
        library, source, classifier, snapshot.ids[is_candidate].tolist(), progress
    )
    return [message_id for message_id, folder in destinations.items() if folder == source.imap.junk]


def set_state(
    library: Library,
    source_id: int,
    state: KeepCleanState | None,
    progress: Progress,
    approved_message_ids: Collection[int] = (),
) -> None:
    """Enable Keep it clean for `source_id` with `state`, or disable it if `state` is None.

    Of the mail fetched so far, exactly `approved_message_ids` will be moved to Junk.
    """
    with (
        account_registry.lock_source(library, source_id, progress) as source,
        library.write_and_refresh() as connection,
    ):
        if not library.snapshot.contents.keep_clean_sources:
            settings.write_setting(
                connection, settings.KEEP_CLEAN_START_ID_KEY, messages.read_next_id(connection) - 1
            )
        pending_location_ids = [
            location.id for location in message_locations.list_pending_locations(connection, source_id)
        ]
        message_locations.set_origin(connection, pending_location_ids, LocationOrigin.LEFT_IN_INBOX)
        approved_location_ids = [
            location.id
            for location in message_locations.find_by_messages(
                connection, list(approved_message_ids), source_id
            )
            if location.folder_id == account_registry.get_folder_ids(source).get(account_registry.INBOX)
            and not location.is_deleted
        ]
        message_locations.set_origin(connection, approved_location_ids, LocationOrigin.MOVE_APPROVED)
        sources.update_settings(connection, source_id, keep_clean=state)
    logger.info(
        "Keep it clean set: source_id=%s is_on=%s approved=%s",
        source_id,
        state is not None,
        len(approved_location_ids),
    )


def set_paused(library: Library, is_paused: bool) -> None:
    """Pause or resume Keep it clean in every account. While `is_paused`, new mail stays pending."""
    with library.write_and_refresh() as connection:
        for source in sources.list_sources(connection):
            keep_clean.update_state(connection, source.id, paused=is_paused)
    logger.info("Keep it clean set for all accounts: is_paused=%s", is_paused)
