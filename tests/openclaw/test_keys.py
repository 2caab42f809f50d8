"""Which service a key is for, and its proof against stand-ins on loopback."""

import json
import socket
from pathlib import Path

import pytest
from werkzeug import Response

from sendless import inventories
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.planner import environment_file, keys_text
from sendless.converge.resources import File
from sendless.host.common.key_endpoints import Endpoint, endpoints
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import key_client, system
from sendless.host.root.apply.key_trial import Keys, prove
from sendless.lab import web
from sendless.lab.model import Model
from sendless.lab.telegram import Telegram
from sendless.openclaw.config import read_settings
from sendless.openclaw.policy import secret_ref
from sendless.roles.trial import key_trials
from tests.converge.snapshots import installed, snapshot
from tests.roles.targets import target_with_every_service

KEY, URL = secret_ref("KEY"), "https://llm.example.com/v1"
NOTHING = Keys({}, {})


def provider(url=URL, name="p", **settings):
    table = {"baseUrl": url, "apiKey": KEY, "models": [{"id": "m"}]} | settings
    return {"models": {"providers": {name: table}}}


def uses(model):
    return {"agents": {"defaults": {"model": model}}}


def telegram(**settings):
    return {"channels": {"telegram": settings}}


def test_the_examples_keys_are_for_anthropic_and_telegram():
    config = read_settings(Path(inventories.__file__).with_name("assistant.json5"))
    assert endpoints(config, ["ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN"]) == [
        Endpoint("ANTHROPIC_API_KEY", "anthropic-messages", "https://api.anthropic.com", "claude-sonnet-5"),
        Endpoint("TELEGRAM_BOT_TOKEN", "telegram", "https://api.telegram.org"),
    ]


@pytest.mark.parametrize(
    ("config", "variables", "expected"),
    [
        (provider(f"{URL}/"), "KEY", [("openai-completions", URL, "m")]),
        (
            provider() | uses({"fallbacks": ["p/b"], "primary": "p/a"}),
            "KEY",
            [("openai-completions", URL, "a")],
        ),
        (provider(models=[{"id": "m", "api": "ollama"}]), "KEY", [("ollama", URL, "m")]),
        (uses("openai/gpt"), "OPENAI_API_KEY", [("openai-responses", "https://api.openai.com/v1", "gpt")]),
        (uses("openai/gpt"), "OPENAI_API_KEY OPENAI_BASE_URL", []),
        (uses("openai/gpt"), "ANTHROPIC_API_KEY", []),
        # A conventional name is no reason to show the key to a service that the settings do not give it to.
        (provider(apiKey=secret_ref("OPENAI_API_KEY")), "OPENAI_API_KEY", [("openai-completions", URL, "m")]),
        (provider(name="openai", apiKey="unused"), "OPENAI_API_KEY", []),
        (provider(request={"proxy": {}}), "KEY", []),
        (provider(headers={"x-tenant": KEY}), "KEY", []),
        (telegram(apiRoot=URL, accounts={"a": {"botToken": KEY}}), "KEY", [("telegram", URL, "")]),
        (telegram(apiRoot=URL), "TELEGRAM_BOT_TOKEN", [("telegram", URL, "")]),
        (telegram(botToken=KEY, enabled=False), "KEY", []),
        (telegram(botToken=KEY, proxy="socks5://proxy.example.com"), "KEY", []),
        ({"models": {"providers": {"p": []}}, "channels": 1, "agents": None}, "KEY", []),
    ],
)
def test_a_key_is_for_the_service_that_the_settings_send_it_to(config, variables, expected):
    assert [(x.api, x.url, x.model) for x in endpoints(config, variables.split())] == expected


@pytest.fixture
def serve():
    """Serves a stand-in or a view on loopback, and returns its URL."""
    servers = []

    def start(what):
        listener = socket.create_server(("127.0.0.1", 0))
        servers.append(web.Server(listener, what) if callable(what) else what.serve(listener))
        return f"http://127.0.0.1:{servers[-1].port}"

    yield start
    for server in servers:
        server.shutdown()


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path)


@pytest.fixture(params=["openai-completions", "anthropic-messages"])
def config(request, serve, model):
    return provider(f"{serve(model)}/v1", api=request.param)


def send(calls):
    assert all(call.url.startswith("http://127.0.0.1:") for call in calls)
    return [key_client.send(call) for call in calls]


def replace(config, new, old=None):
    return prove("a", Keys({"KEY": new}, config), Keys({"KEY": old}, config) if old else NOTHING, send)


def test_a_good_key_is_proved_with_one_small_request_and_an_unchanged_one_with_none(config, model):
    old = model.new_key()
    assert replace(config, old, old) == []
    assert model.requests() == []
    assert replace(config, model.new_key(keep_old=True), old) == []
    assert [(request["model"], request["max_tokens"]) for request in model.requests()] == [("m", 16)]


@pytest.mark.parametrize("first", [False, True])
def test_a_wrong_key_is_refused_without_being_quoted(config, model, first):
    with pytest.raises(Problem, match=r"refuses KEY \(HTTP 401\).*`sendless secret put a KEY`") as caught:
        replace(config, "CANARY é", None if first else model.new_key())
    assert "CANARY" not in str(caught.value)


def test_an_unproved_key_replaces_only_one_that_is_refused(config, model):
    revoked, old, new = model.new_key(), model.new_key(), model.new_key(keep_old=True)
    with model.overloaded():
        with pytest.raises(Problem, match=r"KEY is unproved: .* overloaded .* again when it answers"):
            replace(config, new, old)
        with pytest.raises(Problem, match="KEY is unproved"):
            prove("a", Keys({"KEY": new}, config), Keys({"RENAMED": old}, {}), send)
        for notes in (replace(config, new, revoked), replace(config, new)):
            assert [note.partition(":")[0] for note in notes] == ["The key KEY of a went unproved"]


def test_a_service_that_cannot_be_reached_leaves_the_old_key():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Problem, match=r"unreachable or overloaded \(Connection refused\)"):
            replace(provider(f"http://127.0.0.1:{closed.getsockname()[1]}"), "new", "old")


def test_a_bots_token_is_proved_with_get_me(serve, tmp_path):
    bots = Telegram(tmp_path)
    config = telegram(botToken=KEY, apiRoot=serve(bots))
    token = bots.new_bot()
    assert replace(config, token, "1:old") == []
    for wrong in ("1:CANARY", "CANARY with spaces", f"{token}/getMe?CANARY"):
        with pytest.raises(Problem, match="refuses KEY") as caught:
            replace(config, wrong, token)
        assert "CANARY" not in str(caught.value)


ANSWER, NO_CREDIT = (200, '{"choices": []}'), (400, '{"error": {"message": "Your balance is too low."}}')


@pytest.mark.parametrize(
    ("new", "old", "outcome"),
    [
        (NO_CREDIT, ANSWER, "No key was replaced"),
        ((403, ""), (429, ""), "No key was replaced"),
        ((429, ""), ANSWER, "No key was replaced"),
        ((200, '{"choices": [], "error": {"code": 502}}'), ANSWER, "No key was replaced"),
        ((400, '{"error": "Incorrect API key provided"}'), NO_CREDIT, "refuses KEY"),
        (NO_CREDIT, (401, ""), "went unproved"),
        ((404, ""), (404, ""), "went unproved"),
        ((200, "<html>Welcome"), (200, "<html>Welcome"), "went unproved"),
    ],
)
def test_an_unclear_answer_is_compared_with_the_old_keys(serve, new, old, outcome):
    def view(request):
        status, body = new if request.authorization.token == "new" else old
        return Response(body, status)

    try:
        (said,) = replace(provider(serve(view)), "new", "old")
    except Problem as problem:
        said = str(problem)
    assert outcome in said


@pytest.mark.parametrize(
    ("api", "path", "header", "answer", "refusal"),
    [
        ("openai-responses", "/responses", "Bearer good", {"error": None, "output": []}, (401, "")),
        (
            "google-generative-ai",
            "/models/m:generateContent",
            "good",
            {"usageMetadata": {}},
            (400, "API key not valid"),
        ),
        ("slack", "/auth.test", "Bearer good", {"ok": True}, (200, '{"ok":false,"error":"invalid_auth"}')),
        ("discord", "/users/@me", "Bot good", {"username": "bot"}, (401, "")),
    ],
)
def test_the_other_services_tell_a_good_key_from_a_bad_one(serve, api, path, header, answer, refusal):
    def view(request):
        key = request.headers.get("Authorization") or request.headers["X-Goog-Api-Key"]
        good = (request.path, key) == (path, header)
        return Response(json.dumps(answer)) if good else Response(refusal[1], refusal[0])

    url = serve(view)
    channel = {"channels": {api: {"apiRoot": url, "token": KEY, "botToken": KEY}}}
    config = provider(url, api=api) if "-" in api else channel
    assert replace(config, "good", "old") == []
    with pytest.raises(Problem, match="refuses KEY"):
        replace(config, "bad", "good")


def test_no_key_follows_a_redirect_and_the_old_key_does_not_go_to_a_new_provider(serve):
    seen = []

    def view(request):
        seen.append((request.path, request.authorization.token))
        return Response(status=302, headers={"Location": "/elsewhere"})

    new = Keys({"KEY": "new"}, provider(serve(view)))
    (note,) = prove("a", new, Keys({"KEY": "old"}, provider()), send)
    assert "HTTP 302" in note
    assert seen == [("/chat/completions", "new")]


@pytest.mark.parametrize(
    ("config", "key"),
    [({}, "new"), (provider(api="ollama"), "new"), (provider(api="anthropic-messages"), "sk-ant-oat01-x")],
)
def test_a_key_that_no_call_tests_is_replaced_with_a_note(config, key):
    (note,) = replace(config, key, "old")
    assert note.startswith("The key KEY of a went unproved: the kit has no call")


def test_the_host_reads_back_the_keys_that_it_was_given(tmp_path):
    keys = {"A": 'a"b\\c$d`e\\', "B": '"é f"'}
    (tmp_path / "env").write_text(f"{environment_file(keys)}TOKEN=0a1b\n")
    assert system.read_environment(str(tmp_path / "env")) == keys | {"TOKEN": "0a1b"}


@pytest.mark.parametrize("differs", [None, "own", "held"])
def test_a_proof_is_planned_only_for_keys_that_differ(tmp_path, differs):
    target = target_with_every_service(tmp_path)
    agent = next(agent for agent in target.agents if agent.settings.openclaw)
    keys = {"own": {"KEY": "placeholder", "OTHER": "same"}, "held": {"KEY": "same"}}
    on_host = keys | {differs: {"KEY": "other"}}
    files = [
        File(path=agent.secrets_env, content=environment_file(on_host["own"])),
        File(path=agent.egress.credential, content=keys_text(on_host["held"])),
    ]
    inputs = DeployInputs(
        target.site, agent_secrets={agent.name: keys["own"]}, egress_keys={agent.name: keys["held"]}
    )
    trials = key_trials(target, snapshot(nodes={file.path: installed(file) for file in files}), inputs)
    proved = [json.loads(trial.content) for trial in trials]
    assert proved == ([{"KEY": "same", "OTHER": "same"}] if differs else [])


def test_an_old_key_that_the_egress_service_holds_is_tried_at_its_own_provider(config, model):
    revoked, new = model.new_key(), model.new_key()
    old = Keys({"KEY": revoked}, provider("http://127.9.9.9:300/model/p"), endpoints(config, ["KEY"]))
    with model.overloaded():
        (note,) = prove("a", Keys({"KEY": new}, config), old, send)
    assert "went unproved" in note
