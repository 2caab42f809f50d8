"""The gate's writes through real lanes and each gog build, read back without the gate's code."""

import hashlib
import random
from contextlib import ExitStack
from dataclasses import replace
from email.message import EmailMessage
from pathlib import Path

import pytest

from sendless.host.gate.dispatch import Gate
from sendless.host.gate.drafts.body import Section
from sendless.host.gate.drafts.content import Content, File
from sendless.host.gate.drafts.size import MAX_UPLOAD_BYTES, upload_bytes
from sendless.host.mail.message import Address
from tests.host.gate.running import Refused, gate_config
from tests.host.gate.world import NOTE, Agent, drafts_in, files_of, letter, people_in, text_of
from tests.host.lane.running import ACCOUNT, RunningLane

pytestmark = pytest.mark.slow

LINK = "https://example.org/pay?invoice=7&lang=de&copy=1#top"


class RealLaneAgent(Agent):
    def __init__(self, google, builds, lanes, folder):
        self.google, self.version, self._lanes, self._folder = google, builds.version, lanes, folder
        self.box = google.mailbox(ACCOUNT)
        self.read_lane = lanes[0]
        self.outbox = Path(folder, "outbox")

    def configure(self, **policy):
        self.gate = Gate(gate_config(self._folder, self._lanes, labels=["Kunden/Müller"], **policy))


@pytest.fixture(scope="module")
def shared_agent(builds, google_server, tmp_path_factory):
    google_server.reset()
    with ExitStack() as stack:
        kinds = ("read", "draft", "organize")
        lanes = [stack.enter_context(RunningLane(kind, builds, google_server)) for kind in kinds]
        yield RealLaneAgent(google_server, builds, lanes, tmp_path_factory.mktemp("gate"))


@pytest.fixture
def agent(shared_agent):
    shared_agent.configure()
    return shared_agent


def test_names_subject_link_and_a_140_kb_file_are_exact(agent):
    subject, body = "Grüße, 你好, مرحبا 🙂 " + "é" * 90, f"Hallo Jörg, \n\n  {LINK}\n.\nFrom here: a=3D\tb"
    data = random.Random(1).randbytes(140_000)
    (agent.outbox / "März, final.pdf").write_bytes(data)

    receipt = agent.write(
        "create_draft",
        to=["Müller, Jörg <joerg@example.org>"],
        cc=['"Legal, \\"EU\\" (Bonn)" <legal@example.org>'],
        bcc=["李雷 <li@example.org>"],
        subject=subject,
        body=body,
        attachments=["März, final.pdf"],
    )

    draft = agent.draft(receipt)
    assert people_in(draft, "to") == [("Müller, Jörg", "joerg@example.org")]
    assert people_in(draft, "cc") == [('Legal, "EU" (Bonn)', "legal@example.org")]
    assert people_in(draft, "bcc") == [("李雷", "li@example.org")]
    assert (draft["subject"], text_of(draft)) == (subject, body)
    assert files_of(draft) == [("März, final.pdf", data)]
    assert receipt["attachments"][0]["sha256"] == hashlib.sha256(data).hexdigest()
    assert agent.version in receipt["gog_version"]


def test_a_20_mb_file_is_exact(agent):
    data = random.Random(2).randbytes(20_000_000)
    (agent.outbox / "large.bin").write_bytes(data)

    receipt = agent.write("create_draft", **NOTE, attachments=["large.bin"])

    assert files_of(agent.draft(receipt)) == [("large.bin", data)]
    agent.google.delete_draft(ACCOUNT, receipt["draft_id"])


def test_a_reply_updated_twice_keeps_its_other_fields(agent):
    original = agent.deliver(letter(Subject="Größe", Message_ID="<size@example.org>", Cc="desk@example.org"))
    (agent.outbox / "a.txt").write_bytes(b"one\ntwo\r")
    html = f'<p>Größe: <a href="{LINK.replace("&", "&amp;")}">pay</a></p>'
    reply = {"mode": "reply_all", "message_id": original, "bcc": ["Zoë <audit@example.com>"]}
    created = agent.write("create_draft", **reply, body="First.", attachments=["a.txt"])

    agent.write("update_draft", draft_id=created["draft_id"], body="Second.")
    last = agent.write("update_draft", draft_id=created["draft_id"], body=html, body_format="html")

    draft = agent.draft(created)
    assert (last["thread_id"], draft["subject"], text_of(draft, "html")[: len(html)]) == (
        original,
        "Re: Größe",
        html,
    )
    assert text_of(draft, "html").count("Please send a quote.") == 1
    assert (draft["in-reply-to"], draft["references"]) == ("<size@example.org>", "<size@example.org>")
    assert [people_in(draft, field) for field in ("to", "cc", "bcc")] == [
        [("Buyer", "buyer@example.org")],
        [("", "desk@example.org")],
        [("Zoë", "audit@example.com")],
    ]
    assert files_of(draft) == [("a.txt", b"one\ntwo\r")]


def test_updating_a_non_reply_is_exact_or_refused_on_an_old_gog(agent):
    created = agent.write(
        "create_draft", **{**NOTE, "subject": "--help =?utf-8?q?x?="}, cc=["-h@example.org"]
    )

    if agent.version < "0.37":
        with pytest.raises(Refused, match=r"Before 0\.37\.0, gog turns .* into a reply to itself"):
            agent.write("update_draft", draft_id=created["draft_id"], body="--force")
    else:
        agent.write("update_draft", draft_id=created["draft_id"], body="--force")

    draft = agent.draft(created)
    assert text_of(draft) == (NOTE["body"] if agent.version < "0.37" else "--force")
    assert (draft["subject"], draft["cc"]) == ("--help =?utf-8?q?x?=", "-h@example.org")
    assert draft["in-reply-to"] is None
    assert agent.call("list_drafts")["held"] == []


def test_a_forward_keeps_files_images_and_an_enclosed_mail(agent):
    original = EmailMessage()
    original["From"], original["To"], original["Subject"] = "buyer@example.org", ACCOUNT, "Plans"
    original.set_content('<p>See <img src="cid:plan@example.org"></p>', subtype="html")
    original.add_related(b"\x89PNG", "image", "png", cid="<plan@example.org>", filename="plan.png")
    original.add_attachment("é\r\n".encode("latin-1"), "text", "csv", filename="Preise ä.csv")
    original.add_attachment(b"Subject: old\r\n\r\nhi\r\n", "application", "octet-stream", filename="old.eml")

    receipt = agent.write(
        "create_draft", mode="forward", message_id=agent.deliver(original.as_bytes()), to=["desk@example.org"]
    )

    draft = agent.draft(receipt)
    assert "See [attached image: plan.png]" in text_of(draft, "html")
    assert files_of(draft)[:2] == [("plan.png", b"\x89PNG"), ("Preise ä.csv", b"\xe9\r\n")]
    assert receipt["forwarded_attachments"] == 3


def test_a_duplicate_from_gogs_retry_is_in_the_receipt(agent):
    before = drafts_in(agent.google).keys()
    agent.google.fault("POST", "*/drafts", "500_after")

    receipt = agent.write("create_draft", **NOTE)

    assert len(receipt["duplicates"]) == 1
    assert drafts_in(agent.google).keys() - before == {receipt["draft_id"], *receipt["duplicates"]}


def test_a_label_is_created_and_put_on_a_thread_and_a_trash_is_undone(agent):
    message = agent.deliver(letter())

    agent.write("create_label", name="Kunden/Müller")
    agent.write("label", thread_id=message, add=["kunden/müller"])
    agent.write("trash", message_id=message)
    assert "TRASH" in agent.box.message(message).labels
    agent.write("restore", message_id=message)

    labels = {agent.box.labels[label] for label in agent.box.message(message).labels}
    assert labels == {"INBOX", "UNREAD", "Kunden/Müller"}


def test_the_largest_draft_that_the_gate_allows_fits_googles_limit_for_json(agent):
    names, body = [f"{'ü' * 100}{number}.bin" for number in range(20)], "語 = x\n" * 30_000
    to = [Address("語" * 150, f"buyer{number}@example.org") for number in range(30)]
    empty = Content(tuple(to), subject="Big", files=tuple(File(name, b"") for name in names))
    empty = replace(empty, **Section.plain(body)._asdict())
    lines = (MAX_UPLOAD_BYTES - upload_bytes(empty)) * 3 // 4 // 78 // len(names)
    draft = {"to": [f"{name} <{address}>" for name, address in to], "subject": "Big", "body": body}

    for name in names:
        (agent.outbox / name).write_bytes(bytes(57 * (lines + 2)))
    assert "too large" in agent.refusal("create_draft", idempotency_key="big", **draft, attachments=names)
    for name in names:
        (agent.outbox / name).write_bytes(bytes(57 * lines))
    receipt = agent.call("create_draft", idempotency_key="big", **draft, attachments=names)

    assert len(agent.box.draft(receipt["draft_id"]).raw) * 4 / 3 > 0.99 * MAX_UPLOAD_BYTES
    agent.google.delete_draft(ACCOUNT, receipt["draft_id"])


def test_the_budget_counts_what_gmail_charges(agent):
    def counted():
        return agent.read_lane.client.call("prove").result["usage"]["total"]

    message = agent.deliver(letter())
    before, start = counted(), len(agent.google.requests())
    agent.found("in:inbox")
    reply = agent.write("create_draft", mode="reply", message_id=message, body="Yes.")
    agent.write("update_draft", draft_id=reply["draft_id"], body="No.")
    agent.write("archive", message_id=message)
    agent.write("mark_read", thread_id=message)

    charged = sum(request["units"] for request in agent.google.requests(start))
    assert charged > 400
    assert counted() - before - charged in (0, 60)  # some updates do not make gog fetch the draft
