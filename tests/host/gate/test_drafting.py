"""New drafts, updates, forwards and their receipts."""

import json
import os

import pytest

from sendless.host.common.wire import MAX_ATTACHED
from sendless.host.gate.tools.drafting import PAGE_SIZE
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE, World, drafts_in, files_of, letter, people_in, text_of
from tests.host.lane.running import ACCOUNT

BY_A_PERSON = b"To: buyer@example.org\r\nSubject: Quote\r\n\r\nMy own words."


def test_a_receipt_says_what_was_written_by_whom_and_with_what(world):
    receipt = world.call("create_draft", idempotency_key="quote-1", **NOTE)

    [stored] = world.google.mail(ACCOUNT)["drafts"]
    message = world.box.message(stored["messageId"])
    expected = {
        "draft_id": stored["id"],
        "message_id": message.id,
        "thread_id": message.thread_id,
        "proved": True,
        "duplicates": [],
        "idempotency_key": "quote-1",
        "account": ACCOUNT,
        "client": "sendless",
        "gog_version": "0.37.0",
    }
    assert receipt.items() >= expected.items()
    assert (len(receipt["digest"]), receipt["time"][-1]) == (64, "Z")


def test_a_recipient_is_a_first_contact_unless_it_is_in_sent_mail(world):
    world.deliver(letter(From=ACCOUNT, To="Known <KNOWN@example.org>"), ["SENT"])
    world.deliver(letter(From=ACCOUNT, To='"new@example.org" <renew@example.org>'), ["SENT"])
    world.deliver(letter(From=ACCOUNT, To="forged@example.org"))

    people = {"to": ["known@example.org", "new@example.org"], "bcc": ["forged@example.org"]}
    receipt = world.write("create_draft", **{**NOTE, **people})

    assert [tuple(each.values()) for each in receipt["recipients"]] == [
        ("new@example.org", "to", True),
        ("forged@example.org", "bcc", True),
        ("known@example.org", "to", False),
    ]


def test_a_first_contact_is_unknown_when_sent_cannot_be_searched(world):
    world.google.fault("GET", "*/messages", "cut_before", times=9)

    assert world.write("create_draft", **NOTE)["recipients"][0]["first_contact"] is None


def test_an_update_keeps_what_it_does_not_mention_and_an_empty_list_clears(world):
    (world.outbox / "offer.pdf").write_bytes(b"pdf")
    copies = {"cc": ["cc@example.org"], "bcc": ["Doe, Jo <bcc@example.org>"], "attachments": ["offer.pdf"]}
    made = world.write("create_draft", **NOTE, **copies)
    (world.outbox / "offer.pdf").unlink()

    revised = world.write("update_draft", draft_id=made["draft_id"], subject="New quote")
    draft = world.draft(made)
    assert (draft["subject"], text_of(draft), draft["cc"]) == ("New quote", NOTE["body"], "cc@example.org")
    assert (people_in(draft, "bcc"), files_of(draft)) == (
        [("Doe, Jo", "bcc@example.org")],
        [("offer.pdf", b"pdf")],
    )
    assert revised["digest"] != made["digest"]

    world.write("update_draft", draft_id=made["draft_id"], cc=[], attachments=[])
    draft = world.draft(made)
    assert (draft["cc"], files_of(draft), draft["to"]) == (None, [], "buyer@example.org")


@pytest.mark.parametrize("version", ["0.44.0", "0.50.1"])
def test_a_newer_gog_updates_a_draft_and_never_keeps_a_cleared_recipient_in_silence(version):
    with World(version=version) as world:
        made = world.write("create_draft", **NOTE, cc=["cc@example.org"])
        world.write("update_draft", draft_id=made["draft_id"], subject="New quote")
        if version == "0.50.1":  # whose stand-in accepts no blank value at all
            with pytest.raises(Refused, match="unable to empty a draft's Cc"):
                world.write("update_draft", draft_id=made["draft_id"], cc=[])
        else:
            world.write("update_draft", draft_id=made["draft_id"], cc=[])
        draft = world.draft(made)
        assert (draft["subject"], bool(draft["cc"])) == ("New quote", version == "0.50.1")


def test_a_change_adds_review_events_and_alters_none(world):
    made = world.call("create_draft", idempotency_key="first", **NOTE)
    before = world.sql("SELECT * FROM events")

    world.write("update_draft", draft_id=made["draft_id"], body="Revised.")

    after = world.sql("SELECT * FROM events")
    assert after[: len(before)] == before
    assert len(after) > len(before)
    assert world.call("create_draft", idempotency_key="first", **NOTE) == made


def test_a_persons_draft_is_neither_listed_nor_changed(world):
    draft_id = world.box.create_draft(BY_A_PERSON)

    with pytest.raises(Refused, match="not a draft that you made"):
        world.write("update_draft", draft_id=draft_id, body="Mine now.")

    assert world.call("list_drafts")["drafts"] == []
    assert world.writes() == []


def test_a_draft_that_a_person_has_edited_is_left_alone(world):
    made = world.write("create_draft", **NOTE)
    world.google.edit_draft(ACCOUNT, made["draft_id"], BY_A_PERSON)

    with pytest.raises(Refused, match="Someone has edited this draft"):
        world.write("update_draft", draft_id=made["draft_id"], body="Revised.")

    [listed] = world.call("list_drafts")["drafts"]
    assert (listed["state"], text_of(world.draft(made))) == ("edited", "My own words.")


def test_an_edit_while_the_update_is_being_prepared_still_stops_it(world):
    made = world.write("create_draft", **NOTE)

    def edit_first(_, run):
        world.google.edit_draft(ACCOUNT, made["draft_id"], BY_A_PERSON)
        return run()

    world.lanes["read"].around = edit_first  # the search for first contacts
    with pytest.raises(Refused, match="Someone has edited this draft"):
        world.write("update_draft", draft_id=made["draft_id"], cc=["new@example.org"])
    assert text_of(world.draft(made)) == "My own words."


def test_updating_a_sent_or_deleted_draft_is_refused(world):
    made = world.write("create_draft", **NOTE)
    world.google.delete_draft(ACCOUNT, made["draft_id"])

    with pytest.raises(Refused, match="That draft is gone"):
        world.write("update_draft", draft_id=made["draft_id"], body="Revised.")
    assert world.call("list_drafts")["drafts"] == []


@pytest.mark.parametrize(
    ("flag", "part"),
    [("--bcc=x@example.net", "bcc"), ("--subject=Other", "subject"), ("--attach=/dev/null", "attachments")],
)
def test_a_draft_that_reads_back_differently_is_an_error_that_names_it(world, flag, part):
    world.lanes["draft"].extra = {"create": [flag]}

    for _ in range(2):
        with pytest.raises(Refused, match=f"not as asked: it differs in {part}") as refusal:
            world.call("create_draft", idempotency_key="k", **NOTE)

    [draft_id] = drafts_in(world.google)
    assert draft_id in str(refusal.value)
    assert world.call("list_drafts")["drafts"][0]["state"] == "unproven"


def test_drafts_are_listed_newest_first_in_pages(world):
    made = [world.write("create_draft", **NOTE)["draft_id"] for _ in range(PAGE_SIZE + 1)]

    first = world.call("list_drafts")
    second = world.call("list_drafts", page=first["next_page"])

    assert [each["draft_id"] for each in first["drafts"] + second["drafts"]] == made[::-1]
    assert second["next_page"] is None


def test_a_forward_has_the_note_above_the_original_and_an_update_replaces_only_the_note(world):
    (world.outbox / "mine.txt").write_bytes(b"mine")
    source = world.deliver(letter("Pay https://example.org/?a=1&b=2", files=[("../a\u202efdp.exe", b"MZ")]))
    forward = {"mode": "forward", "message_id": source, "to": ["desk@example.org"]}
    made = world.write("create_draft", **forward, body="First note.", attachments=["mine.txt"])

    world.write("update_draft", draft_id=made["draft_id"], body="Second note.", attachments=[])

    draft = world.draft(made)
    assert text_of(draft).startswith("Second note.\n\n---------- Forwarded message ----------\nFrom: Buyer")
    assert text_of(draft).endswith("\n\nPay https://example.org/?a=1&b=2")
    assert (draft["subject"], files_of(draft)) == ("Fwd: Quote", [("a_fdp.exe", b"MZ")])


def test_a_senders_headers_stay_text_in_an_html_forward(world):
    source = world.deliver(letter(html="<p>Hello</p>", Subject="<img src=x> & co"))

    made = world.write("create_draft", mode="forward", message_id=source, to=["a@example.org"], body="1 < 2")

    html = text_of(world.draft(made), "html")
    assert all(text in html for text in ("1 &lt; 2", "Subject: &lt;img src=x&gt; &amp; co", "<p>Hello</p>"))


def test_neither_a_receipt_nor_the_ledger_holds_a_body(world):
    source = world.deliver(letter("The canary sings.", files=[("canary.txt", b"x")]))

    receipt = world.write("create_draft", mode="forward", message_id=source, **{**NOTE, "body": "A canary."})

    assert "canary" not in json.dumps([receipt, world.call("list_drafts")])
    assert b"canary" not in world.ledger.path.read_bytes()
    assert "canary" in text_of(world.draft(receipt))


@pytest.mark.parametrize("name", ["../state/ledger.sqlite", "link", "hard", "pipe", "/etc/passwd", "missing"])
def test_only_a_plain_file_in_the_outbox_is_attached(world, name):
    world.call("list_drafts")
    (world.outbox / "link").symlink_to(world.ledger.path)
    (world.outbox / "hard").hardlink_to(world.ledger.path)
    os.mkfifo(world.outbox / "pipe")

    with pytest.raises(Refused, match=str(world.outbox)):
        world.write("create_draft", **NOTE, attachments=[name])
    assert world.writes() == []


def test_more_than_20_mb_in_all_is_refused_up_front(world):
    for name in "ab":
        with (world.outbox / name).open("wb") as file:
            file.truncate(10_000_001)

    with pytest.raises(Refused, match="a draft can have 20 MB"):
        world.write("create_draft", **NOTE, attachments=["a", "b"])
    assert world.google.requests() == []


def test_text_counts_towards_the_limit_as_it_is_encoded(world):
    with (world.outbox / "a").open("wb") as file:
        file.truncate(MAX_ATTACHED - 500_000)

    with pytest.raises(Refused, match="takes 20 MB of text and files"):
        world.write("create_draft", **NOTE | {"body": "語" * 100_000}, attachments=["a"])
    assert world.writes() == []


def test_an_update_is_measured_with_its_new_text_and_not_its_old(world):
    with (world.outbox / "a").open("wb") as file:
        file.truncate(MAX_ATTACHED - 500_000)
    made = world.write("create_draft", **NOTE | {"body": "語" * 100_000})

    with pytest.raises(Refused, match="takes 20 MB of text and files"):
        world.write("update_draft", draft_id=made["draft_id"], attachments=["a"])
    assert world.write("update_draft", draft_id=made["draft_id"], body="Short.", attachments=["a"])["proved"]


def test_with_several_mailboxes_one_has_to_be_named():
    with World(mailboxes={"team": ACCOUNT, "desk": "desk@example.com"}) as world:
        with pytest.raises(Refused, match="name one of yours: team, desk"):
            world.write("create_draft", **NOTE)
        made = world.write("create_draft", **NOTE, mailbox="Desk@example.com")

        assert [*drafts_in(world.google, "desk@example.com")] == [made["draft_id"]]
        assert world.call("list_drafts", mailbox="team")["drafts"] == []
