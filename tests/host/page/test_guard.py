"""What a request must pass, tried by a program that a browser's own rules do not bind."""

import re
import socket

import pytest

from sendless.host.common import approvers
from sendless.host.common.wire import LaneError
from sendless.host.page import routes, server
from sendless.host.page.limits import network_of
from sendless.host.review.pending import list_pending
from tests.host.gate.world import SECOND_APPROVER, letter
from tests.host.page.world import STRANGER


def every_address(path):
    """Of those that are for owners."""
    for address in routes.OWNERS:
        method, template = address.split()
        filled = template.replace("/agents/{agent}/requests/{id}", path).replace("{agent}", "assistant")
        yield method, re.sub(r"\{.*?\}", "1", filled)


def test_no_screen_or_action_is_open_to_a_stranger_or_to_another_agents_owner(page):
    path = page.ask_to_send(subject="Confidential")
    form = {"verdict": "deny", "request": f"assistant/{path.rpartition('/')[2]}"}
    for owner, expected in ((None, 401), (STRANGER, 404)):
        client = page.client(owner)
        for method, address in every_address(path):
            page.google.advance(2)
            if not (owner and address in ("/", "/sign-out")):
                answer = client.get(address) if method == "GET" else client.submit(address, **form)
                assert (answer.status_code, "Confidential" in answer.text) == (expected, False), address
    assert "assistant" not in page.client(STRANGER).get("/").text.lower()
    assert ("Confidential" in page.client().read("/"), page.state_of(path)) == (True, "pending")


def test_the_gate_and_the_send_lane_check_the_owner_themselves(page):
    page.ask_to_send()
    [item] = list_pending(page.review_socket, "dana")
    for owner in (STRANGER, None):
        with pytest.raises(LaneError, match="not an approver"):
            list_pending(page.review_socket, owner)
        with pytest.raises(LaneError, match="Only an approver"):
            page.at_the_lane("fetch_draft", draft_id=page.receipt["draft_id"], owner=owner)
    packet = item.call_send_lane("fetch_draft", draft_id=page.receipt["draft_id"])["packet"]
    with pytest.raises(LaneError, match="names the passkey"):
        item.call_gate("decide", verdict="approve", packet=packet)
    with pytest.raises(LaneError, match="another approver's"):
        page.at_the_lane("send_draft", **packet, owner="eli")


def test_only_the_pages_user_can_speak_for_an_owner():
    assert approvers.identify(SECOND_APPROVER.pw_uid, {"owner": "dana"})[0] == SECOND_APPROVER.pw_name


def test_a_form_needs_the_pages_origin_and_this_sessions_token(page):
    path, dana = page.ask_to("trash", page.deliver(letter())), page.client()
    token, others = (re.search(r'"csrf" value="(\w+)', x.get("/").text)[1] for x in (dana, page.client()))
    for origin, csrf in (
        (None, token),
        ("null", token),
        ("https://evil.example", token),
        (page.url + "0", token),
        (page.url, ""),
        (page.url, "é"),
        (page.url, others),
    ):
        form = {"verdict": "approve", "csrf": csrf}
        assert dana.post(f"{path}/decide", data=form, headers={"origin": origin}).status_code == 403
    dana.get(f"{path}/decide?verdict=approve&csrf={token}")
    assert page.state_of(path) == "pending"
    dana.submit(f"{path}/decide", verdict="approve")
    assert page.state_of(path) == "approved"


def test_every_answer_has_the_policy_and_only_static_files_are_cached(page):
    stranger, dana = page.client(None), page.client()
    answers = [stranger.get("/"), stranger.post("/"), stranger.put("/", headers={"origin": page.url})]
    answers += [dana.get("/"), dana.get("/no"), dana.submit("/decide"), dana.get("/static/../store.py")]
    for answer in answers:
        assert answer.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert (answer.headers["x-frame-options"], answer.headers["cache-control"]) == ("DENY", "no-store")
    assert stranger.get("/static/page.css").headers["cache-control"].startswith("max-age")


def test_another_name_is_refused_unless_a_proxy_gives_it(page):
    assert page.client().get("/", headers={"host": "rebound.example"}).status_code == 421
    page.configure(page={"behind_proxy": True})
    assert page.client().get("/", headers={"host": "127.0.0.1:380"}).status_code == 200


@pytest.mark.parametrize("behind_proxy", [False, True])
def test_a_flood_stops_its_own_address_and_no_owner(page, monkeypatch, behind_proxy):
    monkeypatch.setattr(server, "STRANGERS_REQUESTS", 5)
    page.configure(page={"behind_proxy": behind_proxy})
    flood, dana = page.client(None), page.client()

    def status(forwarded):
        return flood.get("/", headers={"x-forwarded-for": forwarded, "cookie": "sendless=x"}).status_code

    assert [status(f"10.0.0.{n}, 192.0.2.1") for n in range(7)] == [401] * 5 + [429] * 2
    assert status("192.0.2.2") == (401 if behind_proxy else 429)
    assert dana.get("/").status_code == 200


def test_asking_for_challenges_stores_nothing(page):
    before = (page.folder / "page/passkeys.sqlite").read_bytes()
    challenges = {page.client(None).submit("/sign-in/challenge").text for _ in range(5)}
    assert (len(challenges), (page.folder / "page/passkeys.sqlite").read_bytes()) == (5, before)


def test_idle_connections_make_way_for_an_owner(page, monkeypatch):
    monkeypatch.setattr("sendless.host.common.connections.MAX_UNAUTHENTICATED", 4)
    idle = [socket.create_connection(("127.0.0.1", int(page.url.rpartition(":")[2])), 30) for _ in range(12)]
    assert (page.client().get("/").status_code, idle[0].recv(1)) == (200, b"")
    for each in idle:
        each.close()


def test_a_large_form_is_refused(page):
    assert page.client(None).submit("/sign-in", answer="a" * routes.MAX_FORM_BYTES).status_code == 413


@pytest.mark.parametrize(
    ("address", "network"),
    [
        ("192.0.2.1", "192.0.2.1"),
        (" ::ffff:192.0.2.1", "192.0.2.1"),
        ("2001:db8::9", "2001:db8::/64"),
        ("x", ""),
    ],
)
def test_addresses_are_limited_by_machine(address, network):
    assert network_of(address) == network


def test_a_damaged_store_lets_nobody_in_and_says_what_to_do(page, capsys):
    dana = page.client()
    assert dana.get("/").status_code == 200
    (page.folder / "page/passkeys.sqlite").write_bytes(b"garbage" * 1000)
    assert dana.get("/").status_code == 503
    assert "invite the owners again" in capsys.readouterr().err


def test_an_owner_who_leaves_the_site_loses_passkeys_and_invitations(page):
    dana, eli, link = page.client(), page.client("eli"), page.invitation()
    page.store.keep_only({"eli"})
    assert (dana.get("/").status_code, eli.get("/").status_code) == (401, 200)
    assert page.store.invited(link.partition("#")[2]) is None
