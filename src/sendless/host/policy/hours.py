"""When an agent may work. Hours are in local time, so they move with daylight saving."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sendless.host.policy.model import Hours
from sendless.host.policy.values import DAYS

_SEARCH_MINUTES = 15 * 24 * 60  # two weeks, since a daylight saving change can skip a week's only hour


def is_open(hours: Hours | None, now: float) -> bool:
    if hours is None:
        return True
    local = datetime.fromtimestamp(now, ZoneInfo(hours.timezone))
    today, yesterday = (DAYS[(local - timedelta(days=back)).weekday()] in hours.days for back in (0, 1))
    started, ended = local.time() >= hours.start, local.time() >= hours.end
    if hours.start < hours.end:
        return today and started and not ended
    return (today and started) or (yesterday and not ended)


def next_opening(hours: Hours, now: float) -> datetime:
    """Steps through real minutes, which needs no special case for a time that is skipped or repeated."""
    first = int(now // 60) + 1
    minute = next(minute for minute in range(first, first + _SEARCH_MINUTES) if is_open(hours, minute * 60))
    return datetime.fromtimestamp(minute * 60, ZoneInfo(hours.timezone))
