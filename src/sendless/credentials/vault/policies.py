"""Least-privilege Vault policies for the ops and operator roles."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from sendless.credentials.vault.lock import LOCKS_PATH
from sendless.credentials.vault.secrets import agent_secret_path
from sendless.templates import render

Role = Literal["ops", "operator"]
ROLES: tuple[Role, ...] = get_args(Role)
COMMANDS: dict[Role, str] = {
    "ops": "check, plan, apply, verify, status, remove and mailroom sync",
    "operator": (
        "all that ops may, and client put, secret put, authorize, connect, certificate, rotate and revoke"
    ),
}

READ = ("read",)
WRITE = ("create", "read", "update")
OWN_TOKEN: dict[str, tuple[str, ...]] = {"auth/token/lookup-self": READ, "auth/token/renew-self": ("update",)}


@dataclass(frozen=True)
class Access:
    comment: str
    path: str  # in Vault's notation, where + matches one path segment
    ops: tuple[str, ...] = READ  # the ops role's capabilities; an operator's are always WRITE
    versions: tuple[str, ...] = ()  # an operator's capabilities on the metadata, which covers all versions
    actions: tuple[str, ...] = ()  # what an operator may do to single versions


def policy_text(
    role: Role, mount: str = "secret", clients: Iterable[str] = (), versioned: bool = True
) -> str:
    """`clients` are the Vault paths of the OAuth clients that the site keeps outside the default path."""
    entries = [
        Access("Each mailbox's OAuth client.", "sendless/+/client", versions=READ),
        *(Access("A client that the site names.", path, versions=READ) for path in sorted(set(clients))),
        Access(
            "Each lane's refresh token.",
            "sendless/+/tokens/+",
            versions=("read", "delete"),
            actions=("undelete", "delete", "destroy"),
        ),
        Access("Each agent's model and channel keys.", agent_secret_path("+", "+")),
        Access("A remote agent's token and its listener's key.", "sendless/remote-agents/+/+", versions=READ),
        Access("The key of each host's page.", "sendless/pages/+/tls", versions=READ),
        Access("Who is working on which mailbox.", f"{LOCKS_PATH}/+", ops=()),
    ]
    rules = [(access.comment, _capabilities(role, access, mount, versioned)) for access in entries]
    if role == "operator":
        rules.append(("Keeping this token alive, if it lacks the default policy.", OWN_TOKEN))
    return render("starter/policy.hcl.j2", role=role, commands=COMMANDS[role], rules=rules)


def _capabilities(role: Role, access: Access, mount: str, versioned: bool) -> dict[str, tuple[str, ...]]:
    data, versions = (access.ops, ()) if role == "ops" else (WRITE, access.versions)
    if versioned:
        paths = {f"{mount}/data/{access.path}": data, f"{mount}/metadata/{access.path}": versions}
        if role == "operator":
            paths |= {f"{mount}/{action}/{access.path}": ("update",) for action in access.actions}
    else:
        paths = {f"{mount}/{access.path}": tuple(dict.fromkeys(data + versions))}
    return {path: capabilities for path, capabilities in paths.items() if capabilities}
