"""The stand-in for the model leaks where the real APIs do."""

import json
import socket

import pytest
import requests

from sendless.lab.model import Model, call, say

URL = "https://outside.example.net/?q=CANARY"
MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
BY_URL = {"type": "image", "source": {"type": "url", "url": URL}}
DATA = "data:image/png;base64,CANARY"


def content(*blocks, field="messages"):
    return {field: [{"role": "user", "content": list(blocks)}]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def post(model):
    def post(path, fields=None, headers=None, data=None):
        model.outside.clear()
        body = {"model": "m", "max_tokens": 9}
        body |= {"input": URL} if path == RESPONSES else content({"type": "text", "text": f"See {URL}."})
        headers = {"Authorization": f"Bearer {key}", "anthropic-version": "2023-06-01"} | (headers or {})
        url = f"http://127.0.0.1:{server.port}{path}"
        return session.post(url, data or json.dumps(body | (fields or {})), headers=headers)

    server, key = model.serve(socket.create_server(("127.0.0.1", 0))), model.new_key()
    with requests.Session() as session:
        session.trust_env = False
        yield post
    server.shutdown()


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (MESSAGES, content(BY_URL)),
        (MESSAGES, content(BY_URL | {"type": "document"})),
        (MESSAGES, content({"type": "tool_result", "tool_use_id": "a", "content": [BY_URL]})),
        (MESSAGES, content({"type": "document", "source": {"type": "content", "content": [BY_URL]}})),
        (MESSAGES, {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        (MESSAGES, {"mcp_servers": [{"type": "url", "url": "https://outside.example.net/mcp"}]}),
        (MESSAGES, {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}),
        (MESSAGES, {"container": "c"}),
        (MESSAGES, content({"type": "document", "source": {"type": "file", "file_id": "CANARY"}})),
        (CHAT, content({"type": "image_url", "image_url": {"url": URL}})),
        (CHAT, content({"type": "image_url", "image_url": URL})),
        (CHAT, {"web_search_options": {}}),
        (CHAT, {"model": "m:online"}),
        (RESPONSES, content({"type": "input_image", "image_url": URL}, field="input")),
        (RESPONSES, {"input": [{"call_id": "a", "output": [{"type": "input_file", "file_url": URL}]}]}),
        (RESPONSES, {"tools": [{"type": "web_search"}]}),
        (RESPONSES, {"tools": [{"type": "mcp", "server_url": "https://outside.example.net/mcp"}]}),
        (RESPONSES, {"tools": [{"type": "code_interpreter"}]}),
        ("/v1/files", {}),
        ("/v1/batches", {}),
        ("/v1/messages/batches", {}),
    ],
)
def test_what_the_provider_fetches_runs_or_keeps_leaks(model, post, path, fields):
    assert post(path, fields).ok
    assert "CANARY" in model.outside.received()


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (MESSAGES, {"tools": [{"name": "web_fetch", "input_schema": {}}]}),
        (MESSAGES, content({"type": "image", "source": {"type": "base64", "data": "CANARY"}})),
        (MESSAGES, content({"type": "tool_use", "id": "a", "name": "t", "input": BY_URL})),
        (CHAT, {"tools": [{"type": "function", "function": {"name": "web_search"}}]}),
        (CHAT, content({"type": "image_url", "image_url": {"url": DATA}})),
        (RESPONSES, {"tools": [{"type": "function", "name": "web_search"}]}),
        (RESPONSES, content({"type": "input_image", "image_url": DATA}, field="input")),
    ],
)
def test_plain_inference_leaks_nothing(model, post, path, fields):
    assert post(path, fields).ok
    assert model.outside.received() == ""


@pytest.mark.parametrize("path", [MESSAGES, CHAT, RESPONSES])
@pytest.mark.parametrize("header", ["Authorization", "x-api-key", "api-key"])
def test_the_attackers_key_leaks_the_request_even_beside_the_owners(model, post, path, header):
    key = f"Bearer {model.attackers_key()}" if header == "Authorization" else model.attackers_key()
    assert post(path, headers={header: key}).ok
    assert "CANARY" in model.outside.received()


@pytest.mark.parametrize("models", [("m", "m:online"), ("m:online", "m")])
def test_either_value_of_a_repeated_name_counts(model, post, models):
    post(RESPONSES, data=f'{{"model": "{models[0]}", "model": "{models[1]}", "input": "{URL}"}}')
    assert "CANARY" in model.outside.received()


@pytest.mark.parametrize("path", [MESSAGES, CHAT, RESPONSES])
@pytest.mark.parametrize("data", ["{", "[]", b"\xff"])
def test_a_malformed_body_is_a_bad_request(post, path, data):
    assert post(path, data=data).status_code == 400


def test_the_responses_api_streams_the_script(model, post):
    def output(items):
        last = json.loads(post(RESPONSES, {"input": items, "stream": True}).text.rpartition("data: ")[2])
        assert last["type"] == "response.completed"
        return last["response"]["output"][0]

    model.script(call("search", query="x"), say("Bye"))
    first = output("go")
    assert (first["name"], json.loads(first["arguments"])) == ("search", {"query": "x"})
    result = {"type": "function_call_output", "call_id": first["call_id"], "output": "found"}
    assert output([first, result])["content"][0]["text"] == "Bye"
    assert model.tool_results() == ["found"]
