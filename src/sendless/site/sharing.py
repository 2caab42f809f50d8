"""What must hold between the agents of a site: where their rules apply, and who has which address."""

from collections.abc import Iterator

from sendless.errors import BadInput, suggest
from sendless.host.common.operations import own_profile
from sendless.host.mail.addresses import delivered_as
from sendless.site.model import Site
from sendless.site.values import quoted


def others(site: Site, agent: str, mailbox: str) -> tuple[str, ...]:
    """The addresses of the agents, on any host, with which this one shares a mailbox."""
    sharing = (each for name, each in site.agents.items() if name != agent and mailbox in each.mailboxes)
    return tuple(sorted(address for each in sharing for address in each.identities))


def problems(site: Site) -> Iterator[BadInput]:
    for name, agent in site.agents.items():
        for number, rule in enumerate(agent.rules, start=1):
            for mailbox in sorted(set(rule.mailboxes or ()).difference(agent.mailboxes)):
                place, cause = f"agents.{name}.rules[{number}].mailboxes", "is not a mailbox of this agent."
                yield BadInput(place, f"{quoted(mailbox)} {cause}", suggest(mailbox, agent.mailboxes))
        if agent.identities and (profile := _upstream_read_profile(site)):
            yield BadInput(
                f"agents.{name}.identities",
                f'The read build has upstream\'s profile "{profile}", which cannot list send-as addresses.',
                "Build it from the profile that `sendless profiles` writes.",
            )
        for mailbox in agent.mailboxes:
            taken = set(map(delivered_as, others(site, name, mailbox)))
            for address in agent.identities:
                if delivered_as(address) in taken:
                    yield BadInput(
                        f"agents.{name}.identities",
                        f"Another agent of {mailbox} has {quoted(address)} too, and would see its mail.",
                        "Give each address to one agent.",
                    )


def _upstream_read_profile(site: Site) -> str | None:
    profiles = (pins["read"].profile for pins in site.gog.builds.values() if "read" in pins)
    return next((profile for profile in profiles if profile not in (None, own_profile("read"))), None)
