import json

import pytest

from sendless.errors import BadInput
from sendless.site.layout import agents_on
from tests.site.sample import site

OPENCLAW = 'openclaw = { command = "/usr/bin/openclaw", settings = "assistant.json5" }'
HOSTS, REMOTE = 'allow_hosts = ["example.com"]', 'remote = { url = "https://mail1.example.com:8443" }'


def agent(*lines):
    return agents_on(site(OPENCLAW, "\n".join(lines)), "mail1")[0]


@pytest.mark.parametrize(
    ("lines", "closed", "has_egress"),
    [
        ([OPENCLAW], True, True),
        ([OPENCLAW, 'network = "open"'], False, False),
        ([], False, False),
        (['network = "closed"'], True, False),
        (['network = "closed"', HOSTS], True, True),
    ],
)
def test_the_network_is_closed_by_default_only_where_the_kit_runs_openclaw(lines, closed, has_egress):
    assert (agent(*lines).settings.is_closed, bool(agent(*lines).egress)) == (closed, has_egress)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([HOSTS], "would limit nothing"),
        ([OPENCLAW, HOSTS, 'network = "open"'], "would limit nothing"),
        ([REMOTE, 'network = "closed"'], "cannot close"),
        ([OPENCLAW, 'network = "close"'], "closed"),
    ],
)
def test_a_setting_that_would_not_hold_is_refused(lines, words):
    with pytest.raises(BadInput, match=rf"agents\.assistant\.(network|allow_hosts): .*{words}"):
        agent(*lines)


def test_hosts_are_read_as_people_type_them():
    typed = [" Slack.COM. ", "*.slack.com", "llm:8080", "10.0.0.5", "FD00:0::1", "[fd00::2]:8443"]
    assert agent(OPENCLAW, f"allow_hosts = {json.dumps(typed)}").settings.allow_hosts == (
        *("slack.com:443", "*.slack.com:443", "llm:8080", "10.0.0.5:443", "[fd00::1]:443", "[fd00::2]:8443"),
    )


@pytest.mark.parametrize(
    ("host", "words"),
    [
        ("smtp.example.com:587", "SMTP"),
        ("https://user:CANARY@example.com/", "URL"),
        ("10.0.0.0/8", "network"),
        ("example.com:0", "port"),
        *(
            (host, "not a host")
            for host in ("*", "*.com", "a.*.com", "", "a.com, b.com", "bücher.de", "127.1")
        ),
    ],
)
def test_an_unusable_host_is_refused(host, words):
    with pytest.raises(BadInput, match=f"allow_hosts.*{words}") as caught:
        agent(OPENCLAW, f"allow_hosts = {json.dumps([host])}")
    assert "CANARY" not in str(caught.value)


@pytest.mark.parametrize("url", ["https://mcp", "https://mcp/", "https://mcp/mcp", "https://MCP/MCP/"])
def test_a_remote_agents_host_may_be_named_like_the_path(url):
    assert agent(f'remote = {{ url = "{url}" }}').settings.remote.url == "https://mcp"
