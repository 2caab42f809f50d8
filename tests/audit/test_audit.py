"""`verify` on a lab host: it passes when the host is clean, and fails for each tamper."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from sendless.audit.control import all_controls
from sendless.host.common.self_checks import FOLDER
from sendless.lab.processes import wait_until
from sendless.lab.send_attempts import attempts
from sendless.site import layout
from tests.audit import self_checks, tampers
from tests.audit.audited_host import MAILBOX, AuditedHost, findings
from tests.host.gate.world import NOTE
from tests.workflows.hosts import as_agent, can_search, edited, fingerprint, hosts_in, succeeded
from tests.workflows.secrets import NO_VAULT

INSTALL_COMMON_PACKAGES = """
export DEBIAN_FRONTEND=noninteractive
apt-get update
apt-get install -y cron at git curl nginx polkitd uidmap exim4-daemon-light
systemctl start exim4 nginx
# Privileges that come from the archive, from a chmod in its script, and from setcap as in snapd.
package shipped 4755 :; package scripted 755 'chmod 4755 /usr/lib/scripted/scripted-helper'; caps_package snap
"""


def pytest_generate_tests(metafunc):
    if "changes" in metafunc.fixturenames:
        alone = {tamper.change: [tamper] for group in tampers.GROUPS.values() for tamper in group}
        cases = alone if metafunc.config.getoption("--full") else tampers.GROUPS
        metafunc.parametrize("changes", cases.values(), ids=cases.keys())


@pytest.fixture(scope="module")
def provisioned_host(lab, new_host):
    return AuditedHost.provision(lab, new_host)


@pytest.fixture
def host(provisioned_host):
    provisioned_host.reset()
    return provisioned_host


def test_a_clean_host_passes_after_a_reboot_with_nothing_changed_sent_or_shown(lab, host, tmp_path):
    def remove_build_sources(site):
        for pins in site["gog"]["builds"].values():
            for pin in pins.values():
                pin["source"] = "/no/such/build"

    site, reports = (
        edited(host, remove_build_sources),
        [f"--html={tmp_path}/a.html", f"--junit={tmp_path}/a.xml"],
    )
    assert can_search(host)
    commands, before = host.ssh_commands(), fingerprint(host)
    result = lab.sendless("verify", "--json", *reports, site=site, env=NO_VAULT)
    assert (findings(hosts_in(result)[host.name]["controls"]), result.returncode) == ([], 0)
    assert host.ssh_commands() - commands <= 10
    # Reading a SQLite database in WAL mode updates its -shm file.
    # A build is probed in a temporary folder, which is then removed.
    changed = {line.rpartition(" ")[0] for line in set(fingerprint(host)) ^ set(before)} - {"/tmp"}
    assert [path for path in changed if not path.endswith("activity.sqlite-shm")] == []
    assert lab.google.mail(host.lanes["read"].account)["sent"] == []
    shown = result.stdout + result.stderr + "".join(path.read_text() for path in tmp_path.iterdir())
    assert [name for name, secret in lab.canaries(MAILBOX).items() if secret in shown] == []
    assert findings(host.verify("--live")) == []
    assert (self_checks.run(host, "full")["findings"], self_checks.paused(host)) == ([], [])


def test_with_a_send_lane_every_attempt_of_the_agents_is_still_refused(host):
    agent_attempts = attempts(host, host.agent, tuple(host.lanes.values()))
    assert any("send lane" in attempt.title for attempt in agent_attempts)
    assert [attempt.title for attempt in agent_attempts if not attempt.refusal(host, host.agent.user)] == []


def test_each_tamper_makes_its_control_fail(host, changes):
    for tamper in changes:
        tampers.make(host, tamper)
    live = ["--live"] if any(tamper.control.startswith("LIVE") for tamper in changes) else []
    assert tampers.unnoticed(changes, host.verify(*live)) == []


@pytest.mark.full_only
@pytest.mark.parametrize("group", [name for name in tampers.GROUPS if name not in ("live", "pins")])
def test_the_self_check_finds_what_verify_finds_and_no_more(host, group):
    for tamper in tampers.GROUPS[group]:
        tampers.make(host, tamper)
    by_verify = {control["id"] for control in host.verify() if control["outcome"] == "fail"}
    # Stopping an agent would undo some of the tampers before they are looked for.
    response = "/opt/sendless/lib/sendless/host/root/self_check/response.py"
    host.exec("sed", "-i", "s/stop_agent(StopRequest.*/pass/", response, check=True)
    host.exec("rm", "-rf", "/etc/systemd/system/sendless-self-check@quick.service.d", check=True)
    assert by_verify & self_checks.COVERED <= self_checks.failed(self_checks.run(host, "full")) <= by_verify


def test_a_planted_send_binary_pauses_its_agent_with_no_controller_until_it_is_gone(host):
    def status(*options):
        done = host.sendless("status", "--json", *options)
        return done.returncode, hosts_in(done)[host.name]

    assert (self_checks.run(host)["verdict"], can_search(host)) == ("pass", True)
    commands, send_build = (
        host.ssh_commands(),
        host.exec("find", layout.GOG_SEND, "-type", "f").stdout.strip(),
    )
    host.exec("install", "-Dm700", "--owner=agent", send_build, "/home/agent/bin/x", check=True)
    host.exec("systemd-run", "--unit=stray", "--uid=agent", "sleep", "600", check=True)
    self_checks.hurry(host)
    assert wait_until(lambda: self_checks.latest(host)["verdict"] == "fail", 300, pause=0.2)
    assert (self_checks.paused(host), host.ssh_commands()) == (["assistant"], commands)
    assert host.exec("pgrep", "--uid=agent").stdout == ""
    assert host.exec(layout.RELAY, user="agent").returncode != 0
    assert 'passed{kind="quick"} 0' in host.exec("cat", f"{FOLDER}/quick.prom", user="nobody").stdout

    refusal = host.sendless("resume", "assistant")
    assert (refusal.returncode, "BIN-01: /home/agent/bin/x" in refusal.stderr) == (1, True)
    assert self_checks.notices(host) == [
        "assistant is paused, because its host failed a self-check (bin_01). Run `sendless status`. "
        f"{host.agent.page_url}/agents/assistant/health"
    ]
    code, found = status()
    assert (code, found["self_checks"]["quick"]["health"], found["record"][-1]["by"]) == (
        1,
        "fail",
        "self-check",
    )

    host.exec("rm", "/home/agent/bin/x", check=True)
    succeeded(host.sendless("resume", "assistant"))
    assert (can_search(host), status()[0]) == (True, 0)

    host.exec("sh", "-c", tampers.PRELUDE + "let_out 'ip daddr 192.0.2.1'", check=True)
    assert (self_checks.failed(self_checks.run(host)), self_checks.paused(host)) == (
        {"EGR-03"},
        ["assistant"],
    )
    host.exec("sh", "-c", tampers.PRELUDE + "edit_firewall delete table inet sendless", check=True)
    assert (self_checks.run(host)["paused"], len(self_checks.notices(host))) == (["far"], 2)

    host.exec("systemctl", "stop", "sendless-self-check@full.timer", check=True)
    assert status()[1]["self_checks"]["full"]["health"] == "stopped"


def test_normal_use_common_packages_and_a_system_mailer_cause_no_finding(host):
    with as_agent(host) as agent:
        for number in range(3):
            receipt = agent.call("create_draft", idempotency_key=f"day{number}", **NOTE)
            agent.call("request_send", draft_id=receipt["draft_id"])
    host.exec("sh", "-c", tampers.PRELUDE + INSTALL_COMMON_PACKAGES, check=True)
    assert (findings(host.verify()), self_checks.run(host)["findings"]) == ([], [])
    submit = ("sh", "-c", "echo Hello | /usr/sbin/sendmail root")
    assert "Permission denied" in host.exec(*submit, user="agent").stderr
    assert host.exec(*submit, user="alice").returncode == 0


def test_apply_repairs_what_it_owns_and_fails_on_the_rest_without_deleting_it(host):
    repairable = [
        each
        for each in tampers.GROUPS["files"] + tampers.GROUPS["running"]
        if each.control[:3] in ("KIT", "GOG")
    ]
    sudo = next(each for each in tampers.GROUPS["notifier and renderer"] if each.control == "PRIV-03")
    for tamper in (*repairable, tampers.GROUPS["programs"][0], sudo):
        tampers.make(host, tamper)
    host.exec(
        "sh", "-c", "chmod -R o+rx /opt/sendless/gog /run/sendless/lanes; gpasswd -a agent adm", check=True
    )
    result = host.sendless("apply")
    assert (result.returncode, "BIN-01: /usr/local/bin/gog" in result.stderr, "PRIV-03" in result.stderr) == (
        1,
        True,
        True,
    )
    host.exec("rm", "/usr/local/bin/gog", "/etc/sudoers.d/n", check=True)
    assert findings(host.verify()) == []


def test_exported_evidence_is_evaluated_without_ssh_and_since_detects_a_truncated_log(host, tmp_path):
    def verify_from_export(*since):
        script = succeeded(host.sendless("verify", "--export", "-", *since)).stdout
        (tmp_path / "evidence.json").write_text(
            host.exec("python3", "-I", "-", input=script, check=True).stdout
        )
        commands = host.ssh_commands()
        result = host.sendless("verify", "--json", "--from", tmp_path / "evidence.json", *since, env=NO_VAULT)
        assert host.ssh_commands() == commands
        return result

    (tmp_path / "old.json").write_text(succeeded(verify_from_export()).stdout)
    cut = "sql $LOG 'DELETE FROM entries WHERE seq > 1; DROP TABLE newest'"
    host.exec("sh", "-c", tampers.PRELUDE + cut, check=True)
    result = verify_from_export("--since", tmp_path / "old.json")
    changes = [
        {"host": host.name, "what": x, "before": "pass", "after": "fail"} for x in ("LOG-01", "LOG-04")
    ]
    assert (result.returncode, json.loads(result.stdout)["since"]["changes"]) == (1, changes)


def test_text_from_a_host_is_escaped_in_every_report(host, tmp_path):
    name = "<script>alert(1)<\\script>&\x1b[2J\n]]>"
    host.exec("install", "/root/stock", f"/srv/{name}", check=True)
    result = host.sendless("verify", f"--html={tmp_path}/a.html", f"--junit={tmp_path}/a.xml")
    page, failures = (
        (tmp_path / "a.html").read_text(),
        ElementTree.parse(tmp_path / "a.xml").findall(".//failure"),
    )
    assert (result.returncode, "\x1b" in result.stdout, "<script" in page) == (1, False, False)
    assert "&lt;script&gt;alert(1)" in page
    assert ["<script>alert(1)" in failure.text for failure in failures] == [True]


def test_what_could_not_be_checked_is_an_error_and_never_a_pass(host):
    host.exec("sh", "-c", "mv /usr/sbin/nft /root", check=True)
    result = host.sendless("verify", "--json")
    outcomes = {each["id"]: each["outcome"] for each in hosts_in(result)[host.name]["controls"]}
    assert (result.returncode, outcomes["NET-02"]) == (3, "error")


def test_the_controls_run_under_the_pytest_command_in_the_manual(lab, host, tmp_path):
    host.exec("install", "/root/stock", "/usr/local/bin/gog", check=True)
    command = [sys.executable, "-m", "pytest", "--pyargs", "sendless.audit.controls"]
    command += [f"--hosts=ssh://{host.name}", "--sudo", f"--ssh-config={lab.ssh_config}"]
    env = lab.env | {"SENDLESS_SITE": str(host.site)}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "BIN-01 No gog is on the agent's PATH" in result.stdout, result.stdout + result.stderr
    passed = sum(not control.live for control in all_controls()) - 5
    assert f"1 failed, {passed} passed, 4 skipped" in result.stdout
