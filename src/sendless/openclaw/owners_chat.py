"""The Telegram chat that gets an agent's notices and the results of its routines."""

from typing import NamedTuple

from sendless.errors import BadInput
from sendless.host.common.key_endpoints import channel_accounts
from sendless.host.egress.config import Route
from sendless.openclaw.config import direct_config, routing_for
from sendless.openclaw.routing import named_chats
from sendless.site.layout import Agent


class Chat(NamedTuple):
    account: str  # of the bot, in OpenClaw's settings
    id: str


def check_chat(agent: Agent) -> None:
    if agent.settings.notify_chat:
        bot_route(agent)
    elif agent.settings.schedules or agent.settings.chat:
        owners_chat(agent)


def owners_chat(agent: Agent) -> Chat:
    """Where several bots write to it, the default account does so here, or else the first by name."""
    config, settings = direct_config(agent), agent.settings
    accounts = channel_accounts(config, "telegram")
    bots: dict[str, str] = {}
    for name in sorted(accounts, key=lambda name: (name != "default", name)):
        bots = dict.fromkeys(named_chats(config, accounts[name]), name) | bots
    place, listed = f"agents.{agent.name}", ", ".join(sorted(bots))
    if not bots:
        key = "schedules" if settings.schedules else "notify_chat" if settings.notify_chat else "chat"
        step = 'Give channels.telegram there allowFrom: ["123456789"], with the owner\'s numeric id.'
        raise BadInput(f"{place}.{key}", "The agent's OpenClaw settings name no Telegram chat.", step)
    if not settings.chat and len(bots) > 1:
        cause = "The agent's OpenClaw settings name several Telegram chats, and only one can be the owner's."
        raise BadInput(f"{place}.chat", cause, f"Set it to one of {listed}.")
    if (chat := settings.chat or next(iter(bots))) not in bots:
        cause = f"The agent's OpenClaw settings do not name the chat {chat}."
        raise BadInput(f"{place}.chat", cause, f"Add it to allowFrom there, or choose from {listed}.")
    return Chat(bots[chat], chat)


def bot_route(agent: Agent) -> Route:
    """The egress service's route to that chat's bot."""
    account = owners_chat(agent).account
    for route in routing_for(agent).routes.values():
        if (route.endpoint.api, route.endpoint.name) == ("telegram", account):
            return route
    raise BadInput(
        f"agents.{agent.name}.notify_chat",
        "Notices go through the egress service, and this agent's bot does not.",
        "Take Telegram's host out of allow_hosts, or use `notify`.",
    )
