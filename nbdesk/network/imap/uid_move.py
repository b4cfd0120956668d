"""Resumable IMAP moves: an interruption neither loses nor duplicates a message.

1. `plan_uid_move` changes nothing. It records the messages to move and the destination's UIDNEXT.
2. The caller saves the plan.
3. `execute_uid_move` inspects both folders and performs the remaining steps. It is idempotent, so after an
   interruption it is called again with the same plan.

Complete an account's saved plan before creating another: two pending plans could both claim the same copy
of two identical messages. For progress and cancellation, limit a plan to a few hundred messages. To undo
a move, plan one from the destination back, with the new UIDs.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import batched
from typing import Self

import msgspec

from nbdesk.mail import limits
from nbdesk.mail.fingerprinting import compute_fingerprint
from nbdesk.mailboxes.folders.standard_names import is_gmail_all_mail
from nbdesk.network.imap.account import normalize_folder_name
from nbdesk.network.imap.connection import ImapCommandError, ImapConnection
from nbdesk.network.imap.server_folders import open_folder
from nbdesk.network.imap.server_messages import (
    ImapMessageInfo,
    batch_by_size,
    batch_uids,
    fetch_message_infos,
    fetch_raw_messages,
    format_uid_set,
    search_uids,
)

logger = logging.getLogger(__name__)

MAX_GMAIL_IDS_PER_SEARCH = 25
"""Bounds the nesting depth of OR in one SEARCH command."""


@dataclass(frozen=True)
class SourceMessage:
    """A message to move. The field names are JSON keys in the move journal."""

    uid: int
    gmail_id: int | None = None


@dataclass(frozen=True)
class UidMovePlan:
    """The state needed to execute or resume a move. The field names are JSON keys in the move journal."""

    source: str
    source_validity: int
    destination: str
    destination_validity: int
    destination_uid_next: int  # Lower UIDs predate the plan, so they are not its copies.
    originals: tuple[SourceMessage, ...]

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Return the plan that `to_json` serialized as `text`."""
        plan = msgspec.json.decode(text, type=cls)
        # A journal of library format 2 holds the server's spelling of INBOX.
        return replace(
            plan,
            source=normalize_folder_name(plan.source),
            destination=normalize_folder_name(plan.destination),
        )


@dataclass(frozen=True)
class UidMoveResult:
    """The result of a move. A message missing from `new_uids` was rejected, or removed by another client."""

    new_uids: dict[int, int]  # From the UID in the source to the UID in the destination.
    rejection_reason: str | None = None  # Why the server stopped partway, such as an exceeded quota.


def plan_uid_move(
    connection: ImapConnection, source: str, uid_validity: int, uids: Collection[int], destination: str
) -> UidMovePlan:
    r"""Return a plan to move `uids` from `source` to `destination`, without missing or \Deleted messages."""
    if source == destination:
        raise ImapCommandError(f"The mail is already in “{destination}”. Choose another folder.")
    _open_for_removal(connection, source, uid_validity)
    originals = tuple(
        SourceMessage(info.uid, info.gmail_id)
        for info in fetch_message_infos(connection, uids)
        if not info.is_deleted
    )
    destination_status = open_folder(connection, destination)
    return UidMovePlan(
        source,
        uid_validity,
        destination,
        destination_status.uid_validity,
        destination_status.uid_next,
        originals,
    )


def execute_uid_move(
    connection: ImapConnection, plan: UidMovePlan, fingerprints: Mapping[int, bytes]
) -> UidMoveResult:
    """Perform the remaining steps of `plan`. The server preserves each message's flags and INTERNALDATE.

    `fingerprints` maps each source UID to its fingerprint, to identify copies that COPYUID did not report.
    """
    remaining_in_source = _fetch_remaining_originals(connection, plan)
    copy_uids = _find_copies(connection, plan, fingerprints, remaining_in_source, {})
    rejection_reason = None
    if uncopied_uids := [
        uid for uid, info in remaining_in_source.items() if uid not in copy_uids and not info.is_deleted
    ]:
        _open_for_removal(connection, plan.source, plan.source_validity)
        try:
            for uids in batch_uids(uncopied_uids):
                copy_uids |= _move_or_copy(connection, plan, format_uid_set(uids))
        except ImapCommandError as error:
            # Messages that were copied must still be removed from the source, or it would be in both folders.
            rejection_reason = str(error)
        remaining_in_source = _fetch_remaining_originals(connection, plan)
        copy_uids = _find_copies(connection, plan, fingerprints, remaining_in_source, copy_uids)
    # A message stays in Gmail's All Mail whatever its labels, and an expunge there can delete it.
    if (copied_uids := remaining_in_source.keys() & copy_uids.keys()) and not is_gmail_all_mail(plan.source):
        try:
            _remove_originals(connection, plan, copied_uids)
        except ImapCommandError as error:
            rejection_reason = str(error)
    if rejection_reason:
        logger.warning("Server rejected a move: copied=%d planned=%d", len(copy_uids), len(plan.originals))
    return UidMoveResult(copy_uids, rejection_reason)


def _open_for_removal(connection: ImapConnection, folder: str, uid_validity: int) -> None:
    """Select `folder` as writable. Raise `ImapCommandError` if messages cannot be removed from it safely."""
    host = connection.account.host
    if not (connection.has_capability("MOVE") or connection.has_capability("UIDPLUS")):
        raise ImapCommandError(
            f"{host} offers neither MOVE nor UIDPLUS, so moving mail could erase other mail that is marked "
            "as deleted. Move it in your mail program instead."
        )
    status = open_folder(connection, folder, uid_validity, writable=True)
    if not (status.allows_removal or connection.has_capability("MOVE")):
        raise ImapCommandError(f"{host} does not let you take mail out of “{folder}”. Choose another folder.")


def _fetch_remaining_originals(connection: ImapConnection, plan: UidMovePlan) -> dict[int, ImapMessageInfo]:
    """Return the metadata, by UID, of the messages of `plan` that are still in the source folder."""
    open_folder(connection, plan.source, plan.source_validity)
    return {
        info.uid: info
        for info in fetch_message_infos(connection, [original.uid for original in plan.originals])
    }


def _find_copies(
    connection: ImapConnection,
    plan: UidMovePlan,
    fingerprints: Mapping[int, bytes],
    remaining_in_source: Collection[int],
    reported_uids: dict[int, int],
) -> dict[int, int]:
    """Map each source UID to the UID of its copy, for the copies that are in the destination.

    `reported_uids` is the mapping from COPYUID. Other copies are identified by fingerprint or X-GM-MSGID, and
    each matches one original. RFC822.SIZE is not used, since Exchange may report a storage size.
    """
    status = open_folder(connection, plan.destination, plan.destination_validity)
    uids = search_uids(connection, plan.destination_uid_next, status.uid_next - 1) | set(
        reported_uids.values()
    )
    new_messages = {info.uid: info for info in fetch_message_infos(connection, uids) if not info.is_deleted}
    copy_uids = {}
    for original in plan.originals:
        if copy := new_messages.pop(reported_uids.get(original.uid, 0), None):
            copy_uids[original.uid] = copy.uid
    if not (
        unmatched_originals := [original for original in plan.originals if original.uid not in copy_uids]
    ):
        return copy_uids
    candidates = defaultdict(list)
    readable_messages = [info for info in new_messages.values() if info.size <= limits.MAX_MESSAGE_BYTES]
    for uid, copy_fingerprint in _fetch_fingerprints(connection, readable_messages):
        candidates[copy_fingerprint].append(uid)
    # Among identical messages, a copy belongs first to one that has left the source.
    for original in sorted(unmatched_originals, key=lambda original: original.uid in remaining_in_source):
        if matching_uids := candidates.get(fingerprints[original.uid]):
            copy_uids[original.uid] = matching_uids.pop(0)
    missing_originals = [
        original
        for original in unmatched_originals
        if original.uid not in copy_uids and original.uid not in remaining_in_source
    ]
    return copy_uids | _find_existing_gmail_copies(
        connection, missing_originals, plan.destination_uid_next - 1
    )


def _find_existing_gmail_copies(
    connection: ImapConnection, originals: Collection[SourceMessage], last_uid: int
) -> dict[int, int]:
    """Map the UIDs of `originals` to their UIDs up to `last_uid` in the selected folder, by X-GM-MSGID.

    Moving a message to a Gmail label that it already has may assign no new UID.
    """
    original_uids = {original.gmail_id: original.uid for original in originals if original.gmail_id}
    uids: set[int] = set()
    for gmail_ids in batched(original_uids, MAX_GMAIL_IDS_PER_SEARCH, strict=False):
        keys = " ".join(f"X-GM-MSGID {gmail_id}" for gmail_id in gmail_ids)
        uids |= search_uids(connection, 1, last_uid, "OR " * (len(gmail_ids) - 1) + keys)
    return {
        original_uids[info.gmail_id]: info.uid
        for info in fetch_message_infos(connection, uids)
        if info.gmail_id in original_uids and not info.is_deleted
    }


def _fetch_fingerprints(
    connection: ImapConnection, message_infos: list[ImapMessageInfo]
) -> Iterator[tuple[int, bytes]]:
    """Download the messages of `message_infos`, and yield the UID and fingerprint of each."""
    for batch in batch_by_size(message_infos):
        for uid, raw in fetch_raw_messages(connection, [info.uid for info in batch])[0].items():
            yield uid, compute_fingerprint(raw)


def _move_or_copy(connection: ImapConnection, plan: UidMovePlan, sequence_set: str) -> dict[int, int]:
    """MOVE or COPY `sequence_set`, and return the UID mapping from COPYUID, which is optional (RFC 4315)."""
    can_move = connection.has_capability("MOVE") and not is_gmail_all_mail(plan.source)
    with connection.use_client(f"move mail to “{plan.destination}”") as client:
        (client.move if can_move else client.copy)(sequence_set, plan.destination)
        # After MOVE the code comes in an untagged response (RFC 6851), which IMAPClient does not pass on.
        _, codes = client._imap.response("COPYUID")
    reported_uids: dict[int, int] = {}
    for code in filter(None, codes):
        _validity, source_set, destination_set = code.decode().split()
        reported_uids.update(zip(_expand_uid_set(source_set), _expand_uid_set(destination_set), strict=False))
    return reported_uids


def _expand_uid_set(sequence_set: str) -> Iterator[int]:
    """Yield the UIDs of a `sequence_set` such as 4,7:9. A range ascends whichever bound comes first."""
    for part in sequence_set.split(","):
        bounds = [int(bound) for bound in part.split(":")]
        yield from range(min(bounds), max(bounds) + 1)


def _remove_originals(connection: ImapConnection, plan: UidMovePlan, uids: set[int]) -> None:
    """Remove only `uids`, whose copies have been verified in the destination, from the source folder."""
    _open_for_removal(connection, plan.source, plan.source_validity)
    # Without UIDPLUS only a MOVE that failed halfway leads here. Its originals then stay flagged, because
    # a plain EXPUNGE would also remove other messages.
    can_expunge = connection.has_capability("UIDPLUS")
    with connection.use_client(f"take the moved mail out of “{plan.source}”") as client:
        for batch in batch_uids(uids):
            client.add_flags(format_uid_set(batch), [rb"\Deleted"], silent=True)
            if can_expunge:
                client.uid_expunge(format_uid_set(batch))
    # A server may respond OK and keep the messages if the user lacks the expunge right.
    if can_expunge and _fetch_remaining_originals(connection, plan).keys() & uids:
        raise ImapCommandError(
            f"{connection.account.host} copied the mail to “{plan.destination}” but kept it in "
            f"“{plan.source}” too. Ask for the right to remove mail from that folder."
        )
