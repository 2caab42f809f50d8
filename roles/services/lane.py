"""A lane for each mailbox and scope, behind a socket that only its own callers can open."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial

from sendless.converge.resources import Directory, File, Group, LaneCredential, Resource, User
from sendless.host.common.approvers import PAGE_USER, users_among
from sendless.host.common.lane_config import LaneConfig
from sendless.roles.service import Config, Program, Service, SocketUnit, service
from sendless.site import layout
from sendless.site.layout import Lane, Target

LANE = Program("lane", "sendless.host.lane.main")
SEND = Program("send", "sendless.host.send.main")

# What a mailbox's agents must leave of each minute's quota.
RESERVED_UNITS = 300  # for finishing a write, for an approver's reading, and for `status` and `apply`
SEND_UNITS = 1000  # where there is a send lane: about two reviews with their sends


@service(role="lanes", data=(layout.SEND_LEDGERS,))
def lanes(target: Target) -> Iterator[Service]:
    for lane in target.lanes:
        state = (lane.home, lane.ledger) if lane.ledger else (lane.home,)
        groups = (*lane.gog_groups, layout.RENDERER_GROUP) if lane.kind == "send" else lane.gog_groups
        socket = SocketUnit(unit=lane.socket_unit, address=lane.socket, group=lane.socket_group)
        yield Service(
            unit=lane.service,
            description=f"sendless {lane.kind} lane of the mailbox {lane.mailbox}",
            user=User(lane.user, lane.home, groups),
            program=SEND if lane.kind == "send" else LANE,
            arguments=("serve", lane.config),
            config=Config(lane.config, partial(_config_text, target, lane)),
            credentials=(LaneCredential(path=lane.credential, lane=lane),),
            sockets=(replace(socket, logins=_logins(target, lane)),),
            state=state,
            stores=lane.stores,
            resources=partial(_resources, target, lane),
            settings={
                "Type": "notify",
                "Restart": "always",
                "RestartSec": 2,
                "KillMode": "mixed",  # Only the lane gets SIGTERM, so a gog call in flight can finish.
                "TimeoutStartSec": 300,
                "TimeoutStopSec": 300,
                "MemoryMax": "2G",
                "TasksMax": 512,
                "RestrictAddressFamilies": "AF_UNIX AF_INET AF_INET6",
                "NoExecPaths": " ".join([*state, "/tmp /var/tmp /dev/shm"]),
                "RemoveIPC": "yes",
            },
        )


def lane_config(target: Target, lane: Lane) -> LaneConfig:
    reads = lane.kind == "read"
    return LaneConfig(
        mailbox=lane.mailbox,
        kind=lane.kind,
        account=lane.account,
        client=lane.name,
        user=lane.user,
        home=lane.home,
        gog=target.build_for(lane.kind),
        enrol=target.build_for("enrol"),
        callers=_callers(target, lane),
        lock=lane.lock if _shares_lock(target, lane) else None,
        ledger=lane.ledger,
        renderer=layout.RENDERER_SOCKET if lane.kind == "send" else None,
        agents=tuple(agent.name for agent in target.agents if lane in agent.lanes) if reads else (),
        budget=_budget(target, lane) if reads else 0,
    )


def _config_text(target: Target, lane: Lane) -> str:
    return json.dumps(asdict(lane_config(target, lane)), indent=2) + "\n"


def _resources(target: Target, lane: Lane) -> Iterator[Resource]:
    yield Directory(path=lane.etc, group=lane.user, mode=0o750)
    if lane.kind == "send":
        yield Group(lane.socket_group, users_among(_callers(target, lane)), _logins(target, lane))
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
    return tuple(sorted({login for agent in agents for login in agent.deciders}))


def _logins(target: Target, lane: Lane) -> tuple[str, ...]:
    """The people among its callers."""
    return tuple(x for x in users_among(_callers(target, lane)) if x != PAGE_USER and lane.kind == "send")


def _budget(target: Target, lane: Lane) -> int:
    sends = replace(lane, kind="send") in target.lanes
    return target.site.mailboxes[lane.mailbox].quota - RESERVED_UNITS - sends * SEND_UNITS


def _shares_lock(target: Target, lane: Lane) -> bool:
    pair = {replace(lane, kind="draft"), replace(lane, kind="send")}
    return lane in pair and pair <= set(target.lanes)
