"""The owners' page, and the two small services that reach what it must not: root's state, and the logs."""

from collections.abc import Iterator
from functools import partial

from sendless.converge.resources import PageKey, User
from sendless.host.activity.main import ActivityConfig
from sendless.host.common import pause
from sendless.host.common.remote_call import to_json
from sendless.host.page import config
from sendless.host.root.apply import rotation_log
from sendless.host.root.page_helper import HelpedAgent, HelperConfig
from sendless.roles.service import Config, Program, Service, Settings, SocketUnit, service
from sendless.roles.services import schedule, self_check
from sendless.roles.services.gate import gate, listener_settings
from sendless.site import layout, shared_mailboxes
from sendless.site.layout import Agent, Page, Target

PAGE = Program("page", "sendless.host.page.main", uses_wheels=True, data=("static", "templates"))
_RESTART: Settings = {"Type": "notify", "Restart": "always", "RestartSec": 2}
_NO_NETWORK = {"PrivateNetwork": "yes", "IPAddressDeny": "any"}


@service(data=(Page.state,))
def page_services(target: Target) -> Iterator[Service]:
    if page := target.page:
        yield from (_activity_reader(target, agent) for agent in page.agents)
        yield _helper(target, page)
        yield _page(target, page)


def _page(target: Target, page: Page) -> Service:
    sending = {mailbox for agent in page.agents for mailbox in agent.send_lanes}
    groups = {layout.RENDERER_GROUP, *(agent.review_group for agent in page.agents)}
    groups |= {lane.socket_group for lane in target.lanes if lane.kind == "send" and lane.mailbox in sending}
    key = PageKey(path=page.credential, name=config.TLS_CREDENTIAL, host=target.name)
    port = SocketUnit(
        unit=page.socket_unit, address=page.settings.local_address, settings=listener_settings(page.settings)
    )
    return Service(
        unit=page.service,
        description="sendless owners' page",
        user=User(page.user, page.state, tuple(sorted(groups))),
        program=PAGE,
        arguments=("serve", page.config),
        config=Config(page.config, lambda: page_config(target, page).model_dump_json(indent=2) + "\n"),
        credentials=() if page.settings.behind_proxy else (key,),
        sockets=(port,),
        state=(page.state,),
        # The firewall is what keeps the agents from its port.
        unit_settings={"BindsTo": layout.FIREWALL_UNIT, "After": layout.FIREWALL_UNIT},
        also_wanted_by=(layout.FIREWALL_UNIT,),
        settings={
            **_RESTART,
            **_NO_NETWORK,  # It answers on the socket that systemd opened, and can open no connection.
            "TimeoutStartSec": 300,
            "MemoryMax": "1G",
            "TasksMax": 128,
            "NoExecPaths": f"{page.state} /tmp /var/tmp /dev/shm",
            "RemoveIPC": "yes",
        },
    )


def page_config(target: Target, page: Page) -> config.PageConfig:
    def described(agent: Agent) -> config.AgentConfig:
        settings = agent.settings
        others = partial(shared_mailboxes.other_agents_addresses, target.site, agent.name)
        return config.AgentConfig(
            name=agent.name,
            owners=settings.owners,
            timezone=settings.zone,
            accounts={name: target.site.mailboxes[name].account for name in settings.mailboxes},
            shared=tuple(
                x for x in settings.mailboxes if settings.identities or settings.triage or others(x)
            ),
            can_send=bool(agent.send_lanes),
            has_routines=bool(agent.routines),
            is_closed=settings.is_closed,
            policy=settings.policy,
            review_socket=agent.review_socket,
            activity_socket=agent.activity_socket,
        )

    return config.PageConfig(
        url=page.settings.url,
        behind_proxy=page.settings.behind_proxy,
        state=page.state,
        renderer=layout.RENDERER_SOCKET,
        helper=page.helper_socket,
        agents=tuple(map(described, page.agents)),
    )


def _activity_reader(target: Target, agent: Agent) -> Service:
    lanes = {lane.mailbox: lane.socket for lane in agent.lanes if lane.kind == "read"}
    settings, path = ActivityConfig(agent.name, agent.activity_log, lanes), f"{agent.etc}/activity.json"
    socket = SocketUnit(
        unit=f"sendless-activity@{agent.name}.socket", address=agent.activity_socket, group=Page.user
    )
    return Service(
        unit=agent.activity_service,
        description=f"sendless activity reader of the agent {agent.name}",
        user=gate(target, agent).user,
        program=Program("activity", "sendless.host.activity.main"),
        arguments=(path,),
        config=Config(path, lambda: to_json(settings, indent=2) + "\n"),
        sockets=(socket,),
        agent=agent.name,
        settings={
            **_RESTART,
            **_NO_NETWORK,
            # A reader of the log needs SQLite's index file beside it. The mount is of the folder above,
            # since `restore` and `reset-store` may replace the agent's own while this runs.
            "ReadWritePaths": layout.GATE_STATES,
            "MemoryMax": "256M",
            "TasksMax": 32,
            "NoExecPaths": f"{layout.GATE_STATES} /tmp /var/tmp /dev/shm",
        },
    )


def _helper(target: Target, page: Page) -> Service:
    def helped(agent: Agent) -> HelpedAgent:
        units = {
            "gate": agent.gate_service,
            "openclaw": agent.openclaw_service if agent.settings.openclaw else None,
            "egress": agent.egress.service if agent.egress else None,
        }
        lanes = {x.name: x.socket for x in target.lanes if x.mailbox in agent.settings.mailboxes}
        present = {part: unit for part, unit in units.items() if unit}
        return HelpedAgent(list(agent.settings.owners), present, lanes, schedule.queries(agent))

    agents = {agent.name: helped(agent) for agent in page.agents}
    settings = HelperConfig(agents, self_check.queries(target), layout.UNITS)
    path = f"{layout.ETC}/page-helper.json"
    return Service(
        unit=page.helper_service,
        description="sendless helper of the owners' page",
        user=None,
        program=Program("page-helper", "sendless.host.root.page_helper"),
        arguments=(path,),
        config=Config(path, lambda: to_json(settings, indent=2) + "\n"),
        sockets=(
            SocketUnit(unit="sendless-page-helper.socket", address=page.helper_socket, group=page.user),
        ),
        settings={
            **_RESTART,
            **_NO_NETWORK,
            "StateDirectory": pause.FOLDER.removeprefix("/var/lib/"),
            "LogsDirectory": rotation_log.FOLDER.name,
            "LogsDirectoryMode": "0700",
            "UMask": "0022",
            "MemoryMax": "256M",
            "TasksMax": 64,
        },
    )
