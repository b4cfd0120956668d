"""Content hashes for the deduplication of messages."""

import hashlib
import re

from nbdesk.mail.mime.envelope import ensure_blank_line, measure_headers, strip_envelope, unescape_from_lines

_MAILBOX_HEADER = re.compile(
    rb"\n(?i:status|content-length|lines|x-(?:status|mozilla-[\w-]+|uid|uidl|account-key|keywords|imap|imapbase"
    rb"|gmail-labels|gm-thrid|gm-msgid|gm-labels|evolution|evolution-source|tuid|nbdesk)):.*(?:\n[ \t].*)*"
)


def compute_fingerprint(raw: bytes) -> bytes:
    """Return a 16-byte hash of `raw` that ignores line endings and the headers that mailbox formats add."""
    message = strip_envelope(raw)
    if b"\r" in message:
        message = message.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    message = message.rstrip(b"\n")
    if message.startswith(b"Subject:"):  # Exporting a text file to a Maildir adds the blank line.
        message = ensure_blank_line(message, measure_headers(message)).rstrip(b"\n")
    header_end = message.find(b"\n\n")
    if _MAILBOX_HEADER.search(b"\n" + (message[:header_end] if header_end > 0 else message)):
        header_end = measure_headers(message + b"\n\n")
        header_block = _MAILBOX_HEADER.sub(b"", b"\n" + message[:header_end])
        message = (header_block + message[header_end:]).strip(b"\n")
    return hashlib.sha256(unescape_from_lines(message, all_levels=True)).digest()[:16]
