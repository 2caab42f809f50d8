"""The first apply, on a plain Debian 12 and on a hardened Debian 13 behind a jump host."""

import json
import re
import subprocess
from dataclasses import dataclass

import pytest
from PIL import Image

from sendless.lab import network
from sendless.site import layout
from tests.host.gate.world import NOTE, letter
from tests.host.renderer.documents import files
from tests.workflows.hosts import as_agent, drafts_a_reply, edited, fingerprint, hosts_in

PASSWORD = "correct 'horse' $battery \\staple"
HARDEN = """
    chpasswd
    printf 'Defaults umask=0077\\nops ALL=(ALL:ALL) ALL\\n' > /etc/sudoers.d/ops
    sed -i '1i umask 077; echo Welcome' ~ops/.bashrc
    echo 'tmpfs /tmp tmpfs noexec,nosuid 0 0' >> /etc/fstab
    mount -t tmpfs -o noexec,nosuid tmpfs /tmp
"""
# Holds dpkg's lock, as unattended-upgrades would, until apt-get has opened the lock file again to retry.
HOLD_DPKG_LOCK = """
import ctypes, fcntl, os, select
IN_OPEN, path, libc = 0x20, b"/var/lib/dpkg/lock-frontend", ctypes.CDLL(None)
lock = open(path, "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
events = libc.inotify_init()
assert libc.inotify_add_watch(events, path, IN_OPEN) > 0
print(flush=True)
for _ in range(2):
    assert select.select([events], [], [], 300)[0], "Nothing waited for the lock."
    os.read(events, 4096)
"""


@dataclass
class FirstRun:
    host: object
    env: dict
    plan_changed_nothing: bool
    planned: dict
    applied: dict

    def sendless(self, *args):
        return self.host.sendless(*args, env=self.env)


@pytest.fixture(scope="module", params=[12, 13], ids=["debian12", "hardened-debian13"])
def first_run(request, lab, new_host):
    mailbox = f"first{request.param}"
    lab.add_mailbox(mailbox)
    host, env = new_host(release=request.param, mailbox=mailbox), {}
    if request.param == 13:
        host.exec("sh", "-ec", HARDEN, input=f"ops:{PASSWORD}\n", check=True)
        host.site = site_via_jump_host(new_host(), host)
        env = {"SENDLESS_SUDO_PASSWORD": PASSWORD}
    before = fingerprint(host)
    plan = host.sendless("plan", "--json", env=env)
    assert plan.returncode == 0, plan.stderr
    plan_changed_nothing = fingerprint(host) == before
    holder = host.command("python3", "-c", HOLD_DPKG_LOCK if env else "print()")
    with subprocess.Popen(holder, stdout=subprocess.PIPE) as dpkg:
        dpkg.stdout.readline()
        apply = host.sendless("apply", "--json", env=env)
    assert (apply.returncode, dpkg.returncode) == (0, 0), apply.stderr
    return FirstRun(host, env, plan_changed_nothing, hosts_in(plan)[host.name], hosts_in(apply)[host.name])


def site_via_jump_host(jump, host):
    """A site that reaches `host` at its address inside the lab, to which only `jump` has a route."""
    address, folder = network.address(host.number), host.site.parent
    key = (host.directory / "known_hosts").read_text().split(" ", 1)[1]
    (folder / "jump_known_hosts").write_text(f"{address} {key}")
    shared = host.lab.ssh_config.read_text()
    login = "".join(re.search(rf"  {option} .*\n", shared)[0] for option in ("User", "IdentityFile"))
    (folder / "jump_ssh_config").write_text(
        f"Host {host.name}\n  HostName {address}\n  Port 22\n  ProxyJump {jump.name}\n{login}"
        f"  UserKnownHostsFile {folder}/jump_known_hosts\n\n{shared}"
    )
    return edited(host, lambda site: site["ssh"].update(config="jump_ssh_config"), "jump")


def services(host):
    return [host.agent.gate_service, *(lane.service for lane in host.lanes.values())]


def invocation_ids(host):
    units = [layout.FIREWALL_UNIT, *services(host)]
    return host.exec("systemctl", "show", "--value", "-p", "InvocationID", *units, check=True).stdout.split()


def test_plan_changes_nothing_on_a_bare_host(first_run):
    assert first_run.planned["status"] == "pending"
    assert first_run.plan_changed_nothing


def test_apply_makes_exactly_the_planned_changes(first_run):
    assert first_run.applied["status"] == "changed"
    assert first_run.applied["changes"] == first_run.planned["changes"]


def test_a_second_apply_changes_and_restarts_nothing_in_three_ssh_commands(first_run):
    host = first_run.host
    before, running, sessions = fingerprint(host), invocation_ids(host), host.ssh_commands()
    again = first_run.sendless("apply", "--json")
    assert again.returncode == 0, again.stderr
    assert (hosts_in(again)[host.name]["status"], hosts_in(again)[host.name]["changes"]) == ("unchanged", [])
    assert 1 <= host.ssh_commands() - sessions <= 3
    assert len(running) == 4
    assert invocation_ids(host) == running
    assert fingerprint(host) == before


def test_each_service_has_a_locked_user_of_its_own(first_run):
    host = first_run.host
    users = [host.agent.user, host.agent.gate_user, *(lane.user for lane in host.lanes.values())]
    entries = [line.split(":") for line in host.exec("getent", "passwd", *users).stdout.splitlines()]
    assert len({entry[2] for entry in entries} - {"0"}) == len(users)
    assert {entry[6] for entry in entries} == {"/usr/sbin/nologin"}
    assert {line.split(":")[1] for line in host.exec("getent", "shadow", *users).stdout.split()} == {"!"}


def test_owners_and_modes_are_exact(first_run):
    mailbox = first_run.host.lanes["read"].mailbox
    expected = {
        f"/var/lib/sendless/{mailbox}/read": f"sendless-{mailbox}-read:sendless-{mailbox}-read 700",
        f"/var/lib/sendless/{mailbox}/draft": f"sendless-{mailbox}-draft:sendless-{mailbox}-draft 700",
        f"/etc/sendless/credentials/{mailbox}-draft.cred": "root:root 600",
        f"/run/sendless/lanes/{mailbox}-draft.sock": f"root:sendless-{mailbox}-gates 660",
        "/run/sendless/gates/agent.sock": "root:agent 660",
        "/etc/sendless": "root:root 755",
        "/etc/sendless/agents/assistant/gate.json": "root:sendless-assistant-gate 640",
        "/opt/sendless/gog": "root:sendless-gog 750",
        "/opt/sendless/bin/sendless-mcp": "root:root 755",
    }
    found = first_run.host.exec("stat", "--format=%U:%G %a", *expected, check=True).stdout.splitlines()
    assert dict(zip(expected, found, strict=True)) == expected


def test_systemd_rates_gate_and_lanes_at_most_2_and_sshd_far_worse(first_run):
    units = [*services(first_run.host), "ssh.service"]
    rated = json.loads(first_run.host.exec("systemd-analyze", "security", "--json=short", check=True).stdout)
    *ours, sshd = ({row["unit"]: float(row["exposure"]) for row in rated}[unit] for unit in units)
    assert max(ours) <= 2.0 < sshd


def test_the_services_start_after_a_reboot_with_nobody_logged_in(lab, first_run):
    host = first_run.host
    host.reboot()
    states = host.exec("systemctl", "is-active", layout.FIREWALL_UNIT, *services(host)).stdout.split()
    assert states == ["active"] * 4
    assert drafts_a_reply(lab, host, "rebooted")
    assert hosts_in(first_run.sendless("plan", "--json"))[host.name]["changes"] == []


def test_every_control_passes(first_run):
    done = first_run.sendless("verify", "--json")
    outcomes = {control["outcome"] for control in hosts_in(done)[first_run.host.name]["controls"]}
    assert (done.returncode, outcomes) == (0, {"pass", "not_applicable"})


def test_the_sudo_password_is_in_no_log(first_run):
    journal = first_run.host.exec("journalctl", "--output=export", check=True).stdout
    assert "COMMAND=/usr/bin/python3" in journal
    assert "battery" not in journal


def test_each_of_the_renderers_libraries_works_inside_its_sandbox(lab, first_run):
    event = files.ics("SUMMARY:Net thirty", "DTSTART;TZID=Europe/Berlin:20270114T130000")
    documents = (
        files.pdf(files.text("Net thirty")),
        files.docx("Net thirty"),
        files.xlsx(["Net thirty"]),
        files.xls([("Net thirty", "plain")]),
        event,
    )
    pictures = [files.encoded(Image.new("RGB", (9, 9)), form) for form in ("JPEG", "WEBP", "TIFF", "GIF")]
    attached = [("file", data) for data in (*documents, *pictures, files.scanned_pdf())]
    raw = letter(html="<p>Terms", files=attached)
    message = {"message_id": lab.google.deliver(first_run.host.lanes["read"].account, raw)}
    with as_agent(first_run.host) as agent:
        calls = ({**message, "attachment": number + 1} for number in range(len(attached)))
        results = [agent.request("tools/call", {"name": "read_attachment", "arguments": x}) for x in calls]
        forward = agent.call("create_draft", idempotency_key="f", mode="forward", **message, **NOTE)
    last = [result["content"][-1] for result in results]
    assert [block for block in last[: len(documents)] if "Net thirty" not in block["text"]] == []
    assert [block for block in last[len(documents) :] if block["type"] != "image"] == []
    assert forward["forwarded_attachments"] == len(attached)
