"""Decide what taking over from an earlier OpenClaw means on a host. Touches no host."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sendless.converge.change import Change
from sendless.errors import SendlessError
from sendless.host.root.apply.existing_openclaw import Earlier
from sendless.site import layout, openclaw_pins
from sendless.site.layout import Agent

if TYPE_CHECKING:
    from sendless.converge.snapshot import Snapshot


def programs(agents: Sequence[Agent]) -> list[str]:
    """Those that `preflight` needs the snapshot to look for."""
    commands = (agent.settings.openclaw.command for agent in agents if agent.settings.openclaw)
    return [openclaw_pins.HOST_NODE, *commands]


def ports(agents: Sequence[Agent]) -> dict[str, int]:
    """Each gateway's, by its user."""
    return {agent.user: agent.settings.openclaw.port for agent in agents if agent.settings.openclaw}


def preflight(host: str, found: "Snapshot", agents: Sequence[Agent]) -> None:
    """Refuse a gateway that could not start, or whose program the agent could change."""
    for agent in agents:
        if not (openclaw := agent.settings.openclaw):
            continue
        key, user = f"agents.{agent.name}.openclaw", found.users.get(agent.user)
        leave_out = f"leave out {key}.command, and the kit installs OpenClaw itself."
        if openclaw.command == openclaw_pins.COMMAND:
            if not openclaw_pins.PINS[found.arch].node and openclaw_pins.HOST_NODE not in found.programs:
                cause = (
                    f"the kit has no Node for {found.arch}, and there is none at {openclaw_pins.HOST_NODE}."
                )
                raise SendlessError(host, cause, "Install Node 24.16 or a later 24 there.")
        elif user and openclaw.command.startswith(f"{user.home}/"):
            cause = f"{openclaw.command} is in the agent's home, so the agent could change it."
            raise SendlessError(host, cause, f"Name a copy that root owns, or {leave_out}")
        elif openclaw.command not in found.programs:
            step = f"Install OpenClaw there, correct the path, or {leave_out}"
            raise SendlessError(host, f"it has no program at {openclaw.command}.", step)
        if holder := _rival(agent, found):
            cause = (
                f"a program of {holder} listens on port {openclaw.port}, under no unit that the kit may stop."
            )
            raise SendlessError(host, cause, f"Stop it, or set {key}.port.")


def _rival(agent: Agent, found: "Snapshot") -> str | None:
    """Whose program holds the gateway's port, and would answer in the gateway's place."""
    earlier = found.earlier[agent.user]
    if earlier.listener is None:
        return None
    holder = next((name for name, user in found.users.items() if user.uid == earlier.listener), None)
    if holder == agent.user and (earlier.user_units or earlier.system_units):
        return None
    # One of the kit's gateways, perhaps under a name, user or port that the site has since changed.
    if any(unit.active for name, unit in found.units.items() if name.startswith("sendless-openclaw@")):
        return None
    return f'the user "{holder or earlier.listener}"'


def changes(found: "Snapshot") -> Iterator[Change]:
    for user, earlier in found.earlier.items():
        if earlier.sudoers:
            summary = f"set aside {earlier.sudoers}, which gives {user} sudo"
            yield Change(summary, {"do": "take_sudo", "path": earlier.sudoers})
        for unit in earlier.system_units:
            yield Change(f"stop and disable {unit}", {"do": "take_unit", "name": unit})
        if earlier.user_units:
            summary = f"stop {', '.join(earlier.user_units)} and all other user units of {user}"
            yield Change(summary, {"do": "take_manager", "uid": found.users[user].uid})


def notes(target: layout.Target, found: "Snapshot") -> Iterator[str]:
    """What a person should know that is not a change. A keyring is mentioned until it is gone."""
    for agent in target.agents:
        earlier, state = found.earlier.get(agent.user, Earlier()), f"{target.home(agent)}/.openclaw"
        if units := ", ".join([*earlier.user_units, *earlier.system_units]):
            yield (
                f"Taking over from {units}: {agent.openclaw_service} runs in its place, with the sessions, "
                f"memory and workspace in {state}. {state}/openclaw.json stays as it is and is no longer "
                f"read, so copy what you need of it into the agent's settings file. {agent.user} loses its "
                "login shell, sudo, other groups and user units."
            )
        for path, accounts in earlier.keyrings.items():
            whose = f" for {', '.join(accounts)}" if accounts else ""
            yield (
                f"A credential to revoke: {path} is a gog keyring{whose}, with which the agent may still "
                "send. Remove that app's access in the Google account, then delete the folder. If the kit's "
                "client is in the same Google project, `sendless authorize` must follow."
            )
