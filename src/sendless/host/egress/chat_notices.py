"""`sendless-chat-notices`: write each notice to the owner's Telegram chat. systemd starts it on demand.

It runs as the egress service's user, in a unit that a pause leaves alone, because a self-check's notice is
sent when the agent has been paused. Its callers choose among fixed sentences, never the words or the chat.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import httpx2

from sendless.host.common import notices
from sendless.host.common.remote_call import from_json
from sendless.host.common.serving import log
from sendless.host.common.wire import Code, LaneError
from sendless.host.egress import telegram
from sendless.host.egress.config import ChatNoticesConfig, load_keys
from sendless.host.egress.messages import Incoming
from sendless.host.egress.upstream import Upstream

IDLE_SECONDS = 5
TIMEOUT = httpx2.Timeout(10)

_REVIEW = "Whoever approves its requests can see it with the command: sendless review"
_OPERATOR = "Please tell the person who runs it for you."
# By event: what has happened, what to do on the page, and what to do where there is no page.
SENTENCES = {
    "approval": ("{agent} asks for your approval to {act} {mailbox}.", "Decide here:", _REVIEW),
    "escalation": ("{agent} wants you to look at a message in {mailbox}.", "See it here:", _REVIEW),
    "held_send": (
        "Gmail did not confirm that a mail you approved has left {mailbox}. {agent} will not send it again.",
        "Check it here:",
        _REVIEW,
    ),
    "altered_send": (
        "A mail that {agent} drafted has left {mailbox}, but it was changed after you approved it.",
        "See more here:",
        "Look at it in Gmail's Sent folder.",
    ),
    "held_attempt": (
        "Gmail did not confirm a change that {agent} made in {mailbox}, so it is on hold.",
        "See more here:",
        _OPERATOR,
    ),
    "egress_refusal": (
        "{agent} tried to reach something that it may not, and was stopped. A mail may have misled it.",
        "See what it was doing:",
        _OPERATOR,
    ),
    "self_check": (
        "{agent} has been paused, because a safety check of its computer found a problem.",
        f"{_OPERATOR} See more here:",
        _OPERATOR,
    ),
}


def main(argv: Sequence[str]) -> int:
    [path] = argv
    logging.disable()  # The libraries' own messages quote URLs, and these hold the token.
    config = from_json(ChatNoticesConfig, json.loads(Path(path).read_bytes()))
    token = config.route.key_among(load_keys())
    notices.serve(config.gate, partial(send, config, token, Upstream(TIMEOUT)), IDLE_SECONDS)
    return 0


def text_of(config: ChatNoticesConfig, notice: notices.Notice) -> str:
    news, on_the_page, without_one = SENTENCES[notice.event]
    news = news.format(
        agent=f'Your agent "{config.agent}"' if news.startswith("{agent}") else f'"{config.agent}"',
        act="send a mail from" if notice.tool == "send" else "go ahead with something in",
        mailbox=config.accounts.get(notice.mailbox, "its mailbox"),
    )
    step = f"{on_the_page} {notice.url(config.page_url, config.agent)}" if config.page_url else without_one
    return f"{news}\n\n{step}"


def send(
    config: ChatNoticesConfig, token: str, upstream: Upstream, event: str, fields: Mapping[str, object]
) -> None:
    """It passes the rules that the agent's own messages do, which also turn the link's preview off."""
    body = json.dumps({"chat_id": config.chat, "text": text_of(config, notices.parse(event, fields))})
    message = Incoming("POST", "/bot/sendMessage", "", {"content-type": "application/json"}, body.encode())
    [request] = telegram.outgoing(config.route, token, message)
    try:
        with upstream.send(request, token) as answer:
            cause = None if answer.status == 200 else f"HTTP {answer.status}"
    except httpx2.HTTPError as error:
        cause = type(error).__name__  # Its text may quote the URL.
    if cause:
        log(f"Telegram did not take a notice: {cause}")
        raise LaneError(Code.FAILED, f"Telegram did not take the notice: {cause}.")
