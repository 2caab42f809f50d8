"""Everything that a run takes to its hosts, fetched once and checked before any host is changed."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sendless.artifacts.gog.fetch import fetch_build, with_binary_digests
from sendless.artifacts.gog.requirements import needed_builds
from sendless.converge.site_checks import check_site
from sendless.credentials.operator import user_at_hostname
from sendless.credentials.vault.entries import LaneSecret
from sendless.host.common.operations import BuildKind
from sendless.openclaw.config import routing_for
from sendless.site.layout import agents_on, lanes_on
from sendless.site.load import SiteFile
from sendless.site.model import Site

if TYPE_CHECKING:
    from sendless.credentials.remote_agent import ListenerSecrets


@dataclass(frozen=True)
class DeployInputs:
    site: Site  # with the digest of every archive's program filled in
    builds: dict[tuple[str, BuildKind], Path] = field(default_factory=dict)  # by architecture and kind
    lanes: dict[str, LaneSecret] = field(default_factory=dict)  # by the lane's name
    # By agent and name: what its gateway gets, and what its egress service gets.
    agent_secrets: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    egress_keys: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    listeners: dict[str, "ListenerSecrets"] = field(default_factory=dict)  # by agent
    page_keys: dict[str, str] = field(default_factory=dict, repr=False)  # in PEM, by host
    wheels: dict[Path, str] = field(default_factory=dict)  # with their digests, once the platform is known
    operator: str = field(default_factory=user_at_hostname)  # who runs the command, for the rotation log
    site_sha256: str | None = None  # of its file, for the record of applies


def gather_inputs(site: Site, hosts: Sequence[str]) -> DeployInputs:
    """The cheapest checks come first."""
    sha256 = hashlib.sha256(site.path.read_bytes()).hexdigest() if isinstance(site, SiteFile) else None
    check_site(site, hosts)
    site = with_binary_digests(site)
    builds: dict[tuple[str, BuildKind], Path] = {
        (arch, kind): fetch_build(kind, arch, site.gog.builds[arch][kind], site.gog.version)
        for arch, kind in needed_builds(site, hosts)
    }
    return _with_secrets(DeployInputs(site, builds, site_sha256=sha256), hosts)


def _with_secrets(inputs: DeployInputs, hosts: Sequence[str]) -> DeployInputs:
    # hvac and cryptography are slow to import, and a host's snapshot need not wait for them.
    from sendless.credentials.vault.kv import Mount
    from sendless.credentials.vault.secrets import SecretReader
    from sendless.credentials.vault.session import log_in

    site = inputs.site
    mount = Mount(log_in(os.environ), site.vault.mount)  # one login: an AppRole may allow no more
    vault = SecretReader(site, mount)
    lanes = {lane.name: vault.lane_secret(lane) for host in hosts for lane in lanes_on(site, host)}
    agents = [agent for host in hosts for agent in agents_on(site, host)]
    for agent in agents:
        names = agent.settings.openclaw.secrets if agent.settings.openclaw else ()
        keys = {name: vault.agent_secret(agent.name, name) for name in names}
        inputs.agent_secrets[agent.name], inputs.egress_keys[agent.name] = routing_for(agent).split(keys)
    for listener in (agent.listener for agent in agents if agent.listener):
        from sendless.credentials.remote_agent import listener_secrets

        inputs.listeners[listener.agent] = listener_secrets(mount, listener)
    for host in hosts:
        if (page := site.hosts[host].page) and not page.behind_proxy:
            from sendless.credentials.page_certificate import stored_pair

            inputs.page_keys[host] = stored_pair(mount, host, page).pem
    return replace(inputs, lanes=lanes)
