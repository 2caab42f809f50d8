"""The policy, as data: what the kit fixes in OpenClaw's config, and what it leaves to the operator."""

from typing import Any

from sendless.site import layout, openclaw_pins

Config = dict[str, Any]

MCP_SERVER = "mail"
GATEWAY_TOKEN_VARIABLE = "OPENCLAW_GATEWAY_TOKEN"
RUNTIME = {"id": "openclaw"}

# Longer than the gate's own deadlines, so that the model gets the result of a slow draft.
REQUEST_TIMEOUT_MS = 600_000

DENIED_TOOLS = {
    "mail-only": ["group:openclaw", "group:fs", "group:runtime", "canvas"],
    "general": [
        "group:automation",
        "group:ui",
        "group:nodes",
        "group:messaging",
        "conversations_*",
        "skill_workshop",
        "secrets",
    ],
}

# A table named here may hold what the policy fixes and these keys, and no others: a key that a later
# OpenClaw adds stays refused until someone has read what it does.
OPERATOR_KEYS: dict[tuple[str, ...], set[str]] = {
    (): {
        *("$schema", "meta", "wizard", "ui", "logging", "diagnostics"),
        *("agents", "attachments", "auth", "bindings", "memory", "session"),
        *("channels", "accessGroups", "broadcast", "messages", "talk", "tts"),
        "plugins",
    },
    ("gateway",): set(),
    ("proxy",): set(),
    ("gateway", "auth"): set(),
    ("mcp",): {"sessionIdleTtlMs"},
    ("mcp", "servers"): set(),
    ("mcp", "servers", MCP_SERVER): set(),
    ("mcp", "servers", MCP_SERVER, "toolFilter"): set(),
    ("tools",): {"deny", "exec", "loopDetection", "media", "web"},
    ("tools", "elevated"): set(),
    ("hooks",): set(),
    ("hooks", "internal"): set(),
    ("cron",): set(),
    ("browser",): set(),
    ("acp",): set(),
    ("plugins",): {"enabled", "allow", "deny", "entries"},
    ("skills",): {"allowBundled", "limits"},
}


def tool_names(agent: layout.Agent) -> list[str]:
    """The agent's tools, as OpenClaw offers them to the model."""
    return [f"{MCP_SERVER}__{tool}" for tool in agent.tools]


def secret_ref(variable: str) -> Config:
    return {"source": "env", "provider": "default", "id": variable}


def fixed_settings(agent: layout.Agent) -> Config:
    """The values that no setting may change."""
    assert agent.settings.openclaw
    off = {"enabled": False}
    common = {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": agent.settings.openclaw.port,
            "auth": {"mode": "token", "token": secret_ref(GATEWAY_TOKEN_VARIABLE)},
            "controlUi": off,
            "terminal": off,
            "cliAgents": off,
            "reload": {"mode": "off"},
        },
        "update": {"checkOnStart": False, "auto": off},
        "telemetry": off,
        "discovery": {"mdns": {"mode": "off"}},
        "models": {"catalogRefresh": off},
        "tools": {"toolSearch": False, "codeMode": False, "elevated": off, "fs": {"workspaceOnly": True}},
        "mcp": {
            "servers": {
                MCP_SERVER: {
                    "command": layout.RELAY,
                    "args": [],
                    "cwd": "/",
                    "connectionTimeoutMs": 30_000,
                    "requestTimeoutMs": REQUEST_TIMEOUT_MS,
                    "toolFilter": {"include": list(agent.tools)},
                }
            }
        },
        "hooks": {"enabled": False, "internal": off},
        "cron": off,
        "browser": off,
        "acp": off,
        "skills": {"entries": {"gog": off, "himalaya": off}, "workshop": {"autonomous": {"mode": "off"}}},
        "commands": dict.fromkeys(("bash", "config", "mcp", "plugins", "debug", "restart"), False),
    }
    if agent.egress:  # Even with no host to allow: a fetch that is refused there is seen.
        common["proxy"] = {"proxyUrl": agent.egress.url}
    if agent.settings.tools == "general":
        return deep_merge(common, {"tools": {"profile": "coding"}})
    # No profile is set, because a profile's `alsoAllow` could widen the list.
    mail_only = {"allow": tool_names(agent), "exec": {"mode": "deny"}}
    return deep_merge(common, {"tools": mail_only, "agents": {"defaults": {"skills": []}}})


def default_settings(agent: layout.Agent, home: str) -> Config:
    """The values that the operator's settings may change."""
    state = f"{home.rstrip('/')}/.openclaw"
    common: Config = {
        "logging": {"file": f"{state}/logs/openclaw.log"},
        "agents": {"defaults": {"workspace": f"{state}/workspace", "heartbeat": {"every": "0m"}}},
        # An idle session's relay and its supervisors hold 125 MB.
        "mcp": {"sessionIdleTtlMs": 600_000},
    }
    if agent.settings.openclaw and agent.settings.openclaw.command == openclaw_pins.COMMAND:
        # An upgrade then changes the config, so the new OpenClaw validates it before it goes into service.
        common["meta"] = {"lastTouchedVersion": openclaw_pins.VERSION}
    if agent.settings.tools == "general":
        return deep_merge(
            common, {"tools": {"exec": {"mode": "full"}}, "plugins": {"allow": ["memory-core"]}}
        )
    # OpenClaw's first-run bootstrap needs the file tools, which mail-only mode denies.
    return deep_merge(common, {"agents": {"defaults": {"skipBootstrap": True}}})


def deep_merge(*layers: Config) -> Config:
    """Merge tables into a new one, in which a later layer's value wins."""
    merged: Config = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict):
                existing = merged.get(key)
                value = deep_merge(existing if isinstance(existing, dict) else {}, value)
            merged[key] = value
    return merged
