import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sendless.host.common.egress_reports import AUDIT_SOURCE
from sendless.host.egress.config import MAX_REQUEST_BYTES
from sendless.host.egress.telegram_methods import METHODS
from sendless.lab import web
from tests.host.egress.running import COMPLETIONS, OWNER

PATH = f"/model/{COMPLETIONS}/chat/completions"


def test_a_request_past_the_limit_is_refused_before_its_body_is_sent(egress):
    response = egress.request("POST", PATH, b"", {"Content-Length": str(MAX_REQUEST_BYTES + 1)})
    assert (response.status, egress.refused(response)) == (413, "too_large")
    assert b"32 MiB" in response.body


@pytest.mark.parametrize(("excess", "status"), [(0, 200), (1, 413)])
def test_a_chunked_request_has_the_same_limit(egress, excess, status):
    body = b'{"model": "m"}'.ljust(MAX_REQUEST_BYTES + excess)
    assert egress.request("POST", PATH, iter([body])).status == status


def test_a_connection_serves_on_after_a_refusal(egress):
    with egress.connect() as connection:
        for model, status in (("m", 200), ("other", 400), ("m", 200)):
            connection.request("POST", PATH, f'{{"model": "{model}"}}')
            response = connection.getresponse()
            assert (response.status, response.will_close, bool(response.read())) == (status, False, True)


@pytest.mark.parametrize(
    ("sent", "refusals"),
    [(b"\x16\x03\x01 not HTTP\r\n\r\n", ["malformed"]), (b"", []), (b"POST / HTTP/1.1\r\nHo", [])],
)
def test_another_protocol_is_reported_and_a_client_that_gives_up_is_not(egress, sent, refusals):
    with socket.create_connection(("127.0.0.1", egress.port)) as client, suppress(ConnectionResetError):
        client.sendall(sent)
        if not refusals:
            client.shutdown(socket.SHUT_WR)
        while client.recv(4096):
            pass
    assert egress.refusals == refusals


@pytest.mark.parametrize(
    ("source", "target"), [(AUDIT_SOURCE, "localhost:1"), ("127.0.0.1", "clawhub.ai:443")]
)
def test_the_audit_and_openclaws_plugin_feed_are_refused_with_no_alarm(egress, source, target):
    assert (egress.request("CONNECT", target, source=source).status, egress.refusals) == (403, [])


@pytest.mark.parametrize(("method", "awaited"), [("getMe", True), ("getUpdates", False)])
def test_a_stop_waits_for_an_answer_under_way_and_not_for_a_poll(egress, method, awaited):
    arrived, released = threading.Event(), threading.Event()
    egress.answer = lambda _: web.json_response([arrived.set(), released.wait(60)])
    with ThreadPoolExecutor() as pool:
        pool.submit(egress.bot, method)
        assert arrived.wait(60)
        assert egress.server.wait_until_idle(0 if awaited else 60) is not awaited
        released.set()
    assert egress.server.wait_until_idle(60)


NAMES = st.sampled_from(
    ["media", "type", "text", "caption", "parse_mode", "reply_parameters", "scope", "photo"]
)
VALUES = st.recursive(
    st.sampled_from([None, 1, True, "", "photo", "HTML", "[null]", "null", "{", "attach://x", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(sorted(METHODS)), st.dictionaries(NAMES, VALUES, max_size=2))
def test_any_call_is_forwarded_or_refused(egress, method, fields):
    assert egress.bot(method, **{"chat_id": OWNER} | fields).status in (200, 400)
