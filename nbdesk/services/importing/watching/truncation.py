"""Detection of messages that were read while another program was still writing them."""

import re

from nbdesk.mailboxes.readers.mbox import get_header_block

_BOUNDARY = re.compile(rb'(?i)\bmultipart/[^:]*?boundary="?([^"\r\n;]+)')
_TRUNCATED_ESCAPE = re.compile(rb"(?<=\n)>+(?:F|Fr|Fro|From)?\Z")


def appears_truncated(raw: bytes) -> bool:
    """Return whether `raw` ends within a line, before its body, or before its closing multipart boundary."""
    header_block = get_header_block(raw)
    boundary = _BOUNDARY.search(header_block)
    is_unclosed = boundary is not None and b"--%s--" % boundary[1].strip() not in raw
    return is_unclosed or len(header_block) == len(raw) or not raw.endswith((b"\n", b"\r"))


def is_continuation(complete: bytes, truncated: bytes) -> bool:
    """Return whether `complete` starts with `truncated`, which may end in an mbox escape or separator."""
    if complete.startswith(_TRUNCATED_ESCAPE.sub(b"", truncated).rstrip()):
        return True
    return truncated.startswith(complete) and b"From ".startswith(truncated[len(complete) :].lstrip()[:5])
