"""The least that each kind of person needs from Vault, as policies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from sendless.credentials.vault.lock import LOCKS
from sendless.credentials.vault.secrets import agent_secret_path
from sendless.templates import render

Role = Literal["ops", "operator"]
ROLES: tuple[Role, ...] = get_args(Role)
COMMANDS: dict[Role, str] = {
    "ops": "check, plan, apply, verify, status, remove and mailroom sync",
    "operator": "all that ops may, and client put, secret put, authorize, connect, rotate and revoke",
}

READ = ("read",)
WRITE = ("create", "read", "update")


@dataclass(frozen=True)
class Need:
    what: str
    path: str  # in Vault's own notation, where + is any one name
    ops: tuple[str, ...] = READ
    versions: tuple[str, ...] = ()  # what an operator may do with all versions at once


def policy_text(
    role: Role, mount: str = "secret", clients: Iterable[str] = (), versioned: bool = True
) -> str:
    """`clients` are the paths that a site names in place of the usual one."""
    needs = [
        Need("Each mailbox's OAuth client.", "sendless/+/client", versions=READ),
        *(Need("A client that the site names.", path, versions=READ) for path in sorted(set(clients))),
        Need("Each lane's refresh token.", "sendless/+/tokens/+", versions=("read", "delete")),
        Need("Each agent's model and channel keys.", agent_secret_path("+", "+")),
        Need("A remote agent's token and its listener's key.", "sendless/remote-agents/+/+", versions=READ),
        Need("Who is working on which mailbox.", f"{LOCKS}/+", ops=()),
    ]
    rules = [(need.what, _paths(role, need, mount, versioned)) for need in needs]
    return render("starter/policy.hcl.j2", role=role, commands=COMMANDS[role], rules=rules)


def _paths(role: Role, need: Need, mount: str, versioned: bool) -> dict[str, tuple[str, ...]]:
    data, versions = (need.ops, ()) if role == "ops" else (WRITE, need.versions)
    if versioned:
        paths = {f"{mount}/data/{need.path}": data, f"{mount}/metadata/{need.path}": versions}
    else:
        paths = {f"{mount}/{need.path}": tuple(dict.fromkeys(data + versions))}
    return {path: capabilities for path, capabilities in paths.items() if capabilities}
