"""What must hold between the parts of a site, each of which is valid alone."""

from collections.abc import Collection, Iterator

from sendless.errors import BadInput, suggest
from sendless.host.common.operations import STOCK, UPSTREAM_PROFILES, own_profile
from sendless.site import people, sharing
from sendless.site.model import Site
from sendless.site.remote import clashes
from sendless.site.values import quoted


def problems(site: Site) -> Iterator[BadInput]:
    """Lazily, since each check relies on those before it having found nothing."""
    for check in (
        _dangling_names,
        _mailboxes,
        _placement,
        _neighbours,
        _listeners,
        people.problems,
        sharing.problems,
        _pins,
    ):
        yield from check(site)


def _dangling_names(site: Site) -> Iterator[BadInput]:
    def missing(place: str, names: Collection[str], noun: str, known: Collection[str]) -> Iterator[BadInput]:
        for name in names:
            if name not in known:
                yield BadInput(place, f"{quoted(name)} is not {noun} of this site.", suggest(name, known))

    for name, agent in site.agents.items():
        yield from missing(f"agents.{name}.mailboxes", agent.mailboxes, "a mailbox", site.mailboxes)
    for name, host in site.hosts.items():
        yield from missing(f"hosts.{name}.agents", host.agents, "an agent", site.agents)


def _mailboxes(site: Site) -> Iterator[BadInput]:
    for name, mailbox in site.mailboxes.items():
        if "read" not in mailbox.lanes:
            yield BadInput(
                f"mailboxes.{name}.lanes",
                "Every mailbox needs the read lane: the other lanes and the audit depend on it.",
                'Add "read".',
            )
        for lane in mailbox.clients:
            if lane not in mailbox.lanes:
                yield BadInput(
                    f"mailboxes.{name}.clients.{lane}",
                    f"This mailbox has no {lane} lane.",
                    f'Add "{lane}" to its lanes, or remove this client.',
                )


def _placement(site: Site) -> Iterator[BadInput]:
    homes: dict[str, str] = {}
    machines: dict[tuple[str, int | None], str] = {}
    for name, host in site.hosts.items():
        if (other := machines.setdefault((host.address.lower(), host.port), name)) != name:
            yield BadInput(
                f"hosts.{name}.address",
                f"{other} has the same address, and each would undo the other's work.",
                "List all of a machine's agents under one host.",
            )
        for agent in host.agents:
            if (other := homes.setdefault(agent, name)) != name:
                yield BadInput(
                    f"hosts.{name}.agents",
                    f'"{agent}" is already on {other}, and an agent lives on one host, with its ledger.',
                    "Define a second agent for this host.",
                )
    for agent in site.agents:
        if agent not in homes:
            yield BadInput(f"agents.{agent}", "No host runs this agent.", "Add it to a host's `agents`.")


def _neighbours(site: Site) -> Iterator[BadInput]:
    for host_name, host in site.hosts.items():
        users: dict[str, str] = {}
        ports: dict[int, str] = {}
        for name in host.agents:
            agent = site.agents[name]
            if agent.user == host.user:
                yield BadInput(
                    f"agents.{name}.user",
                    f'"{agent.user}" is the login for {host_name}, which has sudo.',
                    "Give the agent a user of its own.",
                )
            if (other := users.setdefault(agent.user, name)) != name:
                yield BadInput(
                    f"agents.{name}.user",
                    f'{other} also runs as "{agent.user}" on {host_name}, so they would share a gate.',
                    "Give each agent a user of its own.",
                )
            if agent.openclaw and (other := ports.setdefault(agent.openclaw.port, name)) != name:
                yield BadInput(
                    f"agents.{name}.openclaw.port",
                    f"{other} also listens on {agent.openclaw.port} on {host_name}.",
                    "Give each gateway a port of its own.",
                )


def _listeners(site: Site) -> Iterator[BadInput]:
    for host_name, host in site.hosts.items():
        agents = {name: site.agents[name] for name in host.agents}
        remotes = {name: agent.remote for name, agent in agents.items() if agent.remote}
        gateways = {name: agent.openclaw.port for name, agent in agents.items() if agent.openclaw}
        yield from clashes(host_name, remotes, gateways)


def _pins(site: Site) -> Iterator[BadInput]:
    for arch, pins in site.gog.builds.items():
        for kind, pin in pins.items():
            place = f"gog.builds.{arch}.{kind}"
            accepted = [name for name in (own_profile(kind), UPSTREAM_PROFILES.get(kind)) if name]
            if pin.profile == STOCK and STOCK not in accepted:
                yield BadInput(
                    f"{place}.profile",
                    "A stock build can send mail and export tokens, so only the send lane may have one.",
                    "Run `sendless profiles --out DIR` to see what to build.",
                )
            if pin.profile is not None and pin.profile not in accepted:
                yield BadInput(
                    f"{place}.profile",
                    f"{quoted(pin.profile)} is not a profile for the {kind} build.",
                    suggest(pin.profile, accepted),
                )
            if not pin.is_archive and pin.binary_sha256 not in (None, pin.sha256):
                yield BadInput(
                    f"{place}.binary_sha256",
                    "This is the digest of the program in a .tar.gz, and the source is not one.",
                    "Remove it, or run `sendless pin DIR` again.",
                )
