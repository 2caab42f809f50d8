"""What is running: the units as systemd has loaded them, and the processes as the kernel has them."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sendless.host.root.audit.brief import AgentBrief, Brief
from sendless.host.root.audit.facts import Gateway, Process, Unit
from sendless.host.root.audit.impersonation import Persona, status_of
from sendless.host.root.audit.system import group_name, output, sha256, text, user_name

PROPERTIES = (
    "Id,LoadState,ActiveState,SubState,UnitFileState,FragmentPath,DropInPaths,NeedDaemonReload,MainPID,User"
)
WITHHELD = "(withheld)"
WORD = re.compile(r"[a-z*][a-z_:*-]{0,23}")


def units(brief: Brief) -> dict[str, Unit]:
    shown = output("systemctl", "show", "--all", f"--property={PROPERTIES}", "--", "sendless*", *brief.units)
    found = {}
    for block in shown.strip().split("\n\n"):
        properties = dict(line.split("=", 1) for line in block.splitlines())
        found[properties.pop("Id")] = Unit(properties)
    scored = [
        name
        for name in brief.units
        if re.fullmatch(r"sendless-(gate|lane)@.+\.service", name)
        and found[name].properties["LoadState"] == "loaded"
    ]
    with ThreadPoolExecutor(4) as pool:
        for name, score in zip(scored, pool.map(exposure, scored), strict=True):
            found[name].exposure = score
    return found


def exposure(unit: str) -> float | None:
    score = re.search(r"exposure level for \S+: (\d+\.\d)", output("systemd-analyze", "security", "--", unit))
    return float(score[1]) if score else None


def main_pid(loaded: dict[str, Unit], unit: str | None) -> int:
    return int(loaded[unit].properties.get("MainPID", 0)) if unit in loaded else 0


def personas(agent: AgentBrief, loaded: dict[str, Unit]) -> list[Persona]:
    """The agent's user outside its unit, and inside it where the gateway runs."""
    login, pid = Persona.login(agent.user), main_pid(loaded, agent.gateway)
    return [login, login.inside(agent.gateway, pid)] if agent.gateway and pid else [login]


def pids() -> Iterator[int]:
    return (int(name) for name in os.listdir("/proc") if name.isdigit())


def program(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/exe")
    except OSError:
        return ""  # a kernel thread, or it has ended


def environment(pid: int) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in text(f"/proc/{pid}/environ").split("\0"))


def processes(brief: Brief) -> list[Process]:
    """Those in the kit's units, and those of its users anywhere else."""
    found = []
    booted = time.time() - float(text("/proc/uptime").split()[0])
    network = os.readlink("/proc/self/ns/net")
    for pid in pids():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, KeyError, IndexError):  # it has ended
            status = status_of(pid)
            users = sorted({user_name(int(uid)) for uid in status["Uid"].split()})
            # Only under system.slice is a cgroup's name of systemd's choosing.
            unit = re.search(r"/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+)", text(f"/proc/{pid}/cgroup"))
            if not (set(users) & set(brief.users) or (unit and unit[1] in brief.units)):
                continue
            ticks = int(text(f"/proc/{pid}/stat").rpartition(")")[2].split()[19])
            process = Process(
                pid=pid,
                unit=unit[1] if unit else None,
                users=users,
                groups=sorted(
                    {group_name(int(gid)) for gid in f"{status['Gid']} {status['Groups']}".split()}
                ),
                program=os.readlink(f"/proc/{pid}/exe"),
                started=booted + ticks / os.sysconf("SC_CLK_TCK"),
                capabilities=int(status["CapPrm"], 16),
                no_new_privileges=status["NoNewPrivs"] == "1",
                host_network=os.readlink(f"/proc/{pid}/ns/net") == network,
            )
            found.append(process)
    return found


def gateways(brief: Brief, loaded: dict[str, Unit]) -> dict[str, Gateway]:
    return {
        agent.user: gateway(agent, main_pid(loaded, agent.gateway)) for agent in brief.agents if agent.gateway
    }


def gateway(agent: AgentBrief, pid: int) -> Gateway:
    """The config that the gateway was started with, or, while it is stopped, the one that awaits it."""
    path = environment(pid).get("OPENCLAW_CONFIG_PATH") if pid else agent.config
    seen = f"/proc/{pid}/root{path}" if pid else path
    if not path or not seen or not os.path.isfile(seen):
        return Gateway(path, None, None)
    try:
        config = redact(json.loads(text(seen)), set(agent.vocabulary))
    except (ValueError, RecursionError):
        config = None
    return Gateway(path, sha256(seen), config if isinstance(config, dict) else None)


def redact(value: Any, known: set[str], key: str = "") -> Any:
    """Someone may have pasted a key into the config. Tool names are kept, since findings quote them."""
    if isinstance(value, dict):
        return {name: redact(item, known, name) for name, item in value.items()}
    if isinstance(value, list):
        return [redact(item, known, key) for item in value]
    if not isinstance(value, str) or value in known:
        return value
    return (
        value
        if key in ("allow", "alsoAllow", "deny", "mode", "profile") and WORD.fullmatch(value)
        else WITHHELD
    )
