"""Planning moves: fetching the account and listing the copies to move, for the user to confirm."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbdesk.core.arrays import Ids, Mask
from nbdesk.core.enums import FolderRole, MovePurpose
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.mailboxes.folders.standard_names import is_gmail_all_mail
from nbdesk.network.imap.server_folders import (
    ImapFolder,
    find_archive_folder,
    list_folders,
    make_server_folder_name,
)
from nbdesk.records.moves import ServerCopy
from nbdesk.records.sources import Source
from nbdesk.services.accounts.account_registry import INBOX, get_folder_ids
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.fetching.account_fetch import AccountFetcher, FetchReport
from nbdesk.services.moves.move_execution import (
    MovePlan,
    connect_account,
    mask_eligible,
    mask_opposing_last_move,
)
from nbdesk.storage import imap_uids

_DESTINATION_ROLES = (FolderRole.INBOX, FolderRole.ARCHIVE, FolderRole.OTHER)


@dataclass(frozen=True)
class FolderMoveOptions:
    """The messages selected for a folder move, and its possible destinations by their server names."""

    default_plan: MovePlan
    """The plan that moves the messages to `archive_folder`."""
    source: Source
    destinations: Sequence[str]
    archive_folder: str
    """One of `destinations`, though it may not exist yet."""
    server_folders: Sequence[ImapFolder]
    absent_count: int
    """The number of selected messages that are not in this account."""

    def create_plan(self, destination: str) -> MovePlan:
        """Return the plan that moves the messages to `destination`, except those already in it."""
        destination_id = get_folder_ids(self.source).get(destination)
        return replace(
            self.default_plan,
            destination=destination,
            copies=[copy for copy in self.default_plan.copies if copy.folder_id != destination_id],
        )

    def resolve_folder_name(self, typed_name: str) -> str:
        """Return the server name for `typed_name`: an existing folder, ignoring case, or else a new one.

        Raise `UserError` if the name is invalid, or belongs to a folder that is not in `destinations`.
        """
        name = make_server_folder_name(self.server_folders, typed_name)
        existing_names = {folder.name.casefold(): folder.name for folder in self.server_folders}
        # A built-in folder, such as Proton Bridge's Archive, is outside the root that new folders go under.
        name = existing_names.get(name.casefold()) or existing_names.get(typed_name.strip().casefold(), name)
        if not name.isprintable() or "*" in name or "%" in name:
            raise UserError("A folder's name cannot hold *, % or control characters.")
        if name not in self.destinations and any(
            folder.name == name and folder.is_selectable for folder in self.server_folders
        ):
            raise UserError(f"Mail cannot be filed in “{name}”. Choose another name.")
        return name


def require_junk_folder(source: Source, *, must_be_fetched: bool) -> str:
    """Return the server name of the Junk folder of `source`.

    Raise `UserError` if there is none, or if `must_be_fetched` and it is not fetched.
    """
    settings = source.imap
    if settings.junk is None:
        raise UserError(f"{source.name} has no Junk folder. Choose one in Source > Account settings.")
    if must_be_fetched and settings.junk not in settings.folders:
        raise UserError(f"“{settings.junk}” is not fetched. Tick it in Source > Account settings.")
    return settings.junk


def plan_move_by_label(
    library: Library,
    source_id: int,
    purpose: MovePurpose,
    credential_store: CredentialStore,
    progress: Progress,
) -> MovePlan:
    """Fetch `source_id`, and plan to move its spam to Junk or, if `purpose` is RESCUE, its ham from Junk."""
    is_rescue = purpose == MovePurpose.RESCUE
    with connect_account(library, source_id, credential_store, progress, progress.check_cancelled) as (
        source,
        server,
        interrupted_move,
    ):
        junk_folder, folder_ids_by_name = (
            require_junk_folder(source, must_be_fetched=is_rescue),
            get_folder_ids(source),
        )
        AccountFetcher(library, source, server, progress, report := FetchReport()).fetch_messages()
    origin_ids = [
        folder_ids_by_name[name]
        for name in source.imap.folders
        if (name == junk_folder) == is_rescue and name not in report.folder_errors
    ]
    snapshot = library.refresh_snapshot()
    copies, excluded_count = _find_movable_copies(
        library, snapshot, source, origin_ids, mask_eligible(snapshot, purpose), purpose
    )
    return MovePlan(
        source_id, purpose, INBOX if is_rescue else junk_folder, copies, interrupted_move, excluded_count
    )


def plan_folder_move(
    library: Library, source_id: int, message_ids: Ids, credential_store: CredentialStore, progress: Progress
) -> FolderMoveOptions:
    """Fetch `source_id`, and return the options for moving `message_ids` to another of its folders."""
    with connect_account(library, source_id, credential_store, progress, progress.check_cancelled) as (
        source,
        server,
        interrupted_move,
    ):
        AccountFetcher(library, source, server, progress, report := FetchReport()).fetch_messages()
        server_folders = list_folders(server)
    snapshot, folder_ids_by_name = library.refresh_snapshot(), get_folder_ids(source)
    fetched_names = [name for name in source.imap.folders if name not in report.folder_errors]
    is_selected = snapshot.message_rows.mask_ids(message_ids)
    copies, excluded_count = _find_movable_copies(
        library,
        snapshot,
        source,
        [folder_ids_by_name[name] for name in fetched_names],
        is_selected,
        MovePurpose.FOLDER_MOVE,
    )
    # A message in several folders, as at Gmail, is moved from only one of them, preferably the Inbox.
    origin_ids_by_message = {
        copy.message_id: copy.folder_id
        for copy in sorted(copies, key=lambda copy: copy.folder_id == folder_ids_by_name.get(INBOX))
    }
    copies = [copy for copy in copies if copy.folder_id == origin_ids_by_message[copy.message_id]]
    archive_name = (
        archive_folder.name
        if (archive_folder := find_archive_folder(server_folders))
        else make_server_folder_name(server_folders, "Archive")
    )
    virtual_names = {folder.name for folder in server_folders if folder.is_all_mail or folder.is_skippable}
    destination_names = [
        name
        for name in fetched_names
        if snapshot.message_folders.folders[folder_ids_by_name[name]].role in _DESTINATION_ROLES
        and name not in virtual_names
    ]
    default_plan = MovePlan(
        source_id, MovePurpose.FOLDER_MOVE, archive_name, copies, interrupted_move, excluded_count
    )
    absent_count = max(int(np.sum(is_selected)) - len(origin_ids_by_message) - excluded_count, 0)
    return FolderMoveOptions(
        default_plan,
        source,
        list(dict.fromkeys([archive_name, *destination_names])),
        archive_name,
        server_folders,
        absent_count,
    )


def _find_movable_copies(
    library: Library,
    snapshot: Snapshot,
    source: Source,
    origin_ids: Sequence[int],
    is_eligible: Mask,
    purpose: MovePurpose,
) -> tuple[list[ServerCopy], int]:
    """Return the movable copies in `origin_ids`, and the count excluded by the user's last external move."""
    is_opposed = mask_opposing_last_move(snapshot, purpose)
    with library.read() as connection:
        movable_copies, excluded_copies = (
            _drop_all_mail_duplicates(
                source, imap_uids.find_copies(connection, origin_ids, snapshot.ids[is_eligible & mask])
            )
            for mask in (~is_opposed, is_opposed)
        )
    return movable_copies, len(excluded_copies)


def _drop_all_mail_duplicates(source: Source, copies: list[ServerCopy]) -> list[ServerCopy]:
    """Return `copies` without those in Gmail's All Mail whose message also has a copy in another folder."""
    all_mail_ids = {
        folder_id for name, folder_id in get_folder_ids(source).items() if is_gmail_all_mail(name)
    }
    labelled_ids = {copy.message_id for copy in copies if copy.folder_id not in all_mail_ids}
    return [
        copy for copy in copies if copy.folder_id not in all_mail_ids or copy.message_id not in labelled_ids
    ]
