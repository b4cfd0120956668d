"""Date columns in tables: spreadsheet serial numbers, and inferring the order of day and month per column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, get_args

from nbdesk.core.time_units import DAY_SECONDS
from nbdesk.mail import dates
from nbdesk.mail.date_words import ENGLISH_MONTHS, is_month_or_weekday
from nbdesk.mail.free_form_dates import (
    TIME_OF_DAY,
    NumericDate,
    extract_numeric_date,
    extract_time,
    get_midnight_timestamp,
    normalize_date,
    parse_date_and_time,
    split_date_words,
)
from nbdesk.mail.word_splitting import split_words
from nbdesk.mailboxes.readers.tables.table_options import DateOrder

DATE_ORDERS: Sequence[DateOrder] = get_args(DateOrder)
"""In the order of `NumericDate.get_candidates`."""

MAX_DATE_LENGTH = 80
_MAX_TIME_LENGTH = 23
_EPOCH = datetime(1970, 1, 1)
_EPOCH_SERIAL_NUMBER = 25569

_MONTH_ABBREVIATIONS = "|".join(name.title() for name in ENGLISH_MONTHS if len(name) == 3)
_RFC5322_DATE = re.compile(rf"[A-Z][a-z][a-z], +\d\d? +(?:{_MONTH_ABBREVIATIONS}) +\d+ +\d")
_NUMBER = re.compile(r"(\d+)(?:[.,](\d+))?")
_EAST_ASIAN_LETTER = re.compile("[\u3040-\u9fff\uac00-\ud7af]")


def _get_plausible_midnight(day: date) -> int | None:
    """Return the Unix time at which `day` starts, or None if it is implausible for mail."""
    return dates.get_plausible_timestamp(get_midnight_timestamp(day))


@lru_cache(maxsize=4096)
def _get_dates_by_order(numeric_date: NumericDate) -> dict[DateOrder, date]:
    """Return the date that `numeric_date` denotes in each order that gives a plausible one."""
    candidates = zip(DATE_ORDERS, numeric_date.get_candidates(), strict=True)
    return {order: day for order, day in candidates if day and _get_plausible_midnight(day)}


def _format_number_as_date(integer_part: str, fraction: str) -> str:
    """Return a serial number, a Unix time or a fraction of a day in ISO 8601, and "" for other numbers."""
    if len(integer_part) == 5 or not int(integer_part):
        seconds = round((float(f"{integer_part}.{fraction}") - _EPOCH_SERIAL_NUMBER) * DAY_SECONDS)
    elif len(integer_part) in (9, 10, 12, 13, 16, 19):  # From seconds to nanoseconds.
        seconds = int(integer_part) // 1000 ** ((len(integer_part) - 8) // 3)
    else:
        return ""
    parsed = _EPOCH + timedelta(seconds=seconds)
    if not int(integer_part):
        return f"{parsed:%H:%M:%S}"
    return f"{parsed:%Y-%m-%d %H:%M:%S}" if seconds % DAY_SECONDS else f"{parsed:%Y-%m-%d}"


def _normalize_cell(value: str) -> str:
    """Return the cell `value` with unambiguous formats, including bare numbers, rewritten in ISO 8601."""
    text = normalize_date(value[:MAX_DATE_LENGTH].strip())
    match = _NUMBER.fullmatch(text)
    return (match and _format_number_as_date(match[1], match[2] or "0")) or text


def _find_order_dependent_date(value: str) -> NumericDate | None:
    """Return the numeric date in `value`, unless it starts with a full year and so has a fixed order."""
    numeric_date, _ = extract_numeric_date(_normalize_cell(value))
    return numeric_date if numeric_date and len(numeric_date.first) < 3 else None


def needs_date_order(value: str) -> bool:
    """Return whether the meaning of the cell `value` depends on a `DateOrder`."""
    return _find_order_dependent_date(value) is not None


class AmbiguousDate(NamedTuple):
    """A cell that denotes different dates in the orders that its column allows."""

    row_number: int
    text: str
    dates_by_order: Mapping[DateOrder, date]


def format_long_date(day: date) -> str:
    """Format `day` like "27 March 2024"."""
    return f"{day.day} {day:%B %Y}"


@dataclass(frozen=True, slots=True)
class DateColumnFormat:
    """The date format of one column."""

    orders: Sequence[DateOrder] = ("day-first", "month-first")
    """The possible orders. A cell on which they disagree is not parsed."""
    vocabulary: frozenset[str] = frozenset()
    """The words in the column, which identify its language."""
    user_order: DateOrder | None = None
    """The order that the user chose. It applies only if it is in `orders`."""

    @classmethod
    def from_sample(cls, sample: Iterable[str], user_order: DateOrder | None) -> DateColumnFormat:
        """Return the format of a column whose first cells are `sample`."""
        vocabulary = frozenset(word for value in sample for word in split_date_words(value[:MAX_DATE_LENGTH]))
        return cls(vocabulary=vocabulary, user_order=user_order)

    def parse_timestamp(self, value: str, time_value: str = "") -> int | None:
        """Return the Unix time of the cell `value`, or None. `time_value` is from a separate time column."""
        if _RFC5322_DATE.match(value):
            return dates.parse_header_date(value)
        day, time_seconds = parse_date_and_time(_normalize_cell(value), self.vocabulary)
        if isinstance(day, NumericDate):
            day = self._resolve_numeric_date(day)
        if time_value and time_seconds == 0:
            time_seconds, _ = extract_time(_normalize_cell(time_value))
        midnight = _get_plausible_midnight(day) if day else None
        return None if midnight is None or time_seconds is None else midnight + time_seconds

    def _resolve_numeric_date(self, numeric_date: NumericDate) -> date | None:
        dates_by_order = _get_dates_by_order(numeric_date)
        if len(numeric_date.first) == 4:
            return dates_by_order.get("year-first")
        candidates = {order: day for order, day in dates_by_order.items() if order in self.orders}
        if self.user_order in candidates:
            return candidates[self.user_order]
        days = set(candidates.values())
        return days.pop() if len(days) == 1 else None

    def infer_order(
        self, cells: Iterable[tuple[int, str]], column_name: str
    ) -> tuple[DateColumnFormat, AmbiguousDate | None]:
        """Return a copy with `orders` inferred from `cells`, and the first cell that remains ambiguous.

        `cells` holds the row number and the value of every cell in the column.
        """
        first_cells: dict[NumericDate, tuple[int, str]] = {}
        for row_number, value in cells:
            numeric_date = _find_order_dependent_date(value)
            if numeric_date and numeric_date not in first_cells and _get_dates_by_order(numeric_date):
                first_cells[numeric_date] = row_number, value[:MAX_DATE_LENGTH].strip()
        texts = (column_name, *(value for _, value in first_cells.values()))
        orders = _infer_orders(list(first_cells), any(map(_EAST_ASIAN_LETTER.search, texts)), self.user_order)
        for numeric_date, (row_number, value) in first_cells.items():
            candidates = {
                order: day for order, day in _get_dates_by_order(numeric_date).items() if order in orders
            }
            if len(set(candidates.values())) > 1 and self.user_order not in candidates:
                return replace(self, orders=orders), AmbiguousDate(row_number, value, candidates)
        return replace(self, orders=orders), None


def _infer_orders(
    numeric_dates: Sequence[NumericDate], is_east_asian: bool, user_order: DateOrder | None
) -> list[DateOrder]:
    """Return the orders that fit all `numeric_dates`, or only `user_order` if it is one of them."""
    orders = [
        order
        for order in DATE_ORDERS
        if all(order in _get_dates_by_order(numeric_date) for numeric_date in numeric_dates)
    ]
    if user_order in orders:
        return [user_order]
    # Almost any date like 13/03/24 is valid year-first. Keep that order only for locales that use it, or if
    # the first number varies less than the third, as a year would.
    first_count = len({numeric_date.first for numeric_date in numeric_dates})
    third_count = len({numeric_date.third for numeric_date in numeric_dates})
    if len(orders) > 1 and "year-first" in orders and not (is_east_asian or first_count < third_count):
        orders.remove("year-first")
    # No locale combines month-first order with dots.
    is_dotted = all(numeric_date.separator == "." for numeric_date in numeric_dates)
    if is_dotted and "day-first" in orders and "month-first" in orders:
        orders.remove("month-first")
    # A spreadsheet that opens another locale's dates swaps day and month in some, which mixes both orders.
    return orders or ["day-first", "month-first"]


def is_date(value: str) -> bool:
    """Return whether the cell `value` looks like a date. Bare numbers and sentences with a date do not."""
    if len(value) > MAX_DATE_LENGTH or _NUMBER.fullmatch(value) or len(re.findall(r"\d+", value)) < 2:
        return False
    if numeric_date := _find_order_dependent_date(value):
        is_parsable = bool(_get_dates_by_order(numeric_date))
    else:
        is_parsable = DateColumnFormat().parse_timestamp(value) is not None
    words = split_words(_normalize_cell(value))
    return is_parsable and (words[0][0].isdigit() or is_month_or_weekday(words[0]))


def is_time(value: str) -> bool:
    """Return whether the cell `value` holds only a time of day."""
    text = _normalize_cell(value)
    if len(text) > _MAX_TIME_LENGTH or not TIME_OF_DAY.search(text):
        return False
    return not re.search(r"\d", extract_time(text)[1])
