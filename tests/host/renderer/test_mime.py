"""What the renderer tells the send lane and the review about a whole message."""

import hashlib
import json

import pytest

from sendless.host.common.send_packet import RawMessage, sha256_of
from sendless.host.renderer.mime_results import FINGERPRINT_PARTS, Examination, File, Outline, Person, Text
from tests.host.mail.mime import html, mail, multipart, part, plain
from tests.host.renderer.running import shared_renderer

ATTACHED = "Content-Disposition: attachment; filename"
ORDINARY = mail(
    multipart(
        "mixed",
        multipart("alternative", plain("Hi\r\n"), html("<p>Hi")),
        part("application/pdf", "%PDF", f'{ATTACHED}="=?utf-8?q?caf=C3=A9?=.pdf"'),
        part("message/rfc822", mail(multipart("mixed", plain("a"), part("image/png; name=a.png", "b")))),
    ),
    subject="=?utf-8?b?w6k=?=\r\n  folded",
    headers='Cc: "B, é" <B@example.org>, sloppy\r\nBcc: é@example.org\r\nIn-Reply-To: <a@example.org>',
)
# As the first release computed them. Ledgers hold such values.
RELEASED_FINGERPRINT = "99efa309aa5159c9cbe6529413eeeb358c67307309ed8d4e1891cfce41e5595d"
RELEASED_DIGEST = "c0858e42ede406e06fc659366c235404ea8dc63bcc741966426bc018291ccc0a"


def nested(depth, wrap=lambda inner: multipart("mixed", inner)):
    content = plain("Hi")
    for _ in range(depth):
        content = wrap(content)
    return mail(content)


def examine(raw):
    return shared_renderer().call(Examination, "examine", raw, thread_id="t")


def outline(raw):
    return shared_renderer().call(Outline, "outline", raw)


def test_fingerprints_and_digests_are_those_of_the_first_release():
    found = examine(ORDINARY)
    assert (tuple(found.fingerprint), sha256_of(found.fingerprint)) == (
        FINGERPRINT_PARTS,
        RELEASED_FINGERPRINT,
    )
    assert RawMessage("m", "t", ORDINARY).digest("Ops@example.com", "d") == RELEASED_DIGEST


def test_the_outline_has_every_person_body_and_file_and_the_lanes_recipients():
    found = outline(ORDINARY)
    assert {Person("cc", "B, é", "B@example.org"), Person("cc", "", "sloppy")} < set(found.people)
    assert (
        sorted(x.address.lower() for x in found.people if x.header != "from") == examine(ORDINARY).recipients
    )
    assert found.bodies == [Text(False, "Hi\n"), Text(True, "<p>Hi")]
    assert found.files[0] == File("café.pdf", "application/pdf", 4, hashlib.sha256(b"%PDF").hexdigest())
    assert ("subject", "é  folded") in found.headers


@pytest.mark.parametrize(
    "header",
    [
        "Subject: =?utf-8?b?A?={}",
        "Subject: é =?utf-8?b?A?={}",
        ATTACHED + '="=?utf-8?b?A?={}"',
        ATTACHED + "*=a; filename*0={}",
        ATTACHED + "*=idna''%ff{}",
        ATTACHED + "*=utf-7''+2AA-{}",
    ],
)
def test_a_header_that_does_not_decode_is_read_and_still_counts_in_the_fingerprint(header):
    one, other = (f"To: a@example.org\r\n{header.format(end)}\r\n\r\nHi".encode() for end in "12")
    assert (examine(one).recipients, outline(one).unreadable) == (["a@example.org"], "")
    assert examine(one).fingerprint != examine(other).fingerprint


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (nested(1100), "nested more than 16 deep"),
        (mail(multipart("mixed", *[plain("a")] * 501)), "more than 500 parts"),
        (mail(plain("a"), subject="a" * 70_000), "headers are too long"),
        (mail(plain("a"), headers="Bcc: " + "(" * 2000), "nested too deep"),
    ],
    ids=["depth", "parts", "header", "comments"],
)
def test_a_message_over_a_limit_has_a_reason_and_no_fingerprint(raw, reason):
    recipients, fingerprint, unreadable = examine(raw)
    assert (recipients, fingerprint, reason in unreadable) == ([], {}, True)
    assert reason in outline(raw).unreadable


def test_enclosed_messages_that_are_nested_too_deep_have_no_fingerprint():
    assert "nested too deep" in examine(nested(1100, lambda inner: part("message/rfc822", inner))).unreadable


def test_recipients_are_listed_from_decoded_headers():
    headers = [("TO", "A <A@example.org>"), ("From", "b@example.org"), ("Bcc", "é@example.org")]
    found = shared_renderer().call(list[str], "list_recipients", json.dumps(headers).encode())
    assert found == ["a@example.org", "é@example.org"]
