"""Properties of the parsers that read hostile or hand-written input, checked on seeded random input."""

import email.headerregistry
import email.policy
import email.utils
import gzip
import io
import json
import re
import string
import unicodedata
from contextlib import suppress
from email.message import EmailMessage

import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from sendless.audit.waivers import load_waivers
from sendless.credentials.vault.entries import parse_client
from sendless.errors import BadInput
from sendless.host.gate.drafts import addresses, replies
from sendless.host.mail import authentication, quotes
from sendless.host.mail.parse import parse
from sendless.host.policy import account_security, routing
from sendless.host.renderer.fingerprint import examine
from sendless.host.renderer.html.render import render
from sendless.host.review import screen
from sendless.host.root.audit import credentials, programs
from tests.site.sample import site

HEADER_NAMES = [
    *("From", "To", "Cc", "Bcc", "Subject", "Delivered-To", "X-Gm-Original-To", "Authentication-Results"),
    *("Content-Type", "Content-Disposition", "Content-Transfer-Encoding", "In-Reply-To"),
]
MAIL_TOKENS = [
    *'<>()[]";:,@\\ \t=.+',
    *("a@example.com", "=?utf-8?b?", "=?x?q?", "?=", "=FF", "w6k", "é", "\udcff", "\r\n ", "mx.google.com;"),
    *("dmarc=pass", " header.from=", "multipart/mixed; boundary=b", "text/html", "; charset="),
    *("; filename*=", "utf-16''%ff", "base64", "attachment", "message/rfc822"),
]
CSS_TOKENS = [
    *'{}();:,#%!*>+~[]" .-/',
    *("p", "color", "background", "font-size", "display", "none", "opacity", "transform", "scale(", "rgb("),
    *("hsl(", "var(--a", "--a", "calc(", "1e999", "0", "px", "em", "@media ", "important", ":not(", "font"),
    *("display:none;", "display:block!important;", "p{", "color:#fff;", "font-size:0;"),
]
YAML_TOKENS = ["LIVE-05", "justification", "expiration_date", "hosts", "2030-01-01", "&a", "*a", "!!x"]
YAML_TOKENS += ": \n-[]{}'?"
GZIP_HEADER = gzip.compress(b"", mtime=0)[:10]
SITE = site()


def joined(tokens, max_size=12):
    return st.lists(st.sampled_from(tokens), max_size=max_size).map("".join)


def encode_mail(headers, body):
    lines = [*(f"{name}: {value}\r\n" for name, value in headers), "\r\n", body]
    return "".join(lines).encode(errors="surrogateescape")


malformed_mails = st.builds(
    encode_mail,
    st.lists(st.tuples(st.sampled_from(HEADER_NAMES), joined(MAIL_TOKENS)), max_size=6),
    joined([*MAIL_TOKENS, "\r\n--b\r\n", "\r\n--b--", "\r\n"]),
)
words = st.text(string.ascii_letters + string.digits, min_size=1, max_size=12)
mail_addresses = st.builds("{}@{}.example".format, words, words)
display_names = st.lists(st.text('abcé,.;:@<>()"\\', min_size=1, max_size=6), max_size=3).map(" ".join)
mailboxes = st.builds(email.headerregistry.Address, display_name=display_names, addr_spec=mail_addresses)
sentences = st.lists(st.text("abcéß日本=.,", min_size=1, max_size=10), min_size=1, max_size=20).map(" ".join)


@given(malformed_mails)
def test_no_header_of_the_senders_overrides_gmails_delivery_header(raw):
    registry = routing.AddressRegistry(
        "ops@example.com", ("ops@example.com", "a@example.com", "b@example.com")
    )
    message = parse(b"Delivered-To: b@example.com\r\n" + raw)
    assert routing.route(message, ["INBOX"], registry) == ("b@example.com",)


@given(malformed_mails, st.sampled_from(["INBOX", "SENT", "DRAFT"]))
def test_a_mail_is_never_routed_to_an_address_that_it_does_not_name(raw, label):
    known = ("ops@example.com", "a@example.com", "b@example.com")
    registry = routing.AddressRegistry("ops@example.com", known, catch_all=True)
    assert set(routing.route(parse(raw), [label], registry)) <= {"a@example.com"}


@given(joined([*'();"\\ ', "spf=pass", "dkim=pass", "dmarc=pass header.from=example.com"]), malformed_mails)
def test_neither_the_envelope_address_nor_a_later_header_can_forge_a_pass(local_part, raw):
    envelope = f'"{email.utils.quote(local_part)}"@example.org'
    verdict = f"mx.google.com; spf=fail (domain of {envelope}) smtp.mailfrom={envelope}; dmarc=fail"
    top = f"Authentication-Results: {verdict}\r\nFrom: a@example.com\r\n"
    assert "pass" not in authentication.verdicts(parse(top.encode() + raw))


@given(malformed_mails, st.integers(100_000, 999_999))
def test_a_one_time_code_is_recognized_whatever_follows_it(raw, code):
    message = parse(f"Subject: Hello\r\n\r\nYour verification code is {code}\r\n".encode() + raw)
    assert account_security.is_account_security(message) is True
    assert not account_security.is_account_security(parse(raw))


@given(malformed_mails)
def test_a_reply_to_list_mail_is_guarded_whatever_its_other_headers(raw):
    assert replies.plan(parse(b"List-Id: <news.example.org>\r\n" + raw), [], []).guards == {"list"}


@given(st.lists(st.tuples(sentences, st.booleans()), max_size=8))
def test_removing_quotes_keeps_exactly_the_unquoted_lines(lines):
    text = "".join(f"> {line}\n" if quoted else f"{line}\n" for line, quoted in lines)
    assert quotes.without_quotes(text).splitlines() == [line for line, quoted in lines if not quoted]


def compose(headers, body, encoding):
    message = EmailMessage(email.policy.SMTP)
    for name, value in headers.items():
        message[name] = value
    message.set_content(body, cte=encoding)
    return examine(message.as_bytes(), "t")


@given(
    st.dictionaries(st.sampled_from(["To", "Cc", "Bcc"]), st.lists(mail_addresses, min_size=1, max_size=8))
)
def test_the_send_lane_finds_exactly_the_recipients_that_a_draft_was_written_to(fields):
    written = {address.lower() for field in fields.values() for address in field}
    assert set(compose({"From": "ops@example.com", **fields}, "Hello", "7bit").recipients) == written


@given(sentences, sentences)
def test_a_fingerprint_changes_with_the_body_and_not_with_its_encoding(body, other_body):
    assume(body != other_body)
    approved = compose({"To": "a@example.com"}, body, "base64").fingerprint
    as_sent = {"To": "a@example.com", "Message-ID": "<new@example.com>"}
    assert compose(as_sent, body, "quoted-printable").fingerprint == approved
    assert compose(as_sent, other_body, "quoted-printable").fingerprint != approved


@given(malformed_mails)
def test_no_malformed_header_hides_an_added_bcc_from_the_send_lane(raw):
    changed = examine(b"Bcc: added@example.org\r\n" + raw, "t")
    assert "added@example.org" in changed.recipients
    assert changed.fingerprint != examine(raw, "t").fingerprint


@given(mailboxes)
def test_a_recipient_that_the_standard_library_formats_is_parsed_back(mailbox):
    recipient = addresses.parse(str(mailbox))
    assert (recipient.name, recipient.address) == (mailbox.display_name, mailbox.addr_spec)


@given(joined(MAIL_TOKENS, 3), joined(MAIL_TOKENS, 3))
def test_an_accepted_recipient_is_one_address_to_the_standard_library(prefix, suffix):
    for entry in (f"{prefix}a@example.com{suffix}", f"{prefix}<a@example.com{suffix}>"):
        try:
            address = addresses.parse(entry).address
        except ValueError:
            continue
        header = email.policy.default.header_factory("To", address)
        assert ([each.addr_spec for each in header.addresses], header.defects) == ([address], ())


@given(joined(CSS_TOKENS, 20), joined(CSS_TOKENS, 20))
def test_styled_text_is_either_shown_or_reported_as_hidden(sheet, inline):
    text, hidden = render(f"<style>{sheet}</style><p style='{inline}'>Text</p>", False)
    assert (text.strip(), hidden) in [("Text", False), ("", True)]


@given(joined(CSS_TOKENS, 20))
def test_no_style_sheet_reveals_text_that_an_important_inline_style_hides(sheet):
    text, _ = render(f"<style>{sheet}</style><p style='display:none !important'>Text</p>", False)
    assert "Text" not in text


@given(st.text().filter(lambda text: "<U+" not in text))
def test_escaping_for_a_terminal_leaves_no_control_character_and_loses_nothing(text):
    escaped = screen.escaped(text)
    assert not {unicodedata.category(character) for character in escaped} & {"Cc", "Cf", "Zl", "Zp"}
    assert re.sub(r"<U\+([0-9A-F]+)>", lambda match: chr(int(match[1], 16)), escaped) == text


@given(st.text("ab 日", max_size=200), st.integers(10, 80))
def test_wrapped_lines_fit_the_terminal_and_lose_nothing(text, width):
    lines = list(screen.wrapped(text, width))
    assert "".join(lines) == text
    assert max(len(line) + line.count("日") for line in lines) <= width


@given(words, words, st.sampled_from([None, "installed", "web"]), st.booleans())
def test_an_oauth_client_is_read_back_in_every_form_that_vault_may_hold(client_id, secret, kind, as_text):
    entry = {"client_id": client_id, "client_secret": secret}
    entry = {kind: entry} if kind else entry
    client = parse_client({"json": json.dumps(entry)} if as_text else entry, "Vault")
    assert (client.id, client.secret) == (client_id, secret)


@given(st.integers(0, 70), st.integers(0, 10), joined('{}[]":, x', 3))
def test_a_damaged_oauth_client_is_never_quoted_in_the_error(start, length, inserted):
    text = json.dumps({"installed": {"client_id": "an-id", "client_secret": "canary"}})
    error = ""
    try:
        parse_client({"json": text[:start] + inserted + text[start + length :]}, "Vault")
    except BadInput as refusal:
        error = str(refusal)
    assert "canary" not in error


def load_waiver_text(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "waivers.yaml"
    path.write_text(text)
    return load_waivers(path, SITE)


@given(
    reason=st.lists(joined([*"a:#'\"-{&*é", "yes"]).filter(bool), min_size=1).map(" ".join), day=st.dates()
)
def test_a_waiver_that_pyyaml_writes_is_read_back(tmp_path_factory, reason, day):
    text = yaml.safe_dump({"LIVE-05": {"justification": reason, "expiration_date": day}})
    waiver = load_waiver_text(tmp_path_factory, text)["LIVE-05"]
    assert (waiver.justification, waiver.expiration_date) == (reason, day)


@given(text=joined(YAML_TOKENS, 20))
def test_a_malformed_waiver_file_raises_only_bad_input(tmp_path_factory, text):
    with suppress(BadInput):
        load_waiver_text(tmp_path_factory, text)


@given(st.binary(max_size=300), st.binary(max_size=300))
def test_the_audit_finds_a_refresh_token_among_any_bytes(before, after):
    content = b"\n".join([before, b"1//" + b"a" * 40, after])
    assert credentials.recognise("/srv/file", content)[0] == "google"


@given(
    st.sampled_from([b"\x7fELF", GZIP_HEADER, b"#!", b"-----BEGIN OPENSSH PRIVATE KEY-----"]),
    st.binary(max_size=600),
)
def test_the_audit_finds_no_gog_and_no_google_credential_in_a_corrupt_file(magic, rest):
    content = magic + rest
    assert programs.gog(io.BytesIO(content), content) is None
    assert "google" not in (credentials.recognise("/srv/file", content) or ())
