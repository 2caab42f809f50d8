"""The part of a collector's scope that follows from the layout. The audit and the self-check add to it."""

from sendless.host.root.audit.scope import (
    AgentScope,
    EgressScope,
    LaneScope,
    ListenerScope,
    PageScope,
    RendererScope,
    Scope,
)
from sendless.openclaw.routing import PLACEHOLDER
from sendless.site import layout, openclaw_pins
from sendless.site.layout import Agent, Egress, Page, Target

KIT_DATA = [layout.ETC, layout.RUN, f"{layout.LANE_HOMES}*", "/var/log/sendless", "/run/credentials"]


def layout_scope(target: Target) -> Scope:
    return Scope(
        host=target.name,
        digest="",
        depth="full",
        earlier_heads={},
        agents=[agent_scope(agent) for agent in target.agents],
        lanes=[
            LaneScope(x.name, x.kind, x.user, x.home, x.keyring, x.credential, x.service, x.socket, x.ledger)
            for x in target.lanes
        ],
        stores=target.stores,
        services={},
        renderer=RendererScope(layout.RENDERER_UNIT, layout.RENDERER_USER, layout.RENDERER_SOCKET, KIT_DATA),
        approvers=sorted(login for agent in target.agents for login in agent.approvers),
        builds={target.platform.arch: list(target.builds.values())},
        paths=[],
        secret_paths=[],
        trees=list(layout.TREES),
        units=[],
        agent_search_path=layout.AGENT_PATH,
        manifest=layout.MANIFEST,
        wheels_dir=layout.WHEELS,
        vendor_dir=layout.VENDOR,
        openclaw_dir=openclaw_pins.FOLDERS,
        firewall_table=layout.FIREWALL_TABLE,
        smtp_ports=list(layout.SMTP_PORTS),
        page=page_scope(target, target.page) if target.page else None,
    )


def agent_scope(agent: Agent) -> AgentScope:
    openclaw, listener = agent.settings.openclaw, None
    if https := agent.listener:
        address, port = https.settings.listen, https.settings.local_port
        listener = ListenerScope(https.socket_unit, address, port, https.credential, https.bearer)
    return AgentScope(
        name=agent.name,
        user=agent.user,
        gate_user=agent.gate_user,
        gate_unit=agent.gate_service,
        gate_config=agent.gate_config,
        gate_socket=agent.gate_socket,
        review_socket=agent.review_socket if agent.deciders else None,
        notify_socket=agent.notify_socket if agent.settings.notify else None,
        chat_socket=agent.chat_socket,
        activity_log=agent.activity_log,
        log_retention_days=agent.settings.log_retention_days,
        listener=listener,
        owned_paths=[],
        is_closed=agent.settings.is_closed,
        egress=_egress_scope(agent.egress, agent) if agent.egress else None,
        gateway_unit=agent.openclaw_service if openclaw else None,
        gateway_port=openclaw.port if openclaw else None,
        openclaw_command=openclaw.command if openclaw else None,
        openclaw_config=agent.openclaw_config if openclaw else None,
        public_strings=[],
    )


def page_scope(target: Target, page: Page) -> PageScope:
    sending = {mailbox for agent in page.agents for mailbox in agent.send_lanes}
    send_lanes = (lane for lane in target.lanes if lane.kind == "send" and lane.mailbox in sending)
    return PageScope(
        unit=page.service,
        socket_unit=page.socket_unit,
        user=page.user,
        url=page.settings.url,
        address=page.settings.listen,
        port=page.settings.local_port,
        closed_ports=list(page.settings.closed_ports),
        credential=None if page.settings.behind_proxy else page.credential,
        store=f"{page.state}/passkeys.sqlite",
        helper_unit=page.helper_service,
        own_sockets=[page.helper_socket, *(agent.activity_socket for agent in page.agents)],
        decides_on=[*(agent.review_socket for agent in page.agents), *(lane.socket for lane in send_lanes)],
        accounts=sorted({lane.account for lane in target.lanes}),
        probes=[],
    )


def _egress_scope(egress: Egress, agent: Agent) -> EgressScope:
    return EgressScope(
        unit=egress.service,
        user=egress.user,
        address=egress.address,
        port=layout.EGRESS_PORT,
        credential=egress.credential,
        refusals_socket=egress.gate_socket,
        gateway_keys=agent.secrets_env,
        placeholder=PLACEHOLDER,
        probes=[],
    )
