"""The default selection of folders to fetch for a new account."""

from collections.abc import Collection

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.standard_names import (
    GMAIL_PARENT_NAMES,
    NAMES_BY_ROLE,
    is_gmail_all_mail,
    normalize_name,
)
from nbdesk.network.imap.account import INBOX, normalize_folder_name
from nbdesk.network.imap.server_folders import ImapFolder, find_junk_folder, find_sent_folder


def select_default_folders(folders: Collection[ImapFolder]) -> list[str]:
    """Return the names of `folders` except Trash, Drafts and views that duplicate other folders.

    All others are fetched because nbdesk learns from moves between them.
    """
    required_folders = (find_junk_folder(folders), find_sent_folder(folders))
    return [
        folder.name
        for folder in folders
        if folder in required_folders or is_gmail_all_mail(folder.name) or not _is_excluded(folder)
    ]


def _is_excluded(folder: ImapFolder) -> bool:
    levels = folder.name.split(folder.delimiter) if folder.delimiter else [folder.name]
    # Some servers put every folder under the Inbox.
    top_level_name = levels[1] if len(levels) > 1 and normalize_folder_name(levels[0]) == INBOX else levels[0]
    # Besides Spam, Sent and All Mail, Gmail's own folders are Important, Starred, Drafts and Trash.
    return (
        folder.is_all_mail
        or folder.is_skippable
        or top_level_name in GMAIL_PARENT_NAMES
        or normalize_name(top_level_name)
        in NAMES_BY_ROLE[FolderRole.TRASH] + NAMES_BY_ROLE[FolderRole.DRAFTS]
    )
