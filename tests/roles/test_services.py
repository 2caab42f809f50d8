from sendless import roles
from sendless.converge.resources import File, Group
from sendless.roles import services
from sendless.roles.services.lane import lane_config
from sendless.site import layout
from sendless.site.layout import Target
from tests.roles.targets import PLATFORM, target_with_every_service, target_with_no_extras
from tests.site.sample import PINS, site


def test_a_pause_holds_down_all_that_serves_or_runs_the_agent_and_nothing_else(tmp_path):
    files = (x for x in roles.describe(target_with_every_service(tmp_path)) if isinstance(x, File))
    condition = "ConditionPathExists=!/var/lib/sendless-paused/assistant"
    assert {
        x.path.removeprefix(f"{layout.UNITS}/") for x in files if condition in x.content.splitlines()
    } == {
        "sendless-gate@assistant.service",
        "sendless-gate@assistant.socket",
        "sendless-review@assistant.socket",
        "sendless-refusals@assistant.socket",
        "sendless-egress@assistant.service",
        "sendless-egress@assistant.socket",
        "sendless-openclaw@assistant.service",
        "sendless-schedule@assistant.service",
        "sendless-schedule@assistant.timer",
    }


def test_services_can_be_listed_with_no_pins_and_no_settings_file(tmp_path):
    """`pause` is for emergencies, so a site that `apply` would refuse must not stop it."""
    declared = services.on(Target(site(PINS, "", folder=tmp_path), "mail1"))
    assert [service.unit for service in declared if service.stopped_by_pause] == [
        "sendless-egress@assistant.service",
        "sendless-gate@assistant.service",
        "sendless-openclaw@assistant.service",
    ]


def test_every_service_is_started_by_a_role(tmp_path):
    target = target_with_every_service(tmp_path)
    wanted = roles.describe(target)
    assert not [unit for service in services.on(target) for unit in service.units() if unit not in wanted]


def test_the_renderers_group_holds_the_gates_the_send_lanes_and_the_approvers(tmp_path):
    target = target_with_every_service(tmp_path)
    [group] = (x for x in roles.describe(target) if isinstance(x, Group) and x.name == layout.RENDERER_GROUP)
    approvers = {login for agent in target.agents for login in agent.approvers}
    assert set(group.logins) == approvers != set()
    assert set(group.members) - approvers == {
        "sendless-assistant-gate",
        "sendless-sales-gate",
        "sendless-team-send",
    }


def test_a_mailboxs_agents_get_its_quota_less_what_is_kept_for_people(tmp_path):
    def budget(target):
        read = next(lane for lane in target.lanes if lane.kind == "read")
        return lane_config(target, read).budget

    older_project = site("lanes = [", "quota = 15000\nlanes = [", folder=tmp_path)
    assert budget(target_with_no_extras(tmp_path)) == 5700
    assert budget(target_with_every_service(tmp_path)) == 4700
    assert budget(Target(older_project, "mail1", PLATFORM)) == 14_700
