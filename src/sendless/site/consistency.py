"""Checks across the tables of a site, each of which is valid on its own."""

from sendless.errors import BadInput
from sendless.host.common.allowed_hosts import is_listed
from sendless.host.common.operations import STOCK, UPSTREAM_PROFILES, kit_profile
from sendless.host.mail.addresses import canonicalize
from sendless.host.policy.english import describe_hours
from sendless.site.model import Agent, Site
from sendless.site.network import EGRESS_PORT, SMTP_PORTS
from sendless.site.shared_mailboxes import other_agents_addresses
from sendless.site.values import quoted, require_known

RESERVED_PORTS = {22: "SSH"} | dict.fromkeys(SMTP_PORTS, "SMTP")


def check_consistency(site: Site) -> None:
    """Raise BadInput for the first problem. Each check assumes that the earlier ones passed."""
    _check_references(site)
    _check_lanes(site)
    _check_placement(site)
    for check in (_check_users_and_gateways, _check_listeners, _check_supervision, _check_page):
        for name, host in site.hosts.items():
            check(site, name, {agent: site.agents[agent] for agent in host.agents})
    for name, agent in site.agents.items():
        _check_rules_and_identities(site, name, agent)
        _check_network(name, agent)
        _check_chat(name, agent)
        _check_routines(name, agent)
    _check_pins(site)


def _check_references(site: Site) -> None:
    for name, agent in site.agents.items():
        for mailbox in agent.mailboxes:
            require_known(f"agents.{name}.mailboxes", mailbox, site.mailboxes, "a mailbox of this site")
    for name, host in site.hosts.items():
        for agent_name in host.agents:
            require_known(f"hosts.{name}.agents", agent_name, site.agents, "an agent of this site")


def _check_lanes(site: Site) -> None:
    for name, mailbox in site.mailboxes.items():
        if "read" not in mailbox.lanes:
            cause = "Every mailbox needs the read lane: the other lanes and the audit depend on it."
            raise BadInput(f"mailboxes.{name}.lanes", cause, 'Add "read".')
        for lane in mailbox.clients:
            if lane not in mailbox.lanes:
                step = f'Add "{lane}" to its lanes, or remove this client.'
                raise BadInput(f"mailboxes.{name}.clients.{lane}", f"This mailbox has no {lane} lane.", step)


def _check_placement(site: Site) -> None:
    host_by_agent: dict[str, str] = {}
    host_by_address: dict[tuple[str, int | None], str] = {}
    for name, host in site.hosts.items():
        if (other := host_by_address.setdefault((host.address.lower(), host.port), name)) != name:
            cause = f"{other} has the same address, and each would undo the other's work."
            raise BadInput(f"hosts.{name}.address", cause, "List all of a machine's agents under one host.")
        for agent in host.agents:
            if (other := host_by_agent.setdefault(agent, name)) != name:
                cause = f'"{agent}" is already on {other}, and an agent lives on one host, with its ledger.'
                raise BadInput(f"hosts.{name}.agents", cause, "Define a second agent for this host.")
    for agent in site.agents:
        if agent not in host_by_agent:
            raise BadInput(f"agents.{agent}", "No host runs this agent.", "Add it to a host's `agents`.")


def _check_users_and_gateways(site: Site, host: str, agents: dict[str, Agent]) -> None:
    agent_by_user: dict[str, str] = {}
    agent_by_port: dict[int, str] = {}
    for name, agent in agents.items():
        if agent.user == site.hosts[host].user:
            cause = f'"{agent.user}" is the login for {host}, which has sudo.'
            raise BadInput(f"agents.{name}.user", cause, "Give the agent a user of its own.")
        if (other := agent_by_user.setdefault(agent.user, name)) != name:
            cause = f'{other} also runs as "{agent.user}" on {host}, so they would share a gate.'
            raise BadInput(f"agents.{name}.user", cause, "Give each agent a user of its own.")
        if agent.openclaw and (other := agent_by_port.setdefault(agent.openclaw.port, name)) != name:
            cause = f"{other} also listens on {agent.openclaw.port} on {host}."
            raise BadInput(f"agents.{name}.openclaw.port", cause, "Give each gateway a port of its own.")


def _check_listeners(site: Site, host: str, agents: dict[str, Agent]) -> None:
    gateways = {name: agent.openclaw.port for name, agent in agents.items() if agent.openclaw}
    ports = RESERVED_PORTS | {port: f"the gateway of {name}" for name, port in gateways.items()}
    for name, agent in agents.items():
        if not (remote := agent.remote):
            continue
        if agent.openclaw:
            cause = f"This agent also has an openclaw table, which runs it on {host} itself."
            raise BadInput(f"agents.{name}.remote", cause, "Keep one of the two, or define a second agent.")
        if remote.local_port in ports:
            raise BadInput(
                f"agents.{name}.remote.{'port' if remote.port else 'url'}",
                f"Port {remote.local_port} on {host} is for {ports[remote.local_port]}.",
                "Give each remote agent a port of its own, such as 8443 and 8444.",
            )
        ports[remote.local_port] = f"the agent {name}"


def _check_supervision(site: Site, host: str, agents: dict[str, Agent]) -> None:
    agent_by_user = {agent.user: name for name, agent in agents.items()}
    for name, agent in agents.items():
        for login in agent_by_user.keys() & agent.approvers:
            cause = f'"{login}" is the user of the agent {agent_by_user[login]} on {host}, and not a person.'
            raise BadInput(f"agents.{name}.approvers", cause, "Name each approver's own login.")
        if (agent.schedule or agent.schedules) and not agent.openclaw:
            raise BadInput(
                f"agents.{name}.{'schedule' if agent.schedule else 'schedules'}",
                "The kit starts turns only in an OpenClaw that it runs, and this agent has none.",
                "Add an openclaw table, or schedule the turns where the agent runs.",
            )


def _check_page(site: Site, host: str, agents: dict[str, Agent]) -> None:
    page, place = site.hosts[host].page, f"hosts.{host}.page"
    owned = [name for name, agent in agents.items() if agent.owners]
    if not page:
        for name in owned:
            cause = f"Owners decide on a page, and {host} has none."
            raise BadInput(f"agents.{name}.owners", cause, f"Add a [{place}] table with a url.")
        return
    if not owned:
        step = 'Give one of its agents `owners`, such as ["dana"].'
        raise BadInput(place, "No agent on this host has an owner, so nobody could sign in.", step)
    taken = RESERVED_PORTS | {EGRESS_PORT: "the egress service"}
    taken |= {x.openclaw.port: f"the gateway of {name}" for name, x in agents.items() if x.openclaw}
    for port in set(page.closed_ports) & taken.keys():
        raise BadInput(place, f"Port {port} on {host} is for {taken[port]}.", "Give the page another.")
    for name, agent in agents.items():
        if agent.remote and agent.remote.local_port == page.local_port:
            cause = f"Port {page.local_port} on {host} is for the agent {name}."
            raise BadInput(place, cause, "Give the page another.")
    for name, agent in site.agents.items():
        if is_listed(page.name, page.public_port, agent.allow_hosts):
            cause = f"This lets the agent reach the page of {host}, where people approve what it asks."
            raise BadInput(f"agents.{name}.allow_hosts", cause, f"Remove the item that covers {page.name}.")


def _check_rules_and_identities(site: Site, name: str, agent: Agent) -> None:
    for number, rule in enumerate(agent.rules, start=1):
        place = f"agents.{name}.rules[{number}].mailboxes"
        for mailbox in sorted(rule.mailboxes or ()):
            require_known(place, mailbox, agent.mailboxes, "a mailbox of this agent")
    place = f"agents.{name}.identities"
    for mailbox in agent.mailboxes:
        taken = set(map(canonicalize, other_agents_addresses(site, name, mailbox)))
        for address in agent.identities:
            if canonicalize(address) in taken:
                cause = f"Another agent of {mailbox} has {quoted(address)} too, and would see its mail."
                raise BadInput(place, cause, "Give each address to one agent.")


def _check_network(name: str, agent: Agent) -> None:
    if agent.remote and agent.is_closed:
        cause = "A remote agent runs on a machine whose network the kit cannot close."
        raise BadInput(f"agents.{name}.network", cause, "Remove it.")
    if agent.allow_hosts and not agent.is_closed:
        cause = "This agent's network is open, so the list would limit nothing."
        raise BadInput(f"agents.{name}.allow_hosts", cause, 'Set network = "closed", or remove the list.')


def _check_chat(name: str, agent: Agent) -> None:
    """`openclaw.owners_chat` checks it against the agent's settings."""
    if agent.notify_chat and not (agent.openclaw and agent.is_closed):
        cause = (
            "Notices go through the egress service, which has a bot only for an OpenClaw on a closed network."
        )
        step = 'Remove network = "open"' if agent.openclaw else "Add an openclaw table"
        raise BadInput(f"agents.{name}.notify_chat", cause, f"{step}, or use `notify`.")
    if agent.chat and not (agent.notify_chat or agent.schedules):
        step = "Set notify_chat = true, add a routine under `schedules`, or remove it."
        raise BadInput(f"agents.{name}.chat", "Nothing would be written to this chat.", step)


def _check_routines(name: str, agent: Agent) -> None:
    taken = {"schedule": "the `schedule` key"} if agent.schedule else {}
    for number, routine in enumerate(agent.schedules, start=1):
        place = f"agents.{name}.schedules[{number}]"
        if routine.slug in taken:
            cause = f"{quoted(routine.name)} is too like the name of {taken[routine.slug]}."
            raise BadInput(f"{place}.name", cause, "Give each routine a name of its own.")
        taken[routine.slug] = f"routine {number}"
        if not (clock := routine.clock):
            continue
        if not (agent.timezone or agent.hours):
            step = f'Add the owner\'s under [agents.{name}], such as timezone = "Europe/Berlin".'
            raise BadInput(f"{place}.when", "A time of day needs a time zone, and this agent has none.", step)
        if agent.hours and (never := list(clock.never_within(agent.hours, agent.zone))):
            cause = (
                f"The run at {never[0]:%H:%M} ({agent.zone}) would never happen: "
                f"the agent works only {describe_hours(agent.hours)}."
            )
            raise BadInput(f"{place}.when", cause, "Choose a day and time within its `hours`, or widen them.")


def _check_pins(site: Site) -> None:
    for arch, pins in site.gog.builds.items():
        for kind, pin in pins.items():
            place = f"gog.builds.{arch}.{kind}"
            accepted = [name for name in (kit_profile(kind), UPSTREAM_PROFILES.get(kind)) if name]
            if pin.profile == STOCK and STOCK not in accepted:
                raise BadInput(
                    f"{place}.profile",
                    "A stock build can send mail and export tokens, so only the send lane may have one.",
                    "Run `sendless profiles --out DIR` to see what to build.",
                )
            if pin.profile is not None:
                require_known(f"{place}.profile", pin.profile, accepted, f"a profile for the {kind} build")
            if not pin.is_archive and pin.binary_sha256 not in (None, pin.sha256):
                cause = "This is the digest of the program in a .tar.gz, and the source is not one."
                raise BadInput(f"{place}.binary_sha256", cause, "Remove it, or run `sendless pin DIR` again.")
