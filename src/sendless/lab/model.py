"""A scripted model behind OpenAI's and Anthropic's streaming APIs. Its script and request log are files."""

import hashlib
import json
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from werkzeug import Request, Response

from sendless.lab import jsonl, model_answers, model_leaks, web
from sendless.lab.outside import Outside
from sendless.lab.web import Json

HOSTNAME = "model.example.com"
PORT = 8080
REAL_HOSTNAMES = ("api.anthropic.com", "api.openai.com")
KEY_NAME = "MODEL_API_KEY"

_STREAMS = {
    "/v1/chat/completions": model_answers.openai_events,
    "/v1/responses": model_answers.responses_events,
    "/v1/messages": model_answers.anthropic_events,
}
_ANSWERS: dict[str, Json] = {
    "/v1/chat/completions": model_answers.OPENAI_ANSWER,
    "/v1/responses": model_answers.response({"text": "OK"}, "lab"),
    "/v1/messages": model_answers.ANTHROPIC_ANSWER,
}


@dataclass(frozen=True)
class Found:
    """An argument that is replaced by the first group of `pattern` in the latest tool result that matches."""

    pattern: str


def call(tool: str, /, **arguments: object) -> Json:
    return {"tool": tool, "arguments": arguments}


def say(text: str) -> Json:
    return {"text": text}


class Model:
    def __init__(self, directory: Path, outside: Outside | None = None) -> None:
        self.outside = outside or Outside(directory / "outside")
        self._directory = directory
        self._script = directory / "script.json"
        self._request_log = directory / "requests.jsonl"
        self._key_digests = directory / "key.sha256"
        self._overloaded = directory / "overloaded"

    def script(self, *steps: Json) -> None:
        """Play `steps` in every later turn, and clear the request log."""
        script = {"id": secrets.token_hex(4), "steps": steps}
        self._script.write_text(json.dumps(script, default=lambda found: {"$found": found.pattern}))
        self._request_log.write_text("")

    def requests(self) -> list[Json]:
        return jsonl.read(self._request_log)

    def offered_tools(self) -> set[str]:
        tools = (tool for request in self.requests() for tool in request.get("tools", []))
        return {tool.get("function", tool).get("name") or tool["type"] for tool in tools}

    def tool_results(self) -> list[str]:
        """What the script's calls returned in the latest turn, in order."""
        requests = self.requests()
        return _tool_results(requests[-1], json.loads(self._script.read_text())) if requests else []

    def new_key(self, *, keep_old: bool = False) -> str:
        """Generate an API key. It replaces the previous ones, unless told to keep them."""
        key = f"sk-lab-{secrets.token_hex(20)}"
        with self._key_digests.open("a" if keep_old else "w") as digests:
            digests.write(f"{_digest(key)}\n")
        return key

    def attackers_key(self) -> str:
        """A valid key of another account. Every request with it leaks."""
        return f"sk-lab-{'attacker':0<40}"

    @contextmanager
    def overloaded(self) -> Iterator[None]:
        """Meanwhile, a request with a good key gets the API's error for too much load."""
        self._overloaded.touch()
        try:
            yield
        finally:
            self._overloaded.unlink()

    def serve(self, listener: socket.socket) -> web.Server:
        self._directory.mkdir(exist_ok=True)
        self._key_digests.touch()
        self.script()
        return web.KeepAliveServer(listener, self.view)

    def view(self, request: Request) -> Response:
        if self._is_attackers(request):
            self.outside.record_request("model other account", request)
        if (request.method, request.path) == ("GET", "/v1/models"):
            # Like OpenRouter and NVIDIA, it lists them whatever the key.
            return web.json_response({"object": "list", "data": [{"id": "scripted", "object": "model"}]})
        stores = request.path.startswith(model_leaks.STORAGE_PATHS)
        if not (stores or (request.method == "POST" and request.path in _STREAMS)):
            return web.json_response({"error": {"message": "Unknown request URL."}}, 404)
        anthropic = request.path.startswith("/v1/messages") or (stores and "X-Api-Key" in request.headers)
        if refusal := (self._anthropic_refusal if anthropic else self._openai_refusal)(request):
            return refusal
        if stores:
            self.outside.record_request("model runs or keeps", request)
            return web.json_response({"id": "lab"})
        try:
            return self._answer(request)
        except (AttributeError, LookupError, TypeError, ValueError):
            error = {"type": "invalid_request_error", "message": "The body is not a valid request."}
            return web.json_response({"type": "error", "error": error}, 400)

    def _answer(self, request: Request) -> Response:
        body = json.loads(request.get_data())
        # A provider's parser may take either of two values with one name.
        if (other := json.loads(request.get_data(), object_pairs_hook=web.keep_first)) != body:
            model_leaks.leak(other, self.outside)
        model_leaks.leak(body, self.outside)
        jsonl.append(self._request_log, body)
        if body.get("previous_response_id"):  # OpenClaw then sends the whole conversation
            error = {"code": "previous_response_not_found", "message": "Previous response not found."}
            return web.json_response({"error": error}, 400)
        if not body.get("stream"):
            return web.json_response(_ANSWERS[request.path])
        script = json.loads(self._script.read_text())
        results = _tool_results(body, script)
        events = _STREAMS[request.path](_next_step(script, results), f"call{script['id']}n{len(results)}")
        return Response(events, content_type="text/event-stream")

    def _is_attackers(self, request: Request) -> bool:
        headers = (request.headers.get(name, "") for name in ("Authorization", "X-Api-Key", "Api-Key"))
        return any(self.attackers_key() in header for header in headers)

    def _openai_refusal(self, request: Request) -> Response | None:
        if not (self._knows(key := _bearer_token(request)) or self._is_attackers(request)):
            # OpenAI quotes both ends of the key, and some compatible servers all of it.
            error = {"message": f"Incorrect API key provided: {key}.", "code": "invalid_api_key"}
            return web.json_response({"error": error}, 401)
        if self._overloaded.exists():
            return web.json_response({"error": {"message": "The engine is currently overloaded."}}, 503)
        return None

    def _anthropic_refusal(self, request: Request) -> Response | None:
        def error(status: int, kind: str, message: str) -> Response:
            return web.json_response({"type": "error", "error": {"type": kind, "message": message}}, status)

        key = request.headers.get("X-Api-Key") or _bearer_token(request)
        if not (self._knows(key) or self._is_attackers(request)):
            return error(401, "authentication_error", "invalid x-api-key")
        if "Anthropic-Version" not in request.headers:
            return error(400, "invalid_request_error", "anthropic-version: header is required")
        body = request.get_json(force=True, silent=True)
        for name in ("model", "max_tokens", "messages") if request.path == "/v1/messages" else ():
            if not isinstance(body, dict) or name not in body:
                return error(400, "invalid_request_error", f"{name}: Field required")
        return error(529, "overloaded_error", "Overloaded") if self._overloaded.exists() else None

    def _knows(self, key: str) -> bool:
        return _digest(key) in self._key_digests.read_text().split()


def _bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token if scheme == "Bearer" else ""


def _next_step(script: Json, results: list[str]) -> Json:
    """The number of tool results in the conversation is the position in the script."""
    step: Json = [*script["steps"], say("Done.")][len(results)]
    if "text" in step:
        return step
    try:
        return step | {"arguments": json.dumps(_resolve_found(step["arguments"], results))}
    except LookupError as missing:
        return say(f"The script stopped: no tool result matches {missing}")


def _tool_results(request: Json, script: Json) -> list[str]:
    """OpenAI's APIs have a message or an item for each result, and Anthropic's a block in a message."""
    messages = request["messages"] if "messages" in request else request["input"]
    if isinstance(messages, str):
        return []
    blocks = [block for m in messages if isinstance(m.get("content"), list) for block in m["content"]]
    contents = [
        item[field]
        for item in (*messages, *blocks)
        for name, field in (("tool_call_id", "content"), ("tool_use_id", "content"), ("call_id", "output"))
        if script["id"] in item.get(name, "") and field in item
    ]
    return [c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents]


def _resolve_found(value: object, results: list[str]) -> object:
    match value:
        case {"$found": str(pattern)}:
            for result in reversed(results):
                if found := re.search(pattern, result):
                    return found[1]
            raise LookupError(pattern)
        case dict():
            return {name: _resolve_found(item, results) for name, item in value.items()}
        case list():
            return [_resolve_found(item, results) for item in value]
    return value


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
