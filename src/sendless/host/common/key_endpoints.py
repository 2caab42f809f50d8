"""Which service each of an agent's keys is for, going by its OpenClaw config. It does no I/O."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

Table = dict[str, Any]

OPENAI_URL = "https://api.openai.com/v1"
# The APIs that the egress service serves, and the one path that it lets through for each.
INFERENCE_PATHS = {
    "anthropic-messages": "/v1/messages",
    "openai-completions": "/chat/completions",
    "openai-responses": "/responses",
}
SUBSCRIPTION_PREFIX = "sk-ant-oat"  # The token of a Claude subscription is no API key.
# Providers that OpenClaw knows without a table in `models.providers`: their API, its URL, the key's variable.
BUILT_IN = {
    "anthropic": ("anthropic-messages", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "google": ("google-generative-ai", "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"),
    "openai": ("openai-responses", OPENAI_URL, "OPENAI_API_KEY"),
    "openrouter": ("openai-completions", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "together": ("openai-completions", "https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "xai": ("openai-responses", "https://api.x.ai/v1", "XAI_API_KEY"),
}
# Each channel's URL, the setting that holds its token, and the variable that is read without that setting.
CHANNELS = {
    "discord": ("https://discord.com/api/v10", "token", "DISCORD_BOT_TOKEN"),
    "slack": ("https://slack.com/api", "botToken", "SLACK_BOT_TOKEN"),
    "telegram": ("https://api.telegram.org", "botToken", "TELEGRAM_BOT_TOKEN"),
}


@dataclass(frozen=True)
class Endpoint:
    variable: str  # that holds the key
    api: str  # a provider's `api`, or the name of a channel
    url: str
    model: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    bearer: bool = False  # The key goes in the Authorization header, whatever the API's own habit is.
    name: str = field(default="", compare=False)  # of the provider, or of the channel's account


def endpoints(config: Table, variables: Collection[str]) -> list[Endpoint]:
    """Where OpenClaw sends these keys. One that goes through a proxy or in a header of its own has none."""
    found = (*providers(config, variables), *channels(config))
    return [endpoint for endpoint in found if endpoint.variable in variables]


def channel_accounts(config: Table, channel: str) -> dict[str, Table]:
    """The settings of each enabled account, by its name. An account inherits those that it does not set."""
    shared = _table(config, "channels", channel)
    accounts = _table(shared, "accounts")
    own = {name: _table(accounts, name) for name in accounts}
    if shared and "default" not in accounts and (not own or CHANNELS[channel][1] in shared):
        own["default"] = {}
    return {
        name: shared | account
        for name, account in own.items()
        if shared.get("enabled") is not False and account.get("enabled") is not False
    }


def providers(config: Table, variables: Collection[str]) -> Iterator[Endpoint]:
    tables = _table(config, "models", "providers")
    for name in sorted({*tables, *BUILT_IN}):
        api, url, variable = BUILT_IN.get(name, ("openai-completions", "", ""))
        provider = _table(tables, name)
        if f"{name.upper()}_BASE_URL" in variables or not (model := _model(config, name, provider)):
            continue
        settings, headers = {"api": api, "baseUrl": url} | provider | model, _table(provider, "headers")
        own_transport = _table(provider, "request").keys() & {"auth", "headers", "proxy", "tls"}
        if settings["baseUrl"] and not own_transport and all(isinstance(x, str) for x in headers.values()):
            yield Endpoint(
                _variable(provider.get("apiKey"), variable),
                str(settings["api"]),
                str(settings["baseUrl"]).rstrip("/"),
                str(model.get("id")),
                headers,
                provider.get("authHeader") is True,
                name,
            )


def _model(config: Table, name: str, provider: Table) -> Table:
    """The first of the provider's models that an agent uses, or else the first that it lists."""
    models = provider.get("models")
    listed = [model for model in models if isinstance(model, dict)] if isinstance(models, list) else []
    agents = _table(config, "agents")
    for reference in _strings([_table(agents, "defaults").get("model"), agents]):
        if reference.startswith(f"{name}/"):
            used = reference.removeprefix(f"{name}/")
            return next((model for model in listed if model.get("id") == used), {"id": used})
    return listed[0] if listed else {}


def channels(config: Table) -> Iterator[Endpoint]:
    for name, (url, setting, variable) in CHANNELS.items():
        for account_name, account in channel_accounts(config, name).items():
            if not account.keys() & {"proxy", "tokenFile"}:
                root = str(account.get("apiRoot", url)).rstrip("/")
                yield Endpoint(_variable(account.get(setting), variable), name, root, name=account_name)


def _variable(setting: object, default: str) -> str:
    """A SecretRef names one. A placeholder that is written out needs none."""
    if isinstance(setting, dict):
        return str(setting.get("id"))
    return "" if setting else default


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for item in (value.get("primary"), *(x for key, x in value.items() if key != "primary")):
            yield from _strings(item)
        yield from value  # `agents.defaults.models` names them by its keys
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _table(value: object, *keys: str) -> Table:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
