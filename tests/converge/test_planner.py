"""From a snapshot to changes, with no host."""

import hashlib
from dataclasses import replace

import pytest

from sendless.converge import leftovers, removal
from sendless.converge import resources as r
from sendless.converge.deploy_inputs import Supplies
from sendless.converge.diff import Differ, environment_file
from sendless.converge.snapshot import FoundNode, FoundUnit, FoundUser, Snapshot, preflight
from sendless.errors import SendlessError
from sendless.host.common import pause
from sendless.host.root.apply.existing_openclaw import Earlier
from sendless.site import layout
from tests.site.sample import site

SITE, UNIT, PATH = site(), "sendless-gate@a.service", f"{layout.ETC}/a.json"
FILE = r.File(path=PATH, content="text", restarts=(UNIT,))
RIGHT = FoundNode("file", "root", "root", 0o644, sha256=hashlib.sha256(b"text").hexdigest(), changed=10)
FOLDER, RUNNING = FoundNode("directory", "root", "root", 0o755), FoundUnit(True, True, started=20)
USER = FoundUser(900, "openclaw", "/home/openclaw", layout.NOLOGIN, locked=True)


def found(**facts):
    empty = {name: {} for name in ("users", "groups", "gaps", "nodes", "units")}
    host = {"system": "debian 12", "arch": "x86_64", "python": "3.11", "systemd": True, "login": "ops"}
    more = {"last_run": "", "packages": set(), "programs": {"/usr/bin/openclaw"}, "made": set()}
    return Snapshot(
        **{**empty, **host, **more, "earlier": {"openclaw": Earlier()}, "vendor_intact": True, **facts}
    )


def changes(resources, **facts):
    differ = Differ(found(**facts), Supplies(SITE), {})
    return [change.summary for resource in resources for change in differ.changes(resource)]


@pytest.mark.parametrize(
    ("node", "unit", "expected"),
    [
        (RIGHT, RUNNING, []),
        (None, None, [f"create {PATH}", f"start {UNIT}"]),
        (replace(RIGHT, sha256="0"), RUNNING, [f"update {PATH} (content)", f"restart {UNIT}"]),
        (replace(RIGHT, mode=0o666), RUNNING, [f"update {PATH} (mode was 0666)", f"restart {UNIT}"]),
        (
            replace(RIGHT, grants=True),
            RUNNING,
            [f"update {PATH} (had an ACL or capability)", f"restart {UNIT}"],
        ),
        (replace(RIGHT, kind="other"), RUNNING, [f"update {PATH} (not a file)", f"restart {UNIT}"]),
        (replace(RIGHT, changed=30), RUNNING, [f"restart {UNIT}"]),
        (RIGHT, replace(RUNNING, enabled=False), [f"enable and restart {UNIT}"]),
        (RIGHT, replace(RUNNING, stale=True), [f"restart {UNIT}"]),
    ],
)
def test_a_file_and_its_unit(node, unit, expected):
    facts = {"nodes": {PATH: node} if node else {}, "units": {UNIT: unit} if unit else {}}
    assert changes([FILE, r.Unit(UNIT)], **facts) == expected


def test_a_paused_agents_unit_is_not_started():
    unit_file = r.File(path=f"{layout.UNITS}/{UNIT}", content=pause.condition("a"))
    facts = {"nodes": {pause.marker("a"): RIGHT}, "units": {UNIT: replace(RUNNING, active=False)}}
    assert changes([unit_file, r.Unit(UNIT)], **facts) == [f"create {unit_file.path}"]


def test_a_user_gets_exactly_its_groups_and_no_login():
    facts = {
        "users": {"openclaw": replace(USER, shell="/bin/bash", locked=False)},
        "groups": {"docker": ["openclaw"]},
    }
    assert changes([r.User("openclaw", USER.home, ("mail",))], **facts) == [
        "change the user openclaw: lock the password, replace the shell /bin/bash, "
        "leave the group docker, join the group mail"
    ]


def test_what_the_kit_made_is_removed_and_what_it_did_not_is_set_aside():
    ours, theirs, secret = f"{layout.ETC}/old", f"{layout.OPT}/theirs", f"{layout.CREDENTIALS}/x.cred"
    snapshot = found(nodes=dict.fromkeys((PATH, ours, theirs, secret), RIGHT), made={PATH, ours})
    assert [change.summary for change in leftovers.strays([FILE], snapshot)] == [f"set aside {theirs}"]
    assert [change.summary for change in leftovers.retired([FILE], snapshot)] == [
        f"remove {secret}",
        f"remove {ours}",
    ]


def test_removal_opens_the_ports_only_once_the_units_and_credentials_are_gone():
    snapshot = found(nodes=dict.fromkeys((layout.ETC, layout.CREDENTIALS), FOLDER), units={UNIT: RUNNING})
    assert [change.step["do"] for change in removal.services(snapshot)] == [
        "stop",
        "remove",
        "open_ports",
        "remove",
    ]


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"system": "fedora 42"}, "it runs fedora 42"),
        ({"arch": "riscv64"}, "it is riscv64"),
        ({"systemd": False}, "systemd is not running"),
        ({"programs": set()}, "no program at /usr/bin/openclaw"),
        ({"users": {"openclaw": USER}, "login": "openclaw"}, "it is the SSH login"),
        ({"users": {"openclaw": replace(USER, uid=0)}}, "one of the system's own"),
        ({"users": {"openclaw": USER, "twin": USER}}, 'shares its uid with "twin"'),
        ({"users": {"openclaw": replace(USER, home="/")}}, "not a plain path"),
        ({"earlier": {"openclaw": Earlier(listener=33)}}, "listens on port 18789"),
    ],
)
def test_a_host_that_the_kit_cannot_use_is_refused(facts, words):
    agents = layout.agents_on(SITE, "mail1")
    preflight("mail1", found(users={"openclaw": USER}), agents)
    with pytest.raises(SendlessError, match=words):
        preflight("mail1", found(**facts), agents)


def test_a_key_stays_text_in_an_environment_file():
    assert environment_file({"KEY": 'a"$b`c\\'}) == 'KEY="a\\"\\$b\\`c\\\\"\n'
