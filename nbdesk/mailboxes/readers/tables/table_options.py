"""The user's options for importing a table. Every command loads this module, so it imports no reader."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["day-first", "month-first", "year-first"]


@dataclass(frozen=True, slots=True)
class ColumnMapping:
    """The zero-based indices of a table's body, label and subject columns. The field names are stored."""

    text: int
    label: int | None
    subject: int | None
    header: bool
    """Whether the first row holds the column names."""
