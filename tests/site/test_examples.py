from pathlib import Path

import pytest

from sendless import inventories
from sendless.openclaw.config import config_for
from sendless.site.layout import agents_on
from sendless.site.load import load_site
from sendless.site.model import Agent, Gog, Host, Mailbox, OpenClaw, Pin, Site, Ssh, Vault

EXAMPLES = sorted(Path(inventories.__file__).parent.glob("*.toml"))
REFERENCE = Path(__file__).parents[2] / "docs/site.md"


def configs(path):
    site = load_site(path)
    agents = [agent for host in site.hosts for agent in agents_on(site, host)]
    return [config_for(agent, "/home/agent") for agent in agents if agent.settings.openclaw]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_loads_with_its_settings(path):
    assert configs(path)


def test_the_reference_describes_every_key():
    text = REFERENCE.read_text()
    keys = {
        key
        for model in (Site, Vault, Ssh, Gog, Pin, Mailbox, Agent, OpenClaw, Host)
        for key in model.model_fields
    }
    assert {key for key in keys if f"`{key}`" not in text and f"[{key}" not in text} == set()
