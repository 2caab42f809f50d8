"""The lab's network: a bridge in a namespace of its own, with no route out.

The controller reaches it only through relays that listen on its loopback.
"""

import socket
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import Path

from sendless.lab.cgroup import Cgroup
from sendless.lab.processes import Argument, python_module, run, wait_for_start

BRIDGE = "lab"
SUBNET = IPv4Network("10.77.0.0/24")
SERVICES_IP = SUBNET[1]  # the stand-ins for Google, the model and Telegram
SUBNET6 = IPv6Network("fd77::/64")
SERVICES_IPV6 = SUBNET6[1]
# Guards against request forgery refuse every range that is reserved for tests or documentation, so these two
# are public addresses. They are assigned only in the lab's namespace.
OUTSIDE_IP = IPv4Address("44.128.0.1")  # the attacker's listener
APIS_IP = IPv4Address("44.128.0.2")  # the model and Telegram under their real names
PUBLIC_IPS = (OUTSIDE_IP, APIS_IP)
MAX_HOSTS = SUBNET.num_addresses - 3


def address(host_number: int) -> IPv4Address:
    return SERVICES_IP + host_number


def ipv6_of(ip: IPv4Address) -> IPv6Address:
    return SUBNET6[ip.packed[-1]]


def ip_batch(link: str, ip: IPv4Address) -> str:
    """Commands that bring a link up. The MAC address is fixed, so ARP caches stay valid over a reboot."""
    return (
        f"link set {link} address 02:00:{ip.packed.hex(':')} addrgenmode none\n"
        f"address add {ip}/{SUBNET.prefixlen} dev {link}\n"
        f"address add {ipv6_of(ip)}/{SUBNET6.prefixlen} dev {link} nodad\n"
        f"link set {link} up\n"
    )


def host_batch(link: str, ip: IPv4Address) -> str:
    return ip_batch(link, ip) + "".join(f"route add {public}/32 dev {link}\n" for public in PUBLIC_IPS)


class Network:
    def __init__(self, lab_cgroup: Cgroup) -> None:
        self._cgroup = lab_cgroup / "network"

    def start(self, log: Path) -> None:
        # A namespace lasts only as long as a process is in it.
        self._cgroup.spawn("unshare", "--net", "sleep", "infinity", log=log)
        wait_for_start("The network", log, self._has_own_namespace, self._cgroup.alive)
        commands = f"link set lo up\nlink add {BRIDGE} type bridge\n{ip_batch(BRIDGE, SERVICES_IP)}"
        commands += "".join(f"address add {public}/32 dev {BRIDGE}\n" for public in PUBLIC_IPS)
        run(*self.command("ip", "-batch", "-"), input=commands)

    def command(self, *argv: Argument) -> list[Argument]:
        """A command that runs `argv` in the lab's network."""
        return ["nsenter", f"--net={self._namespace()}", *argv]

    def forward_port(self, ip: object, port: int, owner: Cgroup, log: Path) -> int:
        """Start a relay to `ip` and `port` in the cgroup `owner`. Returns its loopback port."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            relay = self.command(*python_module("relay"), str(ip), str(port))
            owner.spawn(*relay, log=log, stdin=listener.fileno())
            return int(listener.getsockname()[1])

    def _namespace(self) -> Path:
        return Path(f"/proc/{self._cgroup.pids()[0]}/ns/net")

    def _has_own_namespace(self) -> bool:
        try:
            return not self._namespace().samefile("/proc/self/ns/net")
        except (IndexError, OSError):
            return False
