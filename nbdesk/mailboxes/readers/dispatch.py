"""Format detection by content, and dispatch of a file to the reader for its format."""

import io
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from typing import IO

from nbdesk.mail.limits import ExpansionLimitError
from nbdesk.mail.mime.envelope import DELIVERY_HEADER_PREFIXES
from nbdesk.mailboxes.file_walk import MailFile, create_read_error_issue
from nbdesk.mailboxes.folders.folder_paths import join_folder
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.mailboxes.readers import archive, eml, emlx, mbox, non_mail_files, proton, unsupported
from nbdesk.mailboxes.readers.file_entry import HEAD_BYTES, FileEntry, ItemIterator, ReadContext
from nbdesk.mailboxes.readers.outlook import msg_reader, olm, pst
from nbdesk.mailboxes.readers.tables import table_reader
from nbdesk.mailboxes.readers.tables.table_options import ColumnMapping as ColumnMapping
from nbdesk.mailboxes.readers.tables.table_options import DateOrder
from nbdesk.mailboxes.readers.tables.table_reader import TablePreview as TablePreview
from nbdesk.mailboxes.readers.thunderbird.summary_file import find_maildir_entry
from nbdesk.mailboxes.sidecar_files import SidecarReader, open_nonblocking, read_disk_file

logger = logging.getLogger(__name__)


Reader = Callable[[FileEntry], ItemIterator]

# (predicate, reader) pairs. The first predicate that matches selects the reader.
READERS: list[tuple[Callable[[FileEntry], bool], Reader]] = [
    (archive.is_compressed, archive.read_compressed),
    (archive.is_zip, archive.read_zip),
    (archive.is_tar, archive.read_tar),
    (pst.is_pst, pst.read_pst),
    (msg_reader.is_msg, msg_reader.read_msg),
    (unsupported.is_unsupported, unsupported.report_unsupported),
    (olm.is_olm_item, olm.read_olm_item),
    (emlx.is_emlx, emlx.read_emlx),
    (mbox.is_mbox, mbox.read_mbox),
    (table_reader.is_table_with_suffix, table_reader.read_table),
    (eml.has_headers, eml.read_message),
    (table_reader.is_table, table_reader.read_table),
]

_MESSAGE_PREFIXES = (*DELIVERY_HEADER_PREFIXES, b"Subject: ")


def _select_reader(entry: FileEntry) -> Reader:
    return next(
        (reader for matches_format, reader in READERS if matches_format(entry)), eml.read_unrecognized
    )


def _resolve_folder(folder: str, virtual_path: str, read_sidecar: SidecarReader) -> str:
    """Return `folder`, extended by the subfolder that Proton's sidecar files give for `virtual_path`."""
    if not (subfolder := proton.find_subfolder(virtual_path, read_sidecar)):
        return folder
    *directories, name = virtual_path.split("/")
    # For an individually selected file, `folder` is the file's name. Use its directory instead, so that such
    # files share their folders.
    return f"{join_folder('', directories[-1]) if directories and folder == name else folder}/{subfolder}"


def _read_entry(entry: FileEntry) -> ItemIterator:
    """Yield at least one item for `entry`. Only the expansion limit of an enclosing archive raises."""
    if reason := non_mail_files.get_skip_reason(entry.virtual_path):
        yield entry.create_skip_issue(reason)
        return
    is_empty = True
    try:
        if (folder := _resolve_folder(entry.folder, entry.virtual_path, entry.read_sidecar)) != entry.folder:
            entry = replace(entry, folder=folder)
        for item in _select_reader(entry)(entry):
            is_empty = False
            yield item
    except Exception as error:  # Isolate the failure. The issue distinguishes corruption from a bug.
        if isinstance(error, ExpansionLimitError) and entry.archive_depth:
            raise
        yield entry.create_failure_issue(error)
    else:
        if is_empty:
            yield entry.create_skip_issue("It holds no messages.")


def _read_small_file(file: MailFile) -> bytes | None:
    """Return the content of `file` in three system calls, or None if it is large or its size changed."""
    if file.size >= 4 * HEAD_BYTES:
        return None
    descriptor = open_nonblocking(file.path)
    try:
        content = os.read(descriptor, file.size + 1)
    finally:
        os.close(descriptor)
    return content if len(content) == file.size else None


def _open_stream(file: MailFile, content: bytes | None) -> IO[bytes]:
    if content is not None:
        return io.BytesIO(content)
    return open(file.path, "rb", opener=open_nonblocking)


def _create_entry(file: MailFile, context: ReadContext) -> FileEntry:
    head = context.disk_file.read(HEAD_BYTES) or b""
    return FileEntry(context, file.path.replace(os.sep, "/"), file.folder, head, context.disk_file.read)


def read_mail_file(
    file: MailFile,
    columns: ColumnMapping | None = None,
    start_offset: int = 0,
    *,
    count_only: bool = False,
    date_order: DateOrder | None = None,
) -> ItemIterator:
    """Yield the messages and issues in `file`: at least one item, and no exception for invalid input.

    `columns` overrides column detection for a table, and `date_order` resolves its ambiguous dates.
    `start_offset` resumes a plain mbox at an earlier `RawMessage.offset`.
    With `count_only`, a message's `raw` may be empty.
    """
    items = _read_items(file, columns, start_offset, count_only, date_order)
    if not (summary_entry := find_maildir_entry(file.path)):
        yield from items
    elif summary_entry.is_deleted:
        yield ImportIssue(file.path, "", mbox.THUNDERBIRD_DELETED_REASON, is_failure=False)
    else:
        for item in items:
            yield replace(item, is_read=summary_entry.is_read) if isinstance(item, RawMessage) else item


def _read_items(
    file: MailFile,
    columns: ColumnMapping | None,
    start_offset: int,
    count_only: bool,
    date_order: DateOrder | None,
) -> ItemIterator:
    try:
        content = _read_small_file(file)
        # Fast path for the most common case: a small file with one message.
        is_message = content and content.startswith(_MESSAGE_PREFIXES) and not file.path.endswith(".mbox")
        virtual_path = file.path.replace(os.sep, "/")
        if content and is_message and not non_mail_files.get_skip_reason(virtual_path):
            yield RawMessage(
                file.path, _resolve_folder(file.folder, virtual_path, read_disk_file), content, "", 0
            )
            return
        with _open_stream(file, content) as stream:
            context = ReadContext(
                file.path, stream, _read_entry, columns, start_offset, count_only, date_order
            )
            yield from _read_entry(_create_entry(file, context))
    except OSError as error:
        logger.debug("Cannot read a mail file: errno=%s", error.errno)
        yield create_read_error_issue(file.path, error)


def preview_table(file: MailFile) -> TablePreview | None:
    """Return the first rows and the detected columns of `file`, or None if it is not a table."""
    try:
        content = _read_small_file(file)
        if content and content.startswith(_MESSAGE_PREFIXES):
            return None
        with _open_stream(file, content) as stream:
            entry = _create_entry(file, ReadContext(file.path, stream, _read_entry))
            is_table = (
                not non_mail_files.get_skip_reason(entry.virtual_path)
                and _select_reader(entry) is table_reader.read_table
            )
            return table_reader.create_preview(entry) if is_table else None
    except OSError:
        return None
