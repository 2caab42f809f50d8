import json
import subprocess
from pathlib import Path

import pytest

from sendless import inventories
from sendless.lab.openclaw import layer
from sendless.openclaw.config import config_for
from sendless.site.layout import agents_on
from sendless.site.load import load_site
from tests.openclaw.agents import agent_with

pytestmark = pytest.mark.host  # the lab's copy of OpenClaw is built as root

FLEET = load_site(Path(inventories.__file__).with_name("fleet.toml"))


def validate(config, home):
    (home / "openclaw.json").write_text(json.dumps(config))
    root = layer() / "opt"
    env = {
        "HOME": str(home),
        "PATH": f"{root}/node/bin",
        "OPENCLAW_CONFIG_PATH": str(home / "openclaw.json"),
        "OPENCLAW_OFFLINE": "1",
    }
    command = [root / "openclaw/node_modules/.bin/openclaw", "config", "validate", "--json"]
    return json.loads(subprocess.run(command, env=env, cwd=home, capture_output=True, timeout=180).stdout)


@pytest.mark.parametrize("agent", agents_on(FLEET, "mail1"), ids=lambda agent: agent.settings.tools)
def test_openclaw_accepts_the_examples_in_both_modes(tmp_path, agent):
    result = validate(config_for(agent, str(tmp_path)), tmp_path)
    assert (result["valid"], result.get("warnings")) == (True, []), result


def test_openclaw_rejects_a_typo_in_a_key_that_the_policy_does_not_cover(tmp_path):
    config = config_for(agent_with(tmp_path, "{session: {scoop: 'global'}}"), str(tmp_path))
    assert validate(config, tmp_path)["valid"] is False
