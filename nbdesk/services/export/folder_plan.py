"""Assignment of messages to folders for an export that preserves folders."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import FIRST_CATEGORY_ID, FolderRole, Label
from nbdesk.library.contents import LibraryContents
from nbdesk.mailboxes.folders.folder_paths import join_folder
from nbdesk.mailboxes.folders.role_inference import get_role_by_name
from nbdesk.mailboxes.writers.folder_layout import ExportFolder, ExportMailbox

DELETED_FOLDER_NAME = "Deleted at source"
"""A subfolder of Trash, so that importing the export does not treat its messages as ham."""
_UNSORTED_ROLES = (FolderRole.SENT, FolderRole.DRAFTS, FolderRole.TRASH)


@dataclass(frozen=True)
class FolderExportPlan:
    """The folders of an export and their contents."""

    folders: dict[ExportFolder, Int64s]
    """The ids of the messages in each folder, empty ones included."""
    moved_count: int
    """The number of messages that sorting moves out of a folder."""
    deleted_count: int
    """The number of messages that were deleted from all of their folders."""


def _iter_export_folders(contents: LibraryContents) -> Iterator[tuple[int, ExportFolder]]:
    """Yield (folder id, export folder) for each folder, in the mailbox of its account or source."""
    name_counts: Counter[tuple[PurePath, str]] = Counter()
    for source in contents.sources:
        source_folders = {
            folder_id: contents.message_folders.folders[folder_id] for folder_id in source.folders
        }
        name, parent = join_folder("", source.name), PurePath(source.path).parent
        key: object = source.id
        has_roles = any(folder.role != FolderRole.NONE for folder in source_folders.values())
        if has_roles and not source.is_account and get_role_by_name(name) != FolderRole.NONE:
            # Sibling Inbox and Junk files that were imported separately form one mailbox. Two Inboxes form
            # two.
            name_counts[parent, name] += 1
            name, key = parent.name, (parent, name_counts[parent, name])
        for folder_id, (account, path, role) in source_folders.items():
            yield (
                folder_id,
                ExportFolder(ExportMailbox(account or name, (key, account)), tuple(path.split("/")), role),
            )


class _DestinationResolver:
    """Resolves the export folder of a message from its source folder and its label."""

    def __init__(self, contents: LibraryContents) -> None:
        self._contents = contents
        self.folders = dict(_iter_export_folders(contents))
        self._folders_by_role: dict[tuple[ExportMailbox, FolderRole], ExportFolder] = {}
        self._folders_by_path: dict[tuple[ExportMailbox, tuple[str, ...]], ExportFolder] = {}
        for folder in sorted(self.folders.values(), key=lambda folder: len(folder.levels)):
            self._folders_by_role.setdefault((folder.mailbox, folder.role), folder)
            self._folders_by_path.setdefault((folder.mailbox, folder.levels), folder)

    def _get_role_folder(self, mailbox: ExportMailbox, role: FolderRole) -> ExportFolder:
        """Return the shallowest folder of `mailbox` with `role`, or a new one named after the role."""
        return self._folders_by_role.get((mailbox, role)) or ExportFolder(mailbox, (role.text.title(),), role)

    def resolve_deleted(self, folder: ExportFolder) -> ExportFolder:
        """Return the destination of a message that was deleted from `folder`."""
        trash = self._get_role_folder(folder.mailbox, FolderRole.TRASH)
        return trash._replace(levels=(*trash.levels, DELETED_FOLDER_NAME))

    def resolve_labelled(self, folder: ExportFolder, label: int) -> ExportFolder:
        """Return the destination of a message in `folder` with `label`.

        It is always in the same mailbox, even if the label's category is linked to a folder of another.
        """
        mailbox = folder.mailbox
        if label == Label.NONE or folder.role in _UNSORTED_ROLES:
            return folder
        if label >= FIRST_CATEGORY_ID:
            levels = self._get_category_levels(label)
            return self._folders_by_path.get((mailbox, levels)) or ExportFolder(
                mailbox, levels, FolderRole.OTHER
            )
        if (label == Label.SPAM) == (folder.role == FolderRole.JUNK):
            return folder
        return self._get_role_folder(mailbox, FolderRole.JUNK if label == Label.SPAM else FolderRole.INBOX)

    def _get_category_levels(self, category_id: int) -> tuple[str, ...]:
        """Return the path components of the folder for `category_id`."""
        if linked_folder := self.folders.get(self._contents.category_folders.get(category_id, 0)):
            return linked_folder.levels
        name = self._contents.categories[category_id]
        # A category holds ham, which must not be written to a folder that mail clients purge.
        return (
            f"{name} (category)" if get_role_by_name(name) in (FolderRole.JUNK, FolderRole.TRASH) else name,
        )


def plan_folders(contents: LibraryContents, ids: Int64s, *, sort: bool) -> FolderExportPlan:
    """Assign the messages `ids` to export folders. If `sort`, labels determine the folders.

    Only a label moves a message. A prediction that was not accepted does not.
    """
    message_rows, resolver = contents.message_rows, _DestinationResolver(contents)
    message_ids, folder_ids, is_deleted = (
        message_rows.locations.message_ids,
        message_rows.locations.folder_ids,
        message_rows.locations.is_deleted,
    )
    rows = np.searchsorted(message_rows.ids, message_ids)
    is_selected, is_present = (
        message_rows.mask_ids(ids),
        message_rows.mask_present_in_folders(resolver.folders),
    )
    labels = contents.labels.label[rows] if sort else np.full(len(rows), Label.NONE)
    # Locations with the same folder, label and deletion state share a destination, so they are grouped.
    location_indices = np.flatnonzero(is_selected[rows] & (~is_deleted | ~is_present[rows]))
    group_keys = np.stack([folder_ids, labels, is_deleted])
    location_indices = location_indices[np.lexsort(group_keys[:, location_indices])]
    group_starts = np.flatnonzero(np.diff(group_keys[:, location_indices]).any(axis=0)) + 1
    id_chunks = {folder: [message_ids[:0]] for folder in resolver.folders.values()}
    is_moved = np.zeros(len(message_rows.ids), np.bool_)
    for group in filter(len, np.split(location_indices, group_starts)):
        folder_id, label, is_group_deleted = group_keys[:, group[0]].tolist()
        folder = resolver.folders[folder_id]
        destination = (
            resolver.resolve_deleted(folder) if is_group_deleted else resolver.resolve_labelled(folder, label)
        )
        is_moved[rows[group]] |= not is_group_deleted and destination != folder
        id_chunks.setdefault(destination, []).append(message_ids[group])
    folders = {folder: np.unique(np.concatenate(chunks)) for folder, chunks in id_chunks.items()}
    return FolderExportPlan(folders, int(is_moved.sum()), int((is_selected & ~is_present).sum()))
