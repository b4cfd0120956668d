"""IMAP accounts as sources: lookup, locking, settings and the mapping of folder names."""

from collections.abc import Iterator
from contextlib import contextmanager

from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.network.auth import keyring_store
from nbdesk.network.imap.account import INBOX as INBOX
from nbdesk.network.imap.account import Account
from nbdesk.records.source_settings import AccountSettings
from nbdesk.records.sources import Source
from nbdesk.storage import imap_uids, locks, sources


def get_library_folder_name(source: Source, server_folder_name: str) -> str:
    """Return the library's name for `server_folder_name`, which is prefixed with the name of `source`."""
    return f"{source.name}/{server_folder_name}"


def get_server_folder_name(source: Source, folder_id: int) -> str:
    """Return the server's name for the folder `folder_id` of `source`."""
    return source.folders[folder_id].removeprefix(f"{source.name}/")


def get_folder_ids(source: Source) -> dict[str, int]:
    """Return the folder ids of `source`, by the folder's name on the server."""
    return {get_server_folder_name(source, folder_id): folder_id for folder_id in source.folders}


def find_source(library: Library, source_id: int) -> Source | None:
    """Refresh the snapshot and return the source `source_id`, or None if it was removed."""
    return next(
        (source for source in library.refresh_snapshot().contents.sources if source.id == source_id), None
    )


def _build_account_url(account: Account) -> str:
    return f"imap://{account.user}@{account.host.lower()}:{account.port}"


def find_account_source(library: Library, account: Account) -> Source | None:
    """Return the source with the user, host and port of `account`, or None."""
    return next(
        (
            source
            for source in library.refresh_snapshot().contents.sources
            if source.path == _build_account_url(account)
        ),
        None,
    )


@contextmanager
def lock_source(library: Library, source_id: int, progress: Progress) -> Iterator[Source]:
    """Wait for the lock of `source_id`, and yield the current source. Raise `UserError` if it was removed."""
    with locks.lock_source(library.path, source_id, progress.check_cancelled):
        if (source := find_source(library, source_id)) is None:
            raise UserError("That source has been removed from the library.")
        yield source


def save_account(
    library: Library, account_settings: AccountSettings, existing_source: Source | None = None
) -> Source:
    """Add an account, or update `existing_source`, and return its source. No mail is fetched."""
    account = account_settings.account
    name = account.user if "@" in account.user else f"{account.user}@{account.host}"
    with library.write_and_refresh() as connection:
        source_id = (
            existing_source.id
            if existing_source
            else sources.ensure_source(connection, _build_account_url(account), name)
        )
        source = next(source for source in sources.list_sources(connection) if source.id == source_id)
        sources.update_settings(connection, source_id, imap=account_settings)
        for folder in account_settings.folders:
            sources.ensure_folder(connection, source_id, get_library_folder_name(source, folder))
        imap_uids.request_full_comparison(connection, list(source.folders))
    if existing_source and (previous_account := existing_source.imap.account).port != account.port:
        keyring_store.delete_password(previous_account)
    return find_source(library, source_id) or source
