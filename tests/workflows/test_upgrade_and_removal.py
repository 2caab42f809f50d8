import json
import shutil
from pathlib import Path

import pytest

import sendless
from sendless.artifacts.gog.download import digest_of
from sendless.lab import files
from sendless.site import layout
from tests.workflows.hosts import can_search, drafts_a_reply, edited, hosts_in, succeeded
from tests.workflows.runbook import follow
from tests.workflows.secrets import NO_VAULT, copies, in_service

MAILBOX = "upgrade"
STATE = """
    find /etc /opt /home /usr/local /var/lib /var/log /run -path '*sendless*' ! -name sendless-last-run -prune
    find /etc/systemd /etc/apt /home -printf '%p %u %m\\n' | sort
    cat /etc/passwd /etc/group /etc/cron.deny /etc/subuid
    dpkg-query --show; systemctl list-units --all 'sendless*'
"""


@pytest.fixture(scope="module")
def host(lab, new_host):
    lab.add_mailbox(MAILBOX)
    host = new_host(mailbox=MAILBOX)
    host.exec(
        "sh", "-ec", "apt-get update; apt-get install -y nftables; nft add table inet theirs", check=True
    )
    host.bare = host.exec("sh", "-c", STATE).stdout
    succeeded(host.sendless("apply"))
    assert drafts_a_reply(lab, host, "before")
    host.exec("touch", "/home/agent/notes", user="agent", check=True)
    return host


def pids(host):
    services = [host.agent.gate_service, *(lane.service for lane in host.lanes.values())]
    return host.exec("systemctl", "show", "-P", "MainPID", *services).stdout


def pinning(build):
    def edit(site):
        [pins] = site["gog"]["builds"].values()
        pins["draft"] |= {"source": str(build), "sha256": digest_of(build)}

    return edit


def kit_with(folder, old, new, module):
    """The settings under which another version of the kit runs."""
    shutil.copytree(
        Path(sendless.__file__).parent, folder / "sendless", ignore=shutil.ignore_patterns("*.pyc")
    )
    path = folder / "sendless" / module
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return {"PYTHONPATH": str(folder)}


def test_a_pin_that_fails_its_probe_leaves_the_old_build_running(lab, host):
    before = pids(host)
    done = lab.sendless("apply", site=edited(host, pinning(lab.directory / files.ARTIFACTS / "gog-send")))
    assert done.returncode in (1, 2)
    assert pids(host) == before


def test_a_kit_that_does_not_load_leaves_the_old_one_running(lab, host, tmp_path):
    before = pids(host)
    env = kit_with(
        tmp_path, "import anyio\n", "import anyio\nimport missing_library\n", "host/gate/server/main.py"
    )
    done = host.sendless("apply", env=env)
    assert (done.returncode, "missing_library" in done.stderr, pids(host)) == (1, True, before)
    assert hosts_in(host.sendless("plan", "--json"))[host.name]["changes"] == []


@pytest.mark.full_only
def test_a_new_kit_goes_into_service_and_is_one_finding_to_an_older_audit(lab, host, tmp_path):
    succeeded(host.sendless("apply", env=kit_with(tmp_path, sendless.__version__, "99.0", "__init__.py")))
    controls = hosts_in(host.sendless("verify", "--json"))[host.name]["controls"]
    assert [each["id"] for each in controls if each["outcome"] in ("fail", "error")] == ["KIT-01"]


def test_a_new_pin_goes_into_service_and_the_old_build_goes(lab, host):
    (lab.directory / "new-builds").mkdir()
    build = lab.directory / "new-builds/gog-draft"
    build.write_bytes((lab.directory / files.ARTIFACTS / "gog-draft").read_bytes() + b"\0")
    for kind in ("enrol", "read"):
        shutil.copy(lab.directory / files.ARTIFACTS / f"gog-{kind}", build.parent)
    succeeded(follow("Upgrade gog or the kit", host))
    installed = host.exec("sh", "-c", f"ls {layout.GOG} | grep draft").stdout
    assert installed == f"gog-draft-{digest_of(build)[:12]}\n"
    assert drafts_a_reply(lab, host, "after")


def test_a_lane_that_leaves_the_site_is_retired_with_its_credential(host):
    lane = host.lanes["draft"]
    token = in_service(host, lane)["refresh_token"]
    edited(host, lambda site: site["mailboxes"][MAILBOX].update(lanes=["read"])).rename(host.site)
    succeeded(follow("Retire a lane, a mailbox or an agent", host))
    assert copies(host, token) == []
    assert host.exec("id", lane.user).returncode == 1
    assert host.exec("sh", "-c", f"ls -d {lane.home} {lane.socket} {layout.GOG}/gog-draft*").stdout == ""
    assert can_search(host)


def test_an_agent_that_leaves_the_site_is_retired_and_its_ledger_stays(lab, host):
    def renamed(site):
        site["agents"] = {"heir": site["agents"]["assistant"]}
        site["hosts"][host.name]["agents"] = ["heir"]

    old = host.agent
    succeeded(lab.sendless("apply", site=edited(host, renamed)))
    assert host.exec("id", old.gate_user).returncode == 1
    assert host.exec("stat", "-c", "%U", old.activity_log).stdout == "root\n"
    assert can_search(host)


def test_remove_keeps_the_data_which_a_new_apply_takes_up_again(host):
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
    succeeded(host.sendless("remove", "--purge", "--yes"))
    assert host.exec("sh", "-c", STATE).stdout.splitlines() == host.bare.splitlines()
    assert host.exec("nft", "list", "tables").stdout == "table inet theirs\n"
    assert hosts_in(host.sendless("remove", "--yes", "--json"))[host.name]["status"] == "unchanged"
