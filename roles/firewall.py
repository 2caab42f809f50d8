"""Keep each agent's uid from the SMTP ports, and from a cloud's metadata service."""

from collections.abc import Iterator

from sendless.converge.operations import ensure, role
from sendless.converge.resources import File, Resource, Unit
from sendless.roles.units import unit_file
from sendless.site import layout
from sendless.site.layout import Target
from sendless.templates import render


@role("Firewall")
def deploy_firewall(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    # A gateway is bound to the firewall, so it restarts with it.
    restarts = (layout.FIREWALL_UNIT, *(unit for agent in target.agents for unit in agent.gateway_units))
    rules = render("etc/sendless/firewall.nft.j2", layout=layout, target=target)
    yield File(path=layout.FIREWALL_RULES, content=rules, restarts=restarts)
    yield unit_file(layout.FIREWALL_UNIT, restarts)
    yield Unit(layout.FIREWALL_UNIT)
