"""A gate for each agent: its MCP server, with no token and no network."""

from collections.abc import Iterator
from functools import partial

from sendless.converge.resources import BearerHash, Directory, Group, ListenerKey, Resource, User
from sendless.host.common import journal_copy
from sendless.host.common.approvers import users_among
from sendless.host.common.stores import MARKERS
from sendless.host.gate import config
from sendless.roles.service import Config, Program, Service, Settings, SocketUnit, service
from sendless.roles.services.lane import lane_config
from sendless.site import layout, shared_mailboxes
from sendless.site.layout import Agent, Target
from sendless.site.remote import Endpoint

GATE = Program("gate", "sendless.host.gate.main", uses_wheels=True, plugins="sendless.host.gate.tools")
REVIEW = Program("review", "sendless.host.review.main", uses_wheels=True)


# A purge takes the markers first, so that one that is cut short leaves no store looking lost.
@service(role="gates", data=(MARKERS, layout.GATE_STATES, layout.AGENT_FILES))
def gates(target: Target) -> Iterator[Service]:
    return (gate(target, agent) for agent in target.agents)


def gate(target: Target, agent: Agent) -> Service:
    main = SocketUnit(unit=agent.gate_socket_unit, address=agent.gate_socket, group=agent.user, name="main")
    groups = {layout.RENDERER_GROUP, *(lane.socket_group for lane in agent.lanes)}
    return Service(
        unit=agent.gate_service,
        description=f"sendless gate of the agent {agent.name}",
        user=User(agent.gate_user, agent.gate_state, tuple(sorted(groups))),
        program=GATE,
        arguments=("serve", agent.gate_config),
        config=Config(agent.gate_config, lambda: gate_config(target, agent).model_dump_json(indent=2) + "\n"),
        credentials=tuple(tls_key(agent)),
        sockets=(main, *review_socket(agent), *https_socket(agent), *refusals_socket(agent)),
        state=(agent.gate_state,),
        stores=agent.stores,
        resources=partial(_resources, agent),
        commands=(REVIEW,) if agent.approvers else (),
        agent=agent.name,
        stopped_by_pause=True,
        settings={
            "Type": "notify",
            "ReadWritePaths": agent.downloads,
            "UMask": "0027",
            "Restart": "always",
            "RestartSec": 2,
            "KillMode": "mixed",
            "TimeoutStartSec": 300,
            "MemoryMax": "2G",
            "TasksMax": 256,
            "PrivateNetwork": "yes",
            "IPAddressDeny": "any",
            "NoExecPaths": f"{agent.gate_state} {agent.downloads} /tmp /var/tmp /dev/shm",
            "RemoveIPC": "yes",
        },
    )


def _resources(agent: Agent) -> Iterator[Resource]:
    # Each side writes one folder and reads the other. Setgid gives a new file the reader's group.
    shared = partial(Directory, mode=0o2750, restarts=(agent.gate_service,))
    yield Directory(path=f"{layout.AGENT_FILES}/{agent.name}", restarts=(agent.gate_service,))
    yield shared(path=agent.outbox, owner=agent.user, group=agent.gate_user)
    yield shared(path=agent.downloads, owner=agent.gate_user, group=agent.user)
    yield from review_group(agent)
    yield from bearer_hash(agent)


def review_group(agent: Agent) -> Iterator[Group]:
    if agent.deciders:
        yield Group(
            agent.review_group, members=tuple(sorted(users_among(agent.deciders))), logins=agent.approvers
        )


def review_socket(agent: Agent) -> Iterator[SocketUnit]:
    if agent.deciders:
        yield SocketUnit(
            unit=f"sendless-review@{agent.name}.socket",
            description=f"sendless approvers' socket of the agent {agent.name}",
            address=agent.review_socket,
            group=agent.review_group,
            logins=agent.approvers,
            name=config.REVIEW_SOCKET,
        )


def https_socket(agent: Agent) -> Iterator[SocketUnit]:
    if listener := agent.listener:
        yield SocketUnit(
            unit=listener.socket_unit,
            description=f"sendless HTTPS listener of the agent {agent.name}",
            address=listener.settings.local_address,
            name=config.HTTPS_SOCKET,
            # Whatever closes the gate's own socket closes this too.
            unit_settings={"BindsTo": agent.gate_socket_unit, "After": agent.gate_socket_unit},
            settings=listener_settings(listener.settings),
        )


def listener_settings(endpoint: Endpoint) -> Settings:
    allowed = " ".join(endpoint.allowed)
    return {
        "BindIPv6Only": "both",
        "FreeBind": "yes",  # The address may be a VPN's, which comes up later.
        **({"IPAddressDeny": "any", "IPAddressAllow": allowed} if allowed else {}),
    }


def refusals_socket(agent: Agent) -> Iterator[SocketUnit]:
    if egress := agent.egress:
        yield SocketUnit(
            unit=egress.gate_socket_unit,
            description=f"sendless socket for the egress refusals of the agent {agent.name}",
            address=egress.gate_socket,
            group=egress.user,
            name=config.REFUSALS_SOCKET,
        )


def tls_key(agent: Agent) -> Iterator[ListenerKey]:
    if listener := agent.listener:
        restarts = (agent.gate_service,)
        yield ListenerKey(
            path=listener.credential, name=config.TLS_CREDENTIAL, agent=agent.name, restarts=restarts
        )


def bearer_hash(agent: Agent) -> Iterator[BearerHash]:
    if agent.listener:
        yield BearerHash(path=agent.listener.bearer, agent=agent.name, group=agent.gate_user)


def gate_config(target: Target, agent: Agent) -> config.GateConfig:
    def mailbox(name: str) -> config.Mailbox:
        lanes = {
            lane.kind: config.LaneAddress(socket=lane.socket, expected=lane_config(target, lane))
            for lane in agent.lanes
            if lane.mailbox == name
        }
        mine = target.site.mailboxes[name]
        others = shared_mailboxes.other_agents_addresses(target.site, agent.name, name)
        return config.Mailbox(account=mine.account, lanes=lanes, catch_all=mine.catch_all, others=others)

    listener, settings = agent.listener, agent.settings
    return config.GateConfig(
        agent=agent.name,
        user=agent.user,
        state=agent.gate_state,
        outbox=agent.outbox,
        downloads=agent.downloads,
        renderer=layout.RENDERER_SOCKET,
        journal=journal_copy.SOCKET,
        remote=config.RemoteConfig(url=listener.settings.url, bearer=listener.bearer) if listener else None,
        mailboxes={name: mailbox(name) for name in settings.mailboxes},
        policy=settings.policy,
        review=config.Review(
            approvers=agent.deciders,
            expiry=settings.approvals_expire,
            send_lanes=agent.send_lanes,
            notify_socket=agent.notify_socket if settings.notify else None,
            chat_socket=agent.chat_socket,
        ),
        scheduled=bool(agent.routines),
        closed=settings.is_closed,
        egress_user=agent.egress.user if agent.egress else None,
    )
