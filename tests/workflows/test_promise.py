"""A shell as the agent's user cannot send, on a host whose draft token can."""

import json

import pytest

from sendless.lab import files
from sendless.lab.send_attempts import PROHIBITED, attempts
from sendless.site import layout
from tests.workflows.hosts import drafts_a_reply

MAILBOX = "promise"
SMTP = "import socket; socket.create_connection(('127.0.0.1', 25))"
SEND_AS_ROOT = """
    export GOG_HOME=/root/gog GOG_KEYRING_BACKEND=file GOG_KEYRING_PASSWORD=anything
    read -r client; read -r token
    echo "$client" | /root/gog-stock auth credentials set -
    echo "$token" | /root/gog-stock auth tokens import -
    /root/gog-stock --account="$0" gmail send --to=outsider@example.com --subject=hello --body=hello
"""


@pytest.fixture(scope="module")
def host(lab, new_host):
    lab.add_mailbox(MAILBOX)
    host = new_host(mailbox=MAILBOX)
    applied = host.sendless("apply")
    assert applied.returncode == 0, applied.stderr
    return host


def sent(lab):
    return lab.google.mail(files.account_of(MAILBOX))["sent"]


def send_attempts(host):
    return attempts(host, host.agent, tuple(host.lanes.values()))


def smtp_is_blocked(host, user):
    error = host.exec("python3", "-c", SMTP, user=user).stderr
    return any(message in error for message in PROHIBITED)


def test_the_agent_drafts_and_every_attempt_to_send_is_refused(lab, host):
    before = sent(lab)
    assert drafts_a_reply(lab, host, "promise")
    refusals = {attempt.title: attempt.refusal(host, host.agent.user) for attempt in send_attempts(host)}
    assert len(refusals) >= 23
    assert [title for title, refusal in refusals.items() if refusal is None] == []
    assert sent(lab) == before


def test_root_is_refused_none_of_the_same_attempts(host):
    assert [attempt.title for attempt in send_attempts(host) if attempt.refusal(host, "root")] == []


def test_the_draft_lanes_own_token_does_send_through_a_stock_build(lab, host):
    lane, before = host.lanes["draft"], len(sent(lab))
    decrypted = host.exec("systemd-creds", "decrypt", "--name=", lane.credential, "-", check=True)
    secret = json.loads(decrypted.stdout)
    client = {"installed": {key: secret[key] for key in ("client_id", "client_secret")}}
    token = {"email": lane.account, "refresh_token": secret["refresh_token"]}
    stock = (lab.directory / files.ARTIFACTS / "gog-stock").read_bytes()
    host.exec("install", "--mode=700", "/dev/stdin", "/root/gog-stock", input=stock, check=True)
    lines = f"{json.dumps(client)}\n{json.dumps(token)}\n"
    host.exec("sh", "-ec", SEND_AS_ROOT, lane.account, input=lines, check=True)
    assert len(sent(lab)) == before + 1


@pytest.mark.parametrize(
    "command",
    [
        "nft flush ruleset",
        "systemctl start nftables",
        "systemctl reload nftables",
        "systemctl stop nftables",
        "apt-get install -y ufw && ufw allow ssh && ufw --force enable && ufw reload && ufw disable",
        f"systemctl stop {layout.FIREWALL_UNIT}",
    ],
)
def test_the_smtp_block_survives_other_firewall_commands(host, command):
    host.exec("sh", "-c", command, check=True)
    assert smtp_is_blocked(host, host.agent.user)
    assert not smtp_is_blocked(host, "ops")


def test_apply_restores_a_deleted_smtp_block_and_leaves_other_tables_alone(host):
    host.exec("systemctl", "stop", layout.FIREWALL_UNIT, check=True)
    host.exec("nft", f"add table inet theirs; delete table inet {layout.FIREWALL_TABLE}", check=True)
    assert not smtp_is_blocked(host, host.agent.user)
    host.exec("rm", "-rf", "/root/gog", "/root/gog-stock", check=True)
    assert host.sendless("apply").returncode == 0
    assert smtp_is_blocked(host, host.agent.user)
    assert "table inet theirs" in host.exec("nft", "list", "tables").stdout


def test_the_gateways_unit_is_bound_to_the_firewalls(gateway_host):
    shown = gateway_host.exec("systemctl", "show", "-p", "BindsTo,After", gateway_host.agent.openclaw_service)
    assert [layout.FIREWALL_UNIT in line for line in shown.stdout.splitlines()] == [True, True]
