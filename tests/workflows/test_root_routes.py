"""A host on which an agent could become root gets no secret, and one that has secrets stops that agent."""

import json
import subprocess
import sys

import pytest

from sendless.host.root.audit.root_routes import RoutesRequest, find_routes
from sendless.ssh import bundle
from tests.audit.tampers import GROUPS, PRELUDE, make
from tests.workflows.hosts import can_search, fingerprint, hosts_in, succeeded
from tests.workflows.secrets import copies, loaded_credential, new_token, rotation_log

MAILBOX = "routes"
SUDO_FOR_TWO = "echo 'ops, agent ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/both"
BURIED_SHELL = "install -D -m 4755 /bin/dash /srv/a/b/c/d/sh"
STEAL_TOKEN = f"sudo -n systemd-creds decrypt --name= /etc/sendless/credentials/{MAILBOX}-draft.cred -"
WITHOUT_THE_GUARD = """
from sendless.converge import root_guard
root_guard.judge = lambda *_: root_guard.Verdict([], [], [], allowed=True)
from sendless.__main__ import main; main()
"""
HARMLESS = """
install -d -m 777 /var/lib/app /home/shared; install -m 4750 /bin/dash /usr/local/bin/admins-only
echo notes | write notes.db; echo log | write agent.log; mkdir -p /etc/cron.d /etc/logrotate.d
echo '0 3 * * * root cp /home/agent/notes.db /root' > /etc/cron.d/backup
printf '/home/agent/agent.log {\\n su agent agent\\n}\\n' > /etc/logrotate.d/agent
gpasswd -a agent adm; caps_package snap
"""
# These tampers are about another user, or need the audit's reading of every file.
LEFT_TO_THE_AUDIT = ("/usr/bin/env", "logs in as alice")


@pytest.fixture(scope="module")
def new_bare_host(lab, new_host):
    lab.add_mailbox(MAILBOX)
    return lambda: new_host(mailbox=MAILBOX)


@pytest.fixture(scope="module")
def host(new_bare_host):
    """The tests take it from bare to provisioned to tampered with, in their order here."""
    return new_bare_host()


def shell(host, script):
    host.exec("sh", "-c", PRELUDE + script, check=True)


def token(lab):
    return lab.vault.get(f"sendless/{MAILBOX}/tokens/draft")["refresh_token"]


def routes_on(host):
    script = bundle.script(find_routes, RoutesRequest(["agent"], whole_disks=True))
    return json.loads(host.exec("python3", "-IS", "-", input=script, check=True).stdout)


def test_a_sudo_rule_for_a_user_that_does_not_exist_yet_stops_plan_and_apply(host):
    shell(host, SUDO_FOR_TWO)
    before = fingerprint(host)
    for command in ("plan", "apply"):
        done = host.sendless(command, "--json")
        result = hosts_in(done)[host.name]
        assert (done.returncode, result["status"], result["changes"]) == (1, "failed", [])
        assert 'user "agent" could become root, because it has sudo (ALL) NOPASSWD: ALL' in result["error"]
        assert "rotate" not in result["error"]
    assert fingerprint(host) == before


@pytest.mark.full_only
def test_without_the_guard_that_agent_takes_the_token(lab, new_bare_host):
    shell(host := new_bare_host(), SUDO_FOR_TWO)
    command = [sys.executable, "-c", WITHOUT_THE_GUARD, "apply", "--site", host.site]
    subprocess.run(command, env=lab.env, capture_output=True)
    assert token(lab) in host.exec(*STEAL_TOKEN.split(), user="agent").stdout


@pytest.mark.full_only
def test_a_route_anywhere_on_the_disks_is_found_before_the_first_secret(lab, new_bare_host):
    shell(host := new_bare_host(), BURIED_SHELL)
    for command in ("plan", "apply"):
        done = host.sendless(command)
        assert (done.returncode, "/srv/a/b/c/d/sh" in done.stderr) == (1, True)
    assert copies(host, token(lab)) == []


def test_a_route_that_apply_closes_is_named_and_closed_and_the_agent_runs(host):
    shell(host, "rm -f /etc/sudoers.d/both; useradd --create-home --groups sudo agent")
    for command in ("plan", "apply"):
        output = succeeded(host.sendless(command)).stdout
        assert "because it is in the group sudo. `sendless apply` closes that." in output
        assert "rotate" not in output
    assert routes_on(host) == []
    assert can_search(host)


def test_a_later_route_stops_the_agent_until_it_is_closed(lab, host):
    shell(host, f"{SUDO_FOR_TWO}; systemd-run -q --uid=agent --collect sleep 600")
    assert token(lab) in host.exec(*STEAL_TOKEN.split(), user="agent").stdout
    assert "will pause assistant" in host.sendless("plan").stderr
    assert host.exec("pgrep", "--uid", "agent").stdout != ""

    done = host.sendless("apply")
    assert (done.returncode, "paused assistant" in done.stderr) == (1, True)
    assert f"rotate them: run `sendless revoke` and `sendless authorize` for {MAILBOX}" in done.stderr
    assert host.exec("pgrep", "--uid", "agent").stdout == ""
    assert host.exec("systemctl", "is-active", host.agent.gate_socket_unit).stdout == "inactive\n"
    assert [entry["what"] for entry in rotation_log(host)] == ["pause"]
    assert "Nothing was resumed" in host.sendless("resume", "assistant").stderr

    shell(host, "rm /etc/sudoers.d/both")
    succeeded(host.sendless("resume", "assistant"))
    assert can_search(host)


def test_rotate_delivers_nothing_past_a_route_and_revoke_still_works(lab, host):
    shell(host, BURIED_SHELL)
    new = new_token(lab, lane := host.lanes["draft"])
    done = host.sendless("rotate", "token")
    assert (done.returncode, "/srv/a/b/c/d/sh" in done.stderr, copies(host, new)) == (1, True, [])
    succeeded(host.sendless("revoke", MAILBOX, "--yes"))
    assert loaded_credential(host, lane)["refresh_token"] is None
    shell(host, "rm -r /srv/a")


def test_each_kind_of_route_is_found_and_what_is_harmless_is_not(host):
    shell(host, HARMLESS)
    assert routes_on(host) == []

    shell(host, "groupadd $LANE")
    kinds = ("PRIV-03", "PRIV-04", "PRIV-07", "PRIV-08", "PRIV-09")
    tampers = [x for x in GROUPS["privileges"] if x.control in kinds and x.shows not in LEFT_TO_THE_AUDIT]
    for tamper in tampers:
        make(host, tamper)
    shell(host, "chmod o+w /opt; gpasswd -a agent disk; systemd-run -q --uid=agent --gid=shadow sleep 600")
    found = " ".join(route["what"] for route in routes_on(host))
    expected = [*(x.shows for x in tampers), "change /opt,", "in the group disk", "has the group shadow"]
    assert [text for text in expected if text not in found] == []
