"""The kit's own programs, which root owns and nobody else can change."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import sendless.host
from sendless.converge.operations import ensure, role
from sendless.converge.resources import Directory, File, Resource
from sendless.site import layout
from sendless.site.layout import Target
from sendless.templates import render

SOURCE = Path(sendless.host.__file__).parent


@role("Runtime")
def deploy_runtime(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    gates = tuple(agent.gate_service for agent in target.agents)
    lanes = tuple(lane.service for lane in target.lanes)
    package = f"{layout.LIB}/sendless"
    for folder in (layout.ETC, layout.RUN, layout.OPT, layout.BIN, layout.LIB, package):
        yield Directory(path=folder)
    yield File(path=f"{package}/__init__.py", content=(SOURCE.parent / "__init__.py").read_text("utf-8"))
    for name, source in _modules().items():
        path = f"{package}/host/{name}"
        if path.endswith("/__init__.py"):
            yield Directory(path=path.removesuffix("/__init__.py"))
        yield File(path=path, content=source, restarts=gates if name.startswith("gate/") else gates + lanes)
    yield File(path=layout.RELAY, content=(SOURCE / "agent/relay.py").read_text("utf-8"), mode=0o755)
    yield launcher("confine", "root.confine")
    yield launcher("firewall", "root.firewall", restarts=(layout.FIREWALL_UNIT,))
    yield launcher("lane", "lane.main", restarts=lanes)
    yield launcher("gate", "gate.main", layout.VENDOR, restarts=gates)
    users = [agent.user for agent in target.agents]
    yield File(path=layout.APT_HOOK, content=render("etc/apt/apt.conf.d/90sendless.j2", users=users))


def launcher(name: str, module: str, *libraries: str, restarts: tuple[str, ...] = ()) -> File:
    content = render("opt/sendless/bin/launcher.j2", module=module, path=[layout.LIB, *libraries])
    return File(path=f"{layout.BIN}/sendless-{name}", content=content, mode=0o755, restarts=restarts)


@cache
def _modules() -> dict[str, str]:
    """By path, with each package's __init__.py ahead of all else in it."""
    paths = sorted(
        SOURCE.rglob("*.py"), key=lambda path: (path.parent, path.name != "__init__.py", path.name)
    )
    return {path.relative_to(SOURCE).as_posix(): path.read_text("utf-8") for path in paths}
