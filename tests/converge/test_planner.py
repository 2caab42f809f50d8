"""From a snapshot to changes, with no host."""

from dataclasses import replace

import pytest

from sendless.converge import cleanup
from sendless.converge import resources as r
from sendless.converge.change import Change
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.planner import Planner, environment_file
from sendless.host.common import pause
from sendless.host.root.apply.files import Destination, Remove, WriteFile
from sendless.site import layout
from tests.converge.snapshots import RUNNING, USER, installed, snapshot
from tests.site.sample import site

UNIT, PATH = "sendless-gate@a.service", f"{layout.ETC}/a.json"
FILE = r.File(path=PATH, content="text", restarts=(UNIT,))
RIGHT = installed(FILE)


def changes(resources, **facts):
    return [change.summary for change in Planner(snapshot(**facts), DeployInputs(site())).ensure(resources)]


@pytest.mark.parametrize(
    ("node", "unit", "expected"),
    [
        (RIGHT, RUNNING, []),
        (None, None, [f"create {PATH}", f"start {UNIT}"]),
        (replace(RIGHT, sha256="0"), RUNNING, [f"update {PATH} (content)", f"restart {UNIT}"]),
        (replace(RIGHT, mode=0o666), RUNNING, [f"update {PATH} (mode was 0666)", f"restart {UNIT}"]),
        (
            replace(RIGHT, has_access_xattr=True),
            RUNNING,
            [f"update {PATH} (had an ACL or capability)", f"restart {UNIT}"],
        ),
        (replace(RIGHT, kind="other"), RUNNING, [f"update {PATH} (not a file)", f"restart {UNIT}"]),
        (replace(RIGHT, ctime=30), RUNNING, [f"restart {UNIT}"]),
        (RIGHT, replace(RUNNING, enabled=False), [f"enable and restart {UNIT}"]),
        (RIGHT, replace(RUNNING, stale=True), [f"restart {UNIT}"]),
    ],
)
def test_a_unit_restarts_when_its_file_has_drifted_or_is_newer(node, unit, expected):
    facts = {"nodes": {PATH: node} if node else {}, "units": {UNIT: unit} if unit else {}}
    assert changes([FILE, r.Unit(UNIT)], **facts) == expected


@pytest.mark.parametrize(("paused", "expected"), [("a", []), ("b", [f"start {UNIT}"])])
def test_a_unit_is_not_started_while_its_own_agent_is_paused(paused, expected):
    facts = {"nodes": {pause.marker_path(paused): RIGHT}, "units": {UNIT: replace(RUNNING, active=False)}}
    assert changes([r.Unit(UNIT, paused_with="a")], **facts) == expected


def test_a_file_that_two_services_share_is_written_once_and_restarts_both():
    other = "sendless-gate@b.service"
    wanted = [FILE, replace(FILE, restarts=(other,)), r.Unit(UNIT), r.Unit(other)]
    assert changes(wanted, units={UNIT: RUNNING, other: RUNNING}) == [
        f"create {PATH}",
        f"restart {UNIT}",
        f"restart {other}",
    ]


def test_a_resource_of_an_unknown_kind_is_an_error():
    with pytest.raises(TypeError, match="cannot be planned"):
        changes([r.Secret(path=PATH)])


@pytest.mark.parametrize(
    ("step", "content"), [(Remove(PATH), b""), (WriteFile(Destination(PATH, "root", "root", 0), ""), None)]
)
def test_a_step_has_content_exactly_if_it_is_an_upload(step, content):
    with pytest.raises(TypeError, match="upload"):
        Change("change", step, content)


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
    host = snapshot(nodes=dict.fromkeys((PATH, ours, theirs, secret), RIGHT), managed_paths={PATH, ours})
    assert [change.summary for change in cleanup.set_aside_unmanaged([FILE], host)] == [f"set aside {theirs}"]
    assert [change.summary for change in cleanup.remove_obsolete([FILE], host)] == [
        f"remove {secret}",
        f"remove {ours}",
    ]


def test_the_passkeys_go_with_the_page_and_the_ledgers_stay():
    host = snapshot(nodes=dict.fromkeys((layout.Page.state, layout.GATE_STATES), RIGHT))
    assert [x.summary for x in cleanup.remove_obsolete([], host)] == [f"remove {layout.Page.state}"]
    assert list(cleanup.remove_obsolete([r.Directory(path=layout.Page.state)], host)) == []


def test_a_key_stays_text_in_an_environment_file():
    assert environment_file({"KEY": 'a"$b`c\\'}) == 'KEY="a\\"\\$b\\`c\\\\"\n'
