"""Tables of integer arrays with named columns, in which the library's contents are held in memory."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from nbdesk.core.arrays import Int64s, Ints, Mask


@dataclass(frozen=True, eq=False)
class ColumnTable:
    """The base of tables whose fields are arrays of equal length. The first field is the key column."""

    @classmethod
    def from_columns(cls, columns: Int64s) -> Self:
        """Return a table from `columns` of shape (fields, rows). Fields of type `Mask` are cast to bool."""
        pairs = zip(fields(cls), columns, strict=True)
        return cls(*(column != 0 if field.type == Mask else column for field, column in pairs))

    @classmethod
    def create_empty(cls) -> Self:
        """Return a table with no rows."""
        return cls.from_columns(np.empty((len(fields(cls)), 0), np.int64))

    @property
    def _columns(self) -> list[Int64s]:
        return [getattr(self, field.name) for field in fields(self)]

    def __len__(self) -> int:
        return len(self._columns[0])

    @property
    def last_id(self) -> int:
        """The last value of the key column, or 0 for an empty table."""
        return int(self._columns[0][-1]) if len(self) else 0

    def take_rows(self, selection: Ints | Mask) -> Self:
        """Return the rows at the indices, or under the mask, `selection`."""
        return type(self)(*(column[selection] for column in self._columns))

    def append_rows(self, other: Self) -> Self:
        """Return this table followed by `other`. If `other` is empty, the result is `self`."""
        if not len(other):
            return self
        return type(self)(*map(np.concatenate, zip(self._columns, other._columns, strict=True)))


@dataclass(frozen=True, eq=False)
class MessageTable(ColumnTable):
    """One row for each message, sorted by id."""

    ids: Int64s
    dates: Int64s
    """Unix time in seconds, or `NO_DATE`."""


@dataclass(frozen=True, eq=False)
class LocationTable(ColumnTable):
    """One row for each folder that a message is in, or was in last."""

    ids: Int64s
    message_ids: Int64s
    folder_ids: Int64s
    origins: Int64s
    """`LocationOrigin` values."""
    is_deleted: Mask


@dataclass(frozen=True, eq=False)
class LabelEntryTable(ColumnTable):
    """The entries of the label log, in the order in which they were added."""

    ids: Int64s
    batch_ids: Int64s
    message_ids: Int64s
    labels: Int64s
    origins: Int64s
    is_confirmation: Mask
    scores_before: Int64s
    """The score multiplied by `SCORE_SCALE`, or `NO_SCORE`."""


@dataclass(frozen=True, eq=False)
class RoutedMessageTable(ColumnTable):
    """One row for each time that Keep it clean routed a message to a folder."""

    message_ids: Int64s
    folder_ids: Int64s
