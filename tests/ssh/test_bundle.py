"""A bundled script, run as a host runs it: with the standard library and nothing else."""

import ast
import json
import subprocess
import sys

import pytest

from sendless.host.common.remote_call import PROBLEM_STATUS
from sendless.host.root.apply.gate_command import GateCommand, run_gate_command
from sendless.host.root.apply.runner import EncodedStep, StepsRequest, run_steps
from sendless.ssh import bundle

FILES = "sendless.host.root.apply.files"


def run(function, request):
    script = bundle.script(function, request, [FILES])
    return subprocess.run([sys.executable, "-IS", "-"], input=script, capture_output=True, text=True)


def test_a_typed_request_gets_its_reply_as_json():
    done = run(run_gate_command, GateCommand("no such user", ("true",)))
    assert json.loads(done.stdout)["problem"].startswith("the agent's gate is not installed")


@pytest.mark.parametrize("name", ["Reboot", "it's '''\\\" ünknown {{ 1 }}"])
def test_an_unknown_step_is_an_error_and_no_step_runs(tmp_path, name):
    steps = [EncodedStep("Remove", {"path": str(tmp_path)}, FILES), EncodedStep(name, {}, FILES)]
    done = run(run_steps, StepsRequest(steps, "new", "old"))
    assert (done.returncode, done.stdout) == (PROBLEM_STATUS, "")
    assert done.stderr.startswith(f"{name} is not a step")
    assert tmp_path.exists()


@pytest.mark.parametrize("fields", [{}, {"path": "/nonexistent", "force": True}])
def test_a_step_with_a_missing_or_unknown_field_is_an_error(fields):
    with pytest.raises((TypeError, KeyError)):
        EncodedStep("Remove", fields, FILES).decode()


def test_a_module_that_does_not_exist_is_an_error():
    with pytest.raises(FileNotFoundError):
        bundle.import_closure("sendless.host.gate.missing")


def test_the_imports_found_by_pattern_are_those_that_python_parses():
    def parsed(source):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sendless"):
                is_module = (bundle.ROOT / f"{node.module.replace('.', '/')}.py").exists()
                yield from [node.module] if is_module else (f"{node.module}.{x.name}" for x in node.names)

    for path in (bundle.ROOT / "sendless/host").rglob("*.py"):
        assert set(bundle._imports(path.read_text())) == set(parsed(path.read_text())), path
