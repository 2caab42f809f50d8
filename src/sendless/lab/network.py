"""The lab's network: a bridge in a namespace of its own, with no route out.

The controller reaches into it only through relays that listen on its loopback.
"""

import socket
import sys
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from sendless.lab.cgroup import Cgroup
from sendless.lab.programs import Argument, await_start, run

BRIDGE = "lab"
SUBNET = IPv4Network("10.77.0.0/24")
SERVICES_IP = SUBNET[1]  # Google and the model
MAX_HOSTS = SUBNET.num_addresses - 3


def address(host_number: int) -> IPv4Address:
    return SERVICES_IP + host_number


def link_commands(link: str, ip: IPv4Address) -> str:
    """For `ip -batch`. The hardware address is fixed, so that no neighbour's cache outlives a reboot."""
    return (
        f"link set {link} address 02:00:{ip.packed.hex(':')} addrgenmode none\n"
        f"address add {ip}/{SUBNET.prefixlen} dev {link}\n"
        f"link set {link} up\n"
    )


class Network:
    def __init__(self, lab: Cgroup) -> None:
        self._holder = lab / "network"

    def start(self, log: Path) -> None:
        self._holder.spawn("unshare", "--net", "sleep", "infinity", log=log)
        await_start("The network", log, self._is_apart, self._holder.alive)
        commands = f"link set lo up\nlink add {BRIDGE} type bridge\n{link_commands(BRIDGE, SERVICES_IP)}"
        run(*self.inside("ip", "-batch", "-"), input=commands)

    def inside(self, *argv: Argument) -> list[Argument]:
        """A command that runs `argv` in the lab's network."""
        return ["nsenter", f"--net={self._namespace()}", *argv]

    def expose(self, ip: object, port: int, owner: Cgroup, log: Path) -> int:
        """The port on the controller's loopback that leads to `ip` and `port` while `owner` lives."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            relay = self.inside(*python("relay"), str(ip), str(port))
            owner.spawn(*relay, log=log, stdin=listener.fileno())
            return int(listener.getsockname()[1])

    def _namespace(self) -> Path:
        return Path(f"/proc/{self._holder.pids()[0]}/ns/net")

    def _is_apart(self) -> bool:
        try:
            return not self._namespace().samefile("/proc/self/ns/net")
        except (IndexError, OSError):
            return False


def python(module: str) -> list[Argument]:
    return [sys.executable, "-m", f"{__package__}.{module}"]
