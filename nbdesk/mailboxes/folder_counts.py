"""Message counts per folder, for the import preview."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nbdesk.mailboxes.file_walk import MailFile
from nbdesk.mailboxes.folders.folder_paths import join_folder
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.mailboxes.readers.dispatch import ColumnMapping, read_mail_file

_REPORT_INTERVAL_SECONDS = 0.1
_ROW_POSITION = re.compile(r"(?:^|, )row \d+$")


class PreviewFolder(NamedTuple):
    """A folder in the import preview."""

    name: str
    is_in_table: bool = False
    column_label: str | None = None
    """The label that a table's label column assigns to the rows in this folder."""


def _get_preview_folder(file: MailFile, raw_message: RawMessage) -> PreviewFolder:
    if not _ROW_POSITION.search(raw_message.position):
        return PreviewFolder(raw_message.folder)
    folder = raw_message.folder
    leaf_name = folder.rpartition("/")[2]
    # The table file itself may be named "spam".
    is_label = leaf_name in ("spam", "ham") and folder != join_folder(file.folder, Path(file.path).name)
    return PreviewFolder(folder, True, leaf_name if is_label else None)


def count_folder_messages(
    files: Sequence[MailFile],
    columns: Mapping[str, ColumnMapping],
    is_cancelled: Callable[[], bool],
    on_failure: Callable[[ImportIssue], object] = lambda _: None,
) -> Iterator[tuple[PreviewFolder, int]]:
    """Yield (folder, count increment) pairs for the messages in `files`, until `is_cancelled` returns True.

    `columns` is keyed by table path. `on_failure` receives each failure, such as an ambiguous date order.
    """
    counts: Counter[PreviewFolder] = Counter()
    next_report_time = 0.0
    for file in files:
        for item in read_mail_file(file, columns.get(file.path), count_only=True):
            if is_cancelled():
                return
            if isinstance(item, RawMessage):
                counts[_get_preview_folder(file, item)] += 1
            elif item.is_failure:
                on_failure(item)
            if time.monotonic() > next_report_time:
                yield from counts.items()
                counts.clear()
                next_report_time = time.monotonic() + _REPORT_INTERVAL_SECONDS
    yield from counts.items()
