"""Conversion of file and directory names to mail folder names, and the label that a folder name implies."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.role_inference import UUID_PATTERN, get_role_by_name
from nbdesk.mailboxes.folders.standard_names import (
    MAILING_LIST_NAMES,
    NOT_JUNK_NAMES,
    VIRTUAL_FOLDER_NAMES,
    is_ham_name,
    normalize_name,
    strip_filler_words,
)

APPLE_MAILBOX_SUFFIXES = (".mbox", ".imapmbox")
OLM_MESSAGES_DIRECTORY = "com.microsoft.__Messages"

_CONTAINER_SUFFIXES = re.compile(
    r"(?i)(?<=.)(?:\.(?:sbd|(?:partial\.)?mbox|mbx|mbs|imapmbox|fol|maildir|mailbox|pst|ost|olm"
    r"|zip|tar|tgz|tbz2?|txz|tzst|gz|bz2|xz|zst))+$"
)
# Directories that Apple Mail puts between a mailbox and its messages.
_APPLE_INTERNAL_DIRECTORY = re.compile(rf"(?i:{UUID_PATTERN})|Data|\d|Messages")
_MESSAGE_DIRECTORIES = ("cur", "new", "Messages")
# Matches directories that are not mail folders, in a path where every component ends in "/".
_INTERNAL_DIRECTORIES = re.compile(
    rf"(?<![^/])Accounts/(?=[^/]+/{re.escape(OLM_MESSAGES_DIRECTORY)}/)|{re.escape(OLM_MESSAGES_DIRECTORY)}/"
    rf"|(?<![^/])(?:{'|'.join(_MESSAGE_DIRECTORIES)})/$"
    r"|(?<![^/])cur/[0-9a-f]{2}/$|(?<=/)subfolders/(?=.*/cur/[0-9a-f]{2}/$)"  # Evolution's account cache
    r"|(?:(?<=account\d/)|(?<=account\d\d/))\d{4}/\d\d/\d\d/$"  # Opera's directories by date
)
_IMAP_ESCAPE = re.compile(r"&([A-Za-z0-9+,]{3,}|)-")
_DOT_ESCAPE = re.compile(r"_(2E|5F)|\\(2e|5c)")  # Evolution's and Dovecot's.
_KMAIL_SUBFOLDERS = re.compile(r"\.(.+)\.directory")
_ZIMBRA_BATCH = re.compile(r"(?<=.)!\d+$")  # One directory per 500 messages: Inbox, Inbox!1 and so on.


def _infer_level_label(name: str) -> Literal["spam", "ham"] | None:
    if FolderRole.JUNK in (get_role_by_name(name), get_role_by_name(strip_filler_words(name))):
        return "spam"
    return "ham" if is_ham_name(name) else None


def _is_label_boundary(name: str) -> bool:
    """Return whether the folder `name` may contain ham regardless of its parent's name."""
    # An archive under a spam folder contains old spam, but Takeout's Archived contains ham.
    return (
        get_role_by_name(name) not in (FolderRole.NONE, FolderRole.ARCHIVE)
        or normalize_name(name) in (*VIRTUAL_FOLDER_NAMES, *NOT_JUNK_NAMES, "archived", "takeout")
        or bool(re.search(r"spam|junk|\bham\b|\b[ct]sv$", normalize_name(name)))
    )


def infer_folder_label(folder: str) -> Literal["spam", "ham"] | None:
    """Return the label implied by the deepest decisive level of the "/"-joined `folder`, or None.

    A level implies a label only if its whole name matches.
    """
    levels = [re.sub(r"(?i)^(?:inbox|\[[a-z ]+\])\.", "", name) for name in folder.split("/")]
    while levels:
        name = levels.pop()
        if label := _infer_level_label(name):
            return (
                None if any(normalize_name(ancestor) in MAILING_LIST_NAMES for ancestor in levels) else label
            )
        if _is_label_boundary(name):
            return None
    return None


def replace_surrogates(name: str) -> str:
    """Return the file `name` with "?" for each lone surrogate, which represents an undecodable byte."""
    return name if name.isascii() else name.encode(errors="replace").decode()


def sanitize_level_name(name: str) -> str:
    """Return `name`, which comes from a file's content, as one valid level of a folder name."""
    return " ".join(replace_surrogates(name).replace("/", "-").replace("\0", " ").split())


def _decode_imap_escape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return "&"
    try:
        text = f"+{escape[1].replace(',', '/')}-".encode().decode("utf-7")
    except UnicodeDecodeError:
        return escape[0]
    # In a name such as Bob&Meg-2019, a plain word may also be a valid escape sequence.
    is_word = re.fullmatch(r"[B-Za-z][a-z]+", escape[1])
    return escape[0] if is_word or text.isascii() else text


def decode_imap_name(name: str) -> str:
    """Decode modified UTF-7 in `name`, as written by IMAP servers and the clients that mirror them."""
    return _IMAP_ESCAPE.sub(_decode_imap_escape, name)


def join_folder(folder: str, name: str, sidecar_name: str = "") -> str:
    """Return the subfolder of `folder` for the mailbox file, archive or directory called `name`.

    A non-empty `sidecar_name` overrides `name`.
    """
    name = sidecar_name or replace_surrogates(decode_imap_name(_CONTAINER_SUFFIXES.sub("", name)))
    if not folder:
        return name
    # Avoid repeating a level: Junk.zip often contains Junk/, and for a file that is imported alone, `folder`
    # is already its name.
    return folder if name in ("", folder.rpartition("/")[2]) else f"{folder}/{name}"


def _split_directory_name(directory: str) -> list[str]:
    """Return the folder levels that the name `directory` encodes."""
    if kmail_match := _KMAIL_SUBFOLDERS.fullmatch(directory):
        return [kmail_match[1]]
    if not directory.startswith("."):
        return [_ZIMBRA_BATCH.sub("", directory)]
    # Maildir++, in which Evolution writes the Inbox as an empty level.
    levels = re.sub(r"^\.\.(?=[^.])", ".Inbox.", directory).split(".")
    return [_DOT_ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), name) for name in levels]


def count_naming_directories(directories: Sequence[str]) -> int:
    """Return how many trailing components of `directories` are needed to derive the folder name."""
    for depth, name in enumerate(reversed(directories), 1):
        if name.lower().endswith(APPLE_MAILBOX_SUFFIXES):
            return depth
        if not _APPLE_INTERNAL_DIRECTORY.fullmatch(name):
            break
    return 2 if directories[-1] in _MESSAGE_DIRECTORIES else 1


def join_directories(folder: str, directories: Sequence[str], sidecar_names: Sequence[str] = ()) -> str:
    """Return the mail folder for the path components `directories` below `folder`.

    `sidecar_names` has the override for each component, as in `join_folder`.
    """
    path = "".join(f"{name}/" for name in directories).replace(
        f"Local/{OLM_MESSAGES_DIRECTORY}/", f"On My Computer/{OLM_MESSAGES_DIRECTORY}/"
    )
    # Internal directories become empty strings, so that the rest stay aligned with `sidecar_names`.
    visible_names = _INTERNAL_DIRECTORIES.sub(lambda match: "/" * match[0].count("/"), path).split("/")
    is_in_apple_mailbox = False
    for name, sidecar_name in zip_longest(visible_names, sidecar_names, fillvalue=""):
        if is_in_apple_mailbox and _APPLE_INTERNAL_DIRECTORY.fullmatch(name):
            continue
        is_in_apple_mailbox = name.lower().endswith(APPLE_MAILBOX_SUFFIXES)
        for level in [name] if sidecar_name else _split_directory_name(name):
            folder = join_folder(folder, level, sidecar_name)
    return folder
