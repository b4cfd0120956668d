"""Framing of a raw message: where it starts, where its header block ends, and mbox "From " escaping."""

import re

from nbdesk.mail.charsets import UTF16_BOMS

BOM = b"\xef\xbb\xbf"
HEADER_LINE = rb"[!-9;-~]+:"
MAIL_HEADER = (
    rb"(?i:received|return-path|from|to|cc|date|sender|reply-to|message-id|mime-version|delivered-to"
    rb"|content-type|content-transfer-encoding|content-disposition|in-reply-to|references|x-[!-9;-~]+):"
)

DELIVERY_HEADER_PREFIXES = (
    *(b"Received: ", b"Return-Path: ", b"Return-path: ", b"Delivered-To: "),
    *(b"X-Mozilla-Status: ", b"X-GM-THRID: "),
)
"""Prefixes that identify a delivered message. No other file type starts with one."""

_MBOX_SEPARATOR = re.compile(rb"(?:>?From (?![ \t]*:).*\n)+(?=" + HEADER_LINE + rb")")
BLANK_LINE = re.compile(rb"\n\r?\n")
_ESCAPED_FROM = re.compile(rb">From ")
_ONE_ESCAPE = re.compile(rb"\n>(?=>*From )")
_ALL_ESCAPES = re.compile(rb"\n>+(?=From )")
_FIELD = re.compile(HEADER_LINE)
_FIELDS = re.compile(rb"(?>[!-9;-~]+[ \t]*:.*(?>\n[ \t].*)*+(?:\n|\Z))*+")
_CONTINUATION_LINES = re.compile(rb"(?>[ \t].*\n)++")
_STANDARD_HEADER = re.compile(rb"^" + MAIL_HEADER, re.MULTILINE)
_CONCLUSIVE_HEADER = re.compile(
    rb"(?im)^(?:received: .*(?:from|by|;)|message-id:|mime-version:|content-type:)"
)
_NON_PROSE_HEADER = re.compile(
    rb"(?m)^(?:From:|Status: *[RO]*\r?$|(?i:(?:from|to|cc|sender|reply-to):.*@|date:.*\d:\d\d|x-|content-))"
)
_SUBJECT = re.compile(rb"^subject:.*\n?", re.MULTILINE | re.IGNORECASE)


def strip_envelope(raw: bytes) -> bytes:
    """Return `raw` without a leading BOM, blank lines or mbox separator. UTF-16 is converted to UTF-8."""
    if raw.startswith(DELIVERY_HEADER_PREFIXES) and b"\n" in raw:
        return raw
    if raw.startswith(UTF16_BOMS):
        raw = raw.decode("utf-16", "replace").encode()
    raw = raw.removeprefix(BOM).lstrip(b"\r\n")
    if b"\n" not in raw.rstrip():
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator = _MBOX_SEPARATOR.match(raw)
    return raw[separator.end() :] if separator else raw


def measure_headers(message: bytes) -> int:
    """Return the size in bytes of the header block of `message`, a result of `strip_envelope`.

    A text file from a data set has no headers, or only a leading "Subject:" line, even if the next line
    resembles a header.
    """
    blank_line = BLANK_LINE.search(message)
    end = blank_line.start() + 1 if blank_line else len(message)
    if message.startswith(DELIVERY_HEADER_PREFIXES):
        return end
    if not _FIELD.match(message):
        # Valid headers may follow a corrupt first line.
        has_corrupt_first_line = _FIELD.match(message, message.find(b"\n") + 1) and _CONCLUSIVE_HEADER.search(
            message, 0, end
        )
        return end if has_corrupt_first_line and len(_STANDARD_HEADER.findall(message, 0, end)) > 2 else 0
    fields = _FIELDS.match(message, 0, end)
    well_formed_end = fields.end() if fields else 0
    if _CONCLUSIVE_HEADER.search(message, 0, well_formed_end):
        return end
    subject = _SUBJECT.search(message, 0, well_formed_end)
    if subject and subject.start() == 0:
        non_prose_count = len(_NON_PROSE_HEADER.findall(message, 0, well_formed_end))
        is_folded = _CONTINUATION_LINES.fullmatch(message, subject.end(), end)
        is_mail = well_formed_end == end and (
            non_prose_count > 1 or (blank_line and (non_prose_count or is_folded))
        )
        return end if is_mail else subject.end()
    standard_header_count = len(_STANDARD_HEADER.findall(message, 0, well_formed_end))
    if standard_header_count > 1 or (well_formed_end == end and (standard_header_count or subject)):
        return end
    return well_formed_end if standard_header_count and subject else 0


def ensure_blank_line(message: bytes, header_size: int) -> bytes:
    """Return `message` with a blank line after its first `header_size` bytes. A text file lacks that line."""
    has_blank_line = message.startswith((b"\n", b"\r\n"), header_size)
    return message if has_blank_line else message[:header_size] + b"\n" + message[header_size:]


def unescape_from_lines(message: bytes, all_levels: bool = False) -> bytes:
    """Remove one ">" from each mbox-escaped ">From " line of `message`, or every ">" if `all_levels`."""
    if not _ESCAPED_FROM.search(message):
        return message
    return (_ALL_ESCAPES if all_levels else _ONE_ESCAPE).sub(b"\n", b"\n" + message)[1:]


_CONTROL_BYTES = bytes([*range(8), *range(16, 26), 28, 29, 30, 31])


def is_text(head: bytes) -> bool:
    """Return whether `head`, the start of a file, is text. UTF-16 with a BOM counts as text."""
    return has_few_control_bytes(strip_envelope(head[:2000]))


def has_few_control_bytes(sample: bytes) -> bool:
    """Return whether at most 2% of `sample` consists of control characters that text does not use."""
    # These control characters make up 9% of random bytes, but are isolated exceptions in text.
    return len(sample.translate(None, _CONTROL_BYTES)) >= 0.98 * len(sample)
