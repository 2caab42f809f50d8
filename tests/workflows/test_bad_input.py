"""Each mistake gets one message, with its place, cause and next step, and the host is left as it was."""

import platform
import re
import socket
from contextlib import contextmanager, nullcontext

import pytest

from sendless.artifacts.gog.download import digest_of
from sendless.lab import files
from sendless.lab.gog.builds import write_stand_in
from sendless.site import layout
from tests.host.gate.running import Refused
from tests.workflows.hosts import as_agent, edited, fingerprint, hosts_in

MAILBOX = "mistakes"
OTHER_ARCH = {"x86_64": "aarch64", "aarch64": "x86_64"}[platform.machine()]


@pytest.fixture(scope="module")
def host(lab, new_host):
    lab.add_mailbox(MAILBOX)
    return new_host(mailbox=MAILBOX)


def assert_apply_refused(host, code, pattern, site=None, context=nullcontext, env=None):
    with context():
        before = fingerprint(host)
        done = host.lab.sendless("apply", site=site or host.site, env=env)
        assert fingerprint(host) == before
    (message,) = [line for line in done.stderr.splitlines() if line != f"{host.name}: connected"]
    assert re.search(pattern, message), message
    assert done.returncode == code


def pins(site):
    return site["gog"]["builds"][platform.machine()]


def pin_mail_build(path):
    return lambda site: pins(site)["mail"].update(source=str(path), sha256=digest_of(path))


@contextmanager
def file_replaced(host, path, content):
    original = host.exec("cat", path, check=True).stdout
    host.exec("tee", path, input=content, check=True)
    try:
        yield
    finally:
        host.exec("tee", path, input=original, check=True)


@pytest.mark.parametrize(
    ("edit", "pattern"),
    [
        (
            lambda site: site["mailboxes"][MAILBOX].update(lanes=["read", "drafts"]),
            r'lanes: "drafts" is not a lane\. Did you mean "draft"\?',
        ),
        (lambda site: site["agents"]["assistant"].update(mailboxes=["mistake"]), 'Did you mean "mistakes"'),
        (lambda site: pins(site)["mail"].update(sha256="0" * 63 + "1"), r"mail.*digest.*sendless pin"),
        (lambda site: pins(site)["mail"].pop("sha256"), r"mail\.sha256"),
    ],
    ids=["typo", "dangling name", "wrong digest", "unpinned source"],
)
def test_a_mistake_in_the_site_file_is_refused(host, edit, pattern):
    assert_apply_refused(host, 2, pattern, edited(host, edit))


@pytest.mark.parametrize(
    ("build", "pattern"),
    [({"profile": None}, "stock"), ({"profile": "sendless-mail", "arch": OTHER_ARCH}, OTHER_ARCH)],
    ids=["stock", "wrong architecture"],
)
def test_an_unsuitable_mail_build_is_refused(host, tmp_path, build, pattern):
    version = f"v{host.lab.gog.split()[-1]}"
    path = write_stand_in(tmp_path / "gog", version=version + ("-safe" if build["profile"] else ""), **build)
    assert_apply_refused(host, 2, pattern, edited(host, pin_mail_build(path)))


def test_a_sealed_vault_stops_the_apply(lab, host):
    assert_apply_refused(host, 2, "sealed.*unseal", context=lab.vault.sealed)


def test_an_invalid_vault_token_stops_the_apply(host):
    assert_apply_refused(host, 2, "VAULT_TOKEN|vault login", env={"VAULT_TOKEN": "not-a-token"})


def test_an_unknown_host_key_is_refused(lab, host, tmp_path):
    config = tmp_path / "ssh_config"
    config.write_text(re.sub(r"(UserKnownHostsFile) .*", r"\1 /dev/null", lab.ssh_config.read_text()))
    site = edited(host, lambda site: site["ssh"].update(config=str(config)))
    assert_apply_refused(host, 1, f"{host.name}: its SSH host key is not in known_hosts. Run `ssh", site)


def test_a_login_without_sudo_is_reported(host):
    def without_sudo():
        return file_replaced(host, "/etc/sudoers.d/ops", "# none\n")

    assert_apply_refused(host, 1, "cannot become root with sudo. Give it sudo", context=without_sudo)


def test_an_unsupported_distribution_is_refused(host):
    def as_fedora():
        return file_replaced(host, "/etc/os-release", "ID=fedora\nVERSION_ID=42\n")

    assert_apply_refused(host, 1, "it runs fedora 42. Use one of Debian 12", context=as_fedora)


def test_a_build_that_can_send_is_refused_before_any_credential_arrives(lab, host, tmp_path):
    version = f"v{lab.gog.split()[-1]}-safe"
    path = write_stand_in(
        tmp_path / "gog", profile="sendless-mail", version=version, allow=["gmail.drafts.send"]
    )
    done = lab.sendless("apply", site=edited(host, pin_mail_build(path)))
    assert done.returncode == 1
    assert re.search(r"gmail.drafts.send", done.stderr), done.stderr
    assert host.exec("test", "-e", layout.CREDENTIALS).returncode == 1
    assert "gog-mail" not in host.exec("ls", "-A", layout.GOG).stdout


def test_a_host_that_is_down_stops_no_other_and_a_lane_with_no_token_waits(lab, host):
    def with_a_dead_host(site):
        site["agents"]["other"] = files.agent_table("untold", with_openclaw=False)
        site["agents"]["assistant"]["mailboxes"] = ["untold"]
        site["mailboxes"] = {"untold": site["mailboxes"][MAILBOX] | {"client": f"sendless/{MAILBOX}/client"}}
        dead = {"address": "127.0.0.1", "port": closed.getsockname()[1], "agents": ["other"]}
        site["hosts"] = {"dead": dead, **site["hosts"]}

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = lab.sendless("apply", "--json", site=edited(host, with_a_dead_host))
    outcomes = hosts_in(done)
    assert (outcomes["dead"]["status"], outcomes[host.name]["status"]) == ("unreachable", "changed")
    assert done.returncode == 3
    assert set(outcomes[host.name]["lanes"].values()) == {"waiting for authorization"}
    with as_agent(host) as agent, pytest.raises(Refused, match="authoriz"):
        agent.call("search", query="in:inbox")
