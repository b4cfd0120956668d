"""Tracking of an account's folders as they are created, renamed and deleted on the server."""

import logging
from contextlib import suppress
from dataclasses import replace

from nbdesk.library.library import Library
from nbdesk.network.imap.connection import ImapCommandError, ImapConnection
from nbdesk.network.imap.default_folders import select_default_folders
from nbdesk.network.imap.server_folders import create_folder, find_junk_folder, list_folders, open_folder
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.account_registry import get_folder_ids, get_library_folder_name
from nbdesk.storage import imap_uids, sources

logger = logging.getLogger(__name__)


def sync_folder_list(library: Library, source: Source, imap_connection: ImapConnection) -> Source:
    """Update `source` to match the server's folder list, and return the updated source.

    New folders are synced if the default selection includes them, since the user may move mail there.
    """
    folders = [folder for folder in list_folders(imap_connection) if folder.is_selectable]
    names = [folder.name for folder in folders]
    account_settings, ids_by_name = source.imap, get_folder_ids(source)
    missing_names = [
        name for name in account_settings.folders if name not in names and name != account_registry.INBOX
    ]
    if not names or (names == list(source.settings.listed) and not missing_names):
        return source
    new_folders = [
        folder
        for folder in folders
        if folder.name not in (*(source.settings.listed or names), *account_settings.folders)
    ]
    default_names = select_default_folders(folders)
    renames = _detect_renames(
        library,
        imap_connection,
        {name: ids_by_name[name] for name in missing_names},
        [folder.name for folder in new_folders if folder.name not in ids_by_name],
    )
    synced_names = [
        renames.get(name, name)
        for name in account_settings.folders
        if name not in missing_names or name in renames
    ]
    synced_names += [
        folder.name
        for folder in new_folders
        if folder.name not in synced_names and folder.name in default_names
    ]
    junk_name = renames.get(account_settings.junk or "", account_settings.junk)
    if junk_name not in names and (account_settings.junk or new_folders):
        junk_folder = find_junk_folder(folders if account_settings.junk else new_folders)
        junk_name = junk_folder.name if junk_folder else None
    with library.write_and_refresh() as connection:
        for name in missing_names:
            # Two UIDVALIDITY values can match by coincidence, so a renamed folder's messages are identified
            # again by their content.
            imap_uids.set_uid_validity(connection, ids_by_name[name], 0, 1)
            if name in renames:
                sources.rename_folder(
                    connection, ids_by_name[name], get_library_folder_name(source, renames[name])
                )
            else:
                imap_uids.delete_copies_without_uid(connection, ids_by_name[name])
        for name in synced_names:
            sources.ensure_folder(connection, source.id, get_library_folder_name(source, name))
        sources.update_settings(
            connection,
            source.id,
            imap=replace(account_settings, folders=synced_names, junk=junk_name),
            listed=names,
        )
    logger.info(
        "Folder list updated: source_id=%s new=%s missing=%s renamed=%s",
        source.id,
        len(new_folders),
        len(missing_names),
        len(renames),
    )
    return account_registry.find_source(library, source.id) or source


def ensure_synced_folder(
    library: Library, source: Source, imap_connection: ImapConnection, name: str
) -> Source:
    """Create the folder `name` if necessary, and sync it from now on. Return the updated source."""
    if name not in [folder.name for folder in list_folders(imap_connection) if folder.is_selectable]:
        create_folder(imap_connection, name)
    if name not in source.imap.folders:
        with library.write_and_refresh() as connection:
            sources.ensure_folder(connection, source.id, get_library_folder_name(source, name))
            account_settings = replace(source.imap, folders=[*source.imap.folders, name])
            sources.update_settings(connection, source.id, imap=account_settings)
    return account_registry.find_source(library, source.id) or source


def _detect_renames(
    library: Library, imap_connection: ImapConnection, missing_ids: dict[str, int], new_names: list[str]
) -> dict[str, str]:
    """Map each name in `missing_ids` to the one in `new_names` with the same UIDVALIDITY, if unambiguous."""
    with library.read() as connection:
        cursors = {
            name: imap_uids.read_cursor(connection, folder_id) for name, folder_id in missing_ids.items()
        }
    previous_folders = [(cursor.uid_validity, name) for name, cursor in cursors.items() if cursor]
    current_folders = []
    for name in new_names if previous_folders else ():
        with suppress(ImapCommandError):
            current_folders.append((open_folder(imap_connection, name).uid_validity, name))
    pairs = [
        (previous_name, current_name)
        for previous_validity, previous_name in previous_folders
        for current_validity, current_name in current_folders
        if previous_validity == current_validity
    ]
    names = [name for pair in pairs for name in pair]
    return {
        previous_name: current_name
        for previous_name, current_name in pairs
        if names.count(previous_name) == names.count(current_name) == 1
    }
