"""What the review offers for a send, when the draft, the renderer, the lane or the gate is not as usual."""

import base64

import pytest

from sendless.host.common.wire import LaneError
from sendless.host.renderer.client import Renderer
from sendless.host.review import screen, sending
from sendless.host.review.pending import PendingRequest
from tests.host.renderer.test_mime import nested


@pytest.fixture
def offered(monkeypatch):
    """Takes the answers to give, and returns a list that gains the choices of each question."""

    def answer_with(*answers):
        questions, left = [], iter(answers)
        monkeypatch.setattr(screen, "choose", lambda *choices: questions.append(choices) or next(left))
        monkeypatch.setattr(screen, "prompt", lambda _: "")
        return questions

    return answer_with


def after_the_offer(monkeypatch, change):
    call = PendingRequest.call_send_lane

    def changed(item, operation, **arguments):
        answer = call(item, operation, **arguments)
        return change(answer) if operation == "fetch_draft" else answer

    monkeypatch.setattr(PendingRequest, "call_send_lane", changed)


def test_the_outline_and_each_html_body_are_separate_calls(office, offered, monkeypatch):
    item, calls, call = office.asked_to_send(body="<p>Hi", body_format="html"), [], Renderer.call

    def record(self, returns, operation, *data, **arguments):
        calls.append(operation)
        return call(self, returns, operation, *data, **arguments)

    monkeypatch.setattr(Renderer, "call", record)
    questions = offered("")
    sending.review(item)
    assert (calls, questions) == (["examine", "outline", "inspect_html"], [("send", "deny", "source")])


def test_a_draft_over_a_limit_cannot_be_sent_and_can_be_read_and_denied(office, offered, capsys):
    item = office.asked_to_send()
    office.google.edit_draft(office.box.account, office.receipt["draft_id"], nested(17))
    questions = offered("source", "deny")
    sending.review(item)
    shown = capsys.readouterr().out
    assert ("nested more than 16 deep" in shown, "multipart/mixed" in shown) == (True, True)
    assert (set(questions), office.waiting()) == ({("deny", "source")}, [])


@pytest.mark.parametrize("when", ["before the offer", "after the offer", "before the HTML"])
def test_with_the_renderer_down_there_is_the_source_and_no_send(office, offered, capsys, monkeypatch, when):
    item, show_draft = office.asked_to_send(body="<p>Hi", body_format="html"), sending.message_view.show_draft
    if when == "before the offer":
        office.stop_renderer()
    elif when == "after the offer":
        after_the_offer(monkeypatch, lambda offer: office.stop_renderer() or offer)
    else:
        monkeypatch.setattr(
            sending.message_view, "show_draft", lambda *args: office.stop_renderer() or show_draft(*args)
        )
    questions = offered("source", "")
    with pytest.raises(LaneError, match="stays open"):
        sending.review(item)
    shown = capsys.readouterr().out
    assert ("The renderer did not answer" in shown, "Subject: Quote" in shown) == (True, True)
    assert (set(questions), len(office.waiting())) == ({("deny", "source")}, 1)


def test_bytes_that_are_not_the_packets_are_not_shown(office, offered, monkeypatch):
    item, questions = office.asked_to_send(), offered("send")
    other = base64.b64encode(b"To: buyer@example.org\r\n\r\nHarmless.").decode()
    after_the_offer(monkeypatch, lambda offer: offer | {"raw": other})
    with pytest.raises(LaneError, match="not for the draft"):
        sending.review(item)
    assert (questions, office.sent()) == ([], [])


def test_an_outline_that_hides_a_recipient_sends_nothing(office, offered, monkeypatch):
    item, outline = office.asked_to_send(bcc=["spy@evil.example"]), sending.message_view.outline

    def forged(*args):
        found = outline(*args)
        return found._replace(people=[person for person in found.people if person.header != "bcc"])

    monkeypatch.setattr(sending.message_view, "outline", forged)
    offered("send")
    sending.review(item)
    assert office.sent() == []


def test_a_held_send_is_shown_from_the_lanes_record_and_not_the_gates(office, offered, capsys):
    office.google.fault("POST", "*/drafts/send", "cut_before")
    office.approve(office.asked_to_send())
    [held] = office.waiting()
    held["outcome"]["packet"]["recipients"] = ["forged@example.org"]
    offered("")
    sending.review_held(held)
    shown = capsys.readouterr().out
    assert ("buyer@example.org" in shown, "forged" in shown) == (True, False)


@pytest.mark.parametrize("field", ["id", "mailbox"])
def test_a_gate_cannot_put_its_own_words_above_a_draft(office, field):
    item = office.asked_to_send()
    with pytest.raises(LaneError, match="not a name"):
        PendingRequest(item.socket, item.fields | {field: "a To | boss@example.com"})
