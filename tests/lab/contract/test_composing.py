"""How gog builds a draft from its flags, and what an update keeps."""

import base64
import random

import pytest

from sendless.lab.google.wire import decode
from tests.lab.contract.driver import ACCOUNT, DRAFT

pytestmark = pytest.mark.slow


@pytest.fixture
def create(gog):
    """Flags given here override those of a plain draft."""
    gog.enrol("draft")
    return lambda *flags: gog("draft", "--gmail-no-send", *DRAFT, *flags)


@pytest.fixture
def update(gog):
    fields = ("--subject=Re: Invoice", "--body=Revised")
    return lambda draft, *flags: gog(
        "draft", "gmail", "drafts", "update", *fields, *flags, "--", draft["draftId"]
    )


def addresses_in(header):
    return [(each.display_name, each.addr_spec) for each in header.addresses]


def attachments_in(mail):
    return [(part.get_filename(), part.get_payload(decode=True)) for part in mail.iter_attachments()]


def test_a_draft_is_listed_and_read_back(gog, create):
    drafts = [create().json for _ in range(3)]
    created = drafts[-1]
    assert created["message"] == {
        "id": created["threadId"],
        "threadId": created["threadId"],
        "labelIds": ["DRAFT"],
    }
    listed = gog("draft", "gmail", "drafts", "list", "--all", "--max=2").json
    listed["drafts"].sort(key=lambda each: each["messageId"])
    assert listed == {
        "drafts": [
            {"id": each["draftId"], "messageId": each["message"]["id"], "threadId": each["threadId"]}
            for each in drafts
        ],
        "nextPageToken": "",
    }
    fetched = gog("draft", "gmail", "drafts", "get", "--", created["draftId"]).json["draft"]
    assert decode(fetched["message"]["payload"]["body"]["data"]) == b"Hello\r\n"
    assert gog.stored("sent") == []


def test_non_ascii_names_and_subjects_are_preserved(gog, create, both_versions):
    subject = "Grüße 你好 🙂 " + "é" * 90
    create(
        "--to=Jörg Müller <sales@example.org>,=?utf-8?q?Desk=2C_Front?= <desk@example.org>",
        '--cc="Team, Legal" <legal@example.org>',
        "--bcc==?utf-8?b?QsO8cm8sIE5vcmQ=?= <north@example.org>",
        f"--subject={subject}",
    )
    [draft] = gog.stored("drafts")
    assert draft["Subject"] == subject
    assert addresses_in(draft["To"]) == [
        ("Jörg Müller", "sales@example.org"),
        ("Desk, Front", "desk@example.org"),
    ]
    assert addresses_in(draft["Cc"]) == [("Team, Legal", "legal@example.org")]
    assert addresses_in(draft["Bcc"]) == [("Büro, Nord", "north@example.org")]


def test_only_the_newer_gog_checks_recipients_and_respects_quotes(gog, create, both_versions):
    create('--to="A,B" <a@example.org>,A@example.org')
    twice = [("A, B", "a@example.org"), ("", "A@example.org")]
    assert addresses_in(gog.stored("drafts")[0]["To"]) == (
        twice if gog.legacy else [("A,B", "a@example.org")]
    )
    assert create("--to=nobody").code == (0 if gog.legacy else 2)


def test_an_ascii_subject_is_not_escaped(gog, create):
    create("--subject==?utf-8?q?other?=")
    assert gog.stored("drafts")[0]["Subject"] == "other"


@pytest.mark.parametrize(
    "flag", ["--subject=a\nBcc: x@example.org", "--cc=a@example.org\r\nX: y", "--subject= ", "--body= "]
)
def test_a_line_break_in_a_header_or_a_blank_field_is_refused(gog, create, flag):
    assert create(flag).failed(2)
    assert gog.stored("drafts") == []


def test_text_is_preserved_except_for_line_endings(gog, create):
    line = " Grüße, https://example.org/?a=1&b=2 \t" + "x" * 1200 + " "
    text = gog.file("text", f"{line}\rtwo\r\n.\nFrom here".encode())
    create("--body=", f"--body-file={text}")
    assert gog.stored("drafts")[0].get_content() == f"{line}\r\ntwo\r\n.\r\nFrom here\r\n"


def test_html_becomes_an_alternative_part_with_long_lines_unwrapped(gog, create):
    html = f'<a href="https://example.org/?a=1&amp;b=2">{"é" * 1200}</a>'
    create(f"--body-html-file={gog.file('html', html.encode())}")
    [draft] = gog.stored("drafts")
    assert draft.get_content_type() == "multipart/alternative"
    assert [part.get_content() for part in draft.iter_parts()] == ["Hello", html]
    assert html.encode() in next(iter(gog.mailbox.drafts.values())).raw


def test_attachments_keep_their_names_and_bytes(gog, create):
    expected = [
        ("März 2026.pdf", random.Random(1).randbytes(140_000)),
        ("a,b.txt", b"one\ntwo\r"),
        ('say "hi"; ok.bin', b"\0"),
        ("é" * 120 + ".png", b"long"),
        ("empty", b""),
    ]
    paths = [gog.file(name, content).replace(",", r"\,") for name, content in expected]
    result = create(*(f"--attach={path}" for path in paths)).json
    assert result["attachments"] == [{"filename": name, "size": len(content)} for name, content in expected]
    assert attachments_in(gog.stored("drafts")[0]) == expected
    assert create(f"--attach={gog.folder}/a,b.txt").failed(1, f'read attachment "{gog.folder}/a"')


def test_a_20_mb_attachment_round_trips(gog, create):
    content = random.Random(2).randbytes(20_000_000)
    message = create(f"--attach={gog.file('large.bin', content)}").json["message"]["id"]
    [listed] = gog("read", "gmail", "get", "--", message).json["attachments"]
    gog("read", "gmail", "attachment", f"--out={gog.folder}/back", "--", message, listed["attachmentId"])
    assert (gog.folder / "back").read_bytes() == content


def test_an_image_cannot_be_made_inline(gog, create):
    create('--body-html=<img src="cid:logo.png">', f"--attach={gog.file('logo.png', b'png')}")
    [image] = gog.stored("drafts")[0].iter_attachments()
    assert (image.get_content_type(), image.get_content_disposition()) == ("image/png", "attachment")
    assert image["Content-ID"] is None


def test_an_attached_mail_is_base64_although_mime_forbids_that(gog, create):
    content = b"Subject: x\n\nhi\n"
    create(f"--attach={gog.file('old.eml', content)}")
    [part] = gog.stored("drafts")[0].iter_attachments()
    assert (part.get_content_type(), part["Content-Transfer-Encoding"]) == ("message/rfc822", "base64")
    assert base64.b64encode(content) in next(iter(gog.mailbox.drafts.values())).raw


def test_a_sender_must_be_a_send_as_address_and_gets_only_its_name(gog, create):
    assert create("--from=desk@example.com").failed(1, "not found in send-as settings")
    alias = {"sendAsEmail": "desk@example.com", "verificationStatus": "accepted", "signature": "Regards"}
    for name in ("Büro", "Desk, Front"):
        gog.google.configure(ACCOUNT, sendAs=[alias | {"displayName": name, "replyToAddress": ACCOUNT}])
        create("--from=desk@example.com")
    named, unquoted = gog.stored("drafts")
    assert addresses_in(named["From"]) == [("Büro", "desk@example.com")]
    assert (named["Reply-To"], named.get_content()) == (None, "Hello\r\n")
    assert len(addresses_in(unquoted["From"])) == 2


def test_a_reply_joins_the_thread_and_fills_no_recipient(gog, create):
    first = gog.receive()
    last = gog.receive("Re: Invoice", In_Reply_To="<0@example.org>", References="<0@example.org>")
    result = create("--to=", "--subject=", f"--reply-to-message-id={last}").json
    [draft] = gog.stored("drafts")
    assert result["message"]["threadId"] == first
    assert (draft["Subject"], draft["To"], draft["In-Reply-To"]) == ("Re: Invoice", None, "<1@example.org>")
    assert draft["References"] == "<0@example.org> <1@example.org>"


def test_the_top_level_thread_id_is_the_requested_one_even_if_gmail_assigns_another(gog, create):
    original = gog.receive()
    result = create("--subject=Another matter", f"--reply-to-message-id={original}").json
    assert result["threadId"] == original != result["message"]["threadId"]


def test_an_update_keeps_to_and_attachments_and_drops_the_other_recipients(gog, create, update):
    attach = f"--attach={gog.file('offer.pdf', b'pdf')}"
    created = create("--cc=a@example.org", "--bcc=b@example.org", "--reply-to=c@example.org", attach).json
    revised = update(created).json
    assert revised["draftId"] == created["draftId"]
    assert revised["message"]["id"] != created["message"]["id"]
    [draft] = gog.stored("drafts")
    assert [draft[name] for name in ("To", "Cc", "Bcc", "Reply-To")] == [
        "buyer@example.org",
        None,
        None,
        None,
    ]
    assert attachments_in(draft) == [("offer.pdf", b"pdf")]


def test_an_update_that_passes_every_field_is_exact(gog, create, update, both_versions):
    original = gog.receive()
    reply = f"--reply-to-message-id={original}"
    created = create("--subject=Re: Invoice", reply, f"--attach={gog.file('old.pdf', b'old')}").json
    update(created, reply, "--to=new@example.org", f"--attach={gog.file('new.pdf', b'new')}")
    assert attachments_in(gog.stored("drafts")[0]) == [("new.pdf", b"new")]
    assert update(created, reply, "--to=", "--clear-attachments").json["message"]["threadId"] == original
    [draft] = gog.stored("drafts")
    assert (draft["To"], draft["References"], draft.get_content()) == (None, "<0@example.org>", "Revised\r\n")


def test_the_older_gog_makes_an_updated_draft_a_reply_to_itself(gog, create, update, both_versions):
    created = create().json
    own_id = gog.stored("drafts")[0]["Message-ID"]
    assert update(created).code == 0
    assert gog.stored("drafts")[0]["In-Reply-To"] == (own_id if gog.legacy else None)


def test_only_the_newer_gog_skips_drafts_when_it_replies_to_a_thread(gog, create, both_versions):
    flags = ("--subject=Re: Invoice", f"--thread-id={gog.receive()}")
    create(*flags), create(*flags)
    first, second = gog.stored("drafts")
    assert second["In-Reply-To"] == (first["Message-ID"] if gog.legacy else "<0@example.org>")


def test_sending_a_draft_consumes_it(gog, create):
    draft = create("--bcc=audit@example.com").json["draftId"]
    sent = gog("send", "gmail", "drafts", "send", "--", draft).json
    assert gog.mailbox.message(sent["messageId"]).labels == ["SENT"]
    assert [mail["Bcc"] for mail in gog.stored("sent")] == ["audit@example.com"]
    assert gog("send", "gmail", "drafts", "get", "--", draft).failed(5)


def test_a_stock_build_honours_reply_to_and_forwards_attachments(gog):
    gog.enrol("organize")
    original = gog.receive(attachment=b"pdf", Reply_To="stranger@example.net")
    assert (
        gog("stock", "gmail", "reply", "--body=Yes", "--no-quote", "--", original).json["threadId"]
        == original
    )
    assert gog("stock", "gmail", "forward", "--to=desk@example.org", "--", original).code == 0
    reply, forward = gog.stored("sent")
    assert reply["To"] == "stranger@example.net"
    assert (forward["Subject"], attachments_in(forward)) == ("Fwd: Invoice", [("März.pdf", b"pdf")])
