"""The top-level command: help, shell completion and the site schema."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import jsonschema
import pytest
from click.testing import CliRunner

from sendless.cli import cli

REPOSITORY = Path(__file__).parents[2]
SITES = [*REPOSITORY.glob("inventories/*.toml"), *REPOSITORY.glob("tests/samples/**/site*.toml")]


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft202012Validator(json.loads(CliRunner().invoke(cli, ["schema"]).stdout))


@pytest.mark.parametrize("name", cli.list_commands(click.Context(cli)))
def test_every_listed_command_has_help(name):
    shown = CliRunner().invoke(cli, [name, "--help"], prog_name="sendless")
    assert shown.stdout.startswith(f"Usage: sendless {name}"), shown.exception


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_none_of_the_large_libraries():
    imported = imported_by("-m", "sendless", "--help")
    assert imported & {"click", "pydantic", "pyinfra", "requests", "rich"} == {"click"}


def test_a_hosts_snapshot_waits_for_no_import_that_it_does_not_need():
    imported = imported_by("-c", "import sendless.cli.fleet.provision, sendless.workflows.provision")
    slow = {"cryptography", "hvac", "pydantic", "pyinfra", "pytest", "sendless.host.gate.tools.catalog"}
    assert imported & slow == {"pydantic"}


@pytest.mark.parametrize(("typed", "offered"), [("ver", ["verify"]), ("pin --si", ["--site"])])
def test_bash_completes_commands_and_options(typed, offered):
    script = f"""
        eval "$(sendless completion bash)"
        COMP_WORDS=(sendless {typed}) COMP_CWORD={len(typed.split())}
        _sendless_completion sendless; echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(["bash", "-c", script], env={"PATH": path}, capture_output=True, text=True)
    assert done.stdout.split() == offered, done.stderr


@pytest.mark.parametrize("path", SITES, ids=lambda path: path.name)
def test_the_schema_accepts_the_examples_and_not_a_typo(schema, path):
    site = tomllib.loads(path.read_text("utf-8"))
    schema.validate(site)
    next(iter(site["mailboxes"].values()))["lanes"] = ["drafts"]
    assert not schema.is_valid(site)
