"""`sendless check`: validate the site, its builds and Vault without contacting a host."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sendless.audit.network_state import gateway_keys
from sendless.cli.checklist import Checklist, make_checklist
from sendless.cli.common import json_option, limit_option, out, print_json, site_option
from sendless.cli.next_steps import builds_folder, for_site, with_builds_folder
from sendless.errors import SendlessError
from sendless.host.common.operations import kit_profile
from sendless.progress import progress
from sendless.site.layout import agents_on, lanes_on
from sendless.site.load import load_site, select_hosts
from sendless.site.model import Site
from sendless.site.rule_warnings import rule_warnings


@click.command()
@site_option
@limit_option
@json_option
def check(site_file: Path, limit: tuple[str, ...], as_json: bool) -> None:
    """List all that the site, its builds, its OpenClaw settings and Vault still lack. Touches no host."""
    found, site, report = Checklist(), None, dict[str, Any](format=1)
    with found.trying("site"):
        site = load_site(site_file)
    if site is None:
        found.unchecked["everything else"] = "a valid site file"
    else:
        hosts = select_hosts(site, limit)
        found = make_checklist(site, hosts)
        if not found.blockers:
            report |= _describe_site(site, hosts, found)
        agents = (name for host in hosts for name in site.hosts[host].agents)
        report["warnings"] = [_to_json(x) for name in agents for x in rule_warnings(name, site.agents[name])]
    report |= _describe_missing(found, site_file, builds_folder(site_file, site))
    report.setdefault("warnings", [])

    if as_json:
        print_json(report)
    elif not found.blockers:
        _print_site(report)
    if found.blockers or not as_json:
        for line in _checklist_lines(report):
            (progress if found.blockers else out).print(line)
    if found.blockers:
        click.get_current_context().exit(found.blockers[0].error.exit_code)
    if not as_json:
        opening = "None of this stops `apply`." if found.missing else "Nothing is wrong so far."
        out.print(for_site(f"{opening} Next: `sendless plan`.", site_file))


def _to_json(error: SendlessError) -> dict[str, str]:
    return {"place": error.place, "cause": error.cause, "next_step": error.next_step}


def _describe_missing(found: Checklist, site_file: Path, builds: Path) -> dict[str, Any]:
    missing = []
    for each in found.missing:
        step = with_builds_folder(for_site(each.error.next_step, site_file), builds)
        commands = re.findall(r"`((?:sendless|vault) [^`]+)`", step)
        details = {"next_step": step, "commands": commands, "blocks_apply": each.blocks_apply}
        missing.append({"what": each.what, **_to_json(each.error), **details})
    unchecked = [{"what": what, "needs": needs} for what, needs in found.unchecked.items()]
    return {"missing": missing, "unchecked": unchecked}


def _checklist_lines(report: dict[str, Any]) -> list[str]:
    def sentence(item: dict[str, Any]) -> str:
        return f"{item['place']}: {item['cause']} {item['next_step']}".rstrip()

    lines = [f"{number}. {sentence(item)}" for number, item in enumerate(report["missing"], start=1)]
    for needs in dict.fromkeys(each["needs"] for each in report["unchecked"]):
        things = ", ".join(each["what"] for each in report["unchecked"] if each["needs"] == needs)
        lines.append(f"Not checked without {needs}: {things}.")
    return lines + [f"Warning: {sentence(item)}" for item in report["warnings"]]


def _describe_site(site: Site, hosts: Sequence[str], found: Checklist) -> dict[str, Any]:
    return {
        "gog": site.gog.version,
        "builds": [
            {"arch": arch, "kind": kind, "profile": pin.profile or kit_profile(kind), "sha256": pin.sha256}
            for arch, pins in site.gog.builds.items()
            for kind, pin in pins.items()
            if (arch, kind) in found.builds
        ],
        "lanes": {
            lane.name: {"account": lane.account, "status": found.lanes[lane.name]}
            for host in hosts
            for lane in lanes_on(site, host)
        },
        "agents": {
            agent.name: {
                "host": host,
                "user": agent.user,
                "openclaw": agent.settings.tools if agent.settings.openclaw else None,
                "tools": agent.tools,
                "network": "closed" if agent.settings.is_closed else "open",
                "allow_hosts": agent.settings.allow_hosts,
                "egress": agent.egress.url if agent.egress else None,
                "gateway_keys": gateway_keys(agent),
            }
            for host in hosts
            for agent in agents_on(site, host)
        },
    }


def _describe_network(agent: dict[str, Any]) -> str:
    parts = [f"Its network is {agent['network']}."]
    if hosts := agent["allow_hosts"]:
        parts.append(f"Through the proxy {agent['egress']}, it reaches {', '.join(hosts)}.")
    elif (agent["network"], agent["openclaw"]) == ("closed", "general"):
        parts.append("Its web tools and its shell reach no host until `allow_hosts` lists one.")
    if keys := agent["gateway_keys"]:
        parts.append(f"It holds {', '.join(keys)}.")
    return " ".join(parts)


def _print_site(report: dict[str, Any]) -> None:
    out.print(f"Builds of gog {report['gog']}")
    for build in report["builds"]:
        out.print(f"  {build['arch']} {build['kind']}: {build['profile']}, {build['sha256'][:12]}")
    out.print("Lanes")
    for name, lane in report["lanes"].items():
        status = "waiting for authorization" if lane["status"] == "waiting" else "has a token in Vault"
        out.print(f"  {name}: {lane['account']}, {status}")
    out.print("Agents")
    for name, agent in report["agents"].items():
        client = f"OpenClaw, {agent['openclaw']}" if agent["openclaw"] else "any MCP client"
        tools = ", ".join(agent["tools"]) or "no tools"
        out.print(f"  {name}: {agent['user']} on {agent['host']} ({client}): {tools}")
        out.print(f"    {_describe_network(agent)}")
