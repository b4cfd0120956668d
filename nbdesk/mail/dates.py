"""Parsing the dates in mail headers into Unix time."""

import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime

from nbdesk.core.time_units import DAY_SECONDS

_MIN_TIMESTAMP = 365 * DAY_SECONDS  # An unset clock gives 1970.
_MAX_FUTURE_SECONDS = 366 * DAY_SECONDS
_MAX_VALUE_LENGTH = 100  # Enough for any date followed by a comment.
# Mail clients and servers record in these when a message was forwarded or delivered.
_FALLBACK_HEADERS = ("x-original-date", "sent", "resent-date", "delivery-date", "x-originalarrivaltime")
# The standard library ignores the offset in "GMT+0100".
_PREFIXED_OFFSET = re.compile(r"(?:GMT|UTC?) *([-+])(\d\d?):?(\d\d)?\b")
# Some clients count years from 1900, and write 2002 as 102 or 0102.
_YEAR_SINCE_1900 = re.compile(r"(?<= )0?(1\d\d)(?= +\d\d?:)")
# Text whose numbers would be mistaken for a part of the date.
_NON_DATE_TEXT = re.compile(
    r"""
    ^\s*(?:from|by|id)\ .*?(?=\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|\d{4}-\d\d-\d\d\ )|$)  # Received without a ";"
    | \([^()]*(?:\)|$)  # A comment
    | ^[^\d<]*<[^<>]*>  # A leading address or HTML tag
    | (?:<|\b[A-Za-z]+=).*  # Trailing HTML or parameters, such as Exchange's FILETIME=[...]
    """,
    re.VERBOSE | re.DOTALL,
)


def _parse_rfc5322(value: str) -> int | None:
    """Return the Unix time of an upper-case RFC 5322 date with a known zone, or None for other text."""
    try:
        parsed = parsedate_to_datetime(value)
    except ValueError, OverflowError:
        return None
    # `tzinfo` is None for -0000, and also where "PM" or an unknown name is in the zone's position.
    if not parsed.tzinfo and " -0000" not in value:
        return None
    if parsed.year < 200:  # See _YEAR_SINCE_1900.
        parsed = parsed.replace(year=parsed.year + 1900)
    return int((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp())


def _parse_free_form(value: str) -> int | None:
    """Return the Unix time of a date in any other format, or None if it is invalid or ambiguous."""
    from nbdesk.mail import free_form_dates  # Most mail never needs its patterns compiled.

    value = _NON_DATE_TEXT.sub(" ", value).replace("+-", "-")
    value = _YEAR_SINCE_1900.sub(lambda match: str(1900 + int(match[1])), value)
    day, time_seconds = free_form_dates.parse_date_and_time(free_form_dates.normalize_date(value.strip()))
    if day is None or time_seconds is None:
        return None
    # A header has no column that could decide the order of 01/02/2015.
    days = day.get_candidates() if isinstance(day, free_form_dates.NumericDate) else (day,)
    timestamps = {free_form_dates.get_midnight_timestamp(day) + time_seconds for day in days if day}
    timestamps = set(filter(get_plausible_timestamp, timestamps))
    return timestamps.pop() if len(timestamps) == 1 else None


def get_plausible_timestamp(timestamp: int | None) -> int | None:
    """Return `timestamp` if it is plausible for mail (after 1970, at most a year ahead), otherwise None."""
    return timestamp if timestamp and _MIN_TIMESTAMP < timestamp < time.time() + _MAX_FUTURE_SECONDS else None


def parse_header_date(value: str) -> int | None:
    """Return the Unix time of the header date `value`, or None if it is invalid, ambiguous or implausible."""
    value = value[:_MAX_VALUE_LENGTH]
    upper_value = value.upper()
    if ("GMT" in upper_value or "UT" in upper_value) and (match := _PREFIXED_OFFSET.search(upper_value)):
        value = upper_value = upper_value.replace(match[0], f" {match[1]}{match[2]:0>2}{match[3] or '00'}")
    timestamp = _parse_rfc5322(upper_value)
    return _parse_free_form(value) if timestamp is None else get_plausible_timestamp(timestamp)


def get_message_timestamp(headers: Mapping[str, Sequence[str]]) -> int | None:
    """Return the Unix time at which a message was sent or, if `headers` lack that, received."""
    for value in headers.get("date", ()):
        if timestamp := parse_header_date(value):
            return timestamp
    for value in headers.get("received", ()):
        if timestamp := parse_header_date(value.rpartition(";")[2]):
            return timestamp
    timestamps = (parse_header_date(value) for name in _FALLBACK_HEADERS for value in headers.get(name, ()))
    return next(filter(None, timestamps), None)
