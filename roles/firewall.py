"""Start the firewall, before any agent's program runs."""

from collections.abc import Iterator

from sendless.converge.resources import Resource
from sendless.converge.role import role
from sendless.roles import services
from sendless.site.layout import Target


@role("Firewall")
def deploy_firewall(target: Target) -> Iterator[Resource]:
    return services.describe(target, "firewall")
