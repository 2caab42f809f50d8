import socket
from ipaddress import ip_address

import pytest

from sendless.host.common.allowed_hosts import is_listed, is_public


@pytest.fixture
def lookups(monkeypatch):
    """Every name leads to loopback, so that nothing here can reach a resolver or another host."""
    names, real = [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        names.extend([host] if host != "127.0.0.1" else [])
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


def test_a_listed_name_is_reached_at_a_listed_address(egress, lookups):
    egress.allow_hosts += [f"chat.example.com:{egress.upstream_port}", "127.0.0.1:443"]
    with egress.connect() as connection:
        connection.set_tunnel("Chat.example.com", egress.upstream_port)
        connection.request("POST", "/any", b"x" * 300_000, {"Authorization": "its own"})
        assert connection.getresponse().read() == b'{"ok": true}'
    [seen] = egress.received
    assert (len(seen.body), seen.headers["Authorization"], len(lookups)) == (300_000, "its own", 1)


def test_a_listed_name_is_refused_at_a_private_address(egress, lookups):
    egress.allow_hosts.append(target := f"chat.example.com:{egress.upstream_port}")
    assert egress.refused(egress.request("CONNECT", target)) == "address"


@pytest.mark.parametrize(
    "target", ["CANARY.example.net:443", "chat.example.com:80", "127.0.0.1:22", "x", ":"]
)
def test_an_unlisted_host_is_refused_and_never_looked_up(egress, lookups, target):
    egress.allow_hosts.append("chat.example.com:443")
    assert (egress.refused(egress.request("CONNECT", target)), lookups) == ("host", [])


def test_plain_http_is_not_proxied(egress, lookups):
    egress.allow_hosts.append(f"127.0.0.1:{egress.upstream_port}")
    assert egress.refused(egress.request("GET", f"http://127.0.0.1:{egress.upstream_port}/")) == "host"


def test_a_listed_host_that_is_down_is_no_refusal(egress):
    egress.allow_hosts.append(target := f"127.0.0.1:{egress.closed_port}")
    assert (egress.request("CONNECT", target).status, egress.refusals) == (502, [])


def test_a_tunnel_to_the_service_itself_meets_the_same_rules(egress):
    with egress.connect() as connection:
        connection.set_tunnel("127.0.0.1", egress.port)
        for method, status in (("getMe", 200), ("setWebhook", 400)):
            connection.request("GET", f"/telegram/default/botX/{method}")
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (status, True)
    assert (len(egress.received), egress.refusals) == (1, ["chat_method"])


@pytest.mark.parametrize(
    ("host", "listed"),
    [
        ("example.com", True),
        ("EXAMPLE.com.", True),
        ("a.b.example.org", True),
        ("[2001:DB8:0::1]", True),
        ("a.example.com", False),
        ("example.org", False),
        ("badexample.org", False),
        ("attacker.net\0.example.org", False),
        ("attacker.net/.example.org", False),
        ("*.example.org", False),
    ],
)
def test_a_host_matches_its_name_or_a_wildcard_above_it(host, listed):
    assert is_listed(host, 443, ["example.com:443", "*.example.org:443", "[2001:db8::1]:443"]) is listed


def test_no_private_loopback_or_metadata_address_counts_as_public():
    special = (
        "0.0.0.0 10.0.0.1 100.100.100.200 127.0.0.2 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.192 "
        "192.168.1.1 224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a9fe:a9fe "
        "2002:7f00:1:: fd00:ec2::254 fe80::1 fec0::1 ff02::1"
    )
    assert [text for text in special.split() if is_public(ip_address(text))] == []
    assert all(is_public(ip_address(text)) for text in ("9.9.9.9", "2620:fe::9", "64:ff9b::909:909"))
