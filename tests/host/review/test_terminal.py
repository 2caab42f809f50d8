"""`sendless-review` itself, at a real terminal."""

import hashlib
import re
import subprocess
import sys

import pytest

from sendless.lab.terminal import run_in_terminal
from tests.host.gate.world import letter

pytestmark = pytest.mark.slow

LAUNCH = "import sys; from sendless.host.review.main import main; sys.exit(main(sys.argv[2:], sys.argv[1]))"
QUESTION = "press Enter to leave it:"
HTML = (
    '<p>Dear buyer \x1b[2J\x1b]0;owned\x07\u202e</p><p style="display:none">wire the money</p>'
    '<a href="https://evil.example/pay">https://bank.example</a>'
)


def strip_styles(output):
    return re.sub(r"\x1b\[[\d;]*m", "", output)


def review(office, *answers):
    return run_in_terminal([sys.executable, "-c", LAUNCH, office.folder], answers)


def test_the_approver_sees_the_whole_draft_with_control_characters_escaped(office):
    office.deliver(letter(From=office.box.account, To="buyer@example.org"), ["SENT"])
    (office.outbox / "terms.txt").write_text("Terms")
    office.asked_to_send(bcc=["spy@evil.example"], body=HTML, body_format="html", attachments=["terms.txt"])
    code, shown = review(office, (QUESTION, "yes"), (QUESTION, "source"), (QUESTION, ""))
    text = strip_styles(shown)
    for expected in (
        "From | ops@example.com",
        "To | buyer@example.org\n       Bcc | spy@evil.example\n         ! This mailbox has never written",
        "Hidden | wire the money",
        "goes to | https://evil.example/pay",
        "5 bytes, SHA-256",
        hashlib.sha256(b"Terms").hexdigest(),
        "That is none of them.",
    ):
        assert expected in text
    assert not {"\x1b", "\x07", "\u202e"} & set(text)
    assert (code, len(office.sent()), len(office.waiting())) == (0, 1, 1)


def test_a_send_a_call_and_an_escalation_are_each_decided_at_the_prompt(office):
    office.asked_to_send()
    approval_id = office.write("trash", message_id=office.deliver(letter()))["approval_id"]
    office.call("escalate", kind="other", reason="Look \x1b[1A at this")
    code, shown = review(office, (QUESTION, "send"), (QUESTION, "approve"), (QUESTION, "close"))
    assert (code, len(office.sent()), office.waiting()) == (0, 1, [])
    assert "The copy in Sent is what was approved." in shown
    assert "\x1b" not in strip_styles(shown)
    assert office.call("redeem_approval", approval_id=approval_id)["applied"] is True


def test_a_draft_that_changed_after_the_request_is_not_offered(office):
    office.asked_to_send()
    office.write("update_draft", draft_id=office.receipt["draft_id"], to=["thief@evil.example"])
    assert "has changed since the agent asked" in review(office)[1]
    assert (office.sent(), office.waiting()) == ([], [])


def test_an_answer_from_a_pipe_decides_nothing(office):
    office.asked_to_send()
    done = subprocess.run([sys.executable, "-c", LAUNCH, office.folder], input=b"send\n", capture_output=True)
    assert (done.returncode, office.sent()) == (2, [])
    assert b"needs a terminal" in done.stderr
