"""Editing user-defined ham categories, one for each of the keys 1 to 9, and their linked folders."""

from nbdesk.core.enums import LABELS_BY_NAME, FolderRole
from nbdesk.core.errors import UserError
from nbdesk.core.text import sanitize_line
from nbdesk.library.contents import LibraryContents
from nbdesk.library.library import Library
from nbdesk.storage import label_log, sources
from nbdesk.storage.database import Connection

MAX_CATEGORY_COUNT = 9
MAX_NAME_LENGTH = 30
_LINKABLE_ROLES = (FolderRole.OTHER, FolderRole.ARCHIVE, FolderRole.NONE)


def _validate_name(library: Library, input_name: str, renamed_id: int | None = None) -> str:
    """Return `input_name` normalized. Raise `UserError` if its length is invalid or it is in use.

    The current name of the category `renamed_id` does not count as in use.
    """
    name = " ".join(sanitize_line(input_name).split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UserError(f"Give the category a name of 1 to {MAX_NAME_LENGTH} characters.")
    other_names = [
        other_name
        for category_id, other_name in library.refresh_snapshot().contents.categories.items()
        if category_id != renamed_id
    ]
    if name.casefold() in (other_name.casefold() for other_name in (*LABELS_BY_NAME, *other_names)):
        raise UserError(f"“{name}” is already the name of a label. Choose another.")
    return name


def add_category(library: Library, input_name: str, folder_id: int | None = None) -> int:
    """Create a category and return its id. A blank `input_name` defaults to the name of `folder_id`."""
    if not input_name.strip() and (
        folder := library.refresh_snapshot().message_folders.folders.get(folder_id or 0)
    ):
        input_name = folder.path.rpartition("/")[2][:MAX_NAME_LENGTH]
    name = _validate_name(library, input_name)
    if len(library.snapshot.contents.categories) >= MAX_CATEGORY_COUNT:
        raise UserError(
            f"There is room for {MAX_CATEGORY_COUNT} categories, one for each number key. Remove one first."
        )
    with library.write_and_refresh() as connection:
        category_id = label_log.add_category(connection, name)
        _write_folder_link(connection, library.snapshot.contents, category_id, folder_id)
    return category_id


def list_linkable_folders(contents: LibraryContents, category_id: int | None = None) -> list[int]:
    """Return the ids of the folders that `category_id`, or a new category, can link to, in sidebar order."""
    folders = contents.message_folders.folders
    linked_ids = [
        folder_id for other_id, folder_id in contents.category_folders.items() if other_id != category_id
    ]
    return [
        folder_id
        for source in contents.sources
        for folder_id in sorted(source.folders, key=lambda id_: folders[id_].sort_key)
        if folders[folder_id].role in _LINKABLE_ROLES and folder_id not in linked_ids
    ]


def link_folder(library: Library, category_id: int, folder_id: int | None) -> None:
    """Link `category_id` to `folder_id`, or unlink it given None. A change turns its routing off."""
    contents = library.refresh_snapshot().contents
    if folder_id != contents.category_folders.get(category_id):
        with library.write_and_refresh() as connection:
            _write_folder_link(connection, contents, category_id, folder_id)


def _write_folder_link(
    connection: Connection, contents: LibraryContents, category_id: int, folder_id: int | None
) -> None:
    if folder_id is not None and folder_id not in list_linkable_folders(contents, category_id):
        raise UserError("Choose a folder that you file mail in, and that no other category has.")
    label_log.update_category(connection, category_id, folder_id=folder_id)
    _write_routing(connection, category_id, None)


def set_routing(library: Library, category_id: int, is_enabled: bool) -> None:
    """Turn on or off the routing of new mail in `category_id` to its folder, which must be an IMAP one."""
    account = library.refresh_snapshot().contents.find_category_account(category_id)
    if is_enabled and account is None:
        raise UserError("New mail can be filed only in a folder of a mail account.")
    with library.write_and_refresh() as connection:
        _write_routing(connection, category_id, account.id if account and is_enabled else None)


def _write_routing(connection: Connection, category_id: int, source_id: int | None) -> None:
    """Enable routing of `category_id` in `source_id`, if given, and disable it in every other source."""
    for source in sources.list_sources(connection):
        previous_ids = set(source.settings.filed_categories)
        current_ids = previous_ids | {category_id} if source.id == source_id else previous_ids - {category_id}
        if current_ids != previous_ids:
            sources.update_settings(connection, source.id, filed_categories=sorted(current_ids))


def rename_category(library: Library, category_id: int, input_name: str) -> None:
    """Rename `category_id` to `input_name`. Raise `UserError` if that name is invalid or in use."""
    name = _validate_name(library, input_name, category_id)
    with library.write_and_refresh() as connection:
        label_log.update_category(connection, category_id, name=name)


def remove_category(library: Library, category_id: int) -> None:
    """Remove `category_id`. Its messages are plain ham until a category of the same name is added."""
    with library.write_and_refresh() as connection:
        label_log.update_category(connection, category_id, removed=True)
