"""Labelling of imported messages with the labels that the user chose for their folders."""

from collections import Counter

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.records.tables import LabelEntryTable
from nbdesk.storage import label_log, message_locations
from nbdesk.storage.database import Connection


class ImportLabelWriter:
    """Writes the labels of one import as one label batch, even if it has several sources."""

    def __init__(self, library: Library) -> None:
        self._initial_snapshot = library.refresh_snapshot()
        self._batch_id: int | None = None
        self._assigned_labels: dict[int, int] = {}
        self._last_entry_id = self._initial_snapshot.contents.label_entries.last_id

    def _record_ham_entries(self, entries: LabelEntryTable) -> None:
        """Treat the ham labels that any import wrote in `entries` as assigned by this one."""
        self._assigned_labels |= dict.fromkeys(
            entries.message_ids[
                (entries.labels == Label.HAM) & (entries.origins == LabelOrigin.IMPORT)
            ].tolist(),
            Label.HAM,
        )
        self._last_entry_id = max(entries.last_id, self._last_entry_id)

    def apply_labels(self, connection: Connection, requested_labels: list[tuple[int, int]]) -> None:
        """Append to the label log each (message id, label) of `requested_labels` that changes a label."""
        spam_ids = [message_id for message_id, label in requested_labels if label == Label.SPAM]
        if spam_ids:
            # Another import may be running concurrently.
            self._record_ham_entries(label_log.read_entries_after(connection, self._last_entry_id))
        existing_spam_ids = [
            message_id for message_id in spam_ids if self._find_initial_row(message_id) is not None
        ]
        location_counts = Counter(
            location.message_id
            for location in (
                message_locations.find_by_messages(connection, existing_spam_ids) if existing_spam_ids else ()
            )
        )
        new_labels = {}
        for message_id, label in requested_labels:
            if label != Label.NONE and self._should_apply_label(
                message_id, label, location_counts[message_id] > 1
            ):
                new_labels[message_id] = self._assigned_labels[message_id] = label
        if new_labels:
            self._batch_id = self._batch_id or label_log.create_batch(
                connection, LabelOrigin.IMPORT, "import"
            )
            label_log.add_entries(connection, self._batch_id, list(new_labels), list(new_labels.values()))

    def _find_initial_row(self, message_id: int) -> int | None:
        """Return the message's row in the snapshot from before the import, or None if it is not in it."""
        snapshot = self._initial_snapshot
        return (
            snapshot.message_rows.find_row(message_id)
            if len(snapshot.ids) and message_id <= snapshot.ids[-1]
            else None
        )

    def _should_apply_label(self, message_id: int, label: int, has_other_locations: bool) -> bool:
        """Return whether `label` replaces the current label of `message_id`.

        A message in both a spam and a ham folder is ham, in either import order. Imported ham becomes spam
        only if its sole folder is imported again as spam, which corrects a mistake.
        """
        if message_id in self._assigned_labels:
            return self._assigned_labels[message_id] == Label.SPAM and label == Label.HAM
        snapshot, row = self._initial_snapshot, self._find_initial_row(message_id)
        if row is None:
            return True
        origin = snapshot.labels.origin[row]
        previous_label = int(snapshot.labels.classes[row])
        if origin == LabelOrigin.IMPORT and (
            previous_label == label or (previous_label == Label.HAM and has_other_locations)
        ):
            self._assigned_labels[message_id] = previous_label
            return False
        return bool(origin <= LabelOrigin.IMPORT)
