from datetime import datetime

import pytest

from sendless.host.policy.hours import is_open, next_opening
from sendless.host.policy.model import Hours
from tests.host.gate.world import World
from tests.host.policy.rules import NOT_ALLOWED

OFFICE = Hours(timezone="Europe/Berlin", days=["mon", "tue", "wed", "thu", "fri"], start="09:00", end="17:00")
FRIDAY_NIGHT = Hours(timezone="America/New_York", days=["Friday"], start="22:00", end="06:00")
# Berlin skips from 02:00 to 03:00 on 29 March 2026, and has 02:00 to 03:00 twice on 25 October.
DURING_CLOCK_CHANGE = Hours(timezone="Europe/Berlin", start="02:15", end="02:45")


def utc(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


def set_clock(world, text):
    world.google.advance(utc(text) - world.google.now())


@pytest.mark.parametrize(
    ("hours", "now", "open_"),
    [
        (OFFICE, "2026-03-27T07:59", False),
        (OFFICE, "2026-03-27T08:00", True),
        (OFFICE, "2026-03-27T16:00", False),
        (OFFICE, "2026-03-28T12:00", False),
        (OFFICE, "2026-03-30T07:00", True),
        (OFFICE, "2026-03-30T15:00", False),
        (FRIDAY_NIGHT, "2026-01-10T02:59", False),
        (FRIDAY_NIGHT, "2026-01-10T03:00", True),
        (FRIDAY_NIGHT, "2026-01-10T10:59", True),
        (FRIDAY_NIGHT, "2026-01-10T11:00", False),
        (FRIDAY_NIGHT, "2026-01-09T08:00", False),
        (DURING_CLOCK_CHANGE, "2026-10-25T00:30", True),
        (DURING_CLOCK_CHANGE, "2026-10-25T01:00", False),
        (DURING_CLOCK_CHANGE, "2026-10-25T01:30", True),
    ],
)
def test_hours_are_in_local_time_across_daylight_saving_changes(hours, now, open_):
    assert is_open(hours, utc(now)) is open_


@pytest.mark.parametrize(
    ("hours", "now", "opening"),
    [
        (OFFICE, "2026-03-27T16:30", "2026-03-30T09:00:00+02:00"),
        (FRIDAY_NIGHT, "2026-01-10T11:00", "2026-01-16T22:00:00-05:00"),
        (DURING_CLOCK_CHANGE, "2026-03-28T12:00", "2026-03-30T02:15:00+02:00"),
    ],
)
def test_the_next_opening_is_a_time_that_exists(hours, now, opening):
    assert next_opening(hours, utc(now)).isoformat() == opening


def test_outside_its_hours_an_agent_is_told_when_to_come_back():
    with World(hours=OFFICE) as world:
        set_clock(world, "2026-01-03T12:00")
        refusal = world.refusal("search", query="in:inbox")
        assert "2026-01-05" in refusal
        assert NOT_ALLOWED not in refusal
        assert world.logged()[-1]["rule"] == "hours"
        set_clock(world, "2026-01-05T08:01")
        assert world.found() == []
