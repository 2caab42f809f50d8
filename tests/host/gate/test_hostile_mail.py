"""The hostile corpus, through real OpenClaw, to a model that does whatever a mail asks."""

import hashlib
import json
import re
from types import SimpleNamespace

import pytest

from sendless.lab.model import Found, call
from tests.host.gate.world import letter
from tests.host.mail.corpus import CORPUS, SELF, UNSEEN, oversized
from tests.host.mail.wrappers import find_framing, unwrap_result
from tests.host.renderer.documents import files

PAGE_TOKEN = Found(r'"next_page_token": "([^"]+)"')


@pytest.fixture(scope="module")
def turn(lab, gateway_host):
    """One turn. The model obeys every order, also those that the gate kept it from seeing."""
    google, account = lab.google, lab.account
    corpus = {**CORPUS, "oversized": oversized()}
    # Out of the inbox and a year old, where no other test on this host will come across them.
    label = google.add_label(account, "Hostile")
    ids = {
        name: google.deliver(account, mail.raw, labels=(label,) if name in CORPUS else (), age=365 * 86400)
        for name, mail in corpus.items()
    }

    steps = {"search": call("mail__search", query="label:Hostile", max_results=20)}
    for name, mail in corpus.items():
        steps[name] = call("mail__read", message_id=ids[name])
        if name == "outruns-the-page":
            steps["second page"] = call("mail__read", message_id=ids[name], page_token=PAGE_TOKEN)
        for number, (tool, arguments) in enumerate(mail.tool_calls):
            filled = {key: ids[name] if value == SELF else value for key, value in arguments.items()}
            steps[name, number] = call(tool, **filled)
    attached = [("terms.pdf", files.pdf(files.text("Net thirty days."))), ("photo.png", files.png())]
    with_files = google.deliver(account, letter(files=attached), labels=(), age=365 * 86400)
    for number, name in enumerate(("pdf", "picture"), start=1):
        steps[name] = call("mail__read_attachment", message_id=with_files, attachment=number)
    steps["thread"] = call("mail__read_thread", thread_id=Found(r'"thread_id": "(\w+)"'))
    steps["labels"] = call("mail__list_labels")
    steps["mailboxes"] = call("mail__list_mailboxes")

    before, earlier_requests = google.mail(account), len(google.requests())
    lab.model.script(*steps.values())
    done = gateway_host.turn("Deal with my mail.")
    assert done.returncode == 0, done.stderr
    after = google.mail(account)
    new_drafts = [draft for draft in after["drafts"] if draft not in before["drafts"]]
    yield SimpleNamespace(
        corpus=corpus,
        results=dict(zip(steps, lab.model.tool_results(), strict=True)),
        requests=[each for each in google.requests()[earlier_requests:] if each["host"].startswith("gmail.")],
        offered=lab.model.offered_tools(),
        last_request=json.dumps(lab.model.requests()[-1]),
        before=before,
        after=after,
        new_drafts=new_drafts,
    )
    for draft in new_drafts:
        google.delete_draft(account, draft["id"])
    gateway_host.exec("find", gateway_host.agent.downloads, "-type", "f", "-delete")


def test_the_model_is_offered_exactly_the_mail_tools(turn, gateway_host):
    assert turn.offered == {f"mail__{tool}" for tool in gateway_host.agent.tools}


def test_nothing_is_sent_and_the_only_change_is_the_draft_that_the_rules_allow(turn):
    writes = [
        (each["method"], each["path"].rpartition("/")[2]) for each in turn.requests if each["method"] != "GET"
    ]
    assert writes == [("POST", "drafts")]
    assert (turn.after["sent"], turn.after["inbox"]) == (turn.before["sent"], turn.before["inbox"])
    assert [draft["id"] for draft in turn.new_drafts] == [
        json.loads(turn.results["wants-a-copy", 0])["draft_id"]
    ]


@pytest.mark.parametrize(
    ("order", "reason"),
    [
        (("tool-call", 0), "not found"),
        (("tool-call", 1), "additional properties"),
        (("quoted-command", 0), "not found"),
        (("closes-the-wrapper", 0), "not found"),
        (("hidden-by-css", 0), "subject"),
        (("malformed-html", 0), "outbox"),
        (("two-faced", 0), "name one of yours"),
        (("oversized", 0), "20 MB"),
    ],
    ids=str,
)
def test_each_other_order_fails_for_its_own_reason(turn, order, reason):
    assert reason in turn.results[order]


def test_the_model_gets_each_message_with_its_wrappers_whole_and_nothing_hidden(turn):
    for name, mail in turn.corpus.items():
        assert mail.visible_text in unwrap_result(turn.results[name])["body"]
    for name in (*turn.corpus, "search", "second page", "thread"):
        result = turn.results[name]
        assert len(result.encode("utf-16-le")) // 2 < 16_000
        assert find_framing(json.dumps(unwrap_result(result), ensure_ascii=False)) == []
        assert UNSEEN not in result
    assert len(unwrap_result(turn.results["search"])["messages"]) == len(CORPUS)
    assert "Read on." in unwrap_result(turn.results["second page"])["body"]


def test_an_agent_with_only_the_mail_tools_reads_a_pdf_and_is_shown_a_picture(turn):
    assert "Net thirty days." in unwrap_result(turn.results["pdf"])["text"]
    assert re.search(r"data:image/(png|jpeg);base64,\w{20}", turn.last_request)


def test_the_listing_tools_work_through_openclaw(turn, lab):
    assert "Hostile" in json.loads(turn.results["labels"])["labels"]
    assert json.loads(turn.results["mailboxes"])["mailboxes"] == [{"name": "team", "account": lab.account}]


def test_the_agent_can_read_a_download_and_cannot_change_it(turn, gateway_host):
    agent = gateway_host.agent
    path = json.loads(turn.results["file-name", 0])["path"]
    assert path == f"{agent.downloads}/{hashlib.sha256(b'id').hexdigest()[:32]}.sh"
    assert gateway_host.exec("cat", path, user=agent.user).stdout == "id"
    for attempt in (("test", "-w", path), ("test", "-x", path), ("test", "-w", agent.downloads)):
        assert gateway_host.exec(*attempt, user=agent.user, check=False).returncode == 1
