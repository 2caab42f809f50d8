"""Routines and chat notices with real OpenClaw and systemd. The tests share the host and run in order."""

import json
import secrets
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from sendless.credentials.vault.secrets import agent_secret_path
from sendless.host.root.apply.routines import PAUSED, PROBLEMS, read_routines
from sendless.lab.model import say
from sendless.lab.processes import wait_until
from sendless.roles.services import schedule
from sendless.ssh import bundle
from tests.audit import self_checks
from tests.workflows.chatting import EXAMPLE, OWNER
from tests.workflows.hosts import edited, hosts_in, succeeded

pytestmark = pytest.mark.full_only

UNIT = "sendless-routine@assistant-sweep.service"
SWEEP = {"name": "Sweep", "every": "30d", "prompt": "Sweep the inbox."}
BRIEF = {"name": "Brief", "when": "weekdays at 7:30am", "prompt": "What is new?"}
ZONE = "America/New_York"


def set_keys(host, **keys):
    edited(host, lambda site: site["agents"]["assistant"].update(keys)).rename(host.site)
    succeeded(host.sendless("apply"))


@pytest.fixture(scope="module", params=[12, 13], ids="Debian {}".format)
def host(lab, new_host, request):
    keys = {
        "ANTHROPIC_API_KEY": lab.model.new_key(keep_old=True),
        "TELEGRAM_BOT_TOKEN": lab.telegram.new_bot(),
    }
    for name, value in keys.items():
        lab.vault.put(agent_secret_path("assistant", name), {"value": value})
    host = new_host(release=request.param, openclaw=True)
    lab.model.script(say("Swept."))
    gateway = {"command": "/usr/bin/openclaw", "settings": str(EXAMPLE), "secrets": list(keys)}
    pager = ["/usr/bin/logger", "--tag=pager", "{text}"]
    set_keys(host, openclaw=gateway, timezone=ZONE, schedules=[SWEEP], notify_chat=True, notify=pager)
    assert wait_until(lambda: sweep(host)["health"] == "ok", 400, pause=2), sweep(host)
    yield host
    host.exec("systemctl", "stop", host.agent.openclaw_service)  # or it would take the next host's messages


def routines(host):
    return hosts_in(host.sendless("status", "--json"))[host.name]["agents"]["assistant"]["routines"]


def sweep(host):
    return routines(host)["Sweep"]


def run(host):
    """How systemd says that it ended."""
    host.exec("systemctl", "start", UNIT)
    return host.exec("systemctl", "show", "-P", "Result", UNIT).stdout.strip()


def systemctl(host, *arguments):
    return host.exec("systemctl", *arguments, check=True).stdout


def test_a_clock_routine_keeps_its_local_time_across_daylight_saving_and_goes_when_removed(host):
    timer = "sendless-routine@assistant-brief.timer"
    host.exec("ln", "-sf", "/usr/share/zoneinfo/Asia/Kolkata", "/etc/localtime", check=True)
    set_keys(host, schedules=[SWEEP, BRIEF])
    due = datetime.fromisoformat(routines(host)["Brief"]["next_run"]).astimezone(ZoneInfo(ZONE))
    assert (due.hour, due.minute, due.weekday() < 5) == (7, 30, True)
    event = systemctl(host, "cat", timer).partition("OnCalendar=")[2].splitlines()[0]
    friday = ("--base-time=2027-03-12 00:00 UTC", "--iterations=2")
    shown = host.exec("env", "TZ=UTC", "systemd-analyze", "calendar", *friday, event, check=True).stdout
    assert ("Fri 2027-03-12 12:30" in shown, "Mon 2027-03-15 11:30" in shown) == (True, True)
    succeeded(host.sendless("verify"))
    assert self_checks.run(host, "full")["findings"] == []
    assert "unchanged" in succeeded(host.sendless("apply")).stdout
    set_keys(host, schedules=[SWEEP])
    assert host.exec("find", "/etc", "-name", "*-brief.*").stdout == ""
    assert "brief" not in systemctl(host, "list-units", "--all", "sendless-routine*")


def test_root_reads_the_state_with_no_capability_and_the_agent_cannot_write_it(host):
    [query] = schedule.queries(host.agent)
    sandbox = ("CapabilityBoundingSet=", "ProtectSystem=strict", "PrivateNetwork=yes", "ProcSubset=pid")
    command = (
        "systemd-run",
        "--pipe",
        "--quiet",
        *(f"--property={x}" for x in sandbox),
        "python3",
        "-IS",
        "-",
    )
    printed = host.exec(*command, input=bundle.script(read_routines, [query]), check=True).stdout
    assert [(x["health"], x["last_run"]) for x in json.loads(printed)] == [("ok", sweep(host)["last_run"])]
    assert host.exec("touch", f"{query.record}.x", user=host.agent.user).returncode == 1
    assert host.exec("touch", f"{query.record}.x").returncode == 0


def test_a_result_that_is_not_delivered_is_a_failure(lab, host):
    lab.model.script(say("See ![chart](https://outside.example.net/chart.png)"))
    assert (run(host), sweep(host)["problem"]) == ("exit-code", PROBLEMS["undelivered"])


def test_a_run_that_takes_too_long_is_a_failure(lab, host):
    folder = f"/run/systemd/system/{UNIT}.d"
    host.exec("install", "-Dm644", "/dev/stdin", f"{folder}/x.conf", input="[Service]\nTimeoutStartSec=1\n")
    systemctl(host, "daemon-reload")
    with lab.model.overloaded():
        result = run(host)
    host.exec("rm", "-r", folder, check=True)
    systemctl(host, "daemon-reload")
    assert (result, sweep(host)["problem"]) == ("timeout", PROBLEMS["timeout"])


def test_a_models_error_shows_in_status_and_outlasts_a_reboot_until_a_run_succeeds(lab, host):
    with lab.model.overloaded():
        assert run(host) == "exit-code"
        failed = sweep(host)
        assert (failed["health"], failed["problem"]) == ("failed", PROBLEMS["failed"])
        text, metrics = host.sendless("status"), host.sendless("status", "--prometheus").stdout
        assert (text.returncode, 'routine "Sweep": The last run ended' in text.stderr) == (1, True)
        assert f'routine_healthy{{agent="assistant",host="{host.name}",routine="Sweep"}} 0' in metrics
        host.reboot()
        assert (sweep(host)["problem"], sweep(host)["last_run"]) == (failed["problem"], failed["last_run"])
        lab.model.script(say(answer := f"Answer{secrets.token_hex(4)}"))
    assert wait_until(lambda: sweep(host)["health"] == "ok", 400, pause=2), sweep(host)
    assert answer in lab.telegram.replies(OWNER)
    succeeded(host.sendless("status"))


def test_only_the_gate_can_write_a_notice_to_the_chat(host):
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect({host.agent.chat_socket!r})"
    users = (host.agent.gate_user, host.agent.user, host.agent.notify_user)
    assert [host.exec("python3", "-c", connect, user=x).returncode for x in users] == [0, 1, 1]
    host.exec("chmod", "666", host.agent.chat_socket, check=True)
    controls = hosts_in(host.sendless("verify", "--json"))[host.name]["controls"]
    host.exec("chmod", "660", host.agent.chat_socket, check=True)
    assert "RUN-05" in {x["id"] for x in controls if x["outcome"] == "fail"}


def test_a_self_checks_pause_cuts_a_run_off_without_failing_it_and_still_reaches_the_chat(lab, host):
    before = sweep(host)["last_run"]
    with lab.model.overloaded():
        systemctl(host, "start", "--no-block", UNIT)
        assert sweep(host)["health"] == "running"
        host.exec("install", "/bin/true", "/usr/bin/gog", check=True)
        assert [self_checks.run(host)["paused"] for _ in range(2)] == [["assistant"], []]
    assert host.exec("systemctl", "is-active", host.agent.egress.service, UNIT).stdout == "inactive\n" * 2
    assert sum("has been paused" in text for text in lab.telegram.replies(OWNER)) == 1
    assert len(self_checks.notices(host)) == 1
    host.exec("rm", "/usr/bin/gog", check=True)
    succeeded(host.sendless("status", "--recheck"))
    state = sweep(host)
    assert (state["health"], state["problem"], state["last_run"]) == ("stopped", PAUSED, before)
    succeeded(host.sendless("resume", "assistant"))
    assert wait_until(lambda: sweep(host)["last_run"] != before, 400, pause=2)
