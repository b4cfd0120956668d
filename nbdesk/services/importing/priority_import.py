"""Selection of the messages that a large import stores first, so that training can start before it ends."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from os.path import basename

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.file_walk import MailFile
from nbdesk.mailboxes.folders.folder_paths import join_folder
from nbdesk.mailboxes.folders.role_inference import get_role_by_name
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.readers.dispatch import ColumnMapping, read_mail_file
from nbdesk.services.importing.date_orders import DateOrders

MIN_IMPORT_BYTES = 64 << 20
"""The size above which an import is reordered. A smaller one takes only a few seconds."""
PRIORITY_MESSAGE_COUNTS = {FolderRole.JUNK: 1000, FolderRole.SENT: 500, FolderRole.INBOX: 2000}
"""The maximum number of priority messages for each folder role, in import order."""


def group_files_by_role(files: Sequence[MailFile]) -> dict[FolderRole, list[MailFile]]:
    """Group `files` by the priority role that their names suggest. A wrong role only changes the order."""
    infer_role = cache(lambda folder: get_role_by_name(folder.rpartition("/")[2]))
    role_files: dict[FolderRole, list[MailFile]] = {role: [] for role in PRIORITY_MESSAGE_COUNTS}
    for file in files:
        name = basename(file.path)  # noqa: PTH119 (a Maildir has too many files for pathlib)
        name_role = FolderRole.NONE if name[0].isdigit() else infer_role(join_folder("", name))
        role = infer_role(file.folder) if name_role == FolderRole.NONE else name_role
        if role in role_files:
            role_files[role].append(file)
    return role_files


def iter_priority_messages(
    role_files: Mapping[FolderRole, Sequence[MailFile]],
    columns: Mapping[str, ColumnMapping],
    date_orders: DateOrders,
) -> Iterator[RawMessage]:
    """Yield the first `PRIORITY_MESSAGE_COUNTS[role]` messages of each role in `role_files`."""
    for role, files in role_files.items():
        items = (
            item
            for file in files
            for item in read_mail_file(
                file, columns.get(file.path), date_order=date_orders.find_order(file.path)
            )
        )
        yield from islice(
            (item for item in items if isinstance(item, RawMessage)), PRIORITY_MESSAGE_COUNTS[role]
        )
