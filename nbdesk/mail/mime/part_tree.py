"""MIME tree parsing with fast-mail-parser or, as a fallback, the standard library."""

import email.message
import email.parser
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from fast_mail_parser import parse_email_tree

from nbdesk.mail import limits
from nbdesk.mail.charsets import decode_text
from nbdesk.mail.headers import decode_encoded_words
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.mime import transfer_encoding
from nbdesk.mail.mime.envelope import (
    HEADER_LINE,
    MAIL_HEADER,
    ensure_blank_line,
    measure_headers,
    strip_envelope,
)

Headers = dict[str, list[str]]

CHARSET = re.compile(r"""charset\s*=\s*(?:3D)?["']?\s*([\w.:-]+)""", re.IGNORECASE | re.ASCII)
_RAW_CHARSET = re.compile(CHARSET.pattern.encode(), re.IGNORECASE)
_FIELD = re.compile(HEADER_LINE)
_CORRUPT_LINE_HEADER = b"X-Damaged-Line: "
_MALFORMED_LINE = re.compile(rb"\n(?![ \t]|[!-9;-~]++[ \t]*+:|\Z)")
_STANDARD_HEADER = re.compile(rb"\n(?:" + MAIL_HEADER + rb"|Subject:)")
_BOUNDARY = re.compile(rb'^--([^\s"]{1,200})[ \t\r]*\n(?=(?i:content-))', re.MULTILINE)
_DECLARED_BOUNDARY = re.compile(rb'(?i)boundary\s*=\s*"?([^"\s;]{1,200})')
_DELIMITER = re.compile(rb'\n--([^"\s;]{1,200})')
_HTML = re.compile(rb"(?i)<(?:html|body|table|font|div|br|p|a href)\b")
_FOLD = re.compile(r"\n[ \t]+")
_CONTENT_TYPE_FIELD = re.compile(rb"\n([Cc](?i:ontent-type)[ \t]*:.*(?:\n[ \t].*)*)")
# fast-mail-parser silently decodes a list footer as base64 and drops 8-bit bytes from quoted-printable.
# Renaming the header makes it return each part undecoded.
_ENCODING_HEADER = re.compile(rb"\n(?=[Cc](?i:ontent-transfer-encoding):)")
_TYPE_HEADER = re.compile(rb"\n[Cc](?i:ontent-type)")
_MAX_FAST_PART_COUNT = 300  # This many parts fit on a thread's stack, even if all are nested.
# The prefix length for content sniffing. Declarations and characteristic words occur early.
SNIFF_BYTES = 2000
_CHARSET_SEARCH_BYTES = 20_000  # Extends past a long header block to the headers of the first parts.
_UNDECODED_PREFIX = b"\nX-Left-Undecoded-"


class Part(Protocol):
    """A node of the MIME tree, from either parser."""

    @property
    def content_type(self) -> str: ...
    @property
    def headers(self) -> Headers: ...
    @property
    def disposition(self) -> str | None: ...
    @property
    def content(self) -> bytes | None:
        """The body, with its transfer encoding not yet decoded."""

    @property
    def children(self) -> Sequence[Part]: ...


@dataclass(slots=True)
class _PythonPart:
    content_type: str
    headers: Headers
    disposition: str | None
    content: bytes | None
    children: Sequence[Part] = ()


class FastParserError(Exception):
    """fast-mail-parser is unreliable for this message, so the fallback parser must be used."""


def lowercase_header_names(headers: Headers) -> Headers:
    """Return `headers` with lower-case keys, merging the values of names that differ only in case."""
    lowercased = {name.lower(): values for name, values in headers.items()}
    if len(lowercased) < len(headers):
        lowercased = {}
        for name, values in headers.items():
            lowercased.setdefault(name.lower(), []).extend(values)
    return lowercased


def get_first_value(headers: Headers, name: str) -> str:
    """Return the first value of the header `name`, or an empty string."""
    values = headers.get(name)
    return values[0] if values else ""


def _repair_headers(header_block: bytes, body: bytes) -> tuple[bytes, bytes]:
    """Fold malformed lines into the previous header, or move them to `body` if no standard header follows."""
    for malformed_line in _MALFORMED_LINE.finditer(header_block):
        if not _STANDARD_HEADER.search(header_block, malformed_line.end()):
            header_block, body = (
                header_block[: malformed_line.end()],
                b"\n" + header_block[malformed_line.end() :] + body,
            )
            break
    return _MALFORMED_LINE.sub(b"\n ", header_block), body


def normalize_message(raw: bytes) -> tuple[bytes, int]:
    """Return `raw` with repaired headers and a blank line after them, and the offset of that line.

    Raise UnreadableMessageError if the message size, header size or part count exceeds its limit.
    """
    if len(raw) > limits.MAX_MESSAGE_BYTES:
        raise UnreadableMessageError(limits.TOO_LARGE_REASON)
    raw = strip_envelope(raw)
    header_size = measure_headers(raw)
    if header_size and not _FIELD.match(raw):
        raw, header_size = _CORRUPT_LINE_HEADER + raw, len(_CORRUPT_LINE_HEADER) + header_size
    header_block = raw[:header_size]
    if _MALFORMED_LINE.search(header_block):
        header_block, body = _repair_headers(header_block, raw[header_size:])
        raw, header_size = header_block + body, len(header_block)
    if header_size > limits.MAX_HEADER_BYTES:
        raise UnreadableMessageError(
            f"The headers are larger than the limit of {limits.MAX_HEADER_BYTES // limits.MB} MB."
        )
    raw = ensure_blank_line(raw, header_size)
    # Each part takes at least the three bytes of "\n--", so a short message cannot exceed the limit.
    if len(raw) > 3 * limits.MAX_MIME_PART_COUNT and raw.count(b"\n--") > limits.MAX_MIME_PART_COUNT:
        _check_part_count(raw, set(_DECLARED_BOUNDARY.findall(raw)))
    return raw, header_size


def _check_part_count(raw: bytes, boundaries: set[bytes]) -> None:
    part_count = sum(line[1] in boundaries for line in _DELIMITER.finditer(raw))
    if part_count > limits.MAX_MIME_PART_COUNT:
        raise UnreadableMessageError(
            f"The message has more than the limit of {limits.MAX_MIME_PART_COUNT:,} parts."
        )


def find_declared_charset(raw: bytes) -> str:
    """Return the first charset declared in `raw`, or an empty string if there is none or it is Unicode.

    It is also the best guess for unencoded 8-bit headers.
    """
    match = _RAW_CHARSET.search(raw, 0, _CHARSET_SEARCH_BYTES)
    return match[1].decode() if match and not match[1].lower().startswith((b"utf", b"uni", b"ucs")) else ""


def _decode_headers(raw: bytes, header_size: int) -> Headers:
    header_block = raw[:header_size]
    try:
        text = header_block.decode("ascii" if b"\x1b" not in header_block else "iso2022_jp_ext")
    except UnicodeDecodeError:
        try:
            text = header_block.decode()
        except UnicodeDecodeError:
            # A short subject is too small a sample for charset detection, so some of the body is added.
            text = decode_text(
                header_block + b"\n\n" + raw[header_size : header_size + SNIFF_BYTES].rpartition(b"\n")[0],
                find_declared_charset(raw),
            )
            text = text.partition("\n\n")[0]
    if "\r" in text or "\0" in text:
        text = text.rstrip("\r").replace("\r\n", "\n").replace("\r", " ").replace("\0", "")
    headers: Headers = {}
    # Splitting here is over twice as fast as fast-mail-parser, which also corrupts some encoded words.
    for line in _FOLD.sub(" ", text).split("\n"):
        name, colon, value = line.partition(":")
        if colon:
            value = value.lstrip(" \t")
            headers.setdefault(name.rstrip().lower(), []).append(
                decode_encoded_words(value) if "=?" in value else value
            )
    return headers


def is_from_fast_parser(part: Part) -> bool:
    return not isinstance(part, _PythonPart)


def decode_content(part: Part, headers: Headers, is_text: bool = False) -> bytes:
    """Return the transfer-decoded body of `part`, given its `headers` by lower-case name.

    If `is_text`, a footer after base64 data is kept.
    """
    data = part.content or b""
    if is_from_fast_parser(part):
        data = data.replace(_UNDECODED_PREFIX, b"\n")
    encodings = headers.get("content-transfer-encoding") or headers.get(
        "x-left-undecoded-content-transfer-encoding"
    )
    return (
        transfer_encoding.decode_body(encodings[0].lower().partition("(")[0].strip(' \t";'), data, is_text)
        if encodings
        else data
    )


def parse_fast_tree(raw: bytes, header_size: int) -> tuple[Part, Headers]:
    """Return the root part and decoded headers, given the results of `normalize_message`.

    Raise ParseError or FastParserError if `parse_tolerant_tree` must be used instead.
    """
    headers = _decode_headers(raw, header_size)
    media_type, disposition = (
        get_first_value(headers, name).partition(";")[0].strip().lower()
        for name in ("content-type", "content-disposition")
    )
    is_multipart = media_type.startswith("multipart/")
    if is_multipart and (content_type_field := _CONTENT_TYPE_FIELD.search(b"\n" + raw[:header_size])):
        body = _ENCODING_HEADER.sub(_UNDECODED_PREFIX, raw[header_size:])
        # The parser recurses before it checks its depth limit, and a stack overflow kills the process. A
        # nested part takes over 20 bytes, so a short body cannot exceed the limit.
        if len(body) > 20 * _MAX_FAST_PART_COUNT and len(_TYPE_HEADER.findall(body)) > _MAX_FAST_PART_COUNT:
            raise FastParserError
        root: Part = parse_email_tree(content_type_field[1] + b"\n" + body, mode="lazy")
        if root.children:
            return root, headers
    single_part = _PythonPart(
        media_type or "text/plain", headers, disposition, raw[raw.index(b"\n", header_size) + 1 :]
    )
    return _repair_multipart(single_part, 0) if is_multipart else single_part, headers


def _encode_latin1(text: str) -> bytes:
    return text.encode("latin-1", "replace")


def _convert_stdlib_message(source: email.message.Message, depth: int) -> Part:
    if depth > limits.MAX_MIME_DEPTH:
        raise UnreadableMessageError(limits.TOO_DEEP_REASON)
    headers: Headers = {}
    for name, value in source.items():
        headers.setdefault(name, []).append(" ".join(decode_text(_encode_latin1(value)).split()))
    media_type, payload = source.get_content_type(), source.get_payload()
    part = _PythonPart(media_type, headers, source.get_content_disposition(), None)
    if not isinstance(payload, list):
        part.content = _encode_latin1(str(payload))
        return _repair_multipart(part, depth) if media_type.startswith("multipart/") else part
    children = [child for child in payload if isinstance(child, email.message.Message)]
    if media_type.startswith("multipart/"):
        part.children = [_convert_stdlib_message(child, depth + 1) for child in children]
    else:
        part.content = b"".join(_encode_latin1(child.as_string()) for child in children)
    return part


def _repair_multipart(part: _PythonPart, depth: int) -> Part:
    """Split `part`, whose declared boundary is absent, at its actual boundary, or treat it as text."""
    body = part.content or b""
    actual_boundary = _BOUNDARY.search(body)
    if actual_boundary and depth < 3:  # Each repair parses the whole part again.
        _check_part_count(body, {actual_boundary[1]})
        header_block = b'Content-Type: %s; boundary="%s"\n\n' % (
            _encode_latin1(part.content_type.split()[0]),
            actual_boundary[1],
        )
        return _convert_stdlib_message(_parse_with_stdlib(header_block + body), depth + 1)
    part.content_type = "text/html" if _HTML.search(body, 0, SNIFF_BYTES) else "text/plain"
    return part


def _parse_with_stdlib(raw: bytes) -> email.message.Message:
    # Latin-1 round-trips every byte, whereas BytesParser would replace 8-bit bytes on output.
    return email.parser.Parser().parsestr(raw.decode("latin-1"))


def parse_tolerant_tree(raw: bytes, header_size: int) -> tuple[Part, Headers]:
    """Return the same as `parse_fast_tree`, using the slower but more tolerant standard library parser."""
    return _convert_stdlib_message(_parse_with_stdlib(raw), 0), _decode_headers(raw, header_size)
