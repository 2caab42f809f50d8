"""Work out from the site what the collector must look at, and pack it for a host."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from posixpath import basename, dirname
from typing import Any

from sendless import __version__
from sendless.converge import resources
from sendless.errors import BadInput
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit.brief import AgentBrief, Brief, Depth, LaneBrief, ListenerBrief, home_of
from sendless.host.root.audit.main import main
from sendless.roles import describe
from sendless.site import layout, openclaw_pins
from sendless.site.layout import Agent, Platform, Target
from sendless.site.model import Site
from sendless.ssh import bundle

SECRETS = (resources.LaneCredential, resources.AgentSecrets, resources.GatewayToken, resources.ListenerKey)
Heads = Mapping[str, Mapping[str, Any]]  # of the activity logs in an earlier report, by agent


def script(briefs: Iterable[Brief]) -> str:
    argument = {"version": __version__, "briefs": {brief.host: asdict(brief) for brief in briefs}}
    return bundle.script(main, argument)


def brief_for(site: Site, host: str, depth: Depth, heads: Heads | None = None) -> Brief:
    """It asks the host nothing, so it covers each architecture that the site has builds for."""
    targets = possible_targets(site, host)
    wanted = [resource for target in targets for resource in describe(target)]
    nodes = {node.path: node for node in wanted if isinstance(node, resources.Node)}
    agents, lanes = targets[0].agents, targets[0].lanes
    users = {user.name for user in wanted if isinstance(user, resources.User)}
    brief = Brief(
        host=host,
        digest="",
        depth="full",
        agents=[_agent(agent, nodes) for agent in agents],
        lanes=[
            LaneBrief(x.name, x.kind, x.user, x.home, x.keyring, x.credential, x.service, x.socket, x.ledger)
            for x in lanes
        ],
        builds={target.platform.arch: list(target.builds.values()) for target in targets},
        paths=sorted(nodes),
        secret_paths=sorted(path for path, node in nodes.items() if isinstance(node, SECRETS)),
        trees=[layout.ETC, layout.OPT],
        units=sorted(basename(path) for path in nodes if dirname(path) == layout.UNITS),
        path=layout.AGENT_PATH,
        manifest=layout.MANIFEST,
        wheels=layout.WHEELS,
        vendor=layout.VENDOR,
        table=layout.FIREWALL_TABLE,
        ports=list(layout.SMTP_PORTS),
        other_users=sorted(
            login for x in agents for login in (*x.approvers, *users.intersection([x.notify_user]))
        ),
        openclaw=openclaw_pins.FOLDERS,
        heads={},
    )
    digest = hashlib.sha256(json.dumps(asdict(brief)).encode()).hexdigest()
    earlier = {
        x.name: {**heads[x.name], "kept_from": _kept_from(x)} for x in agents if heads and x.name in heads
    }
    return replace(brief, depth=depth, digest=digest, heads=earlier)


def _kept_from(agent: Agent) -> str:
    return timestamp(time.time() - agent.settings.log_retention_days * 86400)


def possible_targets(site: Site, host: str) -> list[Target]:
    homes = {agent.user: home_of(agent.user) for agent in layout.agents_on(site, host)}
    stated = site.hosts[host].arch
    targets, problems = [], []
    for arch in [stated] if stated else sorted(site.gog.builds) or ["x86_64"]:
        target = Target(site, host, Platform(arch, "3.11", homes))
        try:
            targets += [target] if target.builds else []
        except BadInput as problem:
            problems.append(problem)
    if not targets:
        raise problems[0]
    return targets


def _agent(agent: Agent, nodes: dict[str, resources.Node]) -> AgentBrief:
    openclaw, config = agent.settings.openclaw, nodes.get(agent.openclaw_config)
    listener = None
    if agent.listener:
        remote, ours = agent.listener.settings, agent.listener
        listener = ListenerBrief(
            ours.socket_unit, remote.listen, remote.local_port, ours.credential, ours.bearer
        )
    return AgentBrief(
        name=agent.name,
        log=agent.activity_log,
        review_socket=agent.review_socket if agent.approvers else None,
        listener=listener,
        user=agent.user,
        gate_user=agent.gate_user,
        gate_socket=agent.gate_socket,
        own=sorted(path for path, node in nodes.items() if node.owner == agent.user),
        gateway=agent.openclaw_service if openclaw else None,
        command=openclaw.command if openclaw else None,
        config=agent.openclaw_config if openclaw else None,
        vocabulary=sorted(set(_strings(json.loads(config.content))))
        if isinstance(config, resources.File)
        else [],
    )


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
