"""Formatting of Unix timestamps in the user's time zone."""

from PySide6.QtCore import QDate, QDateTime

RECENT_DAYS = 300


def format_short_date(timestamp: int | None) -> str:
    """Return the shortest text that identifies `timestamp`: a time, a weekday or a date. None gives ""."""
    if timestamp is None:
        return ""
    date_time, today = QDateTime.fromSecsSinceEpoch(timestamp), QDate.currentDate()
    age_days = date_time.date().daysTo(today)
    if 0 <= age_days < 7:
        return date_time.toString("ddd" if age_days else "HH:mm")
    return date_time.toString("d MMM" if 0 < age_days < RECENT_DAYS else "d MMM yyyy")


def format_date_time(timestamp: int | None) -> str:
    """Return the date and time of `timestamp`, without the year if it is recent."""
    if timestamp is None:
        return "no date"
    date_time = QDateTime.fromSecsSinceEpoch(timestamp)
    is_recent = 0 <= date_time.date().daysTo(QDate.currentDate()) < RECENT_DAYS
    return date_time.toString("d MMM, HH:mm" if is_recent else "d MMM yyyy, HH:mm")


def format_full_date_time(timestamp: int | None) -> str:
    """Return the weekday, date, year and time of `timestamp`."""
    return (
        "no date"
        if timestamp is None
        else QDateTime.fromSecsSinceEpoch(timestamp).toString("ddd d MMM yyyy, HH:mm")
    )
