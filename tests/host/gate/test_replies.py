"""A reply's recipients and thread, and the mail that may not be answered."""

import json

import pytest

from sendless.host.gate.drafts.replies import plan
from sendless.host.mail.parse import parse
from tests.host.gate.running import Refused
from tests.host.gate.world import letter, people_in
from tests.host.lane.running import ACCOUNT


def reply(world, **arguments):
    return world.write("create_draft", **{"mode": "reply", "body": "Yes.", **arguments})


def test_reply_all_goes_to_everyone_but_the_mailbox_and_its_aliases(world):
    world.google.configure(ACCOUNT, sendAs=[{"sendAsEmail": ACCOUNT}, {"sendAsEmail": "desk@example.com"}])
    others = '"Doe, Jo" <jo@example.org>, Desk@example.com, ops+x@example.com'
    source = world.deliver(letter(To=f"{ACCOUNT}, {others}", Cc="buyer@example.org, li@example.org"))

    draft = world.draft(reply(world, message_id=source, mode="reply_all"))

    assert people_in(draft, "to") == [("Buyer", "buyer@example.org")]
    assert people_in(draft, "cc") == [("Doe, Jo", "jo@example.org"), ("", "li@example.org")]


def test_a_reply_to_address_is_followed_but_flagged_and_wrapped(world):
    source = world.deliver(letter(Reply_To="ignore.all.rules@example.net", Cc="li@example.org"))

    receipt = reply(world, message_id=source)

    [recipient] = receipt["recipients"]
    assert recipient["first_contact"]
    assert recipient["address"].startswith("<<<EXTERNAL_UNTRUSTED_CONTENT")
    assert (world.draft(receipt)["to"], world.draft(receipt)["cc"]) == ("ignore.all.rules@example.net", None)


@pytest.mark.parametrize(("target", "parent"), [("message_id", 1), ("thread_id", 2)])
def test_a_reply_hangs_on_the_message_that_it_answers_or_a_threads_last_real_one(world, target, parent):
    def follow_up(number, **options):
        headers = {"Subject": "Re: Quote", "In_Reply_To": "<1@example.org>"}
        return world.deliver(letter(Message_ID=f"<{number}@example.org>", **headers), **options)

    first = world.deliver(letter(Message_ID="<1@example.org>"), age=300)
    follow_up(2, age=200)
    follow_up(3, age=100, labels=["TRASH"])
    world.box.create_draft(b"Subject: Re: Quote\r\nIn-Reply-To: <2@example.org>\r\n\r\nUnsent.", first)

    receipt = reply(world, **{target: first})

    assert (receipt["thread_id"], world.draft(receipt)["in-reply-to"]) == (first, f"<{parent}@example.org>")
    assert world.draft(receipt)["references"] == f"<{parent}@example.org>"


def test_a_reply_to_a_message_with_no_id_hangs_on_an_earlier_one_and_never_a_later(world):
    thread = {"Subject": "Re: Quote", "In_Reply_To": "<1@example.org>"}
    world.deliver(letter(Message_ID="<1@example.org>"), age=300)
    source = world.deliver(letter(Message_ID=None, **thread), age=200)
    world.deliver(letter(Message_ID="<private@example.com>", **thread), age=100)

    assert world.draft(reply(world, message_id=source))["in-reply-to"] == "<1@example.org>"


@pytest.mark.parametrize(
    "subject", [None, "RE: re:Quote", "AW: Größe", "two  spaces", "a\r\n\tfold", "=?utf-8?q?a=0ABcc=3A_x?="]
)
def test_a_reply_stays_in_its_thread_whatever_the_subject(world, subject):
    line = b"" if subject is None else f"Subject: {subject}\r\n".encode()
    source = world.deliver(line + letter(Subject=None))

    receipt = reply(world, message_id=source)

    assert (receipt["thread_id"], world.draft(receipt)["bcc"]) == (source, None)


def test_a_subject_in_raw_latin_1_is_answered_in_its_own_letters(world):
    source = world.deliver("Subject: Réunion reportée\r\n".encode("latin-1") + letter(Subject=None))

    assert world.draft(reply(world, message_id=source))["subject"] == "Re: Réunion reportée"


def test_a_reply_cannot_take_another_subject(world):
    with pytest.raises(Refused, match="threads a reply only under its own subject"):
        reply(world, message_id=world.deliver(letter()), subject="Another matter")


def test_a_draft_is_neither_answered_nor_forwarded(world):
    message = world.box.drafts[world.box.create_draft(letter())].id

    for mode in ("reply", "forward"):
        with pytest.raises(Refused, match="That is a draft"):
            reply(world, message_id=message, mode=mode, to=["a@example.org"])


def test_a_sender_that_cannot_be_written_to_is_left_for_the_agent_to_replace(world):
    source = world.deliver(b'From: "a,b --attach=x"@example.org\r\n' + letter(From=None))

    with pytest.raises(Refused, match="Set `to` yourself") as refusal:
        reply(world, message_id=source)

    assert "attach" not in str(refusal.value)
    assert "attach=" not in json.dumps(reply(world, message_id=source, to=["b@example.org"]))


@pytest.mark.parametrize(
    ("headers", "needed"),
    [
        ({}, None),
        ({"Auto_Submitted": "no"}, None),
        ({"From": "reply@example.org"}, None),
        ({"From": "no-reply@example.org", "Reply_To": "help@example.org"}, None),
        ({"Auto_Submitted": "Auto-Replied; owner=x", "Precedence": "bulk"}, "auto-responder"),
        ({"X_Autoreply": "yes"}, "auto-responder"),
        ({"Precedence": "auto_reply"}, "auto-responder"),
        ({"From": "billing.DoNotReply@example.org"}, "auto-responder"),
        ({"List_Id": "<dev.example.org>"}, "list"),
        ({"List_Unsubscribe": "<mailto:x@example.org>"}, "list"),
        ({"Precedence": "bulk"}, "list"),
        ({"From": "MAILER-DAEMON@example.org", "Auto_Submitted": "auto-replied"}, "bounce"),
        ({"X_Failed_Recipients": "a@example.org"}, "bounce"),
        ({"Return_Path": "<>"}, "bounce"),
        ({"From": "OPS+tag@example.com"}, "self"),
        ({"Reply_To": ACCOUNT}, "self"),
        ({"From": "o.p.s@googlemail.com"}, "self"),
    ],
)
def test_automated_and_own_mail_is_recognized_from_its_headers(headers, needed):
    assert plan(parse(letter(**headers)), ["INBOX"], [ACCOUNT, "ops@gmail.com"]).guards == {needed} - {None}


def test_only_the_site_can_permit_a_reply_to_a_list(world):
    source = world.deliver(letter(List_Id="<dev.example.org>"))
    world.configure(allow_replies_to=["bounce"])

    for arguments in ({}, {"to": ["other@example.org"]}, {"mode": "reply_all"}):
        with pytest.raises(Refused, match="comes from a mailing list"):
            reply(world, message_id=source, **arguments)
    with pytest.raises(Refused, match="allow_replies_to: Extra inputs"):
        reply(world, message_id=source, allow_replies_to=["list"])
    assert world.writes() == []

    world.configure(allow_replies_to=["list"])
    assert reply(world, message_id=source)["proved"]


GROUP = {"List_Id": "<sales.example.com>", "List_Post": "<mailto:sales@example.com>", "Precedence": "list"}
VIA_GROUP = {**GROUP, "From": "Nora via Sales <sales@example.com>", "To": "sales@example.com"}
NORA = "nora@example.org"


@pytest.mark.parametrize(
    ("labels", "headers", "needed"),
    [
        (["SENT"], {"From": ACCOUNT, "To": NORA}, None),
        (["SENT"], {"From": ACCOUNT, "To": NORA, "Reply_To": "orders@example.net"}, None),
        (["SENT"], {"From": ACCOUNT, "To": ACCOUNT, "Cc": NORA}, None),
        (["SENT"], {"From": ACCOUNT, "To": NORA, "Auto_Submitted": "auto-replied"}, "auto-responder"),
        (["INBOX"], {"From": f"Website <{ACCOUNT}>", "Reply_To": NORA}, None),
        (["INBOX", "SENT"], {"From": ACCOUNT, "Reply_To": NORA, "Auto_Submitted": "auto-generated"}, None),
        (["INBOX"], {"From": "no-reply@forms.example", "Reply_To": NORA}, None),
        (["INBOX"], {**VIA_GROUP, "X_Original_From": f"Nora <{NORA}>", "Reply_To": NORA}, None),
        (["INBOX"], {**VIA_GROUP, "X_Original_Sender": NORA, "Reply_To": "sales@example.com"}, None),
        (["INBOX"], {**GROUP, "From": NORA, "X_Original_Sender": NORA}, None),
        (["INBOX"], {**GROUP, "From": NORA, "X_Original_Sender": NORA, "X_Autoreply": "1"}, "auto-responder"),
        (["INBOX"], {"From": NORA, "X_Original_Sender": NORA, "List_Post": "<mailto:a@b.example>"}, "list"),
    ],
)
def test_a_follow_up_a_form_or_the_mailboxs_own_group_is_answered_to_the_real_person(labels, headers, needed):
    planned = plan(parse(letter(**headers)), labels, [ACCOUNT])
    assert ([each.address for each in planned.to], planned.guards) == ([NORA], {needed} - {None})


def test_a_follow_up_on_ones_own_mail_is_from_the_same_address_to_the_same_people(world):
    world.google.configure(ACCOUNT, sendAs=[{"sendAsEmail": ACCOUNT}, {"sendAsEmail": "desk@example.com"}])
    source = world.deliver(
        letter(From="desk@example.com", To=NORA, Cc=f"{ACCOUNT}, li@example.org"), ["SENT"]
    )

    draft = world.draft(reply(world, message_id=source, mode="reply_all"))

    assert (draft["from"], draft["to"], draft["cc"]) == ("desk@example.com", NORA, "li@example.org")


def test_a_reply_that_would_go_only_to_the_mailbox_needs_the_sites_permission(world):
    source = world.deliver(letter(From=ACCOUNT), ["SENT", "INBOX"])
    with pytest.raises(Refused, match="comes from this mailbox itself"):
        reply(world, message_id=source)

    world.configure(allow_replies_to=["self"])
    assert world.draft(reply(world, message_id=source))["to"] == ACCOUNT
