"""A host that the released kit provisioned, and that agents have used, is upgraded by this kit's `apply`.

The tests share the host and run in order. The last one removes the kit.
"""

import json
import sys
from types import SimpleNamespace

import pytest

from sendless.lab import files, network
from sendless.lab.files import SELF_CHECK
from sendless.lab.processes import wait_until
from sendless.lab.terminal import run_in_terminal
from sendless.site import layout
from tests.package import public_names
from tests.workflows.fixtures import as_released
from tests.workflows.hosts import as_agent, edited, fingerprint, hosts_in, succeeded, system_state

RELEASED_CODE = "/opt/sendless/lib/sendless/runtime"
MAILBOX = "release"
REVIEW_PROMPT = "press Enter to leave it:"
SET_UP = """
    apt-get update; apt-get install -y nftables
    useradd --create-home --shell=/bin/bash alice
    cp /etc/ssh/authorized_keys/ops /etc/ssh/authorized_keys/alice
    printf '#!/bin/sh\\nlogger -t pager "$(cat)"\\n' | install /dev/stdin /usr/local/bin/page
"""
# Reads a URL, a certificate and a token as JSON, and prints the answer to an MCP `tools/list` request.
LIST_TOOLS = """
import json, ssl, sys, urllib.request
url, certificate, token = json.load(sys.stdin)
headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
body = b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {}}'
request = urllib.request.Request(url, body, {"Authorization": "Bearer " + token, **headers})
print(urllib.request.urlopen(request, context=ssl.create_default_context(cadata=certificate)).read().decode())
"""


@pytest.fixture(scope="module")
def bare_host(lab, new_host):
    """Its site has a local agent with an approver and a notifier, and a remote agent that has every tool."""

    def edit(site):
        local = site["agents"]["assistant"]
        local["approvers"] = ["alice"]
        local["rules"].append({"effect": "ask", "actions": ["send"]})
        organize = {"effect": "allow", "actions": ["label", "archive", "mark", "trash", "restore"]}
        site["agents"]["sales"] = local | {
            "user": "sales",
            "remote": {"url": f"https://{network.address(host.number)}:8443"},
            "triage": True,
            "labels": ["Waiting"],
            "organize": "propose",
            "rules": [*local["rules"], organize],
        }
        local["notify"] = ["/usr/local/bin/page"]
        site["hosts"][host.name]["agents"].append("sales")
        as_released(lab, site)

    lab.add_mailbox(MAILBOX)
    host = new_host(mailbox=MAILBOX, lanes=("read", "draft", "send"))
    host.exec("sh", "-ec", SET_UP, check=True)
    edited(host, edit).rename(host.site)
    return host


@pytest.fixture(scope="module")
def before(bare_host, released_kit, tmp_path_factory):
    """What the released kit answered, on a host where one draft was sent and another waits for approval."""
    host = bare_host

    def released(*args):
        return succeeded(host.sendless(*args, env=released_kit)).stdout

    bare_state = system_state(host)
    connection = json.loads(released("connect", "sales", "--json"))
    released("apply")
    host.exec("test", "-d", RELEASED_CODE, check=True)
    with as_agent(host) as agent:
        receipts = {key: create_draft(agent, key) for key in ("sent", "waiting", "kept")}
        sent = agent.call("request_send", draft_id=receipts["sent"]["draft_id"])
        approve_send(host, released_kit)
        waiting = agent.call("request_send", draft_id=receipts["waiting"]["draft_id"])
    assert wait_until(lambda: waiting["approval_id"] in notices(host), 120, pause=0.5)
    report = tmp_path_factory.mktemp("report") / "report.json"
    report.write_text(released("verify", "--json"))
    return SimpleNamespace(
        bare_state=bare_state,
        connection=connection,
        receipts=receipts,
        sent_id=sent["approval_id"],
        waiting_id=waiting["approval_id"],
        log=json.loads(released("log", "assistant", "--json"))["entries"],
        report=report,
    )


@pytest.fixture(scope="module")
def host(bare_host, before):
    status = hosts_in(bare_host.sendless("status", "--json"))[bare_host.name]
    assert {check["health"] for check in status["self_checks"].values()} == {"not installed"}
    edited(bare_host, lambda site: site["hosts"][bare_host.name].update(self_check=SELF_CHECK)).rename(
        bare_host.site
    )
    assert hosts_in(succeeded(bare_host.sendless("apply", "--json")))[bare_host.name]["status"] == "changed"
    return bare_host


def create_draft(agent, key):
    return agent.call(
        "create_draft", idempotency_key=key, to=["buyer@example.org"], subject=key, body="Hello."
    )


def approve_send(host, env=None):
    command = [sys.executable, "-m", "sendless", "review", "--login=alice", "--site", host.site]
    code, screen = run_in_terminal(command, [(REVIEW_PROMPT, "send")], host.lab.env | (env or {}))
    assert code == 0, screen


def notices(host):
    return host.exec("journalctl", "--output=cat", "--identifier=pager").stdout


def mailbox(lab):
    return lab.google.mail(f"{MAILBOX}@example.com")


def test_no_file_of_the_released_layout_remains(host):
    assert host.exec("find", "/", "-xdev", "-path", "*/sendless/runtime*", check=True).stdout == ""


def test_a_second_apply_changes_nothing(host):
    files = fingerprint(host)
    outcome = hosts_in(succeeded(host.sendless("apply", "--json")))[host.name]
    assert (outcome["status"], outcome["changes"]) == ("unchanged", [])
    assert fingerprint(host) == files


def test_a_used_key_returns_its_receipt_and_writes_no_second_draft(lab, host, before):
    drafts = mailbox(lab)["drafts"]
    with as_agent(host) as agent:
        assert {key: create_draft(agent, key) for key in before.receipts} == before.receipts
    assert mailbox(lab)["drafts"] == drafts


def test_an_approval_that_was_decided_can_be_redeemed(lab, host, before):
    [sent] = mailbox(lab)["sent"]
    with as_agent(host) as agent:
        answer = agent.call("redeem_approval", approval_id=before.sent_id)
    assert (answer["status"], answer["approver"], answer["message_id"]) == ("sent", "alice", sent["id"])


def test_an_approval_that_was_waiting_can_be_decided(lab, host, before):
    with as_agent(host) as agent:
        assert agent.call("redeem_approval", approval_id=before.waiting_id)["status"] == "pending"
        approve_send(host)
        answer = agent.call("redeem_approval", approval_id=before.waiting_id)
    assert (answer["status"], answer["draft_id"]) == ("sent", before.receipts["waiting"]["draft_id"])
    assert len(mailbox(lab)["sent"]) == 2


def test_a_new_draft_is_written_and_its_request_reaches_the_notifier(host):
    with as_agent(host) as agent:
        request = agent.call("request_send", draft_id=create_draft(agent, "new")["draft_id"])
    assert wait_until(lambda: request["approval_id"] in notices(host), 120, pause=0.5)


def test_the_log_keeps_its_entries_and_continues_their_chain(host, before):
    with as_agent(host) as agent:
        agent.call("search", query="in:inbox")
    entries = json.loads(succeeded(host.sendless("log", "assistant", "--json")).stdout)["entries"]
    assert {entry["tool"] for entry in before.log} >= {"create_draft", "request_send"}
    assert entries[: len(before.log)] == before.log
    assert entries[len(before.log)]["previous"] == before.log[-1]["hash"]


def test_verify_passes_since_the_released_kits_report(host, before):
    done = succeeded(host.sendless("verify", "--json", "--since", before.report))
    controls = {control["id"]: control for control in hosts_in(done)[host.name]["controls"]}
    assert {control["outcome"] for control in controls.values()} <= {"pass", "not_applicable", "warn"}
    assert f"entry {before.log[-1]['seq']} of the earlier report is found" in controls["LOG-01"]["observed"]
    assert controls["LOG-04"]["outcome"] == "pass"


def test_the_remote_agents_token_still_works_and_it_has_every_released_tool(lab, host, before):
    connection = before.connection
    token = lab.vault.get(connection["token"]["path"])["token"]
    settings = json.dumps([connection["url"], connection["certificate"]["pem"], token])
    answer = json.loads(host.exec("python3", "-c", LIST_TOOLS, input=settings, check=True).stdout)
    assert public_names.missing("tools", public_names.tool_names(answer["result"]["tools"])) == []


def test_status_has_every_released_metric(host):
    text = succeeded(host.sendless("status", "--prometheus")).stdout
    assert public_names.missing("metrics", public_names.metric_names(text)) == []


@pytest.mark.parametrize(
    ("flag", "builds"),
    [
        ("--one-build", ["mail"]),
        pytest.param("--per-lane", ["draft", "enrol", "read"], marks=pytest.mark.full_only),
    ],
)
def test_pin_and_apply_move_a_host_to_the_one_build_and_back(lab, host, flag, builds):
    succeeded(host.sendless("pin", flag, str(lab.directory / files.ARTIFACTS)))
    succeeded(host.sendless("apply"))
    assert [name.split("-")[1] for name in host.exec("ls", layout.GOG).stdout.split()] == builds
    with as_agent(host) as agent:
        assert create_draft(agent, flag.strip("-"))["draft_id"]


def test_purge_also_removes_what_the_released_kit_made(host, before):
    succeeded(host.sendless("remove", "--purge", "--yes"))
    assert system_state(host) == before.bare_state
