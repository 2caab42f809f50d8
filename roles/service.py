"""How a service is declared, and the resources that follow from its declaration."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from sendless.converge import resources as r
from sendless.host.common import pause
from sendless.host.common.stores import Store
from sendless.site import layout
from sendless.site.layout import Target
from sendless.templates import render

Settings = Mapping[str, str | int | list[str]]  # lines of a unit file, with one line for each item of a list


@dataclass(frozen=True)
class Program:
    """An entry point. Hosts get a launcher for it, and the modules that it imports."""

    name: str
    module: str  # It has `main(argv)`.
    uses_wheels: bool = False  # Otherwise it can import only the standard library and the kit.
    plugins: str | None = None  # a package all of whose modules it imports, by listing them
    data: tuple[str, ...] = ()  # folders of text files beside its module

    @property
    def path(self) -> str:
        return f"{layout.BIN}/sendless-{self.name}"


@dataclass(frozen=True)
class Config:
    """A file that the service's user can read and cannot change."""

    path: str
    # A function, so that `pause` and `status` can read the declaration when the content would be refused.
    content: Callable[[], str]


@dataclass(frozen=True, kw_only=True)
class SocketUnit:
    unit: str
    address: str  # a path, or an address and a port
    group: str | None = None  # that may connect to a path
    logins: tuple[str, ...] = ()  # people who are in that group beside the services' users
    name: str | None = None  # its FileDescriptorName
    description: str | None = None  # if not the service's
    unit_settings: Settings = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Service:
    unit: str
    description: str
    user: r.User | None  # None for root
    program: Program | str  # the kit's, or the path of another
    arguments: tuple[str, ...] = ()
    config: Config | None = None
    credentials: tuple[r.Secret, ...] = ()
    sockets: tuple[SocketUnit, ...] = ()
    state: tuple[str, ...] = ()  # folders under /var/lib that only its user can enter
    stores: tuple[Store, ...] = ()  # the SQLite files in those
    resources: Callable[[], Iterable[r.Resource]] = tuple  # whatever else it needs
    commands: tuple[Program, ...] = ()  # that people or its unit's settings run, installed with it

    agent: str | None = None  # whose `status` shows it
    stopped_by_pause: bool = False
    start: Literal["boot", "socket", "timer"] = "boot"
    interval: int = 0  # seconds between the runs of a timer
    delay: int = 10  # from the timer's start to its first run
    calendar: tuple[str, ...] = ()  # in place of those two, the timer's OnCalendar events
    ready_url: str | None = None
    bound_units: tuple[str, ...] = ()  # that restart when it does

    sandbox: Literal["strict", "basic", "none"] = "strict"
    unit_settings: Settings = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)
    also_wanted_by: tuple[str, ...] = ()

    @property
    def timer(self) -> str:
        return self.unit.removesuffix(".service") + ".timer"

    @property
    def active_units(self) -> tuple[str, ...]:
        """Those that are enabled, and active unless the agent is paused."""
        own = {"boot": (self.unit,), "socket": (), "timer": (self.timer,)}[self.start]
        return (*(socket.unit for socket in self.sockets), *own)

    @property
    def restarts(self) -> tuple[str, ...]:
        """The units to restart when its code, config, credentials or user change."""
        return {"boot": (self.unit, *self.bound_units), "socket": self.active_units, "timer": ()}[self.start]

    def describe(self) -> Iterator[r.Resource]:
        """Its folders, config and unit files. The user, code and credentials come from earlier roles."""
        user = self.user.name if self.user else "root"
        private = r.Directory(path="", owner=user, group=user, mode=0o700, restarts=self.restarts)
        wanted = [*(replace(private, path=path) for path in self.state), *self.resources()]
        wanted += (r.StoreMarker(path=store.marker, store=store) for store in self.stores)
        if config := self.config:
            mode = 0o640 if self.user else 0o644
            file = r.File(path=config.path, content=config.content(), group=user, mode=mode)
            wanted.append(replace(file, restarts=self.restarts))
        yield from _with_parent_folders(wanted)
        restarts = self.restarts or self.active_units
        yield self._unit_file("service", self.unit, restarts)
        if self.start == "timer":
            yield self._unit_file("timer", self.timer, restarts)
        for socket in self.sockets:
            yield from self.describe_socket(socket)

    def describe_socket(self, socket: SocketUnit) -> Iterator[r.Resource]:
        restarts = tuple(dict.fromkeys((socket.unit, *self.restarts)))
        if socket.group:
            yield from _with_parent_folders(
                [r.Socket(path=socket.address, group=socket.group, restarts=restarts)]
            )
        yield self._unit_file("socket", socket.unit, restarts, socket=socket)

    def units(self) -> Iterator[r.Unit]:
        for name in self.active_units:
            paused_with = self.agent if self.stopped_by_pause else None
            yield r.Unit(name, self.ready_url if name == self.unit else None, paused_with)

    def _unit_file(self, kind: str, name: str, restarts: tuple[str, ...], **values: object) -> r.File:
        """Each instance gets a whole file of its own, so any drop-in is somebody else's."""
        condition = pause.unit_condition(self.agent) if self.agent and self.stopped_by_pause else None
        content = render(
            f"etc/systemd/system/sendless.{kind}.j2", service=self, condition=condition, **values
        )
        return r.File(path=f"{layout.UNITS}/{name}", content=content, restarts=restarts)


@dataclass(frozen=True)
class ServiceKind:
    instances: Callable[[Target], Iterable[Service]]
    role: str
    data: tuple[str, ...]


def service(
    role: str = "unattended", data: tuple[str, ...] = ()
) -> Callable[[Callable[[Target], Iterable[Service]]], ServiceKind]:
    """Declare a kind of service by a function that yields its instances on a host.

    `role` names the role that starts it. `data` names the folders that `remove` keeps unless told to purge.
    """
    return lambda instances: ServiceKind(instances, role, data)


def _with_parent_folders(resources: list[r.Resource]) -> Iterator[r.Resource]:
    """Put before each path those of its folders that are the kit's own and are not described."""
    described = r.paths(resources)
    for resource in resources:
        for folder in reversed(PurePosixPath(resource.path).parents) if isinstance(resource, r.Node) else ():
            if "/sendless" in str(folder) and str(folder) not in described:
                yield r.Directory(path=str(folder))
        yield resource
