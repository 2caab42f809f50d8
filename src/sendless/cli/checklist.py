"""All that a site still lacks. It tries what `apply` needs in the same order, but goes on after a failure."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sendless.artifacts.gog.fetch import fetch_build
from sendless.artifacts.gog.requirements import needed_builds, require_pins
from sendless.cli.starter import placeholders_in
from sendless.converge.site_checks import check_settings
from sendless.credentials import page_certificate, remote_agent
from sendless.credentials.certificate import KeyPair, certificate_problems
from sendless.credentials.vault.kv import Mount
from sendless.credentials.vault.secrets import SecretReader, client_path, parse_lane_client, token_path
from sendless.credentials.vault.session import log_in
from sendless.errors import BadInput, SendlessError, Unreachable
from sendless.host.common.operations import BuildKind
from sendless.site.layout import Agent, Lane, Listener, agents_on, lanes_on
from sendless.site.model import Site


@dataclass(frozen=True)
class Missing:
    what: str
    error: SendlessError
    blocks_apply: bool


@dataclass
class Checklist:
    missing: list[Missing] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)  # what, and the earlier thing that it needs
    builds: set[tuple[str, BuildKind]] = field(default_factory=set)  # those that passed
    lanes: dict[str, str] = field(default_factory=dict)  # "authorized" or "waiting", for those that passed

    @property
    def blockers(self) -> list[Missing]:
        return [each for each in self.missing if each.blocks_apply]

    def add(self, what: str, error: SendlessError, *, blocks_apply: bool) -> None:
        """Lanes that share a client, or reads of a Vault that has just sealed, fail in the same words."""
        if all(str(each.error) != str(error) for each in self.missing):
            self.missing.append(Missing(what, error, blocks_apply))

    @contextmanager
    def trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except SendlessError as error:
            self.add(what, error, blocks_apply=True)


def make_checklist(site: Site, hosts: Sequence[str]) -> Checklist:
    found = Checklist()
    agents = [agent for host in hosts for agent in agents_on(site, host)]
    lanes = {lane.name: lane for host in hosts for lane in lanes_on(site, host)}
    for agent in agents:
        with found.trying("settings"):
            check_settings(agent)
    _check_builds(found, site, hosts)

    vault = _VaultChecks(found, site)
    for lane in lanes.values():
        vault.check_lane(lane)
    for agent in agents:
        vault.check_secrets(agent)
    for agent in agents:
        if agent.listener:
            vault.check_listener(agent.listener)
    for host in hosts:
        vault.check_page(host)

    # An address that Google has granted a token for is no placeholder, whatever it looks like.
    proved = {lanes[name].mailbox for name, status in found.lanes.items() if status == "authorized"}
    unproved = {lane.mailbox for lane in lanes.values()} - proved
    found.missing[:0] = [Missing("placeholder", x, False) for x in placeholders_in(site, unproved, hosts)]
    return found


def _check_builds(found: Checklist, site: Site, hosts: Sequence[str]) -> None:
    needed = needed_builds(site, hosts)
    for arch in dict.fromkeys(arch for arch, _ in needed):
        with found.trying("build"):
            require_pins(site, [build for build in needed if build[0] == arch])
    for arch, pins in site.gog.builds.items():
        for kind, pin in pins.items():
            # `apply` also opens any archive whose program has no digest yet.
            if (arch, kind) in needed or (pin.is_archive and not pin.binary_sha256):
                with found.trying("build"):
                    fetch_build(kind, arch, pin, site.gog.version)
                    found.builds |= {(arch, kind)}.intersection(needed)


class _VaultChecks:
    def __init__(self, found: Checklist, site: Site) -> None:
        self._found, self._site = found, site
        self._mount: Mount | None = None
        with found.trying("vault"):
            self._mount = Mount(log_in(os.environ), site.vault.mount)

    def check_lane(self, lane: Lane) -> None:
        path, token, client = client_path(self._site, lane), f"the token of {lane.name}", None
        if mount := self._mount_for(f"the OAuth client of {lane.mailbox}"):
            with self._found.trying("client"):
                client = parse_lane_client(self._site, lane, mount.read_cached(path), mount.place(path))
        if not (mount := self._mount_for(token)):
            return
        place, step = mount.place(token_path(lane)), f"Run `sendless authorize {lane.mailbox} {lane.kind}`."
        with self._found.trying("token"):
            if (entry := mount.read_cached(token_path(lane))) is None:
                self._found.lanes[lane.name] = "waiting"
                cause = f"The lane {lane.name} has no token, and does not work until it has one."
                self._found.add("token", BadInput(place, cause, step), blocks_apply=False)
            elif client is None:
                self._found.unchecked[token] = "its OAuth client"
            else:
                SecretReader(self._site, mount).lane_secret(lane)
                self._found.lanes[lane.name] = "authorized"
                # `authorize` writes it in UTC, in which form text sorts as time does.
                if (end := str(entry.get("expires_at") or "")) and end < datetime.now(UTC).isoformat():
                    cause = "This token has passed the end that Google set for it."
                    self._found.add("token", BadInput(place, cause, step), blocks_apply=False)

    def check_secrets(self, agent: Agent) -> None:
        for name in agent.settings.openclaw.secrets if agent.settings.openclaw else ():
            if mount := self._mount_for(f"{name} of {agent.name}"):
                with self._found.trying("secret"):
                    SecretReader(self._site, mount).agent_secret(agent.name, name)

    def check_listener(self, listener: Listener) -> None:
        if mount := self._mount_for(f"the bearer token and certificate of {listener.agent}"):
            bearer, tls = remote_agent.bearer_path(listener.agent), remote_agent.tls_path(listener.agent)
            with self._found.trying("bearer"):
                remote_agent.bearer_hash(listener.agent, mount.read_cached(bearer), mount.place(bearer))
            with self._found.trying("certificate"):
                pair = remote_agent.stored_key_pair(listener, mount.read_cached(tls), mount.place(tls))
                step = remote_agent.renewal_hint(listener.agent)
                self._check_dates(pair, listener.settings.name, mount.place(tls), step)

    def check_page(self, host: str) -> None:
        page = self._site.hosts[host].page
        if page and not page.behind_proxy and (mount := self._mount_for(f"the page's certificate on {host}")):
            with self._found.trying("certificate"):
                pair, path = page_certificate.stored_pair(mount, host, page), page_certificate.path_of(host)
                self._check_dates(pair, page.name, mount.place(path), page_certificate.renewal_hint(host))

    def _check_dates(self, pair: KeyPair, name: str, place: str, step: str) -> None:
        for problem in certificate_problems(pair.chain[0], name, datetime.now(UTC)):
            error = BadInput(place, f"The certificate {problem}.", step)
            self._found.add("certificate", error, blocks_apply=False)

    def _mount_for(self, what: str) -> Mount | None:
        """A Vault that has stopped answering is not asked again, since each request would time out."""
        reads = (each for each in self._found.missing if each.what != "build")
        if self._mount is None or any(isinstance(each.error, Unreachable) for each in reads):
            self._found.unchecked[what] = "Vault"
            return None
        return self._mount
