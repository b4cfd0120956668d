"""Export of messages, message tables, attachments and library backups."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Label
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.maintenance.raw_batches import iter_parsed_batches, iter_raw_batches
from nbdesk.library.parser_pool.parse_job import ParseOptions
from nbdesk.library.parser_pool.pool import ParserPool
from nbdesk.library.snapshot import Snapshot
from nbdesk.mail.parser import extract_attachment
from nbdesk.mailboxes import read_status
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.message_flags import read_flags
from nbdesk.mailboxes.writers.folder_writer import write_folders
from nbdesk.mailboxes.writers.mailbox_writers import (
    ExportMessage,
    write_atomically,
    write_mailbox,
    write_table,
)
from nbdesk.services.export.folder_plan import FolderExportPlan
from nbdesk.services.export.write_guard import check_output_path
from nbdesk.services.reading.message_loading import load_summaries
from nbdesk.services.reading.message_records import RECORD_FIELDS, iter_records
from nbdesk.storage import message_locations, messages

ExportFormat = Literal["mbox", "maildir", "eml", "csv", "jsonl"]
FORMAT_SUFFIXES: dict[ExportFormat, str] = {
    "mbox": ".mbox",
    "maildir": "",
    "eml": "",
    "csv": ".csv",
    "jsonl": ".jsonl",
}


@dataclasses.dataclass(frozen=True)
class FolderExportResult:
    """The numbers of messages and folders that `export_folders` wrote."""

    message_count: int
    folder_count: int


def infer_format(output_path: Path) -> ExportFormat:
    """Return the format that the suffix of `output_path` implies. The default is mbox."""
    formats_by_suffix: dict[str, ExportFormat] = {
        "csv": "csv",
        "jsonl": "jsonl",
        "json": "jsonl",
        "maildir": "maildir",
        "eml": "eml",
    }
    return formats_by_suffix.get(output_path.name.lower().rpartition(".")[2], "mbox")


def export_messages(
    library: Library,
    snapshot: Snapshot,
    ids: Int64s,
    export_format: ExportFormat,
    output_path: Path,
    progress: Progress,
    *,
    replace: bool = False,
) -> int:
    """Write the messages `ids` to `output_path` atomically, and return their count."""
    check_output_path(library, output_path)
    return _write_messages(library, snapshot, ids, export_format, output_path, progress, replace)


def _write_messages(
    library: Library,
    snapshot: Snapshot,
    ids: Int64s,
    export_format: ExportFormat,
    output_path: Path,
    progress: Progress,
    replace: bool = False,
) -> int:
    progress.begin_stage(f"Writing {output_path.name}", len(ids))
    if export_format == "csv" or export_format == "jsonl":
        with ParserPool(ParseOptions(include_bodies=True), progress) as parser_pool:
            rows = _iter_table_rows(library, snapshot, ids, parser_pool, progress)
            return write_table(export_format, output_path, (*RECORD_FIELDS, "text"), rows, replace)
    return write_mailbox(
        export_format,
        output_path,
        _iter_messages_with_flags(library, ids, _load_read_message_ids(library), progress),
        replace,
    )


def export_sorted(
    library: Library,
    snapshot: Snapshot,
    ids: Int64s,
    export_format: ExportFormat,
    output_directory: Path,
    progress: Progress,
) -> tuple[int, int]:
    """Create `output_directory` with a clean and a spam mailbox, and return their message counts.

    Only a label makes a message spam here. A prediction that was not accepted does not.
    """
    check_output_path(library, output_directory)
    is_spam = np.isin(ids, snapshot.ids[snapshot.labels.classes == Label.SPAM])
    with write_atomically(output_directory) as temporary_directory:
        temporary_directory.mkdir(mode=0o700)
        clean_count, spam_count = (
            _write_messages(
                library,
                snapshot,
                ids[mask],
                export_format,
                temporary_directory / f"{name}{FORMAT_SUFFIXES[export_format]}",
                progress,
            )
            for name, mask in (("clean", ~is_spam), ("spam", is_spam))
        )
    return clean_count, spam_count


def export_folders(
    library: Library,
    plan: FolderExportPlan,
    export_format: ExportFormat,
    output_directory: Path,
    progress: Progress,
    *,
    replace: bool = False,
) -> FolderExportResult:
    """Write the folders of `plan` into the new directory `output_directory`."""
    if export_format == "csv" or export_format == "jsonl":
        raise UserError("A table has no folders, only a column for them. Choose mbox, Maildir or EML.")
    check_output_path(library, output_directory)
    progress.begin_stage(f"Writing {output_directory.name}", sum(map(len, plan.folders.values())))
    read_ids = _load_read_message_ids(library)
    messages_by_folder = {
        folder: _iter_messages_with_flags(library, ids, read_ids, progress)
        for folder, ids in plan.folders.items()
    }
    return FolderExportResult(
        write_folders(export_format, output_directory, messages_by_folder, replace), len(messages_by_folder)
    )


def export_backup(library: Library, output_path: Path) -> None:
    """Write a copy of `library` to `output_path`, which must not overlap a source or the library."""
    check_output_path(library, output_path)
    library.write_backup(output_path)


def _iter_messages(library: Library, ids: Int64s, progress: Progress) -> Iterator[ExportMessage]:
    for batch_ids, raw_by_id in iter_raw_batches(library, ids):
        summaries = load_summaries(library, batch_ids)
        for message_id in batch_ids.tolist():
            if message_id in raw_by_id and message_id in summaries:
                yield ExportMessage(
                    message_id,
                    raw_by_id[message_id],
                    summaries[message_id].subject,
                    summaries[message_id].date,
                )
            progress.advance()


def _load_read_message_ids(library: Library) -> set[int]:
    """Return the ids of the messages that the library records as read."""
    with library.read() as connection:
        ids, *_, read_statuses = messages.read_sender_columns(
            connection, 0, messages.read_next_id(connection)
        )
    return {message_id for message_id, status in zip(ids, read_statuses, strict=True) if status > 0}


def _iter_messages_with_flags(
    library: Library, ids: Int64s, read_ids: set[int], progress: Progress
) -> Iterator[ExportMessage]:
    """Yield the messages `ids` with their arrival time, read status and flags."""
    with library.read() as connection:
        locations = message_locations.find_by_messages(connection, ids)
    # Prefer a Maildir file, whose name holds the flags, and then the latest location.
    locations.sort(key=lambda location: (bool(read_status.MAILDIR_FILE.search(location.path)), location.id))
    paths = {location.message_id: location.path for location in locations}
    for message in _iter_messages(library, ids, progress):
        raw_message = RawMessage(paths.get(message.id, ""), "", message.raw, "", 0)
        arrival_time = int(read_status.get_arrival_time(raw_message)) or message.date
        is_read = message.id in read_ids or read_status.parse_read_flag(raw_message.path, raw_message.raw)
        yield dataclasses.replace(
            message,
            arrival_time=arrival_time,
            is_read=is_read,
            flags=read_flags(raw_message.path, raw_message.raw),
        )


def _iter_table_rows(
    library: Library, snapshot: Snapshot, ids: Int64s, parser_pool: ParserPool, progress: Progress
) -> Iterator[dict[str, Any]]:
    """Yield the record of each message in `ids`, with its body as "text"."""
    for batch_ids, parsed in iter_parsed_batches(library, ids, parser_pool):
        indices = {message_id: index for index, message_id in enumerate(batch_ids.tolist())}
        for record in iter_records(library, snapshot, batch_ids):
            index = indices[record["id"]]
            if reason := parsed.rejection_reasons.get(index):
                raise UserError(f"Message {record['id']} could not be exported. {reason}")
            yield record | {"text": parsed.bodies[index]}
            progress.advance()


def save_attachment(library: Library, raw: bytes, index: int, output_path: Path) -> None:
    """Write attachment `index` of the message `raw` to `output_path`, replacing an existing file."""
    check_output_path(library, output_path)
    with write_atomically(output_path, replace=True) as temporary_path:
        temporary_path.write_bytes(extract_attachment(raw, index))
