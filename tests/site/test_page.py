import json

import pytest

from sendless.errors import BadInput
from sendless.site.layout import Target
from tests.site.sample import site

URL = 'url = "https://mail1.example.com"'


def with_page(*lines, agent='owners = ["dana"]'):
    table = "\n".join(
        ['agents = ["assistant"]', "[hosts.mail1.page]", *lines] if lines else ['agents = ["assistant"]']
    )
    return Target(site('agents = ["assistant"]', table, 'tools = "mail-only"', agent), "mail1")


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" HTTPS://Mail1.Example.com/ ", "https://mail1.example.com"),
        ("https://mail1.example.com:443", "https://mail1.example.com"),
        ("https://mail1.example.com:8443/", "https://mail1.example.com:8443"),
        ("http://LocalHost:8080/", "http://localhost:8080"),
        ("http://localhost:80", "http://localhost"),
    ],
)
def test_the_url_becomes_the_origin_that_a_browser_sends(typed, origin):
    assert with_page(f"url = {json.dumps(typed)}", "behind_proxy = true").page.settings.url == origin


@pytest.mark.parametrize(
    ("lines", "address", "closed"),
    [
        ([URL], "443", (443,)),
        ([URL, 'listen = "fd00::1"', "port = 8443"], "[fd00::1]:8443", (443, 8443)),
        ([URL, "behind_proxy = true"], "127.0.0.1:380", (380, 443)),
        (
            [URL, "behind_proxy = true", 'listen = "10.0.0.5"', 'allow_from = ["10.0.0.9"]'],
            "10.0.0.5:380",
            (380, 443),
        ),
    ],
)
def test_where_it_listens_and_which_ports_agents_lose(lines, address, closed):
    page = with_page(*lines).page.settings
    assert (page.local_address, page.closed_ports) == (address, closed)


@pytest.mark.parametrize(
    ("lines", "agent", "words"),
    [
        (['url = "https://10.0.0.5"'], None, "belongs to a name"),
        (['url = "mail1.example.com"'], None, "not an https:// URL"),
        (['url = "http://mail1.example.com"', "behind_proxy = true"], None, "not an https:// URL"),
        (['url = "https://example.com/mcp"'], None, "only a name and a port"),
        (['url = "http://localhost:8080"'], None, "Set behind_proxy"),
        ([URL, "behind_proxy = true", 'listen = "0.0.0.0"'], None, "Name the proxy's address"),
        ([URL, "port = 18789"], None, "is for the gateway of assistant"),
        (['url = "https://mail1.example.com:22"'], None, "is for SSH"),
        ([URL], "", "No agent on this host has an owner"),
        ([], None, "mail1 has none"),
        ([URL], 'owners = ["dana@example.com"]', "not an owner's name"),
        ([URL], 'owners = ["dana", "Dana "]', "listed twice"),
        ([URL], 'owners = ["dana"]\ntimezone = "Berlin"', "not a time zone"),
        ([URL], 'owners = ["dana"]\nallow_hosts = ["*.example.com"]', "lets the agent reach the page"),
    ],
)
def test_a_mistake_is_named(lines, agent, words):
    with pytest.raises(BadInput, match=words):
        with_page(*lines, **({} if agent is None else {"agent": agent}))
