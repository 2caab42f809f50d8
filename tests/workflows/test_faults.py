"""However an apply ends, the host is no more open, what worked still works, and the next one converges."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from sendless.lab.programs import wait_until
from sendless.site import layout
from tests.workflows import fault_injection
from tests.workflows.hosts import can_search, drafts_a_reply, edited, hosts_in, succeeded

MAILBOX = "faults"
# Prints each way in which the agent's user is not confined, as far as there is anything to confine it from.
OPENINGS = """
id agent >/dev/null 2>&1 || exit 0
as_agent="setpriv --reuid=agent --regid=agent --init-groups"
find /etc/sendless/credentials /opt/sendless/gog /var/lib/sendless /run/sendless/lanes ! -type d 2>/dev/null |
    while read -r path; do $as_agent test -r "$path" && echo "can open $path"; done
if ls /etc/sendless/credentials/*.cred >/dev/null 2>&1; then
    $as_agent bash -c ': >/dev/tcp/127.0.0.1/25' 2>&1 | grep -q 'No route' || echo "can reach port 25"
fi
"""


@pytest.fixture(scope="module")
def saved(lab, new_host):
    """It has a state with nothing applied and one with the read lane alone. Its site adds the draft lane."""
    lab.add_mailbox(MAILBOX)
    host = new_host(mailbox=MAILBOX)
    fault_injection.install(host)
    host.save("empty")
    reading = edited(host, lambda site: site["mailboxes"][MAILBOX].update(lanes=["read"]), "reading")
    succeeded(lab.sendless("apply", site=reading))
    host.save("reading")
    return host


@pytest.fixture
def host(saved):
    saved.restore("reading")
    return saved


def openings(host):
    return host.exec("sh", "-c", OPENINGS).stdout.splitlines()


def converges(lab, host, subject):
    succeeded(host.sendless("apply"))
    assert hosts_in(host.sendless("plan", "--json"))[host.name]["changes"] == []
    assert drafts_a_reply(lab, host, subject)


def test_an_opening_would_be_seen(host):
    assert openings(host) == []
    host.exec(
        "sh",
        "-c",
        f"chmod -R o+rx {layout.CREDENTIALS}; systemctl stop {layout.FIREWALL_UNIT}; nft flush ruleset",
    )
    assert [line.split()[1] for line in openings(host)] == ["open", "reach"]


@pytest.mark.parametrize(
    ("state", "side", "sample"),
    [("empty", "host", [17]), pytest.param("reading", "controller", [], marks=pytest.mark.full_only)],
)
def test_an_apply_that_is_killed_at_any_step(lab, saved, full, state, side, sample):
    reached = 0
    for step in fault_injection.steps(full, sample):
        saved.restore(state)
        if not fault_injection.stopped(saved, step, side, "apply"):
            break
        reached += 1
        assert openings(saved) == []
        # What the controller had sent goes on without it, and the next command waits for that.
        assert state == "empty" or (saved.sendless("plan").returncode == 0 and can_search(saved))
        converges(lab, saved, f"{state}{step}")
    assert reached > (8 if full else 0)


def test_a_connection_that_is_cut_during_an_upload(lab, host):
    cut = f"""
        until find {layout.OPT} -name '.sendless-staged-*' | grep -q .; do :; done
        pkill -KILL -f '^sshd.*: ops'
    """
    host.exec("systemd-run", "--quiet", "sh", "-c", cut, check=True)
    done = host.sendless("apply")
    assert (done.returncode, "connection was lost" in done.stderr) == (3, True), done.stderr
    assert openings(host) == []
    assert can_search(host)
    converges(lab, host, "cut")
    assert host.exec("find", layout.OPT, layout.ETC, "-name", ".sendless-*").stdout == ""


@pytest.mark.full_only
def test_a_full_disk(lab, host):
    fill = f"""
        cp -a {layout.GOG} /root/gog; mount -t tmpfs -o size=400m,mode=750 tmpfs {layout.GOG}
        cp -a /root/gog/. {layout.GOG}
        mount -o remount,size=$(df --output=used {layout.GOG} | tail -1 | tr -d ' ')k {layout.GOG}
    """
    host.exec("sh", "-ec", fill, check=True)
    done = host.sendless("apply")
    assert (done.returncode, "No space left" in done.stderr) == (1, True), done.stderr
    assert openings(host) == []
    assert can_search(host)
    host.exec("mount", "-o", "remount,size=400m", layout.GOG, check=True)
    converges(lab, host, "full")


@pytest.mark.full_only
def test_a_unit_that_fails_without_a_word_gets_systemds_reason(host):
    hurry = """
        mkdir /run/systemd/system/service.d
        printf '[Service]\\nTimeoutStartSec=20ms\\n' > /run/systemd/system/service.d/hurry.conf
    """
    host.exec("sh", "-ec", hurry, check=True)
    done = host.sendless("apply")
    assert (done.returncode, "Failed with result 'timeout'" in done.stderr) == (1, True), done.stderr


@pytest.mark.full_only
def test_a_vault_that_is_sealed_during_the_run(lab, host):
    with ExitStack() as stack:
        seal = partial(stack.enter_context, lab.vault.sealed())
        succeeded(fault_injection.stopped(host, 0, "controller", "apply", meanwhile=seal))
    assert drafts_a_reply(lab, host, "sealed")


@pytest.mark.full_only
def test_two_applies_at_once(lab, host):
    def second():
        runs.append(pool.submit(host.sendless, "apply"))
        assert wait_until(
            lambda: host.exec("pgrep", "-fc", "^/usr/bin/python3 -IS -c").stdout.strip() == "2", 60
        )

    runs = []
    with ThreadPoolExecutor() as pool:
        both = [fault_injection.stopped(host, 0, "controller", "apply", meanwhile=second), runs[0].result()]
    assert sorted(done.returncode for done in both) in ([0, 0], [0, 1])
    assert all("another run is changing this host" in done.stderr for done in both if done.returncode)
    assert openings(host) == []
    converges(lab, host, "twice")


def test_ctrl_c_does_not_wait_for_the_host_and_says_where_things_stand(host):
    done = fault_injection.stopped(host, 3, "controller", "apply", "--json", how=signal.SIGINT)
    assert (done.returncode, hosts_in(done)[host.name]["status"]) == (3, "interrupted")
    assert f"{host.name}: interrupted" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_hung_host_costs_one_time_out_and_holds_up_no_other(lab, host):
    def add_silent_hosts(site):
        for name, server in zip(("hung1", "hung2"), servers, strict=True):
            site["agents"][name] = site["agents"]["assistant"]
            table = {"address": "127.0.0.1", "port": server.getsockname()[1], "agents": [name]}
            site["hosts"] = {name: table, **site["hosts"]}

    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    with servers[0], servers[1]:
        done = lab.sendless("apply", "--json", site=edited(host, add_silent_hosts))
    statuses = {name: outcome["status"] for name, outcome in hosts_in(done).items()}
    assert (done.returncode, statuses) == (
        3,
        {"hung1": "unreachable", "hung2": "unreachable", host.name: "changed"},
    )
