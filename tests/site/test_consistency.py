import pytest

from sendless.errors import BadInput
from tests.site.sample import DIGEST, site

GATEWAY = 'openclaw = { command = "/usr/bin/openclaw", settings = "assistant.json5" }'
READ_PIN = f'gog-read", sha256 = "{DIGEST}"'
IDENTITY = (GATEWAY, 'identities = ["a@example.com"]')


def second_agent(keys):
    table = f'[agents.other]\nuser = "other"\nmailboxes = ["team"]\n{keys}'
    return 'agents = ["assistant"]', f'agents = ["assistant", "other"]\n{table}'


def remote(port):
    return f'remote.url = "https://mail1.example.com:{port}"'


@pytest.mark.parametrize(
    ("edits", "key", "words"),
    [
        ((GATEWAY, f"{GATEWAY}\n{remote(8443)}"), "assistant.remote", "also has an openclaw table"),
        ((GATEWAY, f"{remote(443)}\nremote.port = 587"), "assistant.remote.port", "is for SMTP"),
        (second_agent(remote(18789)), "other.remote.url", "is for the gateway of assistant"),
        ((GATEWAY, remote(8443), *second_agent(remote(8443))), "other.remote.url", "the agent assistant"),
        (second_agent('approvers = ["openclaw"]'), "other.approvers", "user of the agent assistant"),
        ((GATEWAY, 'schedule = { every = "1h", prompt = "Go" }'), "assistant.schedule", "has none"),
        (("effect =", 'mailboxes = ["teams"]\neffect ='), "assistant.rules[1].mailboxes", 'mean "team"'),
        ((*IDENTITY, *second_agent(IDENTITY[1])), "assistant.identities", "Another agent of team"),
    ],
)
def test_agent_settings_that_conflict_are_refused(edits, key, words):
    with pytest.raises(BadInput, match=words) as caught:
        site(*edits)
    assert caught.value.place == f"/srv/site/site.toml: agents.{key}"
