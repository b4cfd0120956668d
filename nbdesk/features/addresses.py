"""Hashes of each message's sender and recipients, from which the user's correspondents are derived."""

import re
import zlib
from collections.abc import Sequence

import numpy as np

from nbdesk.features.tokens import Hashes
from nbdesk.mail.message import Message

MAX_RECIPIENT_COUNT = 7
"""Further recipients are ignored: being on a mass mailing is weak evidence of a relationship."""
ADDRESS_COLUMN_COUNT = 1 + MAX_RECIPIENT_COUNT
_MAX_HEADER_LENGTH = 1000
_ADDRESS_PATTERN = re.compile(r"(?<![\w.+'=-])[\w.+'=-]{1,64}@[\w.-]{1,200}")


def hash_address(address: str) -> int:
    """Return the 32-bit key of `address`, which is 0 for an empty string."""
    return zlib.crc32(address.encode())


def _hash_message_addresses(message: Message) -> list[int]:
    recipient_headers = " ".join(
        message.get_header(name)[:_MAX_HEADER_LENGTH] for name in ("to", "cc")
    ).lower()
    recipients = list(
        dict.fromkeys(address.lstrip("'") for address in _ADDRESS_PATTERN.findall(recipient_headers))
    )
    keys = [hash_address(address) for address in (message.sender_address, *recipients[:MAX_RECIPIENT_COUNT])]
    return keys + [0] * (ADDRESS_COLUMN_COUNT - len(keys))


def extract_address_keys(messages: Sequence[Message]) -> Hashes:
    """Return (messages, ADDRESS_COLUMN_COUNT) keys: the sender, the first recipients, then zero padding."""
    return np.array([_hash_message_addresses(message) for message in messages], np.uint32).reshape(
        -1, ADDRESS_COLUMN_COUNT
    )


def find_correspondents(sent_address_keys: Hashes) -> Hashes:
    """Return the sorted, unique recipient keys in `sent_address_keys`, (messages, ADDRESS_COLUMN_COUNT).

    The senders are excluded, because spam forges the user's own address.
    """
    return np.setdiff1d(sent_address_keys[:, 1:], np.append(sent_address_keys[:, 0], np.uint32(0)))
