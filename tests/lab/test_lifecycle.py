"""`sendless lab`, as a user runs it: what it writes, and that it leaves nothing behind."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sendless.lab.api import Lab
from sendless.lab.cgroup import Cgroup
from sendless.lab.processes import wait_until
from sendless.site.load import load_site

pytestmark = pytest.mark.host

SENDLESS = [sys.executable, "-m", "sendless"]
MESSAGE = b"From: billing@example.com\r\nTo: ops@example.com\r\nSubject: Invoice\r\n\r\nPlease pay.\r\n"


def lab_command(verb, directory, *args, **options):
    command = [*SENDLESS, "lab", verb, "--dir", directory, *args]
    return subprocess.run(command, capture_output=True, text=True, **options)


def controller_state():
    """What a lab must not change."""
    return {
        "mounts": Path("/proc/self/mounts").read_text(),
        "links": sorted(os.listdir("/sys/class/net")),
        "routes": Path("/proc/net/route").read_text(),
        "hosts": Path("/etc/hosts").read_text(),
        "trust": Path("/etc/ssl/certs/ca-certificates.crt").read_text(),
    }


class LabProcesses:
    """A lab's processes, each with its start time, because PIDs are reused."""

    def __init__(self, directory):
        self.cgroup = Cgroup.of_lab(directory).path
        self.pids = [pid for group in self.cgroup.glob("**/") for pid in Cgroup(group).pids()]
        self.identities = {self._identity(pid) for pid in self.pids} - {None}

    @staticmethod
    def _identity(pid):
        try:
            state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return None
        return None if state == "Z" else (pid, fields[18])

    def all_ended(self):
        return not self.cgroup.exists() and self.identities.isdisjoint(map(self._identity, self.pids))


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "lab"
    Lab(tmp_path / "lab").down()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Two hosts, a strict umask, and a deep folder whose name needs quoting for a shell, mount and SSH."""
    directory = tmp_path_factory.mktemp("labs") / ("deep" * 20) / "a lab, 'no: 1' 100%"
    before = controller_state()
    try:
        result = lab_command("up", directory, "--hosts", "2", "--release", "13", umask=0o077)
        assert result.returncode == 0, result.stderr
        yield Lab.open(directory), result.stdout, before
    finally:
        Lab(directory).down()


@pytest.fixture
def running(started):
    return started[0]


def test_up_says_which_gog_it_used(started):
    assert ("real gog" if os.environ.get("SENDLESS_GOG_DIR") else "stand-in gog") in started[1]


def test_a_running_lab_leaves_the_controller_as_it_was(started):
    assert controller_state() == started[2]


def test_only_the_first_host_has_openclaw(running):
    site = load_site(running.site)
    assert {name: host.agents for name, host in site.hosts.items()} == {
        "host1": ("assistant",),
        "host2": ("assistant2",),
    }
    assert [(agent.user, bool(agent.openclaw)) for agent in site.agents.values()] == [
        ("openclaw", True),
        ("agent", False),
    ]
    assert "2026.9.6" in running.exec("host1", "openclaw", "--version", user="ops").stdout
    assert running.exec("host1", "touch", "/opt/openclaw/package.json", user="ops").returncode == 1
    assert running.exec("host2", "openclaw", "--version").returncode == 127


def test_check_accepts_the_site_with_the_env_file(running):
    script = '. "$0/env" && exec "$@" check --site "$0/site.toml"'
    result = subprocess.run(
        ["sh", "-c", script, running.directory, *SENDLESS], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_ssh_reaches_each_host(running):
    for name in ("host1", "host2"):
        assert subprocess.check_output(["ssh", "-F", running.ssh_config, name, "hostname"]).split() == [
            name.encode()
        ]


def test_plan_reaches_the_hosts(running):
    result = running.sendless("plan", "--json")
    assert result.returncode == 0, result.stderr
    assert set(json.loads(result.stdout)["hosts"]) == {"host1", "host2"}


def test_exec_passes_stdio_and_the_exit_code_through(running):
    result = lab_command(
        "exec", running.directory, "host2", "--", "sh", "-c", "cat; id -un; exit 9", input="a\n"
    )
    assert (result.stdout, result.returncode) == ("a\nroot\n", 9)


def test_exec_suggests_a_host_for_a_misspelled_name(running):
    result = lab_command("exec", running.directory, "hots1", "--", "true")
    assert (result.returncode, result.stderr) == (
        2,
        'hots1: The lab has no such host. Did you mean "host1"?\n',
    )


def test_mail_that_is_added_is_listed(running, tmp_path):
    (tmp_path / "mail.eml").write_bytes(MESSAGE)
    added = lab_command("mail", running.directory, "add", tmp_path / "mail.eml").stdout.strip()
    mail = json.loads(lab_command("mail", running.directory, "list").stdout)
    assert [(item["id"], base64.urlsafe_b64decode(item["raw"])) for item in mail["inbox"]] == [
        (added, MESSAGE)
    ]
    assert mail["drafts"] == mail["sent"] == []


def test_run_proxies_to_a_google_that_accepts_the_token_in_vault(running):
    client = running.vault.get("sendless/team/client")["installed"]
    form = {
        "grant_type": "refresh_token",
        "refresh_token": running.canaries()["read token"],
        "client_id": client["client_id"],
        "client_secret": client["client_secret"],
    }
    refresh = (
        "import json, os, sys, requests; assert os.environ['HTTPS_PROXY'].startswith('http://127.0.0.1:');"
        "print(requests.post('https://oauth2.googleapis.com/token', json.load(sys.stdin)).json()['scope'])"
    )
    result = lab_command(
        "run", running.directory, "--", sys.executable, "-c", refresh, input=json.dumps(form)
    )
    assert result.stdout == "https://www.googleapis.com/auth/gmail.readonly\n", result.stderr


def test_up_refuses_a_lab_that_is_up_and_leaves_it_running(running):
    result = lab_command("up", running.directory)
    assert (result.returncode, "already up" in result.stderr) == (2, True)
    assert running.exec("host1", "true").returncode == 0


def test_a_second_lab_has_its_own_secrets_and_stops_independently(running, directory):
    other = Lab.up(directory, hosts=0)
    assert other.add_host().name == "host1"
    assert set(other.canaries().values()).isdisjoint(running.canaries().values())
    other.down()
    assert running.exec("host1", "true").returncode == 0


def test_down_leaves_nothing_even_when_processes_were_killed(directory):
    before = controller_state()
    lab = Lab.up(directory)
    lab.exec("host1", "sh", "-c", "setsid -f sleep 1000 >/dev/null 2>&1", check=True)
    processes = LabProcesses(directory)
    assert not processes.all_ended()
    # A host keeps running when its nspawn is killed.
    os.kill(Cgroup(processes.cgroup / "host1/boot/machine/supervisor").pids()[0], 9)

    assert lab_command("down", directory).returncode == 0
    assert processes.all_ended()
    assert controller_state() == before
    assert {path.name for path in directory.glob("[!.]*")} == {"site.toml", "assistant.json5", "artifacts"}


@pytest.mark.parametrize("stage", ["vault", "services", "host1/boot/machine/payload"])
def test_down_cleans_up_after_a_killed_up(directory, stage):
    with subprocess.Popen([*SENDLESS, "lab", "up", "--dir", directory, "--hosts", "2"]) as up:
        assert wait_until((Cgroup.of_lab(directory) / stage).alive, 600, pause=0.005)
        up.kill()
    processes = LabProcesses(directory)
    assert not processes.all_ended()
    assert lab_command("down", directory).returncode == 0
    assert processes.all_ended()


def test_a_failed_up_cleans_up(directory, tmp_path):
    result = lab_command("up", directory, env=os.environ | {"SENDLESS_GOG_DIR": str(tmp_path / "nowhere")})
    assert result.returncode == 2
    assert "nowhere" in result.stderr
    assert not Cgroup.of_lab(directory).path.exists()


def test_a_folder_of_other_files_is_neither_overwritten_nor_cleared(directory):
    (directory / "state").mkdir(parents=True)
    (directory / "site.toml").write_text("mine")
    assert "holds other files" in lab_command("up", directory).stderr
    assert lab_command("down", directory).returncode == 0
    assert (directory / "site.toml").read_text() == "mine"
    assert (directory / "state").exists()


def test_up_names_the_packages_that_are_missing(directory, tmp_path):
    result = lab_command("up", directory, env=os.environ | {"PATH": str(tmp_path)})
    assert result.returncode == 2
    assert all(package in result.stderr for package in ("apt-get install", "mmdebstrap", "systemd-container"))
