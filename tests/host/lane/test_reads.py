"""The read lane's own requests: what a caller can make it ask, and how it reads Google's answers."""

from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sendless.host.common.lane_config import Credential, LaneConfig
from sendless.host.common.wire import Code, LaneError
from sendless.host.lane import reads
from sendless.host.lane.gmail import Gmail
from sendless.host.lane.https import Reply

CONFIG = LaneConfig("team", "read", "ops@example.com", "team", "lane", "/home", None, None, ())
GRANT = b'{"access_token": "a", "expires_in": 3599, "scope": "b a"}'


@given(
    st.sampled_from(["a&labelIds=SPAM", "x HTTP/1.1", "a#b", "--boundary", "%0d%0a"]) | st.text(min_size=1)
)
def test_a_query_is_refused_or_stays_one_value(text):
    try:
        path = reads.build({"method": "messages.list", "query": text}).path
    except LaneError:
        assert not text.isprintable() or text.isspace()
        return
    assert parse_qs(urlsplit(path).query) == {"q": [text], "maxResults": ["20"], "prettyPrint": ["false"]}
    assert path.split() == [path]


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"method": "drafts.send"},
        {"method": "labels.list", "path": "../../other"},
        {"method": "settings.get", "name": "delegates"},
        {"method": "history.list", "start": "1&a=b"},
        *(
            {"method": "messages.get", "id": each, "format": "raw"}
            for each in ("../drafts", "a?b", "a\r\n", "")
        ),
        {"method": "threads.get", "id": "a", "format": "raw"},
    ],
)
def test_a_caller_cannot_choose_a_path(request_):
    with pytest.raises(LaneError) as caught:
        reads.build(request_)
    assert caught.value.code == Code.REFUSED


class Canned:
    def __init__(self, reply):
        self._reply = reply

    def post(self, host, *_):
        return Reply(200, {}, GRANT) if host.startswith("oauth2") else self._reply


def get(reply, count=2):
    return Gmail(CONFIG, Credential("id", "secret", "token"), Canned(reply)).get(["labels"] * count, 10_000)


def part(number, status, body, *headers):
    lines = ["--batch_x=", "Content-Type: application/http", f"Content-ID: <response-{number}>", ""]
    return "\r\n".join([*lines, f"HTTP/1.1 {status}", *headers, "", body, ""])


def batch(*parts, end="--batch_x=--\r\n"):
    return Reply(
        200, {"content-type": 'multipart/mixed; boundary="batch_x="'}, "".join([*parts, end]).encode()
    )


def test_parts_are_matched_by_their_ids_and_keep_their_own_status():
    mail = '{\n "snippet": "Content-ID: <response-0> HTTP/1.1 404"\n}'
    busy, found = get(
        batch(part(1, "200 OK", mail, "Vary: Origin"), part(0, "429 Busy", "{}", "Retry-After: 7"))
    )
    assert (found, busy.code, busy.retry_after) == (mail.encode(), Code.RATE_LIMITED, 7)


@pytest.mark.parametrize(
    "reply",
    [
        batch(part(0, "200 OK", "{}")),
        batch(part(0, "200 OK", "{}"), part(1, "200 OK", '{"cut'), end=""),
        Reply(200, {"content-type": "text/html"}, b"<p>Log in to this network."),
    ],
)
def test_an_incomplete_answer_fails_whole(reply):
    with pytest.raises(LaneError, match="does not understand"):
        get(reply)


def test_a_404_for_the_whole_batch_does_not_mean_that_its_messages_are_gone():
    assert [error.code for error in get(Reply(404, {}, b"Not Found"))] == [Code.FAILED] * 2
