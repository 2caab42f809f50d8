"""What the agent's own machine needs to reach its gate. None of it is secret."""

import shlex
from typing import Any

from sendless.credentials.certificate import KeyPair, fingerprint
from sendless.credentials.remote_agent import bearer_path
from sendless.host.gate.config import CERTIFICATE_VARIABLE, MCP_PATH, TOKEN_VARIABLE
from sendless.openclaw import policy
from sendless.site.layout import Agent, Listener


def client_settings(agent: Agent, listener: Listener, mount: str, pair: KeyPair) -> dict[str, Any]:
    url, path = listener.settings.url + MCP_PATH, bearer_path(agent.name)
    trusted = f"/etc/ssl/sendless-{agent.name}.pem" if pair.is_self_signed else None
    server = {"url": url, "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}}
    return {
        "format": 1,
        "agent": agent.name,
        "url": url,
        "token": {
            "mount": mount,
            "path": path,
            "field": "token",
            "command": shlex.join(["vault", "kv", "get", f"-mount={mount}", "-field=token", path]),
            "variable": TOKEN_VARIABLE,
        },
        "certificate": {
            "self_signed": pair.is_self_signed,
            "expires": pair.chain[0].not_valid_after_utc.date().isoformat(),
            "sha256": fingerprint(pair.chain[0]),
            "pem": pair.chain_pem,
            "file": trusted,
        },
        # OpenClaw has no setting for a certificate to trust, so Node's own variable does it.
        "environment": dict.fromkeys((CERTIFICATE_VARIABLE, "NODE_EXTRA_CA_CERTS"), trusted)
        if trusted
        else {},
        "openclaw": _openclaw(agent, server),
        "mcp": {"mcpServers": {policy.SERVER: {"type": "http", **server}}},
    }


def _openclaw(agent: Agent, server: dict[str, Any]) -> dict[str, Any]:
    mode = agent.settings.tools
    offered = {"allow": policy.tool_names(agent)} if mode == "mail-only" else {"profile": "coding"}
    mail = {"transport": "streamable-http", **server, "requestTimeoutMs": policy.REQUEST_TIMEOUT_MS}
    return {
        "mcp": {"servers": {policy.SERVER: mail}},
        "tools": {**offered, "deny": policy.DENIED_TOOLS[mode], "toolSearch": False},
    }
