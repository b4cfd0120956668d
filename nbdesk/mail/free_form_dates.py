"""The parser for dates and times in any locale's format, shared by mail headers and table cells.

Callers pass text through `normalize_date` first, and choose the field order of a `NumericDate` themselves.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from nbdesk.core.time_units import DAY_SECONDS
from nbdesk.mail import date_words
from nbdesk.mail.date_words import MonthCandidate
from nbdesk.mail.word_splitting import split_words

_EPOCH = date(1970, 1, 1)
_BUDDHIST_ERA_OFFSET = 543
_ERA_OFFSETS = {"令和": 2018, "平成": 1988, "民國": 1911, "民国": 1911}

_DIRECTION_MARKS = re.compile("[\u200e\u200f\u061c\u202a-\u202e]")
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)(?:[T _]?(\d\d)(\d\d)(\d\d)?)?(?![\d.,])")
_CJK_DATE = re.compile(rf"({'|'.join(_ERA_OFFSETS)})? ?(\d+) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일号]?")
_VIETNAMESE_DATE = re.compile(r"(?i)(\d+) (?:tháng|thg) (\d+),? (?:năm )?(\d{4})")
_NUMERIC_DATE = re.compile(r"(?<![\d:])(?<!\d\.)(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:]|\.\d)")
_YEAR = re.compile(r"(?<![-+\d])(?:19|20|25)\d\d(?!\d)")
TIME_OF_DAY = re.compile(
    r"(?<!\d)(\d\d?)(?:[:.]| ?[h時时點点시] ?| นาฬิกา )(\d\d?)(?!\d)"
    r"(?:(?:[:.]|[分분] ?| (?:min|นาที) )(\d\d?)(?:[.,]\d+)?)?[分분秒초]?"
)
_UTC_OFFSET = re.compile(r"(?<![^\sA-Z])([-+])(\d\d?):?(\d\d)?(?!\d)")
_LETTER = re.compile(r"[^\W\d_]")
# Notation that separates the locales whose month names conflict: "5. lis 2023." and "5 lis 2023 r.".
_LOCALE_NOTATIONS = {"hr": re.compile(r"\d\. ?\w+\.? \d{4}\."), "pl": re.compile(r"\d{4} ?r(?:oku)?\b")}


class NumericDate(NamedTuple):
    """The three numbers of a date as written, and the separator between them."""

    first: str
    separator: str
    second: str
    third: str

    def get_candidates(self) -> tuple[date | None, date | None, date | None]:
        """Return the date read day-first, month-first and year-first, with None where that is invalid."""
        first, _, second, third = self
        return (
            _make_date(third, second, first),
            _make_date(third, first, second),
            _make_date(first, second, third),
        )


def _make_date(year_text: str, month: str | int, day_text: str) -> date | None:
    """Return the date, or None if it is invalid. The year may have two digits, or be of the Buddhist era."""
    if len(year_text) not in (2, 4) or len(day_text) > 2:
        return None
    year = int(year_text)
    if year < 100:
        year += 2000 if year < 69 else 1900
    elif year > _EPOCH.year + _BUDDHIST_ERA_OFFSET:
        year -= _BUDDHIST_ERA_OFFSET
    with suppress(ValueError):
        return date(year, int(month), int(day_text))
    return None


def get_midnight_timestamp(day: date) -> int:
    """Return the Unix time at which `day` starts in UTC."""
    return (day - _EPOCH).days * DAY_SECONDS


def _format_cjk_date(match: re.Match[str]) -> str:
    year = int(match[2]) + _ERA_OFFSETS.get(match[1], 2000 if len(match[2]) == 2 else 0)
    return f"{year:04}-{match[3]}-{match[4]} "


def normalize_date(text: str) -> str:
    """Return `text` in NFKC, with CJK, Vietnamese and compact (20240327) dates rewritten in ISO 8601."""
    if not text.isascii():
        text = _DIRECTION_MARKS.sub("", unicodedata.normalize("NFKC", text))
        text = _CJK_DATE.sub(_format_cjk_date, text)
    if " th" in text:
        text = _VIETNAMESE_DATE.sub(r"\3-\2-\1", text)
    if match := _COMPACT_DATE.match(text):
        time_text = f" {match[4]}:{match[5]}:{match[6] or '00'}" if match[4] else ""
        return f"{match[1]}-{match[2]}-{match[3]}{time_text}{text[match.end() :]}"
    return text


def split_date_words(text: str) -> list[str]:
    """Return the normalized words of `text`, without its numbers."""
    # Thai abbreviations contain dots.
    return split_words(re.sub(r"\d+", " ", re.sub(r"(?<![A-Za-z])\.", "", text)))


@lru_cache(maxsize=256)
def _parse_time_context(previous_word: str, suffix: str) -> tuple[bool | None, int, str]:
    """Parse the day period and the zone from the word before a time and the `suffix` after it.

    Return whether it is PM (None if unstated), the UTC offset in seconds, and `suffix` without the zone.
    """
    if not _UTC_OFFSET.search(suffix):
        suffix = date_words.replace_zone_name(" " + re.sub(r"(?<!\d)\.", "", suffix))
    match = _UTC_OFFSET.search(suffix)
    offset = int(f"{match[1]}1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60) if match else 0
    next_words = re.split(r"[-+\d]", suffix)[0].strip().removeprefix("Z").split()
    # Spanish has a space inside "p. m.".
    adjacent_words = "".join(next_words[:1]), "".join(next_words[:2]), previous_word
    is_pm = next((period for period in map(date_words.is_pm, adjacent_words) if period is not None), None)
    return is_pm, offset if abs(offset) < DAY_SECONDS else 0, _UTC_OFFSET.sub("", suffix)


@lru_cache(maxsize=4096)
def extract_time(text: str) -> tuple[int | None, str]:
    """Return the time in `text` as seconds after midnight UTC, and the remaining text.

    The seconds are 0 if there is no time, and None if it is out of range. An unknown zone counts as UTC.
    """
    if not (match := TIME_OF_DAY.search(text)):
        return 0, text
    prefix = text[: match.start()]
    previous_word = "".join(prefix.split()[-1:]).removeprefix("T")
    is_pm, offset, suffix = _parse_time_context(
        previous_word if _LETTER.search(previous_word) else "", text[match.end() :]
    )
    hour, minute, second = int(match[1]), int(match[2]), int(match[3] or 0)
    if is_pm is not None and hour <= 12:
        hour = hour % 12 + 12 * is_pm
    seconds = hour * 3600 + minute * 60 + second - offset if hour <= 24 and minute < 60 else None
    return seconds, f"{prefix} {suffix}"


def extract_numeric_date(text: str) -> tuple[NumericDate | None, str]:
    """Return the date of three numbers in `text`, if any, and the remaining text."""
    match = _NUMERIC_DATE.search(text)
    # After a year, as in "9. jan. 2024 10.05.00", three numbers are the time.
    if not match or _YEAR.search(text, 0, match.start()):
        return None, text
    return NumericDate(*match.groups()), f"{text[: match.start()]} {text[match.end() :]}"


def _find_month_candidates(segments: Sequence[str]) -> Sequence[MonthCandidate]:
    """Return the meanings of the last month name in the first of `segments` that contains one."""
    for segment in segments:
        # A weekday precedes the month and may look like one: Tuesday is "mar" in Spanish.
        words = split_date_words(segment)[::-1]
        if not segment.isascii():  # Two-word names may share their last word, as in Levantine Arabic.
            words = [f"{first} {second}" for second, first in pairwise(words)] + words
        for is_prefix in (False, True):
            for word in words:
                if candidates := date_words.find_months(word, is_prefix=is_prefix):
                    return candidates
    return ()


def _resolve_ambiguous_month(
    candidates: Sequence[tuple[MonthCandidate, date]], text: str, context_words: frozenset[str]
) -> date | None:
    """Return the date among `candidates` with the best evidence, or None if different dates tie.

    The evidence, strongest first: the locale's words in `text`, its words in `context_words`, a weekday
    in `text` that agrees with the calendar, and the locale's notation.
    """
    words = split_date_words(text)
    dates_by_score: dict[tuple[int, int, bool, bool], set[date]] = {}
    for (_, locale_code, weekdays), day in candidates:
        notation = _LOCALE_NOTATIONS.get(locale_code)
        score = (
            date_words.count_locale_words(locale_code, words),
            date_words.count_locale_words(locale_code, context_words),
            any(weekdays.get(word, date_words.ENGLISH_WEEKDAYS.get(word)) == day.weekday() for word in words),
            bool(notation and notation.search(text)),
        )
        dates_by_score.setdefault(score, set()).add(day)
    best_dates = dates_by_score[max(dates_by_score)]
    return best_dates.pop() if len(best_dates) == 1 else None


@lru_cache(maxsize=4096)
def _parse_named_month_date(text: str, context_words: frozenset[str]) -> date | None:
    """Parse `text` that consists of a day, a year and words, one of which is a month name."""
    parts = re.split(r"(\d+)", text)
    if len(parts) != 5:
        return None
    prefix, first_number, infix, second_number, suffix = parts
    day_text, year_text = sorted((first_number, second_number), key=lambda number: len(number) == 4)
    candidates = [
        (candidate, day)
        for candidate in _find_month_candidates((infix, prefix, suffix))
        if (day := _make_date(year_text, candidate.month, day_text))
    ]
    if len({day for _, day in candidates}) > 1:
        return _resolve_ambiguous_month(candidates, text, context_words)
    return candidates[0][1] if candidates else None


def parse_date_and_time(
    text: str, context_words: frozenset[str] = frozenset()
) -> tuple[NumericDate | date | None, int | None]:
    """Return the date in `text`, or None if it is invalid or ambiguous, and the time as `extract_time` does.

    `context_words` come from related dates, such as the rest of a column, and identify the language.
    """
    numeric_date, remainder = extract_numeric_date(text)
    seconds, remainder = extract_time(remainder)
    return numeric_date or _parse_named_month_date(remainder, context_words), seconds
