"""The CPU-bound part of an import, which runs in worker processes: parsing, feature extraction, compression.

Workers import only this module, so it must not import SQLAlchemy, SciPy or Qt.
"""

from collections.abc import Callable, Sequence
from compression import zstd
from functools import partial
from typing import NamedTuple

import msgspec

from nbdesk.core import crash_log
from nbdesk.features.extraction import extract_features
from nbdesk.features.language import separate_unspaced_characters
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.parser_pool.message_metadata import MessageMetadata, extract_metadata
from nbdesk.mail.headers import parse_list_id
from nbdesk.mail.limits import OUT_OF_MEMORY_REASON, UnreadableMessageError
from nbdesk.mail.message import Message
from nbdesk.mail.parser import parse_message

RawBatch = Sequence[bytes | str]
"""The raw bytes of each message or, for a message that is already rejected, the rejection reason."""

MAX_SUMMARY_FIELD_LENGTH = 300
"""The length to which a stored name or address is truncated. A valid address has at most 254 characters."""
_RAW_COMPRESSION_LEVEL, _TEXT_COMPRESSION_LEVEL = 1, -7
"""The zstd levels for raw messages, and for search texts, which are stored only until they are indexed."""
_EMPTY_MESSAGE = Message({}, "", "", "", None, "", "", (), (), ())


class ParserFailure(str):
    """A rejection reason caused by nbdesk or the machine rather than the message. A retry may succeed."""

    @classmethod
    def from_exception(cls, error: Exception) -> ParserFailure:
        """Return the reason for `error`. Any error except `MemoryError` is also written to the crash log."""
        return cls(
            OUT_OF_MEMORY_REASON if isinstance(error, MemoryError) else crash_log.report_read_crash(error)
        )


class ParseOptions(NamedTuple):
    """The selection of the `ParsedBatch` fields to compute."""

    feature_scheme: FeatureScheme | None = None
    include_search_texts: bool = False
    include_compressed: bool = False
    include_bodies: bool = False
    include_metadata: bool = False


class ParsedBatch(NamedTuple):
    """The output of `parse_batch`. Each list has one item per message, or is empty if it was not requested.

    A rejected message has the values of an empty message.
    """

    rejection_reasons: dict[int, str]
    """The reason for each rejected message, by index in the batch."""
    summary_rows: list[tuple[int | None, str, str, str, str, int]]
    """The columns of the messages table from `date` to `attachments`."""
    search_texts: bytes
    """In the format that `full_text.enqueue_batch` takes."""
    compressed_messages: list[bytes]
    serialized_features: bytes
    """A serialized `FeatureBlock`."""
    bodies: list[str]
    metadata: list[MessageMetadata]

    @property
    def failed_indices(self) -> list[int]:
        """The indices with a `ParserFailure`. Their empty values are placeholders and must not be stored."""
        return [
            index for index, reason in self.rejection_reasons.items() if isinstance(reason, ParserFailure)
        ]


def parse_batch(raw_messages: RawBatch, options: ParseOptions) -> ParsedBatch:
    """Parse `raw_messages`. A bug or a `MemoryError` rejects only the messages that trigger it."""
    try:
        return _parse_batch(raw_messages, options)
    except Exception as error:
        if not isinstance(error, MemoryError):
            crash_log.report_read_crash(error)
    return _parse_batch([_detect_failure(raw, options) or raw for raw in raw_messages], options)


def _detect_failure(raw: bytes | str, options: ParseOptions) -> ParserFailure | None:
    """Parse `raw` alone, and return the failure that it causes, or None."""
    try:
        _parse_batch([raw], options)
    except Exception as error:
        return ParserFailure.from_exception(error)
    return None


def _parse_batch(raw_messages: RawBatch, options: ParseOptions) -> ParsedBatch:
    rejection_reasons: dict[int, str] = {}
    messages = []
    for index, raw in enumerate(raw_messages):
        if isinstance(raw, str):
            rejection_reasons[index] = raw
            messages.append(_EMPTY_MESSAGE)
            continue
        try:
            messages.append(parse_message(raw))
        except UnreadableMessageError as error:
            rejection_reasons[index] = str(error)
            messages.append(_EMPTY_MESSAGE)
    compress = _create_compressor(_RAW_COMPRESSION_LEVEL)
    return ParsedBatch(
        rejection_reasons,
        [_build_summary_row(message) for message in messages]
        if options.include_compressed or options.include_metadata
        else [],
        _create_compressor(_TEXT_COMPRESSION_LEVEL)(
            msgspec.json.encode(list(map(_build_search_texts, messages)))
        )
        if options.include_search_texts
        else b"",
        [b"" if isinstance(raw, str) else compress(raw) for raw in raw_messages]
        if options.include_compressed
        else [],
        extract_features(messages, options.feature_scheme).to_bytes() if options.feature_scheme else b"",
        [message.text for message in messages] if options.include_bodies else [],
        list(map(extract_metadata, messages, map(len, raw_messages), strict=True))
        if options.include_metadata
        else [],
    )


def _create_compressor(level: int) -> Callable[[bytes], bytes]:
    parameter = zstd.CompressionParameter
    options: dict[int, int] = {parameter.compression_level: level, parameter.checksum_flag: 1}
    return partial(zstd.ZstdCompressor(options=options).compress, mode=zstd.ZstdCompressor.FLUSH_FRAME)


def _build_summary_row(message: Message) -> tuple[int | None, str, str, str, str, int]:
    return (
        message.date,
        message.sender_name[:MAX_SUMMARY_FIELD_LENGTH],
        message.sender_address[:MAX_SUMMARY_FIELD_LENGTH],
        parse_list_id(message.get_header("list-id"))[:MAX_SUMMARY_FIELD_LENGTH],
        message.subject,
        len(message.attachments),
    )


def _build_search_texts(message: Message) -> tuple[str, str, str, str]:
    body = message.text
    if message.attachments:
        body = "\n".join([body, *(attachment.name for attachment in message.attachments)])
    return (
        separate_unspaced_characters(f"{message.sender_name} {message.sender_address}"),
        separate_unspaced_characters(f"{message.get_header('to')} {message.get_header('cc')}"),
        separate_unspaced_characters(message.subject),
        separate_unspaced_characters(body),
    )
