"""Check an OpenClaw config against the policy, for `sendless check` and for the audit.

No violation quotes a value, because the value may be a secret.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sendless.errors import suggest
from sendless.host.common.key_endpoints import channel_accounts
from sendless.openclaw import policy
from sendless.openclaw.policy import Config
from sendless.site import layout
from sendless.site.values import quoted

KeyPath = tuple[str | int, ...]

MAX_DEPTH = 32
REMOVE = "Remove it."

OTHER_RUNTIME = "Another runtime brings tools that the policy does not cover."
OTHER_PROGRAM = "This would have the gateway start a program."

# Keys that do harm wherever they appear below the top level, as in an agent, a provider or a channel.
REFUSED_KEYS = {
    "tools": "This would override the tool policy.",
    "toolsBySender": "This would override the tool policy.",
    "codeMode": "This would let the model run code.",
    "mcpServers": "Another MCP server could be a way to send mail.",
    "env": "An environment variable can undo the policy, or carry a secret.",
    "localService": OTHER_PROGRAM,
    "command": OTHER_PROGRAM,
    "setupCommand": OTHER_PROGRAM,
    "cliBackends": OTHER_RUNTIME,
    "acp": OTHER_RUNTIME,
}
# Paths at which the policy itself sets one of those keys, or at which the key has another meaning.
REFUSED_KEY_EXCEPTIONS = re.compile(
    r"tools\.codeMode|mcp\.servers\.mail\.command|agents\.defaults\.contextPruning\.tools"
    r"|channels\.telegram\.(.*\.)?customCommands\[\d+\]\.command"
)
UNKNOWN_KEY_REASONS = {
    ("hooks", "gmail"): "This would have the gateway run gog itself.",
    ("mcp", "servers"): REFUSED_KEYS["mcpServers"],
    ("env",): REFUSED_KEYS["env"],
    ("secrets",): "Keys come from Vault, through `secrets` in the site file.",
    ("tools",): REFUSED_KEYS["tools"],
    ("plugins",): "This would load a plugin past `plugins.allow`.",
}
MAIL_NAME = re.compile(r"mail|imap|smtp|himalaya|outlook|^gog(cli)?\b", re.IGNORECASE)
RUNTIME_PLUGINS = {"acpx", "codex", "copilot"}
REMOTE_CONTROL_PLUGINS = {
    *("browser", "cua-computer", "crabbox", "linux-node", "file-transfer", "lobster"),
    *("admin-http-rpc", "webhooks", "device-pair", "onepassword", "vault"),
}
OTHER_RUNTIME_MODEL = re.compile(r"\s*([\w-]+-cli|codex|openai-codex)/\S+\s*", re.IGNORECASE)
SECRET_KEY = re.compile(
    r"(token|secret|password|passphrase|authorization|cookie|authtag|serviceaccount"
    r"|(api|private|encrypt|access|secret|subscription)[-_]?key)\Z",
    re.IGNORECASE,
)
# OpenClaw wants some key even for a local model that takes none.
PLACEHOLDER_KEYS = ("unused", "ollama-local")


@dataclass(frozen=True)
class Violation:
    key: str
    cause: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.key}: {self.cause}"


def violations(config: object, agent: layout.Agent) -> list[Violation]:
    """Every way in which a parsed config, of any shape, departs from this agent's policy."""
    assert agent.settings.openclaw
    if not isinstance(config, dict):
        return [_violation((), "This is not a table of settings.", "Put the settings between { and }.")]
    fixed, settings = policy.fixed_settings(agent), list(walk(config))
    found = [
        *(violation for setting in settings for violation in _check_indirection(*setting)),
        *_check_unknown_keys(config, fixed),
        *(violation for setting in settings for violation in _check_overrides(*setting)),
        *(violation for setting in settings for violation in _check_open_channel(*setting)),
        *_check_open_groups(config),
        *_check_fixed_values(config, fixed, ()),
        *_check_denied_tools(config, agent),
        *_check_plugins(config),
        *_check_secrets(config, agent.settings.openclaw.secrets),
    ]
    first_for_key: dict[str, Violation] = {}
    for violation in found:
        first_for_key.setdefault(violation.key, violation)
    return list(first_for_key.values())


def lookup(config: object, *keys: str) -> object:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config


def _violation(keys: KeyPath, cause: str, next_step: str = REMOVE) -> Violation:
    return Violation(dotted_path(keys), cause, next_step)


def dotted_path(keys: KeyPath) -> str:
    def part(key: str | int) -> str:
        if isinstance(key, int):
            return f"[{key}]"
        return f".{key}" if re.fullmatch(r"[\w$-]{1,80}", key, re.ASCII) else f".{quoted(key)}"

    return "".join(map(part, keys))[1:] or "top level"


def walk(value: object, keys: KeyPath = ()) -> Iterator[tuple[KeyPath, object]]:
    if keys:
        yield keys, value
    if isinstance(value, dict | list) and len(keys) <= MAX_DEPTH:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(inner, (*keys, key))


def _check_indirection(keys: KeyPath, value: object) -> Iterator[Violation]:
    """Includes, variables and special keys, which would make the effective config differ from the text."""
    if len(keys) > MAX_DEPTH:
        yield _violation(keys[:3], f"This is nested more than {MAX_DEPTH} levels deep.")
    if keys[-1] == "$include":
        yield _violation(keys, "An included file could undo the policy.", "Copy its settings into this one.")
    if keys[-1] in ("__proto__", "constructor", "prototype"):
        yield _violation(keys, "JavaScript gives this key a meaning of its own.")
    if isinstance(value, str) and "${" in value:
        yield _violation(
            keys,
            "The agent could fill in ${...} from a .env file of its own.",
            "Write the value itself or, for a key, use an env SecretRef.",
        )


def _check_overrides(keys: KeyPath, value: object) -> Iterator[Violation]:
    key = keys[-1]
    if len(keys) > 1 and key in REFUSED_KEYS and not REFUSED_KEY_EXCEPTIONS.fullmatch(dotted_path(keys)):
        yield _violation(keys, REFUSED_KEYS[str(key)])
    if key == "agentRuntime" and value != policy.RUNTIME:
        yield _violation(keys, OTHER_RUNTIME)
    if keys[:2] == ("models", "providers") and len(keys) == 3 and lookup(value, "agentRuntime") is None:
        yield _violation(
            (*keys, "agentRuntime"), f"This is not pinned to OpenClaw's own. {OTHER_RUNTIME}", "Pin it."
        )
    if keys[0] in ("agents", "bindings") and key in ("type", "runtime") and value == "acp":
        yield _violation(keys, OTHER_RUNTIME)
    if keys[0] in ("agents", "channels") and isinstance(value, str) and OTHER_RUNTIME_MODEL.fullmatch(value):
        yield _violation(keys, OTHER_RUNTIME, "Name the model by its provider.")
    if keys[0] == "channels" and len(keys) == 2 and MAIL_NAME.search(str(key)):
        yield _violation(keys, "A mail channel is a way to send mail.")


def _check_open_channel(keys: KeyPath, value: object) -> Iterator[Violation]:
    if keys[0] not in ("channels", "accessGroups", "commands"):
        return
    names = [key.lower() for key in keys if isinstance(key, str)]
    lists_senders = any(name.endswith(("allowfrom", "members", "users")) for name in names[-2:])
    text = value.strip().lower() if isinstance(value, str) else ""
    if (names[-1].endswith("policy") and text == "open") or (lists_senders and text.split(":")[-1] == "*"):
        yield _violation(
            keys,
            "This opens the channel to anyone, and whoever can message the agent can read the mail.",
            'Use "allowlist", with each person\'s id in allowFrom.',
        )


def _check_open_groups(config: Config) -> Iterator[Violation]:
    """Even under "allowlist", OpenClaw answers every member of a listed group if no sender is named."""
    for account in channel_accounts(config, "telegram").values():
        groups = account.get("groups")
        for name, group in groups.items() if isinstance(groups, dict) else ():
            settings = account | group if isinstance(group, dict) else account
            lists = (lookup(group, "allowFrom"), account.get("groupAllowFrom"), account.get("allowFrom"))
            disabled = settings.get("enabled") is False or settings.get("groupPolicy") == "disabled"
            if name != "*" and not disabled and not next((x for x in lists if x is not None), None):
                yield _violation(
                    ("channels", "telegram", "groups", name),
                    "No sender is named, so anyone who joins this group can read the mail.",
                    "Put each person's id in the group's allowFrom.",
                )


def _check_unknown_keys(config: Config, fixed: Config) -> Iterator[Violation]:
    for keys, operator_keys in policy.OPERATOR_KEYS.items():
        table, fixed_table = lookup(config, *keys), lookup(fixed, *keys)
        known = {*operator_keys, *(fixed_table if isinstance(fixed_table, dict) else ())}
        for key in table if isinstance(table, dict) else ():
            if key in known:
                continue
            if reason := UNKNOWN_KEY_REASONS.get((*keys, key)) or UNKNOWN_KEY_REASONS.get(keys):
                yield _violation((*keys, key), reason)
            else:
                step = REMOVE if keys else suggest(key, known)
                yield _violation((*keys, key), "The policy does not leave this key to the settings.", step)


def _check_fixed_values(found: object, fixed: object, keys: KeyPath) -> Iterator[Violation]:
    if isinstance(fixed, dict) and isinstance(found, dict):
        for key, value in fixed.items():
            yield from _check_fixed_values(found.get(key), value, (*keys, key))
    elif isinstance(fixed, dict):
        yield _violation(
            keys, "The policy needs this table.", "Make it a table, or leave it out of the settings."
        )
    elif type(found) is not type(fixed) or found != fixed:
        step = "Set the agent's openclaw.port in the site file." if keys == ("gateway", "port") else REMOVE
        yield _violation(keys, f"The policy sets this to {json.dumps(fixed)}.", step)


def _check_denied_tools(config: Config, agent: layout.Agent) -> Iterator[Violation]:
    denied, needed = lookup(config, "tools", "deny"), policy.DENIED_TOOLS[agent.settings.tools]
    if not isinstance(denied, list) or any(name not in denied for name in needed):
        yield _violation(
            ("tools", "deny"), f"This must be a list with {', '.join(needed)} in it.", "Make it a list."
        )
    if not agent.tools:
        yield _violation(
            ("mcp", "servers", policy.MCP_SERVER, "toolFilter"),
            "The agent has no mail tool, and OpenClaw reads an empty list as no limit.",
            "Allow an action in the agent's rules.",
        )


def _check_plugins(config: Config) -> Iterator[Violation]:
    allowed, entries = lookup(config, "plugins", "allow"), lookup(config, "plugins", "entries")
    if not isinstance(allowed, list) or not all(isinstance(name, str) and name.strip() for name in allowed):
        if allowed is not None:
            yield _violation(("plugins", "allow"), "This is not a list of names.", "Write one.")
        allowed = []
    if not allowed and lookup(config, "plugins", "enabled") is not False:
        yield _violation(
            ("plugins", "enabled"),
            "With no `plugins.allow`, any plugin that the agent writes would load.",
            "List the provider and channel plugins that you need there.",
        )
    named: list[tuple[KeyPath, str]] = [(("allow", index), name) for index, name in enumerate(allowed)]
    if isinstance(entries, dict):
        enabled = (name for name in entries if lookup(entries, name, "enabled") is not False)
        named += [(("entries", name), name) for name in enabled]
    for keys, name in named:
        plugin = name.strip().lower().rpartition("/")[2]
        if MAIL_NAME.search(name.strip()):
            yield _violation(("plugins", *keys), "A mail plugin is a way round the gate.")
        elif plugin in RUNTIME_PLUGINS:
            yield _violation(("plugins", *keys), OTHER_RUNTIME)
        elif plugin in REMOTE_CONTROL_PLUGINS or "*" in plugin:
            yield _violation(
                ("plugins", *keys), "This plugin reaches browsers, machines or secrets that can send mail."
            )


def _check_secrets(config: Config, listed: Collection[str]) -> Iterator[Violation]:
    step = (
        "List its name under the agent's openclaw.secrets in the site file, store it in Vault, "
        'and write { source: "env", provider: "default", id: "NAME" } here.'
    )
    for keys, value in walk(config):
        if keys[:3] == ("gateway", "auth", "token"):
            continue
        if isinstance(value, dict) and "source" in value and "id" in value:
            if not any(value == policy.secret_ref(name) for name in listed):
                yield _violation(keys, "This SecretRef is not to one of the agent's secrets.", step)
        elif _is_literal_secret(keys, value):
            yield _violation(keys, "A key must not be written in the config.", step)


def _is_literal_secret(keys: KeyPath, value: object) -> bool:
    if not isinstance(value, str) or value in ("", *PLACEHOLDER_KEYS):
        return False
    in_url = re.match(r"\w+://[^/@\s]*:[^/@\s]+@", value)
    return bool(
        in_url or SECRET_KEY.search(str(keys[-1])) or keys[-2:] in (("auth", "value"), ("tls", "key"))
    )
