"""What the site's command and the owner's chat are told."""

import json
import sys
from dataclasses import replace

import pytest
from werkzeug import Response

from sendless.host.common.key_endpoints import Endpoint
from sendless.host.common.wire import LaneError
from sendless.host.egress import chat_notices
from sendless.host.egress.config import Route
from sendless.host.egress.upstream import Upstream
from sendless.host.notifier import main as notifier
from tests.host.egress.running import KEYS, OWNER

PAGE, TOKEN = "https://mail1.example.com", KEYS["BOT_TOKEN"]
FIELDS = {"id": "a1b2", "mailbox": "team", "tool": "send"}
LINKS = {
    **dict.fromkeys(("approval", "escalation", "held_send", "altered_send"), "requests/a1b2"),
    "egress_refusal": "activity?only=refused",
    "held_attempt": "health",
    "self_check": "health",
}


@pytest.fixture
def to_chat(egress):
    def send(event, fields=FIELDS, port=egress.upstream_port, **changes):
        route = Route(Endpoint("BOT_TOKEN", "telegram", f"http://127.0.0.1:{port}"), [str(OWNER)])
        accounts = {"team": "ops@example.com"}
        config = chat_notices.ChatNoticesConfig("assistant", "gate", route, str(OWNER), accounts, PAGE)
        chat_notices.send(replace(config, **changes), TOKEN, Upstream(), event, fields)
        return egress.received[-1]

    return send


def to_command(folder, event, **settings):
    command = [sys.executable, "-ISc", f"open({str(folder / 'out')!r}, 'w').write(input())"]
    notifier.run({"agent": "assistant", "command": command, **settings}, event, FIELDS)
    return json.loads((folder / "out").read_text())


@pytest.mark.parametrize("event", notifier.TEMPLATES)
def test_each_notice_links_to_the_page_if_there_is_one(tmp_path, to_chat, event):
    url, plain = f"{PAGE}/agents/assistant/{LINKS[event]}", to_command(tmp_path, event)
    assert plain.keys() == {"format", "event", "agent", "id", "mailbox", "tool", "text"}
    assert to_command(tmp_path, event, page_url=PAGE) == plain | {
        "url": url,
        "text": f"{plain['text']} {url}",
    }
    assert to_chat(event).fields["text"].endswith(f" {url}")
    assert "http" not in to_chat(event, page_url=None).fields["text"] + plain["text"]


def test_a_chat_notice_is_plain_text_with_no_preview_and_no_button(to_chat):
    sent = to_chat("approval")
    assert sent.path == f"/bot{TOKEN}/sendMessage"
    assert sent.fields == {
        "chat_id": str(OWNER),
        "text": 'Your agent "assistant" asks for your approval to send a mail from ops@example.com.\n\n'
        f"Decide here: {PAGE}/agents/assistant/requests/a1b2",
        "link_preview_options": {"is_disabled": True},
    }


@pytest.mark.parametrize(
    "fields", [{"id": "../../x"}, {"id": "1 https://a.example"}, {"url": "x"}, {"id": 1}]
)
def test_a_compromised_gate_chooses_neither_the_link_nor_the_words(egress, to_chat, fields):
    with pytest.raises(LaneError, match="not a notice"):
        to_chat("approval", FIELDS | fields)
    assert egress.received == []
    assert (
        "secret" not in to_chat("approval", FIELDS | {"mailbox": "secret", "tool": "secret"}).fields["text"]
    )


def test_a_notice_that_telegram_does_not_take_fails_without_the_token(egress, to_chat, capsys):
    egress.answer = lambda request: Response(request.path, 429)
    for port, cause in ((egress.upstream_port, "HTTP 429"), (egress.closed_port, "ConnectError")):
        with pytest.raises(LaneError, match=cause) as caught:
            to_chat("approval", port=port)
        assert "real-token" not in str(caught.value) + capsys.readouterr().err
