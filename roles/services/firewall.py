"""The firewall. It keeps each agent from SMTP and a cloud's metadata, and a closed one from all the rest."""

from collections.abc import Iterator
from functools import partial

from sendless.roles.service import Config, Program, Service, service
from sendless.site import layout
from sendless.site.layout import Target
from sendless.templates import render


@service(role="firewall")
def firewall(target: Target) -> Iterator[Service]:
    rules = partial(render, "etc/sendless/firewall.nft.j2", layout=layout, target=target)
    users = (f"--{'closed' if x.settings.is_closed else 'open'}={x.user}" for x in target.agents)
    yield Service(
        unit=layout.FIREWALL_UNIT,
        description="sendless firewall",
        user=None,
        program=Program("firewall", "sendless.host.root.firewall"),
        arguments=(layout.FIREWALL_RULES, *users),
        config=Config(layout.FIREWALL_RULES, rules),
        bound_units=tuple(agent.openclaw_service for agent in target.agents if agent.settings.openclaw),
        settings={
            "Type": "notify",
            "Restart": "always",
            "OOMScoreAdjust": -1000,
            "CapabilityBoundingSet": "CAP_NET_ADMIN CAP_FOWNER",
            "ReadWritePaths": "/run",  # for the ACLs on other daemons' sockets
            "RestrictAddressFamilies": "AF_UNIX AF_NETLINK",
        },
    )
