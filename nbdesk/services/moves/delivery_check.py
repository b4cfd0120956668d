"""Distinguishes mail that was delivered to the Inbox from mail that the user moved there.

The library recognizes a message that it has fetched from another folder. This module covers the others: those
from folders that are not fetched, and those that arrived and left between two sync passes.
"""

import logging
import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from nbdesk.core.log_setup import SafeText
from nbdesk.library.library import Library
from nbdesk.network.imap.connection import ImapCommandError, ImapConnection
from nbdesk.network.imap.folder_index import FolderIndex, fetch_digests, scan_folder
from nbdesk.network.imap.server_folders import list_folders, open_folder
from nbdesk.network.imap.server_messages import fetch_message_infos
from nbdesk.records.moves import ServerCopy
from nbdesk.records.sources import Source
from nbdesk.services.accounts.account_registry import INBOX, get_folder_ids
from nbdesk.storage import folder_indexes, imap_uids, message_locations

logger = logging.getLogger(__name__)

MIN_REACTION_SECONDS = 10
"""The minimum time between a delivery and a user's move of that message."""


@dataclass
class AccountScan:
    """The state of an account's folders other than the Inbox."""

    changed_indexes: dict[str, FolderIndex] = field(default_factory=dict)
    """By folder name, the indexes that differ from the stored ones."""
    digests: set[int] = field(default_factory=set)
    is_complete: bool = True
    """False if a message may have been in one of the folders without its digest being in `digests`."""


def scan_account(library: Library, source: Source, server: ImapConnection) -> AccountScan:
    """Return a scan of every folder of `source` that mail can be moved out of. Nothing is stored."""
    with library.read() as connection:
        stored_indexes = folder_indexes.read_indexes(connection, source.id)
    scan = AccountScan(digests={digest for index in stored_indexes.values() for digest in index.digests})
    for folder in list_folders(server):
        duplicates_inbox = folder.is_all_mail or (folder.is_skippable and not folder.is_trash)
        if not folder.is_selectable or folder.name == INBOX or duplicates_inbox:
            continue
        stored_index, is_fetched = stored_indexes.get(folder.name), folder.name in source.imap.folders
        try:
            index, is_complete = scan_folder(server, folder.name, stored_index, is_fetched=is_fetched)
        except ImapCommandError:
            # The user cannot move mail out of a folder that cannot be opened.
            logger.debug("Folder scan rejected: source_id=%s", source.id)
            continue
        scan.digests.update(index.digests)
        scan.is_complete &= is_complete
        if index != stored_index:
            scan.changed_indexes[folder.name] = index
    return scan


def save_scan(library: Library, source: Source, scan: AccountScan) -> None:
    """Store `scan`, unless mail awaits a verdict: its `is_complete` must start from the stored scan."""
    with library.read() as connection:
        if not scan.changed_indexes or message_locations.list_pending_locations(connection, source.id):
            return
    with library.write(durable=False) as connection:
        folder_indexes.write_indexes(connection, source.id, scan.changed_indexes)


def select_delivered(
    library: Library, source: Source, server: ImapConnection, copies: Sequence[ServerCopy]
) -> list[ServerCopy]:
    """Return those of the Inbox's new `copies` that were delivered there and are untouched by the user.

    `copies` start with the least certain spam. If the scan is incomplete, any of them may have been moved.
    Then a message that is older than a predecessor in the Inbox counts as moved. The first remaining one that
    is old enough is also excluded, since a user can rescue the latest message without breaking that order.
    """
    if not copies:
        return []
    scan = scan_account(library, source, server)
    with library.read() as connection:
        _, known_uids = imap_uids.read_copy_uids(connection, get_folder_ids(source)[INBOX])
    inbox_uids = sorted(known_uids.tolist())
    open_folder(server, INBOX)
    uids = [copy.uid for copy in copies]
    first_index = max(bisect_left(inbox_uids, min(uids)) - 1, 0)
    infos = {info.uid: info for info in fetch_message_infos(server, inbox_uids[first_index:])}
    digests = fetch_digests(server, uids)
    untouched = [copy for copy in copies if copy.uid in infos and infos[copy.uid].is_untouched]
    _log_excluded(copies, untouched, SafeText("read, flagged or removed by the user"))
    delivered = [copy for copy in untouched if digests.get(copy.uid) not in scan.digests]
    _log_excluded(untouched, delivered, SafeText("seen in another folder"))
    if scan.is_complete:
        return delivered
    latest_arrival_times = dict(
        zip(infos, accumulate((info.arrival_time for info in infos.values()), max), strict=True)
    )
    in_order = [
        copy
        for copy in delivered
        if infos[copy.uid].arrival_time > latest_arrival_times[copy.uid] - MIN_REACTION_SECONDS
    ]
    _log_excluded(delivered, in_order, SafeText("older than a predecessor"))
    latest_rescue_time = time.time() - MIN_REACTION_SECONDS
    exempt_copy = next((copy for copy in in_order if infos[copy.uid].arrival_time < latest_rescue_time), None)
    selected = [copy for copy in in_order if copy != exempt_copy]
    _log_excluded(in_order, selected, SafeText("possibly rescued between sync passes"))
    return selected


def _log_excluded(candidates: Sequence[ServerCopy], selected: Sequence[ServerCopy], reason: SafeText) -> None:
    """Log `reason` for each of `candidates` that is not in `selected`."""
    for copy in sorted({*candidates} - {*selected}):
        logger.info("Message excluded from automatic move: message_id=%s reason=%s", copy.message_id, reason)
