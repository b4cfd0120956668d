"""The account, display path and role of each folder of a library."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.role_inference import get_role_by_name, infer_mailbox_paths, infer_roles
from nbdesk.records.sources import Source

_ROLE_ORDER = (
    *(FolderRole.INBOX, FolderRole.SENT, FolderRole.DRAFTS, FolderRole.ARCHIVE),
    *(FolderRole.OTHER, FolderRole.NONE, FolderRole.JUNK, FolderRole.TRASH),
)


class MailboxFolder(NamedTuple):
    """A folder as a mail client displays it."""

    account: str
    """Empty unless the folder's source contains several accounts."""
    path: str
    """The name in the mail client, with "/" between levels."""
    role: FolderRole

    @property
    def sort_key(self) -> tuple[str, int, str]:
        """The key that orders folders as mail clients list them."""
        return self.account, _ROLE_ORDER.index(self.role), self.path.casefold()


@lru_cache(maxsize=256)
def _infer_folders(names: tuple[str, ...], has_inbox: bool) -> list[MailboxFolder]:
    roles, paths = infer_roles(names, has_inbox=has_inbox), infer_mailbox_paths(names)
    return [MailboxFolder(*paths[name], roles[name]) for name in names]


def preview_folders(names: Collection[str]) -> dict[str, MailboxFolder]:
    """Return the folders by name that importing `names` as one source would give."""
    return dict(zip(names, _infer_folders(tuple(names), False), strict=True))


def _build_source_folders(source: Source, has_inbox: bool) -> dict[int, MailboxFolder]:
    """Return the folders of `source` by id. `has_inbox` says that its mailbox is known to have an Inbox."""
    role_overrides = dict(source.role_overrides)
    has_inbox |= FolderRole.INBOX in role_overrides.values()
    for folder_id, name in source.folders.items() if source.is_account else ():
        if name == f"{source.name}/{source.imap.junk}":
            role_overrides.setdefault(folder_id, FolderRole.JUNK)
    inferred_folders = zip(
        source.folders, _infer_folders(tuple(source.folders.values()), has_inbox), strict=True
    )
    return {
        folder_id: folder._replace(role=role_overrides.get(folder_id, folder.role))
        for folder_id, folder in inferred_folders
    }


def build_mailbox_folders(sources: Sequence[Source]) -> Mapping[int, MailboxFolder]:
    """Return the folders of `sources` by id.

    An Inbox and a Junk that were imported separately from the same directory count as one mailbox.
    """
    folders_by_source = {source.id: _build_source_folders(source, source.is_account) for source in sources}
    inbox_directories = {
        PurePath(source.path).parent
        for source in sources
        if any(folder.role == FolderRole.INBOX for folder in folders_by_source[source.id].values())
    }
    for source in sources:
        is_named_for_role = get_role_by_name(min(source.folders.values(), default="").partition("/")[0])
        if PurePath(source.path).parent in inbox_directories and is_named_for_role != FolderRole.NONE:
            folders_by_source[source.id] = _build_source_folders(source, True)
    return {
        folder_id: folder for folders in folders_by_source.values() for folder_id, folder in folders.items()
    }
