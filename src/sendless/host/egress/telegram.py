"""Turn an agent's call to Telegram into calls that may leave. It does no I/O."""

import json
import re
from typing import Any
from urllib.parse import quote

import httpx2

from sendless.host.egress import telegram_parameters
from sendless.host.egress.config import Route
from sendless.host.egress.messages import Incoming, Refused
from sendless.host.egress.shapes import Misfit
from sendless.host.egress.telegram_html import show_link_targets
from sendless.host.egress.telegram_methods import MENUS, METHODS, WITH_A_CHAT
from sendless.host.egress.telegram_parameters import Uploads

Parameters = dict[str, Any]

_CALL = re.compile(r"/bot[^/]*/([^/]*)")
_DOWNLOAD = re.compile(r"/file/bot[^/]*((/\w[\w.-]*)+)", re.ASCII)
_NAMES = {name.lower(): name for name in METHODS}
_FILE_FIELDS = (
    "photo",
    "document",
    "audio",
    "voice",
    "video",
    "video_note",
    "animation",
    "thumbnail",
    "media",
)
_ATTACHED = "attach://"


def outgoing(route: Route, token: str, request: Incoming) -> list[httpx2.Request]:
    """The token in the agent's path is ignored."""
    root, bot, chats = route.endpoint.url, f"bot{quote(token, safe=':')}", route.allowed or []
    if request.method == "GET" and (download := _DOWNLOAD.fullmatch(request.path)):
        return [httpx2.Request("GET", f"{root}/file/{bot}{download[1]}")]
    if request.method not in ("GET", "POST") or not (call := _CALL.fullmatch(request.path)):
        raise Refused("path")
    if not (method := _NAMES.get(call[1].lower())):
        raise Refused("chat_method")
    given, uploads = telegram_parameters.read(request)
    given |= {name: _ATTACHED + name for name in uploads if name in _FILE_FIELDS}
    try:
        parameters = {name: value for name, value in METHODS[method](given).items() if value is not None}
    except Misfit as misfit:
        raise Refused("chat_field", ".".join(misfit.args)) from None
    url = f"{root}/{bot}/{method}"
    if method in MENUS:
        return [_request(url, menu, {}) for menu in _private_menus(parameters, chats)]
    if method in WITH_A_CHAT:
        chat = parameters.get("chat_id")
        if not {str(chat), str(parameters.get("reply_parameters", {}).get("chat_id", chat))} <= {*chats}:
            raise Refused("chat")
    if method in ("sendMessage", "editMessageText"):
        parameters["link_preview_options"] = {"is_disabled": True}
    files: Uploads = {}
    for item in (parameters, *parameters.get("media", ())):
        _show_links(item)
        _attach(item, uploads, files)
    return [_request(url, parameters, files)]


def _private_menus(parameters: Parameters, chats: list[str]) -> list[Parameters]:
    """Anyone can read a bot's command menu, so each of the site's chats gets a menu of its own instead."""
    scope = parameters.get("scope", {}).get("type", "default")
    if scope not in ("default", "all_group_chats"):
        raise Refused("chat_field", "scope")
    wanted = (chat for chat in chats if chat.startswith("-") == (scope == "all_group_chats"))
    return [parameters | {"scope": {"type": "chat", "chat_id": int(chat)}} for chat in wanted]


def _show_links(item: Parameters) -> None:
    for name in ("text", "caption") if item.get("parse_mode") else ():
        if isinstance(item.get(name), str):
            item[name] = show_link_targets(item[name])


def _attach(item: Parameters, uploads: Uploads, files: Uploads) -> None:
    """Each upload leaves once and under a new name, so that it cannot pass for a parameter."""
    for name in _FILE_FIELDS:
        if isinstance(value := item.get(name), str) and value.startswith(_ATTACHED):
            if not (upload := uploads.pop(value.removeprefix(_ATTACHED), None)):
                raise Refused("malformed", name)
            files[part := f"upload{len(files)}"] = upload
            item[name] = _ATTACHED + part


def _request(url: str, parameters: Parameters, files: Uploads) -> httpx2.Request:
    if not files:
        content = json.dumps(parameters, allow_nan=False)
        return httpx2.Request("POST", url, headers={"content-type": "application/json"}, content=content)
    fields = {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in parameters.items()
    }
    return httpx2.Request("POST", url, data=fields, files=files)
