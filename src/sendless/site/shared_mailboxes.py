"""Mailboxes that several agents share."""

from sendless.site.model import Site


def other_agents_addresses(site: Site, agent: str, mailbox: str) -> tuple[str, ...]:
    """The addresses of the agents, on any host, with which this one shares a mailbox."""
    sharing = (each for name, each in site.agents.items() if name != agent and mailbox in each.mailboxes)
    return tuple(sorted(address for each in sharing for address in each.identities))
