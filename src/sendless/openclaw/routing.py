"""Send a closed agent's models and Telegram bots through its egress service, which then holds their keys."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from sendless.host.common import key_endpoints
from sendless.host.common.allowed_hosts import is_listed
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
    routes, listed = {}, agent.settings.allow_hosts
    overrides: list[Config] = []
    for endpoint in key_endpoints.providers(config, agent.settings.openclaw.secrets):
        if _is_supported(config, endpoint) and not is_reachable(endpoint.url, listed):
            prefix = f"model/{quote(endpoint.name, safe='')}"
            # No name of a model makes Anthropic's own API fetch anything.
            models = None if endpoint.url == ANTHROPIC_URL else _model_ids(config, endpoint.name)
            routes[prefix] = Route(endpoint, models)
            provider = {"baseUrl": f"{agent.egress.url}/{prefix}", "agentRuntime": policy.RUNTIME}
            overrides.append(
                {"models": {"providers": {endpoint.name: provider | _built_in(config, endpoint)}}}
            )
            if models is not None and lookup(config, "agents", "defaults", "utilityModel") is None:
                overrides.append({"agents": {"defaults": {"utilityModel": ""}}})  # or it picks another model
    if lookup(config, "memory", "search", "provider") is None and not is_reachable(
        key_endpoints.OPENAI_URL, listed
    ):
        overrides.append({"memory": {"search": {"provider": "none"}}})  # By default it asks OpenAI.
    accounts = key_endpoints.channel_accounts(config, "telegram")
    for endpoint in key_endpoints.channels(config):
        if endpoint.api == "telegram" and not is_reachable(endpoint.url, listed):
            prefix, account = f"telegram/{quote(endpoint.name, safe='')}", accounts[endpoint.name]
            routes[prefix] = Route(endpoint, sorted(set(_chats(config, account))))
            own: Config = {
                "apiRoot": f"{agent.egress.url}/{prefix}",
                "linkPreview": False,
                "richMessages": False,
            }
            if "dmPolicy" not in account and account.get("allowFrom"):
                own["dmPolicy"] = "allowlist"  # By default it would send each stranger a pairing code.
            named = lookup(config, "channels", "telegram", "accounts", endpoint.name) is not None
            overrides.append({"channels": {"telegram": {"accounts": {endpoint.name: own}} if named else own}})
    return Routing(routes, policy.deep_merge(*overrides))


def authority_of(url: str) -> tuple[str, int] | None:
    """The host and port of a web address. None for any other text."""
    try:
        parts = urlsplit(url.strip())
        return (parts.hostname, parts.port or _PORTS[parts.scheme]) if parts.hostname else None
    except (ValueError, KeyError):
        return None


def is_reachable(url: str, allow_hosts: Collection[str]) -> bool:
    """Through a tunnel, that is."""
    return bool((authority := authority_of(url)) and is_listed(*authority, allow_hosts))


def _placeholder(variable: str, key: str) -> str:
    """It keeps what OpenClaw reads from a key: a bot's public id, and whether it is a subscription's."""
    kept = re.match(rf"\d+:|{SUBSCRIPTION_PREFIX}|", key, re.ASCII)
    assert kept
    return f"{kept[0]}{PLACEHOLDER}-{variable.lower()}"


def _is_supported(config: Config, endpoint: Endpoint) -> bool:
    """A route has one API and one URL."""
    apis = {
        model.get("api", lookup(config, "models", "providers", endpoint.name, "api"))
        for model in _listed(config, endpoint.name)
    }
    own_urls = any("baseUrl" in model for model in _listed(config, endpoint.name))
    plain_url = endpoint.url.startswith(("http://", "https://")) and "?" not in endpoint.url
    return endpoint.api in INFERENCE_PATHS and len(apis) <= 1 and not own_urls and plain_url


def _built_in(config: Config, endpoint: Endpoint) -> Config:
    """What OpenClaw would assume of a provider at its usual URL, and would not at another."""
    given = lookup(config, "models", "providers", endpoint.name)
    assumed = {"api": endpoint.api} | (
        {"apiKey": policy.secret_ref(endpoint.variable)} if endpoint.variable else {}
    )
    return {key: value for key, value in assumed.items() if lookup(given, key) is None}


def _listed(config: Config, provider: str) -> list[Config]:
    models = lookup(config, "models", "providers", provider, "models")
    return [model for model in models if isinstance(model, dict)] if isinstance(models, list) else []


def _model_ids(config: Config, provider: str) -> list[str]:
    """Those that the provider's table lists, and those that any setting refers to."""
    texts = (text for keys, value in walk(config) for text in (keys[-1], value) if isinstance(text, str))
    used = {
        text.removeprefix(f"{provider}/")
        for text in texts
        if re.fullmatch(rf"{re.escape(provider)}/\S+", text)
    }
    if provider == "openrouter":  # whose own models, such as "openrouter/auto", keep the prefix
        used |= {f"{provider}/{name}" for name in used if "/" not in name}
    return sorted(used | {str(model.get("id")) for model in _listed(config, provider)})


def _chats(config: Config, account: Config) -> Iterator[str]:
    """The people in `allowFrom`, the tables in `direct` and `groups`, and `defaultTo`."""
    named = [account.get("defaultTo")]
    for entry in allowed if isinstance(allowed := account.get("allowFrom"), list) else ():
        group = lookup(config, "accessGroups", str(entry).removeprefix("accessGroup:"), "members")
        named += [entry, *(member for keys, member in walk(group) if keys[0] in ("telegram", "*"))]
    for kind in ("direct", "groups"):
        tables = account.get(kind)
        for chat, table in tables.items() if isinstance(tables, dict) else ():
            closed = (
                kind == "groups"
                and (lookup(table, "groupPolicy") or account.get("groupPolicy")) == "disabled"
            )
            if lookup(table, "enabled") is not False and not closed:
                named.append(chat)
    return (found[1] for entry in named if (found := _CHAT_ID.fullmatch(str(entry).strip())))
