"""Loading and parsing stored messages, and extracting their one-line previews."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from html import unescape
from itertools import chain, islice, pairwise

from nbdesk.core.arrays import Ids
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.mail.message import Message
from nbdesk.mail.parser import parse_message
from nbdesk.records.messages import MessageSummary
from nbdesk.services.reading.html_quotes import QuoteDepths, find_quote_depths, get_quote_depth
from nbdesk.storage import messages

logger = logging.getLogger(__name__)

PREFIX_BYTES = 100_000
MAX_PREVIEW_LENGTH, MAX_SCANNED_LINE_COUNT = 160, 400

_BODY_END = re.compile(r"--$|-{3,} ?\w[\w ]* ?-{3,}$|_{20,}$")
"""The first line of a signature, a footer or the message that is replied to."""
_WORD_CHARACTER = re.compile(r"[^\W_]")
_HORIZONTAL_RULE = re.compile(r"([-=_*~#])\1{2,}|(?<!\S)(?:[^\w\s]|_){3,}(?!\S)")
_HTML_ENTITY = re.compile(r"&#?\w{2,8};")
"""Some mail clients leave HTML entities in plain text."""
_LINE = re.compile(r"\S.*")
_DATE = re.compile(r"\d:\d\d|\b(?:19|20)\d\d\b")
_ATTRIBUTION = re.compile(r"(?:\bwrote|\bwrites|@[\w.-]+>.{0,20}) ?[:：]$")


@dataclass(frozen=True)
class LoadedMessage:
    """A stored message: its summary, parsed content, raw bytes and quote depths."""

    summary: MessageSummary
    message: Message
    raw: bytes
    quote_depths: QuoteDepths


def load_summaries(library: Library, ids: Ids) -> dict[int, MessageSummary]:
    """Return the summaries by id of those of `ids` that exist."""
    with library.read() as connection:
        return messages.read_summaries(connection, ids)


def load_message(library: Library, message_id: int) -> LoadedMessage:
    """Read and parse `message_id`. Raise `UserError` if it does not exist."""
    with library.read() as connection:
        summary = messages.read_summaries(connection, [message_id]).get(message_id)
        if summary is None:
            raise UserError(f"There is no message {message_id} in this library.")
        raw = messages.read_raw_messages(connection, [message_id])[message_id]
    message = parse_message(raw)
    if not message.sender_address:
        message = replace(message, fallback_sender_address=summary.sender_address)
    return LoadedMessage(summary, message, raw, find_quote_depths(message))


def load_message_prefix(library: Library, message_id: int) -> Message:
    """Parse the first `PREFIX_BYTES` of `message_id`, which is fast regardless of the message's size."""
    with library.read() as connection:
        raw = messages.read_raw_messages(connection, [message_id]).get(message_id, b"")
    return parse_message(raw[:PREFIX_BYTES])


def _iter_lines(message: Message) -> Iterator[tuple[str, bool]]:
    """Yield the first non-empty lines of `message`, each with whether it is quoted."""
    quote_depths = find_quote_depths(message)
    for match in islice(_LINE.finditer(message.text), MAX_SCANNED_LINE_COUNT):
        line = _HTML_ENTITY.sub(lambda entity: unescape(entity[0]), match[0][:1000])
        yield line.rstrip(), match[0].startswith(">") or get_quote_depth(quote_depths, match.end()) > 0


def extract_preview(message: Message) -> str:
    """Return the start of the sender's own text in `message`, without quoted lines or their attributions."""
    preview_lines: list[str] = []
    for (line, is_quoted), (_, is_next_quoted) in pairwise(chain(_iter_lines(message), [("", False)])):
        if is_quoted:
            continue
        if preview_lines and _BODY_END.match(line):
            break
        if _ATTRIBUTION.search(line[-100:]) or (is_next_quoted and line.endswith((":", "："))):
            # The attribution may be wrapped, with its date on the previous line.
            if preview_lines and _DATE.search(preview_lines[-1]) and not _DATE.search(line):
                preview_lines.pop()
        elif sum(map(len, preview_lines)) >= MAX_PREVIEW_LENGTH:
            break
        elif _WORD_CHARACTER.search(line):
            preview_lines.append(_HORIZONTAL_RULE.sub(" ", line))
    return " ".join(" ".join(preview_lines).split())[:MAX_PREVIEW_LENGTH]


def load_previews(library: Library, ids: Iterable[int], progress: Progress) -> dict[int, str]:
    """Return the previews of `ids` by id. An unreadable message gets ""; `load_message` reports its error."""
    previews_by_id = {}
    for message_id in ids:
        progress.check_cancelled()
        try:
            previews_by_id[message_id] = extract_preview(load_message_prefix(library, message_id))
        except UserError as error:
            logger.debug("No preview for message_id=%s: %s", message_id, error)
            previews_by_id[message_id] = ""
    return previews_by_id
