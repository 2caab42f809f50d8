"""Start the gates, before the agents that call them."""

from collections.abc import Iterator

from sendless.converge.operations import role
from sendless.converge.resources import Resource
from sendless.roles import services
from sendless.site.layout import Target


@role("Gates")
def deploy_gates(target: Target) -> Iterator[Resource]:
    return services.describe(target, "gates")
