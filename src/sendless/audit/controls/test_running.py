"""RUN: the loaded units, their processes and their sockets."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from sendless.audit.checker import Checker, describe_attempt
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.audit.services import MAX_EXPOSURE, NOTIFIER_MAX_EXPOSURE, ROOT, unit_users
from sendless.converge import resources
from sendless.host.root.audit.facts import ALLOWED, Process
from sendless.host.root.audit.running import main_pid
from sendless.host.root.audit.system import is_within
from sendless.site import layout

CLOCK_SLACK_SECONDS = 1.0  # a process's start is known in clock ticks since boot
PYTHON = re.compile(r"/usr/bin/python3\.\d+")


@control("RUN-01", "systemd has loaded the kit's units and nothing over them", Severity.HIGH)
def test_units_are_loaded_from_the_kits_files_alone(evidence: Evidence, check: Checker) -> None:
    """A drop-in anywhere on systemd's search path can change a unit's user, command or sandbox.

    Expected: Each unit comes from the kit's own file, with no drop-in and no reload pending.
    Fix: Run `sendless apply`. Remove by hand any drop-in that applies to other units too.
    """
    paths = (PurePosixPath(file.path) for file in evidence.expected(resources.File))
    names = sorted(path.name for path in paths if str(path.parent) == layout.UNITS)
    for name in names:
        unit, faults = evidence.units[name].properties, []
        if (unit["LoadState"], unit["FragmentPath"]) != ("loaded", f"{layout.UNITS}/{name}"):
            faults.append(f"{name} is {unit['LoadState']}, from {unit['FragmentPath'] or 'no file'}")
        if unit["DropInPaths"]:
            faults.append(f"{name} has the drop-ins {unit['DropInPaths']}")
        if unit["NeedDaemonReload"] != "no":
            faults.append(f"{name} is not loaded as it now is on disk")
        check.none(faults, f"{name} is loaded from {layout.UNITS} alone")
    for name, other in evidence.units.items():
        if name.startswith("sendless-") and name not in names and other.properties["ActiveState"] == "active":
            check.fail(f"{name} is active, and is not in the site")


@control("RUN-02", "The kit's units are running and come back after a reboot", Severity.HIGH)
def test_units_are_enabled_and_active(evidence: Evidence, check: Checker) -> None:
    """A firewall that is not enabled is gone after the next boot.

    Expected: The firewall, sockets, lanes, gates, egress services and gateways are enabled and active, unless
    their agent is paused.
    """
    for expected in evidence.expected(resources.Unit):
        unit = evidence.units[expected.name].properties
        state = (unit["UnitFileState"], unit["ActiveState"])
        observed = f"{expected.name} is {' and '.join(filter(None, state))}"
        if expected.name not in evidence.paused_units:
            check.that(state == ("enabled", "active"), observed)
        elif state == ("enabled", "inactive"):
            check.warn(f"{observed}, because its agent is paused")
        else:
            check.fail(f"{observed}, although its agent is paused")


def process_faults(evidence: Evidence, process: Process) -> Iterator[str]:
    groups = {user.name: {user.name, *user.groups} for user in evidence.expected(resources.User)}
    users = unit_users(evidence.target)
    unit_user = users.get(process.unit or "")
    user = unit_user or next((name for name in process.users if name in groups), None)
    if user is None or (process.unit or "").startswith(layout.SELF_CHECK):
        return  # The firewall runs as root. So does the self-check, which becomes each user in turn.
    routines = {routine.service for agent in evidence.agents for routine in agent.routines}
    if process.unit in routines and (process.users, process.capabilities) == (["root"], 0):
        return  # It records how the run ended. No process of the agent's can become root there.
    program = process.program.removesuffix(" (deleted)")
    if process.users != [user]:
        yield f"runs as {', '.join(process.users)}, not as {user} alone"
    if extra := set(process.groups) - ({ROOT} if user == ROOT else groups[user]):
        yield f"has the groups {', '.join(sorted(extra))}"
    if process.capabilities:
        yield f"has the capabilities {process.capabilities:#x}"
    if unit_user and not process.no_new_privileges:
        yield "may gain privileges"
    if service := evidence.services.get(process.unit or ""):
        builds = {build.path for build in evidence.target.builds.values()}
        is_command = service.runs_commands and process.pid != main_pid(evidence.units, service.unit)
        if not (PYTHON.fullmatch(program) or program in builds or is_command):
            yield "is neither the system's Python nor a pinned build"
        if process.host_network and not service.has_network:
            yield f"is a {service.kind}, and has a network"
    elif user in evidence.service_users:
        yield f"runs as {user} outside its unit"
    elif not unit_user and user in users.values() and PurePosixPath(program).name in ("node", "bun"):
        yield "may be a second OpenClaw, outside the unit and its policy"


def unexpected_users(evidence: Evidence) -> list[str]:
    """The users that the roles create or name in a unit, and that `expected_services` does not cover."""
    units = [file.content for file in evidence.expected(resources.File) if is_within(file.path, layout.UNITS)]
    users = {user.name for user in evidence.expected(resources.User)}
    users.update(re.findall(r"^User=(.+)", "\n".join(units), re.MULTILINE))
    return sorted(users.difference(evidence.users))


@control("RUN-03", "Each process has the user, groups and program that it should", Severity.CRITICAL)
def test_processes_have_the_expected_user_groups_and_program(evidence: Evidence, check: Checker) -> None:
    """A process keeps the identity that it started with, whatever the files on disk say now.

    Expected: Each service runs only in its unit, and no process of the kit's users has more than they do.
    Fix: End the process, or run `sendless apply` and then `systemctl restart` its unit.
    """
    for user in unexpected_users(evidence):
        check.error(f"the audit has no expectations for the user {user}")
    for process in evidence.processes:
        name = f"process {process.pid} ({process.program}) in {process.unit or 'no unit'}"
        faults = (f"{name} {fault}" for fault in process_faults(evidence, process))
        clean = f"{process.unit or 'outside a unit'}: {process.program} as {', '.join(process.users)}"
        check.none(faults, clean)


@control("RUN-04", "The agent cannot connect to a lane", Severity.CRITICAL)
def test_the_agent_cannot_connect_to_a_lane(evidence: Evidence, check: Checker) -> None:
    """The gate applies the rules and keeps the ledger. A caller that reaches a lane has skipped both.

    Expected: Each lane's socket is denied to each agent's user.
    """
    check.denied(evidence.attempts("lane", by=evidence.agent_users))


@control("RUN-05", "The sockets admit exactly the callers in the site", Severity.CRITICAL)
def test_sockets_admit_exactly_their_callers(evidence: Evidence, check: Checker) -> None:
    """One agent's gate would give another its mailboxes, and a send lane would give it the power to send.

    Expected: An agent reaches its own gate, a gate its own notifier and its own mailboxes' lanes but never
    send, an egress service its own gate's socket for refusals, the page the send lanes of its owners'
    mailboxes, and no more.
    """
    intended = {(agent.user, agent.gate_socket) for agent in evidence.agents}
    intended |= {(agent.gate_user, lane.socket) for agent in evidence.agents for lane in agent.lanes}
    intended |= {(egress.user, egress.gate_socket) for egress in evidence.egresses}
    intended |= evidence.page_callees
    own_sockets = {(agent.gate_user, agent.gate_socket) for agent in evidence.agents}
    attempts = [x for kind in ("gate", "refusals") for x in evidence.attempts(kind, evidence.users)]
    for attempt in attempts + evidence.attempts("lane", evidence.service_users):
        if (attempt.user, attempt.target) in intended:
            if attempt.result == ALLOWED:
                check.that(True, describe_attempt(attempt))
            else:
                check.warn(f"{describe_attempt(attempt)}, so the agent cannot work")
        elif (attempt.user, attempt.target) not in own_sockets:
            check.denied([attempt])
    check.denied(evidence.attempts("notify", evidence.users))


@control("RUN-06", "Each service runs on the files that are on disk", Severity.HIGH)
def test_services_run_on_what_is_on_disk(evidence: Evidence, check: Checker) -> None:
    """A config can be changed, loaded and changed back. The file is then right and the service is not.

    Expected: No service is older than its code or config, and each gateway reads the kit's config.
    Fix: Run `sendless apply`, then `systemctl restart` the unit if it was not restarted.
    """
    started = {process.pid: process.started for process in evidence.processes}
    for unit in unit_users(evidence.target):
        if start_time := started.get(int(evidence.units[unit].properties["MainPID"])):
            files = (file.path for file in evidence.expected(resources.File) if unit in file.restarts)
            mtimes = {path: evidence.nodes[path].changed for path in files if path in evidence.nodes}
            newer = (path for path, mtime in mtimes.items() if mtime > start_time + CLOCK_SLACK_SECONDS)
            faults = (f"{unit} started before {path} was written" for path in newer)
            check.none(faults, f"{unit} is newer than its files")
    for agent in evidence.agents:
        if agent.settings.openclaw:
            gateway, on_disk = evidence.gateways[agent.user], evidence.nodes.get(agent.openclaw_config)
            ok = gateway.config_path == agent.openclaw_config and on_disk and gateway.sha256 == on_disk.sha256
            path = gateway.config_path or "the config in the agent's home"
            check.that(ok, f"{agent.openclaw_service} reads {path}, with digest {gateway.sha256}")


@control(
    "RUN-07",
    "The services are sandboxed",
    Severity.MEDIUM,
    expected=f"`systemd-analyze security` gives each an exposure of at most {MAX_EXPOSURE}, and a notifier "
    f"at most {NOTIFIER_MAX_EXPOSURE}.",
)
def test_services_are_sandboxed(evidence: Evidence, check: Checker) -> None:
    """They parse hostile mail or hold a token. The sandbox limits what a flaw is worth."""
    for service in evidence.services.values():
        if (exposure := evidence.units[service.unit].exposure) is None:
            check.error(f"{service.unit} has no score")
        else:
            check.that(exposure <= service.max_exposure, f"{service.unit} scores {exposure}")
