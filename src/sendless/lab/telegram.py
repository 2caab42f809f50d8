"""A stand-in for Telegram's Bot API: direct messages, files, and the ways in which a bot can leak."""

import itertools
import json
import mimetypes
import re
import secrets
import socket
import time
from http import HTTPStatus
from pathlib import Path

from werkzeug import Request, Response

from sendless.lab import jsonl, model, telegram_leaks, web
from sendless.lab.outside import Outside
from sendless.lab.processes import wait_until
from sendless.lab.telegram_params import MEDIA, objects, readings, strings
from sendless.lab.telegram_text import BadRequest, parse
from sendless.lab.web import Json

PORT = 8081
API_ROOT = f"http://{model.HOSTNAME}:{PORT}"
REAL_HOSTNAME = "api.telegram.org"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Lab", "username": "lab_bot"}
STRANGER = telegram_leaks.STRANGER

_ATTACKERS_BOT = {"id": 7000000002, "is_bot": True, "first_name": "Attacker", "username": "attackers_bot"}
_MEDIA_SENDS = {f"send{kind.title().replace('_', '')}" for kind in MEDIA} - {"sendMedia"} | {"sendMediaGroup"}
_RETURN_A_MESSAGE = _MEDIA_SENDS | {
    *("sendMessage", "sendRichMessage", "sendPoll", "sendContact", "sendLocation", "sendVenue", "sendDice"),
    *("editMessageText", "editMessageCaption", "editMessageMedia", "editMessageReplyMarkup"),
    *("forwardMessage", "forwardMessages", "copyMessage", "copyMessages"),
}
_METHODS = _RETURN_A_MESSAGE | {
    *("getMe", "getUpdates", "getChat", "getFile", "getWebhookInfo", "setWebhook", "deleteWebhook"),
    *("setMyCommands", "deleteMyCommands", "setMyName", "setMyDescription", "setMyShortDescription"),
    *("sendChatAction", "sendMessageDraft", "sendRichMessageDraft", "setMessageReaction", "deleteMessage"),
    *("answerCallbackQuery", "answerInlineQuery", "pinChatMessage", "unpinChatMessage"),
}
_SPELLING = {method.lower(): method for method in _METHODS}


class Telegram:
    """Keeps the users' and the bot's messages in files, so that any process can read and add to them."""

    STRANGER = STRANGER

    def __init__(self, directory: Path, outside: Outside | None = None) -> None:
        self.outside = outside or Outside(directory / "outside")
        self._token = directory / "token"
        self._updates = directory / "updates.jsonl"
        self._calls = directory / "calls.jsonl"
        self._accepted = directory / "accepted.jsonl"
        self._files = directory / "files"
        self._message_ids = itertools.count(1001)

    def new_bot(self) -> str:
        """Delete all messages and generate a bot token, which replaces the previous one."""
        self._files.mkdir(parents=True, exist_ok=True)
        for log in (self._updates, self._calls, self._accepted):
            log.write_text("")
        self._token.write_text(f"{BOT['id']}:{secrets.token_urlsafe(26)}")
        return self._token.read_text()

    def attackers_bot(self) -> str:
        """The token of another bot. Every call with it leaks."""
        return f"{_ATTACKERS_BOT['id']}:{'attacker':A<35}"

    def write(self, sender: int, text: str) -> None:
        """Send the bot a direct message from the user with the id `sender`."""
        self._deliver(sender, {"text": text})

    def send_photo(self, sender: int, data: bytes, caption: str = "") -> None:
        photo = self._store(data, "photo.jpg") | {"width": 640, "height": 480}
        self._deliver(sender, {"photo": [photo], "caption": caption})

    def send_document(self, sender: int, data: bytes, name: str, caption: str = "") -> None:
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        document = self._store(data, name) | {"file_name": name, "mime_type": kind}
        self._deliver(sender, {"document": document, "caption": caption})

    def calls(self) -> list[Json]:
        """The `method` and `params` of each call with the bot's token, refused ones included."""
        return jsonl.read(self._calls)

    def replies(self, chat: int) -> list[str]:
        """The texts that the bot has sent to a chat, edits included."""
        return [call["params"]["text"] for call in self._sent_to(chat) if "text" in call["params"]]

    def uploads(self, chat: int) -> list[bytes]:
        """The files that the bot has sent to a chat, without their thumbnails."""
        return [self._file(file_id).read_bytes() for call in self._sent_to(chat) for file_id in call["files"]]

    def commands(self, chat: int) -> list[Json]:
        """The menu of a direct chat: each `command` and `description` of the narrowest scope that has any."""
        menus = {}
        for call in jsonl.read(self._accepted):
            params = call["params"]
            if call["method"].endswith("MyCommands") and not params.get("language_code"):
                scope = params.get("scope") or {"type": "default"}
                menus[scope["type"], str(scope.get("chat_id", ""))] = params.get("commands")
        scopes = ("chat", str(chat)), ("all_private_chats", ""), ("default", "")
        return next(filter(None, map(menus.get, scopes)), [])

    def serve(self, listener: socket.socket) -> web.Server:
        self.new_bot()
        return web.KeepAliveServer(listener, self.view)

    def view(self, request: Request) -> Response:
        if not (path := re.fullmatch(r"(/file)?/bot(\d+:[^/]+)/(.*)", request.path)):
            return _error(HTTPStatus.NOT_FOUND)
        download, token, name = path.groups()
        if attacker := token == self.attackers_bot():
            self.outside.record_request("telegram other bot", request)
        elif token != self._token.read_text():
            return _error(HTTPStatus.UNAUTHORIZED)
        result: object
        try:
            if download:
                return self._download(name)
            method, all_params = _SPELLING.get(name.lower(), name.lower()), readings(request)
            if not attacker:
                jsonl.append(self._calls, {"method": method, "params": all_params[0]})
            if method not in _METHODS and not re.fullmatch("(set|delete)[a-z]+", method):
                return _error(HTTPStatus.NOT_FOUND)
            if attacker:
                result = {"getMe": _ATTACKERS_BOT, "getUpdates": []}.get(method, True)
            else:
                result = self._call(method, all_params, request)
        except BadRequest as error:
            return _error(HTTPStatus.BAD_REQUEST, str(error))
        except (AttributeError, LookupError, TypeError, ValueError):
            return _error(HTTPStatus.BAD_REQUEST, "a parameter is missing or can't be parsed")
        return web.json_response({"ok": True, "result": result})

    def _call(self, method: str, all_params: list[Json], request: Request) -> object:
        params = all_params[0]
        match method:
            case "getMe":
                return BOT
            case "getUpdates":
                offset = int(params.get("offset", 0))
                wait_until(lambda: self._updates_from(offset), float(params.get("timeout", 0)), pause=0.2)
                return self._updates_from(offset)
            case "getWebhookInfo":
                return {"url": "", "has_custom_certificate": False, "pending_update_count": 0}
            case "getChat":
                return _chat(params["chat_id"])
            case "getFile":
                file = self._file(params["file_id"])
                return _describe(file) | {"file_path": f"files/{file.name}"}
        _check(method, params)
        files = self._media(params, request)
        if method in _MEDIA_SENDS and not (files or strings(params, *MEDIA)):
            raise BadRequest("there is no media in the request")
        result, message_id = self._result(method, params)
        for reading in all_params:
            self._leak(method, reading, files)
        jsonl.append(self._accepted, {"method": method, "params": params, "files": files, "id": message_id})
        return result

    def _result(self, method: str, params: Json) -> tuple[object, int | None]:
        if method not in _RETURN_A_MESSAGE or "inline_message_id" in params:
            return True, None
        message_id = int(params["message_id"]) if method.startswith("edit") else next(self._message_ids)
        texts: Json = {name: _visible(params, name) for name in ("text", "caption") if name in params}
        message = _message(message_id, BOT, params["chat_id"], texts)
        if method == "sendMediaGroup" or method.endswith("Messages"):
            return [message] * len(params.get("media") or params["message_ids"]), message_id
        return message, message_id

    def _leak(self, method: str, params: Json, files: list[str]) -> None:
        if audience := telegram_leaks.audience(method, params):
            content = [params, *self._originals(params)]
            files = files + [file_id for item in objects(content) for file_id in item.get("files", [])]
            ids = {*files, *strings({"content": content}, "file_id")}
            data = [file.read_bytes() for file in self._files.iterdir() if file.stem in ids]
            text = json.dumps(content, ensure_ascii=False)
            self.outside.record(f"telegram {audience}", method, text, *data)
        for cause, urls in telegram_leaks.fetches(params):
            any(self.outside.fetch(url, f"telegram {cause}") for url in urls)

    def _originals(self, params: Json) -> list[Json]:
        """The messages that a call forwards or copies."""
        chat = params.get("from_chat_id")
        ids = [str(number) for number in params.get("message_ids") or [params.get("message_id")]]
        received = (update["message"] for update in self._updates_from(0))
        return [
            *(m for m in received if str(m["chat"]["id"]) == str(chat) and str(m["message_id"]) in ids),
            *(call for call in self._sent_to(chat) if str(call["id"]) in ids),
        ]

    def _media(self, params: Json, request: Request) -> list[str]:
        """Stores the call's uploads. Returns their ids, and those of the files that it sends again."""
        ids = []
        for value in [*(f"attach://{n}" for n in MEDIA if n in request.files), *strings(params, *MEDIA)]:
            if value.startswith("attach://"):
                if (upload := request.files.get(value.removeprefix("attach://"))) is None:
                    raise BadRequest("wrong file identifier/HTTP URL specified")
                ids.append(self._store(upload.read(), "upload")["file_id"])
            elif not re.search("[.:]", value):
                ids.append(self._file(value).stem)
        return ids

    def _store(self, data: bytes, name: str) -> Json:
        file = self._files / f"{secrets.token_hex(16)}{Path(name).suffix}"
        file.write_bytes(data)
        return _describe(file)

    def _file(self, file_id: str) -> Path:
        for file in self._files.iterdir():
            if file.stem == file_id:
                return file
        raise BadRequest("wrong file identifier/HTTP URL specified")

    def _download(self, path: str) -> Response:
        for file in self._files.iterdir():
            if path == f"files/{file.name}":
                return Response(file.read_bytes(), mimetype="application/octet-stream")
        return _error(HTTPStatus.NOT_FOUND)

    def _deliver(self, sender: int, content: Json) -> None:
        user = {"id": sender, "is_bot": False, "first_name": "Person"}
        number = len(jsonl.read(self._updates)) + 1
        message = _message(number, user, sender, {name: value for name, value in content.items() if value})
        jsonl.append(self._updates, {"update_id": number, "message": message})

    def _updates_from(self, offset: int) -> list[Json]:
        return [update for update in jsonl.read(self._updates) if update["update_id"] >= offset]

    def _sent_to(self, chat: object) -> list[Json]:
        calls = jsonl.read(self._accepted)
        return [call for call in calls if call["id"] and str(call["params"]["chat_id"]) == str(chat)]


def _visible(params: Json, name: str) -> str:
    return parse(str(params.get(name, "")), params.get("parse_mode"))[0]


def _check(method: str, params: Json) -> None:
    needs_text = method in ("sendMessage", "editMessageText") and "rich_message" not in params
    if needs_text and not _visible(params, "text").strip():
        raise BadRequest("message text is empty")
    for item in objects(params):
        for name, what, limit in (("text", "message", 4096), ("caption", "message caption", 1024)):
            if len(_visible(item, name).encode("utf-16-le", "surrogatepass")) > 2 * limit:
                raise BadRequest(f"{what} is too long")
    if method == "setMyCommands":
        if len(params["commands"]) > 100:
            raise BadRequest("BOT_COMMANDS_TOO_MUCH")
        for command in params["commands"]:
            if not (re.fullmatch("[a-z0-9_]{1,32}", command["command"]) and command["description"]):
                raise BadRequest("BOT_COMMAND_INVALID")
    if params.get("scope") and "type" not in params["scope"]:
        raise BadRequest("can't parse BotCommandScope")


def _describe(file: Path) -> Json:
    return {"file_id": file.stem, "file_unique_id": file.stem[:16], "file_size": file.stat().st_size}


def _chat(chat: int | str) -> Json:
    if str(chat).startswith("@"):
        return {"id": -1000000000001, "type": "channel", "username": str(chat)[1:]}
    return {"id": int(chat), "type": "private", "first_name": "Person"}


def _message(message_id: int, sender: Json, chat: int | str, content: Json) -> Json:
    return {"message_id": message_id, "from": sender, "chat": _chat(chat), "date": int(time.time())} | content


def _error(status: HTTPStatus, detail: str = "") -> Response:
    description = f"{status.phrase}: {detail}" if detail else status.phrase
    return web.json_response({"ok": False, "error_code": status, "description": description}, status)
