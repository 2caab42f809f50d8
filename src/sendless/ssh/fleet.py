"""Connect to a site's hosts over SSH, and work on them concurrently."""

import logging
import socket
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import gevent
from gevent.pool import Pool
from paramiko import BadHostKeyException
from pyinfra.api.config import Config
from pyinfra.api.exceptions import ConnectError
from pyinfra.api.host import Host
from pyinfra.api.inventory import Inventory
from pyinfra.api.state import State
from pyinfra.context import ctx_config, ctx_host, ctx_state

from sendless.errors import Interrupted, SendlessError, Unreachable
from sendless.site.model import Site

T = TypeVar("T")

PARALLEL = 50
CONNECT_TIMEOUT = 15


def inventory(site: Site, names: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
    """Hosts as pyinfra lists them."""

    def data(name: str) -> dict[str, Any]:
        host = site.hosts[name]
        values = {
            "ssh_hostname": host.address,
            "ssh_user": host.user,
            "ssh_port": host.port,
            "ssh_key": host.key and str(host.key),
            "ssh_config_file": site.ssh.config and str(site.ssh.config),
            # pyinfra's default trusts a new key, even where ssh_config says not to.
            "ssh_strict_host_key_checking": "yes",
        }
        return {key: value for key, value in values.items() if value}

    return [(name, data(name)) for name in names]


def each_host(site: Site, names: Sequence[str], work: Callable[[Host], T]) -> dict[str, T | SendlessError]:
    """Connect to each host and do `work` there. A host that fails or hangs holds up no other."""
    for library in ("pyinfra", "paramiko"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    config = Config(CONNECT_TIMEOUT=CONNECT_TIMEOUT, PARALLEL=PARALLEL)
    state = State(Inventory((inventory(site, names), {})), config, check_for_changes=False)

    results: dict[str, T | SendlessError] = {}

    def connect_and_work(host: Host) -> None:
        try:
            with ctx_config.use(config), ctx_host.use(host):
                _connect(host)
                state.activate_host(host)
                results[host.name] = work(host)
        except SendlessError as error:
            results[host.name] = error
        finally:
            if client := getattr(host.connector, "client", None):
                client.close()

    gevent.get_hub().NOT_ERROR += (KeyboardInterrupt,)  # or gevent prints a traceback for it
    try:
        with ctx_state.use(state):
            Pool(PARALLEL).map(connect_and_work, list(state.inventory))
    except KeyboardInterrupt:
        raise Interrupted(dict(results), [name for name in names if name not in results]) from None
    return {name: results[name] for name in names}


def on_host(site: Site, name: str, work: Callable[[Host], T]) -> T:
    """Do `work` on one host, and raise whatever goes wrong."""
    result = each_host(site, [name], work)[name]
    if isinstance(result, SendlessError):
        raise result
    return result


def _connect(host: Host) -> None:
    ssh = f"ssh {host.data.ssh_hostname}"
    timed_out = Unreachable(host.name, "SSH did not answer in time.", f"Check that `{ssh}` works.")
    try:
        with gevent.Timeout(2 * CONNECT_TIMEOUT, timed_out):
            host.connect(raise_exceptions=True)
    except ConnectError as error:
        raise _connect_error(host.name, ssh, error) from None
    sock = host.connector.client.get_transport().sock  # type: ignore[attr-defined]
    if isinstance(sock, socket.socket):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _connect_error(name: str, ssh: str, error: ConnectError) -> SendlessError:
    """pyinfra raises one type for every failure, while it handles paramiko's more exact one."""
    original = error.__context__ or error
    if isinstance(original, BadHostKeyException):
        cause = "its SSH host key is not the one in known_hosts."
        return SendlessError(name, cause, "Find out why before you replace it.")
    # paramiko has no exception type for an unknown key. It calls this hook, which raises.
    if traceback.extract_tb(original.__traceback__)[-1].name == "missing_host_key":
        step = f"Run `{ssh}` once, and accept the key if its fingerprint is the host's."
        return SendlessError(name, "its SSH host key is not in known_hosts.", step)
    return Unreachable(name, f"{error}.", f"Check that `{ssh}` works.")
