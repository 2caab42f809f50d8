"""For an agent on another machine: a port, a TLS key and a token's hash. The gates' role opens the port."""

from collections.abc import Iterator

from sendless.converge.resources import Directory, Resource
from sendless.converge.role import role
from sendless.roles.services.gate import bearer_hash, gate, https_socket, tls_key
from sendless.site import layout
from sendless.site.layout import Target


@role("Listeners")
def deploy_listeners(target: Target) -> Iterator[Resource]:
    for agent in target.agents:
        for socket in https_socket(agent):
            yield Directory(path=layout.LISTENERS)
            yield from (*tls_key(agent), *bearer_hash(agent), *gate(target, agent).describe_socket(socket))
