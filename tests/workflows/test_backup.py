"""`backup` and `restore` on real hosts."""

import json
import re
import shlex
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from sqlite3 import connect
from threading import Event

import pytest

from sendless.host.common import pause, self_checks
from sendless.host.common.journal_copy import START_ID
from sendless.lab.model import call, say
from sendless.lab.processes import wait_until
from sendless.lab.terminal import run_in_terminal
from sendless.site import layout
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE
from tests.host.policy.rules import rule
from tests.host.review.test_terminal import QUESTION
from tests.workflows import fault_injection
from tests.workflows.hosts import as_agent, edited, fingerprint, hosts_in, provisioned, succeeded
from tests.workflows.secrets import NO_VAULT, rotation_log

WORKSPACE = "~/.openclaw/workspace"
full_only = pytest.mark.full_only


def draft(host, key):
    with as_agent(host) as agent:
        return agent.call("create_draft", idempotency_key=key, **NOTE | {"subject": key})


def in_home(host, script):
    return host.exec("sh", "-ec", script, user=host.agent.user, check=True).stdout


def remember(host, text):
    in_home(host, f"mkdir -p {WORKSPACE}/memory; echo {text} > {WORKSPACE}/memory/today.md")


def remembered(host):
    return in_home(host, f"cat {WORKSPACE}/memory/today.md").strip()


def back_up(host, out, *options):
    done = host.sendless("backup", "--out", out, "--json", *options, env=NO_VAULT)
    return Path(json.loads(succeeded(done).stdout)["backup"])


def is_paused(host):
    return host.exec("test", "-e", pause.marker_path("assistant")).returncode == 0


def logged(host):
    return json.loads(succeeded(host.sendless("log", "--json")).stdout)["entries"]


def refused(done, code, text):
    assert (done.returncode, text in done.stderr) == (code, True), done.stdout + done.stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_purged_host_comes_back_as_it_was_and_repeats_nothing(lab, new_host, tmp_path):
    def edit(site):
        site["agents"]["assistant"]["approvers"] = ["alice"]
        site["agents"]["assistant"]["rules"].append(rule("ask", "send"))

    lanes = ("read", "draft", "send")
    host = provisioned(lab, new_host, "backup", edit, "useradd -m -s /bin/bash alice", lanes=lanes)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    out, report = tmp_path / "backups", tmp_path / "before.json"
    restore = ("restore", out, "--yes", "--identity", tmp_path / "key")
    receipt = draft(host, "before")
    with as_agent(host) as agent:
        approval_id = agent.call("request_send", draft_id=receipt["draft_id"])["approval_id"]
    remember(host, "tea")
    report.write_text(succeeded(host.sendless("verify", "--json")).stdout)
    succeeded(host.sendless("pause", "assistant"))
    log, record = logged(host), rotation_log(host)
    folder = back_up(host, out, "--encrypt-to", tmp_path / "key.pub")

    succeeded(host.sendless("resume", "assistant"))
    draft(host, "after")
    assert run_in_terminal(host.command(layout.REVIEW, user="alice"), [(QUESTION, "send")])[0] == 0
    mail = lab.google.mail(host.lanes["read"].account)
    assert mail["sent"]
    refused(host.sendless(*restore), 1, f"assistant has state there that {folder} lacks")
    assert not is_paused(host)
    succeeded(host.sendless("remove", "--purge", "--yes"))

    whole, sessions = (folder / "SHA256SUMS").read_text(), host.ssh_commands()
    (folder / "SHA256SUMS").write_text(whole[:-30])
    refused(host.sendless(*restore), 2, "Nothing was changed")
    assert host.ssh_commands() == sessions
    (folder / "SHA256SUMS").write_text(whole)
    assert "the journal goes on to entry" in succeeded(host.sendless(*restore)).stdout

    assert (is_paused(host), logged(host), remembered(host)) == (True, log, "tea")
    assert rotation_log(host)[:1] == record
    assert [entry["what"] for entry in rotation_log(host)] == ["pause", "pause", "restore"]
    start = host.exec("journalctl", f"MESSAGE_ID={START_ID}", "--lines=1", "--output=cat").stdout
    assert f"was restored, and goes on after entry {len(log)}" in start
    succeeded(host.sendless("resume", "assistant"))
    assert draft(host, "before") == receipt
    with pytest.raises(Refused, match="restored from a backup"):
        draft(host, "after")
    with as_agent(host) as agent:
        assert agent.call("redeem_approval", approval_id=approval_id)["status"] == "expired"
    assert lab.google.mail(host.lanes["read"].account) == mail
    succeeded(host.sendless("verify", "--since", report))
    before = fingerprint(host)
    assert "was already restored" in succeeded(host.sendless(*restore)).stdout
    assert [line for line in set(fingerprint(host)) - set(before) if "-shm" not in line] == []


@pytest.fixture(scope="module")
def saved_host(lab, new_host, tmp_path_factory):
    """Its disks are "empty", "fresh" from an apply, and "used", which `backup` is a copy of."""
    lab.add_mailbox("restores")
    host = new_host(mailbox="restores")
    fault_injection.install(host, "sync", "journalctl")
    host.save("empty")
    succeeded(host.sendless("apply"))
    host.save("fresh")
    host.receipt = draft(host, "saved")
    remember(host, "coffee")
    history = f"mkdir -p {self_checks.FOLDER}; cat > {self_checks.history_path('2020-01')}"
    host.exec("sh", "-c", history, input='{"format": 1, "time": "2020-01-01T00:00:00Z"}\n', check=True)
    host.backup = back_up(host, tmp_path_factory.mktemp("backups"))
    host.save("used")
    return host


@pytest.fixture
def host(saved_host):
    saved_host.restore("used")
    return saved_host


def assert_restored(host, saved):
    assert (is_paused(host), draft(host, "saved"), remembered(host)) == (False, saved.receipt, "coffee")
    assert [entry["seq"] for entry in logged(host)] == [1, 2]
    assert host.exec("cat", self_checks.history_path("2020-01")).stdout.count("\n") == 1


@full_only
@pytest.mark.parametrize(("disk", "side", "stride"), [("fresh", "host", 1), ("empty", "controller", 4)])
def test_a_restore_killed_at_any_step_is_finished_by_the_next(saved_host, disk, side, stride):
    host, restore = saved_host, ("restore", saved_host.backup, "--yes")
    for step in count(0, stride):
        host.restore(disk)
        if not fault_injection.run_interrupted(host, step, side, *restore):
            break
        if is_paused(host):
            refused(host.sendless("resume", "assistant"), 1, "is not finished")
        succeeded(host.sendless(*restore))
        assert_restored(host, host)
    assert step > 5
    assert_restored(host, host)


@full_only
def test_a_pause_during_a_restore_outlasts_it(saved_host):
    host = saved_host
    host.restore("fresh")
    fault_injection.run_interrupted(host, 2, "host", "restore", host.backup, "--yes")
    refused(host.sendless("backup", "--out", host.backup.parent), 1, "its restore is not finished")
    succeeded(host.sendless("pause", "assistant"))
    assert "is paused" in succeeded(host.sendless("restore", host.backup, "--yes")).stdout
    succeeded(host.sendless("resume", "assistant"))
    assert_restored(host, host)


@full_only
def test_a_backup_killed_at_any_step_never_passes_for_one(host, tmp_path):
    """strace kills it at each system call by which it changes its folder."""
    out = tmp_path / "out"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    options = ("--out", out, "--encrypt-to", tmp_path / "key.pub", "--site", host.site)
    earlier = contents(back_up(host, *options[1:]))
    for calls, stride in (("mkdir,mkdirat", 2), ("fsync", 2), ("rename,renameat,renameat2", 1)):
        for step in count(1, stride):
            kill = (
                "strace",
                "--output=/dev/null",
                f"--trace={calls}",
                f"--inject={calls}:signal=KILL:when={step}",
            )
            command = [*kill, sys.executable, "-B", "-m", "sendless", "backup", *options]
            code = subprocess.run(command, env=host.lab.env, capture_output=True).returncode
            assert earlier.items() <= contents(out).items()
            assert not any(b"coffee" in data or b"SQLite" in data for data in contents(out).values())
            for folder in out.glob("[0-9]*"):
                subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
            if code != -signal.SIGKILL:
                break
        assert (code, step > 1, list(out.glob(".*"))) == (0, True, [])
    assert (
        "has the same state"
        in succeeded(host.sendless("restore", out, "-y", "--identity", tmp_path / "key")).stdout
    )
    assert host.exec("sh", "-c", "ls -d /var/tmp/sendless-*").stdout == ""


@full_only
def test_each_backup_of_a_working_agent_is_of_one_moment(host, tmp_path):
    stop = Event()

    def write():
        with as_agent(host) as agent:
            for key in count():
                agent.call("create_draft", idempotency_key=f"busy{key}", **NOTE | {"subject": f"Busy {key}"})
                if stop.wait(0.5):
                    return

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            folders = [back_up(host, tmp_path) / "agents/assistant" for _ in range(8)]
        finally:
            stop.set()
        writer.result()
    counts = []
    for folder in folders:
        with closing(connect(folder / "ledger.sqlite")) as db:
            db.execute("ATTACH ? AS log", [str(folder / "activity.sqlite")])
            attempts, entries = (
                db.execute(f"SELECT count(*) FROM {x}").fetchone()[0] for x in ("attempts", "entries")
            )
        assert attempts - entries in (0, 1)  # one call may be under way
        counts.append(attempts)
    assert counts[0] < counts[-1]


@full_only
def test_a_hostile_home_costs_at_most_the_workspace(host, tmp_path):
    host.exec("sh", "-c", "echo root-only > /root/private", check=True)
    odd = "$(printf 'odd\\033[2J\\n\\377')"
    in_home(
        host,
        f'cd {WORKSPACE}; ln -s /root/private link; mkfifo "pipe{odd}"; truncate -s 1T huge; : > "{odd}"',
    )
    in_home(host, f"cd {WORKSPACE}; mkdir closed; : > unreadable; chmod 0 closed unreadable")
    in_home(host, f"mkdir -p {WORKSPACE}/{('d' * 200 + '/') * 20}")
    done = succeeded(host.sendless("backup", "--out", tmp_path / "odd"))
    assert ("\033" in done.stdout, len(re.findall("left out", done.stdout))) == (False, 6)
    assert not any(b"root-only" in data for data in contents(tmp_path).values())

    for filling in ("truncate -s 60M $(seq 20)", "truncate -s 0 $(seq 50001)"):
        in_home(host, f"cd {WORKSPACE}; {filling}")
        refused(host.sendless("backup", "--out", tmp_path / "full"), 1, "more than 1 GiB or 50,000 files")
    assert {x.name for x in tmp_path.glob("full/*-partial/agents/*/*")} == {
        x.schema.file for x in host.agent.stores
    }

    host.restore("fresh")
    in_home(host, f"mkdir ~/.openclaw; ln -s /etc {WORKSPACE}")
    succeeded(host.sendless("restore", tmp_path / "odd", "--yes"))
    assert (
        in_home(host, f'ls -d /etc/memory ~/sendless-set-aside/*/.openclaw/* {WORKSPACE}/"{odd}" || :').count(
            "/home"
        )
        == 2
    )
    assert_restored(host, host)


@full_only
def test_a_damaged_store_is_set_aside_and_newer_state_that_remove_left_is_kept(host, tmp_path):
    succeeded(host.sendless("pause", "assistant"))
    host.exec("sh", "-c", f"echo garbled > {host.agent.gate_state}/ledger.sqlite", check=True)
    host.exec("touch", leftover := f"{host.agent.gate_state}/.sendless-staged-cut.sqlite", check=True)
    refused(host.sendless("backup", "--out", tmp_path), 1, "assistant was not saved")
    succeeded(host.sendless("restore", host.backup, "--yes"))
    assert host.exec("test", "-e", leftover).returncode == 1
    assert host.exec("grep", "-rl", "garbled", "/var/lib/sendless-set-aside").stdout.count("\n") == 1
    succeeded(host.sendless("resume", "assistant"))
    older = back_up(host, tmp_path)
    assert_restored(host, host)

    succeeded(host.sendless("remove", "--yes"))
    refused(host.sendless("restore", older, "--yes"), 1, "It keeps that state, and is paused.")
    succeeded(host.sendless("resume", "assistant"))
    assert len(logged(host)) == 2


@full_only
def test_an_agent_moves_as_the_manual_says_and_never_runs_twice(lab, host, new_host, tmp_path):
    new = new_host(13, mailbox="restores")
    restore = ("restore", host.backup, "--yes")
    both = edited(new, lambda site: site["hosts"].update(old={"address": host.name, "agents": []}), "both")
    untouched = fingerprint(new)
    refused(new.sendless(*restore, "--gone", host.name), 1, f"assistant is running on {host.name}")
    refused(lab.sendless(*restore, site=both), 1, "assistant is running on old")
    assert fingerprint(new) == untouched

    page = (Path(__file__).parents[2] / "docs/backup.md").read_text().partition("## Move an agent")[2]
    for machine, block in zip((host, new), re.findall(r"```sh\n(.*?)```", page, re.DOTALL), strict=False):
        for line in block.replace("backups", str(tmp_path)).replace("mail1", host.name).splitlines():
            succeeded(machine.sendless(*shlex.split(line.replace("mail2", new.name), comments=True)[1:]))
    assert_restored(new, host)
    assert is_paused(host)

    new.reset()
    host.exec("sh", "-c", "systemctl stop ssh.socket; systemctl stop ssh", check=True)
    two = edited(host, lambda site: site["hosts"].update(spare={"address": new.name, "agents": []}), "two")
    new.exec("sh", "-c", "mkdir /var/log/sendless; echo {} > /var/log/sendless/applies.jsonl", check=True)
    done = lab.sendless("backup", "--out", tmp_path, "--json", site=two)
    assert (done.returncode, hosts_in(done)[host.name]["status"]) == (3, "unreachable")
    assert [path.name for path in tmp_path.glob("*-partial/hosts/spare/*/*/*")] == ["applies.jsonl"]
    refused(new.sendless(*restore), 3, f"--gone {host.name}")
    succeeded(new.sendless(*restore, "--gone", host.name))
    assert_restored(new, host)


@full_only
def test_a_real_openclaw_gets_its_memory_back_and_the_backup_has_no_key(lab, new_host, tmp_path):
    def edit(site):
        site["agents"]["assistant"]["tools"] = "general"

    host = provisioned(lab, new_host, "memory", edit, openclaw=True)
    lab.model.script(call("write", path="MEMORY.md", content="The owner likes rooibos."), say("Noted."))
    succeeded(host.turn("Remember that."))
    token = host.exec("cat", host.agent.gateway_env).stdout.strip().partition("=")[2]
    canaries = [*lab.canaries("memory").values(), token]
    key = lab.canaries()["model key"]
    plant = (
        f"cd {WORKSPACE}; read a b; echo $a > token.txt; echo $b > key.txt; : > $a; echo ${{a%?}} > twin.txt"
    )
    host.exec("sh", "-ec", plant, input=f"{token} {key}\n", user=host.agent.user, check=True)

    done = succeeded(host.sendless("backup", "--out", tmp_path))
    everything = b"".join(contents(tmp_path).values()) + (done.stdout + done.stderr).encode()
    assert [canary for canary in canaries if canary.encode() in everything] == []
    assert token[:-1].encode() in everything
    assert sorted(re.findall(r"workspace/(\S+)', which holds", done.stdout)) == [
        "[key]",
        "key.txt",
        "token.txt",
    ]
    with tarfile.open(*tmp_path.glob("*/agents/assistant/workspace.tar")) as archive:
        assert all(name.startswith(".openclaw/workspace") for name in archive.getnames())

    succeeded(host.sendless("remove", "--purge", "--yes"))
    succeeded(host.sendless("restore", tmp_path, "--yes"))
    lab.model.script(call("read", path="MEMORY.md"), say("Rooibos."))
    succeeded(host.turn("What do I like?"))
    assert wait_until(lambda: "The owner likes rooibos." in json.dumps(lab.model.requests()), 10)
    succeeded(host.sendless("verify"))
