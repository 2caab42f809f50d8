import json
import threading

import pytest
from werkzeug import Response

from tests.host.egress.running import ANTHROPIC, COMPLETIONS, KEYS, RESPONSES

URL, KEY = "https://outside.example.net/?q=CANARY", KEYS["MODEL_KEY"]
PICTURE = {"type": "base64", "media_type": "image/png", "data": "aGk="}
DATA_URL, BY_URL = "data:image/png;base64,aGk=", {"type": "url", "url": URL}
SCHEMA = {"type": "object", "properties": {"url": {"$ref": "#/$defs/url"}, "$ref": {"type": "string"}}}


def user(*blocks):
    return [{"role": "user", "content": list(blocks)}]


def image(source, kind="image"):
    return {"type": kind, "source": source}


def tool_result(*blocks):
    return {"type": "tool_result", "tool_use_id": "1", "content": list(blocks)}


ORDINARY = {
    ANTHROPIC: {
        "system": [{"type": "text", "text": f"See {URL}, grüße 👍", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": "Hello"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": BY_URL}]},
            *user(image(PICTURE), tool_result(image(PICTURE))),
        ],
        "tools": [{"name": "web_fetch", "description": "Run on the host.", "input_schema": SCHEMA}],
        "thinking": {"type": "adaptive", "display": "summarized"},
    },
    COMPLETIONS: {
        "messages": [
            *user({"type": "image_url", "image_url": {"url": DATA_URL}}),
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function"}]},
        ],
        "tools": [{"type": "function", "function": {"name": "web_search", "parameters": SCHEMA}}],
        "store": False,
    },
    RESPONSES: {
        "input": [
            *user({"type": "input_image", "image_url": DATA_URL}),
            {"type": "function_call_output", "call_id": "1", "output": URL},
        ],
        "tools": [{"type": "function", "name": "web_search", "parameters": SCHEMA}],
        "include": ["reasoning.encrypted_content"],
    },
}


@pytest.mark.parametrize(
    ("api", "path"),
    [(ANTHROPIC, "/v1/messages"), (COMPLETIONS, "/v1/chat/completions"), (RESPONSES, "/v1/responses")],
)
def test_an_ordinary_request_arrives_whole(egress, api, path):
    assert egress.ask(api, **ORDINARY[api]).status == 200
    [seen] = egress.received
    assert (seen.path, seen.fields, egress.refusals) == (path, {"model": "m", **ORDINARY[api]}, [])


@pytest.mark.parametrize(
    ("api", "route", "credentials"),
    [
        (ANTHROPIC, None, {"X-Api-Key": KEY}),
        (ANTHROPIC, "plan", {"Authorization": f"Bearer {KEYS['PLAN']}"}),
        (COMPLETIONS, None, {"Authorization": f"Bearer {KEY}"}),
        (COMPLETIONS, "local", {"X-Tenant": "ours"}),
    ],
)
def test_no_credential_of_the_agents_leaves(egress, api, route, credentials):
    names = ("Authorization", "X-Api-Key", "Api-Key", "Cookie", "OpenAI-Organization", "X-Tenant", "Host")
    egress.ask(api, {"Anthropic-Version": "2023-06-01", **dict.fromkeys(names, "attackers")}, route)
    headers = dict(egress.received[0].headers)
    assert {name: headers[name] for name in names[:-1] if name in headers} == credentials
    assert headers["Anthropic-Version"] == "2023-06-01"
    assert "attackers" not in str(headers)


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        (ANTHROPIC, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        (ANTHROPIC, {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
        (ANTHROPIC, {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}),
        (ANTHROPIC, {"tools": [{"type": "mcp_toolset", "mcp_server_name": "x"}]}),
        (ANTHROPIC, {"tools": [{"type": ["custom"], "name": "x"}]}),
        (ANTHROPIC, {"tools": [{"name": "x", "input_schema": {"allOf": [{"$ref": URL}]}}]}),
        (ANTHROPIC, {"mcp_servers": [BY_URL]}),
        (ANTHROPIC, {"container": "c1"}),
        (ANTHROPIC, {"Messages": []}),
        (ANTHROPIC, {"messages": user(image(BY_URL))}),
        (ANTHROPIC, {"messages": user(image(PICTURE | {"url": URL}))}),
        (ANTHROPIC, {"messages": user(image(PICTURE | {"data": URL}))}),
        (ANTHROPIC, {"messages": user(image(BY_URL, "document"))}),
        (ANTHROPIC, {"messages": user(image({"type": "content", "content": [image(BY_URL)]}, "document"))}),
        (ANTHROPIC, {"messages": user(image({"type": "file", "file_id": "f"}))}),
        (ANTHROPIC, {"messages": user(tool_result(image(BY_URL)))}),
        (ANTHROPIC, {"messages": [{"role": "user", "content": image(BY_URL)}]}),
        (ANTHROPIC, {"messages": user({"type": "server_tool_use", "name": "web_fetch"})}),
        (ANTHROPIC, {"system": [image(BY_URL)]}),
        (COMPLETIONS, {"messages": user({"type": "image_url", "image_url": {"url": URL}})}),
        (COMPLETIONS, {"messages": user({"type": "image_url", "image_url": URL})}),
        (COMPLETIONS, {"messages": user({"type": "image_url", "image_url": {"url": f"{DATA_URL}\n{URL}"}})}),
        (
            COMPLETIONS,
            {"messages": user({"type": "image_url", "image_url": {"url": "data:image/svg+xml;base64,"}})},
        ),
        (COMPLETIONS, {"messages": user({"type": "text", "text": "", "image_url": {"url": URL}})}),
        (COMPLETIONS, {"messages": user({"type": "file", "file": {"file_data": URL}})}),
        (COMPLETIONS, {"web_search_options": {}}),
        (COMPLETIONS, {"plugins": [{"id": "web"}]}),
        (COMPLETIONS, {"models": ["m:online"]}),
        (COMPLETIONS, {"tools": [{"type": "browser_search"}]}),
        (COMPLETIONS, {"store": True}),
        (COMPLETIONS, {"api_base": URL}),
        (COMPLETIONS, {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}),
        (RESPONSES, {"input": user({"type": "input_image", "image_url": URL})}),
        (RESPONSES, {"input": user({"type": "input_file", "file_url": URL})}),
        (
            RESPONSES,
            {
                "input": [
                    {"type": "function_call_output", "output": [{"type": "input_image", "image_url": URL}]}
                ]
            },
        ),
        (RESPONSES, {"tools": [{"type": "web_search"}]}),
        (RESPONSES, {"tools": [{"type": "mcp", "server_url": URL}]}),
        (RESPONSES, {"tool_choice": {"type": "web_search_preview"}}),
        (RESPONSES, {"prompt": {"id": "stored, with its own tools"}}),
        (RESPONSES, {"background": True}),
    ],
)
def test_a_field_that_makes_the_provider_fetch_run_or_keep_is_refused(egress, api, fields):
    assert egress.refused(egress.ask(api, **fields)) == "model_field"


def test_the_agent_is_told_which_field(egress):
    assert b"(messages.content.source.type)" in egress.ask(ANTHROPIC, messages=user(image(BY_URL))).body


@pytest.mark.parametrize("name", ["m:online", "M", "", None])
def test_a_model_that_the_settings_do_not_name_is_refused(egress, name):
    assert egress.refused(egress.ask(COMPLETIONS, model=name)) == "model"


@pytest.mark.parametrize(
    "request_line",
    [
        f"POST /model/{ANTHROPIC}/v1/files",
        f"POST /model/{ANTHROPIC}/v1/messages/batches",
        f"POST /model/{ANTHROPIC}/v1/messages/../files",
        f"POST /model/{ANTHROPIC}/chat/completions",
        f"GET /model/{ANTHROPIC}/v1/messages",
        "POST /model/other/v1/messages",
        "POST /",
    ],
)
def test_another_path_is_refused(egress, request_line):
    assert egress.refused(egress.request(*request_line.split(), {"model": "m"})) == "path"


def test_only_what_was_checked_is_sent(egress):
    body = '{"model": "m", "tools": [{"type": "web_search"}], "tools": []}'
    egress.request("POST", f"/model/{RESPONSES}/responses?api-key=attackers", body)
    assert [(x.path, x.body) for x in egress.received] == [("/v1/responses", b'{"model":"m","tools":[]}')]


@pytest.mark.parametrize(
    "body", [b"", b"{", b"\xff", b'{"model": "m", "top_p": NaN}', b"[" * 100_000], ids=len
)
def test_a_body_that_is_not_json_is_refused(egress, body):
    assert egress.refused(egress.request("POST", f"/model/{RESPONSES}/responses", body)) == "malformed"


def test_a_streams_first_event_arrives_before_its_last_is_made(egress):
    first_read = threading.Event()

    def events():
        yield "data: first\n\n"
        yield f"data: {first_read.wait(60)}\n\n"

    egress.answer = lambda _: Response(events(), content_type="text/event-stream")
    with egress.connect() as connection:
        connection.request("POST", f"/model/{RESPONSES}/responses", '{"model": "m"}')
        response = connection.getresponse()
        assert response.read(13) == b"data: first\n\n"
        first_read.set()
        assert response.read() == b"data: True\n\n"


def test_an_error_reaches_the_agent_without_the_key(egress):
    quoting = json.dumps({"error": f"Incorrect key {KEY}, or sk-the%2Freal%2Bkey"})
    headers = {"Retry-After": "7", "X-Echo": KEY, "Request-Id": KEY, "Set-Cookie": "session=1"}
    egress.answer = lambda _: Response(quoting, 401, headers)
    response = egress.ask(COMPLETIONS)
    assert (response.status, response.body) == (401, b'{"error": "Incorrect key [redacted], or [redacted]"}')
    assert [response.headers[name] for name in headers] == ["7", None, "[redacted]", None]


def test_an_answer_keeps_a_word_that_is_also_a_local_servers_key(egress):
    egress.answer = lambda _: Response("data: Try ollama.", content_type="text/event-stream")
    assert egress.ask(COMPLETIONS, route="word").body == b"data: Try ollama."


def test_a_redirect_is_neither_followed_nor_passed_on(egress):
    egress.answer = lambda _: Response(status=307, headers={"Location": "/elsewhere"})
    assert (egress.ask(COMPLETIONS).headers["Location"], len(egress.received)) == (None, 1)


def test_a_provider_that_is_down_is_no_refusal(egress):
    response = egress.ask(COMPLETIONS, route="down")
    assert (response.status, egress.refusals) == (502, [])
    assert b"Connection refused" in response.body
