"""Seeded fuzzing of the parsers whose own tests have none. Each must answer, or refuse in its own way."""

import io
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from sendless.audit.waivers import load_waivers
from sendless.credentials.vault.entries import parse_client
from sendless.errors import BadInput
from sendless.host.common.send_packet import Copy
from sendless.host.gate.drafts import addresses, replies
from sendless.host.mail import authentication, quotes
from sendless.host.mail.parse import parse
from sendless.host.policy import account_security, routing
from sendless.host.renderer.render import render
from sendless.host.review import screen
from sendless.host.root.audit import credentials, programs
from tests.site.sample import site

HEADERS = ["From", "To", "Cc", "Bcc", "Subject", "Delivered-To", "X-Gm-Original-To", "Authentication-Results"]
HEADERS += ["Content-Type", "Content-Disposition", "Content-Transfer-Encoding", "In-Reply-To"]
WORDS = [
    *'<>()[]";:,@\\ \t=.+',
    *("a@example.com", "=?utf-8?b?", "=?x?q?", "?=", "=FF", "w6k", "é", "\udcff", "\r\n ", "mx.google.com;"),
    *(
        "dmarc=pass",
        " header.from=",
        "multipart/mixed; boundary=b",
        "text/html",
        "; charset=",
        "; filename*=",
    ),
    *("utf-16''%ff", "base64", "attachment", "message/rfc822"),
]
CSS = [
    *"{}();:,#%!*>+~[]\"' .-/",
    *("p", "color", "background", "font-size", "display", "none", "opacity", "transform", "scale(", "rgb("),
    *("hsl(", "var(--a", "--a", "calc(", "1e999", "0", "px", "em", "@media ", "important", ":not(", "font"),
]
SITE = site()


def soup(words, most=12):
    return st.lists(st.sampled_from(words), max_size=most).map("".join)


mails = st.builds(
    lambda headers, body: "".join(
        [*(f"{name}: {value}\r\n" for name, value in headers), "\r\n", body]
    ).encode(errors="surrogateescape"),
    st.lists(st.tuples(st.sampled_from(HEADERS), soup(WORDS)), max_size=6),
    soup([*WORDS, "\r\n--b\r\n", "\r\n--b--", "\r\n"]),
)


@given(mails)
def test_any_mail_can_be_routed_and_ruled_on(raw):
    message = parse(raw)
    registry = routing.Registry("ops@example.com", ("ops@example.com", "a@example.com"), catch_all=True)
    assert set(routing.route(message, ["SENT"], registry)) <= set(registry.addresses)
    assert set(authentication.verdicts(message)) <= set(authentication._WORDS)
    assert account_security.is_account_security(message) in (True, False, None)
    assert replies.guards(message, [], []) <= {"list", "bounce", "auto-responder"}
    assert len(quotes.without_quotes(message.text or "")) <= len(message.text or "")


@given(mails)
def test_the_send_runner_can_fingerprint_any_draft(raw):
    copy = Copy("m", "t", raw)
    assert copy.fingerprint() == copy.fingerprint()
    assert copy.recipients() == sorted(set(copy.recipients()))


@given(soup(WORDS))
def test_a_recipient_is_one_usable_address_or_refused(entry):
    with suppress(ValueError):
        assert addresses.usable(addresses.parse(entry).address)


@given(soup(CSS, 20), soup(CSS, 20))
def test_any_style_is_rendered(sheet, inline):
    text, _ = render(f"<style>{sheet}</style><p style='{inline.replace(chr(39), '')}'>Text</p>", False)
    assert text.strip() in ("", "Text")


@given(st.text(), st.integers(10, 80))
def test_no_text_reaches_an_approvers_terminal_as_a_control(text, width):
    shown = screen.escaped(text)
    assert "".join(screen.wrapped(shown, width)) == shown
    assert not any(ord(character) < 32 or 127 <= ord(character) < 160 for character in shown)


@given(
    soup(
        ["{", "}", '"', ":", ",", "[", "installed", "web", "client_id", "client_secret", "1", "null", "x"], 25
    )
)
def test_any_stored_text_is_a_client_or_refused(text):
    with suppress(BadInput):
        assert parse_client({"json": text}, "Vault").id


@given(
    text=soup(
        [
            "LIVE-05",
            "justification",
            "expiration_date",
            "hosts",
            "2030-01-01",
            "&a",
            "*a",
            "!!x",
            *": \n-[]{}'?",
        ],
        20,
    )
)
def test_any_waiver_file_is_read_or_refused(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "waivers.yaml").write_text(text)
    with suppress(BadInput):
        assert all(waiver.justification for waiver in load_waivers(path, SITE).values())


@given(
    st.sampled_from([programs.ELF, programs.GZIP, programs.SCRIPT, credentials.SSH_KEY, b""]),
    st.binary(max_size=600),
)
def test_no_file_on_a_host_trips_the_audits_search(start, rest):
    content = start + rest
    assert programs.gog(io.BytesIO(content), content) is None
    assert (credentials.recognise("/srv/file", content) or ("ssh-key",))[0] == "ssh-key"
