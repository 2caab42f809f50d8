"""The code that the host's services import, and no more. Root owns it, and nobody else can change it."""

from collections.abc import Iterator

from sendless.converge.resources import Directory, File, Resource, Wheels
from sendless.converge.role import role
from sendless.roles import services
from sendless.roles.service import Program
from sendless.site import layout
from sendless.site.layout import Target
from sendless.ssh.bundle import ROOT, import_closure, modules_in, packages_of
from sendless.templates import render

RELAY = "sendless.host.agent.relay"
CONFINE = Program("confine", "sendless.host.root.confine")  # The apt hook runs it.


@role("Runtime")
def deploy_runtime(target: Target) -> Iterator[Resource]:
    yield from (Directory(path=x) for x in (layout.ETC, layout.RUN, layout.OPT, layout.BIN, layout.LIB))
    programs: dict[Program, tuple[str, ...]] = {CONFINE: ()}  # each with the units that run it
    for service in services.on(target):
        programs |= {command: () for command in service.commands if command not in programs}
        if isinstance(service.program, Program):
            programs[service.program] = programs.get(service.program, ()) + service.restarts
    yield Directory(path=layout.WHEELS)
    restarts = tuple(unit for program, units in programs.items() if program.uses_wheels for unit in units)
    yield Wheels(path=layout.VENDOR, archives=layout.WHEELS, restarts=restarts)
    for program, units in programs.items():
        yield from _modules(program, units)
    for program, units in programs.items():
        path = [layout.LIB, layout.VENDOR] if program.uses_wheels else [layout.LIB]
        launcher = render("opt/sendless/bin/launcher.j2", module=program.module, path=path)
        yield File(path=program.path, content=launcher, mode=0o755, restarts=units)
    yield File(path=layout.RELAY, content=import_closure(RELAY)[RELAY], mode=0o755)
    users = [agent.user for agent in target.agents]
    yield File(path=layout.APT_HOOK, content=render("etc/apt/apt.conf.d/90sendless.j2", users=users))


def _modules(program: Program, restarts: tuple[str, ...]) -> Iterator[Resource]:
    sources = import_closure(program.module, *modules_in(program.plugins) if program.plugins else ())
    for package in packages_of(sources):
        yield Directory(path=_path(package))
        yield File(path=f"{_path(package)}/__init__.py", content="", restarts=restarts)
    yield from (
        File(path=f"{_path(name)}.py", content=text, restarts=restarts) for name, text in sources.items()
    )
    for folder in (f"{program.module.rpartition('.')[0]}.{name}" for name in program.data):
        yield Directory(path=_path(folder))
        for file in sorted(ROOT.joinpath(*folder.split(".")).iterdir()):
            yield File(
                path=f"{_path(folder)}/{file.name}", content=file.read_text("utf-8"), restarts=restarts
            )


def _path(module: str) -> str:
    return f"{layout.LIB}/{module.replace('.', '/')}"
