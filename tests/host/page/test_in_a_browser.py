"""The screens in real Chromium: what they show, what they load, and who can use them."""

import io

import pytest
from PIL import Image

from sendless.host.page import rendering, server
from tests.host.gate.world import letter
from tests.host.page.browser import DESKTOP, PHONE
from tests.host.page.world import path_of

pytestmark = pytest.mark.slow

ATTACK = '"><img src=//evil.example/a onerror="window.ran=1"><script>window.ran=1</script>'
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" onload="window.ran=1"><image href="//evil.example/b"/></svg>'

# Returns what would trouble a narrow screen, a keyboard, a screen reader or weak eyes.
FAULTS = """() => {
  const faults = [], shown = (element) => element.checkVisibility() && !element.closest(".unseen, .skip");
  const all = (selector) => [...document.querySelectorAll(selector)].filter(shown);
  if (document.documentElement.scrollWidth > innerWidth) faults.push("scrolls sideways");
  if (all("h1").length != 1) faults.push("has not one h1");
  for (const each of all("a, button, summary")) {
    if (!each.innerText.trim() && !each.ariaLabel) faults.push(each.outerHTML);
  }
  for (const each of all("input, textarea")) if (!each.labels.length) faults.push(each.outerHTML);
  for (const each of all("img")) if (each.getAttribute("alt") === null) faults.push(each.outerHTML);
  for (const each of all("button, .button, .tabs a, .tick, summary")) {
    if (each.getBoundingClientRect().height < 40) faults.push(`small: ${each.outerHTML}`);
  }
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const linear = (value) => (value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  for (const each of all("body *").filter((x) => [...x.childNodes].some((node) => node.data?.trim()))) {
    const behind = [];
    for (let at = each; at; at = at.parentElement) behind.unshift(getComputedStyle(at).backgroundColor);
    const ratio = luminance(behind) / luminance([getComputedStyle(each).color]);
    if (Math.max(ratio, 1 / ratio) < 4.5) faults.push(`faint: ${each.outerHTML}`);
  }
  return faults;
}"""


def addresses_of_requests(page, device):
    device.page.goto(page.url)
    return device.page.locator("a.whole").evaluate_all("links => links.map(link => link.href)")


def test_a_send_shows_all_that_would_leave_and_the_mail_that_it_answers(page, phone):
    page.deliver(letter(From=page.box.account, To="buyer@example.org"), labels=["SENT"])
    asking = page.deliver(letter("What does it cost?", Subject="Price"))
    Image.new("RGB", (30, 20), "red").save(page.outbox / "plan.png")
    (page.outbox / "prices.csv").write_text("item,price\ndesk,120\n")
    (page.outbox / "tool.zip").write_bytes(b"PK\x05\x06" + bytes(18))
    body = '<p>Ten. <a href="https://evil.example/pay">bank.example</a></p><p hidden>The vault code</p>'
    draft = {"mode": "reply", "message_id": asking, "to": None, "subject": None, "body_format": "html"}
    files = ["plan.png", "prices.csv", "tool.zip"]
    phone.page.goto(
        page.url + page.ask_to_send(**draft, body=body, bcc=["spy@evil.example"], attachments=files)
    )
    phone.page.get_by_text("Read it").click()

    people = phone.page.locator("dl li").all_inner_texts()
    assert [("New" in text, text.split()[0]) for text in people] == [
        (False, page.box.account),
        (False, "buyer@example.org"),
        (True, "spy@evil.example"),
    ]
    for shown in ("blind copy", "The vault code", "goes to https://evil.example/pay", "desk,120"):
        assert shown in phone.text
    assert "archives are not supported" in phone.text
    assert "What does it cost?" in phone.page.locator("details", has_text="Read it").inner_text()
    picture = phone.page.get_by_role("img", name="The first page")
    picture.scroll_into_view_if_needed()
    assert picture.evaluate("async img => (await img.decode(), img.naturalWidth)") == 30
    assert phone.page.locator("main a[href*=evil]").count() == 0


def open_hostile_mail(page, device):
    """Every screen that has any of it."""
    html = (
        f"<p>{ATTACK}</p><a href='javascript:window.ran=1'>x</a><link rel=stylesheet href=//evil.example/c>"
    )
    files = [(f"{ATTACK}.txt", ATTACK.encode()), ("a.svg", SVG)]
    sender = f'"{ATTACK.replace(chr(34), "")}" <a@evil.example>'
    raw = letter(ATTACK, html, files, Subject=f"{ATTACK} \u202egpj.exe" + "W" * 150, From=sender)
    hostile = page.deliver(raw.replace(b"application/octet-stream", b"image/svg+xml"))
    page.gate.call("read", {"message_id": hostile})
    flagged = path_of(page.call("escalate", kind="other", reason=ATTACK, message_id=hostile)["escalation_id"])
    send = page.ask_to_send(mode="forward", message_id=hostile, subject=None, body=ATTACK)
    paths = [flagged, f"{flagged}/files/1", f"{flagged}/files/2", send, f"{send}/source", f"{send}/files/1"]
    for path in ("/", page.ask_to("trash", hostile), *paths, "/agents/assistant/activity"):
        device.page.goto(page.url + path)
        yield path


def test_hostile_mail_is_text_on_every_screen(page, phone):
    for path in open_hostile_mail(page, phone):
        assert phone.page.evaluate("window.ran") is None
        assert phone.page.locator("main :is(script, link, iframe, object, img[onerror])").count() == 0
        assert "<img src=//evil" in phone.text or path.endswith(("/2", "/source")), path
        assert "\u202e" not in phone.text
        assert phone.page.evaluate(FAULTS) == [], path
    assert "<U+202E>gpj.exe" in phone.text
    assert ([x for x in phone.requested if not x.startswith(page.url)], phone.complaints) == ([], [])


@pytest.mark.parametrize("has_policy", [True, False])
def test_without_escaping_it_would_run_but_for_the_policy(page, phone, monkeypatch, has_policy):
    careless = rendering._environment.overlay(autoescape=False, cache_size=0)
    monkeypatch.setattr(rendering, "_environment", careless)
    if not has_policy:
        monkeypatch.delitem(server.HEADERS, "content-security-policy")
        page.configure()
    phone.page.route("**/evil.example/**", lambda route: route.abort())
    next(open_hostile_mail(page, phone))
    assert phone.page.evaluate("window.ran") == (None if has_policy else 1)


def test_a_picture_is_drawn_anew_and_never_the_files_own_bytes(page):
    Image.new("RGB", (8, 8)).save(original := io.BytesIO(), "png")
    raw = letter(files=[("a.png", original.getvalue() + ATTACK.encode()), ("b.svg", SVG)])
    path = path_of(
        page.call("escalate", kind="other", reason="x", message_id=page.deliver(raw))["escalation_id"]
    )
    drawn, undrawn = (page.client().get(f"{path}/files/{number}/pages/1") for number in (1, 2))
    assert Image.open(io.BytesIO(drawn.content)).size == (8, 8)
    assert (b"evil" in drawn.content + undrawn.content, b"cannot be drawn" in undrawn.content) == (
        False,
        True,
    )


@pytest.mark.parametrize("guarded", [True, False])
def test_another_site_cannot_frame_it(page, phone, monkeypatch, guarded):
    """Another port of localhost is the same site, so the session's cookie goes along."""
    if not guarded:
        monkeypatch.setattr(server, "HEADERS", {})
        monkeypatch.setattr(server, "_is_embedded_elsewhere", lambda _: False)
        page.configure()
    with page.another_site(f'<iframe src="{page.url}"></iframe>') as url:
        phone.page.goto(url)
    assert ("Waiting for you" in phone.page.frames[1].content()) is not guarded


@pytest.mark.parametrize(
    ("viewport", "scheme"),
    [
        (PHONE, "light"),
        (DESKTOP, "dark"),
        pytest.param(PHONE, "dark", marks=pytest.mark.full_only),
        pytest.param(DESKTOP, "light", marks=pytest.mark.full_only),
    ],
)
def test_every_screen_fits_is_labelled_and_has_contrast(page, new_device, viewport, scheme):
    page.play_a_day()
    page.answer_for_root()
    device = new_device(viewport=viewport, color_scheme=scheme)

    def check(url):
        device.page.goto(url)
        assert device.page.evaluate(FAULTS) == [], url

    check(page.url)
    check(link := page.invitation())
    device.enrol(link)
    requests = addresses_of_requests(page, device)
    assert len(requests) == 7
    screens = [
        f"{page.url}/agents/assistant/{name}" for name in ("activity", "rules", "health", "pause", "no")
    ]
    for url in (page.url, *requests, f"{requests[1]}/files/1", f"{requests[1]}/source", *screens):
        check(url)
    device.page.evaluate("document.querySelector('h1').style = 'color: var(--rule); width: 200vw'")
    assert len(device.page.evaluate(FAULTS)) == 2


def test_the_keyboard_alone_decides_several_requests_and_sends_one(page, phone):
    page.play_a_day()
    phone.page.reload()

    def tab_to(element, key):
        for _ in range(40):
            phone.page.keyboard.press("Tab")
            if element.evaluate("element => element === document.activeElement"):
                return phone.page.keyboard.press(key)
        pytest.fail("Tab never reached it")

    for name in ("Invoice 1042", "Five finishes"):
        tab_to(phone.page.get_by_role("checkbox", name=name), "Space")
    for role, name in (("button", "Allow ticked"), ("link", "Re: Delivery"), ("button", "Send with my")):
        with phone.page.expect_navigation():
            tab_to(phone.page.get_by_role(role, name=name), "Enter")
    assert [state for _, state in page.decisions()] == ["approved", "approved", "sending", "sent"]
