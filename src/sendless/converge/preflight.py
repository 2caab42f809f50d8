"""Refuse, before anything changes, a host that the kit cannot provision or would damage."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from sendless.errors import SendlessError
from sendless.host.root.apply.facts import Snapshot
from sendless.site import openclaw_pins
from sendless.site.layout import Agent
from sendless.site.model import Arch

SYSTEMS = {"debian 12": "Debian 12", "debian 13": "Debian 13", "ubuntu 24.04": "Ubuntu 24.04"}
FIRST_LOGIN_UID, NOBODY_UID = 1000, 65534  # as Debian and Ubuntu assign them

Objections = Iterator[tuple[str, str]]  # each a cause and a next step


def check(host: str, snapshot: Snapshot, agents: Sequence[Agent]) -> None:
    for cause, next_step in _objections(snapshot, agents):
        raise SendlessError(host, cause, next_step)


def required_programs(agents: Sequence[Agent]) -> list[str]:
    """Those that `check` needs the snapshot to look for."""
    gateways = (agent.settings.openclaw.command for agent in agents if agent.settings.openclaw)
    notifiers = (agent.settings.notify[0] for agent in agents if agent.settings.notify)
    return [openclaw_pins.HOST_NODE, *gateways, *notifiers]


def _objections(snapshot: Snapshot, agents: Sequence[Agent]) -> Objections:
    if snapshot.system not in SYSTEMS:
        yield f"it runs {snapshot.system}.", f"Use one of {', '.join(SYSTEMS.values())}."
    if snapshot.arch not in get_args(Arch):
        yield f"it is {snapshot.arch}.", f"Use {' or '.join(get_args(Arch))}."
    if not snapshot.systemd:
        yield "systemd is not running there.", "Use a host that boots with systemd."
    for agent in agents:
        key = f"agents.{agent.name}"
        for login in agent.approvers:
            if reason := _why_not_an_approver(login, snapshot):
                step = f"Name a person's own login in {key}.approvers; the kit does not create it."
                yield f'"{login}" cannot be an approver: {reason}.', step
        if agent.settings.notify and (program := agent.settings.notify[0]) not in snapshot.programs:
            yield f"it has no program at {program}.", f"Install it there, or correct {key}.notify."
        if agent.user in snapshot.users and (reason := _why_not_an_agent(agent.user, snapshot)):
            step = f"Name a user that is the agent's alone in {key}.user; the kit creates it."
            yield f'the user "{agent.user}" cannot be an agent\'s: {reason}.', step
        yield from _gateway_objections(agent, snapshot)


def _why_not_an_approver(login: str, snapshot: Snapshot) -> str | None:
    if (user := snapshot.users.get(login)) is None:
        return "there is no such user"
    if user.uid < FIRST_LOGIN_UID or user.uid == NOBODY_UID:
        return f"its uid, {user.uid}, is a service's"
    if user.shell.endswith(("/nologin", "/false")):
        return "it has no login shell"
    return _shared_uid(login, snapshot)


def _why_not_an_agent(name: str, snapshot: Snapshot) -> str | None:
    user = snapshot.users[name]
    home = snapshot.nodes.get(user.home)
    if name == snapshot.login:
        return "it is the SSH login, and an agent's user has no shell and no sudo"
    if not 100 <= user.uid < NOBODY_UID:
        return f"its uid, {user.uid}, is one of the system's own"
    if reason := _shared_uid(name, snapshot):
        return reason
    if not re.fullmatch(r"(/[\w.+-]+){2,}", user.home, re.ASCII):
        return f"its home, {user.home!r}, is not a plain path of its own"
    if user.home != f"/home/{name}" and not (home and home.owner == name):
        return f"it does not own its home, {user.home}"
    return None


def _shared_uid(name: str, snapshot: Snapshot) -> str | None:
    uid = snapshot.users[name].uid
    others = [other for other, user in snapshot.users.items() if user.uid == uid and other != name]
    return f'it shares its uid with "{others[0]}"' if others else None


def _gateway_objections(agent: Agent, snapshot: Snapshot) -> Objections:
    """A gateway that could not start, or whose program the agent could change."""
    if not (openclaw := agent.settings.openclaw):
        return
    key, user, node = f"agents.{agent.name}.openclaw", snapshot.users.get(agent.user), openclaw_pins.HOST_NODE
    leave_out = f"leave out {key}.command, and the kit installs OpenClaw itself."
    if openclaw.command == openclaw_pins.COMMAND:
        if not openclaw_pins.PINS[snapshot.arch].node and node not in snapshot.programs:
            cause = f"the kit has no Node for {snapshot.arch}, and there is none at {node}."
            yield cause, "Install Node 24.16 or a later 24 there."
    elif user and openclaw.command.startswith(f"{user.home}/"):
        cause = f"{openclaw.command} is in the agent's home, so the agent could change it."
        yield cause, f"Name a copy that root owns, or {leave_out}"
    elif openclaw.command not in snapshot.programs:
        step = f"Install OpenClaw there, correct the path, or {leave_out}"
        yield f"it has no program at {openclaw.command}.", step
    if holder := _other_port_holder(agent, snapshot):
        cause = f"a program of {holder} listens on port {openclaw.port}, under no unit that the kit may stop."
        yield cause, f"Stop it, or set {key}.port."


def _other_port_holder(agent: Agent, snapshot: Snapshot) -> str | None:
    """Whose program holds the gateway's port, and would answer in the gateway's place."""
    existing = snapshot.existing_openclaw[agent.user]
    if existing.port_holder is None:
        return None
    holder = next((name for name, user in snapshot.users.items() if user.uid == existing.port_holder), None)
    if holder == agent.user and (existing.user_units or existing.system_units):
        return None
    # One of the kit's gateways, perhaps under a name, user or port that the site has since changed.
    if any(unit.active for name, unit in snapshot.units.items() if name.startswith("sendless-openclaw@")):
        return None
    return f'the user "{holder or existing.port_holder}"'
