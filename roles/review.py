"""The approvers' group, and their socket on each gate. The gates' role starts it."""

from collections.abc import Iterator

from sendless.converge.resources import Resource
from sendless.converge.role import role
from sendless.roles.services.gate import gate, review_group, review_socket
from sendless.site.layout import Target


@role("Approvers")
def deploy_review(target: Target) -> Iterator[Resource]:
    for agent in target.agents:
        for socket in review_socket(agent):
            yield from review_group(agent)
            yield from gate(target, agent).describe_socket(socket)
