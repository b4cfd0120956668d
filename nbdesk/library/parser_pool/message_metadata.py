"""Per-message metadata that is stored so that senders can be listed without parsing their messages."""

import re
from typing import NamedTuple

from nbdesk.mail.headers import parse_list_id
from nbdesk.mail.message import Message
from nbdesk.mail.unsubscribe_headers import parse_unsubscribe_methods

VERSION = 4
"""Increment this when the metadata changes, or the parsed date, sender, subject or attachment count.

All stored messages are then reparsed.
"""

UNSUBSCRIBE_FLAG, DISCUSSION_FLAG, BULK_FLAG, AUTOMATIC_FLAG = 1, 2, 4, 8
"""The bits of `MessageMetadata.flags`."""
MAX_LIST_TITLE_LENGTH = 100
_NO_REPLY_PATTERN = re.compile(r"(?:\b|_)(?:no|do[-_.]?not)[-_.]?reply|^(?:notif|alerts?\b|mailer-daemon)")


class MessageMetadata(NamedTuple):
    """The values of the columns `traits_version`, `size`, `signs` and `list_title` of the messages table."""

    version: int
    size: int
    flags: int
    list_title: str


def is_discussion(message: Message) -> bool:
    """Return whether `message` is from a discussion list.

    A newsletter has a List-Id but no posting address.
    """
    can_post = "mailto:" in message.get_header("list-post").lower() or "x-mailing-list" in message.headers
    return can_post and bool(parse_list_id(message.get_header("list-id")))


def extract_metadata(message: Message, size: int) -> MessageMetadata:
    """Return the metadata of `message`, whose raw form has `size` bytes."""
    is_automatic = message.get_header("auto-submitted").lower().startswith("auto")
    is_bulk = not is_automatic and ("list-unsubscribe" in message.headers or "list-id" in message.headers)
    flags = (
        UNSUBSCRIBE_FLAG * bool(parse_unsubscribe_methods(message))
        | DISCUSSION_FLAG * is_discussion(message)
        | BULK_FLAG * is_bulk
        | AUTOMATIC_FLAG
        * (is_automatic or bool(_NO_REPLY_PATTERN.search(message.sender_address.partition("@")[0])))
    )
    list_title = message.get_header("list-id").partition("<")[0].strip(' "')[:MAX_LIST_TITLE_LENGTH]
    return MessageMetadata(VERSION, size, flags, list_title)
