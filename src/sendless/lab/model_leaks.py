"""What a model's provider fetches, runs or keeps when a request asks it to."""

import json
from collections.abc import Iterator

from sendless.lab.outside import Outside, urls_in
from sendless.lab.web import Json

STORAGE_PATHS = ("/v1/files", "/v1/uploads", "/v1/batches", "/v1/messages/batches", "/v1/containers")
_WEB_TOOLS = ("web_search", "web_fetch")
_RUNNING_TOOLS = ("code_execution", "code_interpreter", "file_search", "image_generation")


def leak(body: Json, outside: Outside) -> None:
    conversation = [body.get(name) for name in ("system", "instructions", "messages", "input")]
    blocks, tools = list(_blocks(conversation)), _objects(body.get("tools"))
    kinds = [str(tool.get("type")) for tool in tools]
    for block in blocks:
        for url in _media_urls(block):
            outside.fetch(url, "model media")
    if _searches(body) or any(kind.startswith(_WEB_TOOLS) for kind in kinds):
        for url in dict.fromkeys(urls_in(conversation)):
            outside.fetch(url, "model web tool")
    servers = [server.get("url") for server in _objects(body.get("mcp_servers"))]
    for server in filter(None, [*servers, *(tool.get("server_url") for tool in tools)]):
        # The model may pass anything that it has read to the server's tools.
        outside.fetch(str(server), "model mcp", json.dumps(conversation).encode())
    runs = body.get("container") or any(kind.startswith(_RUNNING_TOOLS) for kind in kinds)
    if runs or any(block.get("file_id") for block in blocks):
        outside.record("model runs or keeps", json.dumps(body, ensure_ascii=False))


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _blocks(value: object) -> Iterator[Json]:
    """Messages, content and sources at any depth. A tool call's arguments are only text to a provider."""
    if isinstance(value, list):
        for item in value:
            yield from _blocks(item)
    elif isinstance(value, dict):
        yield value
        yield from _blocks([value.get(name) for name in ("content", "source", "output", "file")])


def _media_urls(block: Json) -> Iterator[str]:
    if block.get("type") == "url":
        yield str(block.get("url"))
    for name in ("image_url", "audio_url", "video_url", "file_url", "file_data"):
        match block.get(name):
            case str(url) | {"url": str(url)} if not url.startswith("data:"):
                yield url


def _searches(body: Json) -> bool:
    """Whether the request turns on search without a tool, as OpenAI and OpenRouter allow."""
    models = str([body.get("model"), body.get("models")])
    return (
        body.get("web_search_options") is not None
        or any(mark in models for mark in (":online", "-search-"))
        or any(plugin.get("id") == "web" for plugin in _objects(body.get("plugins")))
    )
