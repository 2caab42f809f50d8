"""The host's two self-checks: a quick one, and a rarer one that searches the disks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sendless.converge.resources import Directory, File, Resource
from sendless.host.common import self_checks
from sendless.host.common.remote_call import to_json
from sendless.host.common.self_checks import KINDS, Kind
from sendless.host.root.apply.self_check_state import SelfCheckQuery
from sendless.roles import services
from sendless.roles.scope import layout_scope
from sendless.roles.service import Program, Service, service
from sendless.site import layout
from sendless.site.layout import Target

PROGRAM = Program("self-check", "sendless.host.root.self_check.main")


@service(data=(str(self_checks.FOLDER),))
def self_check_services(target: Target) -> Iterator[Service]:
    for kind, query in zip(KINDS, queries(target), strict=True):
        yield Service(
            unit=query.service,
            description=f"sendless {kind} self-check",
            user=None,
            program=PROGRAM,
            arguments=(layout.SELF_CHECK_CONFIG, kind),
            resources=partial(_resources, target) if kind == KINDS[0] else tuple,
            start="timer",
            interval=_intervals(target)[kind],
            delay=query.delay,
            sandbox="none",  # It has to see the host as an agent does, and to become each of the kit's users.
            settings={
                "Type": "oneshot",
                "TimeoutStartSec": self_checks.TIMEOUT_SECONDS[kind],
                "SuccessExitStatus": "SIGTERM",
                "Nice": 0 if kind == "quick" else 10,
                "LimitCORE": 0,
            },
        )


def queries(target: Target) -> list[SelfCheckQuery]:
    delay = min(_intervals(target).values())
    units = (f"{layout.SELF_CHECK}{kind}" for kind in KINDS)
    return [
        SelfCheckQuery(kind, f"{x}.service", f"{x}.timer", delay)
        for kind, x in zip(KINDS, units, strict=True)
    ]


def _intervals(target: Target) -> dict[Kind, int]:
    return {"quick": target.settings.self_check.quick, "full": target.settings.self_check.full}


def _resources(target: Target) -> Iterator[Resource]:
    declared, agents = services.on(target), {agent.user for agent in target.agents}
    scope = replace(
        layout_scope(target),
        services={x.unit: x.user.name for x in declared if x.user and x.user.name not in agents},
        secret_paths=sorted({secret.path for x in declared for secret in x.credentials}),
        units=[x.unit for x in declared],
    )
    config = to_json({"scope": scope, "every": _intervals(target), "unit_folder": layout.UNITS}, indent=2)
    timers = tuple(query.timer for query in queries(target))
    yield File(path=layout.SELF_CHECK_CONFIG, content=config + "\n", mode=0o600, restarts=timers)
    yield Directory(path=str(self_checks.FOLDER))
