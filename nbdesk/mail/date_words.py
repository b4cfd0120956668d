"""The names of months, weekdays, day periods (AM, PM) and time zones, for mail headers and tables.

Names in other languages come from the Unicode CLDR, through Babel. Loading them takes about 0.3 seconds, so
English words are resolved without it. Every `word` parameter is normalized by `split_words`.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from nbdesk.mail.word_splitting import split_words

if TYPE_CHECKING:
    from babel import Locale

_LOCALE_CODES = """
    en en_GB de de_AT fr fr_CA es es_MX ca it pt nl sv nb da fi is et lv lt pl cs sk hu ro hr sl sr sr_Latn bg
    ru uk be gl af el tr he ar ar_SY fa hi bn th vi id ms fil zh zh_Hant ja ko"""
_ABBREVIATION_LENGTH = 3


def _index_names(names: str, start: int) -> dict[str, int]:
    """Map each of the space-separated `names`, and its abbreviation, to its position counted from `start`."""
    return {
        spelling: number
        for number, name in enumerate(names.split(), start)
        for spelling in (name, name[:_ABBREVIATION_LENGTH])
    }


ENGLISH_MONTHS = _index_names(
    "january february march april may june july august september october november december", 1
)
ENGLISH_WEEKDAYS = _index_names("monday tuesday wednesday thursday friday saturday sunday", 0)

# Spellings that the CLDR lacks: those of Windows, and German without umlauts.
_EXTRA_MONTHS = {
    "de": {"mrz": 3, "maerz": 3},
    "es": {"sep": 9, "set": 9},
    "ru": {"фев": 2, "сен": 9, "ноя": 11},
}
_COMMON_DAY_PERIODS = {
    **dict.fromkeys(("am", "vorm", "dop", "de", "早上", "凌晨", "清晨"), False),
    # The Malay "PTG" is in the CLDR, but would be mistaken for a time zone.
    **dict.fromkeys(("pm", "nachm", "odp", "du", "ptg", "晚上", "中午", "傍晚"), True),
}

# By hours east of UTC. An ambiguous name has its RFC 5322 meaning, or else the most common one.
_ZONE_NAMES_BY_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "AST EDT",
    -3.5: "NST",
    -3: "ADT ART BRT",
    -2.5: "NDT",
    -2: "BRST",
    0: "GMT UTC",
    1: "BST CET MET MEZ WEST WAT",
    2: "CEST MEST MESZ EET SAST CAT",
    3: "EEST MSK IDT EAT TRT",
    3.5: "IRST IRT",
    4: "MSD",
    5: "PKT",
    5.5: "IST",
    7: "ICT WIB",
    8: "HKT SGT AWST PHT MYT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_ZONE_OFFSET_SECONDS = {
    name: int(hours * 3600) for hours, names in _ZONE_NAMES_BY_HOURS.items() for name in names.split()
}
_WINDOWS_ZONES = {
    "EASTERN": "EST",
    "CENTRAL": "CST",
    "MOUNTAIN": "MST",
    "PACIFIC": "PST",
    "GMT": "UTC",
    **dict.fromkeys(("W. EUROPE", "W EUROPE", "ROMANCE", "CENTRAL EUROPE", "CENTRAL EUROPEAN"), "CET"),
    "FLE": "EET",
    "TOKYO": "JST",
    "CHINA": "HKT",
    "INDIA": "IST",
    "AUS EASTERN": "AEST",
}
_ZONE = re.compile(
    rf"(?:^|(?<=[\dM])) +(?:US )?(?:({'|'.join(_WINDOWS_ZONES)}) (?:STANDARD|(DAYLIGHT|SUMMER)) TIME"
    rf"|({'|'.join(_ZONE_OFFSET_SECONDS)})(?:( ?DST)|\d[A-Z]*)?)\b",
    re.IGNORECASE | re.ASCII,
)
_ZONE_ABBREVIATION = re.compile(r"[A-Z]|[A-Z]{3,}")
_ENGLISH_NON_MONTHS = {*ENGLISH_WEEKDAYS, "st", "nd", "rd", "th", "at", "of", "am", "pm"}


class MonthCandidate(NamedTuple):
    """The month, from 1 to 12, that a word names in one locale."""

    month: int
    locale_code: str
    weekdays: Mapping[str, int]
    """The locale's weekday names. Monday is 0."""


class _LocaleNames(NamedTuple):
    months: dict[str, int]
    weekdays: dict[str, int]


def _iter_locales() -> Iterator[tuple[str, Locale]]:
    """Yield each supported locale with its code. Babel's cache of them all would take 50 MB per process."""
    from babel import Locale, localedata

    for code in _LOCALE_CODES.split():
        yield code, Locale.parse(code)
        localedata.clear_caches()


@cache
def _load_locale_names() -> dict[str, _LocaleNames]:
    """Return the month and weekday names by locale code."""
    names_by_code = {}
    for code, locale in _iter_locales():
        months, weekdays = dict(_EXTRA_MONTHS.get(code, {})), {}
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for month, name in locale.months[context][width].items():
                    # Catalan has "de març", and Thai "มี.ค.". Some languages only number their months.
                    if not any(map(str.isdigit, name)):
                        words = split_words(name.replace(".", ""))
                        months[words[-1]] = months[" ".join(words)] = month
                for weekday, name in locale.days[context][width].items():
                    weekdays[split_words(name.replace(".", ""))[0]] = weekday
        if code == "he":  # The preposition "in" is a prefix.
            months |= {f"ב{name}": month for name, month in months.items()}
        names_by_code[code] = _LocaleNames(months, weekdays)
    return names_by_code


@cache
def _load_day_periods() -> dict[str, bool]:
    """Map each translation of AM to False and of PM to True. Words that mean both are omitted."""
    am_words, pm_words = set(), set()
    for _, locale in _iter_locales():
        for width in ("wide", "abbreviated"):
            periods = locale.day_periods["format"][width]
            am_words.add("".join(split_words(periods.get("am", "am"))))
            pm_words.add("".join(split_words(periods.get("pm", "pm"))))
    return {word: word in pm_words for word in am_words ^ pm_words}


def is_pm(text: str) -> bool | None:
    """Return True if `text` is PM or a translation of it, False for AM, and None for anything else."""
    word = "".join(split_words(text))
    if word in _COMMON_DAY_PERIODS:
        return _COMMON_DAY_PERIODS[word]
    if not word or word in _ENGLISH_NON_MONTHS or _ZONE_ABBREVIATION.fullmatch(text):
        return None
    return _load_day_periods().get(word)


def is_month_or_weekday(word: str) -> bool:
    """Return whether `word` names a month or a weekday in any supported locale."""
    return any(word in names.months or word in names.weekdays for names in _load_locale_names().values())


@lru_cache(maxsize=1024)
def find_months(word: str, *, is_prefix: bool = False) -> tuple[MonthCandidate, ...]:
    """Return the month that `word` names in each locale or, with `is_prefix`, whose name starts with it.

    The months may differ: "listopad" is November in Polish and Czech, and October in Croatian.
    """
    if word in ENGLISH_MONTHS:  # No supported locale uses an English name for another month.
        return (MonthCandidate(ENGLISH_MONTHS[word], "en", ENGLISH_WEEKDAYS),)
    if word in _ENGLISH_NON_MONTHS or (is_prefix and len(word) < _ABBREVIATION_LENGTH):
        return ()
    return tuple(
        MonthCandidate(month, code, names.weekdays)
        for code, names in _load_locale_names().items()
        for name, month in names.months.items()
        if name == word or (is_prefix and name.startswith(word))
    )


def count_locale_words(locale_code: str, words: Collection[str]) -> int:
    """Return how many of `words` name a month or a weekday in the locale."""
    names = _load_locale_names()[locale_code]
    return sum(word in names.months or word in names.weekdays for word in words)


def _format_zone_offset(match: re.Match[str]) -> str:
    name = match[3].upper() if match[3] else _WINDOWS_ZONES.get(match[1].upper(), "UTC")
    seconds = _ZONE_OFFSET_SECONDS[name] + 3600 * bool(match[2] or match[4])
    return f" {'-' if seconds < 0 else '+'}{abs(seconds) // 3600:02}{abs(seconds) // 60 % 60:02}"


def replace_zone_name(text: str) -> str:
    """Replace the first time zone name in `text`, which follows a time, with an offset such as +0100."""
    return _ZONE.sub(_format_zone_offset, text, count=1)
