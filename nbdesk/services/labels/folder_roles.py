"""Changing a folder's role, as an undoable batch of the label log."""

from nbdesk.core.enums import FolderRole, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.services.labels.history import LabelChange, record_batch
from nbdesk.storage import label_log


def set_folder_role(library: Library, folder_id: int, role: FolderRole) -> LabelChange | None:
    """Give `folder_id` the `role`. Return None if it already has that role or does not exist."""
    folder = library.refresh_snapshot().message_folders.folders.get(folder_id)
    if folder is None or folder.role == role:
        return None
    return record_batch(
        library,
        LabelOrigin.PERSON,
        "role",
        lambda connection, batch_id: label_log.add_role(connection, batch_id, folder_id, role),
    )
