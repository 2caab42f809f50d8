"""What each screen says and does, in good states and bad."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sendless.host.activity import periods
from sendless.host.common import pause
from sendless.host.common.quota import UNITS_PER_MINUTE
from sendless.host.gate.store.activity_log import Entry
from sendless.host.gate.tools import catalog
from sendless.host.page import message_view, wording
from sendless.host.root.apply import routines
from tests.host.gate.world import letter
from tests.host.page.world import path_of
from tests.host.policy.rules import ALLOW_ALL, rule

ACTIVITY = "/agents/assistant/activity"


@pytest.fixture
def dana(page):
    return page.client()


@pytest.fixture(autouse=True)
def _at_noon(page):
    """So that no day ends during a test."""
    page.google.advance(86400 - page.google.now() % 86400 + 12 * 3600)


def ticked(*paths):
    return [f"assistant/{path.rpartition('/')[2]}" for path in paths]


def test_several_are_decided_at_once_only_if_they_can_be_undone(page, dana):
    page.configure(rules=[rule("allow", "draft"), rule("ask", "send", "trash", "archive", "mark", "read")])
    mail = page.deliver(letter())
    safe = [page.ask_to(tool, mail) for tool in ("archive", "mark_read")]
    reading = path_of(page.call("read", message_id=mail)["approval_id"])
    unsafe = [page.ask_to("trash", mail), reading, page.ask_to_send()]
    assert re.findall(r'name="request" value="(.*?)"', dana.get("/").text) == ticked(*safe)

    dana.submit("/decide", verdict="approve", request=ticked(*safe, *safe, *unsafe))
    assert "Allowed 2 requests. 3 had been decided already, or must be opened first." in dana.read("/")
    assert [page.state_of(path) for path in safe + unsafe] == ["approved"] * 2 + ["pending"] * 3
    dana.submit("/decide", verdict="deny", request=ticked(*safe))
    assert page.decisions() == [("page:dana", "approved")] * 2
    page.call("redeem_approval", approval_id=safe[0].rpartition("/")[2])
    assert "Archived mail Quote From Buyer, buyer@example.org Allowed by Dana." in dana.read(ACTIVITY)


def test_a_denial_reaches_the_agent_with_its_note_and_the_link_then_says_so(page, dana):
    path = page.ask_to("trash", page.deliver(letter()))
    assert "May it move mail to the trash?" in dana.read(path)
    dana.submit(f"{path}/decide", verdict="deny", note=" Keep it. ")
    page.client("eli").submit(f"{path}/decide", verdict="approve")
    answer = page.call("redeem_approval", approval_id=path.rpartition("/")[2])
    assert (answer["status"], answer["approvers_note"]) == ("denied", "Keep it.")
    assert "Nothing is waiting" in dana.read("/")
    assert "By Dana Note Keep it." in dana.read(path)


def test_a_request_for_a_draft_shows_its_recipients_and_text(page, dana):
    page.configure(rules=[rule("ask", "draft")])
    asked = page.write("create_draft", to=["a@example.org"], bcc=["b@example.org"], subject="Hi", body="Text")
    shown = dana.read(path_of(asked["approval_id"]))
    for part in ("To a@example.org", "Bcc b@example.org", "Subject Hi", "Body Text"):
        assert shown.count(part) == 1


def test_an_expired_or_unknown_request_says_so(page):
    path = page.ask_to_send()
    page.google.advance(86400)
    dana = page.client()
    assert "Its time ran out" in dana.read(path)
    assert "There is nothing here" in dana.read(path_of("0" * 12))


def test_an_owner_of_two_agents_sees_one_list_and_can_switch(page, dana):
    page.ask_to_send()
    agents = tuple(x.model_copy(update={"owners": ("dana",)}) for x in page.context.config.agents)
    page.configure(page={"agents": agents})
    assert "Assistant asked" in dana.read("/")
    assert "The requests of Other cannot be fetched" in dana.read("/")
    assert '<a href="/agents/other/rules">Other</a>' in dana.get("/agents/assistant/rules").text


def test_a_long_list_is_paged(page, dana):
    for number in range(23):
        page.call("escalate", kind="other", reason=f"Reason {number}.")
    assert [dana.read(f"/?page={x}").count("Reason") for x in ("1", "2", "9", "x", "²")] == [20, 3, 3, 20, 20]


def test_a_draft_that_cannot_be_shown_can_be_read_as_source_and_denied_but_not_sent(page, dana):
    path = page.ask_to_send()
    page.stop_renderer()
    shown = dana.read(path)
    assert ("cannot be shown" in shown, "Send with" in shown, "Deny" in shown) == (True, False, True)
    assert "As promised." in dana.read(f"{path}/source")
    assert "A draft" in dana.read("/")
    assert "Some senders and subjects are missing" in dana.read("/")
    page.start_renderer()
    assert "Send with my passkey" in dana.read(path)


def test_a_draft_that_is_too_long_to_show_is_not_offered(page, dana, monkeypatch):
    monkeypatch.setattr(message_view, "MAX_CHARACTERS", 1000)
    path = page.ask_to_send(body="word " * 300)
    shown = dana.read(path)
    assert ("too long to show" in shown, "Send with" in shown) == (True, False)
    assert dana.submit(f"{path}/challenge", digest=re.search(r"Digest: (\w+)", shown)[1]).status_code == 409


def test_a_gate_that_is_down_is_not_an_empty_list(page, dana):
    path = page.ask_to_send()
    page.review_socket.unlink()
    assert ("cannot be fetched" in dana.read("/"), "Nothing is waiting" in dana.read("/")) == (True, False)
    assert (dana.get(path).status_code, dana.get("/agents/assistant/health").status_code) == (503, 503)


def test_while_it_is_paused_the_page_says_how_to_resume_and_still_shows_what_it_did(page, dana):
    path = page.ask_to_send()
    page.answer_for_root(pause={"by": "page:eli", "time": "2026-01-05T10:00:00+00:00"})
    Path(pause.FOLDER).mkdir()
    Path(pause.marker_path("assistant")).touch()
    assert all("Assistant is paused" in dana.read(address) for address in ("/", path))
    health = dana.read("/agents/assistant/health")
    assert ("Eli paused it" in health, "sendless resume assistant" in health) == (True, True)
    assert "Wrote a draft Quote" in dana.read(ACTIVITY)


@pytest.mark.parametrize(
    ("found", "title", "words"),
    [
        ({}, "is working", "found nothing wrong"),
        ({"lanes": {"team-read": "checking"}}, "is being checked", "Asking Gmail now."),
        ({"units": {"gate": False}}, "needs attention", "Not running. Tell your operator."),
        ({"lanes": {"team-draft": "expired"}}, "needs attention", "Drafting Google's consent has ended"),
        ({"lanes": {"team-read": "scopes"}}, "needs attention", "did not answer as it should"),
        (
            {"self_checks": [{"health": "pass", "time": None}, {"health": "fail", "time": None}]},
            "needs attention",
            "found a problem",
        ),
    ],
)
def test_health_is_in_plain_words(page, dana, found, title, words):
    page.answer_for_root(**found)
    shown = dana.read("/agents/assistant/health")
    assert (f"Assistant {title}" in shown, words in shown) == (True, True)


@pytest.mark.parametrize("problem", [None, routines.PROBLEMS["undelivered"]])
def test_a_failed_routine_shows_on_the_first_screen_and_under_health(page, dana, problem):
    state = routines.RoutineState(
        "Brief", "weekdays at 07:30", "running", problem, "2026-01-05T07:31:00Z", None
    )
    page.answer_for_root(routines=[vars(state)])
    health = dana.read("/agents/assistant/health")
    assert "Brief, weekdays at 07:30" in health
    shown = (
        "“Brief” has a problem" in dana.read("/"),
        "needs attention" in health,
        "not be delivered" in health,
    )
    assert shown == (bool(problem),) * 3


def test_a_change_on_hold_shows_where_its_notice_leads(page, dana):
    page.answer_for_root()
    page.google.fault("POST", "*/drafts", "cut_before", times=9)
    page.refusal("create_draft", idempotency_key="k", to=["a@example.org"], subject="s", body="b")
    page.google.advance(600)
    assert "Gmail did not confirm 1 change." in dana.read("/agents/assistant/health")


def test_the_rules_are_sentences(page, dana):
    hours = {"timezone": "Europe/Berlin", "start": "08:00", "end": "18:00"}
    page.configure(rules=[rule("allow", "read"), rule("deny", "read", senders=["bank.example"])], hours=hours)
    shown = dana.read("/agents/assistant/rules")
    assert (
        "By itself It may read mail. Rule 1 Never It may never read mail if it is from anyone at bank"
        in shown
    )
    assert "only when you send it from Gmail" in shown
    assert "every day from 08:00 to 18:00 (Europe/Berlin)" in shown


def test_a_day_is_told_in_words_and_no_subject_is_stored(page, dana):
    page.play_a_day()
    shown = dana.read(ACTIVITY)
    assert "5 Read 3 Drafted 0 Decided 2 Refused" in shown
    assert "Read a message Delivery of the bookcase From Mira Holt, mira@holt.example" in shown
    assert "Wrote a draft Fwd: Invoice 1042 To books@lind.example Open in Gmail" in shown
    refused = dana.read(f"{ACTIVITY}?only=refused")
    assert "Rule 3, “the bank”, as it stands today: It may never read mail if it is from" in refused
    assert ("no-reply@toolshop.example" in refused, "Your sign-in code" in refused) == (True, False)
    assert "Wrote a draft" not in refused
    stored = b"".join(x.read_bytes() for x in [*(page.folder / "page").iterdir(), page.gate.log.path])
    assert b"bookcase" not in stored


def test_a_draft_links_to_gmail_and_to_its_conversation_once_it_is_gone(page, dana):
    kept, gone = (page.write("create_draft", to=["a@example.org"], subject=x, body="x") for x in "ab")
    page.google.delete_draft(page.box.account, gone["draft_id"])
    start = "https://mail.google.com/mail/?authuser=ops%40example.com"
    assert re.findall(r'href="(https:.*?)"', dana.get(ACTIVITY).text) == [
        f"{start}#all/{gone['thread_id']}",
        f"{start}#drafts?compose={kept['message_id']}",
    ]


@pytest.mark.parametrize("is_shared", [True, False])
def test_in_a_shared_mailbox_an_agent_cannot_show_its_owner_mail_by_naming_it(page, dana, is_shared):
    page.configure(rules=[rule("allow", "search")], others=["hr@example.com"] * is_shared)
    page.gate.log.append(
        Entry(
            "read", "team", "deny", "routing", "refused", {"message_id": page.deliver(letter(Subject="Pay"))}
        )
    )
    assert ("Pay" in dana.read(ACTIVITY)) is not is_shared


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (Entry("archive", ids={"proposed": True}), "Proposed to archive mail Nothing was changed."),
        (Entry("(unknown)", None, "deny", "default", "refused"), "use a tool that it does not have No rule"),
        (Entry("read", None, "deny", "rules[9]", "refused"), "The rules have changed since."),
        (Entry("read", "team", "allow", "rules[1]", "refused"), "got an error No rule refused it."),
        (Entry("create_draft", outcome="interrupted"), "It may have happened all the same."),
        (
            Entry("(egress)", None, "deny", "chat", "refused", {"requests": 2}),
            "stopped from reaching outside",
        ),
        (Entry("(flood)", None, None, "limits", "refused", {"calls": 1200}), "Was refused 1,200 more times"),
        (Entry("read", "gone", ids={"message_id": "1"}), "Read a message"),
        (Entry("read", "team", ids={"message_id": "f" * 16}), "It is no longer in Gmail."),
    ],
)
def test_each_kind_of_entry_has_words(page, dana, entry, words):
    page.gate.log.append(entry)
    assert words in dana.read(ACTIVITY)


def test_every_tool_has_a_phrase():
    assert wording.TOOLS.keys() == catalog.all_tools().keys()


def test_a_proposal_is_logged_as_one(page, dana):
    page.configure(organize="propose")
    page.write("archive", message_id=page.deliver(letter()), evidence="Old", confidence=1)
    assert "Proposed to archive mail Quote" in dana.read(ACTIVITY)


def test_a_day_is_the_owners_own_even_when_the_clocks_change(page):
    page.configure(timezone="America/New_York")
    for moment in ("11-07T03:59", "11-07T04:00", "11-08T04:59", "11-08T05:00"):
        page.gate.log._clock = datetime.fromisoformat(f"2021-{moment}").replace(tzinfo=UTC).timestamp
        page.gate.log.append(Entry("list_labels"))
    dana = page.client()
    html = dana.get(f"{ACTIVITY}?day=2021-11-07").text
    assert re.findall(r">(\d\d:\d\d)</time>", html) == ["23:59", "00:00"]
    assert re.findall(r'href="\?day=([\d-]+)" aria-label', html) == ["2021-11-06", "2021-11-08"]
    for day in ("", "soon", "9999-12-31"):
        assert "It did nothing yet today" in dana.read(f"{ACTIVITY}?day={day}")
    assert "It did nothing that day" in dana.read(f"{ACTIVITY}?day=0001-01-01&before=-1&only=x")


@pytest.mark.parametrize(("only", "expected"), [("", 70), ("refused", 7)])
def test_paging_through_a_long_day_shows_each_entry_once(page, dana, monkeypatch, only, expected):
    monkeypatch.setattr(periods, "MAX_SCANNED", 25)
    for number in range(70):
        page.gate.log.append(
            Entry("(flood)", outcome="done" if number % 10 else "refused", ids={"calls": number})
        )
    assert "the last 25 of that day's 70" in dana.read(ACTIVITY)
    seen, query = [], f"?only={only}"
    while query:
        html = dana.get(ACTIVITY + query.replace("&amp;", "&")).text
        seen += re.findall(r"Was refused (\d+)", html)
        query = next(iter(re.findall(r'href="([^"]*)">Earlier that day', html)), "")
    assert (len(seen), len(set(seen))) == (expected, expected)


def test_an_owner_who_browses_without_pause_stays_in_the_quota_and_leaves_the_agent_room(page, dana):
    page.configure(rules=[ALLOW_ALL, rule("ask", "send")])
    sends = []
    for number in range(14):
        sends.append(page.ask_to_send(subject=f"Draft {number}"))
        page.google.advance(61)
    for _ in range(320):
        page.gate.log.append(Entry("read", "team", ids={"message_id": page.deliver(letter())}))
    page.google.set_quota(page.box.account, UNITS_PER_MINUTE)
    with page.spending() as made:
        shown = [dana.read(f"{ACTIVITY}?before={seq}") for seq in range(349, 29, -20)]
        shown += [dana.read(path) for path in sends]
        assert page.found("subject:Draft 13")
    assert "Try again in a minute" in shown[15]
    assert "Try again in a minute" in shown[-1]
    assert ({x["status"] for x in made}, page.waits) == ({200}, [])
    with page.spending() as made:
        dana.read(ACTIVITY)
    assert made == []
    page.google.advance(61)
    assert "Send with my passkey" in dana.read(sends[-1])
