"""Decoding of base64, quoted-printable and uuencode that tolerates truncation and mailing list footers."""

import binascii
import re

from nbdesk.mail import limits

_BASE64_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NON_BASE64_BYTES = bytes(set(range(256)) - set(_BASE64_ALPHABET))
_BASE64_LINES = re.compile(rb"(?>\s*+[A-Za-z0-9+/]*+=*+[ \t]*+(?:\r?\n|\Z))*+(?:\s*+[A-Za-z0-9+/]{8,}+=++)?")
_UUENCODED_LINE = re.compile(rb"^[!-M][ -`]+(?=\r?$)", re.MULTILINE)
_FULL_BASE64_LINE = re.compile(rb"^[A-Za-z0-9+/]{60}", re.MULTILINE)
_UUENCODED_FILE = re.compile(
    r"^begin [0-7]{3,4} (\S.*)\n((?>M[ -`]{60,62}\n)++(?>[ -`]*+\n){0,4}+)end[ \t]*$", re.MULTILINE
)


def decode_base64(data: bytes) -> bytes:
    """Decode as much of `data` as possible. Padding may be missing, or occur in the middle."""
    chunks = (chunk.translate(None, _NON_BASE64_BYTES) for chunk in data.split(b"="))
    return b"".join(
        binascii.a2b_base64((chunk[:-1] if len(chunk) % 4 == 1 else chunk) + b"==")
        for chunk in chunks
        if chunk
    )


def decode_body(encoding: str, data: bytes, is_text: bool) -> bytes:
    """Decode `data` from the transfer `encoding`. If `is_text`, a footer after base64 is kept verbatim."""
    if encoding == "quoted-printable":
        return binascii.a2b_qp(data)
    if "uue" in encoding and (lines := _UUENCODED_LINE.findall(data)):
        # The first character encodes the line's length, and some encoders pad beyond it.
        return b"".join(binascii.a2b_uu(line[: (((line[0] - 32) & 63) * 4 + 5) // 3]) for line in lines)
    if encoding != "base64":
        return data
    try:
        return binascii.a2b_base64(data.translate(None, b"\r\n"), strict_mode=True)
    except binascii.Error:
        return _decode_malformed_base64(data, is_text)


def extract_uuencoded_files(text: str) -> tuple[str, list[tuple[str, bytes]]]:
    """Return `text` without its uuencoded files, and the name and content of each file."""
    files = _UUENCODED_FILE.findall(text) if "\nend" in text else []
    if not 0 < len(files) <= limits.MAX_MIME_PART_COUNT:
        return text, []
    return _UUENCODED_FILE.sub("", text), [
        (name, decode_body("uuencode", data.encode(), False)) for name, data in files
    ]


def _decode_malformed_base64(data: bytes, is_text: bool) -> bytes:
    lines = _BASE64_LINES.match(data.rstrip())
    end = lines.end() if lines else 0
    if _FULL_BASE64_LINE.search(data, end):  # Corruption in the middle, not a footer.
        return decode_base64(data)
    content, footer = decode_base64(data[:end]), data[end:].strip()
    return content + b"\n" + footer if is_text and footer else content
