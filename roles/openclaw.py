"""Start the agents' OpenClaw gateways."""

from collections.abc import Iterator

from sendless.converge.resources import Resource
from sendless.converge.role import role
from sendless.roles import services
from sendless.site.layout import Target


@role("OpenClaw")
def deploy_openclaw(target: Target) -> Iterator[Resource]:
    return services.describe(target, "openclaw")
