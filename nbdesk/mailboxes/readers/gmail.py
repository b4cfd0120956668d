"""Mapping of Gmail labels, as Takeout and Vault write them, to a folder."""

import csv
import re
from functools import lru_cache

from nbdesk.core.enums import FolderRole
from nbdesk.mail.charsets import decode_text
from nbdesk.mail.headers import decode_encoded_words
from nbdesk.mailboxes.folders.role_inference import get_role_by_name
from nbdesk.mailboxes.folders.standard_names import (
    CATEGORY_AFFIXES,
    CATEGORY_PREFIXES,
    CATEGORY_SUFFIXES,
    READ_STATE_LABELS,
    VIRTUAL_FOLDER_NAMES,
    normalize_name,
)

LABELS_HEADER = re.compile(rb"\n(?i:x-gmail-labels):(.{0,8000}(?:\n[ \t].{0,1000}){0,100})")
# The label with the earliest role determines the folder. NONE represents user-defined labels.
_ROLE_PRECEDENCE = (
    FolderRole.TRASH,
    FolderRole.INBOX,
    FolderRole.SENT,
    FolderRole.DRAFTS,
    FolderRole.JUNK,
    FolderRole.NONE,
    FolderRole.ARCHIVE,
)
# Vault writes system labels as ^INBOX, and IMAP as \Inbox. Those not listed below are states, not folders.
_SYSTEM_LABEL = re.compile(r"(?:\^|\\+)([A-Za-z_]+)")
_FOLDER_BY_SYSTEM_LABEL = {
    "inbox": "Inbox",
    "sent": "Sent",
    "draft": "Drafts",
    "drafts": "Drafts",
    "spam": "Spam",
    "trash": "Trash",
    "deleted": "Trash",
}


def _is_category_label(name: str) -> bool:
    """Return whether the normalized `name` is an Inbox tab: it starts or ends with a word for category."""
    first_word, *other_words = name.split() or [""]
    if other_words and (first_word in CATEGORY_PREFIXES or other_words[-1] in CATEGORY_SUFFIXES):
        return True
    return name not in CATEGORY_AFFIXES and (
        name.startswith(CATEGORY_AFFIXES) or name.endswith(CATEGORY_AFFIXES)
    )


def _is_state_label(label: str) -> bool:
    """Return whether `label` is a state, not a folder. Takeout localizes even Gmail's system labels."""
    name = normalize_name(label)
    return (
        _is_category_label(name)
        or name in (*VIRTUAL_FOLDER_NAMES, *READ_STATE_LABELS)
        or label.upper().startswith("IMAP_")
    )


def _resolve_system_label(label: str) -> str:
    match = _SYSTEM_LABEL.fullmatch(label)
    return _FOLDER_BY_SYSTEM_LABEL.get(match[1].lower(), "") if match else label


def _get_precedence(label: str) -> int:
    # Any other term for spam may be a user-defined label on a message in the Inbox.
    return -1 if label.lower() == "spam" else _ROLE_PRECEDENCE.index(get_role_by_name(label))


@lru_cache(maxsize=1024)
def select_folder(label_list: str) -> str:
    """Return the folder for a message with the comma-separated labels in `label_list`."""
    row = next(csv.reader([" ".join(label_list.split())], skipinitialspace=True), [])
    labels = [_resolve_system_label(label.strip(" /")) for label in row]
    return min(
        (label for label in labels if label and not _is_state_label(label)),
        key=_get_precedence,
        default="Archived",
    )


@lru_cache(maxsize=1024)
def _parse_labels_header(header: bytes) -> str:
    return select_folder(decode_encoded_words(decode_text(header)))


def find_subfolder(head: bytes) -> str:
    """Return the folder for the header block `head`, or "" if it has no Gmail labels.

    A line feed must precede the X-Gmail-Labels header.
    """
    labels = LABELS_HEADER.search(head)
    return _parse_labels_header(labels[1]) if labels else ""
