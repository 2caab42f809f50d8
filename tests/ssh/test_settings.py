"""Whatever works with `ssh HOST` works for the kit, and no setting gets round the check of a host's key."""

import os
import select
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from sendless.errors import BadInput, SendlessError, Unreachable
from sendless.lab.host import generate_ssh_key
from sendless.lab.terminal import run_in_terminal
from sendless.site.load import load_site
from sendless.ssh import fleet, remote
from sendless.ssh.command import Destination
from sendless.ssh.connection import Connection
from tests.workflows.hosts import edited

WHOAMI = "import json, os, platform; print(json.dumps([os.getuid(), platform.node()]))"
SSHD = """
cat > /etc/ssh/host-cert.pub
printf 'HostCertificate /etc/ssh/host-cert.pub\\nMaxAuthTries 3\\n' > /etc/ssh/sshd_config.d/tests.conf
printf 'Match LocalAddress 127.0.0.9\\n  MaxSessions 1\\n' >> /etc/ssh/sshd_config
systemctl restart ssh
"""
# The host is its own jump host. Only from there does `inner` lead to it.
JUMP = """
Host inner
  HostName 127.0.0.1
  Port 22
  HostKeyAlias inner
Host jump
  HostKeyAlias jump
"""
USUAL = """
Host *
  HostName 127.0.0.1
  Port {port}
  User ops
  UserKnownHostsFile "{folder}/known_hosts"
  GlobalKnownHostsFile /dev/null
  IdentityAgent none
  KexAlgorithms curve25519-sha256
"""
TEAM_INVENTORY = """
from sendless.inventories.inventory import sendless_hosts
others = ["other.invalid"]
"""
TEAM_DEPLOY = """
from pyinfra import inventory
from pyinfra.operations import files, server

assert type(inventory.get_host("other.invalid").connector).__name__ == "SSHConnector"
files.put("up", "/root/file", _sudo=True)
files.get("/root/file", "down", _sudo=True, force=True)
server.shell("{ cat; echo $WORD; } > /root/said", _stdin="typed", _env={"WORD": "a canary"}, _sudo=True)
server.shell("test -t 1 && test $WORD = canary", _env={"WORD": "canary"}, _get_pty=True)
server.shell("exit 3", _success_exit_codes=[3])
"""


@pytest.fixture(scope="module")
def server(lab, new_host, tmp_path_factory):
    host, keys = new_host(), tmp_path_factory.mktemp("keys")
    public = {
        name: generate_ssh_key(keys / name).strip() for name in ("authority", "wrong", "login", "locked")
    }
    public["host"] = (host.directory / "known_hosts").read_text().split(" ", 1)[1].strip()
    (keys / "host.pub").write_text(public["host"])
    keygen = ["ssh-keygen", "-q"]
    subprocess.run([*keygen, "-p", "-N", "open sesame", "-a", "1", "-f", keys / "locked"], check=True)
    subprocess.run(
        [*keygen, "-s", keys / "authority", "-h", "-I", "x", "-n", "127.0.0.1", keys / "host.pub"], check=True
    )
    host.exec("sh", "-ec", SSHD, input=(keys / "host-cert.pub").read_text(), check=True)
    logins = f"{public['login']}\n{public['locked']}\n"
    host.exec("tee", "--append", "/etc/ssh/authorized_keys/ops", input=logins, check=True)
    return SimpleNamespace(host=host, keys=keys, **{f"{name}_key": key for name, key in public.items()})


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "it's a folder").mkdir()
    return path


@pytest.fixture
def configured(server, folder):
    """Writes ssh_config and known_hosts, and gives the destination. `config` comes before the usual lines."""

    def write(config="", known="{address} {host_key}", to="mail", identity="login", **options):
        port = server.host.port
        values = vars(server) | {"folder": folder, "port": port, "address": f"[127.0.0.1]:{port}"}
        last = f"  IdentityFile {server.keys}/{identity}\n"
        (folder / "config").write_text((config + USUAL + last).format(**values))
        (folder / "known_hosts").write_text(known.format(**values) + "\n")
        return Destination(to, config=folder / "config", **options)

    return write


@pytest.fixture
def reaches(server, configured):
    """Whether a script runs as root on the host."""

    def run(*args, **options):
        with closing(Connection("mail", configured(*args, **options))) as connection:
            connection.open()
            return remote.run_script(connection, WHOAMI) == [0, server.host.name]

    return run


@pytest.fixture
def agent(server, folder):
    """An ssh-agent with more keys than the host lets a login try."""
    with subprocess.Popen(["ssh-agent", "-D", "-a", folder / "agent"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for number in range(4):
            generate_ssh_key(key := folder / f"key{number}")
            subprocess.run(
                ["ssh-add", "-q", key], env=os.environ | {"SSH_AUTH_SOCK": folder / "agent"}, check=True
            )
        yield 'IdentityAgent "{folder}/agent"\n'
        process.terminate()


def refused(reaches, cause, *args, **options):
    with pytest.raises(SendlessError, match=cause) as raised:
        reaches(*args, **options)
    return type(raised.value)


def test_a_second_identity_file_is_tried(reaches):
    assert reaches("IdentityFile {keys}/wrong\n")
    assert (
        refused(reaches, r"Permission denied.* Check that `ssh -F .* mail` works", identity="wrong")
        is Unreachable
    )


def test_identities_only_keeps_an_agents_keys_from_using_up_the_tries(reaches, agent):
    assert reaches(agent + "IdentitiesOnly yes\n")
    assert refused(reaches, "Too many authentication failures", agent)


def test_the_sites_user_port_and_key_win_over_the_config_and_the_agent(reaches, server, agent, folder):
    key = shutil.copy(server.keys / "login", folder / "a key")
    assert reaches(
        agent + "User nobody\nPort 1\n", identity="wrong", user="ops", port=server.host.port, key=key
    )


def test_a_certificate_authority_vouches_for_a_host(reaches):
    assert reaches(known="@cert-authority * {authority_key}")
    assert refused(reaches, "its SSH host key is not in known_hosts", known="@cert-authority * {wrong_key}")


def test_marker_lines_about_other_keys_change_nothing(reaches):
    assert reaches(
        known="@cert-authority *.example.com {wrong_key}\n@revoked * {wrong_key}\n{address} {host_key}"
    )


@pytest.mark.parametrize(
    ("config", "known"),
    [
        ("", "{address} {host_key}\n@revoked * {host_key}"),
        ("", "@cert-authority * {authority_key}\n@revoked * {host_key}"),
        ("", "@cert-authority * {authority_key}\n@revoked * {authority_key}"),
        ("RevokedHostKeys {keys}/host.pub\n", "{address} {host_key}"),
    ],
    ids=["a key", "a certified key", "an authority", "RevokedHostKeys"],
)
def test_what_is_revoked_is_refused(reaches, config, known):
    assert refused(reaches, "mail: its SSH host key is revoked", config, known) is SendlessError


@pytest.mark.parametrize(
    "lax",
    ["StrictHostKeyChecking no", "StrictHostKeyChecking accept-new", "NoHostAuthenticationForLocalhost yes"],
)
def test_no_setting_makes_the_kit_trust_a_new_key(reaches, folder, lax):
    assert (
        refused(reaches, "its SSH host key is not in known_hosts. Run `ssh", f"{lax}\n", known="")
        is SendlessError
    )
    assert (folder / "known_hosts").read_text() == "\n"
    assert subprocess.run(["ssh", "-F", folder / "config", "mail", "true"]).returncode == 0


def test_a_changed_key_is_refused(reaches):
    cause = "its SSH host key is not the one in known_hosts"
    assert refused(reaches, cause, "StrictHostKeyChecking no\n", "{address} {wrong_key}") is SendlessError


def test_a_connection_that_was_opened_with_no_check_is_not_used(reaches, configured, tmp_path):
    lax = "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"
    lax += f"ControlMaster auto\nControlPath {tmp_path}/s\n"
    ssh = ["ssh", *configured(lax).arguments()]
    with subprocess.Popen([*ssh, "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as master:
        assert (master.stdout.readline(), (tmp_path / "s").is_socket()) == (b"\n", True)
        assert refused(reaches, "not in known_hosts", lax)


def test_host_key_alias_names_the_key(reaches):
    assert reaches("HostKeyAlias mailer\n", "mailer {host_key}")
    assert refused(reaches, "not in known_hosts", "HostKeyAlias mailer\n")


@pytest.mark.parametrize("via", ["jump", "ops@jump:{port}", "ssh://ops@jump:{port}"])
def test_a_jump_host_leads_to_the_host(reaches, via):
    assert reaches(f"Host inner\n  ProxyJump {via}\n{JUMP}", "jump,inner {host_key}", to="inner")


@pytest.mark.parametrize(
    "route",
    [
        "Host inner\n  ProxyJump jump,middle\n",
        "Host inner\n  ProxyJump middle\nHost middle\n  ProxyJump jump\n",
    ],
    ids=["listed", "nested"],
)
def test_every_jump_host_is_checked_strictly(reaches, folder, route):
    config = (
        f"{route}Host middle\n  Port 22\n  HostKeyAlias middle\n{JUMP}Host *\n  StrictHostKeyChecking no\n"
    )
    assert reaches(config, "jump,middle,inner {host_key}", to="inner")
    for known in ("jump,inner {host_key}", "middle,inner {host_key}"):
        assert refused(reaches, "its jump host's SSH key is not in known_hosts", config, known, to="inner")
    plain = shutil.copy(folder / "config", folder.parent)  # ssh gives a jump host this path unquoted
    assert subprocess.run(["ssh", "-F", plain, "inner", "true"]).returncode == 0


def test_the_host_behind_a_jump_host_is_checked_too(reaches):
    config = f"Host inner\n  ProxyJump jump\n{JUMP}"
    assert refused(reaches, "its SSH host key is not in known_hosts", config, "jump {host_key}", to="inner")


def test_a_proxy_command_runs_as_written(reaches):
    config = f'Host inner\n  ProxyCommand ssh -F "{{folder}}/config" -W %h:%p jump\n{JUMP}'
    assert reaches(config, "jump,inner {host_key}", to="inner")


@pytest.mark.parametrize("proxy", ["ProxyCommand false", "ProxyJump ops@127.0.0.1:1"])
def test_none_cancels_a_proxy(reaches, proxy):
    for_all = f"Host mail\n  {proxy}\n"
    assert reaches(f"Host mail\n  {proxy.split()[0]} none\n{for_all}")
    assert refused(reaches, "SSH failed", for_all) is Unreachable


def test_a_loop_of_jump_hosts_is_named(reaches):
    assert refused(reaches, "give the jump host `ProxyJump none`", "ProxyJump jump\n") is BadInput


def test_match_exec_decides(reaches):
    config = 'Match exec "test %n = mail"\n  User ops\nHost *\n  User nobody\n'
    assert reaches(config)
    assert refused(reaches, "nobody@127.0.0.1: Permission denied", config, to="other")


def test_a_match_exec_that_hangs_is_given_up_on(reaches, monkeypatch):
    monkeypatch.setattr("sendless.ssh.command.CONNECT_TIMEOUT", 0.05)
    until_ssh_ends = "while kill -0 $PPID; do sleep 0.1; done"
    assert refused(reaches, "Check each `Match exec`", f'Match exec "{until_ssh_ends}"\n') is Unreachable


def test_an_included_file_can_include_another(reaches, server, tmp_path):
    (tmp_path / "first").write_text(f"Include {tmp_path}/second*\n")
    (tmp_path / "second.conf").write_text(f"Host mail\n  IdentityFile {server.keys}/login\n")
    assert reaches(f"Include {tmp_path}/first\n", identity="wrong")


def test_the_systems_config_is_read(server, configured, folder):
    configured()
    call = (
        "from sendless.ssh import command, connection, remote\n"
        "(host := connection.Connection('mail', command.Destination('127.0.0.1'))).open()\n"
        f"print(remote.run_script(host, {WHOAMI!r}))"
    )
    bind = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/ssh/ssh_config && exec "$@"']
    done = subprocess.run(
        [*bind, folder / "config", sys.executable, "-c", call], capture_output=True, text=True
    )
    assert done.stdout == f"[0, '{server.host.name}']\n", done.stderr


def test_settings_for_a_persons_own_sessions_are_left_out(reaches, folder):
    session = "RequestTTY force\nRemoteCommand tmux\nLogLevel QUIET\nLocalForward {port} localhost:1\n"
    local = 'ExitOnForwardFailure yes\nPermitLocalCommand yes\nLocalCommand touch "{folder}/ran"\n'
    assert reaches(session + local)
    assert not (folder / "ran").exists()


def test_a_mistake_in_the_config_is_named(reaches):
    assert refused(reaches, "line 1: Bad configuration option: hostnam", "Hostnam x\n") is BadInput


def test_a_passphrase_is_asked_for_only_where_someone_can_answer(reaches, tmp_path, monkeypatch):
    monkeypatch.delenv("SSH_ASKPASS", raising=False)
    assert refused(reaches, "Permission denied", identity="locked")
    (askpass := tmp_path / "askpass").write_text("#!/bin/sh\necho open sesame\n")
    askpass.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(askpass))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    assert reaches(identity="locked")


def test_a_host_that_allows_one_session_for_each_connection_works(reaches):
    config = f"Host inner\n  ProxyJump jump\n  HostName 127.0.0.9\n{JUMP}"
    assert reaches(config, "jump,inner {host_key}", to="inner")


def logins(host):
    host.exec("journalctl", "--sync", check=True)
    return host.exec("journalctl", "--output=cat", "-t", "sshd", check=True).stdout.count(
        "Accepted publickey"
    )


def test_a_hosts_commands_share_one_connection_which_leaves_nothing_behind(server):
    host = server.host
    before, site = logins(host), load_site(host.site)

    def work(connection):
        (socket,) = (x.partition("=")[2] for x in connection.command("") if x.startswith("-oControlPath="))
        assert Path(socket).parent.stat().st_mode & 0o777 == 0o700
        return Path(socket), [remote.run_script(connection, WHOAMI) for _ in range(3)]

    socket, answers = fleet.on_host(site, host.name, work)
    assert (answers, logins(host) - before, socket.parent.exists()) == ([[0, host.name]] * 3, 1, False)


def test_a_controller_that_is_killed_leaves_no_connection(configured):
    call = (
        "import os, sys; from sendless.ssh import command, connection\n"
        "(host := connection.Connection('mail', command.Destination('mail', config=sys.argv[1]))).open()\n"
        "print(*(process.pid for process in host._running), flush=True); input()"
    )
    argv = [sys.executable, "-c", call, configured().config]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as controller:
        ssh = os.pidfd_open(int(controller.stdout.readline()))
        assert not select.select([ssh], [], [], 0)[0]
        controller.kill()
        assert select.select([ssh], [], [], 60)[0]
        os.close(ssh)


def test_at_a_terminal_it_asks_for_the_passphrase_and_for_sudos_password(server, configured):
    host, config = server.host, configured(identity="locked").config
    site = edited(host, lambda site: site["ssh"].update(config=str(config)))
    needs_password = "echo ops:hunter2 | chpasswd; echo 'ops ALL=(ALL) ALL' > /etc/sudoers.d/zz"
    host.exec("sh", "-ec", needs_password, check=True)
    try:
        answers = [("Enter passphrase", "open sesame"), ("sudo password for the hosts", "hunter2")]
        command = [sys.executable, "-m", "sendless", "remove", "--yes", "--site", site]
        status, shown = run_in_terminal(command, answers)
    finally:
        host.exec("rm", "/etc/sudoers.d/zz", check=True)
    assert (status, f"{host.name}: unchanged" in shown, "hunter2" in shown) == (0, True, False)


def test_a_teams_pyinfra_deploy_goes_over_ssh_too(server, configured, tmp_path):
    host, config = server.host, configured(known="@cert-authority * {authority_key}").config
    site = edited(host, lambda site: site["ssh"].update(config=str(config)))
    (tmp_path / "inventory.py").write_text(TEAM_INVENTORY)
    (tmp_path / "deploy.py").write_text(TEAM_DEPLOY)
    (tmp_path / "up").write_bytes(content := bytes(range(256)) * 1000)
    (tmp_path / "ssh").write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/argv\nexec {shutil.which("ssh")} "$@"\n'
    )
    (tmp_path / "ssh").chmod(0o755)
    env = os.environ | {"SENDLESS_SITE": str(site), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    before = logins(host)
    pyinfra = [sys.executable, "-m", "pyinfra", "-y", "--limit", host.name, "inventory.py", "deploy.py"]
    done = subprocess.run(pyinfra, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ((tmp_path / "down").read_bytes(), logins(host) - before) == (content, 1)
    assert host.exec("cat", "/root/said").stdout == "typed\na canary\n"
    argv = (tmp_path / "argv").read_text()
    assert ("-tt" in argv, "canary" in argv, host.exec("ls", "/dev/shm").stdout) == (True, False, "")
