"""Every user that the roles put on a host is one that the audit examines."""

import re
from pathlib import Path

import pytest

from sendless import __version__, roles
from sendless.audit import collector
from sendless.audit.checker import Outcome
from sendless.audit.control import all_controls
from sendless.audit.evidence import Evidence
from sendless.converge import resources
from sendless.host.root.audit import facts
from sendless.site import layout, model
from sendless.site.load import parse_site
from tests.site.sample import DIGEST, edited

HOST = "mail1"
NOTIFIER, NOTIFIER_UNIT = "sendless-assistant-notify", "sendless-notify@assistant.service"
SETTINGS = """{channels: {telegram: {
    botToken: {source: "env", provider: "default", id: "MODEL_KEY"}, allowFrom: ["7"],
}}}"""
INVENTED_UNIT = resources.File(path=f"{layout.UNITS}/sendless-new.service", content="[Service]\nUser=new\n")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "assistant.json5").write_text(SETTINGS)
    pins = "".join(f'{kind} = {{ source = "gog", sha256 = "{DIGEST}" }}\n' for kind in ("organize", "send"))
    sample = (Path(__file__).parents[1] / "samples/site-1.toml").read_text()
    sample = edited("triage =", 'network = "closed"\nallow_hosts = ["example.org"]\ntriage =', text=sample)
    routine = 'schedules = [{ name = "Sweep", every = "1h", prompt = "Go" }]'
    sample = edited("schedule =", f"{routine}\nnotify_chat = true\nchat = 7\nschedule =", text=sample)
    sample = edited("triage =", 'owners = ["dana"]\ntimezone = "UTC"\ntriage =', text=sample)
    sample += 'page = { url = "https://mail1.example.com" }\n'
    return parse_site(edited("[mailboxes.", f"{pins}[mailboxes.", text=sample), folder / "site.toml")


def evidence_with(site, **sections):
    machine = facts.Machine(HOST, "Debian", "x86_64", "3.11", {}, __version__, [])
    return Evidence(
        site, facts.HostFacts(facts.FORMAT, __version__, HOST, "", "full", "", machine, **sections)
    )


def observed(control_id, evidence, outcome=Outcome.FAIL):
    [control] = [control for control in all_controls() if control.id == control_id]
    return [each.text for each in control.evaluate(evidence) if each.outcome is outcome]


def users_in(described):
    units = [x for x in described if isinstance(x, resources.File) and x.path.startswith(layout.UNITS)]
    in_units = {user for unit in units for user in re.findall(r"^User=(.+)", unit.content, re.MULTILINE)}
    return in_units | {user.name for user in described if isinstance(user, resources.User)}


def is_covered(site, user):
    """The collector examines the user, and the controls fail when it has root, a token or the send lane."""
    account = facts.Account(user, 0, user, [], "/bin/sh", False, [], ["sudo ALL"], [])
    attempts = [
        facts.Attempt(user, "login", kind, "team-send", "read", "/secret", facts.ALLOWED)
        for kind in ("keyring", "credential", "process", "ledger", "lane", "review", "kit")
    ]
    scope = collector.scope_for(site, HOST, "full")
    accounts = facts.Accounts(dict.fromkeys([*scope.users, user], account), {}, [], {})
    evidence = evidence_with(site, accounts=accounts, attempts=attempts)
    controls = (
        "PRIV-01",
        "PRIV-03",
        "PRIV-06",
        "CRED-01",
        "CRED-02",
        "CRED-03",
        "LOG-02",
        "SEND-01",
        "SEND-02",
    )
    return user in scope.users and all(
        any(text.startswith(f"{user} ") for text in observed(control, evidence)) for control in controls
    )


def uncovered_users(site, *extra_resources):
    described = [*roles.describe(evidence_with(site).target), *extra_resources]
    return [user for user in sorted(users_in(described)) if not is_covered(site, user)]


def test_the_site_of_these_tests_uses_every_key_of_an_agent(site):
    used = {key for agent in site.agents.values() for key in agent.model_fields_set}
    assert used == model.Agent.model_fields.keys()
    assert NOTIFIER in users_in(roles.describe(evidence_with(site).target))


def test_the_audit_covers_the_user_of_every_service(site):
    assert uncovered_users(site) == [], "Add the service to sendless.audit.services."
    assert observed("RUN-03", evidence_with(site, processes=[]), Outcome.ERROR) == [
        "Could not check: the evidence has nothing on this"
    ]


@pytest.mark.parametrize("invented", [INVENTED_UNIT, resources.User("new", "/")], ids=["unit", "user"])
def test_an_invented_service_is_reported_by_that_test_and_by_verify(site, invented, monkeypatch):
    assert uncovered_users(site, invented) == ["new"]
    monkeypatch.setattr(
        "sendless.audit.evidence.describe", lambda target: [*roles.describe(target), invented]
    )
    assert observed("RUN-03", evidence_with(site, processes=[]), Outcome.ERROR) == [
        "Could not check: the audit has no expectations for the user new"
    ]


@pytest.mark.parametrize(
    ("pid", "unit", "program", "fault"),
    [
        (10, NOTIFIER_UNIT, "/usr/bin/python3.11", None),
        (11, NOTIFIER_UNIT, "/usr/bin/curl", None),
        (10, NOTIFIER_UNIT, "/usr/bin/curl", "is neither the system's Python"),
        (11, "cron.service", "/usr/bin/curl", "outside its unit"),
    ],
)
def test_a_notifier_runs_the_sites_command_only_as_a_child_in_its_unit(site, pid, unit, program, fault):
    process = facts.Process(pid, unit, [NOTIFIER], [NOTIFIER], program, 0, 0, True, True)
    evidence = evidence_with(site, processes=[process], units={NOTIFIER_UNIT: facts.Unit({"MainPID": "10"})})
    assert [fault in text for text in observed("RUN-03", evidence)] == ([True] if fault else [])
    assert observed("RUN-03", evidence, Outcome.ERROR) == []


@pytest.mark.parametrize(
    ("unit", "capabilities", "fails"),
    [
        ("routine@assistant-sweep", 0, False),
        ("routine@assistant-sweep", 1, True),
        ("openclaw@assistant", 0, True),
    ],
)
def test_root_may_record_a_routines_run_but_with_no_capability(site, unit, capabilities, fails):
    process = facts.Process(
        10, f"sendless-{unit}.service", ["root"], ["root"], "python3", 0, capabilities, True, True
    )
    assert bool(observed("RUN-03", evidence_with(site, processes=[process]))) is fails


@pytest.mark.parametrize(
    ("unit", "user", "has_network", "fault"),
    [
        ("sendless-activity@assistant.service", "sendless-assistant-gate", False, None),
        ("sendless-activity@assistant.service", "root", False, "not as sendless-assistant-gate alone"),
        ("sendless-chat-notices@assistant.service", "sendless-assistant-egress", True, None),
        ("sendless-page-helper.service", "root", False, None),
        ("sendless-page-helper.service", "root", True, "has a network"),
        ("cron.service", "sendless-page", False, "outside its unit"),
    ],
)
def test_a_user_that_has_several_units_is_judged_by_the_one_that_it_is_in(
    site, unit, user, has_network, fault
):
    process = facts.Process(10, unit, [user], [], "/usr/bin/python3.11", 0, 0, True, has_network)
    evidence = evidence_with(site, processes=[process], units={unit: facts.Unit({"MainPID": "10"})})
    assert [fault in text for text in observed("RUN-03", evidence)] == ([True] if fault else [])
    assert observed("RUN-03", evidence, Outcome.ERROR) == []


def test_evidence_from_before_the_renderer_is_an_error_and_not_a_pass(site):
    evidence = evidence_with(site, accounts=facts.Accounts({}, {}, [], {}), attempts=[])
    for control in ("REND-01", "REND-02", "REND-03", "REND-04"):
        assert observed(control, evidence, Outcome.ERROR) == [
            "Could not check: the evidence has no renderer section"
        ]


def test_the_collector_puts_each_agents_real_home_in_its_scope(site):
    scope = collector.scope_for(site, HOST, "full").with_homes({"openclaw": "/srv/claw"})
    assert "/srv/claw" in scope.agents[0].owned_paths
    assert "/home/sales" in scope.paths
    assert "/~" not in repr(scope)
