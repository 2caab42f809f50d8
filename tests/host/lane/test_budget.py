from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sendless.host.lane import budget
from sendless.host.lane.budget import FINISHING_UNITS, WINDOW_SECONDS, Budget, Charge


class Clock:
    now = 0.0

    def __enter__(self):
        self._patch = patch.object(budget, "time", SimpleNamespace(monotonic=lambda: self.now))
        self._patch.start()
        return self

    def __exit__(self, *_):
        self._patch.stop()


@pytest.fixture
def clock():
    with Clock() as clock:
        yield clock


def take_all(shared, agent, **options):
    """The units that the agent gets if it asks until it is refused."""
    units = 0
    while isinstance(shared.spend(agent, 10, **options), Charge):
        units += 10
    return units


def test_a_refusal_gives_the_seconds_until_the_units_fit(clock):
    shared = Budget(1000, ["a"])
    for clock.now in (0, 10, 20, 30):
        shared.spend("a", 250)
    assert shared.spend("a", 500) == WINDOW_SECONDS - 20
    clock.now = WINDOW_SECONDS + 10
    assert isinstance(shared.spend("a", 500), Charge)
    assert shared.usage() == {"last_minute": 1000, "total": 1500, "agents": {"a": 1000}}


def test_a_greedy_agent_leaves_a_part_for_an_idle_one_and_half_for_one_at_work(clock):
    shared = Budget(4000, ["greedy", "quiet"])
    assert (take_all(shared, "greedy"), take_all(shared, "quiet")) == (3000, 1000)
    clock.now = WINDOW_SECONDS - 1
    assert take_all(shared, "quiet") == 0
    clock.now = WINDOW_SECONDS
    assert (take_all(shared, "greedy"), take_all(shared, "quiet")) == (2000, 2000)


def test_a_write_can_be_finished_beyond_the_share_but_only_so_far(clock):
    shared = Budget(1000, ["a"])
    assert (take_all(shared, "a"), take_all(shared, "a", finishing=True)) == (1000, FINISHING_UNITS)
    assert shared.spend("a", 0) == WINDOW_SECONDS


def test_a_request_larger_than_a_share_still_gets_its_turn(clock):
    assert isinstance(Budget(1000, "abcdefgh").spend("a", 660), Charge)


def test_what_gmail_refused_is_given_back(clock):
    shared = Budget(100, ["a"])
    shared.refund(shared.spend("a", 100), 60)
    assert take_all(shared, "a") == 60
    clock.now = WINDOW_SECONDS
    assert shared.usage() == {"last_minute": 0, "total": 100, "agents": {"a": 0}}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 700), st.integers(0, 8)), max_size=80))
def test_no_minute_goes_over_and_no_agent_is_refused_its_own_part(requests):
    with Clock() as clock:
        shared, granted = Budget(3000, "abc"), []
        for agent, units, pause in requests:
            clock.now += pause
            granted = [each for each in granted if each.time + WINDOW_SECONDS > clock.now]
            if isinstance(outcome := shared.spend(agent, units), Charge):
                granted.append(outcome)
                assert sum(each.units for each in granted) <= 3000
            else:
                assert units + sum(each.units for each in granted if each.spender == agent) > 500
