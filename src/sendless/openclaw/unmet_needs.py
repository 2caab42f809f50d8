"""Find what a closed agent's settings need and would not get, so that `check` can give the lines to add."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from sendless.host.common import key_endpoints
from sendless.openclaw import policy
from sendless.openclaw.compliance import Violation, dotted_path, lookup, walk
from sendless.openclaw.policy import Config
from sendless.openclaw.routing import Routing, authority_of, is_loopback, is_reachable
from sendless.site import layout
from sendless.site.remote import bracket_ipv6

CHANNEL_HOSTS = {
    "discord": ("discord.com", "*.discord.gg", "cdn.discordapp.com", "media.discordapp.net"),
    "slack": ("slack.com", "*.slack.com"),
}
_NOT_CHANNELS = ("defaults", "modelByChannel")
_MODEL_SETTING = re.compile(r"agents\..*(\.model|Model)(\.primary|\.fallbacks\[\d+\])?")
_SERVICE_SETTING = re.compile(r"((.*\.)?(memory\.search|tts)|tools\.(web|media)\..*)\.provider")
_URL_SETTING = re.compile(r".*(url|endpoint|proxy|homeserver)", re.IGNORECASE)
UNKNOWN_HOST = "ITS.HOST.NAME"


class Need(NamedTuple):
    key: str
    what: str
    hosts: tuple[str, ...] = ()  # none if the kit does not know them


def unmet_needs(direct: Config, agent: layout.Agent, routing: Routing) -> Iterator[Violation]:
    """`direct` is the config before it points at the routes."""
    config = policy.deep_merge(direct, routing.overrides)
    yield from _check_routes(config, agent, routing)
    listed = agent.settings.allow_hosts
    needs = [
        *_providers(config, routing),
        *_channels(config, routing),
        *_other_services(config, direct, agent),
    ]
    needs += _other_keys(agent, routing)
    missing = [
        need._replace(hosts=hosts)
        for need in needs
        # Where the hosts are not known, any list is taken to be meant for them.
        if (hosts := tuple(x for x in need.hosts if not _covers(listed, x))) or not (need.hosts or listed)
    ]
    for need in (x for x in missing if any(is_loopback(host.rpartition(":")[0]) for host in x.hosts)):
        step = 'For a model, set api: "openai-completions" and its /v1 URL.'
        cause = "The agent's network is closed, and it reaches no other service on loopback."
        yield Violation(need.key, cause, f"{step} {_or_open(agent)}")
    if missing:
        to_add = [host for need in missing for host in need.hosts] or [UNKNOWN_HOST]
        line = json.dumps([x.removesuffix(":443") for x in dict.fromkeys((*listed, *to_add))])
        yield Violation(
            missing[0].key,
            f"The agent's network is closed, and {missing[0].what}.",
            f"To keep this, add one of these lines under [agents.{agent.name}] in the site file. "
            "With either, the key for it stays with the gateway.\n"
            f'  allow_hosts = {line}\n  network = "open"',
        )


def _or_open(agent: layout.Agent) -> str:
    return f'Or add network = "open" under [agents.{agent.name}] in the site file.'


def _covers(listed: tuple[str, ...], host: str) -> bool:
    return is_reachable(f"https://{host.replace('*', 'any')}", listed)


def _host(url: str) -> tuple[str, ...]:
    if not (authority := authority_of(url)):
        return ()
    name, port = authority
    return (f"{bracket_ipv6(name)}:{port}",)


def _providers(config: Config, routing: Routing) -> Iterator[Need]:
    """Those with a table are covered by their URLs."""
    routed = {route.endpoint.name for route in routing.routes.values() if route.endpoint.api != "telegram"}
    for keys, value in walk(config):
        if isinstance(value, str) and "/" in value and _MODEL_SETTING.fullmatch(dotted_path(keys)):
            name = value.partition("/")[0]
            if name not in routed and not lookup(config, "models", "providers", name, "baseUrl"):
                url = _built_in_url(name)
                yield Need(dotted_path(keys), "the egress service does not serve this provider", _host(url))


def _channels(config: Config, routing: Routing) -> Iterator[Need]:
    channels = lookup(config, "channels")
    for name in channels if isinstance(channels, dict) else ():
        if name not in (*_NOT_CHANNELS, "telegram") and lookup(channels, name, "enabled") is not False:
            what = "the egress service serves no channel but Telegram"
            yield Need(f"channels.{name}", what, CHANNEL_HOSTS.get(name, ()))
    routed = {route.endpoint.name for route in routing.routes.values() if route.endpoint.api == "telegram"}
    for name, account in key_endpoints.channel_accounts(config, "telegram").items():
        if name not in routed:
            url = str(account.get("apiRoot", key_endpoints.CHANNELS["telegram"][0]))
            yield Need("channels.telegram", "the egress service uses no `proxy` or `tokenFile`", _host(url))


def _other_services(config: Config, direct: Config, agent: layout.Agent) -> Iterator[Need]:
    assert agent.egress
    for keys, value in walk(config):
        tables = (lookup(config, *map(str, keys[:depth])) for depth in range(1, len(keys)))
        if not isinstance(value, str) or any(lookup(table, "enabled") is False for table in tables):
            continue
        if _URL_SETTING.fullmatch(str(keys[-1])):
            if (hosts := _host(value)) and hosts != (agent.egress.authority,):
                yield Need(dotted_path(keys), "the egress service does not serve this URL", hosts)
        elif _SERVICE_SETTING.fullmatch(dotted_path(keys)) and value not in ("none", "local"):
            url = lookup(direct, "models", "providers", value, "baseUrl") or _built_in_url(value)
            yield Need(dotted_path(keys), "the egress service serves only a model's answers", _host(str(url)))


def _built_in_url(provider: str) -> str:
    return key_endpoints.BUILT_IN.get(provider, ("", "", ""))[1]


def _other_keys(agent: layout.Agent, routing: Routing) -> Iterator[Need]:
    assert agent.settings.openclaw
    for name in agent.settings.openclaw.secrets:
        if name not in routing.variables:
            yield Need(
                name, "this key in `secrets` is for no model or Telegram bot. Remove it if it is unused"
            )


def _check_routes(config: Config, agent: layout.Agent, routing: Routing) -> Iterator[Violation]:
    assert agent.settings.openclaw
    or_open, accounts = _or_open(agent), key_endpoints.channel_accounts(config, "telegram")
    for route in routing.routes.values():
        endpoint, is_bot = route.endpoint, route.endpoint.api == "telegram"
        key = "channels.telegram" if is_bot else f"models.providers.{endpoint.name}"
        if endpoint.variable and endpoint.variable not in agent.settings.openclaw.secrets:
            step = f"List {endpoint.variable} under the agent's openclaw.secrets, and store it in Vault."
            yield Violation(key, "The egress service has no key for this.", f"{step} {or_open}")
        if not is_bot:
            continue
        account = accounts[endpoint.name]
        if account.get("webhookUrl"):
            yield Violation(f"{key}.webhookUrl", "A closed agent's bot polls.", f"Remove it. {or_open}")
        if not route.allowed:
            step = 'Add allowFrom: ["123456789"], with the owner\'s numeric id.'
            yield Violation(key, "A closed agent writes only to chats that are named.", f"{step} {or_open}")
        any_group = lookup(account, "groups", "*") is not None and account.get("groupPolicy") != "disabled"
        if any_group and not any(chat.startswith("-") for chat in route.allowed or ()):
            step = 'Add each by its id, as groups: { "-1001234567890": {} }, or set groupPolicy: "disabled".'
            cause = "A closed agent writes only to groups that are named."
            yield Violation(f'{key}.groups."*"', cause, f"{step} {or_open}")
    homes: list[tuple[str, ...]] = [("channels", "telegram")]
    homes += (
        ("models", "providers", x.endpoint.name, "apiKey")
        for x in routing.routes.values()
        if x.endpoint.api != "telegram"
    )
    for keys, value in walk(config):
        held = any(value == policy.secret_ref(name) for name in routing.variables)
        if held and not any(keys[: len(home)] == home for home in homes):
            step = "Store a key for this under another name, and list its host in `allow_hosts`."
            yield Violation(
                dotted_path(keys), "The egress service holds this key, not OpenClaw.", f"{step} {or_open}"
            )
