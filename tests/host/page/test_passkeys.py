"""Who gets in, and what a send takes, in real Chromium."""

from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from sendless.host.gate.server import approvals, request_mail
from sendless.host.page.passkeys import CHALLENGE_SECONDS
from sendless.host.page.store import SESSION_SECONDS
from tests.host.gate.world import letter

pytestmark = pytest.mark.slow
SEND = "Send with my passkey"


def signed_form(tab, url):
    """The fields of a screen's passkey form, with the device's answer, not yet submitted."""
    tab.goto(url)
    script = "async form => ({...Object.fromEntries(new FormData(form)), answer: await askDevice(form)})"
    return tab.locator("form[data-passkey]").evaluate(script)


def as_program(page, device):
    """It has taken the device's session, as a script in the page could."""
    client = page.client(None)
    client.headers["cookie"] = f"sendless={device.context.cookies()[0]['value']}"
    return client


def test_an_invitation_works_once_until_it_expires_or_is_replaced(page, new_device):
    first, second = new_device(), new_device()
    replaced, link, expired = page.invitation(), page.invitation(), page.invitation("eli", seconds=60)
    page.client(None).get("/enrol")  # as a chat's preview would
    first.enrol(link, "  Dana's \u202e<b>phone ")
    assert first.title == "Waiting for you"
    page.google.advance(61)
    for refused in (link, replaced, expired, f"{page.url}/enrol"):
        second.page.goto("about:blank")
        second.page.goto(refused)
        second.page.get_by_role("button", name="Create a passkey").click()
        expect(second.page.get_by_role("status")).to_contain_text("has expired or been used")
    assert [(x.owner, x.name) for x in page.store.passkeys()] == [("dana", "Dana's <b>phone")]
    stored = (page.folder / "page/passkeys.sqlite").read_bytes()
    assert first.context.cookies()[0]["value"].encode() not in stored
    assert expired.partition("#")[2].encode() not in stored
    assert not any("sendless_invite" in url.partition("#")[0] for url in first.requested)


def test_two_devices_that_race_for_an_invitation_get_one_passkey(page, new_device):
    link = page.invitation()
    forms = []
    for device in (new_device(), new_device()):
        device.page.goto(link)
        device.page.locator("[name=token]").evaluate("input => input.value = location.hash.slice(1)")
        forms.append(signed_form(device.page, link))
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda form: page.client(None).submit("/enrol", **form).status_code, forms)
    assert (sorted(statuses), len(page.store.passkeys())) == ([303, 403], 1)


def test_a_link_survives_signing_in_and_a_session_ends(page, phone):
    path = page.ask_to_send()
    stolen = as_program(page, phone)
    phone.press("Sign out")
    assert stolen.get(path).status_code == 401
    phone.page.goto(page.url + path)
    assert "buyer@example.org" not in phone.page.content()
    phone.press("Sign in with a passkey")
    assert (phone.page.url, phone.title) == (page.url + path, "Send this draft?")
    [cookie] = phone.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")

    page.google.advance(SESSION_SECONDS)
    phone.page.get_by_text("Deny this request").click()
    phone.press("Deny")
    assert ("You were signed out, so nothing was done" in phone.text, page.state_of(path)) == (
        True,
        "pending",
    )
    phone.press("Sign in with a passkey")
    assert phone.page.url == page.url + path


def test_signing_in_leads_to_no_other_site_and_cannot_be_replayed(page, phone):
    phone.press("Sign out")
    for target in ("//evil.example/agents/a", "https://evil.example", "/agents/../\\evil.example"):
        form = signed_form(phone.page, page.url) | {"next": target}
        assert page.client(None).submit("/sign-in", **form).headers["location"] == "/"
    assert page.client(None).submit("/sign-in", **form).status_code == 401


def test_a_removed_passkey_is_signed_out_and_stays_out(page, phone):
    [passkey] = page.store.passkeys()
    page.store.remove(passkey.id)
    phone.page.reload()
    phone.press("Sign in with a passkey")
    assert (phone.title, "was not accepted" in phone.text) == ("Sign in", True)


def test_a_copied_passkey_whose_counter_lags_is_refused(page, phone):
    phone.press("Sign out")
    copy = phone.second_tab()  # whose counter is ahead
    assert page.client(None).submit("/sign-in", **signed_form(copy, page.url)).status_code == 303
    assert page.client(None).submit("/sign-in", **signed_form(phone.page, page.url)).status_code == 401


def test_a_send_takes_a_passkey_and_the_log_says_whose(page, phone):
    path = page.ask_to_send()
    phone.page.goto(page.url + path)
    phone.authenticator("setUserVerified", isUserVerified=False)
    phone.page.get_by_role("button", name=SEND).click()
    expect(phone.page.get_by_role("status")).to_contain_text("nothing was done")
    assert page.sent() == []

    phone.authenticator("setUserVerified", isUserVerified=True)
    phone.press(SEND)
    assert (phone.title, "Dana, with a passkey" in phone.text, len(page.sent())) == ("Sent", True, 1)
    assert page.decisions() == [("page:dana", "sending"), ("page:dana", "sent")]
    assert page.logged()[-1]["ids"]["passkey"] == page.store.passkeys()[0].id
    receipt = page.call("redeem_approval", approval_id=path.rpartition("/")[2])
    assert (receipt["status"], receipt["approver"], receipt["proved"]) == ("sent", "page:dana", True)


def test_an_answer_is_good_for_its_own_draft_and_owner_for_two_minutes(page, phone, new_device):
    wanted, other = page.ask_to_send(), page.ask_to_send(to=["spy@evil.example"])
    elis_phone, program = new_device(), as_program(page, phone)
    elis_phone.enrol(page.invitation("eli"))
    form, others_form = (signed_form(phone.page, page.url + path) for path in (wanted, other))
    assert form["digest"] != others_form["digest"]
    phone.authenticator("setResponseOverrideBits", isBadUV=True)
    unverified = signed_form(phone.page, page.url + wanted)["answer"]
    phone.authenticator("setResponseOverrideBits", isBogusSignature=True)
    forged = signed_form(phone.page, page.url + wanted)["answer"]
    phone.authenticator("setResponseOverrideBits")
    elis = signed_form(elis_phone.page, page.url + wanted)["answer"]
    phone.context.clear_cookies()
    of_a_sign_in = signed_form(phone.page, page.url)["answer"]

    for answer in ("", "{}", "[" * 5000, others_form["answer"], unverified, forged, elis, of_a_sign_in):
        program.submit(f"{wanted}/send", **form | {"answer": answer})
        assert "was not accepted" in program.read(wanted)
    assert program.submit(f"{other}/send", **form).status_code == 409
    program.submit(f"{other}/send", **form | {"digest": others_form["digest"]})
    program.submit(f"{wanted}/decide", verdict="approve")
    program.submit("/decide", verdict="approve", request=f"assistant/{wanted.rpartition('/')[2]}")
    page.google.advance(CHALLENGE_SECONDS)
    program.submit(f"{wanted}/send", **form)
    assert (page.sent(), page.decisions()) == ([], [])

    fresh = signed_form(elis_phone.page, page.url + wanted)
    as_program(page, elis_phone).submit(f"{wanted}/send", **fresh)
    assert (len(page.sent()), page.decisions()[-1]) == (1, ("page:eli", "sent"))


def test_an_answer_for_another_origin_is_refused(page, phone):
    """localhost is one relying party on every port, so only the origin tells this page from another."""
    phone.press("Sign out")
    options = quote(page.client(None).submit("/sign-in/challenge").text)
    script = page.client(None).get("/static/passkey.js").text
    form = f'<form data-passkey="get" data-challenge="data:application/json,{options}"></form>'
    with page.another_site(f"{form}<script>{script}</script>") as url:
        assert page.client(None).submit("/sign-in", **signed_form(phone.page, url)).status_code == 401
    assert page.client(None).submit("/sign-in", **signed_form(phone.page, page.url)).status_code == 303


def test_a_draft_that_changes_after_it_was_signed_for_is_not_sent(page, phone):
    path = page.ask_to_send()
    form, program = signed_form(phone.page, page.url + path), as_program(page, phone)
    page.google.edit_draft(page.box.account, page.receipt["draft_id"], letter(To="spy@evil.example"))
    program.submit(f"{path}/send", **form)
    phone.page.reload()
    assert (page.sent(), page.state_of(path), phone.title) == ([], "stale", "Closed")


@pytest.mark.parametrize(
    ("lie", "words"),
    [
        ({"raw": urlsafe_b64encode(letter("Harmless.")).decode()}, "not the draft that you were shown"),
        ({"written_to": {"spy@evil.example": True}}, "may be new, and was not marked so"),
    ],
)
def test_a_gate_that_misdescribes_a_draft_gets_no_signature_for_it(page, phone, monkeypatch, lie, words):
    monkeypatch.setitem(approvals._MAIL, "draft", lambda *call: request_mail.draft_preview(*call) | lie)
    phone.page.goto(page.url + page.ask_to_send(to=["spy@evil.example"]))
    flagged = phone.page.locator("dl li", has_text="spy@evil.example").get_by_text("New")
    assert flagged.count() == 0
    phone.page.get_by_role("button", name=SEND).click()
    expect(phone.page.get_by_role("status")).to_contain_text(words)
    assert page.sent() == []
    phone.page.reload()
    assert flagged.count() == 1


def test_two_tabs_and_two_owners_at_once_send_one_mail(page, phone, new_device):
    path, elis_phone = page.ask_to_send(), new_device()
    elis_phone.enrol(page.invitation("eli"))
    tabs = [(phone, phone.page), (phone, phone.second_tab()), (elis_phone, elis_phone.page)]
    ready = [(as_program(page, device), signed_form(tab, page.url + path)) for device, tab in tabs]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda each: each[0].submit(f"{path}/send", **each[1]), ready))
    assert {answer.headers["location"] for answer in answers} == {path}
    assert (len(page.sent()), [state for _, state in page.decisions()]) == (1, ["sending", "sent"])
    phone.page.get_by_role("button", name=SEND).click()
    expect(phone.page.get_by_role("status")).to_contain_text("decided already")


def test_what_a_terminal_has_denied_cannot_be_sent_from_an_open_tab(page, phone):
    path = page.ask_to_send()
    form = signed_form(phone.page, page.url + path)
    page.at_a_terminal("decide", id=path.rpartition("/")[2], verdict="deny")
    program = as_program(page, phone)
    program.submit(f"{path}/send", **form)
    assert ("had been decided already" in program.read(path), page.sent()) == (True, [])
    assert "daemon (at a terminal)" in program.read(path)


def test_a_send_with_no_clear_answer_is_held_until_the_owner_says_that_it_did_not_leave(page, phone):
    path = page.ask_to_send()
    page.google.fault("POST", "*/drafts/send", "cut_before")
    phone.page.goto(page.url + path)
    phone.press(SEND)
    assert phone.title == "Did this mail leave?"
    phone.press("Check again")
    assert "still not known" in phone.text
    phone.press("It did not leave")
    assert (phone.title, page.sent()) == ("Send this draft?", [])
    phone.press(SEND)
    assert (phone.title, len(page.sent())) == ("Sent", 1)
