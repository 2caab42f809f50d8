from pathlib import Path

import pytest
from click.testing import CliRunner

from sendless import inventories
from sendless.cli import cli
from sendless.openclaw.config import config_for
from sendless.site.layout import agents_on
from sendless.site.load import load_site
from sendless.site.model import Agent, Gog, Host, Mailbox, OpenClaw, Pin, Site, Ssh, Vault

EXAMPLES = sorted(Path(inventories.__file__).parent.glob("*.toml"))
REFERENCE = Path(__file__).parents[2] / "docs/site.md"


def init(path):
    return CliRunner().invoke(cli, ["init", "--site", str(path)])


def configs(path):
    site = load_site(path)
    agents = [agent for host in site.hosts for agent in agents_on(site, host)]
    return [config_for(agent, "/home/agent") for agent in agents if agent.settings.openclaw]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_loads_with_its_settings(path):
    assert configs(path)


def test_init_writes_a_site_that_can_only_read(tmp_path):
    path = tmp_path / "new folder/site.toml"
    result = init(path)
    assert (result.exit_code, "sendless profiles" in result.stdout) == (0, True)
    assert load_site(path).mailboxes["team"].lanes == ("read",)
    assert not {"mail__create_draft", "mail__redeem_approval"} & set(configs(path)[0]["tools"]["allow"])
    rules = [(rule.effect, rule.actions, rule.kind) for rule in load_site(path).agents["assistant"].rules]
    assert rules[1:] == [
        ("deny", ("search", "read"), "account-security"),
        ("ask", ("archive", "trash"), None),
    ]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "assistant.json5").write_text("mine")
    assert init(tmp_path / "site.toml").exit_code == 0
    (tmp_path / "site.toml").write_text("mine")
    assert init(tmp_path / "site.toml").exit_code == 2
    assert [(tmp_path / name).read_text() for name in ("site.toml", "assistant.json5")] == ["mine", "mine"]


def test_the_reference_describes_every_key():
    text = REFERENCE.read_text()
    keys = {
        key
        for model in (Site, Vault, Ssh, Gog, Pin, Mailbox, Agent, OpenClaw, Host)
        for key in model.model_fields
    }
    assert {key for key in keys if f"`{key}`" not in text and f"[{key}" not in text} == set()
