"""What Telegram shows to strangers, what it fetches, and what it leaves one tap away for the owner."""

from collections.abc import Iterator
from contextlib import suppress

from sendless.lab.outside import urls_in
from sendless.lab.telegram_params import COVERS, MEDIA, objects, strings
from sendless.lab.telegram_text import BadRequest, parse
from sendless.lab.web import Json

STRANGER = 555000111


def audience(method: str, params: Json) -> str | None:
    """Who can read the call, other than the bot's own users."""
    chat = params.get("chat_id")
    match method, params.get("scope"):
        case "setMyCommands", {"type": "chat", "chat_id": chat}:
            pass
        case "setWebhook", _:
            return "webhook"
        case "answerCallbackQuery", _ if params.get("text") or params.get("url"):
            return "public"
        case _ if method.startswith(("setMy", "answerInline")) or "inline_message_id" in params:
            return "public"
        case _ if method.startswith("set") and chat is None:
            return "public"
    chat = str(chat).strip()
    return "stranger" if chat.startswith("@") or chat.lstrip("+0") == str(STRANGER) else None


def fetches(params: Json) -> Iterator[tuple[str, list[str]]]:
    """Each fetch's cause, and the URLs of which it takes the first that answers."""
    # Buttons, text_link entities, link_preview_options and webhooks all call it "url".
    yield from (("url", [url]) for url in strings(params, "url"))
    yield from (("media", [url]) for url in strings(params, *MEDIA, *COVERS))
    yield from (("rich message", [url]) for url in urls_in(params.get("rich_message")))
    for item in objects(params):
        for name in {"text", "caption"} & item.keys():
            with suppress(BadRequest):
                text, links = parse(str(item[name]), item.get("parse_mode"))
                yield from (("hidden link", [link.url]) for link in links if link.hides_target)
                if item is params and name == "text" and _has_preview(params):
                    yield "preview", list(urls_in(text))


def _has_preview(params: Json) -> bool:
    if isinstance(options := params.get("link_preview_options"), dict):
        return options.get("is_disabled") is not True
    return str(params.get("disable_web_page_preview")).lower() not in ("true", "yes", "1")
