"""Tests of date columns in tables, in the formats that spreadsheets use in each locale."""

import csv
import io
import zipfile
from datetime import UTC, datetime

import pytest
from babel.dates import format_datetime
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.readers.tables.table_dates import DateColumnFormat, is_date, is_time
from tests.mailboxes.reading import filter_issues, filter_messages, write_and_read


def build_csv(cells, names=("Date",)):
    text = io.StringIO()
    rows = [
        [*([cell] if isinstance(cell, str) else cell), f"Note number {index}"]
        for index, cell in enumerate(cells)
    ]
    csv.writer(text).writerows([[*names, "Body"], *rows])
    return text.getvalue().encode()


def format_dates(results):
    timestamps = [parse_message(raw_message.raw).date for raw_message in filter_messages(results)]
    return [
        timestamp and f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M}" for timestamp in timestamps
    ]


def read_dates_and_issues(directory, cells, names=("Date",), **options):
    results = write_and_read(directory, "a.csv", build_csv(cells, names), **options)
    return format_dates(results), filter_issues(results)


LOCALES = """en_US en_GB en_CA en_AU en_IN de de_AT fr fr_CA es es_MX es_CO ca it pt pt_PT nl sv nb da fi et
    lv lt pl cs sk hu ro sl sr bg ru uk el tr he ar ar_EG hi th vi id ms zh zh_TW ja ko"""


@pytest.mark.parametrize("format_length", ["short", "medium", "long", "full"])
@pytest.mark.parametrize("locale", LOCALES.split())
def test_cldr_formats_of_each_locale(tmp_path, locale, format_length):
    expected_times = [datetime(2024, month, 2 * month + 7, 2 * month - 2, 5) for month in range(1, 13)]
    cells = [format_datetime(expected, format_length, locale=locale) for expected in expected_times]
    assert read_dates_and_issues(tmp_path, cells) == (
        [f"{expected:%Y-%m-%d %H:%M}" for expected in expected_times],
        [],
    )


@pytest.mark.parametrize(
    "cell",
    [
        *("27/03/24 15:02", "3/27/24 3:02 PM", "27-Mar-24 15:02", "27. Mrz 2024 15:02", "27.3.2024 15.02"),
        *(
            "Wed 3/27/2024 3:02pm",
            "27/03/2024 03:02:00 p. m.",
            "2024/3/27 下午 03:02",
            "2024-03-27 오후 3:02",
        ),
        *("2024年3月27日 15時02分", "令和6年3月27日 午後3:02", "27/3/2567 15:02", "27 mars 2024 à 15h02"),
        *("45378.62638889", "45378,62638889", "1711551720", "1711551720000", "1711551720.25", "202403271502"),
        *("2024-03-27T16:02:00.123+01:00", "2024-03-27T15:02:00Z", "20240327T150200Z", '="27/03/2024 15:02"'),
        *("Wed, 27 Mar 2024 11:02:00 -0400", "Wed Mar 27 11:02:00 EDT 2024", "3/27/2024 10:02 AM GMT-5"),
        *(
            "Wed Mar 27 2024 16:02:00 GMT+0100 (Central European Standard Time)",
            "March 27th, 2024 at 3:02 PM",
        ),
        *(
            "Wed, 27 Mar 2024 15:02:00 GMT",
            "27/03/2024 3:02 CH",
            "27.03.2024 18:02 MSK",
            "15:02 27/03/2024",
            "27.03.2024 15:02 Uhr",
        ),
    ],
)
def test_non_cldr_formats(tmp_path, cell):
    assert read_dates_and_issues(tmp_path, [cell]) == (["2024-03-27 15:02"], [])


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        (("Datum", "Uhrzeit"), ("27.03.2024", "15:02")),
        (("Time", "Date"), ("3:02:00 PM", "3/27/2024")),
        (("Date", "Time"), ("45378", "0,62638889")),
        (("Date", "Time"), ("2024-03-27 00:00:00", "15:02")),
        (("Wann", "Genau"), ("27 März 2024", "15:02")),
        (("Received", "Modified", "Sent"), ("2024-03-28", "2024-03-29", "2024-03-27 15:02")),
    ],
)
def test_separate_date_and_time_columns(tmp_path, names, cells):
    assert read_dates_and_issues(tmp_path, [cells], names) == (["2024-03-27 15:02"], [])


@pytest.mark.parametrize("name", ["Number", "Labelled on"])
def test_unrelated_columns_are_not_message_dates(tmp_path, name):
    assert read_dates_and_issues(tmp_path, ["45378" if name == "Number" else "2024-03-27"], [name]) == (
        [None],
        [],
    )


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("last_cell", "expected_date"), [("27/03/2024", "2024-04-03"), ("03/27/2024", "2024-03-04")]
)
def test_last_row_determines_date_order(tmp_path, last_cell, expected_date, is_zipped):
    content = build_csv(["03/04/2024"] * 3000 + [last_cell])
    if is_zipped:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("a.csv", content)
        content = buffer.getvalue()
    results = write_and_read(tmp_path, "a.zip" if is_zipped else "a.csv", content, date_order="month-first")
    assert (set(format_dates(results)), filter_issues(results)) == (
        {f"{expected_date} 00:00", "2024-03-27 00:00"},
        [],
    )


@pytest.mark.parametrize(
    ("cells", "expected_without_order", "date_order", "expected_with_order"),
    [
        (["05/05/2024", "03/04/2024"], ["2024-05-05", None], "month-first", ["2024-05-05", "2024-03-04"]),
        (["3-4-24"], [None], "day-first", ["2024-04-03"]),
        (["24/03/15", "24/03/16"], [None, None], "year-first", ["2024-03-15", "2024-03-16"]),
        (
            ["27/03/2024", "03/28/2024", "03/04/2024"],
            ["2024-03-27", "2024-03-28", None],
            "day-first",
            ["2024-03-27", "2024-03-28", "2024-04-03"],
        ),
    ],
)
def test_ambiguous_dates_require_date_order(
    tmp_path, cells, expected_without_order, date_order, expected_with_order
):
    dates, (issue,) = read_dates_and_issues(tmp_path, cells)
    assert [date and date[:10] for date in dates] == expected_without_order
    assert (
        f"“{cells[expected_without_order.index(None)]}”" in issue.reason
        and f"--dates {date_order}" in issue.reason
    )
    assert read_dates_and_issues(tmp_path, cells, date_order=date_order) == (
        [f"{day} 00:00" for day in expected_with_order],
        [],
    )


def test_dotted_dates_default_to_day_first(tmp_path):
    assert read_dates_and_issues(tmp_path, ["03.04.2024"]) == (["2024-04-03 00:00"], [])
    assert read_dates_and_issues(tmp_path, ["03.04.2024", "03.27.2024"])[0][0] == "2024-03-04 00:00"


def test_month_name_uses_column_language(tmp_path):
    assert read_dates_and_issues(tmp_path, ["5 listopada 2023", "5 marca 2024"])[0][0] == "2023-11-05 00:00"
    assert (
        read_dates_and_issues(tmp_path, ["5. listopada 2023.", "5. ožujka 2024."])[0][0] == "2023-10-05 00:00"
    )
    assert read_dates_and_issues(tmp_path, ["5 listopada 2023"])[0] == [None]


@pytest.mark.parametrize(
    "cell", ["31/02/2024", "1.71155E+12", "########", "March 2024", "1403/01/08", "27-Mar"]
)
def test_invalid_date_is_reported_and_row_is_imported(tmp_path, cell):
    dates, (issue,) = read_dates_and_issues(tmp_path, ["2024-03-27", cell, ""])
    assert dates == ["2024-03-27 00:00", None, None]
    assert (issue.position, issue.is_failure) == ("the date in row 3", False) and cell in issue.reason


@given(
    st.lists(st.sampled_from([*"0129/-.:, +T年月日٣²", "2024", "99", "31", "Mar", "PM", "GMT"])).map("".join)
)
def test_any_cell_gives_plausible_timestamp_or_none(cell):
    assert {is_date(cell), is_time(cell)} <= {True, False}
    assert 0 < (DateColumnFormat().parse_timestamp(cell, cell) or 1) < 2**32
