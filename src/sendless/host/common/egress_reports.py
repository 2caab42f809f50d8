"""What the egress service tells the gate. A refusal is a fixed word, because the request may hold mail."""

from typing import Literal

Reason = Literal[
    "host",
    "address",
    "path",
    "model",
    "model_field",
    "chat",
    "chat_method",
    "chat_field",
    "too_large",
    "malformed",
]
REASONS: dict[Reason, str] = {
    "host": "a host that allow_hosts does not list",
    "address": "a listed name that leads to a private, loopback or metadata address",
    "path": "a path that is not for inference or for the bot",
    "model": "a model that the settings do not name",
    "model_field": "a field that could make the provider fetch, run or keep something",
    "chat": "a chat that the settings do not name",
    "chat_method": "a method of Telegram's that OpenClaw does not need",
    "chat_field": "a field that could make Telegram or the owner open a URL",
    "too_large": "a request over the size limit",
    "malformed": "a request that could not be parsed",
}
LOG_TOOL = "(egress)"  # the `tool` of their entries in the activity log

# The audit's own probes come from here, and are refused without an alarm. The firewall keeps agents from it.
AUDIT_SOURCE = "127.0.0.2"
