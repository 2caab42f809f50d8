import copy
import json
from functools import reduce

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sendless.errors import BadInput
from sendless.openclaw import policy
from sendless.openclaw.compliance import violations
from sendless.openclaw.config import config_for, merge_with_policy
from sendless.site import layout
from tests.openclaw.agents import agent_with

MODES = ["mail-only", "general"]
HOME = "/srv/agent"
OPEN = ("tools =", 'network = "open"\ntools =')
KEY = policy.secret_ref("MODEL_KEY")


def nested(key, value):
    return reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), value)


def leaves(table, path=()):
    for key, value in table.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [(*path, key)]


def test_mail_only_allows_exactly_the_agents_tools(tmp_path):
    agent = agent_with(tmp_path, "{}", '"search", "read", "draft"', '"read"')
    config = config_for(agent, HOME)
    assert config["tools"]["allow"] == [f"mail__{tool}" for tool in agent.tools]
    assert "mail__read" in config["tools"]["allow"]
    assert not {"mail__search", "mail__create_draft"} & set(config["tools"]["allow"])
    assert "profile" not in config["tools"]
    assert config["plugins"] == {"enabled": False}


def test_general_keeps_ordinary_tools_and_filters_the_mail_server(tmp_path):
    agent = agent_with(tmp_path, mode="general")
    config = config_for(agent, HOME)
    assert (config["tools"]["profile"], config["tools"].get("allow")) == ("coding", None)
    assert {"group:messaging", "group:automation", "group:ui", "group:nodes"} <= set(config["tools"]["deny"])
    assert config["mcp"]["servers"]["mail"]["toolFilter"] == {"include": list(agent.tools)}


@pytest.mark.parametrize("mode", MODES)
def test_the_gateways_port_token_and_paths_come_from_the_site(tmp_path, mode):
    config = config_for(agent_with(tmp_path, "{}", "command =", "port = 19001, command =", mode=mode), HOME)
    server = config["mcp"]["servers"]["mail"]
    assert (server["command"], server["args"]) == (layout.RELAY, [])
    assert (config["gateway"]["port"], config["gateway"]["bind"]) == (19001, "loopback")
    assert config["gateway"]["auth"]["token"] == policy.secret_ref("OPENCLAW_GATEWAY_TOKEN")
    assert config["agents"]["defaults"]["workspace"] == "/srv/agent/.openclaw/workspace"
    assert config["logging"]["file"].startswith("/srv/agent/.openclaw/")


@pytest.mark.parametrize("mode", MODES)
def test_an_agent_with_no_tool_never_gets_an_empty_allow_list(tmp_path, mode):
    with pytest.raises(BadInput, match=r"agents\.assistant\.rules"):
        config_for(agent_with(tmp_path, "{}", '"allow"', '"deny"', mode=mode), HOME)


def test_the_operators_own_settings_are_kept(tmp_path):
    own = {
        "models": {"providers": {"hosted": {"apiKey": KEY, "maxTokens": 9}}},
        "channels": {
            "telegram": {"botToken": KEY, "allowFrom": ["1"], "customCommands": [{"command": "hi"}]}
        },
        "plugins": {"allow": ["anthropic", "telegram", "google"], "entries": {"imap": {"enabled": False}}},
        "tools": {"deny": ["mail__read"]},
        "cron": {"enabled": False},
        "messages": {"responsePrefix": "$5"},
    }
    config = config_for(agent_with(tmp_path, json.dumps(own), *OPEN), HOME)
    assert all(config[section] == own[section] for section in ("channels", "plugins", "messages"))
    assert config["models"]["providers"]["hosted"] == {
        "apiKey": KEY,
        "maxTokens": 9,
        "agentRuntime": {"id": "openclaw"},
    }
    assert config["tools"]["deny"] == [*policy.DENIED_TOOLS["mail-only"], "mail__read"]


def test_the_same_settings_however_written_give_the_same_bytes(tmp_path):
    clean = config_for(agent_with(tmp_path, '{"session": {"scope": "global"}, "ui": {}}'), HOME)
    typed = config_for(
        agent_with(tmp_path, "\ufeff// mine\r\n{ui: {},\r\n session: {scope: 'global',},}"), HOME
    )
    assert json.dumps(typed) == json.dumps(clean)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("tools.allow", [], "policy"),
        ("tools.allow", ["exec"], "policy"),
        ("tools.alsoAllow", ["exec"], "tool policy"),
        ("tools.profile", "full", "policy"),
        ("tools.byProvider", {"hosted": {"profile": "full"}}, "tool policy"),
        ("tools.elevated.enabled", True, "sets this to false"),
        ("tools.toolSearch", 0, "sets this to false"),
        ("tools.deny", "exec", "must be a list"),
        ("tools", None, "needs this table"),
        ("agents.entries.main.tools", {"alsoAllow": ["exec"]}, "tool policy"),
        ("agents.entries.main.runtime.type", "acp", "Another runtime"),
        ("agents.defaults.model", "claude-cli/opus", "Another runtime"),
        ("agents.defaults.models.m.agentRuntime", {"id": "codex"}, "Another runtime"),
        ("models.providers.p.agentRuntime", {"id": "auto"}, "Another runtime"),
        ("models.providers.p.localService", {}, "start a program"),
        ("tts.providers.local.command", "/usr/sbin/sendmail", "start a program"),
        ("channels.telegram.groups.g.tools", {"alsoAllow": ["exec"]}, "tool policy"),
        ("mcp.servers.gmail", {"command": "gog"}, "Another MCP server"),
        ("mcp.servers.mail.command", "/usr/bin/gog", "start a program|sets this to"),
        ("mcp.servers.mail.url", "https://mcp.example.com", "does not leave"),
        ("hooks.gmail", {"account": "ops@example.com"}, "run gog itself"),
        ("hooks.internal.enabled", True, "sets this to false"),
        ("skills.entries.himalaya.enabled", True, "sets this to false"),
        ("browser.enabled", True, "sets this to false"),
        ("commands.bash", True, "sets this to false"),
        ("gateway.bind", "lan", "loopback"),
        ("gateway.port", 1, "openclaw.port"),
        ("gateway.auth.token", "CANARY", "needs this table"),
        ("gateway.tailscale", {"mode": "funnel"}, "does not leave"),
        ("$include", "more.json5", "included file"),
        ("agents.$include", "more.json5", "included file"),
        ("session.__proto__", {}, "JavaScript"),
        ("session.store", "${STORE}", r"\.env"),
        ("session.store", "$$${STORE}", r"\.env"),
        ("env", {"vars": {"A": "CANARY"}}, "environment variable"),
        ("secrets", {"providers": {}}, "from Vault"),
        ("chanels", {}, 'Did you mean "channels"'),
        ("plugins.load", {"paths": ["/tmp"]}, "past `plugins.allow`"),
        ("plugins.slots", {"memory": "mine"}, "past `plugins.allow`"),
        ("plugins.allow", "telegram", "list of names"),
        ("plugins.entries.imap", {}, "mail plugin"),
        ("channels.agentmail", {}, "mail channel"),
        ("models.providers.p.apiKey", "CANARY", r"openclaw\.secrets"),
        ("models.providers.p.headers.Authorization", "Bearer CANARY", r"openclaw\.secrets"),
        ("models.providers.p.headers.x-api-key", "CANARY", r"openclaw\.secrets"),
        ("models.providers.p.baseUrl", "https://ops:CANARY@llm.example.com", r"openclaw\.secrets"),
        ("channels.telegram.botToken", "1:CANARY", r"openclaw\.secrets"),
        ("channels.telegram.botToken", policy.secret_ref("UNLISTED"), "not to one of the agent's secrets"),
        ("channels.telegram.botToken", KEY | {"source": "exec"}, "not to one of the agent's secrets"),
        ("channels.telegram.dmPolicy", "open", "anyone"),
        ("channels.discord.dm.policy", "open", "anyone"),
        ("channels.defaults.groupPolicy", "open", "anyone"),
    ],
)
@pytest.mark.parametrize("mode", MODES)
def test_a_setting_that_undoes_the_policy_is_refused_by_its_key(tmp_path, mode, key, value, words):
    with pytest.raises(BadInput, match=words) as caught:
        config_for(agent_with(tmp_path, json.dumps(nested(key, value)), mode=mode), HOME)
    assert caught.value.place == f"{tmp_path}/assistant.json5: {key}"
    assert "CANARY" not in str(caught.value)


@pytest.mark.parametrize(
    ("key", "item", "words"),
    [
        *(("plugins.allow", name, "mail plugin") for name in ("imap", "Gmail", "gog", "@scope/smtp-out")),
        *(("plugins.allow", name, "Another runtime") for name in ("codex", " ACPX", "@openclaw/copilot")),
        ("plugins.allow", "browser", "can send mail"),
        ("channels.telegram.allowFrom", "*", "anyone"),
        ("channels.telegram.accounts.a.groupAllowFrom", "tg:*", "anyone"),
        ("accessGroups.staff.members.telegram", "*", "anyone"),
    ],
)
def test_a_bad_item_of_a_list_is_refused_by_its_position(tmp_path, key, item, words):
    with pytest.raises(BadInput, match=words) as caught:
        config_for(agent_with(tmp_path, json.dumps(nested(key, ["telegram", item]))), HOME)
    assert caught.value.place.endswith(f"{key}[1]")


@pytest.mark.parametrize(
    ("telegram", "refused"),
    [
        ({"groups": {"-100": {}}}, True),
        ({"groups": {"-100": {}}, "groupPolicy": "allowlist", "groupAllowFrom": []}, True),
        ({"accounts": {"a": {"allowFrom": ["1"]}, "b": {}}, "groups": {"-100": {}}}, True),
        ({"accounts": {"a": {"groups": {"-100": {}}}}}, True),
        ({"accounts": {"a": {"groups": {"-100": {}}}}, "allowFrom": ["1"]}, False),
        ({"groups": {"-100": {}}, "groupAllowFrom": ["1"]}, False),
        ({"groups": {"-100": {"allowFrom": ["1"]}}}, False),
        ({"groups": {"-100": {"enabled": False}}}, False),
        ({"groups": {"-100": {}}, "groupPolicy": "disabled"}, False),
        ({"groups": {"*": {"requireMention": True}}}, False),
    ],
)
def test_a_telegram_group_must_name_who_may_write_in_it(tmp_path, telegram, refused):
    agent = agent_with(tmp_path)
    found = violations(merge_with_policy({"channels": {"telegram": telegram}}, agent, HOME), agent)
    assert [violation.key for violation in found] == ["channels.telegram.groups.-100"] * refused


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{ui: {}, ui: {}}", 'Duplicate key "ui"'),
        ("{\nui: {}\nsession: {}}", "line 3"),
        ("{ui: NaN}", "not valid JSON5"),
        ("", "not valid JSON5"),
        ("[]", "not a table"),
        ("[" * 3000, "nested too deeply"),
        ("{}" + " " * 70_000, "limit of 64 KiB"),
        ("{plugins: {enabled: true}}", "any plugin that the agent writes"),
    ],
    ids=range(8),
)
def test_unusable_settings_are_explained(tmp_path, text, words):
    with pytest.raises(BadInput, match=words):
        config_for(agent_with(tmp_path, text), HOME)


@pytest.mark.parametrize("mode", MODES)
def test_removing_any_one_policy_value_is_a_violation(tmp_path, mode):
    agent = agent_with(tmp_path, "{plugins: {allow: ['anthropic']}}", mode=mode)
    config = config_for(agent, HOME)
    assert violations(config, agent) == []
    for *parents, last in [*leaves(policy.fixed_settings(agent)), ("tools", "deny"), ("plugins", "allow")]:
        tampered = copy.deepcopy(config)
        del reduce(dict.get, parents, tampered)[last]
        assert [found.key.split(".")[0] for found in violations(tampered, agent)] == [parents[0]]


CONFIG_KEYS = st.sampled_from(
    [
        "tools",
        "deny",
        "allow",
        "plugins",
        "entries",
        "models",
        "providers",
        "channels",
        "mcp",
        "servers",
        "mail",
        "agents",
        "source",
        "id",
        "token",
    ]
)
ARBITRARY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | CONFIG_KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(CONFIG_KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(arbitrary=st.dictionaries(CONFIG_KEYS, ARBITRARY_JSON, max_size=2))
def test_settings_of_any_shape_are_refused_or_keep_the_tool_list(tmp_path, arbitrary):
    agent = agent_with(tmp_path)
    config = merge_with_policy(arbitrary, agent, HOME)
    assert violations(arbitrary, agent)
    assert violations(config, agent) or config["tools"]["allow"] == policy.tool_names(agent)
