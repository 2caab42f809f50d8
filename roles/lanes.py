"""A sandboxed service for each mailbox and lane, behind a socket that only its own callers can open."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace

from sendless.converge.operations import ensure, role
from sendless.converge.resources import Directory, File, Group, Resource, Socket, Unit
from sendless.host.common.lane_config import CREDENTIAL_NAME, LaneConfig
from sendless.roles.runtime import launcher
from sendless.roles.units import unit_file
from sendless.site import layout
from sendless.site.layout import Lane, Target


@role("Lanes")
def deploy_lanes(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    yield from (
        Directory(path=path) for path in (f"{layout.ETC}/lanes", f"{layout.RUN}/lanes", layout.LANE_HOMES)
    )
    for mailbox in sorted({lane.mailbox for lane in target.lanes}):
        yield Directory(path=f"{layout.LANE_HOMES}/{mailbox}")
    yield from _for_sending(target)
    for lane in target.lanes:
        service, both = (lane.service,), (lane.socket_unit, lane.service)
        settings = json.dumps(asdict(lane_config(target, lane)), indent=2) + "\n"
        yield Directory(path=lane.home, owner=lane.user, group=lane.user, mode=0o700, restarts=service)
        yield Directory(path=lane.etc, group=lane.user, mode=0o750)
        yield File(path=lane.config, content=settings, group=lane.user, mode=0o640, restarts=service)
        yield unit_file(lane.service, service, lane=lane, credential=CREDENTIAL_NAME)
        yield unit_file(lane.socket_unit, both, lane=lane)
        yield Socket(path=lane.socket, group=lane.socket_group, restarts=both)
    yield from (Unit(name) for lane in target.lanes for name in (lane.socket_unit, lane.service))


def _for_sending(target: Target) -> Iterator[Resource]:
    runners = [lane for lane in target.lanes if lane.kind == "send"]
    if runners:
        yield launcher("send", "send.main", restarts=tuple(lane.service for lane in runners))
        yield Directory(path=layout.SEND_LEDGERS)
    for lane in runners:
        yield Group(lane.socket_group, members=_callers(target, lane), enlists=True)
        ledger = f"{layout.SEND_LEDGERS}/{lane.mailbox}"
        yield Directory(path=ledger, owner=lane.user, group=lane.user, mode=0o700, restarts=(lane.service,))
        if _shares_lock(target, lane):
            # Whoever can read the file can hold the lock, so only these two can.
            draft = replace(lane, kind="draft")
            both = (draft.service, lane.service)
            yield File(
                path=lane.lock, content="", owner=draft.user, group=lane.user, mode=0o440, restarts=both
            )


def _callers(target: Target, lane: Lane) -> tuple[str, ...]:
    if lane.kind != "send":
        return tuple(agent.gate_user for agent in target.agents if lane in agent.lanes)
    agents = [agent for agent in target.agents if lane.mailbox in agent.send_lanes]
    return tuple(sorted({login for agent in agents for login in agent.approvers}))


def _shares_lock(target: Target, lane: Lane) -> bool:
    pair = {replace(lane, kind="draft"), replace(lane, kind="send")}
    return lane in pair and pair <= set(target.lanes)


def lane_config(target: Target, lane: Lane) -> LaneConfig:
    return LaneConfig(
        mailbox=lane.mailbox,
        kind=lane.kind,
        account=lane.account,
        client=lane.name,
        user=lane.user,
        home=lane.home,
        gog=target.builds[lane.kind],
        enrol=target.builds["enrol"],
        callers=_callers(target, lane),
        lock=lane.lock if _shares_lock(target, lane) else None,
        ledger=lane.ledger,
    )
