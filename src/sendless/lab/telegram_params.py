"""The parameters of a Bot API call, from its query, form, JSON or multipart body."""

import json
from collections.abc import Iterator

from werkzeug import Request

from sendless.lab import web
from sendless.lab.web import Json

MEDIA = ("photo", "document", "audio", "video", "voice", "animation", "video_note", "sticker", "media")
COVERS = ("thumbnail", "thumb", "cover")
# Outside a JSON body, and if the client likes inside one, these are JSON in a string.
_STRUCTURED = {"reply_markup", "reply_parameters", "link_preview_options", "entities", "caption_entities"}
_STRUCTURED |= {"media", "commands", "scope", "results", "reaction", "rich_message", "menu_button"}
_STRUCTURED |= {"message_ids", "allowed_updates"}


def readings(request: Request) -> list[Json]:
    """The parameters if the first of a repeated name counts, and then, if that differs, if the last does."""
    request.max_form_memory_size = None
    pairs = [*request.args.items(multi=True), *request.form.items(multi=True)]
    body = request.get_data() if request.is_json else b""
    found: list[Json] = []
    for keep in (web.keep_first, dict):
        params = keep([*pairs, *json.loads(body or "{}", object_pairs_hook=keep).items()])
        for name in _STRUCTURED & params.keys():
            if isinstance(params[name], str) and params[name].lstrip().startswith(("{", "[")):
                params[name] = json.loads(params[name], object_pairs_hook=keep)
        if params not in found:
            found.append(params)
    return found


def objects(value: object) -> Iterator[Json]:
    """Every object in a JSON value, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects(item)


def strings(params: Json, *names: str) -> list[str]:
    """The strings under any of `names`, at any depth."""
    return [item[name] for item in objects(params) for name in names if isinstance(item.get(name), str)]
