"""The self-checks beside the kit's own work, and against an agent that resists them."""

import json

import pytest

from sendless.host.common.journal_copy import ENTRY_ID, START_ID
from sendless.lab.processes import wait_until
from tests.audit import self_checks, tampers
from tests.workflows.hosts import can_search, drafts_a_reply, edited, hosts_in, provisioned, succeeded

pytestmark = pytest.mark.full_only

TIMER = "sendless-self-check@quick.timer"


def with_network(state):
    def edit(site):
        site["agents"]["assistant"] |= {"network": state, "notify": ["/usr/local/bin/page", "{text}"]}

    return edit


@pytest.fixture(scope="module", params=[12, 13], ids="Debian {}".format)
def provisioned_host(lab, new_host, request):
    pager = "printf '#!/bin/sh\\nlogger -t pager \"$1\"\\n' | install /dev/stdin /usr/local/bin/page"
    mailbox = f"watch{request.param}"
    host = provisioned(lab, new_host, mailbox, with_network("closed"), pager, release=request.param)
    assert drafts_a_reply(lab, host, "watched")
    host.save("clean")
    return host


@pytest.fixture
def host(provisioned_host):
    provisioned_host.restore("clean")
    return provisioned_host


def check_without_a_break(host, *options):
    loop = "while systemctl start sendless-self-check@quick; do :; done"
    host.exec("systemd-run", "--collect", *options, "sh", "-c", loop, check=True)


def runs(host):
    return [
        json.loads(x) for x in host.exec("sh", "-c", "cat /var/lib/*-self-check/*.jsonl").stdout.splitlines()
    ]


def test_the_kits_own_work_pauses_nobody(host):
    def add_a_rule(site):
        site["agents"]["assistant"]["rules"].append({"effect": "deny", "actions": ["trash"]})

    mailbox = host.lanes["read"].mailbox
    check_without_a_break(host, f"--property=BindsTo={TIMER}")
    for command in (
        ("rotate", "keyring", mailbox),
        ("pause", "assistant"),
        ("resume", "assistant"),
        ("verify",),
    ):
        succeeded(host.sendless(*command))
    succeeded(host.lab.sendless("apply", site=edited(host, add_a_rule)))
    packages = "apt-get update; apt-get install -y cron exim4-daemon-light"
    host.exec("sh", "-ec", f"{tampers.PRELUDE}{packages}; systemctl restart sendless-firewall", check=True)
    assert len(runs(host)) > 5
    succeeded(host.lab.sendless("apply", site=edited(host, with_network("open"))))
    assert (self_checks.paused(host), can_search(host)) == ([], True)
    assert [run["findings"] for run in runs(host) if run["verdict"] == "fail"] == []
    status = hosts_in(succeeded(host.sendless("status", "--json", "--recheck")))[host.name]
    assert [check["health"] for check in status["self_checks"].values()] == ["pass", "pass"]


def test_a_check_that_went_on_through_that_apply_would_have_paused_the_agent(host):
    host.exec("cp", "/etc/sendless/self-check.json", "/root/old.json", check=True)
    succeeded(host.lab.sendless("apply", site=edited(host, with_network("open"))))
    host.exec("/opt/sendless/bin/sendless-self-check", "/root/old.json", "quick", check=True)
    assert self_checks.paused(host) == ["assistant"]


def test_an_agent_that_kills_the_checks_gets_no_pass_and_cannot_hide_a_lifted_block(host):
    host.exec("systemd-run", "--uid=agent", "sh", "-c", "while :; do kill -KILL -1; done", check=True)
    assert (self_checks.run(host)["verdict"], host.sendless("status").returncode) == ("incomplete", 3)
    host.exec("sh", "-c", tampers.PRELUDE + "edit_firewall delete table inet sendless", check=True)
    result = self_checks.run(host)
    assert (result["paused"], {x["outcome"] for x in result["findings"]}) == (["assistant"], {"fail"})
    assert host.exec("pgrep", "--uid=agent").stdout == ""


def test_mail_that_looks_like_a_credential_fails_the_check_and_pauses_only_outside_the_mail_folders(host):
    for path, paused in ((".openclaw/session.jsonl", []), (".env", ["assistant"])):
        host.exec("sh", "-c", f"{tampers.PRELUDE}echo T={tampers.TOKEN} | write {path}", check=True)
        result = self_checks.run(host, "full")
        assert (self_checks.failed(result), result["paused"]) == ({"CRED-04"}, paused)


def test_a_notice_that_fails_is_sent_by_the_next_run_and_only_once(host):
    host.exec("sh", "-c", "chmod 600 /usr/local/bin/page; install /bin/true /usr/bin/gog", check=True)
    assert (self_checks.run(host)["paused"], self_checks.notices(host)) == (["assistant"], [])
    host.exec("chmod", "755", "/usr/local/bin/page", check=True)
    for _ in range(2):
        assert (self_checks.run(host)["paused"], len(self_checks.notices(host))) == ([], 1)


def test_the_timer_keeps_firing_and_a_broken_check_is_a_failure(host):
    self_checks.hurry(host, every="1")
    assert wait_until(lambda: len(runs(host)) > 2, 300, pause=0.5)
    host.exec("sh", "-c", "echo > /etc/sendless/self-check.json", check=True)

    def is_reported():
        done = host.sendless("status", "--prometheus")
        return done.returncode == 1 and f'healthy{{host="{host.name}",kind="quick"}} 0' in done.stdout

    assert wait_until(is_reported, 300)


def test_a_rewritten_chain_fails_until_its_log_is_set_aside_and_no_agent_can_forge_the_journal(
    host, tmp_path
):
    def log_controls():
        controls = hosts_in(host.sendless("verify", "--json"))[host.name]["controls"]
        return {x["id"]: x["outcome"] for x in controls if x["id"] in ("LOG-01", "LOG-04")}

    def forge(message_id, user):
        fields = f"MESSAGE_ID={message_id}\nSENDLESS_AGENT=assistant\nSENDLESS_SEQ=1\nMESSAGE=x\n"
        host.exec("logger", "--journald", user=user, input=fields, check=True)

    forge(ENTRY_ID, "agent")
    assert log_controls() == {"LOG-01": "pass", "LOG-04": "pass"}
    host.exec("sh", "-c", tampers.PRELUDE + "rewrite_log assistant a@example.org b@example.org", check=True)
    forge(START_ID, host.agent.gate_user)
    host.reboot()
    assert can_search(host)
    assert log_controls() == {"LOG-01": "pass", "LOG-04": "fail"}
    assert self_checks.failed(self_checks.run(host, "full")) == {"LOG-04"}
    pack = json.loads(host.sendless("evidence", "--json", "--out", tmp_path / "pack").stdout)
    assert (pack["gaps"][0]["kind"], "b@example" in (tmp_path / "pack/drafts.csv").read_text()) == (
        "failed_log",
        False,
    )
    assert "a@example.org" in host.exec("journalctl", "-t", "sendless-activity").stdout
    succeeded(host.sendless("reset-store", "assistant", "--yes"))
    assert can_search(host)
    assert log_controls() == {"LOG-01": "pass", "LOG-04": "pass"}
