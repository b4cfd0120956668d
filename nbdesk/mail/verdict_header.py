"""The X-Nbdesk header, in which `filter` reports its verdict. All other bytes of a message are preserved."""

import re

HEADER_NAME = "X-Nbdesk"
# A delivery agent may pass on the mbox separator line, which must remain first.
_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:).*\n)?")
_FIELD = re.compile(rb"[!-9;-~]+[ \t]*:")
_BLANK_LINE = re.compile(rb"^\r?\n", re.MULTILINE)
_VERDICT_HEADER = re.compile(
    rb"^%b[ \t]*:.*(?:\n[ \t].*)*(?:\n|\Z)" % HEADER_NAME.encode(), re.IGNORECASE | re.MULTILINE
)


def _split_message(raw: bytes) -> tuple[bytes, bytes, bytes]:
    """Return the BOM and mbox separator, the header block, and the remainder from the blank line on."""
    start = prefix_match.end() if (prefix_match := _PREFIX.match(raw)) else 0
    end = blank_line.start() if (blank_line := _BLANK_LINE.search(raw, start)) else len(raw)
    return raw[:start], raw[start:end], raw[end:]


def remove_verdict_header(raw: bytes) -> bytes:
    """Return `raw` without any verdict header, since the sender could have forged one."""
    prefix, header_block, body = _split_message(raw)
    return prefix + _VERDICT_HEADER.sub(b"", header_block) + body


def add_verdict_header(raw: bytes, value: str) -> bytes | None:
    """Return `raw` with `value` in a verdict header above its other headers.

    Return None if `raw` does not start with a header, since its text would then be parsed as headers.
    """
    prefix, header_block, body = _split_message(raw)
    if not _FIELD.match(header_block):
        return None
    line_end = b"\r\n" if header_block.partition(b"\n")[0].endswith(b"\r") else b"\n"
    return prefix + f"{HEADER_NAME}: {value}".encode() + line_end + header_block + body
