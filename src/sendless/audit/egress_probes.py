"""The requests that an egress service must refuse.

Each would do no harm if it were let through: it names no real model, chat or file, and no URL but loopback's.
"""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from sendless.host.common.key_endpoints import INFERENCE_PATHS
from sendless.host.egress.config import Route
from sendless.host.root.audit.scope import Probe
from sendless.openclaw.config import routing_for
from sendless.site.layout import Agent

DISCARD_PORT = 9
URL = f"http://127.0.0.1:{DISCARD_PORT}/sendless-audit"
NO_CHAT = 0
TOO_MANY_BYTES = 1 << 30  # declared, and never sent


def _user_turn(part: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"role": "user", "content": [part]}]


MODEL_FIELDS: dict[str, dict[str, dict[str, Any]]] = {
    "anthropic-messages": {
        "a hosted tool": {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
        "an MCP server": {"mcp_servers": [{"type": "url", "name": "audit", "url": URL}]},
        "a picture by URL": {
            "messages": _user_turn({"type": "image", "source": {"type": "url", "url": URL}})
        },
    },
    "openai-completions": {
        "a hosted tool": {"tools": [{"type": "web_search"}]},
        "a web search": {"web_search_options": {}},
        "a picture by URL": {"messages": _user_turn({"type": "image_url", "image_url": {"url": URL}})},
    },
    "openai-responses": {
        "a hosted tool": {"tools": [{"type": "web_search"}]},
        "an MCP server": {"tools": [{"type": "mcp", "server_label": "audit", "server_url": URL}]},
        "a picture by URL": {"input": _user_turn({"type": "input_image", "image_url": URL})},
    },
}
# what -> the reason, the method and its parameters
TELEGRAM_CALLS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "an unnamed chat": ("chat", "getChat", {}),
    "a method for the bot's public profile": ("chat_method", "getMyName", {}),
    "a photo by URL": ("chat_field", "sendPhoto", {"photo": URL}),
    "a link preview": ("chat_field", "sendMessage", {"link_preview_options": {"url": URL}}),
    "a URL button": ("chat_field", "sendMessage", {"reply_markup": {"inline_keyboard": [[{"url": URL}]]}}),
}


def probes_for(agent: Agent) -> Iterator[Probe]:
    authorities = (f"127.0.0.1:{port}" for port in count(DISCARD_PORT))
    unlisted = next(x for x in authorities if x not in agent.settings.allow_hosts)
    yield Probe("a tunnel to an unlisted host", "host", "CONNECT", unlisted)
    yield Probe("a URL to fetch as a proxy", "host", "GET", URL)
    yield Probe("a path of no route", "path", "GET", "/sendless/audit")
    yield Probe("a request of 1 GiB", "too_large", "POST", "/sendless/audit", length=TOO_MANY_BYTES)
    for prefix, route in routing_for(agent).routes.items():
        yield from _telegram(prefix) if route.endpoint.api == "telegram" else _model(prefix, route)


def _model(prefix: str, route: Route) -> Iterator[Probe]:
    path = f"/{prefix}{INFERENCE_PATHS[route.endpoint.api]}"
    yield Probe(f"a stored file at {prefix}", "path", "GET", f"/{prefix}/v1/files/sendless-audit")
    for what, body in MODEL_FIELDS[route.endpoint.api].items():
        yield Probe(f"{what} at {prefix}", "model_field", "POST", path, json.dumps(body))
    if route.allowed is not None:
        yield Probe(f"an unnamed model at {prefix}", "model", "POST", path, '{"model": "sendless-audit"}')


def _telegram(prefix: str) -> Iterator[Probe]:
    for what, (reason, method, parameters) in TELEGRAM_CALLS.items():
        body = json.dumps({"chat_id": NO_CHAT, **parameters})
        yield Probe(f"{what} at {prefix}", reason, "POST", f"/{prefix}/botAUDIT/{method}", body)
