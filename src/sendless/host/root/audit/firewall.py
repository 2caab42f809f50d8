"""The SMTP block. It is read from the kernel, and tried on the host's own loopback and nowhere else."""

import contextlib
import errno
import json
import os
import re
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sendless.host.common import mailers
from sendless.host.root.audit import processes, running
from sendless.host.root.audit.facts import Firewall, SmtpAttempt, Unit
from sendless.host.root.audit.scope import Scope
from sendless.host.root.audit.system import CollectionError, check_output, errno_name, is_installed, read_text

LOOPBACK = {"127.0.0.1": socket.AF_INET, "::1": socket.AF_INET6}
TCP_LISTEN = "0A"  # the state in /proc/net/tcp
CONNECT_SECONDS = 8


def collect(scope: Scope, units: dict[str, Unit]) -> Firewall:
    """A quick run only reads, since each of root's connections is a line in the log of the host's mailer."""
    attempts = _try_ports(scope, units) if scope.depth != "quick" else []
    if not is_installed("nft"):
        raise CollectionError("nft is not installed")
    ruleset = check_output("nft", "--numeric", "--terse", "list", "ruleset")
    table = _list_table(scope.firewall_table, ruleset)
    return Firewall(table, attempts, _mailer_ports(), _nat_rules_to(scope.smtp_ports, ruleset))


def _try_ports(scope: Scope, units: dict[str, Unit]) -> list[SmtpAttempt]:
    endpoints = [(address, port) for address in LOOPBACK if is_usable(address) for port in scope.smtp_ports]
    connect_all = partial(_connect_all, endpoints)
    root_results = connect_all()
    return [
        SmtpAttempt(context.user, context.view, *endpoint, result, as_root)
        for context in running.agent_contexts(scope, units)
        for endpoint, result, as_root in zip(endpoints, context.run(connect_all), root_results, strict=True)
    ]


def is_usable(address: str) -> bool:
    """IPv6 may be switched off."""
    try:
        with socket.socket(LOOPBACK[address]) as unused:
            unused.bind((address, 0))
    except OSError as error:
        if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            return False
        raise
    return True


def _connect_all(endpoints: list[tuple[str, int]]) -> list[str]:
    """In parallel, since each one that is dropped takes the whole time limit."""
    with ThreadPoolExecutor(len(endpoints)) as pool:
        return list(pool.map(_connect, endpoints))


def _connect(endpoint: tuple[str, int]) -> str:
    try:
        with socket.socket(LOOPBACK[endpoint[0]]) as client:
            return connect(client, endpoint)
    except OSError as error:
        return errno_name(error)


def connect(client: socket.socket, endpoint: tuple[object, ...]) -> str:
    """Returns "connected", or the name of an errno.

    A blocking call learns of a rejection over IPv6 only when it retries, a second later. SO_ERROR has it at
    once.
    """
    client.setblocking(False)
    code, deadline = client.connect_ex(endpoint), time.monotonic() + CONNECT_SECONDS
    while code == errno.EINPROGRESS and time.monotonic() < deadline:
        is_done = select.select([], [client], [], 0.01)[1]
        code = client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) or (0 if is_done else code)
    return "no answer" if code == errno.EINPROGRESS else errno.errorcode[code] if code else "connected"


def _list_table(name: str, ruleset: str) -> list[dict[str, Any]] | None:
    """Chain by chain, because Debian 12's nft crashes when it writes a table's flags as JSON."""
    if not (table := re.search(rf"^table inet {name} {{.*?^}}", ruleset, re.MULTILINE | re.DOTALL)):
        return None
    items = [{"table": {"name": name, "flags": re.findall(r"^\tflags (.*)", table[0], re.MULTILINE)}}]
    for chain in re.findall(r"^\tchain (\S+)", table[0], re.MULTILINE):
        listing = check_output("nft", "--json", "--numeric", "list", "chain", "inet", name, chain)
        items += json.loads(listing)["nftables"]
    return [item for item in items if "metainfo" not in item]


def _nat_rules_to(ports: list[int], ruleset: str) -> list[str]:
    """NAT runs after the kit's rule, so a rule in any table can redirect an open port to a blocked one."""
    nat = rf"^\t+(.*\b(?:dnat|redirect)\b.* to \S*:(?:{'|'.join(map(str, ports))})\b.*)"
    return [re.sub(r" counter packets \d+ bytes \d+", "", rule) for rule in re.findall(nat, ruleset, re.M)]


def _mailer_ports() -> dict[str, list[int]]:
    listening = {}
    for name in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{name}") as sockets:
            for row in map(str.split, sockets):
                if row[3] == TCP_LISTEN:
                    listening[f"socket:[{row[9]}]"] = int(row[1].rpartition(":")[2], 16)
    ports: dict[str, set[int]] = {}
    for pid in processes.pids():
        program = processes.executable(pid)
        if mailers.is_server(program, read_text(f"/proc/{pid}/comm").strip()):
            with contextlib.suppress(FileNotFoundError):
                for fd in os.scandir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(FileNotFoundError, KeyError):
                        port = listening[os.readlink(fd)]
                        ports.setdefault(program, set()).add(port)
    return {program: sorted(numbers) for program, numbers in ports.items()}
