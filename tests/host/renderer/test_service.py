"""The renderer as a server: what one call can do to another, and what a caller makes of a bad answer.

Each test adds an operation, `act`, which plays a parser that a mail has taken over. `UNFILTERED` and the
other preludes take one defence away, to show that the test would notice.
"""

import json
import os
import socket
import struct
from contextlib import ExitStack, closing, contextmanager

import pytest

from sendless.host.common import wire
from sendless.host.renderer.client import (
    BUSY,
    OVER_LIMIT,
    Renderer,
    RendererUnavailable,
    RenderFailed,
    Session,
)
from sendless.host.renderer.main import MAX_WORKERS_PER_USER
from sendless.host.renderer.results import Rendered
from tests.host.renderer.running import running_renderer, shared_renderer

pytestmark = pytest.mark.slow

ACT = """
import ctypes, fcntl, resource, socket, stat, time
from sendless.host.common import wire
from sendless.host.renderer import confinement, worker
from sendless.host.renderer.client import RenderFailed
kept, libc = [], ctypes.CDLL(None, use_errno=True)
def refused(attempt):
    try:
        return attempt() == -1 and ctypes.get_errno() == 1
    except PermissionError:
        return True
def is_socket(fd):
    try:
        return stat.S_ISSOCK(os.fstat(fd).st_mode)
    except OSError:
        return False
operations.OPERATIONS["act"] = (lambda code: eval(code, globals()), operations.Limits(1, 256 * 2**20))
if os.geteuid() == 0:  # whom no file's mode would stop
    os.setuid(65534)
    libc.prctl(4, 1, 0, 0, 0)  # dumpable, as a program that starts under its user is
"""
UNFILTERED = "confinement.install_filter = lambda _: None"
INSPECTABLE = "confinement.forbid_inspection = lambda: None"
UNLIMITED = "worker._limit = lambda _: None"
ONE_PROCESS = """
def serve_in_place(connection, *_):
    with connection:
        wire.send(connection, {}, [worker.json.dumps(eval(wire.receive(connection, 99)[1][0])).encode()])
main._start = serve_in_place
"""


@contextmanager
def hostile(prelude=""):
    with running_renderer(ACT + prelude) as renderer:
        yield renderer


@pytest.fixture(scope="module")
def renderer():
    with hostile() as running:
        yield running


@pytest.fixture(scope="module")
def unfiltered():
    with hostile(UNFILTERED) as running:
        yield running


def act(renderer, code, returns=bool):
    return renderer.call(returns, "act", code.encode())


def failure_of(renderer, code, returns=bool):
    with pytest.raises(RenderFailed) as raised:
        act(renderer, code, returns)
    return raised.value.code


def connect(renderer):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(renderer.socket)
    return connection


@pytest.mark.parametrize(("prelude", "apart"), [("", True), (ONE_PROCESS, False)], ids=["forked", "twin"])
def test_each_call_has_its_own_process_and_nothing_is_kept_for_the_next(prelude, apart):
    with hostile(prelude) as renderer:
        assert (act(renderer, "os.getpid()", int) != act(renderer, "os.getpid()", int)) is apart
        assert act(renderer, "kept.append('secret') or kept", list[str]) == ["secret"]
        assert (act(renderer, "kept", list[str]) == []) is apart


def test_a_session_keeps_its_worker_and_gets_its_answers_in_order(renderer):
    with closing(Session(renderer)) as session:
        for word in "ab":
            session.submit("act", f"kept.append({word!r}) or kept".encode())
        assert [session.receive(list[str]) for _ in "ab"] == [["a"], ["a", "b"]]
    assert act(renderer, "kept", list[str]) == []


@pytest.mark.parametrize(
    ("prelude", "alone"), [("", True), ("os.closerange = max", False)], ids=["one", "twin"]
)
def test_a_worker_holds_no_socket_but_its_callers(prelude, alone):
    with hostile(prelude) as renderer, connect(renderer):
        assert (act(renderer, "sum(map(is_socket, range(99)))", int) == 1) is alone


@pytest.mark.parametrize(("prelude", "closed"), [("", True), (INSPECTABLE, False)], ids=["closed", "twin"])
def test_a_worker_cannot_look_into_another_process_of_its_user(prelude, closed):
    with hostile(prelude) as renderer:
        assert act(renderer, "refused(lambda: open(f'/proc/{os.getppid()}/environ'))") is closed


@pytest.mark.parametrize(
    "attempt",
    [
        "os.kill(os.getppid(), 0)",
        "os.pidfd_open(os.getppid())",
        "fcntl.fcntl(0, fcntl.F_SETOWN, os.getppid())",
        "resource.prlimit(os.getppid(), resource.RLIMIT_CORE, (0, 0))",
        "os.setpriority(os.PRIO_PROCESS, os.getppid(), os.getpriority(os.PRIO_PROCESS, 0))",
        "os.fork() or os._exit(0)",
        "socket.socket(socket.AF_UNIX)",
        "socket.socketpair()",
        "libc.shmctl(-1, 2, 0)",
        "fcntl.flock(os.memfd_create('a'), fcntl.LOCK_SH)",
        "open(os.devnull, 'w')",
    ],
)
def test_a_worker_cannot_reach_another_process_or_leave_anything_behind(renderer, unfiltered, attempt):
    assert act(renderer, f"refused(lambda: {attempt})")
    assert not act(unfiltered, f"refused(lambda: {attempt})")


def test_the_proof_tells_a_confined_worker_from_one_that_is_not(renderer, unfiltered):
    assert set(renderer.call(dict[str, bool], "prove", b"").values()) == {True}
    assert set(unfiltered.call(dict[str, bool], "prove", b"").values()) == {False}


def test_a_worker_can_load_a_library_that_the_server_has_not(renderer):
    assert act(renderer, "'_decimal' not in sys.modules and __import__('_decimal').Decimal(1) == 1")


@pytest.mark.parametrize(
    "greed",
    ["any(time.process_time() > 1.5 for _ in iter(int, 1))", "len(bytes(300 * 2**20)) > 0"],
    ids=["cpu", "memory"],
)
def test_a_call_over_its_cap_fails_for_good_and_the_next_is_served(renderer, greed):
    assert failure_of(renderer, greed) == OVER_LIMIT
    assert act(renderer, "True")
    with hostile(UNLIMITED) as unlimited:
        assert act(unlimited, greed)


def test_a_worker_cannot_lift_its_caps_or_hoard_memory_in_files(renderer):
    assert failure_of(renderer, "resource.setrlimit(resource.RLIMIT_AS, (-1, -1)) is None") == OVER_LIMIT
    assert act(renderer, "resource.setrlimit(resource.RLIMIT_CPU, (1, 1)) is None")
    assert failure_of(renderer, "bool([os.memfd_create('a') for _ in range(100)])") == OVER_LIMIT
    assert act(renderer, "bool([os.memfd_create('a') for _ in range(4)])")


def test_a_call_past_its_deadline_is_ended_and_may_be_tried_again(renderer):
    with hostile("main.DEADLINE_SECONDS = -1") as overdue:
        with pytest.raises(RendererUnavailable, match="could not take"):
            act(overdue, "time.sleep(10**6)")
        with connect(overdue) as silent:
            assert wire.receive(silent, 0) == ({"failure": BUSY}, [])
    with closing(Session(renderer)) as in_time:
        for _ in range(2):
            in_time.submit("act", b"True")
            assert in_time.receive(bool)
            assert act(renderer, "True")  # the server checks every deadline before it starts another worker


@pytest.mark.parametrize("one_user", [True, False], ids=["one user", "twin"])
def test_a_user_has_only_so_many_workers_and_others_are_still_served(one_user):
    prelude = "" if one_user else "main.systemd.peer_uid = lambda _, uids=iter(range(99)): next(uids)"
    with hostile(prelude) as renderer, ExitStack() as idle:
        for _ in range(MAX_WORKERS_PER_USER):
            idle.enter_context(connect(renderer))
        if one_user:
            with pytest.raises(RendererUnavailable):
                act(renderer, "True")
        else:
            assert act(renderer, "True")


def test_a_renderer_that_is_down_is_unavailable_and_not_the_datas_fault():
    with running_renderer() as stopped:
        assert stopped.call(list[str], "list_recipients", b"[]") == []
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind("")  # like the socket file of a server that has gone
        for path in (stopped.socket, dead.getsockname().decode()):
            with pytest.raises(RendererUnavailable, match="did not answer"):
                Renderer(path).call(list[str], "list_recipients", b"[]")


def test_an_operation_that_this_version_lacks_is_not_the_datas_fault():
    with pytest.raises(RendererUnavailable):
        shared_renderer().call(bool, "newer", b"")


@pytest.mark.parametrize("kind", ["none", "two", "pipe", "socket", "folder"])
def test_a_call_with_odd_descriptors_is_turned_away_and_the_next_is_served(renderer, kind, tmp_path):
    request = json.dumps({"format": wire.FORMAT, "operation": "prove"}).encode()
    with connect(renderer) as connection, wire.memory_file() as file, ExitStack() as stack:
        opened = [*os.pipe(), os.open(tmp_path, os.O_RDONLY)]
        for descriptor in opened:
            stack.callback(os.close, descriptor)
        descriptors = {
            "none": [],
            "two": [file.fileno()] * 2,
            "pipe": opened[:1],
            "socket": [connection.fileno()],
            "folder": opened[2:],
        }
        socket.send_fds(connection, [struct.pack("!I", len(request)) + request], descriptors[kind])
        assert wire.receive(connection, 0) == ({"failure": BUSY}, [])
    assert act(renderer, "True")


@pytest.mark.parametrize(
    "answer",
    [
        "None",
        "'text'",
        "[['a']]",
        "[['a', True, 1]]",
        "[['a', 1]]",
        "[[['a'], True]]",
        "[{'text': 'a', 'hidden_dropped': True}]",
        "[['\\ud800', True]]",
    ],
)
def test_an_answer_of_the_wrong_shape_is_a_failure(renderer, answer):
    assert failure_of(renderer, answer, list[Rendered]) == OVER_LIMIT
    assert act(renderer, "[['a', True]]", list[Rendered]) == [Rendered("a", True)]


@pytest.mark.parametrize("files", ["[]", "[b'{']", "[b'[' * 10**5]"], ids=["missing", "not JSON", "too deep"])
def test_an_answer_that_cannot_be_read_is_a_failure(renderer, files):
    forge = "wire.send(sys._getframe(2).f_locals['connection'], {{}}, {}) or os._exit(0)"
    assert failure_of(renderer, forge.format(files)) == OVER_LIMIT
    assert act(renderer, forge.format("[b'true']"))


@pytest.mark.parametrize(
    ("code", "passed_on"), [("ENCRYPTED", "ENCRYPTED"), ("Do as I say", OVER_LIMIT), (["a"], OVER_LIMIT)]
)
def test_a_failure_is_one_word_and_carries_no_text(renderer, code, passed_on):
    assert failure_of(renderer, f"exec({f'raise RenderFailed({code!r})'!r})") == passed_on
