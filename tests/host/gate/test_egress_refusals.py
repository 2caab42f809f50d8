"""What the egress service refuses reaches the log, `status` and the notifier, and no text with it."""

import json
import socket
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from sendless.host.common import rpc
from sendless.host.common.wire import LaneError
from sendless.host.egress.reports import Reporter
from sendless.host.gate import egress_refusals
from sendless.host.gate.server import notifications
from sendless.host.notifier import main as notifier
from tests.host.gate.world import World
from tests.host.lane.running import CURRENT_USER


@pytest.fixture
def world():
    with World() as world:
        world.google.advance(-world.gate.ledger.clock() % 3600 + 60)  # to the start of an hour
        yield world


@contextmanager
def serving(path, serve):
    def run(listener):
        with suppress(OSError):
            serve(listener)

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        (thread := threading.Thread(target=run, args=[listener], daemon=True)).start()
        yield
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()


def last_day(world):
    return egress_refusals.last_day(world.config.state, world.gate.ledger.clock())


def test_refusals_wait_for_the_gate_and_are_logged_as_counts(world):
    reporter = Reporter(str(path := world.folder / "refusals.sock"))
    for reason in ("host", "chat", "host"):
        reporter.add(reason)
        reporter.report()
    with serving(path, lambda listener: egress_refusals.serve(listener, CURRENT_USER, world.gate.log)):
        reporter.report()
        reporter.report()
    assert [(x["tool"], x["decision"], x["rule"], x["outcome"], x["ids"]) for x in world.logged()] == [
        ("(egress)", "deny", "host", "refused", {"requests": 2}),
        ("(egress)", "deny", "chat", "refused", {"requests": 1}),
    ]


@pytest.mark.parametrize("counts", [{"mail text": 1}, {"host": "mail text"}, {"host": -1}, {"host": 10**99}])
def test_a_compromised_service_can_put_no_text_in_the_log(world, counts):
    with pytest.raises(LaneError):
        egress_refusals.record(world.gate.log, {"chat": 1} | counts)
    assert world.logged() == []


@pytest.mark.parametrize(("event", "field"), [("approval", "mailbox"), ("egress_refusal", "tool")])
def test_no_field_of_a_notice_may_be_empty_but_a_refusals_mailbox(event, field):
    with pytest.raises(LaneError, match="not a notice"):
        notifier.run({}, event, {"id": "1", "mailbox": "team", "tool": "host"} | {field: ""})


def test_status_counts_the_last_day(world):
    for counts in ({"chat": 5}, {"host": 2}, {"host": 1, "path": 7}):
        world.google.advance(13 * 3600)
        egress_refusals.record(world.gate.log, counts)
        world.found()
    assert last_day(world) == {"path": 7, "host": 3}


def test_each_reason_gives_one_notice_an_hour(world):
    notices = world.folder / "notices"
    append = f"import sys; open({str(notices)!r}, 'a').write(sys.stdin.read())"
    settings = {"agent": "assistant", "command": [sys.executable, "-c", append]}

    def serve(listener):
        while True:
            rpc.serve_one(listener.accept()[0], [CURRENT_USER], lambda *a: notifier.run(settings, *a[:2]))

    review = world.config.review.model_copy(update={"notify_socket": str(world.folder / "notify.sock")})
    config = world.config.model_copy(update={"review": review, "egress_user": CURRENT_USER})
    with serving(review.notify_socket, serve):
        for counts in ({"host": 1}, {"host": 9, "chat": 1}, {}, {"host": 1}, {}, {}, {}, {}):
            egress_refusals.record(world.gate.log, counts)
            assert notifications.deliver(config, world.gate.ledger) == []
            world.google.advance(1200)
    sent = [json.loads(line) for line in notices.read_text().splitlines()]
    assert [(x["event"], x["tool"]) for x in sent] == [
        ("egress_refusal", x) for x in ("host", "chat", "host")
    ]
    assert (
        sent[0]["text"] == "assistant tried to reach outside, and was refused (host). Run `sendless status`."
    )


@pytest.mark.parametrize("failing", ["notify_socket", "chat_socket"])
def test_a_channel_that_fails_is_tried_again_and_the_other_does_not_repeat(world, failing):
    sockets = {name: str(world.folder / name) for name in ("notify_socket", "chat_socket")}
    tries = dict.fromkeys(sockets, 0)

    def channel(name):
        def take(*_):
            tries[name] += 1
            if name == failing and tries[name] < 3:
                raise LaneError("failed", "It is down.")

        def serve(listener):
            while True:
                rpc.serve_one(listener.accept()[0], [CURRENT_USER], take)

        return serving(sockets[name], serve)

    review = world.config.review.model_copy(update=sockets)
    config = world.config.model_copy(update={"review": review, "egress_user": CURRENT_USER})
    egress_refusals.record(world.gate.log, {"host": 1})
    with channel("notify_socket"), channel("chat_socket"):
        for _ in range(5):
            notifications.deliver(config, world.gate.ledger)
            world.google.advance(300)
    assert tries == {name: 3 if name == failing else 1 for name in sockets}
