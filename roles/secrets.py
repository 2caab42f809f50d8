"""The services' credentials, from Vault. Only root can read them, and systemd hands each to its service."""

from collections.abc import Iterator
from dataclasses import replace

from sendless.converge.resources import Directory, Resource
from sendless.converge.role import role
from sendless.roles import services
from sendless.site import layout
from sendless.site.layout import Target


@role("Secrets")
def deploy_secrets(target: Target) -> Iterator[Resource]:
    yield Directory(path=layout.CREDENTIALS, mode=0o700)
    for service in services.on(target):
        yield from (replace(secret, restarts=service.restarts) for secret in service.credentials)
