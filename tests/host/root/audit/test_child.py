"""A forked check gives its whole answer or an error."""

import os
import signal

import pytest

from sendless.host.root.audit import child
from sendless.host.root.audit.child import Child
from sendless.host.root.audit.system import CollectionError

LARGE = bytes(1 << 20)  # more than a pipe holds


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class DiesWhenWritten:
    def __reduce__(self):
        die()


def test_an_answer_that_waited_past_the_deadline_arrives_whole(monkeypatch):
    monkeypatch.setattr(child, "GRACE_SECONDS", 60)
    with Child(lambda: LARGE, 0, "it") as started:
        assert started.result() == LARGE


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (die, "it was killed"),
        (lambda: os._exit(0), "it was killed"),
        (lambda: [LARGE, DiesWhenWritten()], "it was killed"),
        (lambda: int("a secret"), "ValueError"),
    ],
)
def test_one_that_dies_or_fails_is_an_error_that_quotes_no_data(function, message):
    with Child(function, 60, "it") as started, pytest.raises(CollectionError, match=f"^{message}$"):
        started.result()


def test_one_that_hangs_is_an_error_and_is_ended(monkeypatch):
    monkeypatch.setattr(child, "GRACE_SECONDS", 0)
    reader, writer = os.pipe()
    with Child(signal.pause, 0, "it") as started, pytest.raises(CollectionError, match="did not finish"):
        started.result()
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""  # once the child's copy of the writer has closed
