"""Send a closed agent's models and Telegram bots through its egress service, which then holds their keys."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from sendless.host.common import key_endpoints
from sendless.host.common.allowed_hosts import address_in, is_listed
from sendless.host.common.key_endpoints import BUILT_IN, INFERENCE_PATHS, SUBSCRIPTION_PREFIX, Endpoint
from sendless.host.egress.config import Route
from sendless.openclaw import policy
from sendless.openclaw.compliance import lookup, walk
from sendless.openclaw.policy import Config
from sendless.site import layout

PLACEHOLDER = "held-by-the-egress-service"
ANTHROPIC_URL = BUILT_IN["anthropic"][1]
_CHAT_ID = re.compile(r"(?:telegram:|tg:)?(?:group:)?(-?[1-9]\d{0,18})(?::(?:topic:)?\d+)?", re.ASCII | re.I)
_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


@dataclass(frozen=True)
class Routing:
    routes: dict[str, Route] = field(default_factory=dict)  # by the prefix of their paths
    overrides: Config = field(default_factory=dict)  # the settings that point OpenClaw at them

    @property
    def variables(self) -> set[str]:
        """Those of the keys that the egress service holds."""
        return {route.endpoint.variable for route in self.routes.values()} - {""}

    def split(self, keys: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """The gateway's environment, and the keys of the egress service."""
        held = {name: keys[name] for name in self.variables}
        return {**keys, **{name: _placeholder(name, key) for name, key in held.items()}}, held


def route(config: Config, agent: layout.Agent) -> Routing:
    """A provider or bot whose host is in `allow_hosts` is left as it is, and keeps its key."""
    assert agent.egress
    assert agent.settings.openclaw
    routes, overrides, listed = {}, [], agent.settings.allow_hosts
    found = (
        *key_endpoints.providers(config, agent.settings.openclaw.secrets),
        *key_endpoints.channels(config),
    )
    for endpoint in found:
        if _is_supported(config, endpoint) and not is_reachable(endpoint.url, listed):
            kind, describe = ("telegram", _bot) if endpoint.api == "telegram" else ("model", _provider)
            prefix = f"{kind}/{quote(endpoint.name, safe='')}"
            routes[prefix], settings = describe(config, endpoint, f"{agent.egress.url}/{prefix}")
            overrides.append(settings)
    embeds = is_reachable(key_endpoints.OPENAI_URL, listed) or lookup(config, "memory", "search", "provider")
    if not embeds:  # By default it would ask OpenAI.
        overrides.append({"memory": {"search": {"provider": "none"}}})
    return Routing(routes, policy.deep_merge(*overrides))


def _provider(config: Config, endpoint: Endpoint, url: str) -> tuple[Route, Config]:
    # No name of a model makes Anthropic's own API fetch anything.
    models = None if endpoint.url == ANTHROPIC_URL else _model_ids(config, endpoint.name)
    # OpenClaw assumes the API and the key of a provider that it knows only at that provider's usual URL.
    table: Config = {"baseUrl": url, "api": endpoint.api, "agentRuntime": policy.RUNTIME}
    if endpoint.variable:
        table["apiKey"] = policy.secret_ref(endpoint.variable)
    settings: Config = {"models": {"providers": {endpoint.name: table}}}
    if models is not None and lookup(config, "agents", "defaults", "utilityModel") is None:
        settings["agents"] = {"defaults": {"utilityModel": ""}}  # or it picks a model that is not named
    return Route(endpoint, models), settings


def _bot(config: Config, endpoint: Endpoint, url: str) -> tuple[Route, Config]:
    account = key_endpoints.channel_accounts(config, "telegram")[endpoint.name]
    table: Config = {"apiRoot": url, "linkPreview": False, "richMessages": False}
    if "dmPolicy" not in account and account.get("allowFrom"):
        table["dmPolicy"] = "allowlist"  # By default it would send each stranger a pairing code.
    if lookup(config, "channels", "telegram", "accounts", endpoint.name) is not None:
        table = {"accounts": {endpoint.name: table}}
    return Route(endpoint, sorted(set(named_chats(config, account)))), {"channels": {"telegram": table}}


def authority_of(url: str) -> tuple[str, int] | None:
    """The host and port of a web address. None for any other text."""
    try:
        parts = urlsplit(url.strip())
        return (parts.hostname, parts.port or _PORTS[parts.scheme]) if parts.hostname else None
    except (ValueError, KeyError):
        return None


def is_loopback(host: str) -> bool:
    """OpenClaw uses no proxy for these, so no tunnel leads there."""
    return host == "localhost" or bool((address := address_in(host)) and address.is_loopback)


def is_reachable(url: str, allow_hosts: Collection[str]) -> bool:
    """Through a tunnel, that is."""
    authority = authority_of(url)
    return bool(authority and is_listed(*authority, allow_hosts) and not is_loopback(authority[0]))


def _placeholder(variable: str, key: str) -> str:
    """It keeps what OpenClaw reads from a key: a bot's public id, and whether it is a subscription's."""
    kept = re.match(rf"\d+:|{SUBSCRIPTION_PREFIX}|", key, re.ASCII)
    assert kept
    return f"{kept[0]}{PLACEHOLDER}-{variable.lower()}"


def _is_supported(config: Config, endpoint: Endpoint) -> bool:
    """A route has one API and one URL."""
    if not endpoint.url.startswith(("http://", "https://")) or "?" in endpoint.url:
        return False
    models, shared = (
        _listed(config, endpoint.name),
        lookup(config, "models", "providers", endpoint.name, "api"),
    )
    uniform = all("baseUrl" not in x and x.get("api", shared) == models[0].get("api", shared) for x in models)
    return endpoint.api == "telegram" or (endpoint.api in INFERENCE_PATHS and uniform)


def _listed(config: Config, provider: str) -> list[Config]:
    models = lookup(config, "models", "providers", provider, "models")
    return [model for model in models if isinstance(model, dict)] if isinstance(models, list) else []


def _model_ids(config: Config, provider: str) -> list[str]:
    """Those that the provider's table lists, and those that any setting refers to."""
    texts = (text for keys, value in walk(config) for text in (keys[-1], value) if isinstance(text, str))
    used = {text.removeprefix(f"{provider}/") for text in texts if text.startswith(f"{provider}/")}
    if provider == "openrouter":  # whose own models, such as "openrouter/auto", keep the prefix
        used |= {f"{provider}/{name}" for name in used if "/" not in name}
    return sorted(used | {str(model.get("id")) for model in _listed(config, provider)})


def named_chats(config: Config, account: Config) -> Iterator[str]:
    """The people in `allowFrom`, the tables in `direct` and `groups`, and `defaultTo`."""
    named = [account.get("defaultTo")]
    for entry in allowed if isinstance(allowed := account.get("allowFrom"), list) else ():
        group = lookup(config, "accessGroups", str(entry).removeprefix("accessGroup:"), "members")
        named += [entry, *(member for keys, member in walk(group) if keys[0] in ("telegram", "*"))]
    for kind in ("direct", "groups"):
        tables = account.get(kind)
        for chat, table in tables.items() if isinstance(tables, dict) else ():
            settings = account | table if isinstance(table, dict) else account
            disabled = kind == "groups" and settings.get("groupPolicy") == "disabled"
            if settings.get("enabled") is not False and not disabled:
                named.append(chat)
    return (found[1] for entry in named if (found := _CHAT_ID.fullmatch(str(entry).strip())))
