"""The record of a routine's last run, and the state that follows from it."""

from pathlib import Path

import pytest

from sendless.host.root import record_run
from sendless.host.root.apply import routines
from sendless.host.root.apply.routines import PROBLEMS, RoutineQuery

QUERY = RoutineQuery("Brief", "every hour", "assistant", "service", "timer", "")
SAMPLE = Path(__file__).parents[2] / "samples/routine-run-1.json"


def state_after(folder, *outcomes, service="inactive", paused=False, **timer):
    """The runs end a second apart, from the epoch."""
    for now, outcome in enumerate(outcomes):
        record_run.save(folder / "record", outcome, now)
    units = {"service": {"ActiveState": service}, "timer": {"ActiveState": "active"} | timer}
    return routines.judge(QUERY, units, record_run.load(folder / "record"), paused, booted=0)


@pytest.mark.parametrize(
    ("result", "code", "status", "outcome"),
    [
        ("success", "exited", "0", "ok"),
        ("success", "exited", "75", "skipped"),
        ("exit-code", "exited", "74", "undelivered"),
        ("exit-code", "exited", "1", "failed"),
        ("resources", "", "", "failed"),
        ("timeout", "killed", "TERM", "timeout"),
        ("success", "killed", "TERM", "interrupted"),
    ],
)
def test_what_systemd_reports_gives_the_outcome(result, code, status, outcome):
    assert (
        record_run.outcome_of({"SERVICE_RESULT": result, "EXIT_CODE": code, "EXIT_STATUS": status}) == outcome
    )


@pytest.mark.parametrize(
    ("outcomes", "now", "health", "problem", "second"),
    [
        ((), {}, "waiting", None, None),
        (("timeout", "ok"), {}, "ok", None, 1),
        (("skipped",), {}, "skipped", None, None),
        (("ok", "skipped"), {}, "skipped", None, 0),
        (("ok", "timeout", "skipped"), {}, "failed", PROBLEMS["timeout"], 1),
        (("failed",), {"service": "activating"}, "running", PROBLEMS["failed"], 0),
        (("ok",), {"service": "failed"}, "failed", routines.UNKNOWN, 0),
        (("ok",), {"ActiveState": "inactive"}, "stopped", routines.STOPPED, 0),
        (("ok",), {"paused": True}, "stopped", routines.PAUSED, 0),
    ],
)
def test_a_failure_stands_until_a_run_succeeds(tmp_path, outcomes, now, health, problem, second):
    state = state_after(tmp_path, *outcomes, **now)
    last_run = None if second is None else f"1970-01-01T00:00:0{second}Z"
    assert (state.health, state.problem, state.last_run) == (health, problem, last_run)


@pytest.mark.parametrize(
    ("realtime", "monotonic", "next_run"),
    [
        ("Mon 2027-01-04 06:30:00 UTC", "0", "2027-01-04T06:30:00Z"),
        ("", "1w 1d 2h 3min 4.500000s", "1970-01-09T02:03:04Z"),
        ("", "infinity", None),
    ],
)
def test_the_next_run_is_the_timers(tmp_path, realtime, monotonic, next_run):
    state = state_after(tmp_path, NextElapseUSecRealtime=realtime, NextElapseUSecMonotonic=monotonic)
    assert state.next_run == next_run


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (SAMPLE.read_text(), PROBLEMS["undelivered"]),
        ('{"format": 2, "outcome": "ok", "time": null}', routines.UNKNOWN),
        ("", routines.UNKNOWN),
        ("[]", routines.UNKNOWN),
    ],
)
def test_a_stored_record_is_read_and_a_damaged_one_is_no_success(tmp_path, text, problem):
    (tmp_path / "record").write_text(text)
    assert (state_after(tmp_path).health, state_after(tmp_path).problem) == ("failed", problem)
