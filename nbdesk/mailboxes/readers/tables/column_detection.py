"""Detecting a CSV or TSV table's layout from its first lines: delimiter, header row and column roles."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from nbdesk.mailboxes.readers.tables.column_names import ColumnRole, get_column_roles, make_key
from nbdesk.mailboxes.readers.tables.header_columns import HeaderColumns, find_header_columns, is_address
from nbdesk.mailboxes.readers.tables.label_column import (
    find_label_column,
    is_label_column_name,
    parse_label,
    parse_label_word,
    parse_number,
)
from nbdesk.mailboxes.readers.tables.row_parsing import (
    Row,
    get_cell,
    get_nonblank_cells,
    is_blank,
    parse_rows,
)
from nbdesk.mailboxes.readers.tables.table_dates import is_date
from nbdesk.mailboxes.readers.tables.table_options import ColumnMapping

_SEP_DIRECTIVE = re.compile(r'(?i)"?sep=([^\r\n"])"?[,;\t]*[\r\n]')
_UNSPACED_LETTER = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")
"""The letters of Thai, Japanese and Chinese, which have no spaces between their words."""


@dataclass(frozen=True, slots=True)
class TableLayout:
    """The dialect and the structure of a table."""

    delimiter: str
    skip_initial_space: bool
    """Whether a space may occur between a delimiter and a quoted cell."""
    title_row_count: int
    """The number of rows above the table, including blank ones."""
    rows: list[Row]
    """The first rows of the table, including its header row if it has one."""
    columns: ColumnMapping
    is_confident: bool
    """Whether a column name, the labels, or senders and dates show that this is a table of messages."""


class TableSample:
    """The first rows of a table, split into column names and body, with the role of each column."""

    def __init__(self, table: list[Row], has_header: bool) -> None:
        self.column_names, body = (table[0], table[1:]) if has_header else ([], table)
        self.column_count = max(map(len, table))
        # The sample may end inside a long cell, whose lines then look like short rows.
        self.body = [row for row in body if len(row) >= len(table[0])] or body
        self.roles = get_column_roles(self.column_names) + [None] * (
            self.column_count - len(self.column_names)
        )

    def find_column(self, role: ColumnRole) -> int | None:
        """Return the index of the first column whose name has `role`, or None."""
        return self.roles.index(role) if role in self.roles else None

    def detect_header_columns(self, *excluded_indices: int | None) -> HeaderColumns:
        """Detect the sender, recipient and date columns among those not in `excluded_indices`."""
        return find_header_columns(self.roles, self.body, excluded_indices)

    def get_mean_word_count(self, index: int) -> float:
        """Return the mean word count of column `index`. Two letters of an unspaced script are a word."""
        values = [get_cell(row, index)[:1000] for row in self.body]
        word_count = sum(len(value.split()) + len(_UNSPACED_LETTER.findall(value)) / 2 for value in values)
        return word_count / max(len(values), 1)

    def has_letters(self, index: int) -> bool:
        """Return whether any cell in column `index` contains a letter."""
        return any(map(str.isalpha, "".join(get_nonblank_cells(self.body, index))))

    def has_prose(self, index: int) -> bool:
        """Return whether any cell in column `index` contains a space or an unspaced script."""
        return any(
            " " in value or _UNSPACED_LETTER.search(value) for value in get_nonblank_cells(self.body, index)
        )


def compute_prose_score(table: Sequence[Row], index: int) -> int:
    """Return a score for the amount of natural-language text in column `index` of `table`."""
    # Spaces weigh more than characters, so that sentences outrank long ids and URLs.
    return sum(len(get_cell(row, index)) + 10 * get_cell(row, index).count(" ") for row in table)


def is_header_row(row: Row) -> bool:
    """Return whether `row` is a header row, judging by recognized column names."""
    if any(len(name) >= 60 or is_address(name) for name in row) or make_key(row[0]) == "ham":
        return False
    roles = set(get_column_roles(row)) - {None, ColumnRole.OTHER}
    # "spam" can be a column name, but next to a message it is a label. "de" can be a language code.
    return (
        len(roles) > 1
        or bool(
            roles
            - {
                ColumnRole.SENDER,
                ColumnRole.NAME,
                ColumnRole.RECIPIENT,
                ColumnRole.DATE,
                ColumnRole.RECEIVED_DATE,
                ColumnRole.TIME,
            }
        )
        or any(is_label_column_name(name) and not parse_label_word(name) for name in row)
    )


def _has_header(table: list[Row]) -> bool:
    """Return whether `table` starts with a header row.

    Unrecognized names count if they are not labels, addresses or dates but the cells below them are.
    """
    first_row = table[0]
    if is_header_row(first_row):
        return True
    if len(table) < 2 or any(
        len(name.split()) > 3 or is_address(name) or is_date(name) for name in first_row
    ):
        return False
    body_sample = TableSample(table[1:], has_header=False)
    if (label_index := find_label_column([], table[1:], body_sample.column_count)) is not None:
        return bool(get_cell(first_row, label_index)) and not parse_label(
            get_cell(first_row, label_index), ""
        )
    headers = body_sample.detect_header_columns()
    return any(get_cell(first_row, index) for index in (headers.sender.address, headers.date))


def is_thunderbird_export(sample: TableSample, headers: HeaderColumns) -> bool:
    """Return whether `sample` is from Thunderbird's ImportExportTools NG.

    That export has no header row. Its columns are subject, sender, recipients and date, in this order.
    """
    sender_index = headers.sender.address
    return not any(sample.roles) and bool(sender_index) and headers.date == (sender_index or 0) + 2


def _find_unnamed_subject(sample: TableSample, candidate_indices: Sequence[int]) -> int | None:
    """Return the unnamed single-line column with the most words among `candidate_indices`, or None."""
    single_line_indices = [
        index
        for index in candidate_indices
        if sample.roles[index] is None and "\n" not in "".join(get_nonblank_cells(sample.body, index))
    ]
    return max(filter(sample.has_prose, single_line_indices), key=sample.get_mean_word_count, default=None)


def _detect_columns(table: list[Row]) -> tuple[ColumnMapping, bool]:
    """Return the text, label and subject columns of `table`, and the value of `is_confident`."""
    has_header = _has_header(table)
    sample = TableSample(table, has_header)
    label_index = find_label_column(sample.column_names, table[has_header:], sample.column_count)
    subject_index = sample.find_column(ColumnRole.SUBJECT)
    headers = sample.detect_header_columns(label_index)
    header_indices = headers.indices

    def rank_as_text(index: int) -> tuple[bool, bool, bool, bool, int]:
        role = sample.roles[index]
        is_unassigned = index not in (label_index, subject_index)
        prose_score = compute_prose_score(sample.body, index)
        return (
            is_unassigned,
            role is ColumnRole.TEXT,
            role is ColumnRole.HTML,
            index not in header_indices,
            prose_score,
        )

    text_index = max(range(sample.column_count), key=rank_as_text)
    is_named = sample.roles[text_index] in (ColumnRole.TEXT, ColumnRole.HTML)
    has_sender_and_date = headers.sender.address is not None and headers.date is not None
    if is_thunderbird_export(sample, headers):
        subject_index = min(header_indices) - 1
        # An attachment flag, and optionally the size, precede the text.
        indices_with_letters = [
            index
            for index in range(max(header_indices) + 1, sample.column_count)
            if index != label_index and sample.has_letters(index)
        ]
        text_index = max(indices_with_letters, key=rank_as_text, default=subject_index)
    elif subject_index is None and not is_named and headers.sender.address is not None:
        assigned_indices = (*header_indices, label_index, text_index)
        subject_index = _find_unnamed_subject(
            sample, [index for index in range(sample.column_count) if index not in assigned_indices]
        )
    elif (
        subject_index is not None
        and not is_named
        and (text_index in header_indices or not sample.has_prose(text_index))
    ):
        text_index = subject_index
    is_named |= label_index is not None and sample.roles[text_index] is ColumnRole.SUBJECT
    is_mail = label_index is not None or subject_index is not None or has_sender_and_date
    columns = ColumnMapping(
        text_index,
        None if label_index == text_index else label_index,
        None if subject_index == text_index else subject_index,
        has_header,
    )
    return columns, is_named or (
        is_mail and any(sample.has_prose(index) for index in (text_index, subject_index) if index is not None)
    )


def _find_table_start(leading_rows: Sequence[tuple[int, Row]], width: int) -> int:
    """Return the index at which the table starts, given the (index, row) pairs `leading_rows`.

    A title row has fewer non-empty cells than the table, whose usual column count is `width`.
    """
    header_candidates = [
        (sum(map(bool, row)) < 2, index)
        for index, row in leading_rows
        if (len(row) > 1 or width == 1)
        and is_header_row(row)
        # Below the first row, a word such as "Message" next to a number is message text.
        and (
            index == leading_rows[0][0]
            or all(parse_number(name) is None for name in row if name[:1].isdigit())
        )
    ]
    if header_candidates:
        labelled_indices = [index for index, row in leading_rows if any(map(parse_label_word, row))]
        return min([min(header_candidates)[1], *labelled_indices])
    return next(
        (index for index, row in leading_rows if len(row) >= width and sum(map(bool, row)) > 1),
        leading_rows[0][0],
    )


def _score_layout(
    sample: str, delimiter: str, is_complete: bool
) -> tuple[tuple[bool, bool, float], TableLayout] | None:
    """Return a sortable score and the layout of `sample` split at `delimiter`, or None if it has no rows."""
    is_padded = f'{delimiter} "' in sample
    # 200 rows suffice for detection, and are parsed once per candidate delimiter.
    parsed_rows = list(islice(parse_rows(io.StringIO(sample, newline=""), delimiter, is_padded), 200))
    if not is_complete and len(parsed_rows) > 2:
        parsed_rows.pop()
    nonblank_rows = [(index, row) for index, row in enumerate(parsed_rows) if not is_blank(row)]
    nonblank_rows = [
        (index, row) for index, row in nonblank_rows if index or not row[0].lower().startswith("sep=")
    ]
    if not nonblank_rows:
        return None
    width, modal_row_count = Counter(len(row) for _, row in nonblank_rows).most_common(1)[0]
    # Titles and notes above a table take only a few rows.
    start_index = _find_table_start(nonblank_rows[:12], width)
    table = [row for index, row in nonblank_rows if index >= start_index]
    columns, is_certain = _detect_columns(table)
    score = (is_certain and len(table[0]) > 1, width > 1, modal_row_count / len(nonblank_rows))
    return score, TableLayout(delimiter, is_padded, start_index, table, columns, is_certain)


def detect_layout(sample: str, is_complete: bool) -> TableLayout | None:
    """Return the most likely layout of a table that starts with `sample`, or None if it has no rows.

    `is_complete` means that `sample` is the entire file, so that its last row is not truncated.
    """
    directive = _SEP_DIRECTIVE.match(sample)
    delimiters = (
        directive[1]
        if directive
        else [delimiter for delimiter in "\t,;|" if delimiter in sample or delimiter == ","]
    )
    scored_layouts = [_score_layout(sample, delimiter, is_complete) for delimiter in delimiters]
    _, layout = max(filter(None, scored_layouts), key=itemgetter(0), default=(None, None))
    return layout
