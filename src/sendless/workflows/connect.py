"""The settings with which a remote agent's machine reaches its gate. None of them is secret."""

import shlex
from typing import Any

from sendless.credentials.certificate import KeyPair, fingerprint
from sendless.credentials.remote_agent import bearer_path
from sendless.host.gate.config import CERTIFICATE_VARIABLE, MCP_PATH, TOKEN_VARIABLE
from sendless.openclaw import policy
from sendless.site.layout import Agent, Listener


def client_settings(agent: Agent, listener: Listener, mount: str, pair: KeyPair) -> dict[str, Any]:
    url, path = listener.settings.url + MCP_PATH, bearer_path(agent.name)
    ca_file = f"/etc/ssl/sendless-{agent.name}.pem" if pair.is_self_signed else None
    server = {"url": url, "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}}
    # OpenClaw has no setting for a certificate to trust, so Node's own variable is set too.
    ca_variables = (CERTIFICATE_VARIABLE, "NODE_EXTRA_CA_CERTS") if ca_file else ()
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
            "file": ca_file,
        },
        "environment": dict.fromkeys(ca_variables, ca_file),
        "openclaw": _openclaw_settings(agent, server),
        "mcp": {"mcpServers": {policy.MCP_SERVER: {"type": "http", **server}}},
    }


def _openclaw_settings(agent: Agent, server: dict[str, Any]) -> dict[str, Any]:
    mode = agent.settings.tools
    offered = {"allow": policy.tool_names(agent)} if mode == "mail-only" else {"profile": "coding"}
    mail = {"transport": "streamable-http", **server, "requestTimeoutMs": policy.REQUEST_TIMEOUT_MS}
    return {
        "mcp": {"servers": {policy.MCP_SERVER: mail}},
        "tools": {**offered, "deny": policy.DENIED_TOOLS[mode], "toolSearch": False},
    }
