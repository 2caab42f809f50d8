"""Connect to a site's hosts over SSH, and work on them concurrently."""

import resource
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from queue import SimpleQueue
from typing import TypeVar

from sendless.errors import Interrupted, SendlessError
from sendless.site.model import Site
from sendless.ssh.command import Destination
from sendless.ssh.connection import Connection

T = TypeVar("T")

PARALLEL = 50
OPEN_FILES = 1024  # A host takes about ten, and macOS starts with a limit of 256.


def each_host(
    site: Site, names: Sequence[str], work: Callable[[Connection], T], meanwhile: Callable[[], object] = tuple
) -> dict[str, T | SendlessError]:
    """Connect to each host and do `work` there. A host that fails or hangs holds up no other.

    `meanwhile` runs while the hosts connect. If it raises an error, that ends their work.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    hosts = [Connection(name, Destination.of(site, name)) for name in names]
    turns, finished = threading.Semaphore(PARALLEL), SimpleQueue[tuple[str, T | BaseException]]()

    def connect_and_work(host: Connection) -> None:
        result: T | BaseException
        try:
            with turns, closing(host):
                host.open()
                result = work(host)
        except BaseException as error:
            result = error
        finished.put((host.name, result))

    # Only this thread gets a Ctrl-C, so what that does to the ssh processes never counts as a result.
    results: dict[str, T | SendlessError] = {}
    try:
        for host in hosts:  # A daemon, so that one that waits for a password or a download delays no exit.
            threading.Thread(target=connect_and_work, args=[host], daemon=True).start()
        meanwhile()
        for name, result in (finished.get() for _ in hosts):
            if isinstance(result, BaseException) and not isinstance(result, SendlessError):
                raise result
            results[name] = result
    except KeyboardInterrupt:
        raise Interrupted(results, [name for name in names if name not in results]) from None
    finally:
        for host in hosts:
            host.abort()
    return {name: results[name] for name in names}


def on_host(site: Site, name: str, work: Callable[[Connection], T]) -> T:
    """Do `work` on one host, and raise whatever goes wrong."""
    result = each_host(site, [name], work)[name]
    if isinstance(result, SendlessError):
        raise result
    return result
