"""Start every service that names no earlier role, such as the schedules, notifiers and self-checks."""

from collections.abc import Iterator

from sendless.converge.resources import Resource
from sendless.converge.role import role
from sendless.roles import services
from sendless.site.layout import Target


@role("Schedules and notices")
def deploy_unattended(target: Target) -> Iterator[Resource]:
    return services.describe(target, "unattended")
