import json

import pytest

from sendless.host.common import probe
from sendless.host.common.executable import ProcessResult
from sendless.host.common.lane_config import Build
from sendless.host.common.operations import BUILD_KINDS, allow_list_flag, allowed_commands, gog_flags
from tests.host.lane.running import pinned_build


def faults_of(kind="draft", pin=None, *, extra=(), missing=(), answer=None, **changes):
    """The faults of a valid build, after the given changes to its observations."""
    build = Build(kind, "/gog", "0" * 64, changes.pop("pinned_version", "0.37.0"), pin or f"sendless-{kind}")
    refusal = 'command "{}" is not included in baked safety profile "' + build.profile + '"'
    refusals = {
        name: {"code": 2, "stderr": refusal.format(name.replace(".", " "))} for name in probe.REFUSALS
    }
    if answer:
        refusals["gmail.send"] = dict(zip(("code", "stderr"), answer, strict=True))
    commands = sorted({*allowed_commands(kind), *extra} - set(missing))
    observed = {
        "version": "v0.37.0-safe",
        "profile": build.profile,
        "commands": commands,
        "refusals": refusals,
    }
    return probe.faults(build, {**observed, **changes})


SETTINGS = [command for command in allowed_commands("read") if ".settings." in command]
BLOCKED = 'command "gmail send" is blocked by baked safety profile "sendless-draft"'


@pytest.mark.parametrize(
    "build",
    [
        *({"kind": kind} for kind in BUILD_KINDS),
        {"answer": (2, BLOCKED)},
        {"pin": "agent-safe", "extra": ["drive.ls", "gmail.archive", "auth.status"]},
        {"kind": "read", "pin": "readonly", "missing": SETTINGS},
        {"kind": "send", "pin": "stock", "version": "v0.37.0", "extra": ["gmail.send"], "answer": (0, "")},
    ],
)
def test_a_valid_build_has_no_faults(build):
    assert faults_of(**build) == []


@pytest.mark.parametrize(
    ("build", "aspect", "expected"),
    [
        ({"version": "v0.36.0-safe"}, "version", "0.37.0 is pinned"),
        ({"version": "dev-safe"}, "version", "release tag"),
        ({"version": "v0.37.0-dirty-safe"}, "version", "release tag"),
        ({"version": "v0.34.0-safe", "pinned_version": "0.34.0"}, "version", "oldest accepted is 0.34.1"),
        ({"version": None}, "version", "did not report"),
        ({"profile": "stock"}, "profile", "stock build"),
        ({"pin": "stock"}, "profile", "stock build"),
        ({"profile": "sendless-send"}, "profile", '"sendless-draft" is pinned'),
        ({"profile": "x\n\x1b[2J"}, "profile", r'"x\n\u001b[2J"'),
        ({"pin": "home-made"}, "profile", "not accepted"),
        ({"kind": "read", "pin": "agent-safe", "missing": SETTINGS}, "profile", "not accepted"),
        ({"extra": ["gmail.drafts.delete"]}, "commands", '"gmail drafts delete"'),
        ({"extra": ["drive.ls"]}, "commands", "must not have"),
        ({"missing": ["gmail.drafts.update"]}, "commands", "lacks"),
        ({"commands": None}, "commands", "did not report"),
        *(
            ({"pin": "agent-safe", "extra": [command]}, "commands", "must not have")
            for command in (
                "gmail.filters.create",
                "gmail.messages.resend",
                "auth.tokens.export",
                "mcp",
                "login",
            )
        ),
        (
            {"kind": "read", "pin": "readonly", "extra": ["gmail.archive"], "missing": SETTINGS},
            "commands",
            "must not have",
        ),
        ({"kind": "send", "extra": ["gmail.send"]}, "commands", "must not have"),
        ({"answer": (0, "")}, "refusals", "accepts `gmail send`"),
        ({"answer": (2, "unexpected argument send")}, "refusals", "not with the refusal"),
        ({"answer": (2, "Gmail sending is blocked by --gmail-no-send")}, "refusals", "not with the refusal"),
        ({"answer": (2, BLOCKED.replace("sendless-draft", "other"))}, "refusals", "not with the refusal"),
        ({"answer": (1, BLOCKED)}, "refusals", "exit 1"),
        ({"refusals": {}}, "refusals", "not tried"),
    ],
)
def test_each_fault_is_named_under_its_aspect(build, aspect, expected):
    found = faults_of(**build)
    assert {fault.aspect for fault in found} == {aspect}
    assert expected in found[0].message


@pytest.mark.parametrize(
    "outcome",
    [
        ProcessResult(0, b"hello", ""),
        ProcessResult(0, b"[]", ""),
        ProcessResult(126, b"", "no"),
        ProcessResult(-9, b"", "", True),
    ],
)
def test_a_program_that_is_not_gog_fails_in_every_aspect(outcome):
    observed = json.loads(json.dumps(probe.observe("read", lambda _: outcome)))
    found = probe.faults(Build("read", "/gog", "", "0.37.0", "sendless-read"), observed)
    assert {fault.aspect for fault in found} == {"version", "profile", "commands", "refusals"}


def test_no_probe_has_a_blank_argument():
    words = [word for table in (probe.REFUSALS, probe.OTHER_JOBS) for each in table.values() for word in each]
    assert [word for word in words if not word.strip() or word.endswith("=")] == []


def test_a_refusal_is_read_from_a_json_error():
    def run(arguments):
        return ProcessResult(2, json.dumps({"error": {"code": 2, "message": BLOCKED}}).encode(), "warning")

    assert probe.observe("draft", run)["refusals"]["gmail.send"] == {"code": 2, "stderr": BLOCKED}


@pytest.mark.parametrize("build", ["v0.37.0-safe (45b5d766 2026-08-14)", "gog 0.37.0", None])
def test_the_version_command_is_run_only_if_the_schema_names_no_release(build):
    runs = []

    def run(arguments):
        runs.append(arguments[0])
        return ProcessResult(0, json.dumps({"build": build, "version": "v0.37.0-safe"}).encode(), "")

    assert probe.describe(run)["version"] == "v0.37.0-safe"
    assert runs == (["schema"] if build and build.startswith("v") else ["schema", "version"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (gog_flags("draft"), []),
        (["--json"], ["`auth tokens import`", "accepts `gmail messages modify`", "no allow list"]),
        (["--enable-commands=gmail"], ["accepts `gmail messages modify`", "not a draft lane's"]),
        ([f"{allow_list_flag('draft')},gmail.thread.modify"], ["not a draft lane's"]),
    ],
    ids=["its own", "none", "a prefix", "one more"],
)
def test_only_a_lanes_own_allow_list_passes(gog_builds, flags, expected):
    commands = allowed_commands("mail")
    with probe.open_build(pinned_build("mail", gog_builds["mail"], gog_builds.version)) as run:
        observed = probe.observe_narrowing("draft", flags, commands, run)
    for fault, words in zip(probe.narrowing_faults("draft", commands, observed), expected, strict=True):
        assert words in fault


@pytest.mark.slow
@pytest.mark.parametrize("kind", BUILD_KINDS)
def test_each_of_the_kits_builds_passes(gog_builds, kind):
    build = pinned_build(kind, gog_builds[kind], gog_builds.version)
    with probe.open_build(build) as run:
        assert probe.faults(build, probe.observe(kind, run)) == []


@pytest.mark.slow
def test_a_stock_build_fails_every_refusal_without_a_network_request(gog_builds, google, monkeypatch):
    real_run = probe.Executable.run

    def run_against_stand_in(self, arguments, *, environment, **options):
        return real_run(self, arguments, environment={**environment, **google.env}, **options)

    monkeypatch.setattr(probe.Executable, "run", run_against_stand_in)
    build = pinned_build("draft", gog_builds["stock"], gog_builds.version)
    with probe.open_build(build) as run:
        observed = probe.observe("draft", run)
    aspects = [fault.aspect for fault in probe.faults(build, observed)]
    assert aspects == ["profile", "commands", *["refusals"] * len(probe.REFUSALS)]
    assert observed["refusals"]["gmail.send"]["code"] == 0
    assert not any("https://" in answer["stderr"] for answer in observed["refusals"].values())
    assert google.requests() == []
