"""The record of what is in force on a host: when an apply writes one, and how it is stored."""

import os
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from sendless import __version__, roles
from sendless.converge import apply_record
from sendless.converge.deploy_inputs import DeployInputs
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import rotation_log
from sendless.site import openclaw_pins
from sendless.site.layout import Target
from tests.converge.snapshots import snapshot
from tests.roles.targets import PLATFORM
from tests.site.sample import DIGEST, site

SAMPLE = Path(__file__).parents[1] / "samples/applies-1.jsonl"
PRINT_DIGEST = """
import pathlib, sys
from tests.converge.test_apply_record import steps_for
from tests.roles.targets import target_with_every_service
print(steps_for(target_with_every_service(pathlib.Path(sys.argv[1])))[0].in_force["digest"])
"""


def steps_for(target, recorded="", **inputs):
    inputs = DeployInputs(target.site, **inputs)
    changes = [
        *apply_record.changes(target, roles.describe(target), snapshot(applied_digest=recorded), inputs)
    ]
    assert all(change.quiet for change in changes)
    return [change.step for change in changes]


@pytest.fixture
def target(tmp_path):
    (tmp_path / "assistant.json5").write_text("{}")
    return lambda *edits: Target(site(*edits, folder=tmp_path), "mail1", PLATFORM)


def test_a_record_names_the_site_the_kit_and_each_build(target):
    [step] = steps_for(target('command = "/usr/bin/openclaw", ', ""), site_sha256="abc", operator="a@b")
    assert (step.operator, step.in_force["site_sha256"], step.in_force["kit_version"]) == (
        "a@b",
        "abc",
        __version__,
    )
    assert step.in_force["builds"] == [
        {"kind": kind, "version": "0.37.0", "sha256": DIGEST} for kind in ("enrol", "read", "draft")
    ]
    assert [each["version"] for each in step.in_force["openclaw"]] == [openclaw_pins.VERSION]


@pytest.mark.parametrize(
    ("edit", "inputs", "recorded"),
    [
        ((), {"site_sha256": "after a new comment", "operator": "someone@else"}, False),
        (("mail1.example.com", "192.0.2.1"), {}, False),
        ((', "draft"]\n\n[hosts', "]\n\n[hosts"), {}, True),
        ((DIGEST, "cd" * 32), {}, True),
        ((), {"wheels": {Path("a.whl"): "0" * 64}}, True),
    ],
)
def test_a_record_is_written_only_if_what_the_host_gets_has_changed(target, edit, inputs, recorded):
    [first] = steps_for(target())
    assert len(steps_for(target(*edit), first.in_force["digest"], **inputs)) == recorded


@pytest.mark.full_only
def test_each_process_and_each_copy_of_the_site_gives_the_same_digest(tmp_path_factory):
    def digest(seed):
        command = [sys.executable, "-c", PRINT_DIGEST, tmp_path_factory.mktemp("site")]
        return subprocess.check_output(
            command, cwd=SAMPLE.parents[2], env=os.environ | {"PYTHONHASHSEED": seed}
        )

    assert len(set(map(digest, "1234"))) == 1


def test_records_are_roots_alone_and_follow_a_torn_line(target, tmp_path, monkeypatch):
    path = tmp_path / "log/applies.jsonl"
    monkeypatch.setattr(rotation_log, "FOLDER", path.parent)
    monkeypatch.setattr(rotation_log, "APPLIES", path)
    monkeypatch.setenv("SUDO_USER", "ops")
    [step] = steps_for(target())
    assert rotation_log.applied_digest(path) == ""
    step.run()
    path.write_bytes(path.read_bytes() + b'{"format": 1, "dig')
    assert rotation_log.applied_digest(path) == step.in_force["digest"]
    replace(step, in_force=step.in_force | {"digest": "next"}).run()
    assert (rotation_log.applied_digest(path), stat.S_IMODE(path.stat().st_mode)) == ("next", 0o600)
    assert rotation_log.read(path)[0].keys() >= rotation_log.read(SAMPLE)[0].keys()


def test_the_first_format_is_read_and_a_newer_one_is_refused(tmp_path):
    assert rotation_log.applied_digest(SAMPLE) == rotation_log.read(SAMPLE)[1]["digest"]
    (tmp_path / "newer").write_text(SAMPLE.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(Problem, match="format"):
        rotation_log.applied_digest(tmp_path / "newer")
