"""What a closed agent's settings become, and which settings stop at `check`."""

import json
import tomllib
from pathlib import Path

import pytest

from sendless import inventories
from sendless.errors import BadInput
from sendless.openclaw.compliance import violations
from sendless.openclaw.config import config_for, routing_for
from sendless.openclaw.policy import deep_merge, secret_ref
from sendless.site.layout import agents_on
from tests.site.sample import site

EXAMPLE = Path(inventories.__file__).with_name("assistant.json5").read_text()
KEY, HOME = secret_ref("KEY"), "/home/agent"


def agent(folder, settings, secrets="", lines=""):
    (folder / "assistant.json5").write_text(settings if isinstance(settings, str) else json.dumps(settings))
    edits = (
        "settings =",
        f"secrets = {json.dumps(secrets.split())}, settings =",
        "tools =",
        f"{lines}\ntools =",
    )
    return agents_on(site(*edits, folder=folder), "mail1")[0]


def routes(agent):
    return {
        name: (x.endpoint.url, x.endpoint.variable, x.allowed)
        for name, x in routing_for(agent).routes.items()
    }


def uses(model):
    return {"agents": {"defaults": {"model": model}}}


def provider(**settings):
    table = {"baseUrl": "https://llm.example.com/v1", "apiKey": KEY, "models": [{"id": "m"}]} | settings
    return {"models": {"providers": {"p": table}}}


def telegram(**settings):
    return {"channels": {"telegram": {"botToken": KEY, "allowFrom": ["1"]} | settings}}


def test_the_example_is_closed_with_no_edit(tmp_path):
    example = agent(tmp_path, EXAMPLE, "ANTHROPIC_API_KEY TELEGRAM_BOT_TOKEN")
    assert routes(example) == {
        "model/anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY", None),
        "telegram/default": ("https://api.telegram.org", "TELEGRAM_BOT_TOKEN", ["123456789"]),
    }
    config, url = config_for(example, HOME), example.egress.url
    assert config["models"]["providers"]["anthropic"]["baseUrl"] == f"{url}/model/anthropic"
    assert config["channels"]["telegram"]["apiRoot"] == f"{url}/telegram/default"
    assert (config["proxy"], violations(config, example)) == ({"proxyUrl": url}, [])


def test_an_open_agent_keeps_its_urls_and_its_keys(tmp_path):
    example = agent(tmp_path, provider(), "KEY", 'network = "open"')
    config = config_for(example, HOME)
    assert (config["models"]["providers"]["p"]["baseUrl"], "proxy" in config) == (
        "https://llm.example.com/v1",
        False,
    )
    assert (example.egress, routing_for(example).split({"KEY": "k"})) == (None, ({"KEY": "k"}, {}))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("sk-1", "sk-2", True),
        ("70:a", "70:b", True),
        ("70:a", "71:a", False),
        ("sk-1", "sk-ant-oat01-1", False),
    ],
)
def test_the_gateways_environment_changes_only_with_the_bot_or_the_kind_of_key(tmp_path, old, new, same):
    routing = routing_for(agent(tmp_path, provider(), "KEY"))
    (before, _), (after, held) = routing.split({"KEY": old}), routing.split({"KEY": new})
    assert (before == after, held, new in after["KEY"]) == (same, {"KEY": new}, False)


@pytest.mark.parametrize(
    ("settings", "secrets", "expected"),
    [
        (uses("openai/gpt"), "OPENAI_API_KEY", ("https://api.openai.com/v1", "OPENAI_API_KEY", ["gpt"])),
        (
            {"agents": {"defaults": {"models": {"xai/grok": {"alias": "g"}}}}},
            "XAI_API_KEY",
            ("https://api.x.ai/v1", "XAI_API_KEY", ["grok"]),
        ),
        (
            provider() | uses({"primary": "p/a/b", "fallbacks": ["p/c"]}),
            "KEY",
            ("https://llm.example.com/v1", "KEY", ["a/b", "c", "m"]),
        ),
        (
            provider(baseUrl="http://127.0.0.1:8080/v1", apiKey="unused"),
            "",
            ("http://127.0.0.1:8080/v1", "", ["m"]),
        ),
    ],
)
def test_a_provider_is_routed_with_the_models_that_the_settings_name(tmp_path, settings, secrets, expected):
    routed = agent(tmp_path, settings, secrets)
    assert list(routes(routed).values()) == [expected]
    assert violations(config_for(routed, HOME), routed) == []


@pytest.mark.parametrize(
    ("settings", "chats"),
    [
        (telegram(allowFrom=[1, "tg:2", " telegram:3", "@name", "4x"]), ["1", "2", "3"]),
        (
            telegram(groups={"-100": {}, "-200": {"enabled": False}, "*": {}}, groupAllowFrom=[9]),
            ["-100", "1"],
        ),
        (telegram(groups={"-100": {}, "*": {}}, groupPolicy="disabled"), ["1"]),
        (telegram(direct={"2": {}}, defaultTo="-100:topic:5"), ["-100", "1", "2"]),
        (
            telegram(allowFrom=["accessGroup:us"])
            | {"accessGroups": {"us": {"members": {"telegram": ["5"], "discord": ["6"]}}}},
            ["5"],
        ),
    ],
)
def test_a_bot_writes_to_the_chats_that_the_settings_name(tmp_path, settings, chats):
    assert routes(agent(tmp_path, settings, "KEY"))["telegram/default"][2] == chats


def test_each_bot_has_its_own_token_and_chats(tmp_path):
    second = {"botToken": secret_ref("SECOND"), "allowFrom": ["2"]}
    both = agent(tmp_path, telegram(accounts={"work": second}), "KEY SECOND")
    assert {name: x[1:] for name, x in routes(both).items()} == {
        "telegram/default": ("KEY", ["1"]),
        "telegram/work": ("SECOND", ["2"]),
    }
    assert config_for(both, HOME)["channels"]["telegram"]["accounts"]["work"]["apiRoot"].endswith(
        "/telegram/work"
    )


@pytest.mark.parametrize(
    ("settings", "secrets", "hosts"),
    [
        ({"channels": {"slack": {"botToken": KEY}}}, "KEY", ["slack.com", "*.slack.com"]),
        ({"channels": {"matrix": {"homeserver": "https://m.example.com:8448"}}}, "", ["m.example.com:8448"]),
        (uses("google/gemini"), "GEMINI_API_KEY", ["generativelanguage.googleapis.com"]),
        (provider(api="ollama", baseUrl="http://10.0.0.5:11434"), "KEY", ["10.0.0.5:11434"]),
        (provider(headers={"api-key": KEY}), "KEY", ["llm.example.com"]),
        (telegram(tokenFile="/etc/token"), "KEY", ["api.telegram.org"]),
        ({"diagnostics": {"otel": {"endpoint": "https://otel.example.com"}}}, "", ["otel.example.com"]),
        (provider() | {"memory": {"search": {"provider": "p"}}}, "KEY", ["llm.example.com"]),
        ({"tools": {"web": {"search": {"provider": "brave"}}}}, "", ["ITS.HOST.NAME"]),
        (uses("other/model"), "", ["ITS.HOST.NAME"]),
        ({}, "BRAVE_API_KEY", ["ITS.HOST.NAME"]),
    ],
)
def test_settings_that_need_more_are_refused_with_lines_that_each_work(tmp_path, settings, secrets, hosts):
    with pytest.raises(BadInput, match=r"assistant\.json5: .*under \[agents\.assistant\]") as caught:
        config_for(agent(tmp_path, settings, secrets), HOME)
    lines = str(caught.value).splitlines()[1:]
    assert [tomllib.loads(line) for line in lines] == [{"allow_hosts": hosts}, {"network": "open"}]
    for line in lines:
        assert routing_for(agent(tmp_path, settings, secrets, line)).variables == set()


def test_a_listed_host_takes_only_its_own_key_from_the_egress_service(tmp_path):
    settings = provider() | {"channels": {"slack": {}}}
    routing = routing_for(
        agent(tmp_path, settings, "KEY SLACK_BOT_TOKEN", 'allow_hosts = ["slack.com", "*.slack.com"]')
    )
    own, held = routing.split({"KEY": "secret-1", "SLACK_BOT_TOKEN": "secret-2"})
    assert (held, own["SLACK_BOT_TOKEN"], "secret-1" in str(own)) == ({"KEY": "secret-1"}, "secret-2", False)


@pytest.mark.parametrize(
    ("settings", "secrets", "words"),
    [
        (telegram(allowFrom=[]), "KEY", "Add allowFrom"),
        (telegram(groups={"*": {}}), "KEY", "groups that are named"),
        (telegram(webhookUrl="https://example.com/hook"), "KEY", "polls"),
        (provider(api="ollama", baseUrl="http://localhost:11434"), "KEY", "loopback.*openai-completions"),
        (uses("anthropic/claude"), "", "List ANTHROPIC_API_KEY"),
        (
            deep_merge(provider(), {"tts": {"providers": {"p": {"apiKey": KEY}}}}),
            "KEY",
            r"tts\..* holds this key",
        ),
    ],
)
def test_what_would_silently_stop_working_is_refused(tmp_path, settings, secrets, words):
    with pytest.raises(BadInput, match=f'{words}.*network = "open"'):
        config_for(agent(tmp_path, settings, secrets), HOME)
    assert config_for(agent(tmp_path, settings, secrets, 'network = "open"'), HOME)
