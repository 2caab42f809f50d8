"""The whole plan for a host, with no host, Vault or network."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest

from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.resources import File
from sendless.credentials.remote_agent import ListenerSecrets
from sendless.credentials.vault.entries import LaneSecret
from sendless.deploys.provision import plan
from sendless.host.common.remote_call import from_json, to_json
from sendless.host.root.apply.facts import NodeFacts, UnitFacts
from sendless.host.root.apply.runner import EncodedStep
from sendless.roles import describe
from sendless.site import layout
from tests.converge.snapshots import snapshot
from tests.roles.targets import target_with_every_service

SECRET = "canary-secret"


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    target = target_with_every_service(tmp_path_factory.mktemp("site"))
    inputs = DeployInputs(
        target.site,
        builds={("x86_64", kind): Path(f"/nonexistent/{kind}") for kind in target.builds},
        lanes={lane.name: LaneSecret("id", SECRET, SECRET) for lane in target.lanes},
        agent_secrets={"assistant": {"MODEL_KEY": "placeholder", "OTHER_KEY": SECRET}},
        egress_keys={"assistant": {"MODEL_KEY": SECRET}},
        listeners={"sales": ListenerSecrets("hash", SECRET)},
        wheels={Path("/nonexistent/a.whl"): "0" * 64},
    )
    return target, snapshot(confinement_gaps={"openclaw": ["close a gap"], "sales": []}), inputs


@pytest.fixture(scope="module")
def changes(arguments):
    return [change for stage in plan(*arguments) for change in stage.changes]


def test_the_same_arguments_give_the_same_plan(arguments):
    assert plan(*arguments) == plan(*arguments)


def test_builds_are_probed_and_the_firewall_is_up_before_any_credential_arrives(changes):
    first = next(n for n, change in enumerate(changes) if SECRET.encode() in _bytes(change))
    before = [change.summary for change in changes[:first]]
    assert "start sendless-firewall.service" in before
    assert not [change for change in changes[first:] if type(change.step).__name__ == "InstallGogBuild"]


def test_a_self_check_of_another_site_is_stopped_before_the_firewall_changes_and_started_after(arguments):
    target, _, inputs = arguments
    [config] = [x for x in describe(target) if isinstance(x, File) and x.path == layout.SELF_CHECK_CONFIG]
    timer = config.restarts[0]

    def summaries(content):
        node = NodeFacts("file", "root", "root", 0o600, sha256=hashlib.sha256(content.encode()).hexdigest())
        found = replace(arguments[1], nodes={config.path: node}, units={timer: UnitFacts(True, True, 1)})
        listed = (change.summary for stage in plan(target, found, inputs) for change in stage.changes)
        return [
            summary for summary in listed if summary.endswith((f" {timer}", " sendless-firewall.service"))
        ]

    assert summaries("{}") == [f"stop {timer}", "start sendless-firewall.service", f"restart {timer}"]
    assert f"stop {timer}" not in summaries(config.content)


def test_each_change_that_carries_a_secret_waits_for_the_search_for_routes_to_root(changes):
    assert {change.secret for change in changes if SECRET.encode() in _bytes(change)} == {True}


def test_each_path_is_created_once_and_after_its_folder(changes):
    created = [
        change.summary.removeprefix("create ") for change in changes if change.summary.startswith("create /")
    ]
    assert len(created) == len(set(created))
    for number, path in enumerate(created):
        folder = str(Path(path).parent)
        assert "sendless" not in folder or folder in created[:number], path


def test_each_step_arrives_as_it_was_sent_and_holds_no_secret(changes):
    for change in changes:
        text = to_json(EncodedStep.of(change.step))
        assert SECRET not in text + repr(change)
        assert from_json(EncodedStep, json.loads(text)).decode() == change.step


def test_what_is_in_force_is_recorded_last(changes):
    assert (type(changes[-1].step).__name__, changes[-1].quiet) == ("LogApply", True)


def _bytes(change):
    return change.content if isinstance(change.content, bytes) else b""
