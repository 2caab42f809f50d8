import json
from types import SimpleNamespace

import pytest

from tests.host.gate.shared_mailbox import BILLING, SALES, deliveries, identities, send_as, to
from tests.host.gate.world import NOTE, letter, people_in, text_of
from tests.host.lane.running import ACCOUNT
from tests.host.policy.rules import NOT_ALLOWED

OWN = identities(ACCOUNT)


def add_agents(world, catch_all=True):
    world.google.configure(ACCOUNT, sendAs=send_as(ACCOUNT))
    agents = {
        name: world.agent(name, identities=[own], others=set(OWN.values()) - {own}, catch_all=catch_all)
        for name, own in OWN.items()
    }
    triage = world.agent("triage", triage=True, others=OWN.values(), catch_all=catch_all)
    return SimpleNamespace(**agents, triage=triage)


@pytest.fixture
def team(world):
    return add_agents(world)


def test_each_delivery_is_seen_by_its_own_agent_and_by_no_other(world, team):
    owners = {world.deliver(raw): owner for raw, owner in deliveries(ACCOUNT).values()}
    for name, agent in vars(team).items():
        own = {message_id for message_id, owner in owners.items() if owner == name}
        hits = agent.call("search", query="in:inbox", max_results=20)["messages"]
        assert {hit["message_id"] for hit in hits} == own
        assert {hit.get("routed_to") for hit in hits} == {OWN.get(name)}
        readable = {each for each in owners if not agent.gate.call("read", {"message_id": each}).refused}
        assert readable == (set() if name == "triage" else own)


def test_without_a_declared_catch_all_its_header_routes_nothing(world):
    team = add_agents(world, catch_all=False)
    message_id = world.deliver(deliveries(ACCOUNT)["catch-all"][0])
    owner = world.agent("owner", identities=[ACCOUNT], others=OWN.values())
    assert (team.sales.found(), owner.found()) == ([], [message_id])


def test_another_agents_mail_stays_out_of_a_shared_thread_and_out_of_any_count(world, team):
    first = world.deliver(to(BILLING, "Card ends in 4242", Message_ID="<1@example.org>"))
    quoting = "And the price?\n\n> Card ends in 4242"
    second = world.deliver(to(SALES, quoting, In_Reply_To="<1@example.org>", Subject="Re: Quote"))
    thread_id = world.box.message(first).thread_id
    thread = team.sales.call("read_thread", thread_id=thread_id)
    assert [message["message_id"] for message in thread["messages"]] == [second]
    assert "4242" not in json.dumps(thread)
    assert "4242" in json.dumps(team.billing.call("read_thread", thread_id=thread_id))
    curious = world.agent("curious", identities=[SALES], others=[BILLING], transparency="counted")
    assert curious.call("search", query="in:inbox")["held_back"] == 0


def test_a_draft_carries_its_identitys_name_reply_to_and_signature_through_an_update(team):
    receipt = team.sales.write("create_draft", **NOTE)
    team.sales.write("update_draft", draft_id=receipt["draft_id"], cc=["cc@example.org"])
    team.sales.write("update_draft", draft_id=receipt["draft_id"], body="Revised.")
    draft = team.sales.draft(receipt)
    assert people_in(draft, "from") == [("Sæles Desk", SALES)]
    assert (draft["reply-to"], text_of(draft)) == ("orders@example.com", "Revised.\n\n-- \nSales team")
    html = team.sales.write("create_draft", **NOTE, body_format="html")
    assert "<b>Sales</b> team" in text_of(team.sales.draft(html), "html")


def test_drafts_and_sent_mail_belong_to_their_from(world, team):
    draft = team.billing.write("create_draft", **NOTE)["message_id"]
    sent = world.deliver(letter(From=SALES, To="buyer@example.org"), ["SENT"])
    assert (team.sales.found(), team.billing.found(), team.support.found()) == ([sent], [draft], [])


def test_a_reply_goes_out_as_the_address_that_the_mail_came_to(world, team):
    both = world.agent("both", identities=[SALES, BILLING])
    reply = {"mode": "reply", "message_id": world.deliver(to(BILLING)), "body": "Paid."}
    assert people_in(both.draft(both.write("create_draft", **reply)), "from") == [("", BILLING)]
    assert f"goes out as {BILLING}" in both.refusal(
        "create_draft", idempotency_key="k", from_address=SALES, **reply
    )
    assert both.write("create_draft", from_address=BILLING.upper(), **NOTE)["from"] == BILLING


@pytest.mark.parametrize("address", [BILLING, ACCOUNT, "ceo@example.com", f"{SALES}\nBcc: x@example.net"])
def test_any_other_address_is_refused(world, team, address):
    assert "only as" in team.sales.refusal("create_draft", idempotency_key="k", from_address=address, **NOTE)
    assert world.writes() == []


def test_an_identity_that_gmail_has_not_verified_is_listed_as_such_and_refused(world, team):
    agent = world.agent("new", identities=["pending@example.com", SALES])
    listed = agent.call("list_identities")["identities"]
    assert [(each["address"], each["verified"]) for each in listed] == [
        ("pending@example.com", False),
        (SALES, True),
    ]
    assert "not verified" in agent.refusal("create_draft", idempotency_key="k", **NOTE)


def test_triage_sees_headers_and_a_snippet_and_can_only_label(world, team):
    message_id = world.deliver(to("ghost@example.com", "First words", files=[("a.txt", b"a")]))
    [hit] = team.triage.call("search", query="in:inbox")["messages"]
    assert hit["triage"] is True
    assert "First words" in hit["summary"]
    for tool, more in (
        ("get_attachment", {"attachment": 1}),
        ("create_draft", {"idempotency_key": "k", "mode": "reply", "body": "Hi"}),
        ("create_draft", {"idempotency_key": "k", "mode": "forward", "to": [SALES]}),
        ("archive", {"idempotency_key": "k"}),
        ("label", {"idempotency_key": "k", "remove": ["triage/unknown"]}),
    ):
        assert team.triage.refusal(tool, message_id=message_id, **more).startswith(NOT_ALLOWED)
    team.triage.write("create_label", name="triage/unknown")
    team.triage.write("label", message_id=message_id, add=["triage/unknown"])
    assert "triage/unknown" in team.triage.call("search", query="in:inbox")["messages"][0]["labels"]


def test_verdicts_come_from_gmails_topmost_header_alone(world, team):
    gmails = b"Authentication-Results: mx.google.com; spf=softfail; dmarc=fail header.from=example.org\n"
    forged = "mx.google.com; spf=pass; dkim=pass; dmarc=pass header.from=example.org"
    world.deliver(gmails + to(SALES, Authentication_Results=forged))
    [hit] = team.sales.call("search", query="in:inbox")["messages"]
    assert hit["authentication"] == {"spf": "softfail", "dkim": "none", "dmarc": "fail"}


def test_an_agent_can_list_filters_and_no_tool_makes_one(world, team):
    label = world.google.add_label(ACCOUNT, "Sales")
    action = {"addLabelIds": [label], "removeLabelIds": ["INBOX"]}
    world.google.configure(ACCOUNT, filters=[{"id": "f1", "criteria": {"to": SALES}, "action": action}])
    listed = team.sales.call("list_filters")["filters"]
    assert listed == [{"matches": {"to": SALES}, "adds": ["Sales"], "removes": ["INBOX"], "forwards": False}]
    about_settings = [name for name in team.sales.gate.offered if "filter" in name or "ident" in name]
    assert about_settings == ["list_identities", "list_filters"]
