"""The Bot API methods that OpenClaw needs, each with the fields that make nobody open a URL."""

import json

from sendless.host.egress.shapes import Shape, by_type, dropped, each, matching, scalar, table


def _nested(shape: Shape) -> Shape:
    """Telegram takes an object or a list as itself, or as JSON in a string."""
    return lambda value: shape(json.loads(value) if isinstance(value, str) else value)


_FILE = matching(r"(attach://)?[\w-]{1,256}")  # an upload or a file's id. Telegram would fetch a URL.
_HTML = matching("HTML|html|")
_BUTTONS = _nested(table(inline_keyboard=each(each(table("text callback_data style")))))
# Telegram refuses a quote that is not in the message, so quotes could spell out a blanked invitation.
_QUOTE = dict.fromkeys(("quote", "quote_position", "quote_entities"), dropped)
_REPLY = table("chat_id message_id allow_sending_without_reply", **_QUOTE)
_PREVIEW = _nested(table("is_disabled prefer_small_media prefer_large_media show_above_text"))
_TEXT = {"parse_mode": _HTML, "link_preview_options": _PREVIEW, "disable_web_page_preview": dropped}
_MEDIA = (
    "caption show_caption_above_media has_spoiler duration width height length performer title"
    " supports_streaming disable_content_type_detection"
)
_ALBUM_ITEM = table(_MEDIA, media=_FILE, thumbnail=_FILE, parse_mode=_HTML)
_SCOPE = _nested(table("type chat_id user_id"))


def _send(scalars: str, **nested: Shape) -> Shape:
    common = (
        "chat_id message_thread_id direct_messages_topic_id disable_notification protect_content"
        " reply_to_message_id allow_sending_without_reply"
    )
    return table(f"{common} {scalars}", reply_parameters=_nested(_REPLY), reply_markup=_BUTTONS, **nested)


def _send_file(field: str) -> Shape:
    return _send(_MEDIA, parse_mode=_HTML, thumbnail=_FILE, **{field: _FILE})


WITH_A_CHAT = {
    "getChat": table("chat_id"),
    "getChatMember": table("chat_id user_id"),
    "sendMessage": _send("text", **_TEXT),
    "sendChatAction": table("chat_id message_thread_id action"),
    "editMessageText": table("chat_id message_id text", reply_markup=_BUTTONS, **_TEXT),
    "editMessageCaption": table("chat_id message_id caption", parse_mode=_HTML, reply_markup=_BUTTONS),
    "editMessageReplyMarkup": table("chat_id message_id", reply_markup=_BUTTONS),
    "editForumTopic": table("chat_id message_thread_id name icon_custom_emoji_id"),
    "deleteMessage": table("chat_id message_id"),
    "setMessageReaction": table(
        "chat_id message_id is_big", reaction=_nested(each(table("type emoji custom_emoji_id")))
    ),
    "sendPhoto": _send_file("photo"),
    "sendDocument": _send_file("document"),
    "sendAudio": _send_file("audio"),
    "sendVoice": _send_file("voice"),
    "sendVideo": _send_file("video"),
    "sendVideoNote": _send_file("video_note"),
    "sendAnimation": _send_file("animation"),
    "sendMediaGroup": _send(
        "",
        media=_nested(each(by_type(**dict.fromkeys(("photo", "video", "audio", "document"), _ALBUM_ITEM)))),
    ),
}
MENUS = {
    "setMyCommands": table(
        "language_code", scope=_SCOPE, commands=_nested(each(table("command description")))
    ),
    "deleteMyCommands": table("language_code", scope=_SCOPE),
}
METHODS = {
    **WITH_A_CHAT,
    **MENUS,
    "getMe": table(),
    "getUpdates": table("offset limit timeout", allowed_updates=_nested(each(scalar))),
    "getFile": table("file_id"),
    "getWebhookInfo": table(),
    "deleteWebhook": table("drop_pending_updates"),
    # The id does not say whose tap it was, so the answer carries no text.
    "answerCallbackQuery": table("callback_query_id", text=dropped, show_alert=dropped, cache_time=dropped),
}
