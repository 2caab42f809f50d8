"""Derive from the site what the collector must examine, and pack the collector into a script."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from posixpath import basename, dirname
from typing import Any

from sendless import __version__
from sendless.audit.egress_probes import probes_for
from sendless.audit.page_probes import page_probes
from sendless.audit.services import ROOT, expected_services
from sendless.converge import resources
from sendless.errors import BadInput
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit.main import CollectRequest, collect_facts
from sendless.host.root.audit.scope import AgentScope, Depth, EarlierHead, Scope
from sendless.roles import describe
from sendless.roles.scope import agent_scope, layout_scope, page_scope
from sendless.site import layout
from sendless.site.layout import Agent, Platform, Target
from sendless.site.model import Site
from sendless.ssh import bundle

SECRETS = (
    resources.LaneCredential,
    resources.AgentSecrets,
    resources.EgressKeys,
    resources.GatewayToken,
    resources.ListenerKey,
    resources.PageKey,
)
LogHeads = Mapping[str, Mapping[str, Any]]  # the last entry of each agent's log in an earlier report


def script(scopes: Iterable[Scope]) -> str:
    request = CollectRequest(__version__, {scope.host: scope for scope in scopes})
    return bundle.script(collect_facts, request)


def scope_for(site: Site, host: str, depth: Depth, heads: LogHeads | None = None) -> Scope:
    """The host is not contacted, so the scope covers each architecture that the site has builds for."""
    targets = possible_targets(site, host)
    nodes = {x.path: x for target in targets for x in describe(target) if isinstance(x, resources.Node)}
    agents, page = targets[0].agents, targets[0].page
    scope = replace(
        layout_scope(targets[0]),
        agents=[_agent_scope(agent, nodes) for agent in agents],
        services={x.unit: x.user for x in expected_services(targets[0]) if x.user != ROOT},
        page=replace(page_scope(targets[0], page), probes=page_probes(page)) if page else None,
        builds={target.platform.arch: list(target.builds.values()) for target in targets},
        paths=sorted(nodes),
        secret_paths=sorted(path for path, node in nodes.items() if isinstance(node, SECRETS)),
        units=sorted(basename(path) for path in nodes if dirname(path) == layout.UNITS),
    )
    digest = hashlib.sha256(json.dumps(asdict(scope)).encode()).hexdigest()
    earlier_heads = {}
    for agent in agents:
        if heads and agent.name in heads:
            kept_from = timestamp(time.time() - agent.settings.log_retention_days * 86400)
            earlier_heads[agent.name] = EarlierHead(**heads[agent.name], kept_from=kept_from)
    return replace(scope, depth=depth, digest=digest, earlier_heads=earlier_heads)


def possible_targets(site: Site, host: str) -> list[Target]:
    """One for each architecture that the host may have, and for which the site pins all of its builds."""
    homes = {agent.user: Scope.home_placeholder(agent.user) for agent in layout.agents_on(site, host)}
    stated = site.hosts[host].arch
    targets, errors = [], []
    for arch in [stated] if stated else sorted(site.gog.builds) or ["x86_64"]:
        target = Target(site, host, Platform(arch, "3.11", homes))
        try:
            targets += [target] if target.builds else []
        except BadInput as error:
            errors.append(error)
    if not targets:
        raise errors[0]
    return targets


def _agent_scope(agent: Agent, nodes: dict[str, resources.Node]) -> AgentScope:
    scope, config_file = agent_scope(agent), nodes.get(agent.openclaw_config)
    config = json.loads(config_file.content) if isinstance(config_file, resources.File) else None
    return replace(
        scope,
        owned_paths=sorted(path for path, node in nodes.items() if node.owner == agent.user),
        egress=replace(scope.egress, probes=list(probes_for(agent))) if scope.egress else None,
        public_strings=sorted(set(_strings_in(config))),
    )


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
