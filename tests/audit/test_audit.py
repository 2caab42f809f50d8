"""`verify` on a real host: quiet when it is clean, and red for each way of undoing it."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sendless.audit import controls as package
from sendless.audit.control import catalogue
from sendless.lab.attempts import attempts
from tests.audit import tampers
from tests.audit.audited import MAILBOX, Audited
from tests.host.gate.world import NOTE
from tests.workflows.hosts import as_agent, can_search, edited, fingerprint, hosts_in, succeeded
from tests.workflows.secrets import NO_VAULT

ORDINARY = "apt-get update; apt-get install -y cron at git curl nginx polkitd uidmap"


def pytest_generate_tests(metafunc):
    if "changes" in metafunc.fixturenames:
        alone = {tamper.change: [tamper] for group in tampers.GROUPS.values() for tamper in group}
        cases = alone if metafunc.config.getoption("--full") else tampers.GROUPS
        metafunc.parametrize("changes", cases.values(), ids=cases.keys())


@pytest.fixture(scope="module")
def saved(lab, new_host):
    return Audited.provision(lab, new_host)


@pytest.fixture
def host(saved):
    saved.clean()
    return saved


def alarms(controls):
    return [
        (each["id"], each["observed"])
        for each in controls
        if each["outcome"] not in ("pass", "not_applicable")
    ]


def test_a_clean_host_passes_after_a_reboot_with_nothing_changed_sent_or_shown(lab, host, tmp_path):
    def unpinned(site):
        for pins in site["gog"]["builds"].values():
            for pin in pins.values():
                pin["source"] = "/no/such/build"

    site, reports = edited(host, unpinned), [f"--html={tmp_path}/a.html", f"--junit={tmp_path}/a.xml"]
    assert can_search(host)
    commands, before = host.ssh_commands(), fingerprint(host)
    done = lab.sendless("verify", "--json", *reports, site=site, env=NO_VAULT)
    assert (alarms(hosts_in(done)[host.name]["controls"]), done.returncode) == ([], 0)
    assert host.ssh_commands() - commands <= 10
    # A reader of a SQLite log marks its place in the index, which is not the log.
    # A build is probed in a temporary folder, which is then removed.
    changed = {line.rpartition(" ")[0] for line in set(fingerprint(host)) ^ set(before)} - {"/tmp"}
    assert [path for path in changed if not path.endswith("activity.sqlite-shm")] == []
    assert lab.google.mail(host.lanes["read"].account)["sent"] == []
    shown = done.stdout + done.stderr + "".join(path.read_text() for path in tmp_path.iterdir())
    assert [name for name, secret in lab.canaries(MAILBOX).items() if secret in shown] == []
    assert alarms(host.controls("--live")) == []


def test_with_a_send_lane_every_attempt_of_the_agents_is_still_refused(host):
    tries = attempts(host, host.agent, tuple(host.lanes.values()))
    assert any("send lane" in attempt.title for attempt in tries)
    assert [attempt.title for attempt in tries if not attempt.refusal(host, host.agent.user)] == []


def test_each_change_turns_its_control_red(host, changes):
    for tamper in changes:
        tampers.make(host, tamper)
    live = ["--live"] if any(tamper.control.startswith("LIVE") for tamper in changes) else []
    assert tampers.unnoticed(changes, host.controls(*live)) == []


def test_a_days_use_ordinary_packages_and_a_mailer_for_root_raise_no_alarm(host):
    with as_agent(host) as agent:
        for number in range(3):
            receipt = agent.call("create_draft", idempotency_key=f"day{number}", **NOTE)
            agent.call("request_send", draft_id=receipt["draft_id"])
    script = (
        f"export DEBIAN_FRONTEND=noninteractive; {ORDINARY} exim4-daemon-light; systemctl start exim4 nginx"
    )
    host.exec("sh", "-ec", script, check=True)
    assert alarms(host.controls()) == []
    submit = ("sh", "-c", "echo Hello | /usr/sbin/sendmail root")
    assert "Permission denied" in host.exec(*submit, user="agent").stderr
    assert host.exec(*submit, user="alice").returncode == 0


def test_apply_repairs_what_it_owns_and_fails_on_the_rest_without_deleting_it(host):
    theirs = ("/usr/local/bin/gog", "/etc/sudoers.d/x")
    ours = [
        each
        for each in tampers.GROUPS["files"] + tampers.GROUPS["running"]
        if each.control[:3] in ("KIT", "GOG")
    ]
    sudo = next(each for each in tampers.GROUPS["privileges"] if each.control == "PRIV-03")
    for tamper in (*ours, tampers.GROUPS["programs"][0], sudo):
        tampers.make(host, tamper)
    host.exec(
        "sh", "-c", "chmod -R o+rx /opt/sendless/gog /run/sendless/lanes; gpasswd -a agent adm", check=True
    )
    done = host.sendless("apply")
    assert (done.returncode, "BIN-01: /usr/local/bin/gog" in done.stderr, "PRIV-03" in done.stderr) == (
        1,
        True,
        True,
    )
    host.exec("rm", *theirs, check=True)
    assert alarms(host.controls()) == []


def test_an_auditor_without_root_judges_an_export_and_sees_a_log_that_was_cut_since(host, tmp_path):
    def judged(*since):
        script = succeeded(host.sendless("verify", "--export", "-", *since)).stdout
        (tmp_path / "evidence.json").write_text(
            host.exec("python3", "-I", "-", input=script, check=True).stdout
        )
        commands = host.ssh_commands()
        done = host.sendless("verify", "--json", "--from", tmp_path / "evidence.json", *since, env=NO_VAULT)
        assert host.ssh_commands() == commands
        return done

    (tmp_path / "old.json").write_text(succeeded(judged()).stdout)
    host.exec("sh", "-c", tampers.NAMES + "sql $LOG 'DELETE FROM entries WHERE seq > 1'", check=True)
    done = judged("--since", tmp_path / "old.json")
    change = {"host": host.name, "what": "LOG-01", "before": "pass", "after": "fail"}
    assert (done.returncode, json.loads(done.stdout)["since"]["changes"]) == (1, [change])


def test_a_hosts_text_stays_text_in_every_report(host, tmp_path):
    name = "<script>alert(1)<\\script>&\x1b[2J\n]]>"
    host.exec("install", "/root/stock", f"/srv/{name}", check=True)
    done = host.sendless("verify", f"--html={tmp_path}/a.html", f"--junit={tmp_path}/a.xml")
    page, failures = (
        (tmp_path / "a.html").read_text(),
        ElementTree.parse(tmp_path / "a.xml").findall(".//failure"),
    )
    assert (done.returncode, "\x1b" in done.stdout, "<script" in page) == (1, False, False)
    assert "&lt;script&gt;alert(1)" in page
    assert ["<script>alert(1)" in failure.text for failure in failures] == [True]


def test_what_could_not_be_checked_is_an_error_and_never_a_pass(host):
    host.exec("sh", "-c", "mv /usr/sbin/nft /root", check=True)
    done = host.sendless("verify", "--json")
    outcomes = {each["id"]: each["outcome"] for each in hosts_in(done)[host.name]["controls"]}
    assert (done.returncode, outcomes["NET-02"]) == (3, "error")


@pytest.mark.full_only
def test_the_controls_run_under_plain_pytest(lab, host, tmp_path):
    host.exec("install", "/root/stock", "/usr/local/bin/gog", check=True)
    target = (f"--hosts=ssh://{host.name}", f"--ssh-config={lab.ssh_config}", "--sudo")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-c/dev/null",
        "-pno:cacheprovider",
        "--rootdir=.",
        "-q",
        *target,
    ]
    env = lab.env | {"SENDLESS_SITE": str(host.site)}
    done = subprocess.run(
        [*command, Path(package.__file__).parent], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert "BIN-01 No gog is on the agent's PATH" in done.stdout
    passed = sum(not control.live for control in catalogue()) - 3
    assert f"1 failed, {passed} passed, 2 skipped" in done.stdout
