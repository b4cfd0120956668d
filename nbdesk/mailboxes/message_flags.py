"""The answered, flagged, forwarded and draft flags of a message, as Maildir letters (R, F, P and D)."""

import re

from nbdesk.mail.charsets import decode_text
from nbdesk.mail.headers import decode_encoded_words
from nbdesk.mailboxes.folders.standard_names import STARRED_NAMES, parse_name_list
from nbdesk.mailboxes.read_status import MAILDIR_FILE
from nbdesk.mailboxes.readers import emlx, gmail
from nbdesk.mailboxes.readers.mbox import MOZILLA_STATUS, get_header_block
from nbdesk.mailboxes.readers.thunderbird.summary_file import (
    FORWARDED_FLAG,
    MARKED_FLAG,
    REPLIED_FLAG,
    find_maildir_entry,
    load_summary,
    parse_message_id,
)
from nbdesk.mailboxes.sidecar_files import read_disk_file

X_STATUS = re.compile(rb"\n(?i:x-status):([^\r\n]*)")
X_STATUS_LETTERS = {"R": b"A", "F": b"F", "D": b"T"}
"""The letter in an mbox's X-Status header for each Maildir flag that has one."""

_MOZILLA_BITS = {"F": MARKED_FLAG, "P": FORWARDED_FLAG, "R": REPLIED_FLAG}
_APPLE_BITS = {"D": 1 << 6, "F": 1 << 4, "P": 1 << 8, "R": 1 << 2}


def _decode_bits(flags: int | None, bit_by_letter: dict[str, int]) -> frozenset[str]:
    """Return the Maildir letters whose bit is set in `flags`."""
    return frozenset(letter for letter, bit in bit_by_letter.items() if (flags or 0) & bit)


def read_flags(path: str, raw: bytes) -> frozenset[str]:
    """Return the flags of the message `raw`, which was imported from the file at `path`.

    The library stores only `path` and `raw`. Flags in an .emlx file or a summary need that file on disk.
    """
    if (maildir_match := MAILDIR_FILE.search(path)) and maildir_match[2] is not None:
        return frozenset(maildir_match[2]).intersection("DFPR")
    if path.endswith(".emlx"):
        return _decode_bits(emlx.parse_flags(read_disk_file(path)), _APPLE_BITS)
    head = b"\n" + get_header_block(raw)
    summary = load_summary(path)
    if entry := summary.by_message_id.get(parse_message_id(head)) if summary else find_maildir_entry(path):
        return _decode_bits(entry.flags, _MOZILLA_BITS)
    flags: set[str] = set()
    if status := MOZILLA_STATUS.search(head):
        flags |= _decode_bits(int(status[1], 16), _MOZILLA_BITS)
    if status := X_STATUS.search(head):
        flags.update(flag for flag, letter in X_STATUS_LETTERS.items() if letter in status[1])
    if (labels := gmail.LABELS_HEADER.search(head)) and set(
        parse_name_list(decode_encoded_words(decode_text(labels[1])))
    ) & set(STARRED_NAMES):
        flags.add("F")
    return frozenset(flags)
