"""Read-only IMAP commands on the selected folder: UID SEARCH and UID FETCH."""

import imaplib
import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from nbdesk.network.imap.connection import ConnectionLostError, ImapCommandError, ImapConnection

logger = logging.getLogger(__name__)

MAX_BATCH_BYTES = 4_000_000
"""Bounds the memory use of a fetch, and the amount that is fetched again after a lost connection."""
MAX_UIDS_PER_COMMAND = 500
"""Keeps a command below about 8,000 characters, the length that all servers accept."""
GMAIL_CAPABILITY = "X-GM-EXT-1"
_MAX_CONSECUTIVE_REJECTION_COUNT = 50
"""More consecutive rejections than this indicate a failure that is not specific to single messages."""
_USER_ACTION_FLAGS = {rb"\seen", rb"\answered", rb"\flagged", b"$notjunk", b"notjunk"}
"""Excludes NonJunk, which Thunderbird sets on every message that its own filter passes."""

FetchResponses = dict[int, dict[bytes, Any]]
"""The FETCH data items of each message, by UID and item name."""


class FetchInterruptedError(ConnectionLostError):
    """The connection was lost during a fetch. Some servers disconnect on a message that they cannot read."""

    uid = 0
    """The first requested UID that was not received."""


@dataclass(frozen=True)
class ImapMessageInfo:
    """The metadata of a message in the selected folder."""

    uid: int
    size: int
    flags: frozenset[bytes]
    """In lower case."""
    arrival_time: float
    """INTERNALDATE as a Unix timestamp, or 0 if the server omits it."""
    gmail_id: int | None
    """X-GM-MSGID, which is the same in every folder that contains the message."""

    @property
    def is_deleted(self) -> bool:
        return rb"\deleted" in self.flags

    @property
    def is_untouched(self) -> bool:
        """Whether the message has not been read, answered, flagged or marked as not junk."""
        return not self.flags & _USER_ACTION_FLAGS


def require_ok_response(response: tuple[str, list[Any]]) -> list[Any]:
    """Return the data lines of an imaplib `response`. Raise `IMAP4.error` unless its status is OK."""
    status, lines = response
    if status != "OK":
        raise imaplib.IMAP4.error(lines[-1].decode(errors="replace"))
    return lines


def search_uids(connection: ImapConnection, first_uid: int, last_uid: int, criterion: str = "") -> set[int]:
    """Return the UIDs from `first_uid` to `last_uid`, inclusive, that match the IMAP search `criterion`."""
    matching_uids: set[int] = set()
    while first_uid <= last_uid:
        with connection.use_client("list its mail") as client:
            client._imap.response("MESSAGELIMIT")
            lines = require_ok_response(
                client._imap.uid("SEARCH", f"UID {first_uid}:{last_uid} {criterion}".rstrip())
            )
            # At its limit, a server has searched downwards and reports the last UID processed (RFC 9738).
            limit_uids = (client._imap.response("MESSAGELIMIT")[1][-1] or b"").split()[1:]
        uids = (int(token) for line in filter(None, lines) for token in line.split() if token.isdigit())
        matching_uids.update(uid for uid in uids if first_uid <= uid <= last_uid)
        last_uid = min(int(limit_uids[0]), last_uid) - 1 if limit_uids else 0
    return matching_uids


def list_all_uids(connection: ImapConnection, last_uid: int, expected_count: int) -> set[int]:
    """Return every UID up to `last_uid`.

    While there are fewer than `expected_count`, search again below and above those already returned.
    """
    uids = search_uids(connection, 1, last_uid)
    while uids and len(uids) < expected_count:
        additional_uids = search_uids(connection, 1, min(uids) - 1) | search_uids(
            connection, max(uids) + 1, last_uid
        )
        if not additional_uids:
            break
        uids |= additional_uids
    return uids


def format_since_criterion(day: date) -> str:
    """Return the search criterion for messages that arrived on `day` or later."""
    return f"SINCE {day.day}-{imaplib.Months[day.month]}-{day.year}"  # type: ignore[attr-defined]


def fetch_message_infos(connection: ImapConnection, uids: Collection[int]) -> list[ImapMessageInfo]:
    """Return the metadata of those `uids` that exist in the selected folder, in UID order."""
    items = "RFC822.SIZE FLAGS INTERNALDATE" + " X-GM-MSGID" * connection.has_capability(GMAIL_CAPABILITY)
    responses, _ = _fetch_with_retries(connection, uids, items, b"RFC822.SIZE")
    return [
        ImapMessageInfo(
            uid,
            response[b"RFC822.SIZE"],
            # The parser converts a keyword such as 2026 to an int.
            frozenset(flag.lower() for flag in response.get(b"FLAGS", ()) if isinstance(flag, bytes)),
            max(internal_date.timestamp(), 0) if (internal_date := response.get(b"INTERNALDATE")) else 0,
            response.get(b"X-GM-MSGID"),
        )
        for uid, response in sorted(responses.items())
    ]


def batch_by_size(message_infos: list[ImapMessageInfo]) -> Iterator[list[ImapMessageInfo]]:
    """Yield runs of `message_infos` of up to `MAX_BATCH_BYTES`. A larger message is a batch of its own."""
    batch: list[ImapMessageInfo] = []
    batch_bytes = 0
    for info in message_infos:
        if batch and batch_bytes + info.size > MAX_BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
        batch.append(info)
        batch_bytes += info.size
    if batch:
        yield batch


def fetch_raw_messages(
    connection: ImapConnection, uids: Collection[int]
) -> tuple[dict[int, bytes], dict[int, str]]:
    """Return two dicts by UID for `uids`: the raw messages, and the error text of those rejected.

    No message is marked as read.
    """
    responses, rejection_reasons = _fetch_with_retries(connection, uids, "BODY.PEEK[]", b"BODY[]")
    return {uid: response[b"BODY[]"] for uid, response in sorted(responses.items())}, rejection_reasons


def batch_uids(uids: Collection[int]) -> list[list[int]]:
    """Return `uids` sorted and split into batches that each fit in one command."""
    sorted_uids = sorted(uids)
    return [
        sorted_uids[start : start + MAX_UIDS_PER_COMMAND]
        for start in range(0, len(sorted_uids), MAX_UIDS_PER_COMMAND)
    ]


def format_uid_set(uids: Collection[int]) -> str:
    """Return `uids` as an IMAP sequence set."""
    return ",".join(map(str, uids))


def _fetch_with_retries(
    connection: ImapConnection, uids: Collection[int], items: str, required_item: bytes
) -> tuple[FetchResponses, dict[int, str]]:
    """Fetch `items`; return the responses that have `required_item` and the rejection reasons, by UID.

    UIDs missing from a response are requested again, and a rejected batch is bisected down to the failing
    UID, so that one bad message does not affect the others.
    """
    complete_responses: FetchResponses = {}
    rejection_reasons: dict[int, str] = {}
    pending_batches, rejection_count = batch_uids(uids)[::-1], 0
    while pending_batches:
        requested_uids, rejection = pending_batches.pop(), None
        try:
            responses = fetch_items(connection, format_uid_set(requested_uids), items)
        except ImapCommandError as error:
            responses, rejection = _drain_fetch_responses(connection), error
        except ConnectionLostError as error:
            interruption, responses = FetchInterruptedError(str(error)), _drain_fetch_responses(connection)
            interruption.uid = next(
                (uid for uid in requested_uids if required_item not in responses.get(uid, {})),
                requested_uids[-1],
            )
            logger.warning("Connection lost during a FETCH: uid=%d", interruption.uid)
            raise interruption from error
        complete_responses |= {
            uid: responses[uid]
            for uid in requested_uids
            if responses.get(uid, {}).get(required_item) is not None
        }
        missing_uids = [uid for uid in requested_uids if uid not in complete_responses]
        if len(missing_uids) < len(requested_uids):
            pending_batches, rejection_count = pending_batches + [missing_uids] * bool(missing_uids), 0
        elif rejection and len(missing_uids) > 1:
            pending_batches += [
                missing_uids[len(missing_uids) // 2 :],
                missing_uids[: len(missing_uids) // 2],
            ]
        elif rejection:
            rejection_reasons[missing_uids[0]], rejection_count = str(rejection), rejection_count + 1
            logger.debug("Server rejected a FETCH: uid=%d", missing_uids[0])
            if rejection_count > _MAX_CONSECUTIVE_REJECTION_COUNT:
                raise rejection
    return complete_responses, rejection_reasons


def fetch_items(connection: ImapConnection, sequence_set: str, items: str) -> FetchResponses:
    """Run one UID FETCH of `items` for `sequence_set`, and return the responses by UID.

    `IMAPClient.fetch` mistakes the sequence number of an unsolicited flag update for a UID, and does not
    support UIDONLY.
    """
    with connection.use_client("hand over mail") as client:
        require_ok_response(client._imap.xatom("UID", "FETCH", sequence_set, f"({items})"))
    return _drain_fetch_responses(connection)


def _drain_fetch_responses(connection: ImapConnection) -> FetchResponses:
    """Consume and parse the buffered responses, including those before a rejection or disconnection."""
    from imapclient.exceptions import ProtocolError
    from imapclient.response_parser import parse_fetch_response

    responses: FetchResponses = {}
    for response_type in ("FETCH", "UIDFETCH"):
        with connection.use_client("hand over mail") as client:
            _, response_data = client._imap.response(response_type)
        fragments = []
        for fragment in filter(None, response_data):
            fragments.append(fragment)
            # imaplib returns a tuple for each literal in a response, then bytes for the rest of the line.
            if isinstance(fragment, bytes):
                with suppress(ProtocolError, ValueError):
                    for number, items in parse_fetch_response(fragments, uid_is_key=False).items():
                        if uid := (number if response_type == "UIDFETCH" else items.get(b"UID")):
                            responses.setdefault(uid, {}).update(items)
                fragments = []
    return responses
