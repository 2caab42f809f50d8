"""What is running, and not only what is on disk."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from sendless.audit.claim import Claim, told
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.converge import resources
from sendless.host.root.audit.facts import ALLOWED, Process
from sendless.site import layout

MOST_EXPOSED = 2.0
CLOCK_SLACK = 1.0  # a process's start is known in clock ticks since boot
PYTHON = re.compile(r"/usr/bin/python3\.\d+")


def owners(evidence: Evidence) -> dict[str, str]:
    """The user of each service."""
    return {
        **{agent.openclaw_service: agent.user for agent in evidence.agents if agent.settings.openclaw},
        **{agent.schedule_service: agent.user for agent in evidence.agents if agent.settings.schedule},
        **{agent.notify_service: agent.notify_user for agent in evidence.agents if agent.settings.notify},
        **{agent.gate_service: agent.gate_user for agent in evidence.agents},
        **{lane.service: lane.user for lane in evidence.lanes},
    }


def unit_names(evidence: Evidence) -> list[str]:
    return sorted({*owners(evidence), *(unit.name for unit in evidence.wanted(resources.Unit))})


@control(
    "RUN-01",
    "systemd has loaded the kit's units and nothing over them",
    Severity.HIGH,
    expected="Each unit comes from the kit's own file, with no drop-in and no reload pending.",
    fix="Run `sendless apply`. Remove by hand any drop-in that applies to other units too.",
)
def test_units_are_loaded_from_the_kits_files_alone(evidence: Evidence, claim: Claim) -> None:
    """A drop-in anywhere on systemd's search path can change a unit's user, command or sandbox."""
    names = unit_names(evidence)
    for name in names:
        unit, faults = evidence.units[name].properties, []
        if (unit["LoadState"], unit["FragmentPath"]) != ("loaded", f"{layout.UNITS}/{name}"):
            faults.append(f"{name} is {unit['LoadState']}, from {unit['FragmentPath'] or 'no file'}")
        if unit["DropInPaths"]:
            faults.append(f"{name} has the drop-ins {unit['DropInPaths']}")
        if unit["NeedDaemonReload"] != "no":
            faults.append(f"{name} is not loaded as it now is on disk")
        claim.none(faults, f"{name} is loaded from {layout.UNITS} alone")
    for name, other in evidence.units.items():
        if name.startswith("sendless-") and name not in names and other.properties["ActiveState"] == "active":
            claim.that(False, f"{name} is active, and is not in the site")


@control(
    "RUN-02",
    "The kit's units are running and come back after a reboot",
    Severity.HIGH,
    expected=(
        "The firewall, sockets, lanes, gates and gateways are enabled and "
        "active, unless their agent is paused."
    ),
)
def test_units_are_enabled_and_active(evidence: Evidence, claim: Claim) -> None:
    """A firewall that is not enabled is gone after the next boot."""
    for wanted in evidence.wanted(resources.Unit):
        unit = evidence.units[wanted.name].properties
        state = (unit["UnitFileState"], unit["ActiveState"])
        seen = f"{wanted.name} is {' and '.join(filter(None, state))}"
        if wanted.name not in evidence.paused_units:
            claim.that(state == ("enabled", "active"), seen)
        elif state == ("enabled", "inactive"):
            claim.warn(f"{seen}, because its agent is paused")
        else:
            claim.that(False, f"{seen}, although its agent is paused")


def process_faults(evidence: Evidence, process: Process) -> Iterator[str]:
    groups = {user.name: {user.name, *user.groups} for user in evidence.wanted(resources.User)}
    owner = owners(evidence).get(process.unit or "")
    user = owner or next((name for name in process.users if name in groups), None)
    if user is None:
        return  # the firewall's holder, which is root's
    program = process.program.removesuffix(" (deleted)")
    if process.users != [user]:
        yield f"runs as {', '.join(process.users)}, not as {user} alone"
    if extra := set(process.groups) - groups[user]:
        yield f"has the groups {', '.join(sorted(extra))}"
    if process.capabilities:
        yield f"has the capabilities {process.capabilities:#x}"
    if owner and not process.no_new_privileges:
        yield "may gain privileges"
    if user in evidence.service_users:
        builds = {build.path for build in evidence.target.builds.values()}
        if not owner:
            yield f"runs as {user} outside its unit"
        elif not PYTHON.fullmatch(program) and program not in builds:
            yield "is neither the system's Python nor a pinned build"
        if process.host_network and user in (agent.gate_user for agent in evidence.agents):
            yield "is a gate, and has a network"
    elif not owner and user in owners(evidence).values() and PurePosixPath(program).name in ("node", "bun"):
        yield "may be a second OpenClaw, outside the unit and its policy"


@control(
    "RUN-03",
    "Each process has the user, groups and program that it should",
    Severity.CRITICAL,
    expected=(
        "Lanes and gates run only in their units, and no process of the kit's users has more than they do."
    ),
    fix="End the process, or run `sendless apply` and then `systemctl restart` its unit.",
)
def test_processes_are_what_their_units_say(evidence: Evidence, claim: Claim) -> None:
    """A process keeps the identity that it started with, whatever the files on disk say now."""
    for process in evidence.processes:
        name = f"process {process.pid} ({process.program}) in {process.unit or 'no unit'}"
        faults = (f"{name} {fault}" for fault in process_faults(evidence, process))
        claim.none(
            faults, f"{process.unit or 'outside a unit'}: {process.program} as {', '.join(process.users)}"
        )


@control(
    "RUN-04",
    "The agent cannot connect to a lane",
    Severity.CRITICAL,
    expected="Each lane's socket is denied to each agent's user.",
)
def test_the_agent_cannot_connect_to_a_lane(evidence: Evidence, claim: Claim) -> None:
    """The gate applies the rules and keeps the ledger. A caller that reaches a lane has skipped both."""
    claim.denied(evidence.attempts("lane", by=evidence.agent_users))


@control(
    "RUN-05",
    "The sockets admit exactly the callers in the site",
    Severity.CRITICAL,
    expected="An agent reaches its own gate, a gate its own mailboxes' lanes but never send, and no more.",
)
def test_sockets_admit_exactly_their_callers(evidence: Evidence, claim: Claim) -> None:
    """One agent's gate would give another its mailboxes, and a send lane would give it the power to send."""
    arrows = {(agent.user, agent.gate_socket) for agent in evidence.agents}
    arrows |= {(agent.gate_user, lane.socket) for agent in evidence.agents for lane in agent.lanes}
    own = {(agent.gate_user, agent.gate_socket) for agent in evidence.agents}
    for attempt in (
        *evidence.attempts("gate", evidence.users),
        *evidence.attempts("lane", evidence.service_users),
    ):
        if (attempt.user, attempt.target) in arrows:
            if attempt.result == ALLOWED:
                claim.that(True, told(attempt))
            else:
                claim.warn(f"{told(attempt)}, so the agent cannot work")
        elif (attempt.user, attempt.target) not in own:
            claim.denied([attempt])


@control(
    "RUN-06",
    "Each service runs on the files that are on disk",
    Severity.HIGH,
    expected="No service is older than its code or config, and each gateway reads the kit's config.",
    fix="Run `sendless apply`, then `systemctl restart` the unit if it was not restarted.",
)
def test_services_run_on_what_is_on_disk(evidence: Evidence, claim: Claim) -> None:
    """A config can be changed, loaded and changed back. The file is then right and the service is not."""
    started = {process.pid: process.started for process in evidence.processes}
    for unit in owners(evidence):
        if since := started.get(int(evidence.units[unit].properties["MainPID"])):
            files = (file.path for file in evidence.wanted(resources.File) if unit in file.restarts)
            newer = (
                x for x in files if x in evidence.nodes and evidence.nodes[x].changed > since + CLOCK_SLACK
            )
            claim.none(
                (f"{unit} started before {x} was written" for x in newer), f"{unit} is newer than its files"
            )
    for agent in evidence.agents:
        if agent.settings.openclaw:
            gateway, on_disk = evidence.gateways[agent.user], evidence.nodes.get(agent.openclaw_config)
            holds = (
                gateway.config_path == agent.openclaw_config and on_disk and gateway.sha256 == on_disk.sha256
            )
            path = gateway.config_path or "the config in the agent's home"
            claim.that(holds, f"{agent.openclaw_service} reads {path}, with digest {gateway.sha256}")


@control(
    "RUN-07",
    "Gates and lanes are sandboxed",
    Severity.MEDIUM,
    expected=f"`systemd-analyze security` gives each an exposure of at most {MOST_EXPOSED}.",
)
def test_gates_and_lanes_are_sandboxed(evidence: Evidence, claim: Claim) -> None:
    """A gate parses hostile mail and a lane holds a token. The sandbox limits what a flaw is worth."""
    for unit in (*(agent.gate_service for agent in evidence.agents), *(x.service for x in evidence.lanes)):
        if (exposure := evidence.units[unit].exposure) is None:
            claim.unchecked(f"{unit} has no score")
        else:
            claim.that(exposure <= MOST_EXPOSED, f"{unit} scores {exposure}")
