from dataclasses import replace
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sendless.host.common import self_checks
from sendless.host.common.remote_call import Problem
from sendless.host.common.self_checks import Finding, Result
from sendless.host.root.apply.self_check_state import SelfCheckQuery, judge
from sendless.host.root.self_check import results
from sendless.host.root.self_check.main import summarize

NOW, TIME = 1_800_000_000, "2027-01-15T08:00:00Z"
PASS = Result(1, "quick", TIME, 300, "pass", [], [])
GOG = Finding("BIN-01", "fail", True, ["assistant"], "/usr/local/bin/gog: a stock gog build")
FAIL = replace(PASS, verdict="fail", findings=[GOG], paused=["assistant"])
QUERY = SelfCheckQuery("quick", "service", "timer", 300)


@pytest.mark.parametrize(
    ("last", "age", "timer_age", "timer", "ending", "health"),
    [
        (PASS, 60, 9000, "active", "success", "pass"),
        (FAIL, 60, 9000, "active", "success", "fail"),
        (PASS, 900, 9000, "active", "success", "pass"),
        (PASS, 901, 9000, "active", "success", "stopped"),
        (PASS, -9000, 9000, "active", "success", "stopped"),
        (PASS, 60, 9000, "inactive", "success", "stopped"),
        (PASS, 60, 9000, "active", "timeout", "stopped"),
        (None, 0, 60, "active", "success", "waiting"),
        (None, 0, 601, "active", "success", "stopped"),
        (PASS, 90000, 60, "active", "success", "waiting"),  # The host was switched off.
        (FAIL, 90000, 60, "active", "success", "fail"),
    ],
)
def test_a_check_passes_only_while_it_keeps_running(last, age, timer_age, timer, ending, health):
    units = {"timer": {"ActiveState": timer}, "service": {"Result": ending}}
    state = judge(QUERY, units, timer_age, last, NOW + age)
    assert (state.health, bool(state.problem)) == (health, health == "stopped")


def test_results_are_kept_for_the_logs_retention_and_outlast_a_torn_line(tmp_path):
    old, kept = replace(PASS, time="2026-10-31T23:59:59Z"), replace(PASS, time="2026-11-01T00:00:00Z")
    for result in (old, kept, PASS):
        results.save(result, 60, tmp_path)
    with self_checks.history_path(TIME, tmp_path).open("a") as file:
        file.write('{"format": 1, "ki')
    results.save(FAIL, 60, tmp_path)
    assert list(self_checks.history(tmp_path)) == [kept, PASS, FAIL]
    assert (self_checks.latest("quick", tmp_path), self_checks.latest("full", tmp_path)) == (FAIL, None)
    assert [path.name for path in tmp_path.iterdir() if path.stat().st_mode & 0o077] == ["quick.prom"]


def test_the_metrics_parse_and_say_when_the_next_result_is_due():
    families = text_string_to_metric_families(results.metrics(FAIL))
    assert {x.name.removeprefix("sendless_self_check_"): x.samples[0].value for x in families} == {
        "passed": 0,
        "critical_controls": 1,
        "timestamp_seconds": NOW,
        "deadline_seconds": NOW + 900,
    }


def test_a_flood_of_findings_is_cut_short_and_hides_no_other():
    flood = [replace(GOG, critical=False, text=f"{n}\udc80" + "x" * 9000) for n in range(500)]
    other = replace(GOG, agents=["sales"])
    kept = summarize([*flood, GOG, other])
    assert (kept[:2], len(kept), len(kept[-1].text.encode())) == ([GOG, other], 5, 400)


def test_the_sample_opens_and_a_newer_format_is_refused_by_name(tmp_path):
    sample = (Path(__file__).parents[2] / "samples/self-checks-1.jsonl").read_text()
    self_checks.history_path(TIME, tmp_path).write_text(sample)
    assert list(self_checks.history(tmp_path)) == [PASS, FAIL]
    self_checks.history_path(TIME, tmp_path).write_text(sample.replace('"format": 1', '"format": 2'))
    with pytest.raises(Problem, match="Upgrade sendless"):
        list(self_checks.history(tmp_path))
