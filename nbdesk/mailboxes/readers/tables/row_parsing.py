"""Splitting CSV and TSV text into rows, tolerating the malformed quoting of spreadsheets and scripts."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from nbdesk.mail import limits

csv.field_size_limit(limits.MAX_MESSAGE_BYTES)

Row = list[str]

FORMULA_START = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
"""Matches cells that an export escapes with an apostrophe, to prevent formula injection."""


def format_continuation_name(column_name: str, part_number: int) -> str:
    """Return the name of the column that continues an overlong `column_name`. `part_number` starts at 2."""
    return f"{column_name} (part {part_number})"


def get_cell(row: Row, index: int | None) -> str:
    """Return the cell at `index`, or "" if `index` is None or beyond the end of `row`."""
    return row[index] if index is not None and index < len(row) else ""


def is_blank(row: Row) -> bool:
    """Return whether every cell of `row` is empty or whitespace."""
    return not any(map(str.strip, row))


def get_nonblank_cells(table: Sequence[Row], index: int | None) -> list[str]:
    """Return the stripped, non-blank cells of column `index` in `table`."""
    return [value for row in table if (value := get_cell(row, index).strip())]


def parse_rows(lines: Iterable[str], delimiter: str, skip_initial_space: bool = False) -> Iterator[Row]:
    """Yield the rows in `lines`. An unbalanced quote is literal text, and does not consume later rows."""
    line_iterator = iter(lines)
    pending_lines: deque[str] = deque()
    consumed_lines: list[str] = []

    def iter_lines() -> Iterator[str]:
        while line := (pending_lines.popleft() if pending_lines else next(line_iterator, "")):
            consumed_lines.append(line)
            yield line

    reader = csv.reader(iter_lines(), delimiter=delimiter, strict=True, skipinitialspace=skip_initial_space)
    while True:
        consumed_lines.clear()
        try:
            row = next(reader, None)
            if row is None:
                return
            # TSV is often unquoted: reject a multi-line row if each of its lines is a complete row.
            if delimiter != "\t" or len(consumed_lines) == 1 or len(row) == 1:
                is_valid = True
            else:
                is_valid = any(line.count("\t") != len(row) - 1 for line in consumed_lines)
        except csv.Error:
            is_valid = False
        if is_valid and row is not None:
            yield row
            continue
        pending_lines.extendleft(reversed(consumed_lines[1:]))
        line = consumed_lines[0].rstrip("\r\n")
        yield line.split("\t") if delimiter == "\t" else next(csv.reader([line], delimiter=delimiter))
        reader = csv.reader(
            iter_lines(), delimiter=delimiter, strict=True, skipinitialspace=skip_initial_space
        )
