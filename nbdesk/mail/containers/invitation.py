"""Text extraction from calendar invitations: iCalendar (RFC 5545) and its predecessor vCalendar."""

import binascii
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from nbdesk.mail.charsets import decode_text

CALENDAR_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*BEGIN:VCALENDAR", re.IGNORECASE)
MAX_EVENT_COUNT = 20
"""A file with more events is a calendar export, not an invitation."""

_FOLD = re.compile(rb"\r?\n[ \t]")
_QUOTED_PRINTABLE = re.compile(rb"(?im)^([^:\n]{1,100}QUOTED-PRINTABLE[^:\n]{0,100}:)((?>.*=\r?\n)*+.*)")
_PROPERTY = re.compile(r'^([\w-]++)((?>[^":\n]++|"[^"\n]*+")*+):([^\r\n]*)', re.MULTILINE)
_ESCAPE = re.compile(r"\\([\\;,nN])")
_DATE_TIME = re.compile(r"(\d{8})(?:T(\d{4})\d{0,2}(Z?))?")
_TIME_ZONE = re.compile(r'TZID=(?:"([^"]*)|([^;]*))', re.IGNORECASE)
_EVENT_COMPONENTS = ("VEVENT", "VTODO", "VJOURNAL")

_Properties = dict[str, tuple[str, str]]
"""The parameters and the value of each property, by upper-case name."""


class CalendarEvent(NamedTuple):
    """The displayable text of an event, to-do or journal entry."""

    overview: str
    """The summary, time, location and comment, one per line."""
    description: str
    html: str
    """The description as HTML. Some clients provide only this form."""


def _parse_components(text: str) -> Iterator[_Properties]:
    """Yield the properties of each event in `text`, excluding those of its alarms."""
    properties: _Properties = {}
    depth = 0
    for line in _PROPERTY.finditer(text):
        name, value = line[1].upper(), line[3].strip()
        if name == "BEGIN" and (depth or value.upper() in _EVENT_COMPONENTS):
            depth += 1
        elif name == "END" and depth:
            depth -= 1
            if not depth:
                yield properties
                properties = {}
        elif depth == 1:
            properties.setdefault(
                name, (line[2], _ESCAPE.sub(lambda match: "\n" if match[1] in "nN" else match[1], value))
            )
    if properties:
        yield properties


def _format_time_range(event: _Properties) -> str:
    """Format the times of `event` in the organizer's time zone, independently of the local time zone."""
    days, times, zones = list[str](), list[str](), list[str]()
    for parameters, value in (event[name] for name in ("DTSTART", "DTEND", "DUE") if name in event):
        try:
            if not (match := _DATE_TIME.match(value)):
                continue
            date_time = datetime.strptime(match[1] + (match[2] or "0000"), "%Y%m%d%H%M")
            if days and not match[2]:  # The end date of an all-day event is exclusive.
                date_time -= timedelta(days=1)
        except ValueError, OverflowError:
            continue
        day, zone = date_time.date().isoformat(), _TIME_ZONE.search(parameters)
        times.append(" ".join([day] * (day not in days) + [f"{date_time:%H:%M}"] * bool(match[2])))
        days.append(day)
        zones.append("UTC" if match[3] else (zone[1] or zone[2] or "") if zone else "")
    if len(set(zones)) > 1:
        return " to ".join(f"{time} {zone}".strip() for time, zone in zip(times, zones, strict=True))
    return " ".join([" to ".join(filter(None, times)), *zones[:1]]).strip()


def _make_event(event: _Properties) -> CalendarEvent:
    summary, location, description, html, comment = (
        event.get(name, ("", ""))[1].strip()
        for name in ("SUMMARY", "LOCATION", "DESCRIPTION", "X-ALT-DESC", "COMMENT")
    )
    lines = [
        summary,
        (time_range := _format_time_range(event)) and f"When: {time_range}",
        location and f"Where: {location}",
        comment,
    ]
    return CalendarEvent("\n".join(filter(None, lines)), description, html)


def parse_events(data: bytes, charset: str) -> list[CalendarEvent]:
    """Return the first MAX_EVENT_COUNT events of the calendar `data`, which is encoded in `charset`."""
    data = _QUOTED_PRINTABLE.sub(
        lambda line: line[1] + rb"\n".join(binascii.a2b_qp(line[2]).splitlines()), data
    )
    # Lines are folded at byte offsets, possibly inside a multibyte character.
    text = decode_text(_FOLD.sub(b"", data), charset)
    return [_make_event(event) for event in islice(_parse_components(text), MAX_EVENT_COUNT)]
