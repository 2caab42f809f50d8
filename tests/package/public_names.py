"""Lists the kit's public names, in the form in which samples/public-names-1.json has the first release's."""

import json
import re
from pathlib import Path

import click
from click.testing import CliRunner

from sendless.cli import cli

RELEASED = json.loads((Path(__file__).parents[1] / "samples/public-names-1.json").read_text())


def missing(kind, names):
    """The released names of this kind that are not among `names`."""
    assert RELEASED[kind]
    return sorted(set(RELEASED[kind]) - set(names))


def command_names(command=cli, path="sendless"):
    """Each command, with its flags, the choices of its parameters, and its environment variables."""
    yield path
    context = click.Context(command, **command.context_settings)
    for parameter in command.get_params(context):
        flags = [*parameter.opts, *parameter.secondary_opts] if isinstance(parameter, click.Option) else []
        yield from (f"{path} {flag}" for flag in flags)
        for choice in getattr(parameter.type, "choices", ()):
            yield f"{path} {max(flags, key=len)}={choice}" if flags else f"{path} {choice}"
        if parameter.envvar:
            yield f"{path} ${parameter.envvar}"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from command_names(command.get_command(context, name), f"{path} {name}")


def schema_keys(schema, path="", node=None):
    """Each key and enumerated value of a JSON Schema, by its path, which no class name is a part of."""
    node = schema if node is None else node
    if "$ref" in node:
        yield from schema_keys(schema, path, schema["$defs"][node["$ref"].rpartition("/")[2]])
    yield from (f"{path}={value}" for value in node.get("enum", ()))
    if "const" in node:
        yield f"{path}={node['const']}"
    for key, child in node.get("properties", {}).items():
        yield f"{path}.{key}".lstrip(".")
        yield from schema_keys(schema, f"{path}.{key}".lstrip("."), child)
    if "propertyNames" in node:
        yield from schema_keys(schema, path, node["propertyNames"])
    for child in (node.get("additionalProperties"), *node.get("patternProperties", {}).values()):
        if isinstance(child, dict):
            yield from schema_keys(schema, f"{path}.*", child)
    for child in filter(None, (node.get("items"), *node.get("anyOf", ()), *node.get("oneOf", ()))):
        yield from schema_keys(schema, path, child)


def site_keys():
    return schema_keys(_json_output("schema"))


def control_ids():
    return [control["id"] for control in _json_output("controls", "--json")["controls"]]


def tool_names(tools):
    """Each tool in an MCP `tools/list` result, with its arguments."""
    for tool in tools:
        yield tool["name"]
        yield from schema_keys(tool["inputSchema"], tool["name"])


def metric_names(text):
    """Each sample in Prometheus text, as its metric's name and its labels' names."""
    for name, labels in re.findall(r"^(\w+)(?:\{(.*)\})? ", text, re.MULTILINE):
        yield " ".join([name, *sorted(re.findall(r'(\w+)="', labels))])


def _json_output(*args):
    return json.loads(CliRunner().invoke(cli, args, catch_exceptions=False).stdout)
