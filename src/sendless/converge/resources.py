"""The things that a role can ask for. They are plain values, and none holds a secret."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from sendless.host.common.lane_config import CREDENTIAL_NAME, Build
from sendless.host.common.stores import Store
from sendless.site.layout import Lane


@dataclass(frozen=True)
class Package:
    name: str


@dataclass(frozen=True)
class Group:
    """Exists, and has no member but these."""

    name: str
    members: tuple[str, ...] = ()
    # Those of its members that are people. No `User` describes them, so the group adds them itself.
    logins: tuple[str, ...] = ()


@dataclass(frozen=True)
class User:
    """Has a group of its own name, exactly `groups` besides, a locked password and no login shell."""

    name: str
    home: str
    groups: tuple[str, ...] = ()
    restarts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Confinement:
    """The user has no subordinate ids, crontab, `at` or lingering, and cannot use the host's mailer."""

    user: str


@dataclass(frozen=True, kw_only=True)
class Node:
    """Something in the file system. A change to it restarts the units in `restarts`."""

    path: str
    owner: str = "root"
    group: str = "root"
    mode: int
    restarts: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Directory(Node):
    mode: int = 0o755


@dataclass(frozen=True, kw_only=True)
class File(Node):
    content: str
    mode: int = 0o644


@dataclass(frozen=True, kw_only=True)
class OpenClawConfig(File):
    """OpenClaw itself validates it, as the agent's user, before it takes its name."""

    command: str
    user: str
    environment: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class OpenClawFolder(Node):
    """The kit's Node and OpenClaw. Its digest is checked on arrival and by the audit, not by each apply."""

    sha256: str
    mode: int = 0o755


@dataclass(frozen=True, kw_only=True)
class Socket(Node):
    """Made by its socket unit, so a wrong one is corrected by restarting that unit."""

    mode: int = 0o660


@dataclass(frozen=True, kw_only=True)
class GogBuild(Node):
    """Checked against its digest and probed as an unprivileged user before it takes its name."""

    build: Build
    mode: int = 0o750


@dataclass(frozen=True, kw_only=True)
class Wheels(Node):
    """The wheels of gate.lock, unpacked at `path`. `archives` holds the wheel files, to check it against."""

    archives: str
    mode: int = 0o755


@dataclass(frozen=True, kw_only=True)
class StoreMarker(Node):
    """Says that the store was created. The store is created with it, and never again."""

    store: Store
    mode: int = 0o644


@dataclass(frozen=True, kw_only=True)
class Secret(Node):
    """Only root can read it. systemd hands it to the service that needs it."""

    mode: int = 0o600


@dataclass(frozen=True, kw_only=True)
class EncryptedCredential(Secret):
    """Encrypted with systemd-creds. The service finds it under `name`."""

    name: str


@dataclass(frozen=True, kw_only=True)
class LaneCredential(EncryptedCredential):
    """The lane's client and token from Vault."""

    lane: Lane
    name: str = CREDENTIAL_NAME


@dataclass(frozen=True, kw_only=True)
class ListenerKey(EncryptedCredential):
    """A remote agent's TLS key and certificates from Vault."""

    agent: str


@dataclass(frozen=True, kw_only=True)
class PageKey(EncryptedCredential):
    """The TLS key and certificates of a host's page, from Vault."""

    host: str


@dataclass(frozen=True, kw_only=True)
class EgressKeys(EncryptedCredential):
    """The model and channel keys from Vault that a closed agent's egress service holds."""

    agent: str


@dataclass(frozen=True, kw_only=True)
class AgentSecrets(Secret):
    """The gateway's own keys from Vault, and placeholders for the others, as an environment file."""

    agent: str


@dataclass(frozen=True, kw_only=True)
class BearerHash(Node):
    """The hash of a remote agent's token in Vault. The gate reads it at each request."""

    agent: str
    mode: int = 0o640


@dataclass(frozen=True, kw_only=True)
class GatewayToken(Secret):
    """An environment file with a random token, made on the host and then left alone."""


@dataclass(frozen=True)
class Unit:
    """Enabled and running, and restarted when something that names it in `restarts` has changed."""

    name: str
    ready_url: str | None = None  # for a service that does not tell systemd when it is ready
    paused_with: str | None = None  # It stays stopped while this agent is paused.


Resource = Package | Group | User | Confinement | Node | Unit


def merge(resources: Iterable[Resource]) -> list[Resource]:
    """One of each, in order. What several services share restarts all of them."""
    merged: dict[Resource | str, Any] = {}
    for resource in resources:
        if isinstance(resource, Node | User):
            key = resource.path if isinstance(resource, Node) else resource.name
            first = merged.setdefault(key, resource)
            if first.restarts != resource.restarts:
                merged[key] = replace(
                    first, restarts=tuple(dict.fromkeys(first.restarts + resource.restarts))
                )
        else:
            merged[resource] = resource
    return list(merged.values())


def paths(resources: Iterable[Resource]) -> set[str]:
    return {resource.path for resource in resources if isinstance(resource, Node)}
