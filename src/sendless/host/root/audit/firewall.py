"""The SMTP block: read from the kernel, and tried on the host's own loopback and nowhere else."""

import contextlib
import errno
import json
import os
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sendless.host.common import mailers
from sendless.host.root.audit import running
from sendless.host.root.audit.brief import Brief
from sendless.host.root.audit.facts import Firewall, Knock, Unit
from sendless.host.root.audit.system import SYSTEM_PATH, Unchecked, output, text

LOOPBACK = {"127.0.0.1": socket.AF_INET, "::1": socket.AF_INET6}
LISTEN = "0A"


def collect(brief: Brief, loaded: dict[str, Unit]) -> Firewall:
    personas = [persona for agent in brief.agents for persona in running.personas(agent, loaded)]
    doors = [(address, port) for address in LOOPBACK if usable(address) for port in brief.ports]
    as_root = knock_all(doors)
    knocks = [
        Knock(persona.user, persona.view, *door, result, twin)
        for persona in personas
        for door, result, twin in zip(doors, persona.do(partial(knock_all, doors)), as_root, strict=True)
    ]
    if not shutil.which("nft", path=SYSTEM_PATH):
        raise Unchecked("nft is not installed")
    ruleset = output("nft", "--numeric", "--terse", "list", "ruleset")
    return Firewall(table(brief.table, ruleset), knocks, mailer_ports(), detours(ruleset, brief.ports))


def usable(address: str) -> bool:
    """IPv6 may be switched off."""
    try:
        with socket.socket(LOOPBACK[address]) as unused:
            unused.bind((address, 0))
    except OSError as error:
        if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            return False
        raise
    return True


def knock_all(doors: list[tuple[str, int]]) -> list[str]:
    """Side by side, since the kernel takes a second to report each refusal over IPv6."""
    with ThreadPoolExecutor(len(doors)) as pool:
        return list(pool.map(lambda door: knock(*door), doors))


def knock(address: str, port: int) -> str:
    try:
        with socket.socket(LOOPBACK[address]) as client:
            client.settimeout(8)
            client.connect((address, port))
    except OSError as error:
        return errno.errorcode.get(error.errno or 0, "no answer")
    return "connected"


def table(name: str, ruleset: str) -> list[dict[str, Any]] | None:
    """Chain by chain, because Debian 12's nft crashes when it writes a table's flags as JSON."""
    listed = re.search(rf"^table inet {name} {{.*?^}}", ruleset, re.MULTILINE | re.DOTALL)
    if not listed:
        return None
    flags = re.findall(r"^\tflags (.*)", listed[0], re.MULTILINE)
    items = [{"table": {"name": name, "flags": flags}}]
    for chain in re.findall(r"^\tchain (\S+)", listed[0], re.MULTILINE):
        items += json.loads(output("nft", "--json", "--numeric", "list", "chain", "inet", name, chain))[
            "nftables"
        ]
    return [item for item in items if "metainfo" not in item]


def detours(ruleset: str, ports: list[int]) -> list[str]:
    """NAT comes after the kit's rule, so a rule in any table can lead an open port to a closed one."""
    leads = rf"^\t+(.*\b(?:dnat|redirect)\b.* to \S*:(?:{'|'.join(map(str, ports))})\b.*)"
    return [re.sub(r" counter packets \d+ bytes \d+", "", rule) for rule in re.findall(leads, ruleset, re.M)]


def mailer_ports() -> dict[str, list[int]]:
    listening = {}
    for name in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{name}") as sockets:
            for row in map(str.split, sockets):
                if row[3] == LISTEN:
                    listening[f"socket:[{row[9]}]"] = int(row[1].rpartition(":")[2], 16)
    ports: dict[str, set[int]] = {}
    for pid in running.pids():
        program = running.program(pid)
        if mailers.is_server(program, text(f"/proc/{pid}/comm").strip()):
            with contextlib.suppress(FileNotFoundError):
                for handle in os.scandir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(FileNotFoundError, KeyError):
                        port = listening[os.readlink(handle)]
                        ports.setdefault(program, set()).add(port)
    return {program: sorted(numbers) for program, numbers in ports.items()}
