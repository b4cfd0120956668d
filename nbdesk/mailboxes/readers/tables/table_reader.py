"""Reader for CSV and TSV files, which converts each row to a message."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO

from nbdesk.mail import charsets, limits
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.mime.envelope import is_text
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.mailboxes.readers import non_mail_files
from nbdesk.mailboxes.readers.file_entry import HEAD_BYTES, FileEntry, ItemIterator
from nbdesk.mailboxes.readers.tables.column_detection import TableLayout, TableSample, detect_layout
from nbdesk.mailboxes.readers.tables.column_names import ColumnRole, get_column_roles
from nbdesk.mailboxes.readers.tables.label_column import parse_label
from nbdesk.mailboxes.readers.tables.mail_index import is_mail_index
from nbdesk.mailboxes.readers.tables.row_message import RowMessageBuilder
from nbdesk.mailboxes.readers.tables.row_parsing import (
    Row,
    get_cell,
    get_nonblank_cells,
    is_blank,
    parse_rows,
)
from nbdesk.mailboxes.readers.tables.table_dates import (
    DATE_ORDERS,
    AmbiguousDate,
    DateColumnFormat,
    format_long_date,
    needs_date_order,
)
from nbdesk.mailboxes.readers.tables.table_options import ColumnMapping

_TABLE_SUFFIXES = ("csv", "tsv", "tab")
_TABLE_CELL_PATTERN = re.compile(
    r'(?im)(?:^|[\t,;|])"?(?:spam|ham|label|text|message|body)"?(?:[\t,;|]|\r?$)|^[01]\t|\t[01]\r?$'
)
"""Matches a common column name, or a 0/1 label in a TSV row."""
_MAIL_INDEX_REASON = (
    "It is an index or log of mail, without the messages’ text. If a column holds that, name it “text”."
)
_NO_TEXT_COLUMN_REASON = "No column of this table seems to hold messages. Name one of them “text”."


@dataclass(frozen=True, slots=True)
class AmbiguousDateIssue(ImportIssue):
    """An import issue: dates were omitted because the order of day and month is ambiguous."""

    ambiguous_date: AmbiguousDate


@dataclass(frozen=True, slots=True)
class _TableContext:
    """The state that all rows of one table share."""

    builder: RowMessageBuilder
    date_format: DateColumnFormat
    is_order_dependent: bool
    """Whether its dates depend on the order of day and month."""

    def parse_date(self, row: Row, date_format: DateColumnFormat) -> int | None:
        """Return the Unix timestamp of `row` in `date_format`, or None if it has no valid date."""
        header_columns = self.builder.header_columns
        return (
            None
            if header_columns.date is None
            else date_format.parse_timestamp(
                get_cell(row, header_columns.date), get_cell(row, header_columns.time)
            )
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RawRowMessage(RawMessage):
    """A message built from a table row. The library may hold the same row with another date."""

    table: _TableContext
    row: Row
    has_date: bool

    def build_date_variants(self) -> list[bytes]:
        """Return the raw messages that this row gives with no date order, or with other date orders."""
        table, row = self.table, self.row
        if not table.is_order_dependent:
            return []
        orders = DATE_ORDERS if table.date_format.user_order or not self.has_date else ()
        dates = {None, *(table.parse_date(row, DateColumnFormat([order])) for order in orders)}
        return [
            table.builder.build_message(row, *table.builder.get_text_and_subject(row), date) for date in dates
        ]


@dataclass(frozen=True, slots=True)
class TablePreview:
    """The column names, first rows and detected column mapping of a table."""

    column_names: list[str]
    rows: list[list[str]]
    columns: ColumnMapping


def _detect_table_layout(entry: FileEntry) -> TableLayout | None:
    """Return the layout detected in the head of `entry`, or None if it is not a table."""
    if not is_text(entry.head) or non_mail_files.is_auxiliary_file(entry):
        return None
    has_table_suffix = entry.suffix in _TABLE_SUFFIXES
    if not has_table_suffix and entry.suffix not in ("", "txt", "dat", "data"):
        return None
    sample = charsets.decode_text(
        entry.head if len(entry.head) < HEAD_BYTES else _trim_partial_line(entry.head)
    )
    has_header_row = not has_table_suffix and _starts_with_header_row(sample)
    if not (has_table_suffix or has_header_row or _TABLE_CELL_PATTERN.search(sample, 0, 1000)):
        return None
    layout = detect_layout(sample, len(entry.head) < HEAD_BYTES)
    if has_table_suffix or layout is None:
        return layout
    # Without a table suffix, prose that contains commas must not be detected as a table.
    # 20% of the rows may have another cell count, since unquoted texts contain delimiters too.
    column_count = len(layout.rows[0])
    is_regular = sum(len(row) == column_count for row in layout.rows) >= 0.8 * len(layout.rows)
    is_regular |= has_header_row and column_count > 4  # The sample may end inside a multiline cell.
    return (
        layout if layout.is_confident and is_regular and column_count > 1 and len(layout.rows) > 1 else None
    )


def _starts_with_header_row(sample: str) -> bool:
    """Return whether the first line of `sample` names a text column and another message field.

    This detects Outlook's TSV export, whose suffix is .txt.
    """
    cells = re.split(r"[\t,;|]", sample[:1000].partition("\n")[0].replace('"', ""))
    is_prose = len(cells) < 2 or any(name.startswith(" ") for name in cells)
    roles = set() if is_prose else set(get_column_roles(cells))
    return ColumnRole.TEXT in roles and not roles.isdisjoint(
        (ColumnRole.SUBJECT, ColumnRole.SENDER, ColumnRole.LABEL, ColumnRole.DATE)
    )


def _trim_partial_line(head: bytes) -> bytes:
    """Return `head` up to its last newline. UTF-16, or a single line, is returned unchanged."""
    return head if head.startswith(charsets.UTF16_BOMS) else head.rpartition(b"\n")[0] or head


def is_table(entry: FileEntry) -> bool:
    """Return whether `entry` is a table, by its suffix or its content."""
    return _detect_table_layout(entry) is not None


def is_table_with_suffix(entry: FileEntry) -> bool:
    """Return whether `entry` is a table and has a .csv, .tsv or .tab suffix."""
    return entry.suffix in _TABLE_SUFFIXES and is_table(entry)


def create_preview(entry: FileEntry) -> TablePreview | None:
    """Return a preview of the first 8 data rows of `entry`, or None if it is not a table."""
    layout = _detect_table_layout(entry)
    if layout is None:
        return None
    has_header = layout.columns.header
    column_count = max(map(len, layout.rows))
    column_names = [
        (has_header and get_cell(layout.rows[0], i).strip()) or f"Column {i + 1}" for i in range(column_count)
    ]
    preview_rows = [
        [get_cell(row, i) for i in range(column_count)] for row in layout.rows[has_header : has_header + 8]
    ]
    return TablePreview(column_names, preview_rows, layout.columns)


def _iter_body_rows(
    entry: FileEntry, stream: IO[bytes], layout: TableLayout, column_names: Row
) -> Iterator[tuple[int, Row]]:
    """Yield the 1-based number and cells of each nonblank data row. `stream` stays open."""
    # Latin-1 preserves the bytes, so that each line's charset is detected from that line, not from the head.
    is_utf16 = entry.head.startswith(charsets.UTF16_BOMS)
    text = io.TextIOWrapper(stream, "utf-16" if is_utf16 else "latin-1", "replace", newline="")
    charset = charsets.detect_codec(_trim_partial_line(entry.head))

    def decode_line(line: str) -> str:
        if len(line) > limits.MAX_MESSAGE_BYTES:
            raise UnreadableMessageError(limits.TOO_LARGE_REASON)
        return (
            line
            if is_utf16 or line.isascii()
            else charsets.decode_text(line.encode("latin-1"), charset) or "\n"
        )

    lines = map(decode_line, iter(partial(text.readline, limits.MAX_MESSAGE_BYTES + 1), ""))
    numbered_rows = enumerate(parse_rows(lines, layout.delimiter, layout.skip_initial_space), 1)
    for row_number, row in islice(numbered_rows, layout.title_row_count + bool(column_names), None):
        if not is_blank(row) and row != column_names:
            yield row_number, row
    text.detach()


def _get_skip_reason(layout: TableLayout, sample: TableSample) -> str:
    """Return the user-facing reason why the table holds no messages, or "" if it does."""
    if is_mail_index(layout, sample):
        return _MAIL_INDEX_REASON
    # Columns of names or numbers average fewer than three words per cell.
    return (
        ""
        if layout.is_confident or sample.get_mean_word_count(layout.columns.text) >= 3
        else _NO_TEXT_COLUMN_REASON
    )


def _create_ambiguous_date_issue(entry: FileEntry, ambiguous_date: AmbiguousDate) -> AmbiguousDateIssue:
    interpretations = " or ".join(map(format_long_date, ambiguous_date.dates_by_order.values()))
    options = " or ".join(f"--dates {order}" for order in ambiguous_date.dates_by_order)
    reason = (
        f"Day and month cannot be told apart: “{ambiguous_date.text}” may be {interpretations}. "
        "Such rows came in without a date. To date them, import the table again and answer in the preview, "
        f"or with {options}."
    )
    return AmbiguousDateIssue(
        entry.context.path,
        entry.format_position(f"the date in row {ambiguous_date.row_number}"),
        reason,
        True,
        ambiguous_date,
    )


def _create_invalid_dates_issue(entry: FileEntry, invalid_dates: Sequence[tuple[int, str]]) -> ImportIssue:
    """Return one issue for all `invalid_dates`, which are (row number, cell text) pairs."""
    row_number, date_text = invalid_dates[0]
    remainder_text = f" So did {len(invalid_dates) - 1:,} more." if len(invalid_dates) > 1 else ""
    reason = f"“{date_text}” cannot be read as a date, so the row came in without one.{remainder_text}"
    return entry.create_skip_issue(reason, f"the date in row {row_number}")


def read_table(entry: FileEntry) -> ItemIterator:
    """Yield a `RawRowMessage` for each row of `entry`, and issues for skipped rows and unusable dates."""
    layout = _detect_table_layout(entry)
    assert layout is not None
    columns = entry.context.columns or layout.columns
    sample = TableSample(layout.rows, columns.header)
    if not entry.context.columns and (reason := _get_skip_reason(layout, sample)):
        yield entry.create_skip_issue(reason)
        return
    builder = RowMessageBuilder(layout, columns, sample)
    date_column, column_names, ambiguous_date = builder.header_columns.date, sample.column_names, None
    sample_dates = get_nonblank_cells(sample.body, date_column)
    date_format = DateColumnFormat.from_sample(sample_dates, entry.context.date_order)
    is_order_dependent = any(map(needs_date_order, sample_dates))
    if is_order_dependent:  # Scan the whole table: even the last row may decide the order.
        stream = entry.open_seekable()
        date_cells = (
            (row_number, get_cell(row, date_column))
            for row_number, row in _iter_body_rows(entry, stream, layout, column_names)
        )
        date_format, ambiguous_date = date_format.infer_order(date_cells, get_cell(column_names, date_column))
        stream.seek(0)
    else:
        stream = entry.open_stream()
    if ambiguous_date:
        yield _create_ambiguous_date_issue(entry, ambiguous_date)
    table = _TableContext(builder, date_format, is_order_dependent)
    folder, label_column_name, invalid_dates = entry.mailbox_folder, get_cell(column_names, columns.label), []
    for row_number, row in _iter_body_rows(entry, stream, layout, column_names):
        text, subject = builder.get_text_and_subject(row)
        if not text.strip() and not subject.strip():
            yield entry.create_skip_issue("The row has no text.", f"row {row_number}")
            continue
        raw, date = b"", None
        if not entry.context.count_only:
            date = table.parse_date(row, date_format)
            if (
                date is None
                and (date_text := get_cell(row, date_column).strip())
                and not (ambiguous_date and needs_date_order(date_text))
            ):
                invalid_dates.append((row_number, date_text[:40]))
            raw = builder.build_message(row, text, subject, date)
        label = parse_label(get_cell(row, columns.label), label_column_name)
        row_folder = f"{folder}/{label}" if label else folder
        position, offset = entry.format_position(f"row {row_number}"), entry.context.disk_file.tell()
        yield RawRowMessage(
            entry.context.path,
            row_folder,
            raw,
            position,
            offset,
            table=table,
            row=row,
            has_date=date is not None,
        )
    if invalid_dates:
        yield _create_invalid_dates_issue(entry, invalid_dates)
