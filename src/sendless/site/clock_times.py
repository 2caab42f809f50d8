"""Days and times of day as people write them, such as "weekdays at 07:30". It does no I/O."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from sendless.host.policy.english import joined
from sendless.host.policy.hours import is_open
from sendless.host.policy.model import Hours
from sendless.host.policy.values import DAY_NAMES
from sendless.site.values import quoted

_EVERY_DAY, _WEEKDAYS, _WEEKEND = tuple(range(7)), tuple(range(5)), (5, 6)
_GROUP_NAMES = {_EVERY_DAY: "every day", _WEEKDAYS: "weekdays", _WEEKEND: "weekends"}
_GROUPS = {"daily": _EVERY_DAY, "day": _EVERY_DAY, "everyday": _EVERY_DAY}
_GROUPS |= {"weekday": _WEEKDAYS, "weekend": _WEEKEND}
_TIME = r"noon|midnight|\d+(?:[:.h]\d+)?(?::00)?(?: ?[ap]\.?m\b\.?)?"
_FILLER = r"(?:[ ,;&/@.]|\b(?:at|on|and|every|each)\b)*"
_TIMES = re.compile(rf"(?:{_TIME})(?:(?!\.\d){_FILLER}(?<!\d)(?:{_TIME}))*", re.ASCII)
_RANGE = re.compile(r" ?[-\u2010-\u2014] ?|\.\.| (?:to|through|thru) ")
_PART_OF_DAY = re.compile(r"\b(morning|afternoon|evening)s?\b")
_EXAMPLE = 'Write days and a time, such as "weekdays at 07:30" or "mon, thu at 6pm".'
# Any whole year has both of a zone's offsets. It is fixed, so that a site does not go bad as time passes.
_SAMPLE_YEAR = [date(2027, 1, 1) + timedelta(days) for days in range(365)]


@dataclass(frozen=True)
class ClockTimes:
    days: tuple[int, ...]  # Monday is 0
    times: tuple[time, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError for anything that has no reading, or more than one."""
        plain = " ".join(unicodedata.normalize("NFKC", text).lower().split())
        if re.search(r"\bevery ?\d|\b(hour|minute)s?\b|hourly", plain):
            raise ValueError(f'{quoted(text)} is an interval. Write it as every = "2h", in place of `when`.')
        parts, plain = set(_PART_OF_DAY.findall(plain)), _PART_OF_DAY.sub("", plain)
        if not (times := _TIMES.search(plain)):
            raise ValueError(f"{quoted(text)} has no time of day. {_EXAMPLE}")
        before, after = plain[: times.start()], plain[times.end() :]
        if _TIMES.search(after):
            raise ValueError(
                f"{quoted(text)} is not one list of days and one list of times. {_EXAMPLE} "
                "For other times on other days, add a second routine."
            )
        days = tuple(sorted({*_days(before), *_days(after)})) or _EVERY_DAY
        written = re.findall(_TIME, times[0], re.ASCII)
        twelve_hour = any(each.rstrip(".").endswith("m") for each in written)
        clock = tuple(sorted({_time(each, twelve_hour) for each in written}))
        if parts and {each.hour < 12 for each in clock} != {part == "morning" for part in parts}:
            raise ValueError(f"{quoted(text)} names a part of the day that its time is not in. Add am or pm.")
        return cls(days, clock)

    def __str__(self) -> str:
        days = _GROUP_NAMES.get(self.days) or joined([f"{DAY_NAMES[day]}s" for day in self.days], "and")
        return f"{days} at {joined([f'{each:%H:%M}' for each in self.times], 'and')}"

    def calendar_events(self, zone: str) -> tuple[str, ...]:
        """For systemd's OnCalendar, which follows the zone's daylight saving."""
        days = ",".join(DAY_NAMES[day][:3] for day in self.days)
        return tuple(f"{days} *-*-* {each:%H:%M}:00 {zone}" for each in self.times)

    def never_within(self, hours: Hours, zone: str) -> Iterator[time]:
        dates = [day for day in _SAMPLE_YEAR if day.weekday() in self.days]
        for each in self.times:
            moments = (datetime.combine(day, each, ZoneInfo(zone)).timestamp() for day in dates)
            if not any(is_open(hours, moment) for moment in moments):
                yield each


def _days(text: str) -> Iterator[int]:
    for word in re.sub(_FILLER.removesuffix("*"), " ", _RANGE.sub("-", text)).split():
        if group := _GROUPS.get(word.removesuffix("s")):
            yield from group
        else:
            first, is_range, last = word.partition("-")
            start = _day(first or word)
            length = (_day(last or word) - start) % 7 if is_range else 0
            yield from ((start + step) % 7 for step in range(length + 1))


def _day(word: str) -> int:
    for number, name in enumerate(DAY_NAMES):
        if len(word) > 2 and name.lower().startswith(word.removesuffix("s")):
            return number
    raise ValueError(f"{quoted(word)} is not a day of the week. {_EXAMPLE} The zone goes in `timezone`.")


def _time(text: str, twelve_hour: bool) -> time:
    """With `twelve_hour`, some time in the list has am or pm."""
    if text == "noon":
        return time(12)
    found = re.fullmatch(r"(\d\d?)(?:[:.h]([0-5]\d)(?::00)?)? ?(?:([ap])\.?m\.?)?", text)
    hour, minute, half = (int(found[1]), int(found[2] or 0), found[3]) if found else (-1, 0, None)
    if text == "midnight" or (hour, minute, half) in ((24, 0, None), (12, 0, "a")):
        raise ValueError(
            f'{quoted(text)} could be the start of the day or its end. Write "00:00" or "23:59".'
        )
    if not found or hour > (12 if half else 23) or (half and not hour):
        raise ValueError(f'{quoted(text)} is not a time of day. Write one such as "07:30" or "6pm".')
    if half:
        return time(hour % 12 + 12 * (half == "p"), minute)
    if not found[2] and not 1 <= hour <= 12:
        raise ValueError(f'{quoted(text)} has no minutes. Write "{hour:02}:00".')
    if not found[2] or (twelve_hour and 1 <= hour <= 12 and not text.startswith("0")):
        raise ValueError(f'{quoted(text)} could be morning or evening. Write "{text}am" or "{text}pm".')
    return time(hour, minute)
