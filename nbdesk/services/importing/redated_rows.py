"""Matching of re-imported table rows to the messages that were stored for them with another date.

A row's date, and so its fingerprint, changes when an ambiguous day/month order is resolved or corrected.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched

from nbdesk.library.library import Library
from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.readers.tables.table_reader import RawRowMessage
from nbdesk.storage import message_locations, messages
from nbdesk.storage.database import Connection

_LOOKUP_CHUNK_SIZE = 2000


class RedatedRowMatcher:
    """Matches the redated rows of one import to the messages of earlier imports."""

    def __init__(self, library: Library) -> None:
        with library.read() as connection:
            self._first_new_id = messages.read_next_id(connection)
        self._claimed_ids: set[int] = set()
        """The ids of the messages that are matched to a row of this import. Each matches only one row."""

    def match_rows(
        self,
        connection: Connection,
        raw_messages: Sequence[RawMessage],
        fingerprints: list[bytes],
        ids_by_fingerprint: dict[bytes, int],
    ) -> dict[int, int]:
        """Return, by index in `raw_messages`, the id of the stored message that the row supersedes.

        `fingerprints` has one item per message, and `ids_by_fingerprint` has those that are in the library.
        If an undated row is stored with a date, both are updated in place with the stored fingerprint, so
        that the row counts as a duplicate.
        """
        rows = {
            index: raw_message
            for index, raw_message in enumerate(raw_messages)
            if isinstance(raw_message, RawRowMessage)
        }
        if not rows or self._first_new_id == 1:
            return {}
        self._claimed_ids.update(ids_by_fingerprint.values())
        unmatched_rows = {
            index: row for index, row in rows.items() if fingerprints[index] not in ids_by_fingerprint
        }
        superseded_ids: dict[int, int] = {}
        candidates = list(_find_redated_rows(connection, unmatched_rows))
        # In another file, the same text with day and month swapped is a different message.
        locations = (
            message_locations.find_by_messages(connection, [message_id for *_, message_id in candidates])
            if candidates
            else ()
        )
        message_paths = {(location.message_id, location.path) for location in locations}
        for index, fingerprint, message_id in candidates:
            is_same_row = message_id < self._first_new_id and (message_id, rows[index].path) in message_paths
            if is_same_row and index in unmatched_rows and message_id not in self._claimed_ids:
                self._claimed_ids.add(message_id)
                if unmatched_rows.pop(index).has_date:
                    superseded_ids[index] = message_id
                else:
                    fingerprints[index], ids_by_fingerprint[fingerprint] = fingerprint, message_id
        return superseded_ids


def _find_redated_rows(
    connection: Connection, rows: Mapping[int, RawRowMessage]
) -> Iterator[tuple[int, bytes, int]]:
    """Yield (index, fingerprint, message id) for each of `rows` that is stored with another date."""
    fingerprints = [
        (index, compute_fingerprint(raw)) for index, row in rows.items() for raw in row.build_date_variants()
    ]
    for chunk in batched(fingerprints, _LOOKUP_CHUNK_SIZE, strict=False):
        ids = messages.find_ids_by_fingerprint(connection, [fingerprint for _, fingerprint in chunk])
        yield from (
            (index, fingerprint, ids[fingerprint]) for index, fingerprint in chunk if fingerprint in ids
        )
