"""`sendless rotate`, with calls in flight, with bad new secrets, and interrupted."""

import json
import threading
from contextlib import contextmanager

import pytest

from sendless.credentials.operator import user_at_hostname
from sendless.credentials.vault.lock import lock_mailboxes
from sendless.credentials.vault.secrets import token_path
from sendless.credentials.vault.store import Store
from sendless.host.common.operations import MODIFY, READONLY
from sendless.lab import files
from sendless.lab.processes import wait_until
from sendless.site.load import load_site
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE
from tests.workflows import fault_injection
from tests.workflows.hosts import as_agent, can_search, edited, hosts_in, provisioned, succeeded
from tests.workflows.runbook import follow
from tests.workflows.secrets import (
    client_of,
    copies,
    loaded_credential,
    new_client_secret,
    new_token,
    rotation_log,
)

MAILBOX = "rotation"


@pytest.fixture(scope="module")
def host(lab, new_host):
    # `continuous_calls` has no pause, so the usual quota would last it only on a slow machine.
    host = provisioned(lab, new_host, MAILBOX, lambda site: site["mailboxes"][MAILBOX].update(quota=10**6))
    lab.google.set_quota(host.lanes["read"].account, 10**6)
    fault_injection.install(host)
    return host


@pytest.fixture
def lane(host):
    return host.lanes["read"]


@contextmanager
def continuous_calls(host):
    """Searches and drafts, one after another on one connection. Yields the list of answers and refusals."""
    answers, done = [], threading.Event()

    def keep_calling(agent):
        while not done.is_set():
            try:
                answers.append(agent.call("search", query="subject:nothing"))
                answers.append(
                    agent.call("create_draft", idempotency_key=f"{id(answers)}-{len(answers)}", **NOTE)
                )
            except (Refused, OSError, TypeError) as error:
                answers.append(error)
                return

    with as_agent(host) as agent:
        caller = threading.Thread(target=keep_calling, args=[agent])
        caller.start()
        try:
            yield answers
            after = len(answers) + 2
            wait_until(lambda: len(answers) > after or not caller.is_alive(), 120)
        finally:
            done.set()
            caller.join()


def failures(answers):
    assert answers
    return [answer for answer in answers if isinstance(answer, Exception)]


def test_continuous_calls_detect_a_stopped_lane(host, lane):
    with continuous_calls(host) as answers:
        host.exec("systemctl", "stop", lane.socket_unit, lane.service, check=True)
    host.exec("systemctl", "start", lane.service, check=True)
    assert failures(answers)


def test_a_token_is_rotated_with_no_failed_call_no_copy_left_and_no_revocation(lab, host):
    lane = host.lanes["draft"]
    old = loaded_credential(host, lane)["refresh_token"]
    assert lane.credential in copies(host, old)
    with continuous_calls(host) as answers:
        done = succeeded(follow("Rotate a token", host))
    new = loaded_credential(host, lane)["refresh_token"]
    assert failures(answers) == []
    assert old != new == lab.vault.get(token_path(lane))["refresh_token"]
    assert copies(host, old) == []
    assert lab.google.token_works(old)
    assert "works until `sendless revoke`" in done.stdout
    entry = rotation_log(host)[-1]
    assert (entry["what"], entry["name"], entry["by"], entry["login"]) == (
        "token",
        lane.name,
        user_at_hostname(),
        "ops",
    )
    assert not any(
        secret in json.dumps(rotation_log(host)) + done.stdout + done.stderr for secret in (old, new)
    )


def test_a_client_secret_is_rotated_with_no_failed_call(lab, host, lane):
    old = client_of(lab, lane)
    (lab.directory / "client_secret.json").write_text(json.dumps(lab.google.add_secret(old["client_id"])))
    with continuous_calls(host) as answers:
        done = succeeded(follow("Rotate the client secret", host))
        lab.google.disable_secret(old["client_id"], old["client_secret"])
    assert failures(answers) == []
    assert copies(host, old["client_secret"]) == []
    assert "until you disable it" in done.stdout


def test_a_keyring_is_rotated_with_no_failed_call_and_the_old_passphrase_stops_working(lab, host):
    lane = host.lanes["draft"]  # whose gog runs for every draft

    def opens_keyring(passphrase):
        script = f"""
            rm -rf /root/copy; cp -a {lane.home} /root/copy; read -r GOG_KEYRING_PASSWORD
            export GOG_KEYRING_PASSWORD GOG_HOME=/root/copy GOG_KEYRING_BACKEND=file
            /root/gog-stock --no-input --account={lane.account} --client={lane.name} gmail labels list
        """
        return host.exec("sh", "-ec", script, input=f"{passphrase}\n").returncode == 0

    stock = (lab.directory / files.ARTIFACTS / "gog-stock").read_bytes()
    host.exec("install", "--mode=700", "/dev/stdin", "/root/gog-stock", input=stock, check=True)
    print_passphrase = f"""
        until for pid in $(pgrep -u {lane.user}); do cat /proc/$pid/environ; done 2>/dev/null |
            tr '\\0' '\\n' | grep -m1 ^GOG_KEYRING_PASSWORD=; do :; done
    """
    with continuous_calls(host) as answers:
        passphrase = host.exec("sh", "-c", print_passphrase).stdout.strip().partition("=")[2]
        assert opens_keyring(passphrase)
        succeeded(follow("Rotate the keyrings", host))
    assert failures(answers) == []
    assert not opens_keyring(passphrase)
    host.exec("rm", "-r", "/root/copy", "/root/gog-stock", check=True)
    assert [entry["what"] for entry in rotation_log(host)[-2:]] == ["keyring", "keyring"]


@pytest.mark.parametrize("command", [("rotate", "token"), ("apply",)], ids=["rotate", "apply"])
def test_a_token_that_fails_its_proof_leaves_the_old_one_in_service(lab, host, lane, command):
    old = loaded_credential(host, lane)
    new_token(lab, lane, [READONLY, MODIFY])
    done = host.sendless(*command)
    assert (done.returncode, "gmail.modify" in done.stderr) == (1, True)
    assert loaded_credential(host, lane) == old
    assert can_search(host)


def test_to_version_goes_back_and_a_bad_version_is_never_made_current(lab, host, lane):
    store = Store.connect(load_site(host.site), lab.env)
    first, *_, bad = store.history(token_path(lane))
    succeeded(follow("Go back to an earlier version", host))
    assert loaded_credential(host, lane)["refresh_token"] == first.data["refresh_token"]
    done = host.sendless("rotate", "token", MAILBOX, "--lane=read", f"--to-version={bad.number}")
    assert (done.returncode, store.current(token_path(lane)).data) == (1, first.data)


def test_a_new_client_id_is_refused_before_anything_changes(lab, host, lane):
    path, before = f"sendless/{MAILBOX}/client", host.ssh_commands()
    old = lab.vault.get(path)
    lab.vault.put(path, lab.google.add_client())
    done = host.sendless("rotate", "client")
    lab.vault.put(path, old)
    assert (done.returncode, "needs new consent" in done.stderr, host.ssh_commands()) == (2, True, before)


def test_a_second_operator_is_refused_while_the_mailbox_is_locked(lab, host):
    with lock_mailboxes(Store.connect(load_site(host.site), lab.env), [MAILBOX], "rotate client"):
        done = host.sendless("rotate", "token")
    assert (done.returncode, "is running 'rotate client'" in done.stderr) == (1, True)


@pytest.mark.full_only
def test_a_fleet_stops_at_the_first_failure_and_a_second_run_finishes(lab, host, new_host, lane):
    def with_other(site):
        site["agents"]["other"] = site["agents"]["assistant"]
        site["hosts"] = {other.name: {"address": other.name, "agents": ["other"]}, **site["hosts"]}

    def statuses():
        done = lab.sendless("rotate", "token", "--json", site=site)
        return done.returncode, [outcome["status"] for outcome in hosts_in(done).values()]

    other = new_host(mailbox=MAILBOX)
    site, old = edited(host, with_other), loaded_credential(host, lane)
    token = new_token(lab, lane)
    assert statuses() == (1, ["failed", "skipped"])
    assert loaded_credential(host, lane) == old
    succeeded(lab.sendless("apply", "--limit", other.name, site=site))
    assert statuses() == (0, ["unchanged", "changed"])
    assert {loaded_credential(each, lane)["refresh_token"] for each in (host, other)} == {token}


@pytest.mark.parametrize(
    ("what", "side", "sample"),
    [
        ("token", "host", [3]),
        ("client", "controller", [2]),
        *(
            pytest.param(what, side, [], marks=pytest.mark.full_only)
            for what, side in [
                ("token", "controller"),
                ("client", "host"),
                ("keyring", "host"),
                ("keyring", "controller"),
            ]
        ),
    ],
)
def test_a_rotation_that_is_killed_at_any_step_leaves_a_working_lane(
    lab, host, lane, full, what, side, sample
):
    command, reached = ("rotate", what, MAILBOX, "--lane=read"), 0
    renew = {"token": new_token, "client": new_client_secret, "keyring": lambda *_: None}[what]
    for step in fault_injection.steps(full, sample):
        new = renew(lab, lane)
        if not fault_injection.run_interrupted(host, step, side, *command):
            break
        reached += 1
        assert can_search(host)
        succeeded(host.sendless(*command))
        assert new is None or new in loaded_credential(host, lane).values()
        assert host.exec("find", "/etc/sendless", "/opt/sendless", "-name", ".sendless-*").stdout == ""
    assert reached >= (4 if full else len(sample))
