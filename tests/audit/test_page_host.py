"""A page behind a proxy on Debian 13, from an owner's first send until it has left the host.

One agent has an owner and no approver. The other has neither, and an open network.
"""

import json

import pytest

from sendless.lab import network
from sendless.site import layout
from sendless.site.layout import Page
from sendless.site.page import PROXIED_PORT
from tests.audit import self_checks
from tests.audit.audited_host import findings, without_page
from tests.audit.pack.hosts import Pack
from tests.host.gate.world import NOTE
from tests.host.page.browser import Device, chromium
from tests.host.page.world import path_of
from tests.host.policy.rules import rule
from tests.workflows.hosts import as_agent, can_search, edited, hosts_in, succeeded, system_state

pytestmark = pytest.mark.full_only

MAILBOX = "proxied"
EXPECTED_WARNINGS = {("EGR-01", "warn"), ("RUN-02", "warn")}  # of an open network, and of a pause


@pytest.fixture(scope="module")
def provisioned_host(lab, new_host):
    lab.add_mailbox(MAILBOX)
    host = new_host(release=13, mailbox=MAILBOX, lanes=("read", "draft", "send"))
    host.bare_state, host.url = system_state(host), f"http://localhost:{host.forward(PROXIED_PORT)}"

    def edit(site):
        agent = site["agents"]["assistant"]
        site["agents"]["other"] = agent | {"user": "other", "network": "open"}
        agent |= {"owners": ["dana"], "rules": [*agent["rules"], rule("ask", "send")]}
        site["hosts"][host.name]["agents"].append("other")
        site["hosts"][host.name]["page"] = {
            "url": host.url,
            "behind_proxy": True,
            "listen": str(network.address(host.number)),
            "allow_from": [str(network.SERVICES_IP)],
        }

    edited(host, edit).rename(host.site)
    succeeded(host.sendless("apply"))
    return host


@pytest.fixture(scope="module")
def phone(provisioned_host):
    """Dana has enrolled, and has sent one draft."""
    host = provisioned_host
    [invitation] = json.loads(succeeded(host.sendless("invite", "dana", "--json")).stdout)["invitations"]
    with chromium() as browser:
        device = Device(browser)
        device.enrol(invitation["url"])
        with as_agent(host) as agent:
            receipt = agent.call("create_draft", idempotency_key="one", **NOTE)
            request = agent.call("request_send", draft_id=receipt["draft_id"])
        device.page.goto(host.url + path_of(request["approval_id"]))
        device.press("Send with my passkey")
        host.save("used")
        yield device


@pytest.fixture
def host(provisioned_host, phone):
    provisioned_host.restore("used")
    return provisioned_host


def verify(host, site=None):
    done = host.lab.sendless("verify", "--json", site=site or host.site)
    return {control["id"]: control for control in hosts_in(done)[host.name]["controls"]}


def problems(controls):
    return findings(x for x in controls.values() if (x["id"], x["outcome"]) not in EXPECTED_WARNINGS)


def passkeys(host):
    return [
        x["id"] for x in json.loads(succeeded(host.sendless("passkeys", "list", "--json")).stdout)["passkeys"]
    ]


def shows_activity(host, phone):
    return (
        phone.page.goto(f"{host.url}/agents/assistant/activity").status == 200
        and "Activity" in phone.page.title()
    )


def test_it_passes_running_and_paused_and_the_evidence_has_what_the_owner_did(host, phone, tmp_path):
    # Most real hosts have a link-local address, and the lab's have none.
    add_address = "ip address add fe80::5/64 nodad dev $(ls /sys/class/net | grep -vxm1 lo)"
    host.exec("sh", "-c", add_address, check=True)
    controls, [passkey] = verify(host), passkeys(host)
    assert (problems(controls), self_checks.run(host, "full")["findings"]) == ([], [])
    assert f"passkey {passkey} of dana" in controls["PAGE-04"]["observed"]
    assert f"other tried TCP to {network.address(host.number)} port 380" in controls["PAGE-01"]["observed"]
    assert "agent tried to connect to /run/sendless/review/assistant" in controls["SEND-02"]["observed"]

    phone.page.goto(f"{host.url}/agents/assistant/pause")
    phone.press("Pause it now")
    assert [self_checks.run(host, kind)["findings"] for kind in ("quick", "full")] == [[], []]
    assert (problems(verify(host)), self_checks.paused(host)) == ([], ["assistant"])

    succeeded(host.sendless("passkeys", "remove", passkey))
    succeeded(host.sendless("evidence", f"--out={tmp_path}/pack"))
    pack = Pack(tmp_path / "pack")
    assert pack.rows("sends", "result", "approver", "passkey")[-1] == ("sent", "page:dana", passkey)
    operations = pack.rows("operations", "what", "name", "passkey")[-3:]
    assert operations == [
        ("invite", "dana", None),
        ("pause", "assistant", None),
        ("remove-passkey", "dana", passkey),
    ]
    assert pack.rows("operations", "by")[-2] == ("page:dana",)
    lines = succeeded(host.sendless("log", "--approver=page:dana")).stdout.splitlines()
    assert [f"passkey={passkey}" in line for line in lines] == [True, True]


def test_the_quick_self_check_pauses_only_the_agent_that_can_reach_the_page(host):
    assert self_checks.run(host)["verdict"] == "pass"
    host.exec("sed", "-i", '/"other" fib/d', layout.FIREWALL_RULES, check=True)
    host.exec("systemctl", "restart", layout.FIREWALL_UNIT, Page.service, check=True)
    result = self_checks.run(host)
    assert (self_checks.failed(result), self_checks.paused(host)) == ({"PAGE-01"}, ["other"])

    host.exec("chmod", "666", Page.helper_socket, check=True)
    assert "PAGE-02" in self_checks.failed(self_checks.run(host))
    assert self_checks.paused(host) == ["assistant", "other"]


def test_a_restore_brings_back_the_log_and_no_passkey(host, phone, tmp_path):
    succeeded(host.sendless("backup", "--out", tmp_path / "backups"))
    assert [path for path in tmp_path.rglob("*") if "passkey" in path.name] == []
    succeeded(host.sendless("remove", "--purge", "--yes"))
    assert system_state(host) == host.bare_state

    restored = succeeded(host.sendless("restore", tmp_path / "backups", "--yes"))
    assert "A backup holds no passkeys" in restored.stdout
    assert (passkeys(host), shows_activity(host, phone), problems(verify(host))) == ([], False, [])
    assert "approver=page:dana" in host.sendless("log").stdout


def test_the_owner_sees_the_activity_after_its_folder_was_replaced_under_the_reader(host, phone, tmp_path):
    """While the agent is paused, no gate has made the files that SQLite needs beside the log."""
    state = host.agent.gate_state
    succeeded(host.sendless("pause", "assistant"))
    succeeded(host.sendless("backup", "--out", tmp_path))
    host.exec("mv", state, "/root/old", check=True)
    succeeded(host.sendless("restore", tmp_path, "--agent=assistant", "--yes"))
    host.exec("sh", "-c", f"rm -f {state}/*-wal {state}/*-shm", check=True)
    assert (shows_activity(host, phone), NOTE["to"][0] in phone.text) == (True, True)

    host.exec("rm", "-r", state, check=True)
    succeeded(host.sendless("reset-store", "assistant", "--yes"))
    assert (shows_activity(host, phone), NOTE["to"][0] in phone.text) == (True, False)


def test_passkeys_outlast_a_remove_that_does_not_purge(host, phone):
    before = passkeys(host)
    assert Page.state in succeeded(host.sendless("remove", "--yes")).stdout
    succeeded(host.sendless("apply"))
    assert (passkeys(host), shows_activity(host, phone), problems(verify(host))) == (before, True, [])


def test_a_page_that_leaves_the_site_leaves_nothing_on_the_host(host):
    site = edited(host, without_page)
    left = verify(host, site)["PAGE-08"]["observed"]
    for what in (Page.socket_unit, Page.state, "host/page", f"user {Page.user}", "library fido2"):
        assert what in left
    succeeded(host.lab.sendless("apply", site=site))
    controls = verify(host, site)
    assert (controls["PAGE-08"]["outcome"], problems(controls), can_search(host)) == ("pass", [], True)
    assert Page.user not in host.exec("cat", "/etc/passwd", "/etc/group").stdout
    assert f":{PROXIED_PORT} " not in host.exec("ss", "-ltn", check=True).stdout
    assert "unchanged" in host.lab.sendless("apply", site=site).stdout
