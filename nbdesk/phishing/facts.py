"""What the warnings need to know of each message. It is found once, and stored with the clues."""

import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.time_units import DAY_SECONDS
from nbdesk.mail.authentication import get_top_auth_reports
from nbdesk.mail.message import Message
from nbdesk.phishing.attachments import is_disguised
from nbdesk.phishing.checks import is_list_post, outcome_of, receiver_of, relay_of
from nbdesk.phishing.imitation import LONGEST_ADDRESS, LONGEST_NAME, Sender, sender_of
from nbdesk.phishing.links import lying_links
from nbdesk.phishing.sites import site_of, site_of_address

_KEY = "<u4"
ROW = np.dtype(
    [
        ("fingerprint", _KEY),
        ("day", _KEY),
        ("sender", _KEY),  # The name with the address.
        ("address", _KEY),
        ("site", _KEY),
        ("index_terms", _KEY, 4),
        ("search_terms", _KEY, 4),
        ("is_firm", "?"),
        ("has_odd_name", "?"),
        ("receiver", _KEY),
        ("server", _KEY),  # The site that the topmost Authentication-Results claims to come from.
        ("relay", _KEY),
        ("link_route", _KEY),  # The sender's site with the sites that its lying links lead to.
        ("first_outcome", "u1"),  # By that header alone.
        ("outcome", "u1"),  # With the further headers of a server that writes one for each check.
        ("lies", "u1"),
        ("has_several_reports", "?"),
        ("is_relay_confirmed", "?"),
        ("is_relay_addressed", "?"),
        ("has_disguised_program", "?"),
    ]
)
"""Texts are held as their `key_of`."""
_DEFAULT_SERVER_SITE = "microsoft.com"
"""Microsoft writes its results both without a server id and as mx.microsoft.com."""
_TEXT_FINGERPRINTED = 2000


def key_of(text: str) -> int:
    """0 for no text."""
    return zlib.crc32(text.encode())


@dataclass(frozen=True, slots=True, eq=False)
class PhishingFacts:
    rows: NDArray[np.void]
    """(messages,) of ROW."""
    senders: Sequence[str]
    """For each message, what `parsed_sender` reads."""

    def take_rows(self, mask: NDArray[np.bool_]) -> PhishingFacts:
        return PhishingFacts(self.rows[mask], [self.senders[row] for row in np.flatnonzero(mask).tolist()])

    def to_bytes(self) -> bytes:
        return self.rows.tobytes() + "".join(f"{sender}\0" for sender in self.senders).encode()

    @classmethod
    def from_bytes(cls, data: bytes, messages: int) -> PhishingFacts:
        """Raises ValueError if the data is damaged."""
        rows = np.frombuffer(data, ROW, messages)
        *senders, rest = data[rows.nbytes :].decode().split("\0")
        if rest or len(senders) != messages:
            raise ValueError("the stored senders are cut short")
        return cls(rows, list(map(sys.intern, senders)))

    @classmethod
    def concatenate(cls, parts: Sequence[PhishingFacts]) -> PhishingFacts:
        rows = np.concatenate([np.empty(0, ROW), *(part.rows for part in parts)])
        return cls(rows, [sender for part in parts for sender in part.senders])


def parsed_sender(text: str) -> Sender:
    name, _, address = text.partition("\n")
    return sender_of(name, address)


def _sender_text(message: Message) -> str:
    name, address = " ".join(message.sender_name.split()), message.sender_address[-LONGEST_ADDRESS:]
    if is_list_post(message) and " via " in name:
        name = ""  # The list has put its own address in place of the author's.
    return f"{name[:LONGEST_NAME]}\n{address}".replace("\0", "")


@lru_cache(maxsize=4096)
def _sender_columns(text: str) -> tuple[object, ...]:
    sender = parsed_sender(text)
    terms = (list(map(key_of, terms)) for terms in (sender.index_terms, sender.search_terms))
    keys = map(key_of, (text, sender.address, sender.site))
    return *keys, *terms, sender.is_firm, sender.has_odd_name


def _fingerprint(message: Message) -> int:
    """Tells a message that the person has labelled from a forged copy of it."""
    headers = map(
        message.get_header, ("from", "date", "message-id", "subject", "received", "authentication-results")
    )
    attached = (f"{one.name} {one.size}" for one in message.attachments)
    targets = (anchor.target for anchor in message.anchors)
    return key_of("\n".join([*headers, message.text[:_TEXT_FINGERPRINTED], *targets, *attached]))


def _row(message: Message, sender: str) -> tuple[object, ...]:
    reports, address = get_top_auth_reports(message), message.sender_address
    server = (site_of(reports[0].server) or _DEFAULT_SERVER_SITE) if reports else ""
    results = [result for report in reports for result in report.results]
    outcome = outcome_of(results, address)
    relay = relay_of(message, results, server)
    links = list(lying_links(message))
    targets = " ".join(sorted({link.target for link in links}))
    return (
        _fingerprint(message),
        max(message.date or 0, 0) // DAY_SECONDS,
        *_sender_columns(sender),
        key_of(receiver_of(message)),
        key_of(server),
        key_of(relay.name and f"{relay.name} {relay.is_confirmed}"),
        key_of(targets and f"{site_of_address(address)} to {targets}"),
        outcome_of(reports[0].results, address) if len(reports) > 1 else outcome,
        outcome,
        sum({link.lie.value for link in links}),
        len(reports) > 1,
        relay.is_confirmed,
        relay.is_addressed,
        any(map(is_disguised, message.attachments)),
    )


def extract_phishing_facts(messages: Sequence[Message]) -> PhishingFacts:
    senders = [_sender_text(message) for message in messages]
    return PhishingFacts(np.array(list(map(_row, messages, senders, strict=True)), ROW), senders)
