"""Upgrading gog and the kit, retiring parts of a site, and removal. The tests run in order."""

import json
import shutil
from pathlib import Path

import pytest

import sendless
from sendless.artifacts.gog.download import digest_of
from sendless.lab import files
from sendless.site import layout
from tests.workflows.hosts import can_search, drafts_a_reply, edited, hosts_in, succeeded, system_state
from tests.workflows.runbook import follow
from tests.workflows.secrets import NO_VAULT, copies, loaded_credential

MAILBOX = "upgrade"


@pytest.fixture(scope="module")
def host(lab, new_host):
    lab.add_mailbox(MAILBOX)
    host = new_host(mailbox=MAILBOX)
    host.exec(
        "sh", "-ec", "apt-get update; apt-get install -y nftables; nft add table inet theirs", check=True
    )
    host.bare_state = system_state(host)
    succeeded(host.sendless("apply"))
    assert drafts_a_reply(lab, host, "before")
    host.exec("touch", "/home/agent/notes", user="agent", check=True)
    return host


def service_pids(host):
    services = [host.agent.gate_service, *(lane.service for lane in host.lanes.values())]
    return host.exec("systemctl", "show", "-P", "MainPID", *services).stdout


def pin_mail_build(build):
    def edit(site):
        [pins] = site["gog"]["builds"].values()
        pins["mail"] |= {"source": str(build), "sha256": digest_of(build)}

    return edit


def modified_kit(folder, module, line):
    """Copies the kit and appends a line to one module. Returns the environment in which that copy runs."""
    shutil.copytree(
        Path(sendless.__file__).parent, folder / "sendless", ignore=shutil.ignore_patterns("*.pyc")
    )
    path = folder / "sendless" / module
    path.write_text(f"{path.read_text()}{line}\n")
    return {"PYTHONPATH": str(folder)}


def test_a_pin_that_fails_its_probe_leaves_the_old_build_running(lab, host):
    before = service_pids(host)
    done = lab.sendless(
        "apply", site=edited(host, pin_mail_build(lab.directory / files.ARTIFACTS / "gog-send"))
    )
    assert done.returncode in (1, 2)
    assert service_pids(host) == before


def test_a_kit_that_does_not_load_leaves_the_old_one_running(lab, host, tmp_path):
    before = service_pids(host)
    env = modified_kit(tmp_path, "host/gate/server/main.py", "import missing_library")
    done = host.sendless("apply", env=env)
    assert (done.returncode, "missing_library" in done.stderr, service_pids(host)) == (1, True, before)
    assert hosts_in(host.sendless("plan", "--json"))[host.name]["changes"] == []


@pytest.mark.full_only
def test_an_audit_by_an_older_kit_reports_only_the_newer_version(lab, host, tmp_path):
    succeeded(host.sendless("apply", env=modified_kit(tmp_path, "__init__.py", '__version__ = "99.0"')))
    controls = hosts_in(host.sendless("verify", "--json"))[host.name]["controls"]
    assert [each["id"] for each in controls if each["outcome"] in ("fail", "error")] == ["KIT-01"]


def test_a_newly_pinned_build_replaces_the_old_one(lab, host):
    (lab.directory / "new-builds").mkdir()
    build = lab.directory / "new-builds/gog-mail"
    build.write_bytes((lab.directory / files.ARTIFACTS / "gog-mail").read_bytes() + b"\0")
    succeeded(follow("Upgrade gog or the kit", host))
    installed = host.exec("ls", layout.GOG).stdout
    assert installed == f"gog-mail-{digest_of(build)[:12]}\n"
    assert drafts_a_reply(lab, host, "after")


def test_a_lane_that_leaves_the_site_is_retired_with_its_credential(host):
    lane = host.lanes["draft"]
    token = loaded_credential(host, lane)["refresh_token"]
    edited(host, lambda site: site["mailboxes"][MAILBOX].update(lanes=["read"])).rename(host.site)
    succeeded(follow("Retire a lane, a mailbox or an agent", host))
    assert copies(host, token) == []
    assert host.exec("id", lane.user).returncode == 1
    assert host.exec("sh", "-c", f"ls -d {lane.home} {lane.socket}").stdout == ""
    assert can_search(host)


def test_an_agent_that_leaves_the_site_is_retired_and_its_ledger_stays(lab, host):
    def rename_agent(site):
        site["agents"] = {"successor": site["agents"]["assistant"]}
        site["hosts"][host.name]["agents"] = ["successor"]

    old = host.agent
    succeeded(lab.sendless("apply", site=edited(host, rename_agent)))
    assert host.exec("id", old.gate_user).returncode == 1
    assert host.exec("stat", "-c", "%U", old.activity_log).stdout == "root\n"
    assert can_search(host)


def test_remove_keeps_the_data_and_a_new_apply_uses_it(host):
    succeeded(follow("Remove the kit", host, NO_VAULT))
    assert (
        host.exec(
            "sh", "-c", f"ls -d {layout.ETC} {layout.OPT} {layout.LANE_HOMES}; pgrep -f sendless-[gl]"
        ).stdout
        == ""
    )
    assert host.exec("ls", host.agent.activity_log, "/home/agent/notes").returncode == 0
    succeeded(host.sendless("apply"))
    entries = json.loads(succeeded(host.sendless("log", "--json", "--tool=create_draft")).stdout)["entries"]
    assert len(entries) == 2


def test_purge_leaves_the_host_as_it_was_found(host):
    too_deep_for_python = "d/" * 1500
    for folder in ("/home/agent", host.agent.outbox):
        host.exec("mkdir", "-p", f"{folder}/{too_deep_for_python}", user="agent", check=True)
    succeeded(host.sendless("remove", "--purge", "--yes"))
    assert system_state(host) == host.bare_state
    assert host.exec("nft", "list", "tables").stdout == "table inet theirs\n"
    assert hosts_in(host.sendless("remove", "--yes", "--json"))[host.name]["status"] == "unchanged"
