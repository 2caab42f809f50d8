"""`sendless check`: validate the site, its builds and Vault without contacting a host."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sendless.audit.network_state import gateway_keys
from sendless.cli.common import json_option, limit_option, out, print_json, site_option
from sendless.converge.deploy_inputs import DeployInputs, gather_inputs
from sendless.host.common.operations import kit_profile
from sendless.site.layout import agents_on, lanes_on
from sendless.site.load import load_site, select_hosts


@click.command()
@site_option
@limit_option
@json_option
def check(site_file: Path, limit: tuple[str, ...], as_json: bool) -> None:
    """Check the site, its builds, its OpenClaw settings and Vault. Touches no host."""
    site = load_site(site_file)
    hosts = select_hosts(site, limit)
    report = _build_report(gather_inputs(site, hosts), hosts)
    if as_json:
        print_json(report)
    else:
        _print_report(report)


def _build_report(inputs: DeployInputs, hosts: Sequence[str]) -> dict[str, Any]:
    site = inputs.site
    return {
        "format": 1,
        "gog": site.gog.version,
        "builds": [
            {"arch": arch, "kind": kind, "profile": pin.profile or kit_profile(kind), "sha256": pin.sha256}
            for arch, pins in site.gog.builds.items()
            for kind, pin in pins.items()
            if (arch, kind) in inputs.builds
        ],
        "lanes": {
            lane.name: {
                "account": lane.account,
                "status": "waiting" if inputs.lanes[lane.name].waiting else "authorized",
            }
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


def _print_report(report: dict[str, Any]) -> None:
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
    if any(lane["status"] == "waiting" for lane in report["lanes"].values()):
        out.print("A waiting lane is installed, and does not work until its token is in Vault.")
    out.print("Nothing is wrong so far. Next: `sendless plan`.")
