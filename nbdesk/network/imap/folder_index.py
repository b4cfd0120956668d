"""Digests of a server folder's messages, which identify a moved message without downloading it."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

from nbdesk.network.imap.connection import ImapConnection
from nbdesk.network.imap.server_folders import open_folder
from nbdesk.network.imap.server_messages import batch_uids, fetch_items, format_uid_set, search_uids

MAX_DIGEST_COUNT = 5000
"""Per folder. Bounds the time of the first scan and the size of the stored index."""
_FETCH_ITEMS = "INTERNALDATE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID FROM SUBJECT)]"


class FolderIndex(NamedTuple):
    """The digests of one folder's messages up to `last_uid`."""

    uid_validity: int
    last_uid: int
    digests: list[int]
    """Of the latest messages seen in the folder, oldest first. Those that have left it are included."""


class FolderScan(NamedTuple):
    """The result of `scan_folder`."""

    folder_index: FolderIndex
    is_complete: bool
    """False if a message in the folder has no digest, or one was added and removed since the last scan."""


def fetch_digests(connection: ImapConnection, uids: Collection[int]) -> dict[int, int]:
    """Return a 63-bit digest by UID for `uids` of the selected folder. COPY and MOVE preserve a digest."""
    digests = {}
    for command_uids in batch_uids(uids):
        for uid, items in fetch_items(connection, format_uid_set(command_uids), _FETCH_ITEMS).items():
            header = next((value for name, value in items.items() if name.startswith(b"BODY[")), None)
            if header is not None and (arrival_time := items.get(b"INTERNALDATE")):
                digest = hashlib.sha256(b"%d %s" % (arrival_time.timestamp(), header)).digest()
                digests[uid] = int.from_bytes(digest[:8]) >> 1
    return digests


def scan_folder(
    connection: ImapConnection, name: str, previous: FolderIndex | None, *, is_fetched: bool
) -> FolderScan:
    """Extend the index `previous` of folder `name` with the messages that have arrived since.

    With `is_fetched`, the first scan skips the existing messages, since the library identifies those.
    """
    status = open_folder(connection, name)
    last_uid = status.uid_next - 1
    if previous is None or previous.uid_validity != status.uid_validity:
        previous_uid, previous_digests = last_uid if is_fetched else 0, previous.digests if previous else []
        expected_count = 0 if is_fetched else status.message_count
    else:
        previous_uid, previous_digests = previous.last_uid, previous.digests
        expected_count = last_uid - previous_uid
    uids = sorted(search_uids(connection, previous_uid + 1, last_uid) if status.message_count else ())[
        -MAX_DIGEST_COUNT:
    ]
    new_digests = [digest for _, digest in sorted(fetch_digests(connection, uids).items())]
    is_complete = len(new_digests) >= expected_count and (
        is_fetched or status.message_count <= MAX_DIGEST_COUNT
    )
    digests = [*previous_digests, *new_digests][-MAX_DIGEST_COUNT:]
    return FolderScan(FolderIndex(status.uid_validity, last_uid, digests), is_complete)
