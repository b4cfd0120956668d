"""Detection of the messages that entered or left a watched source's folders during one sync pass."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from nbdesk.library.library import Library
from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.mailboxes import read_status
from nbdesk.mailboxes.items import RawMessage
from nbdesk.services.importing.import_batch import StoredMessage
from nbdesk.services.labels.external_moves import ExternalMoveTracker, ObservedMessage
from nbdesk.services.labels.move_classification import JunkMove
from nbdesk.storage import message_locations, messages, settings, sources
from nbdesk.storage.database import Connection
from nbdesk.storage.migrations import LAST_LEGACY_LOCATION_ID_KEY


def _is_unread(connection: Connection, message_id: int, raw_message: RawMessage) -> bool:
    """Return whether `raw_message` is unread.

    Without a flag in the file, use the library's: Thunderbird can store a moved message before its flag.
    """
    is_read = read_status.get_read_flag(raw_message)
    return not (messages.is_opened(connection, message_id) if is_read is None else is_read)


def _folder_exists(path: str) -> bool:
    """Return whether the folder of `path` exists: the mbox file, or the directory of a one-message file."""
    file = Path(path)
    is_single_message = read_status.MAILDIR_FILE.search(path) or file.suffix.lower() in (".eml", ".emlx")
    return (file.parent if is_single_message else file).exists()


class FileMoveTracker:
    """Collects the message locations that one sync pass sees, and derives moves and deletions from them."""

    def __init__(self, library: Library, source_id: int, *, is_first_pass: bool) -> None:
        self._source_id, self._is_first_pass = source_id, is_first_pass
        self._external_moves = ExternalMoveTracker(library, source_id)
        self._had_messages = any(
            source.id == source_id and source.folders
            for source in library.refresh_snapshot().contents.sources
        )
        with library.read() as connection:
            self._last_legacy_location_id: int = settings.read_setting(
                connection, LAST_LEGACY_LOCATION_ID_KEY, 0
            )
        self._seen_locations: set[tuple[int, int]] = set()
        self._deferred_fingerprints: list[bytes] = []
        self.fully_read_paths: set[str] = set()
        """The paths of the changed files that were read from start to end."""

    @property
    def may_have_deletions(self) -> bool:
        """Whether a message may have left a file that still exists. Deleted files are not considered."""
        return self._had_messages and (
            bool(self.fully_read_paths) or (self._is_first_pass and bool(self._seen_locations))
        )

    def record_messages(self, connection: Connection, stored_messages: Sequence[StoredMessage]) -> None:
        """Record the locations at which this pass found `stored_messages`."""
        if not self._had_messages:
            return
        ensure_folder = cache(partial(sources.ensure_folder, connection, self._source_id))
        observations = [
            ObservedMessage(
                message_id,
                ensure_folder(raw_message.folder),
                raw_message.path,
                partial(_is_unread, connection, message_id, raw_message),
            )
            for message_id, raw_message in stored_messages
        ]
        self._seen_locations.update(
            (observation.message_id, observation.folder_id) for observation in observations
        )
        self._external_moves.record_observations(connection, observations)

    def record_deferred(self, raw_message: RawMessage) -> None:
        """Record that `raw_message` is deferred to a later pass, so that it is not marked as deleted."""
        self._deferred_fingerprints.append(compute_fingerprint(raw_message.raw))

    def record_deletions(self, connection: Connection, is_file_deleted: Callable[[str], bool]) -> None:
        """Mark as deleted each unseen location whose file was deleted or was read completely."""
        deferred_ids = set(messages.find_ids_by_fingerprint(connection, self._deferred_fingerprints).values())
        deleted_ids = [
            location.id
            for location in message_locations.list_present_locations(connection, self._source_id)
            if (location.message_id, location.folder_id) not in self._seen_locations
            and (
                is_file_deleted(location.path)
                or (location.path in self.fully_read_paths and location.message_id not in deferred_ids)
            )
        ]
        message_locations.mark_deleted(connection, deleted_ids)

    def reconcile_moves(self) -> int:
        """Record the outcome of each completed move, and return the number of labels given."""
        folder_exists = cache(_folder_exists)
        return self._external_moves.reconcile_moves(
            lambda location: folder_exists(location.path), is_folder_rename=self._is_folder_rename
        )

    def _is_folder_rename(self, move: JunkMove) -> bool:
        """Return whether the message is still in the file where an earlier version found it.

        That version may have derived another folder name from the file, so this is not the user's move.
        """
        paths = {read_status.normalize_maildir_path(destination.path) for destination in move.destinations}
        return any(
            origin.id <= self._last_legacy_location_id
            and read_status.normalize_maildir_path(origin.path) in paths
            for origin in move.previous_locations
        )
