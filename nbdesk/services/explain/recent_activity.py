"""Keep it clean's moves, and new ham in Junk, since the user last had the window open."""

import time
from typing import NamedTuple

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import FolderRole, MovePurpose
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.storage import moves, settings
from nbdesk.storage.settings import KEEP_CLEAN_START_ID_KEY

_LAST_VISIT_KEY = "last visit"


class ActivityCheckpoint(NamedTuple):
    """The Unix time and the highest message id at the end of a window session."""

    time: int
    last_message_id: int


class RecentActivity(NamedTuple):
    """The messages that were moved to Junk, routed to a folder, or predicted ham in Junk."""

    moved_ids: Int64s
    routed_ids: Int64s
    ham_in_junk_ids: Int64s


def _create_checkpoint(library: Library) -> ActivityCheckpoint:
    return ActivityCheckpoint(int(time.time()), int(library.snapshot.ids.max(initial=0)))


def load_checkpoint(library: Library) -> ActivityCheckpoint:
    """Return the checkpoint of the last window session, or the current state if Keep it clean is off."""
    if not library.snapshot.contents.keep_clean_sources:
        return _create_checkpoint(library)
    with library.read() as connection:
        return ActivityCheckpoint._make(settings.read_setting(connection, _LAST_VISIT_KEY, (0, 0)))


def save_checkpoint(library: Library) -> None:
    """Store the current state as the checkpoint, if Keep it clean is on and `library` is writable."""
    if library.snapshot.contents.keep_clean_sources and not library.is_read_only:
        with library.write(durable=False) as connection:
            settings.write_setting(connection, _LAST_VISIT_KEY, _create_checkpoint(library))


def find_recent_activity(
    library: Library, snapshot: Snapshot, checkpoint: ActivityCheckpoint
) -> RecentActivity:
    """Return the activity after `checkpoint`, excluding moves that have since been reversed."""
    with library.read() as connection:
        keep_clean_start_id = settings.read_setting(connection, KEEP_CLEAN_START_ID_KEY, 0)
        is_moved, is_routed = (
            snapshot.message_rows.mask_ids(moves.find_auto_moved_ids(connection, purpose, checkpoint.time))
            for purpose in (MovePurpose.SPAM, MovePurpose.FOLDER_MOVE)
        )
    last_seen_id = max(checkpoint.last_message_id, keep_clean_start_id)
    is_ham_in_junk = (
        snapshot.has_verdict_conflict
        & snapshot.message_folders.is_in_junk
        & (snapshot.ids > last_seen_id)
        & ~snapshot.message_folders.is_bulk_moved
    )
    is_moved &= snapshot.message_folders.is_in_junk
    is_routed &= ~snapshot.message_rows.mask_present_in_folders(
        snapshot.message_folders.find_folder_ids(FolderRole.INBOX)
    )
    return RecentActivity(snapshot.ids[is_moved], snapshot.ids[is_routed], snapshot.ids[is_ham_in_junk])
