"""Waiting for a unit to come up, with real systemd and a shell script in place of a service."""

import json

import pytest

from sendless.host.root.apply import journal, system
from sendless.host.root.apply.runner import EncodedStep, StepsRequest, run_steps
from sendless.host.root.apply.units import StartUnit, why_to_give_up
from sendless.ssh import bundle

NAME, FOLDER = "flaky.service", "/run/flaky"
KEY = "sk-CANARY-0123456789"
UNIT = f"""
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=/bin/bash {FOLDER}/script
EnvironmentFile={FOLDER}/env
NotifyAccess=all
Restart=always
RestartPreventExitStatus=78
"""
SERVE = f"""
exec python3 -IS -c 'import http.server as h, os, socket
os.chdir("{FOLDER}/www"); server = h.HTTPServer(("127.0.0.1", 18700), h.SimpleHTTPRequestHandler)
if path := os.environ.get("NOTIFY_SOCKET"):
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", path)
server.serve_forever()'
"""
# As on a busy host, journald reads the last line after its writer has gone, and cannot tell whose it was.
QUOTES_ITS_KEY_LATE = f"""
journald=$(systemctl show -P MainPID systemd-journald)
stop() {{
    trap '' TERM
    systemd-run --quiet --no-block sh -c "sleep 3; kill -CONT $journald"
    kill -STOP $journald
    (echo stopping with $KEY)
    exit
}}
trap stop TERM
({SERVE}) & wait
"""
URL = "http://127.0.0.1:18700/"
KINDS = ["gateway", "gate"]


@pytest.fixture
def start(gateway_host):
    """Starts the script as `apply` starts a unit. Returns the problem, if any."""
    host = gateway_host

    def write(path, text):
        host.exec("sh", "-c", f"mkdir -p {FOLDER}/www; cat > {path}", input=text, check=True)

    def run(script, kind="exec", url=URL, restart="RestartSec=200ms", key=KEY):
        write(f"/run/systemd/system/{NAME}", f"{UNIT}Type={kind}\n{restart}\n")
        write(f"{FOLDER}/script", script)
        write(f"{FOLDER}/env", f'KEY="{key}"\n')
        last = host.exec("cat", system.LOCK_FILE, check=True).stdout
        request = StepsRequest([EncodedStep.of(StartUnit(NAME, url))], last, last)
        done = host.exec(
            "python3", "-IS", "-", input=bundle.script(run_steps, request, [StartUnit.__module__]), check=True
        )
        return json.loads(done.stdout)["problem"]

    yield run
    undo = f"systemctl stop {NAME}; systemctl reset-failed {NAME}; rm -r {FOLDER} /run/systemd/system/{NAME}"
    host.exec("sh", "-c", undo, check=True)


def show(host, name):
    return host.exec("systemctl", "show", "-P", name, NAME, check=True).stdout.strip()


@pytest.mark.parametrize(("kind", "url"), [("exec", URL), ("notify", None)], ids=KINDS)
def test_a_unit_that_exits_once_comes_up(start, gateway_host, kind, url):
    assert start(f"mkdir {FOLDER}/ran && exit 1\n{SERVE}", kind, url, "RestartSec=600ms") is None
    assert (show(gateway_host, "ActiveState"), show(gateway_host, "NRestarts")) == ("active", "1")


def test_the_same_unit_fails_if_systemd_does_not_restart_it(start):
    assert "will not restart it" in start(f"mkdir {FOLDER}/ran && exit 1\n{SERVE}", restart="Restart=no")


@pytest.mark.parametrize(
    ("kind", "url"), [("exec", URL), pytest.param("notify", None, marks=pytest.mark.full_only)], ids=KINDS
)
def test_a_crash_loop_is_given_up_with_its_cause(start, gateway_host, kind, url):
    problem = start("echo Error: no such model >&2; exit 1", kind, url)
    assert "it exited" in problem
    assert problem.count("\n  | Error: no such model") == 1
    if url:  # or the next apply could find it active
        assert show(gateway_host, "SubState") in ("dead", "failed", "stop-sigterm")


def test_exit_78_fails_at_once_with_this_starts_lines_made_harmless(start, gateway_host):
    assert start(QUOTES_ITS_KEY_LATE, key="the-earlier-key") is None
    problem = start(r"printf 'refused %s \033]0;title\007\n' $KEY; exit 78")
    assert "will not restart it" in problem
    assert r"  | refused [redacted] \x1b]0;title\x07" in problem.splitlines()
    assert "status=78" in problem
    assert "stopping" not in problem
    logged = gateway_host.exec("journalctl", "--all", "--unit", NAME).stdout
    assert KEY in logged
    assert "stopping with the-earlier-key" in logged


@pytest.mark.parametrize(
    ("state", "seconds_left", "why"),
    [
        ("activating auto-restart - 4", 1, None),
        ("failed failed-before-auto-restart - 0", 1, None),
        ("inactive dead 17 0", 1, None),  # Its job waits for another unit.
        ("deactivating stop-sigterm 17 0", 1, None),
        ("inactive dead - 0", 1, "it has stopped, and systemd will not restart it"),
        ("active running - 5", 1, "it exited 5 times"),
        ("activating start 17 0", 0, "it was still not ready when this run's time was up"),
    ],
)
def test_the_wait_lasts_while_the_unit_may_still_come_up(state, seconds_left, why):
    active, sub, job, restarts = state.split()
    shown = {"ActiveState": active, "SubState": sub, "Job": job.strip("-"), "NRestarts": restarts}
    assert why_to_give_up(shown, seconds_left) == why


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        (f"/bot{KEY}/getMe", ["/bot[redacted]/getMe"]),
        (f"key {KEY[:12]}...", ["key [redacted]..."]),
        ("x" * 295 + KEY, ["x" * 295 + "[reda"]),
        (list(f"\x1b[31m{KEY[:5]}\x1b[0m{KEY[5:]}\r\u202e".encode()), [r"[redacted]\r\u202e"]),
        ("Error: no\n    at main (file.js:1)\n\nhost1: changed", ["Error: no", "host1: changed"]),
        (None, ["(a message too long to show)"]),
    ],
)
def test_an_excerpt_shows_no_secret_and_no_control_character(message, lines):
    assert journal.excerpt([{"MESSAGE": message}], [KEY]) == lines
