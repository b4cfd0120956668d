"""Deterministic MIME composition, for sources that do not store the original message bytes."""

import base64
import binascii
import hashlib
import mimetypes
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime
from urllib.parse import quote


def _encode_subject(text: str) -> str:
    return text if text.isascii() and "=?" not in text else Header(text, "utf-8").encode()


def format_headers(fields: Iterable[tuple[str, str]]) -> bytes:
    """Return a header line for each non-empty (name, value) in `fields`. Values cannot inject headers."""
    values = ((name, " ".join(value.split())) for name, value in fields)
    # Addresses must remain parseable, so only Subject is encoded. The rest is UTF-8, as RFC 6532 allows.
    return "".join(
        f"{name}: {_encode_subject(value) if name == 'Subject' else value}\n"
        for name, value in values
        if value
    ).encode()


def format_date(timestamp: int | None) -> str:
    """Return the Date header value for the Unix `timestamp`, or an empty string for None or 0."""
    return format_datetime(datetime.fromtimestamp(timestamp, UTC)) if timestamp else ""


def format_mailbox(name: str, address: str) -> str:
    """Return `"name" <address>`, omitting an empty part and a `name` that equals `address`."""
    quoted_name = (
        '"{}"'.format(name.replace("\\", "").replace('"', '\\"')) if name and name != address else ""
    )
    return f"{quoted_name} <{address}>".strip() if address else quoted_name


def make_text_part(subtype: str, text: str) -> bytes:
    """Return `text` as a quoted-printable UTF-8 part of type text/`subtype`."""
    fields = [
        ("Content-Type", f"text/{subtype}; charset=utf-8"),
        ("Content-Transfer-Encoding", "quoted-printable"),
    ]
    return (
        format_headers(fields) + b"\n" + binascii.b2a_qp(text.replace("\r\n", "\n").encode(errors="replace"))
    )


def is_attachment_type(media_type: str) -> bool:
    """Return whether `media_type` is valid for an attached file."""
    return bool(re.fullmatch(r"(?!multipart/)[\w.+-]+/[\w.+-]+", media_type))


def guess_media_type(file_name: str) -> str:
    """Return the media type for the extension of `file_name`, or application/octet-stream."""
    return mimetypes.types_map.get("." + file_name.lower().rpartition(".")[2], "application/octet-stream")


def make_attachment_part(media_type: str, name: str, content: bytes, content_id: str = "") -> bytes:
    """Return `content` as an attachment called `name`, in base64 unless it is a message/rfc822."""
    is_message = media_type == "message/rfc822"
    fields = [
        ("Content-Type", media_type),
        (
            "Content-Disposition",
            "attachment" + (f"; filename*=utf-8''{quote(name, safe='')}" if name else ""),
        ),
        ("Content-ID", content_id and f"<{content_id}>"),
        ("Content-Transfer-Encoding", "8bit" if is_message else "base64"),
    ]
    return format_headers(fields) + b"\n" + (content if is_message else base64.encodebytes(content))


def make_multipart(subtype: str, parts: Sequence[bytes]) -> bytes:
    """Combine `parts` into a multipart/`subtype` entity. A single part is returned unchanged."""
    if len(parts) == 1:
        return parts[0]
    boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:32].encode()
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/%s; boundary="%s"\n\n%s--%s--\n' % (
        subtype.encode(),
        boundary,
        body,
        boundary,
    )
