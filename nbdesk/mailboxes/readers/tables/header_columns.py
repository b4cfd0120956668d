"""Detecting a table's sender, recipient and date columns, by name or else by content."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from nbdesk.mailboxes.readers.tables.column_names import ColumnRole
from nbdesk.mailboxes.readers.tables.row_parsing import Row, get_nonblank_cells
from nbdesk.mailboxes.readers.tables.table_dates import (
    MAX_DATE_LENGTH,
    DateColumnFormat,
    is_date,
    is_time,
    needs_date_order,
)

_SAMPLE_CELL_COUNT = 20
_ADDRESS = r"[^\s<>@,;]+@[^\s<>@,;]+"
_ADDRESSES = re.compile(rf"(?:[^<>@\n]{{0,80}}<{_ADDRESS}>|{_ADDRESS})(?: \(.*\)| ?[,;].*)?", re.DOTALL)
EXCHANGE_DN = re.compile(r"(?i)/o=.*/cn=(?:[0-9a-f]{32}-)?(.*)")
"""The distinguished name that Exchange uses instead of an address. Group 1 is the mailbox name."""


class PartyColumns(NamedTuple):
    """The column indices of the display name and the address of the sender or the recipients."""

    name: int | None = None
    address: int | None = None


class HeaderColumns(NamedTuple):
    """The indices of the columns that supply the From, To and Date headers."""

    sender: PartyColumns
    recipients: PartyColumns
    date: int | None
    time: int | None

    @property
    def indices(self) -> set[int]:
        return {
            index for index in (*self.sender, *self.recipients, self.date, self.time) if index is not None
        }


def is_address(value: str) -> bool:
    """Return whether the cell `value` holds email addresses or an Exchange distinguished name."""
    return bool(_ADDRESSES.fullmatch(value[:300]) or EXCHANGE_DN.match(value[:300]))


def _is_parsable_date(value: str) -> bool:
    return len(value) <= MAX_DATE_LENGTH and (
        needs_date_order(value) or DateColumnFormat().parse_timestamp(value) is not None
    )


def _resembles_date(value: str) -> bool:
    """Return whether `value` could be a malformed date.

    The column name does not decide: "data" is a date in Italian, and may be the text in English.
    """
    return len(value) <= MAX_DATE_LENGTH and bool(re.search(r"^[\d#]|\d{4}", value))


class _ColumnFinder:
    """Assigns columns to headers. Each column is claimed at most once."""

    def __init__(
        self,
        roles: Sequence[ColumnRole | None],
        body: Sequence[Row],
        excluded_indices: Collection[int | None],
    ) -> None:
        self._unclaimed_roles = {
            index: role for index, role in enumerate(roles) if index not in excluded_indices
        }
        self._cells = {
            index: get_nonblank_cells(body, index)[:_SAMPLE_CELL_COUNT] for index in self._unclaimed_roles
        }

    def find_by_role(self, *roles: ColumnRole | None) -> list[int]:
        """Return the indices of the unclaimed columns with `roles`, in the order of `roles`."""
        return [
            index
            for role in roles
            for index, column_role in self._unclaimed_roles.items()
            if column_role is role
        ]

    def _filter_by_majority(self, predicate: Callable[[str], bool], indices: Sequence[int]) -> list[int]:
        """Return the `indices` of the columns in which most sampled cells satisfy `predicate`."""
        return [
            index
            for index in indices
            if sum(map(predicate, self._cells[index])) > len(self._cells[index]) / 2
        ]

    def _claim_first(self, indices: Sequence[int]) -> int | None:
        if not indices:
            return None
        del self._unclaimed_roles[indices[0]]
        return indices[0]

    def claim_party(self, role: ColumnRole, fallback_indices: Sequence[int]) -> PartyColumns:
        """Claim the columns with `role`. If none holds addresses, try `fallback_indices` for those."""
        role_indices = self.find_by_role(role)
        # A column may have an address in only some rows, and Outlook's second one may have none.
        address_indices = [index for index in role_indices if any(map(is_address, self._cells[index]))]
        fallback_matches = self._filter_by_majority(is_address, fallback_indices)
        address_index = self._claim_first(
            self._filter_by_majority(is_address, role_indices)[-1:]
            or address_indices[-1:]
            or role_indices[1:]
            or fallback_matches
        )
        name_indices = [
            index
            for index in self.find_by_role(role)
            if not self._filter_by_majority(is_address, [index]) or index == role_indices[0]
        ]
        if role is ColumnRole.SENDER and address_index is not None:
            name_indices += self.find_by_role(ColumnRole.NAME)
        return PartyColumns(self._claim_first(name_indices), address_index)

    def claim_date(self) -> int | None:
        """Claim the date column and return its index, or None."""
        named_indices = self._filter_by_majority(
            _is_parsable_date, self.find_by_role(ColumnRole.DATE, ColumnRole.RECEIVED_DATE, ColumnRole.TIME)
        )
        if named_indices:
            return self._claim_first(named_indices)
        # Exclude prose first, since loading the month names is slow.
        numeric_indices = self._filter_by_majority(
            lambda value: bool(re.search(r"\d\D+\d", value[:40])), self.find_by_role(None)
        )
        # Subjects may start with a date too, but have more words.
        unnamed_indices = sorted(
            self._filter_by_majority(is_date, numeric_indices), key=self._get_mean_word_count
        )
        # Claim a column of unparsable dates too, so that the import summary reports them.
        return self._claim_first(
            unnamed_indices or self._filter_by_majority(_resembles_date, self.find_by_role(ColumnRole.DATE))
        )

    def _get_mean_word_count(self, index: int) -> int:
        return len(re.findall(r"[^\W\d_]{3,}", " ".join(self._cells[index]))) // len(self._cells[index])

    def claim_time(self, date_index: int | None) -> int | None:
        """Claim the time-of-day column that belongs to `date_index` and return its index, or None."""
        if date_index is None:
            return None
        named_indices = self._filter_by_majority(
            is_time, self.find_by_role(ColumnRole.TIME, ColumnRole.DATE, ColumnRole.RECEIVED_DATE)
        )
        adjacent_indices = [index for index in self.find_by_role(None) if index == date_index + 1]
        return self._claim_first(
            named_indices
            or self._filter_by_majority(lambda value: ":" in value and is_time(value), adjacent_indices)
        )


def find_header_columns(
    roles: Sequence[ColumnRole | None], body: Sequence[Row], excluded_indices: Collection[int | None]
) -> HeaderColumns:
    """Detect the header columns from the rows in `body`, ignoring `excluded_indices`.

    `roles` has one item per column.
    """
    finder = _ColumnFinder(roles, body, excluded_indices)
    sender = finder.claim_party(
        ColumnRole.SENDER,
        finder.find_by_role(ColumnRole.MAIL)
        if ColumnRole.SENDER in roles
        else finder.find_by_role(ColumnRole.MAIL, None),
    )
    recipients = finder.claim_party(
        ColumnRole.RECIPIENT, [index for index in finder.find_by_role(None) if index - 1 in sender]
    )
    date_index = finder.claim_date()
    return HeaderColumns(sender, recipients, date_index, finder.claim_time(date_index))
