"""Start the lanes and the renderer, before the gates that call them."""

from collections.abc import Iterator

from sendless.converge.resources import Resource
from sendless.converge.role import role
from sendless.roles import services
from sendless.site.layout import Target


@role("Lanes")
def deploy_lanes(target: Target) -> Iterator[Resource]:
    return services.describe(target, "lanes")
