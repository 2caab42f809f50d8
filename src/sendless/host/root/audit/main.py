"""Gather the evidence, section by section, and print it as one line of JSON."""

import json
import os
import platform
import pwd
import re
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from sendless.host.common import pause
from sendless.host.root.audit import accounts, reach, running
from sendless.host.root.audit.brief import Brief, home_of
from sendless.host.root.audit.facts import FORMAT, Collected, Machine, Unit
from sendless.host.root.audit.impersonation import explain
from sendless.host.root.audit.system import Unchecked, text


def main(argument: dict[str, Any]) -> Any:
    """`argument` holds a brief for each host. With several, the command line or the host's name chooses."""
    briefs = argument["briefs"]
    name = next(iter(sys.argv[1:] or (briefs if len(briefs) == 1 else [platform.node().split(".")[0]])))
    if name not in briefs:
        sys.exit(f"Say which host this is: sudo python3 -I {sys.argv[0]} {'|'.join(briefs)}")
    if os.geteuid() != 0:
        sys.exit(f"This has to run as root: sudo python3 -I {sys.argv[0]}")
    homes = {
        entry.pw_name: os.path.realpath(entry.pw_dir)
        for entry in pwd.getpwall()
        if entry.pw_name in (agent["user"] for agent in briefs[name]["agents"])
    }
    evidence = collect(Brief.load(at_home(briefs[name], homes)), homes, argument["version"])
    # A file name need not be UTF-8.
    return json.loads(json.dumps(asdict(evidence), ensure_ascii=False).encode(errors="replace"))


def at_home(brief: dict[str, Any], homes: dict[str, str]) -> Any:
    document = json.dumps(brief)
    for user in sorted((agent["user"] for agent in brief["agents"]), key=len, reverse=True):
        document = document.replace(home_of(user), json.dumps(homes.get(user, f"/home/{user}"))[1:-1])
    return json.loads(document)


def collect(brief: Brief, homes: dict[str, str], version: str) -> Collected:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    evidence = Collected(FORMAT, version, brief.host, brief.digest, brief.depth, now, machine(brief, homes))

    def units() -> dict[str, Unit]:
        if evidence.units is None:
            raise Unchecked(evidence.errors["units"])
        return evidence.units

    sections: dict[str, Callable[[], object]] = {"accounts": lambda: accounts.collect(brief)}
    if brief.depth != "quick":
        # Each run compiles what it imports, and every apply ends with a quick one.
        from sendless.host.root.audit import activity, attempts, builds, firewall, listeners, live, nodes

        sections |= {
            "nodes": lambda: nodes.collect(brief),
            "vendor": lambda: nodes.vendor(brief),
            "units": lambda: running.units(brief),
            # Before any try, which has processes of its own and may wake a service.
            "processes": lambda: running.processes(brief),
            "gateways": lambda: running.gateways(brief, units()),
            "attempts": lambda: attempts.collect(brief, units()),
            "firewall": lambda: firewall.collect(brief, units()),
            "builds": lambda: builds.collect(brief),
            "logs": lambda: activity.collect(brief),
            "listeners": lambda: listeners.collect(brief),
            "openclaw": lambda: nodes.openclaw(brief),
        }
    sections["reach"] = lambda: reach.collect(brief)
    if brief.depth == "live":
        sections["live"] = lambda: live.collect(brief, units())
    for name, gather in sections.items():
        try:
            setattr(evidence, name, gather())
        except Exception as error:
            evidence.errors[name] = explain(error)
    return evidence


def machine(brief: Brief, homes: dict[str, str]) -> Machine:
    installed = re.search(r'"version":\s*"([\w.+-]{1,40})"', text(brief.manifest))
    return Machine(
        hostname=platform.node(),
        system=platform.freedesktop_os_release().get("PRETTY_NAME", "Linux"),
        arch=platform.machine(),
        python=".".join(platform.python_version_tuple()[:2]),
        homes=homes,
        kit_version=installed[1] if installed else None,
        paused=[agent.name for agent in brief.agents if pause.is_paused(agent.name)],
    )
