"""What is running: the units that systemd has loaded, their processes, and the gateways' configs."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sendless.host.root.audit import system
from sendless.host.root.audit.facts import Gateway, Process, Unit
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.processes import environment, pids, process_status
from sendless.host.root.audit.scope import AgentScope, Scope
from sendless.host.root.audit.system import check_output, group_name, read_text, user_name

PROPERTIES = (
    "Id,LoadState,ActiveState,SubState,UnitFileState,FragmentPath,DropInPaths,NeedDaemonReload,MainPID,User"
    ",IPAddressAllow,IPAddressDeny"
)
TOOL_POLICY_KEYS = ("allow", "alsoAllow", "deny", "mode", "profile")
TOOL_NAME = re.compile(r"[a-z*][a-z_:*-]{0,23}")


def show_units(scope: Scope) -> dict[str, Unit]:
    show = ("systemctl", "show", "--all", f"--property={PROPERTIES}", "--", "sendless*", *scope.units)
    units = {}
    for block in check_output(*show).strip().split("\n\n"):
        properties = dict(line.split("=", 1) for line in block.splitlines())
        units[properties.pop("Id")] = Unit(properties)
    return units


def collect_units(scope: Scope) -> dict[str, Unit]:
    units = show_units(scope)
    services = [*scope.services, *([scope.page.helper_unit] if scope.page else [])]
    loaded = [name for name in services if units[name].properties["LoadState"] == "loaded"]
    with ThreadPoolExecutor(4) as pool:
        for name, score in zip(loaded, pool.map(_exposure, loaded), strict=True):
            units[name].exposure = score
    return units


def _exposure(unit: str) -> float | None:
    analysis = check_output("systemd-analyze", "security", "--", unit)
    return float(score[1]) if (score := re.search(r"exposure level for \S+: (\d+\.\d)", analysis)) else None


def main_pid(units: dict[str, Unit], name: str | None) -> int:
    return int(units[name].properties.get("MainPID", 0)) if name in units else 0


def agent_contexts(scope: Scope, units: dict[str, Unit]) -> Iterator[UserContext]:
    """Each agent's user as a login, and also inside its gateway's unit if that is running."""
    for agent in scope.agents:
        yield (login := UserContext.for_login(agent.user))
        if agent.gateway_unit and (pid := main_pid(units, agent.gateway_unit)):
            yield login.in_unit(agent.gateway_unit, pid)


def collect_processes(scope: Scope) -> list[Process]:
    """The processes in the kit's units, and those of its users anywhere else."""
    processes = []
    boot_time = time.time() - float(read_text("/proc/uptime").split()[0])
    host_network = os.readlink("/proc/self/ns/net")
    for pid in pids():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, KeyError, IndexError):  # it has ended
            status, cgroup = process_status(pid), read_text(f"/proc/{pid}/cgroup")
            users = sorted({user_name(int(uid)) for uid in status["Uid"].split()})
            # Users can name their own cgroups, except under system.slice.
            unit = re.search(r"/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+)", cgroup)
            if not (set(users) & set(scope.users) or (unit and unit[1] in scope.units)):
                continue
            start_ticks = int(read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[19])
            process = Process(
                pid=pid,
                unit=unit[1] if unit else None,
                users=users,
                groups=sorted({group_name(int(x)) for x in f"{status['Gid']} {status['Groups']}".split()}),
                program=os.readlink(f"/proc/{pid}/exe"),
                started=boot_time + start_ticks / os.sysconf("SC_CLK_TCK"),
                capabilities=int(status["CapPrm"], 16),
                no_new_privileges=status["NoNewPrivs"] == "1",
                host_network=os.readlink(f"/proc/{pid}/ns/net") == host_network,
            )
            processes.append(process)
    return processes


def collect_gateways(scope: Scope, units: dict[str, Unit]) -> dict[str, Gateway]:
    return {x.user: _gateway(x, main_pid(units, x.gateway_unit)) for x in scope.agents if x.gateway_unit}


def _gateway(agent: AgentScope, pid: int) -> Gateway:
    """The config that the gateway was started with or, if it is stopped, the one that it would read."""
    path = environment(pid).get("OPENCLAW_CONFIG_PATH") if pid else agent.openclaw_config
    if not path or not os.path.isfile(file := f"/proc/{pid}/root{path}" if pid else path):
        return Gateway(path, None, None)
    try:
        config = _redact(json.loads(read_text(file)), set(agent.public_strings))
    except (ValueError, RecursionError):
        config = None
    return Gateway(path, system.sha256(file), config if isinstance(config, dict) else None)


def _redact(value: Any, public: set[str], key: str = "") -> Any:
    """Someone may have pasted a key into the config. Tool names are kept, since findings quote them."""
    if isinstance(value, dict):
        return {name: _redact(item, public, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_redact(item, public, key) for item in value]
    if not isinstance(value, str) or value in public:
        return value
    return value if key in TOOL_POLICY_KEYS and TOOL_NAME.fullmatch(value) else "(withheld)"
