"""Start the gates, before the agents that call them."""

from collections.abc import Iterator

from sendless.converge.resources import Resource
from sendless.converge.role import role
from sendless.roles import services
from sendless.site.layout import Target


@role("Gates")
def deploy_gates(target: Target) -> Iterator[Resource]:
    return services.describe(target, "gates")
