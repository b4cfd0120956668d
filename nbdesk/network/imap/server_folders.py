"""IMAP folders: listing, creating and selecting them, and finding Junk, Sent and Archive."""

import imaplib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.standard_names import GMAIL_PARENT_NAMES, NAMES_BY_ROLE, normalize_name
from nbdesk.network.imap.account import INBOX, normalize_folder_name
from nbdesk.network.imap.connection import ImapCommandError, ImapConnection, ImapError
from nbdesk.network.imap.exchange_folders import find_non_mail_folders
from nbdesk.network.imap.server_messages import fetch_items, require_ok_response

_PROTON_ROOTS = ("Folders", "Labels")
"""Proton Bridge lists both as not selectable, and creates folders only under them."""


class UidValidityChangedError(ImapError):
    """The folder's UIDVALIDITY is not the expected one, so stored UIDs may refer to other messages."""


@dataclass(frozen=True)
class ImapFolder:
    """A folder in a LIST response, with its special-use attributes (RFC 6154)."""

    name: str  # The full path, decoded. The Inbox is always "INBOX".
    delimiter: str | None  # The hierarchy delimiter; None if folders do not nest.
    is_selectable: bool = True  # False for a pure parent folder, or a name with an invalid encoding.
    is_junk: bool = False  # Marked \Junk.
    is_all_mail: bool = False  # Marked \All: a view that duplicates the mail of other folders.
    is_sent: bool = False  # Marked \Sent.
    is_archive: bool = False  # Marked \Archive.
    is_trash: bool = False  # Marked \Trash.
    is_skippable: bool = False  # Marked \Trash, \Drafts, \Flagged or \Important, or a non-mail folder.

    @property
    def top_level_name(self) -> str:
        return self.name.partition(self.delimiter)[0] if self.delimiter else self.name


@dataclass(frozen=True)
class FolderStatus:
    """The result of SELECT or EXAMINE."""

    uid_validity: int
    uid_next: int  # Mail that arrives from now on gets this UID or a higher one.
    message_count: int  # Includes messages flagged \Deleted.
    allows_removal: bool  # Whether \Deleted is a permanent flag.


def list_folders(connection: ImapConnection) -> list[ImapFolder]:
    """Return all folders, the Inbox first and the others sorted by name."""
    # A plain LIST may omit the special-use attributes (RFC 6154, section 2).
    has_extended_list = connection.has_capability("SPECIAL-USE") and connection.has_capability(
        "LIST-EXTENDED"
    )
    with connection.use_client("list the folders") as client:
        # imaplib's `list` takes no options, and newer versions quote any appended to the pattern.
        require_ok_response(
            client._imap.xatom("LIST", '"" "*" RETURN (SPECIAL-USE)' if has_extended_list else '"" "*"')
        )
        _, lines = client._imap.response("LIST")
        # IMAPClient would fail the whole list because of one name that it cannot decode.
        client.folder_encode = False
        try:
            list_entries = client._proc_folder_list(lines)
        finally:
            client.folder_encode = True
    folders = []
    for flags, delimiter, encoded_name in list_entries:
        name, is_valid_name = _decode_name(encoded_name)
        attributes = {flag.lower() for flag in flags}
        folders.append(
            ImapFolder(
                normalize_folder_name(name),
                delimiter.decode() if delimiter else None,
                is_selectable=is_valid_name and not attributes & {rb"\noselect", rb"\nonexistent"},
                is_junk=rb"\junk" in attributes,
                is_all_mail=rb"\all" in attributes,
                is_sent=rb"\sent" in attributes,
                is_archive=rb"\archive" in attributes,
                is_trash=rb"\trash" in attributes,
                is_skippable=bool(attributes & {rb"\trash", rb"\drafts", rb"\flagged", rb"\important"}),
            )
        )
    if connection.is_exchange:
        non_mail_names = find_non_mail_folders({folder.top_level_name for folder in folders})
        folders = [
            replace(folder, is_skippable=True) if folder.top_level_name in non_mail_names else folder
            for folder in folders
        ]
    return sorted(folders, key=lambda folder: (folder.name != INBOX, folder.name.casefold()))


def find_junk_folder(folders: Collection[ImapFolder]) -> ImapFolder | None:
    r"""Return the folder marked \Junk, else one with a standard Junk name, else None."""
    return _find_folder_by_role(folders, FolderRole.JUNK, [folder for folder in folders if folder.is_junk])


def find_sent_folder(folders: Collection[ImapFolder]) -> ImapFolder | None:
    r"""Return the folder marked \Sent, else one with a standard Sent name, else None."""
    return _find_folder_by_role(folders, FolderRole.SENT, [folder for folder in folders if folder.is_sent])


def find_archive_folder(folders: Collection[ImapFolder]) -> ImapFolder | None:
    r"""Return the folder marked \Archive, else one with a standard Archive name, else None.

    Never Gmail's All Mail: it already holds all mail, so a move into it could not be tracked.
    """
    archive = _find_folder_by_role(
        folders, FolderRole.ARCHIVE, [folder for folder in folders if folder.is_archive]
    )
    return (
        archive
        if archive and not archive.name.startswith(tuple(GMAIL_PARENT_NAMES)) and not archive.is_all_mail
        else None
    )


def make_server_folder_name(folders: Collection[ImapFolder], entered_path: str) -> str:
    """Return the server's name for a new folder `entered_path`, whose levels the user separates by "/"."""
    delimiter = next((folder.delimiter for folder in folders if folder.delimiter), "/")
    levels = [level.strip() for level in entered_path.split("/") if level.strip()]
    if not levels:
        return ""
    roots = _find_required_roots(folders)
    entered_root = next((root for root in roots if root.casefold() == levels[0].casefold()), None)
    return delimiter.join([entered_root, *levels[1:]] if entered_root else [*roots[:1], *levels])


def _find_required_roots(folders: Collection[ImapFolder]) -> tuple[str, ...]:
    """Return the top-level names that a new folder must be under, the default first, or () if any will do."""
    if {folder.name for folder in folders if not folder.is_selectable}.issuperset(_PROTON_ROOTS):
        return _PROTON_ROOTS
    # Some servers put every folder under the Inbox.
    roots = tuple({folder.top_level_name for folder in folders if folder.name != INBOX})
    return roots if all(normalize_folder_name(root) == INBOX for root in roots) else ()


def create_folder(connection: ImapConnection, name: str) -> None:
    """Create the folder `name` and, if possible, subscribe to it."""
    with connection.use_client(f"make the folder “{name}”") as client:
        client.create_folder(name)
        # Many mail clients show only subscribed folders.
        with suppress(imaplib.IMAP4.error):
            client.subscribe_folder(name)


def _find_folder_by_role(
    folders: Collection[ImapFolder], role: FolderRole, marked_folders: list[ImapFolder]
) -> ImapFolder | None:
    """Return the first selectable of `marked_folders`, else the best match for `role` by name, else None."""
    name_matches = []
    for folder in folders:
        parent_name, _, name = folder.name.rpartition(folder.delimiter or "/")
        # Some servers put every folder under the Inbox, and Gmail puts its own in [Gmail].
        is_top_level = normalize_folder_name(parent_name) in ("", INBOX, *GMAIL_PARENT_NAMES)
        if (
            is_top_level
            and normalize_name(name) in NAMES_BY_ROLE[role]
            and not (folder.is_junk or folder.is_sent or folder.is_all_mail)
        ):
            name_matches.append((NAMES_BY_ROLE[role].index(normalize_name(name)), len(folder.name), folder))
    named_folders = [folder for *_, folder in sorted(name_matches, key=lambda match: match[:2])]
    return next((folder for folder in marked_folders + named_folders if folder.is_selectable), None)


def open_folder(
    connection: ImapConnection, name: str, uid_validity: int | None = None, *, writable: bool = False
) -> FolderStatus:
    """Select the folder `name`, read-only unless `writable`, and return its status.

    Raises `UidValidityChangedError` if `uid_validity` is given and differs from the folder's.
    """
    host = connection.account.host
    with connection.use_client(f"open the folder “{name}”") as client:
        # Without this, Yahoo shows only the latest 10,000 messages of a folder (RFC 9586).
        if client._imap.state == "AUTH" and client.has_capability("UIDONLY"):
            with suppress(imaplib.IMAP4.error):
                client._imap.xatom("ENABLE", "UIDONLY")
        response = client.select_folder(name, readonly=not writable)
    if b"UIDVALIDITY" not in response or b"UIDNOTSTICKY" in response:
        raise ImapCommandError(
            f"{host} gives the mail in “{name}” no lasting numbers. Choose another folder."
        )
    if uid_validity not in (None, response[b"UIDVALIDITY"]):
        raise UidValidityChangedError(
            f"{host} has renumbered the folder “{name}”. Fetch its mail again first."
        )
    is_empty = not response[b"EXISTS"]
    # Older servers omit UIDNEXT.
    uid_next = response.get(b"UIDNEXT") or (
        1 if is_empty else max(fetch_items(connection, "*", "UID"), default=0) + 1
    )
    # Without PERMANENTFLAGS, every flag can be set (RFC 3501, section 6.3.1).
    permanent_flags = [flag.lower() for flag in response.get(b"PERMANENTFLAGS", [rb"\Deleted"])]
    return FolderStatus(
        response[b"UIDVALIDITY"], uid_next, response[b"EXISTS"], rb"\deleted" in permanent_flags
    )


def _decode_name(encoded_name: bytes | str) -> tuple[str, bool]:
    """Return the decoded name, and whether `encoded_name` round-trips through modified UTF-7."""
    from imapclient import imap_utf7

    if isinstance(encoded_name, str):  # A name that is all digits.
        return encoded_name, True
    with suppress(UnicodeError):
        name = imap_utf7.decode(encoded_name)
        if imap_utf7.encode(name) == encoded_name:
            return name, True
    return encoded_name.decode(errors="replace"), False
