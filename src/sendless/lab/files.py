"""The files that a lab writes for its user."""

import json
import platform
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from sendless.artifacts.gog.download import digest_of
from sendless.artifacts.gog.profiles import profile_digest
from sendless.host.common.operations import PER_LANE_BUILDS, BuildKind, LaneKind
from sendless.lab import model, openclaw
from sendless.lab.host import Host
from sendless.lab.image import LOGIN

SITE = "site.toml"
SETTINGS = "assistant.json5"
SSH_CONFIG = "ssh_config"
ARTIFACTS = "artifacts"
ENV = "env"

AGENT = "assistant"
MAILBOX = "team"
LANES: tuple[LaneKind, ...] = ("read", "draft")

Table = dict[str, Any]
# Lab hosts are there to be tampered with, so a self-check runs only when it is asked for.
SELF_CHECK = {"quick": "30d", "full": "30d"}


def account_of(mailbox: str) -> str:
    return "ops@example.com" if mailbox == MAILBOX else f"{mailbox}@example.com"


def gog_table(directory: Path, version: str, per_lane: bool = False) -> Table:
    """The send build is pinned only if the lab has one."""
    kinds: tuple[BuildKind, ...] = PER_LANE_BUILDS if per_lane else ("mail",)
    if (directory / ARTIFACTS / "gog-send").exists():
        kinds += ("send",)
    pins = {
        kind: {
            "source": f"{ARTIFACTS}/gog-{kind}",
            "sha256": digest_of(directory / ARTIFACTS / f"gog-{kind}"),
            "profile_sha256": profile_digest(kind),
        }
        for kind in kinds
    }
    return {"version": version, "builds": {platform.machine(): pins}}


def agent_table(mailbox: str, with_openclaw: bool) -> Table:
    agent: Table = {"user": "agent", "mailboxes": [mailbox]}
    if with_openclaw:
        gateway = {"command": openclaw.COMMAND, "settings": SETTINGS, "secrets": [model.KEY_NAME]}
        agent |= {"user": "openclaw", "tools": "mail-only", "openclaw": gateway}
    return agent | {"rules": [{"effect": "allow", "actions": ["search", "read", "draft"]}]}


def site_text(
    gog: Table, agents: Mapping[Host, tuple[str, Table]], mailbox: str, lanes: Sequence[str]
) -> str:
    """`agents` maps each host to the name and table of its only agent."""
    site = {
        "format": 1,
        "vault": {"mount": "secret"},
        "ssh": {"config": SSH_CONFIG},
        "gog": gog,
        "mailboxes": {mailbox: {"account": account_of(mailbox), "lanes": list(lanes)}},
        "agents": dict(agents.values()),
        "hosts": {
            host.name: {"address": host.name, "agents": [name], "self_check": SELF_CHECK}
            for host, (name, _) in agents.items()
        },
    }
    return tomlkit.dumps(site)


def settings_text() -> str:
    provider = {
        "baseUrl": f"http://{model.HOSTNAME}:{model.PORT}/v1",
        "api": "openai-completions",
        "apiKey": {"source": "env", "provider": "default", "id": model.KEY_NAME},
        "models": [
            {
                "id": "scripted",
                "name": "Scripted",
                "contextWindow": 128000,
                "maxTokens": 4096,
                "input": ["text", "image"],
            }
        ],
    }
    settings = {
        "models": {"providers": {"lab": provider}},
        "agents": {"defaults": {"model": {"primary": "lab/scripted"}}},
    }
    heading = "// The operator's own OpenClaw settings. sendless lays its policy over them."
    return f"{heading}\n{json.dumps(settings, indent=2)}\n"


def ssh_config_text(hosts: Iterable[Host], state: Path) -> str:
    return "\n".join(
        f"Host {host.name}\n"
        "  HostName 127.0.0.1\n"
        f"  Port {host.port}\n"
        f"  User {LOGIN}\n"
        f"  IdentityFile {state}/login_key\n"
        "  IdentitiesOnly yes\n"
        f"  UserKnownHostsFile {state}/{host.name}/known_hosts\n"
        "  StrictHostKeyChecking yes\n"
        for host in hosts
    )


def env_text(env: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
