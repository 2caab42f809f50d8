"""Approvers as real logins, with the send lane and the notice under systemd."""

import hashlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sendless.lab.processes import wait_until
from sendless.lab.terminal import run_in_terminal
from sendless.site import layout
from tests.audit.pack.hosts import Pack
from tests.host.gate.world import NOTE
from tests.host.policy.rules import rule
from tests.host.review.test_terminal import QUESTION
from tests.workflows.hosts import as_agent, edited, hosts_in, provisioned, succeeded

MAILBOX = "approvals"
APPLIES = "/var/log/sendless/applies.jsonl"
PREPARE = """
cd /etc/ssh/authorized_keys
for name in alice mallory; do useradd -m -s /bin/bash $name; cp ops $name; done
printf '#!/bin/sh\\nlogger -t pager "$(id -un) $1 $(cat)"\\n' | install /dev/stdin /usr/local/bin/page
"""


@pytest.fixture(scope="module")
def host(lab, new_host):
    def edit(site):
        agent = site["agents"]["assistant"]
        agent |= {"approvers": ["alice"], "notify": ["/usr/local/bin/page", "{text}"]}
        agent["rules"].append(rule("ask", "send"))

    return provisioned(lab, new_host, MAILBOX, edit, PREPARE, lanes=("read", "draft", "send"))


def sent(lab, host):
    return lab.google.mail(host.lanes["send"].account)["sent"]


def ask_to_send(host, subject):
    with as_agent(host) as agent:
        receipt = agent.call("create_draft", idempotency_key=subject, **NOTE | {"subject": subject})
        return agent.call("request_send", draft_id=receipt["draft_id"])["approval_id"]


def test_a_request_is_announced_and_only_its_approver_can_send_it_over_ssh(lab, host):
    approval_id = ask_to_send(host, "Confidential")

    def pager_log():
        return host.exec("journalctl", "--output=cat", "--identifier=pager").stdout

    assert wait_until(lambda: approval_id in pager_log(), 60, pause=0.5)
    assert pager_log().startswith(f"{host.agent.notify_user} assistant asks to send")
    assert "Confidential" not in pager_log()
    assert (
        len(hosts_in(host.sendless("status", "--json"))[host.name]["agents"]["assistant"]["approvals"]) == 1
    )
    for user in ("mallory", host.agent.user, host.agent.gate_user, None):
        done = host.exec(layout.REVIEW, "--list", user=user)
        assert (done.returncode != 0, approval_id in done.stdout) == (True, False)

    command = [sys.executable, "-m", "sendless", "review", "--login=alice", "--site", host.site]
    code, shown = run_in_terminal(command, [(QUESTION, "send")], lab.env)
    assert (code, len(sent(lab, host))) == (0, 1), shown
    [entry] = json.loads(host.sendless("log", "--json", "--approver=alice").stdout)["entries"][-1:]
    assert (entry["ids"]["state"], entry["ids"]["message_id"]) == ("sent", sent(lab, host)[0]["id"])
    succeeded(host.sendless("verify"))


def test_a_runner_that_is_killed_once_gmail_has_the_mail_ends_in_a_receipt(lab, host):
    ask_to_send(host, "Killed")
    before, review = len(sent(lab, host)), host.command(layout.REVIEW, user="alice")
    lab.google.fault("POST", "*/drafts/send", "hang_after", seconds=120)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run_in_terminal, review, [(QUESTION, "send")])
        assert wait_until(lambda: len(sent(lab, host)) > before, 120)
        host.exec("systemctl", "kill", "--signal=KILL", host.lanes["send"].service)
        lab.google.clear_faults()
    assert "The copy in Sent is what was approved" in first.result()[1] + run_in_terminal(review, [])[1]
    assert len(sent(lab, host)) == before + 1


def test_with_the_renderer_down_status_says_so_and_nothing_can_be_sent_until_apply_repairs_it(lab, host):
    ask_to_send(host, "Down")
    before, review = len(sent(lab, host)), host.command(layout.REVIEW, user="alice")
    host.exec("systemctl", "stop", "sendless-renderer.socket", layout.RENDERER_UNIT, check=True)
    done = host.sendless("status", "--json")
    agent = hosts_in(done)[host.name]["agents"]["assistant"]
    assert (done.returncode, agent["problem"]) == (1, f"Not running: {layout.RENDERER_UNIT}.")
    code, shown = run_in_terminal(review, [(QUESTION, "send"), (QUESTION, "")])
    assert (code, "The renderer did not answer" in shown, len(sent(lab, host))) == (3, True, before)
    succeeded(host.sendless("apply"))
    assert (run_in_terminal(review, [(QUESTION, "send")])[0], len(sent(lab, host))) == (0, before + 1)


def test_evidence_has_each_send_and_the_one_apply_that_changed_anything(lab, host, tmp_path):
    ask_to_send(host, "Evidence")
    pack, no_vault = Pack(tmp_path / "pack"), {"VAULT_ADDR": "", "VAULT_TOKEN": ""}
    succeeded(host.sendless("evidence", "--out", pack.folder, env=no_vault))
    sends = pack.rows("sends", "result", "recipients", "approver")
    assert sends[-1] == ("asked", NOTE["to"], None)
    assert sends.count(("sent", NOTE["to"], "alice")) == len(sent(lab, host))
    assert pack.rows("drafts", "result", "recipients")[-1] == ("created", NOTE["to"])
    assert pack.rows("applies", "site_sha256") == [(hashlib.sha256(host.site.read_bytes()).hexdigest(),)]
    assert ("{text}" in host.site.read_text(), "{text}" in pack.everything) == (True, False)
    succeeded(host.sendless("evidence", "--check", pack.folder))


@pytest.mark.full_only
def test_evidence_reads_a_log_only_as_its_gate_could(host, tmp_path):
    """Root could follow this link."""
    log, pack = host.agent.activity_log, Pack(tmp_path / "pack")
    ask_to_send(host, "Linked")
    host.exec("systemctl", "stop", host.agent.gate_socket_unit, host.agent.gate_service, check=True)
    host.exec("sh", "-ec", f"mv {log}* /root && ln -s /root/activity.sqlite {log}", check=True)
    try:
        done = host.sendless("evidence", "--out", pack.folder)
    finally:
        host.exec("sh", "-ec", f"rm {log} && mv /root/activity.sqlite* $(dirname {log})", check=True)
        succeeded(host.sendless("apply"))
    assert (done.returncode, pack.rows("drafts"), "Permission denied" in done.stdout) == (1, [], True)


@pytest.mark.full_only
def test_an_apply_that_was_killed_before_its_record_is_recorded_by_the_next_in_silence(host):
    def applied():
        commands = host.ssh_commands()
        assert hosts_in(succeeded(host.sendless("apply", "--json")))[host.name]["changes"] == []
        return host.ssh_commands() - commands, len(host.exec("cat", APPLIES).stdout.splitlines())

    host.exec("rm", APPLIES, check=True)
    assert hosts_in(host.sendless("plan", "--json"))[host.name]["status"] == "unchanged"
    assert [applied(), applied()] == [(2, 1), (1, 1)]


def test_a_service_user_is_refused_as_an_approver(lab, host):
    done = lab.sendless(
        "apply", site=edited(host, lambda site: site["agents"]["assistant"].update(approvers=["daemon"]))
    )
    assert (done.returncode, '"daemon" cannot be an approver' in done.stderr) == (1, True)
