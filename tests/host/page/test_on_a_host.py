"""The page under systemd, with its own certificate, from an invitation to a pause."""

import base64
import hashlib
import json
import socket
import ssl

import pexpect
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.sync_api import expect

from sendless.site import layout
from sendless.site.layout import Page
from tests.host.gate.world import NOTE
from tests.host.page.browser import Device, chromium
from tests.host.page.world import HEALTHY, path_of
from tests.host.policy.rules import rule
from tests.host.review.test_terminal import QUESTION
from tests.workflows.hosts import as_agent, edited, hosts_in, succeeded

MAILBOX, NAME = "owned", "mail.example.test"


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def certificate(authority):
    return authority.issue_cert(NAME)


@pytest.fixture(scope="module")
def host(lab, new_host, certificate, tmp_path_factory):
    lab.add_mailbox(MAILBOX)
    host = new_host(mailbox=MAILBOX, lanes=("read", "draft", "send"))
    host.exec("useradd", "--create-home", "--shell=/bin/bash", "alice", check=True)
    host.https_port = host.forward(443)

    def edit(site):
        agent = site["agents"]["assistant"]
        agent |= {"owners": ["Dana"], "approvers": ["alice"], "timezone": "Europe/Berlin"}
        agent["rules"].append(rule("ask", "send"))
        site["hosts"][host.name]["page"] = {"url": f"https://{NAME}:{host.https_port}", "port": 443}

    edited(host, edit).rename(host.site)
    assert f"sendless certificate {host.name}" in host.sendless("plan").stderr
    pem = tmp_path_factory.mktemp("page") / "both.pem"
    certificate.private_key_and_cert_chain_pem.write_to_path(pem)
    succeeded(host.sendless("certificate", host.name, pem))
    succeeded(host.sendless("apply"))
    return host


@pytest.fixture(scope="module")
def phone(host, certificate):
    leaf = x509.load_pem_x509_certificate(certificate.cert_chain_pems[0].bytes())
    key = leaf.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    trusted = (
        f"--ignore-certificate-errors-spki-list={base64.b64encode(hashlib.sha256(key).digest()).decode()}"
    )
    printed = succeeded(host.sendless("invite", "dana", env={"VAULT_ADDR": ""})).stdout
    [link] = (line for line in printed.splitlines() if line.startswith("https://"))
    assert "█" in printed
    with chromium(trusted, resolving=[NAME]) as browser:
        device = Device(browser)
        device.enrol(link)
        device.url, device.token = link.split("/enrol#")
        yield device


def ask_to_send(host, subject):
    with as_agent(host) as agent:
        receipt = agent.call("create_draft", idempotency_key=subject, **NOTE | {"subject": subject})
        return path_of(agent.call("request_send", draft_id=receipt["draft_id"])["approval_id"])


def sent(lab, host):
    return lab.google.mail(host.lanes["send"].account)["sent"]


def test_an_owner_with_no_login_sends_and_a_terminal_that_was_open_does_not_send_again(lab, host, phone):
    phone.page.goto(phone.url + ask_to_send(host, "Confidential"))
    program, *arguments = map(str, host.command(layout.REVIEW, user="alice"))
    with pexpect.spawn(program, arguments, encoding="utf-8", timeout=120) as terminal:
        terminal.expect_exact(QUESTION)
        phone.press("Send with my passkey")
        terminal.sendline("send")
        shown = terminal.read()
    assert (phone.title, len(sent(lab, host))) == ("Sent", 1)
    assert "no longer pending: it is sent, after page:dana decided it" in shown
    entry = json.loads(host.sendless("log", "--json", "--approver=page:dana").stdout)["entries"][-1]
    assert (entry["ids"]["state"], entry["ids"]["message_id"]) == ("sent", sent(lab, host)[0]["id"])
    [cookie] = phone.context.cookies()
    assert (cookie["name"], cookie["secure"]) == ("__Host-sendless", True)

    phone.follow("Activity")
    assert "Confidential" in phone.text
    journal = host.exec("journalctl", "--output=export").stdout
    assert [x for x in ("Confidential", phone.token, cookie["value"]) if x in journal] == []
    assert (
        host.exec("grep", "-rlE", f"Confidential|{phone.token}", Page.state, "/var/log/sendless").stdout == ""
    )


def test_status_finds_it_running_with_the_certificate_in_vault(host):
    page = hosts_in(succeeded(host.sendless("status", "--json")))[host.name]["page"]
    assert page == {"url": f"https://{NAME}:{host.https_port}", "health": "ok", "problem": None}


def test_it_speaks_tls_1_3_alone(host, authority):
    context = ssl.create_default_context()
    authority.configure_trust(context)

    def handshake():
        with socket.create_connection(("127.0.0.1", host.https_port), 30) as plain:
            return context.wrap_socket(plain, server_hostname=NAME).version()

    assert handshake() == "TLSv1.3"
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        handshake()


def test_the_helper_does_nothing_but_report_on_and_pause_an_owners_agent(host):
    def ask(operation, **arguments):
        call = f"print(json.dumps(rpc.call({Page.helper_socket!r}, {operation!r}, {arguments!r})))"
        script = (
            f"import json, sys; sys.path.append({layout.LIB!r}); from sendless.host.common import rpc; {call}"
        )
        return host.exec("python3", "-Bc", script, user=Page.user)

    assert json.loads(ask("health", agent="assistant", owner="dana").stdout).keys() == HEALTHY.keys()
    assert "no such operation" in ask("resume", agent="assistant", owner="dana").stderr
    for agent, owner in (("assistant", "eli"), ("../../etc/x", "dana")):
        assert "not an owner" in ask("pause", agent=agent, owner=owner).stderr


def test_an_owner_pauses_and_still_sees_the_day_and_an_operator_resumes(host, phone):
    path = ask_to_send(host, "Paused")
    phone.page.goto(f"{phone.url}/agents/assistant/health")
    expect(phone.page.locator("h1")).to_have_text(
        "Assistant is working", timeout=120_000
    )  # It reloads itself.
    phone.follow("Pause Assistant")
    phone.press("Pause it now")
    assert (phone.title, "Dana paused it" in phone.text) == ("Assistant is paused", True)
    assert host.exec(layout.RELAY, user=host.agent.user).returncode != 0
    phone.follow("Activity")
    assert "Paused" in phone.text

    succeeded(host.sendless("resume", "assistant"))
    phone.page.goto(phone.url + path)
    assert phone.title == "Send this draft?"


@pytest.mark.full_only
def test_a_session_outlasts_a_reboot_and_a_second_apply_changes_nothing(host, phone):
    assert "unchanged" in succeeded(host.sendless("apply")).stdout
    host.reboot()
    phone.page.goto(phone.url)
    assert phone.title == "Waiting for you"


@pytest.mark.full_only
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("invite", "dan"), 'Did you mean "dana"'),
        (("invite", "dana", "--expires=soon"), "not a length of time"),
        (("passkeys", "remove", "--", "--help"), "No page has a passkey"),
    ],
)
def test_a_mistake_is_named(host, arguments, words):
    done = host.sendless(*arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_an_operator_lists_and_removes_a_passkey_and_root_records_it_all(host, phone):
    [passkey] = json.loads(succeeded(host.sendless("passkeys", "list", "--json")).stdout)["passkeys"]
    assert (passkey["owner"], passkey["name"], passkey["host"]) == ("dana", "Phone", host.name)
    succeeded(host.sendless("passkeys", "remove", passkey["id"].upper()))
    phone.page.goto(phone.url)
    assert phone.title == "Sign in"
    record = map(json.loads, host.exec("cat", "/var/log/sendless/rotations.jsonl").stdout.splitlines())
    found = {entry["what"]: entry for entry in record}
    assert (found["invite"]["name"], found["remove-passkey"]["passkey"]) == ("dana", passkey["id"])
    assert found["pause"]["by"] == "page:dana"
