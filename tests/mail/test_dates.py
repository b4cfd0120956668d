"""Tests of the date parser that mail headers and table cells share."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
from babel.dates import format_datetime
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail import date_words, dates
from nbdesk.mailboxes.readers.tables.table_dates import DateColumnFormat


def assert_both_parse(value, expected):
    """Assert that `value` is the UTC time `expected` (ISO 8601, or None) as a header and as a cell."""
    timestamp = expected and datetime.fromisoformat(expected).replace(tzinfo=UTC).timestamp()
    assert (dates.parse_header_date(value), DateColumnFormat().parse_timestamp(value)) == (
        timestamp,
        timestamp,
    )


@pytest.mark.parametrize("month", range(1, 13))
@pytest.mark.parametrize(
    ("locale", "pattern"),
    [
        *(("hr", pattern) for pattern in ("medium", "long", "full", "EEE, d LLLL y HH:mm Z")),
        *((locale, "EEE, d MMM y HH:mm:ss Z") for locale in ("hr", "pl", "cs", "ar_SY")),
        *((locale, "full") for locale in ("pl", "cs")),
    ],
)
def test_months_whose_names_share_a_word(locale, pattern, month):
    for day in range(10, 17):  # Every weekday.
        expected = datetime(2023, month, day, 15, 2)
        assert_both_parse(format_datetime(expected, pattern, locale=locale), expected.isoformat())


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        pytest.param("5 lipnja 2023", "2023-06-05", id="Croatian name"),
        pytest.param("5 lipanj 2023", "2023-06-05", id="Croatian nominative"),
        pytest.param("5 srpnja 2023", "2023-07-05", id="Croatian July"),
        pytest.param("5 studenog 2023", "2023-11-05", id="Croatian short genitive"),
        pytest.param("5 lipiec 2023", "2023-07-05", id="Polish name"),
        pytest.param("5 srpna 2023", "2023-08-05", id="Czech name"),
        pytest.param("5. listopadu 2023", "2023-11-05", id="Czech genitive"),
        pytest.param("četvrtak, 5 listopada 2023", "2023-10-05", id="Croatian weekday"),
        pytest.param("niedziela, 5 listopada 2023", "2023-11-05", id="Polish weekday"),
        pytest.param("pon, 2 lis 2023", "2023-10-02", id="shared weekday in October"),
        pytest.param("pon, 6 lis 2023", "2023-11-06", id="shared weekday in November"),
        pytest.param("Mon, 5 lip 2023", "2023-06-05", id="English weekday"),
        pytest.param("31 listopada 2023", "2023-10-31", id="month length"),
        pytest.param("5. listopada 2023.", "2023-10-05", id="Croatian notation"),
        pytest.param("5 listopada 2023 r.", "2023-11-05", id="Polish notation"),
        *((f"5 {name} 2023", None) for name in ("listopad", "listopada", "lis", "lip", "srp")),
    ],
)
def test_conflicting_month_name_is_resolved_by_context(value, expected):
    assert_both_parse(value, expected)


def test_no_locale_uses_english_name_for_another_month():
    """`find_months` relies on this to resolve English names without loading Babel."""
    for names in date_words._load_locale_names().values():
        assert all(
            names.months.get(name, month) == month for name, month in date_words.ENGLISH_MONTHS.items()
        )


def test_ambiguous_date_header_falls_back_to_received():
    headers = {"date": ["5 lis 2023 10:00 +0100"], "received": ["by a.example; 9 Sep 2001 01:46:40 +0000"]}
    assert dates.get_message_timestamp(headers) == 10**9


@pytest.mark.parametrize(
    ("name", "month"), [("fév", 2), ("Sept", 9), ("juill", 7), ("MAERZ", 3), ("Mrz", 3), ("февр.", 2)]
)
def test_nonstandard_month_spelling_after_weekday_that_resembles_march(name, month):
    assert_both_parse(f"mar., 3 {name} 2015", f"2015-{month:02}-03")


@pytest.mark.parametrize(
    "value",
    [
        "09 Sep 2001 01:46:40.0562 (UTC) FILETIME=[645FFA20:01C23753]",
        "Sunday, September 9, 2001 1:46:40AM<br> 3 more lines",
        "Sun, 9 Sep 2001 01:46:40 GMT0BST",
        "for <ann1@example.org> Sat, 8 Sep 2001 20:46:40 -0500 (CDT)",
        "Sun, 9 Sep 0101 01:46:40",
        "Sun, 9 Sep 2001 01:46:40 (added by mx1.example.org)",
        "by mx1.example.org (8.9.1/8.9.1) id IAA18739 Sun, 9 Sep 2001 03:46:40 +0200",
        "by mx-1-2-79 with SMTP id 4 2001-09-09 01:46:40.5 +0000 UTC",
    ],
)
def test_header_date_with_surrounding_text(value):
    assert dates.parse_header_date(value) == 10**9


def test_english_dates_do_not_import_babel():
    values = [
        *(f"Tue, 17 Mar 2015 10:00:00 {zone}" for zone in ("+0100", "GMT", "CET", "XYZT", "A", "PM EST", "")),
        "17 Mar 2015 11:00:00 Eastern Daylight Time",
        "Tue Mar 17 10:00:00 2015",
        "Tue Mar 17 10:00:00 CET 2015",
        "March 17th, 2015 at 3:00 PM",
        "2015-03-17T10:00:00Z",
    ]
    script = f"""
import sys
from nbdesk.mail.parser import parse_message
assert all(parse_message(f"Date: {{value}}\\n\\nHi".encode()).date for value in {values})
assert "babel" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


FRAGMENTS = [*"0129/-.:, +T(<年月日٣²ſ", "2024", "0102", "31", "10:00", "Mar", "lis", "PM", "GMT", "CET"]


@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join))
def test_any_header_gives_plausible_timestamp_or_none(value):
    assert 0 < (dates.parse_header_date(value) or 1) < 2**32
