"""The released kit runs the example, and this kit closes it with no edit. Then it serves other models.

The tests share the host and run in order.
"""

import json

import pytest

from sendless.credentials.vault.secrets import agent_secret_path
from sendless.lab import model, network
from sendless.lab.model import call
from sendless.openclaw.config import read_settings
from sendless.openclaw.policy import secret_ref
from tests.workflows.chatting import EXAMPLE, chat
from tests.workflows.fixtures import as_released
from tests.workflows.hosts import edited, hosts_in, succeeded
from tests.workflows.secrets import held_by

pytestmark = pytest.mark.full_only  # It starts OpenClaw four times.

AGENT, SEARCH = "upgraded", call("mail__search", query="subject:none")
LOCAL_SERVER = ("/lib/systemd/systemd-socket-proxyd", f"{network.SERVICES_IP}:{model.PORT}")
LOCAL = {
    "baseUrl": "http://127.0.0.1:8080/v1",
    "api": "openai-completions",
    "models": [{"id": "m", "name": "M"}],
}


@pytest.fixture(scope="module")
def keys(lab):
    keys = {
        name: lab.model.new_key(keep_old=True)
        for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "LOCAL_KEY")
    }
    keys["TELEGRAM_BOT_TOKEN"] = lab.telegram.new_bot()
    for name, value in keys.items():
        lab.vault.put(agent_secret_path(AGENT, name), {"value": value})
    return keys


def site_with(host, settings, key):
    def edit(site):
        [agent] = site["agents"].values()
        agent["openclaw"] |= {"settings": "upgraded.json5", "secrets": [key, "TELEGRAM_BOT_TOKEN"]}
        site["agents"], site["hosts"][host.name]["agents"] = {AGENT: agent}, [AGENT]

    host.site.with_name("upgraded.json5").write_text(json.dumps(settings))
    edited(host, edit).rename(host.site)


@pytest.fixture(scope="module")
def host(lab, new_host, released_kit, keys):
    host = new_host(openclaw=True)
    site_with(host, read_settings(EXAMPLE), "ANTHROPIC_API_KEY")
    edited(host, lambda site: as_released(lab, site)).rename(host.site)
    succeeded(host.sendless("apply", env=released_kit))
    chat(lab, SEARCH, "Before.")
    return host


def answers_with_no_alarm(lab, host):
    chat(lab, SEARCH, "After.")
    status = hosts_in(succeeded(host.sendless("status", "--json")))[host.name]["agents"][AGENT]
    return ('"messages"' in lab.model.tool_results()[0], status["egress_refusals"]) == (True, {})


def test_a_site_that_needs_more_runs_no_command_on_its_host(host):
    before, settings = host.ssh_commands(), read_settings(EXAMPLE)
    site_with(host, settings | {"channels": settings["channels"] | {"slack": {}}}, "ANTHROPIC_API_KEY")
    for done in (host.sendless("check"), host.sendless("apply")):
        assert (done.returncode, 'allow_hosts = ["slack.com", "*.slack.com"]' in done.stderr) == (2, True)
    assert host.ssh_commands() == before


def test_the_example_upgrades_with_no_edit_and_its_agent_loses_its_keys(lab, host, keys):
    assert held_by(host, host.agent.user, keys) == {"ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN"}
    site_with(host, read_settings(EXAMPLE), "ANTHROPIC_API_KEY")
    before = host.ssh_commands()
    succeeded(host.sendless("apply"))
    assert host.ssh_commands() > before
    assert answers_with_no_alarm(lab, host)
    assert "Before." in json.dumps(lab.model.requests())  # The conversation goes on.
    assert held_by(host, host.agent.user, keys) == set()
    succeeded(host.sendless("verify"))


@pytest.mark.parametrize(
    ("primary", "key", "providers", "field"),
    [
        ("openai/gpt-5.5", "OPENAI_API_KEY", {}, "input"),
        ("local/m", "LOCAL_KEY", {"local": LOCAL | {"apiKey": secret_ref("LOCAL_KEY")}}, "messages"),
    ],
)
def test_openais_responses_and_a_local_server_are_served(lab, host, primary, key, providers, field):
    if providers:
        host.exec("systemd-run", "--socket-property=ListenStream=127.0.0.1:8080", *LOCAL_SERVER, check=True)
    settings = read_settings(EXAMPLE) | {
        "agents": {"defaults": {"model": {"primary": primary}}},
        "models": {"providers": providers},
        "plugins": {"allow": ["openai", "telegram"]},
    }
    site_with(host, settings, key)
    succeeded(host.sendless("apply"))
    assert answers_with_no_alarm(lab, host)
    assert field in lab.model.requests()[-1]
