"""Describes the events of an iCalendar file."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

from icalendar import Calendar, Component

from sendless.host.mail.decoding import decode
from sendless.host.renderer.documents.result import MAX_CALENDAR_BYTES, Reason, Unreadable, broken_on_error

_METHODS = {
    "REQUEST": "Invitation",
    "CANCEL": "Cancellation",
    "REPLY": "Reply",
    "COUNTER": "Proposal of a new time",
    "DECLINECOUNTER": "Refusal of a new time",
}
_ANSWERS = {"ACCEPTED": "accepted", "DECLINED": "declined", "TENTATIVE": "maybe", "DELEGATED": "delegated"}
_STATUSES = {"CANCELLED": "cancelled", "TENTATIVE": "tentative", "COMPLETED": "completed"}
_PERIODS = {
    "SECONDLY": "second",
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
_WEEKDAYS = {
    day[:2].upper(): f"{day}day" for day in ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")
}
_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"}


def calendar_text(data: bytes, charset: str, *, description: bool = True) -> str:
    """The text is not yet sanitized. Raises `Unreadable`."""
    if len(data) > MAX_CALENDAR_BYTES:
        raise Unreadable(Reason.CALENDAR_TOO_LARGE)
    with broken_on_error():
        # Lines are folded by bytes, even within a character. And icalendar may take a string for a path.
        unfolded = data.replace(b"\r\n ", b"").replace(b"\r\n\t", b"")
        calendars = Calendar.from_ical(decode(unfolded, charset or None).encode(), multiple=True)
        if not calendars:
            raise Unreadable(Reason.BROKEN)
        events = [
            "\n".join(_describe(event, _text(calendar, "METHOD").upper(), description))
            for calendar in calendars
            for event in calendar.walk()
            if event.name in ("VEVENT", "VTODO")
        ]
    return "\n\n".join(events) or "[no events]"


def _describe(event: Component, method: str, description: bool) -> Iterator[str]:
    title = _METHODS.get(method, "Task" if event.name == "VTODO" else "Event")
    yield f"{title}: {_text(event, 'SUMMARY') or '(no title)'}"
    fields = {
        "Status": _STATUSES.get(_text(event, "STATUS").upper()),
        **_start_and_end(event),
        "Due": _times(event, "DUE"),
        "Occurrence of a series": _times(event, "RECURRENCE-ID"),
        "Repeats": "; ".join(_rule(rule) for rule in _all(event, "RRULE") if isinstance(rule, dict)),
        "Also on": _times(event, "RDATE"),
        "Except on": _times(event, "EXDATE"),
        "Place": _text(event, "LOCATION"),
        "Organizer": ", ".join(map(_person, _all(event, "ORGANIZER"))),
        "Answer" if method == "REPLY" else "Attendees": ", ".join(map(_person, _all(event, "ATTENDEE"))),
        "Comment": description and _text(event, "COMMENT"),
        "Description": description and "\n".join(map(str, _all(event, "DESCRIPTION"))).strip(),
    }
    yield from (f"{label}: {value}" for label, value in fields.items() if value)


def _all(event: Component, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def _text(event: Component, name: str) -> str:
    """On one line, so that a value cannot pass for another field."""
    return " ".join(" ".join(map(str, _all(event, name))).split())


def _values(event: Component, name: str) -> list[tuple[Any, str]]:
    """Each date, time or duration with its zone's name. icalendar keeps one that is malformed as a string."""
    return [
        (each.dt[0] if isinstance(each.dt, tuple) else each.dt, str(found.params.get("TZID", "")))
        for found in _all(event, name)
        if not isinstance(found, str)
        for each in getattr(found, "dts", [found])
    ]


def _start_and_end(event: Component) -> dict[str, str]:
    starts, ends = _values(event, "DTSTART"), _values(event, "DTEND")
    if not starts or not isinstance(starts[0][0], date):
        return {"Start": "(not readable)" if "DTSTART" in event else ""}
    start, zone = starts[0]
    durations = [
        (start + span, zone) for span, _ in _values(event, "DURATION") if isinstance(span, timedelta)
    ]
    end, end_zone = (ends or durations or [(None, "")])[0]
    if type(start) is date and (end is None or type(end) is date):
        last = end - timedelta(1) if end and end > start else start  # the file gives the day after the last
        return {
            "Start": f"{_time(start)} (all day)",
            "End": f"{_time(last)} (all day)" if last > start else "",
        }
    return {"Start": _time(start, zone), "End": _time(end, end_zone)}


def _times(event: Component, name: str) -> str:
    return ", ".join(_time(value, zone) for value, zone in _values(event, name))


def _time(value: object, zone: str = "") -> str:
    if not isinstance(value, datetime):
        return f"{value:%A} {value.isoformat()}" if isinstance(value, date) else ""
    offset = f"{value:%z}"
    known = f"UTC{offset[:3]}:{offset[3:5]}".removesuffix("+00:00") if offset else ""
    names = dict.fromkeys(name for name in (" ".join(zone.split()), known) if name)
    return f"{_time(value.date())} {value:%H:%M} ({', '.join(names) or 'local time'})"


def _rule(rule: dict[str, list[Any]]) -> str:
    parts = {name.upper(): values for name, values in rule.items() if name.upper() != "WKST"}
    period, interval = _PERIODS.get(parts.pop("FREQ", [""])[0], "period"), parts.pop("INTERVAL", [1])[0]
    words = [f"every {period}" if interval == 1 else f"every {interval} {period}s"]
    if days := parts.pop("BYDAY", None):
        words.append(f"on {', '.join(map(_weekday, days))}")
    if days := parts.pop("BYMONTHDAY", None):
        words.append(f"on day {', '.join(map(str, days))}")
    ending = [f"for {count} occurrences" for count in parts.pop("COUNT", ())]
    ending += (f"until {_time(until)}" for until in parts.pop("UNTIL", ()))
    words += (f"({name}={','.join(map(str, values))})" for name, values in parts.items())
    return " ".join(words + ending)


def _weekday(code: str) -> str:
    day = _WEEKDAYS.get(code[-2:].upper(), "")
    return f"the {_ORDINALS.get(int(code[:-2]), code[:-2])} {day}" if code[:-2] else day


def _person(person: Any) -> str:
    address = str(person)[7:] if str(person).lower().startswith("mailto:") else str(person)
    name = str(person.params.get("CN", address))
    notes = [_ANSWERS.get(str(person.params.get("PARTSTAT")).upper())]
    notes.append("optional" if person.params.get("ROLE") == "OPT-PARTICIPANT" else None)
    text = address if name == address else f"{name} <{address}>"
    return " ".join(text.split()) + "".join(f" ({note})" for note in notes if note)
