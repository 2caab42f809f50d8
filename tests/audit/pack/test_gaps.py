"""What a pack says of the parts of its period that have no evidence, and of what root recorded."""

import shutil
from contextlib import closing

import pytest

from sendless.host.common import remote_call
from sendless.host.common.self_checks import Finding, allowed_gap
from sendless.host.gate.store.activity_log import ActivityLog
from sendless.host.root.history import self_checks
from tests.audit.pack.hosts import DAY, HOUR, START, at, draft, self_check

END, ALLOWED = 2 * DAY, allowed_gap("quick", HOUR)
WHOLE = (at(0), at(END))


def gaps(fleet, exit_code=0):
    pack = fleet.gather()
    assert pack.done.exit_code == exit_code
    assert (
        'class="missing"' in pack.page or "No record" in pack.page or "Agent removed" in pack.page
    ) == bool(pack.summary["gaps"])
    return pack.rows("gaps", "host", "agent", "kind", "since", "until")


def test_a_fleet_with_whole_records_has_no_gap(fleet):
    assert gaps(fleet) == []
    summary = fleet.gather().summary
    assert (summary["verdict"], summary["totals"]["self_checks"]) == ("pass", {"pass": 2 * (49 + 3)})


def test_an_unreachable_host_is_a_gap_and_has_no_figures(fleet):
    fleet.mail2.reachable = False
    assert gaps(fleet, exit_code=3) == [("mail2", None, "unreachable", *WHOLE)]
    pack = fleet.gather()
    assert pack.summary["hosts"]["mail2"] == {
        "audit": "incomplete",
        "self_checks": None,
        "logs": {"sales": None},
    }
    assert "These figures leave out the activity of sales." in pack.page


def test_a_host_that_limit_leaves_out_is_named(fleet):
    pack = fleet.gather("--limit=mail1")
    assert (pack.summary["hosts_left_out"], "Left out of this pack" in pack.page) == (["mail2"], True)


def test_a_failed_audit_fails_the_pack(fleet):
    fleet.audited["controls"][0] |= {
        "outcome": "fail",
        "evidence": [{"outcome": "fail", "text": "a finding"}],
    }
    pack = fleet.gather()
    assert (pack.done.exit_code, pack.summary["verdict"], "a finding" in pack.page) == (1, "fail", True)


def test_records_in_a_newer_format_are_a_gap_and_the_log_is_still_shown(fleet):
    fleet.mail1.applied(HOUR, format=2)
    fleet.mail1.logged(0, draft())
    assert gaps(fleet, exit_code=3) == [("mail1", None, "unreachable", *WHOLE)]
    assert fleet.gather().rows("drafts", "result") == [("created",)]


@pytest.mark.parametrize(("kept", "gap_until"), [(-1, None), (HOUR, HOUR), (3 * DAY, END)])
def test_retention_leaves_a_gap_up_to_the_oldest_entry(fleet, kept, gap_until):
    fleet.mail1.logged(-10 * DAY, draft(1))
    fleet.mail1.logged(kept, draft(2))
    with closing(ActivityLog(fleet.mail1.log.parent, "assistant", lambda: START + 4 * DAY)) as log:
        log.expire(5)
    assert gaps(fleet) == ([("mail1", "assistant", "retention", at(0), at(gap_until))] if gap_until else [])


@pytest.mark.parametrize(
    ("when", "what", "name", "expected"),
    [
        (HOUR, "reset-store", "assistant/activity.sqlite", ("assistant", "reset", at(0), at(HOUR))),
        (9 * DAY, "reset-store", "assistant/activity.sqlite", ("assistant", "reset", *WHOLE)),
        (-1, "reset-store", "assistant/activity.sqlite", None),
        (HOUR, "reset-store", "assistant/ledger.sqlite", None),
    ],
)
def test_a_reset_is_a_gap_even_if_it_came_after_the_period(fleet, when, what, name, expected):
    fleet.mail1.operated(when, what, name)
    assert gaps(fleet) == ([("mail1", *expected)] if expected else [])


@pytest.mark.parametrize(
    ("saved", "restored", "expected"),
    [(HOUR, 2 * HOUR, (at(HOUR), at(2 * HOUR))), (-DAY, 9 * DAY, WHOLE), (8 * DAY, 9 * DAY, None)],
)
def test_the_time_between_a_backup_and_its_restore_is_a_gap(fleet, saved, restored, expected):
    fleet.mail1.operated(restored, "restore", "assistant", backup=at(saved))
    assert gaps(fleet) == ([("mail1", "assistant", "restore", *expected)] if expected else [])


def test_the_log_of_an_agent_that_left_the_site_is_a_gap(fleet):
    shutil.copytree(fleet.mail1.log.parent, fleet.mail1.log.parent.with_name("old"))
    assert gaps(fleet) == [("mail1", "old", "removed_agent", *WHOLE)]


def test_a_host_with_no_self_check_and_no_early_apply_has_one_gap_for_each(fleet):
    fleet.mail1.self_checked()
    (fleet.mail1.folder / "applies.jsonl").unlink()
    fleet.mail1.applied(HOUR)
    assert gaps(fleet) == [
        ("mail1", None, "applies", at(0), at(HOUR)),
        ("mail1", None, "self_checks", *WHOLE),
    ]
    assert fleet.gather().summary["headline"].endswith("now, but the period has gaps")


@pytest.mark.parametrize(
    ("times", "until", "expected"),
    [
        ([], 60, [(0, 60)]),
        ([ALLOWED, 2 * ALLOWED], 3 * ALLOWED, []),
        ([ALLOWED + 1], ALLOWED + 1, [(0, ALLOWED + 1)]),
        ([0], ALLOWED + 1, [(0, ALLOWED + 1)]),
        ([0, ALLOWED + 1], ALLOWED + 9, [(0, ALLOWED + 1)]),
        ([-ALLOWED, 60], 60, [(0, 60)]),  # short within the period, but the end of a long one
        ([0, 9 * DAY], 60, [(0, 60)]),
        ([-60, 120], 60, []),
        ([-9 * DAY, -60, 120, 9 * DAY], 60, []),
        ([-9 * DAY], 60, [(0, 60)]),
        ([9 * DAY], 60, [(0, 60)]),
    ],
)
def test_a_self_check_gap_is_a_stretch_longer_than_the_timer_allows(monkeypatch, times, until, expected):
    monkeypatch.setattr(remote_call, "emit", len)
    found = self_checks.summarize(map(self_check, times), at(0), at(until)).gaps
    assert [gap[1:] for gap in found if gap[0] == "quick"] == [(at(a), at(b)) for a, b in expected]


def test_a_failed_self_check_and_its_pause_are_shown_though_the_audit_passes_now(fleet):
    finding = Finding("BIN-01", "fail", True, ["assistant"], "/tmp/<gog> can send")
    fleet.mail1.self_checked(
        self_check(HOUR, findings=[finding], paused=["assistant"]),
        self_check(2 * HOUR, findings=[finding] * 2),
    )
    fleet.mail1.operated(HOUR, "pause", "assistant", by="self-check")
    fleet.mail1.operated(END + 1, "resume", "assistant")
    pack = fleet.gather()
    assert "but the period has failed self-checks and gaps" in pack.done.stdout
    assert pack.rows("operations", "time", "what", "by") == [(at(HOUR), "pause", "self-check")]
    for text in ("in 2 self-checks", "The host paused assistant.", "/tmp/&lt;gog&gt; can send"):
        assert text in pack.page


@pytest.mark.parametrize(("digest", "words"), [("a" * 64, "nothing"), ("b" * 64, "other settings")])
def test_an_apply_that_names_the_same_site_and_builds_is_told_by_its_digest(fleet, digest, words):
    fleet.mail1.applied(-1, digest="a" * 64)
    fleet.mail1.applied(HOUR, digest=digest)
    assert f"<td>{words}</td>" in fleet.gather("--limit=mail1").page


def test_the_apply_in_force_at_the_start_is_shown_with_each_in_the_period(fleet):
    for seconds, version in ((-HOUR, "a"), (HOUR, "b"), (END + 1, "c")):
        fleet.mail1.applied(seconds, kit_version=version)
    pack = fleet.gather("--limit=mail1")
    assert pack.rows("applies", "time", "kit_version") == [(at(-HOUR), "a"), (at(HOUR), "b")]
    assert ("in force at the start" in pack.page, "<td>kit</td>" in pack.page) == (True, True)
