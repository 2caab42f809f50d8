"""Vault's secrets appear in no output, command line, log or file, whether a run works or fails."""

import base64
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

import sendless
from sendless.lab.processes import wait_until
from sendless.site import layout
from tests.workflows.hosts import drafts_a_reply

MAILBOX = "canary"
PACKAGE = Path(sendless.__file__).parent
STRACE = ("strace", "--follow-forks", "--trace=execve,execveat", "--string-limit=1000000")
SEARCHED_DIRECTORIES = ("/etc", "/home", "/root", "/run", "/tmp", "/var", "/dev/shm", layout.OPT)


@contextmanager
def commands_traced(host, log):
    """Records every program that the host's systemd or sshd starts, at any depth."""
    names = ("init.scope", "system.slice/ssh.service")
    pids = [pid for name in names for pid in (host.control_group / name).pids()]
    command = [*STRACE, "--quiet=exit", f"--output={log}", *(f"--attach={pid}" for pid in pids)]
    with (
        log.with_suffix(".err").open("w+") as errors,
        subprocess.Popen(command, stderr=errors) as strace,
    ):
        try:
            assert wait_until(lambda: Path(errors.name).read_text().count("attached") >= len(pids), 60)
            yield
        finally:
            strace.terminate()


@pytest.fixture(scope="module")
def traced_runs(lab, new_host, tmp_path_factory):
    """Traces one apply that fails after delivering credentials, and one that succeeds."""
    folder = tmp_path_factory.mktemp("canaries")
    (scratch := folder / "controller").mkdir()
    lab.add_mailbox(MAILBOX)
    host = new_host(mailbox=MAILBOX)
    env = lab.env | {"SENDLESS_SITE": str(host.site), "TMPDIR": str(scratch)}

    def run(name, *argv):
        trace = (*STRACE, "--seccomp-bpf", f"--output={folder / name}.trace")
        return subprocess.run([*trace, sys.executable, "-m", *argv], env=env, capture_output=True, text=True)

    deploy = (PACKAGE / "inventories/inventory.py", PACKAGE / "deploys/provision.py")
    with commands_traced(host, folder / "host.trace"):
        host.exec("touch", layout.LANE_HOMES, check=True)
        host.exec("mount", "--bind", "/dev/null", layout.LANE_HOMES, check=True)
        failed = run("failed", "sendless", "apply", "--json")
        delivered = host.exec("ls", layout.CREDENTIALS).stdout
        host.exec("sh", "-c", 'umount "$0" && rm "$0" "$1"/*', layout.LANE_HOMES, layout.CREDENTIALS)
        worked = run("worked", "pyinfra", "-y", "-vvv", "--debug", *deploy)
        assert (failed.returncode, worked.returncode) == (1, 0), failed.stderr + worked.stderr[-3000:]
        assert ".cred" in delivered
        assert drafts_a_reply(lab, host, "canary")
    places = {
        "output": failed.stdout + failed.stderr + worked.stdout + worked.stderr,
        "command lines": "".join(path.read_text() for path in folder.glob("*.trace")),
        "journal": host.exec("journalctl", "--output=export", check=True).stdout,
        "controller's files": "".join(p.read_text("latin-1") for p in scratch.rglob("*") if p.is_file()),
    }
    return SimpleNamespace(host=host, text=places)


def encodings(secret):
    """The secret, and its base64 encoding at each of the three alignments."""
    return [secret, *(base64.b64encode(secret[skip:].encode()).decode()[:-4] for skip in range(3))]


def leaks(lab, text):
    return [
        name for name, secret in lab.canaries(MAILBOX).items() if any(f in text for f in encodings(secret))
    ]


def files_with_a_secret(lab, host, user=None):
    patterns = "".join(f"{form}\n" for secret in lab.canaries(MAILBOX).values() for form in encodings(secret))
    grep = ("grep", "--recursive", "--files-with-matches", "--fixed-strings", "--devices=skip", "--file=-")
    return host.exec(*grep, *SEARCHED_DIRECTORIES, input=patterns, user=user).stdout.split()


@pytest.mark.parametrize("place", ["output", "command lines", "journal", "controller's files"])
def test_no_secret_appears_in(lab, traced_runs, place):
    assert leaks(lab, traced_runs.text[place]) == []


def test_the_trace_reaches_every_program_that_handles_a_secret(traced_runs):
    for arguments in ('"sendless", "apply"', '"systemd-creds", "encrypt"', '"tokens", "import"'):
        assert arguments in traced_runs.text["command lines"]


def test_only_the_running_lanes_credentials_hold_a_secret_in_the_clear(lab, traced_runs):
    host = traced_runs.host
    found = {str(Path(path).parent) for path in files_with_a_secret(lab, host)}
    assert found == {f"/run/credentials/{lane.service}" for lane in host.lanes.values()}


def test_a_search_as_the_agent_finds_only_a_planted_secret(lab, traced_runs):
    host, token = traced_runs.host, lab.canaries(MAILBOX)["draft token"]
    assert files_with_a_secret(lab, host, host.agent.user) == []
    host.exec("tee", "/var/tmp/planted", input=base64.b64encode(f"x{token}".encode()), check=True)
    found = files_with_a_secret(lab, host, host.agent.user)
    host.exec("rm", "/var/tmp/planted", check=True)
    assert found == ["/var/tmp/planted"]
