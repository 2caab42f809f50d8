"""Runs render.py in a process of its own, which is kept for as long as mail keeps coming.

A few kilobytes of misnested tags or selectors can cost any HTML5 parser minutes and gigabytes, and a thread
cannot be stopped. A process can, and a crash in the parser's C then leaves the gate standing.
"""

import atexit
import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, cast

from sendless.host.common.refusal import Refusal

IDLE_SECONDS = 20  # after which the process ends, and gives its memory back
DEADLINE_SECONDS = 25

_PROGRAM = (
    "import sys; sys.path[:0] = sys.argv[1:]; from sendless.host.renderer.render import serve; serve({}, {})"
)
_BUSY = "The host is too busy to read this message. Try again shortly."


class Renderer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._used = 0.0

    def render(self, documents: list[str], keep_links: bool, limit: int) -> list[tuple[str, bool]] | None:
        """Each document's text, and whether it hid any. None if they went past a limit of time or memory."""
        if not documents:
            return []
        request = json.dumps({"documents": documents, "keep_links": keep_links, "max_characters": limit})
        if not self._lock.acquire(timeout=DEADLINE_SECONDS):
            raise Refusal(_BUSY)
        try:
            if answer := self._exchange(request):
                return [(text, hidden) for text, hidden in json.loads(answer)]
            if self.stop() == -signal.SIGALRM:
                raise Refusal(_BUSY)
            return None
        except OSError:
            self.stop()
            raise Refusal(_BUSY) from None
        finally:
            self._lock.release()

    def stop(self) -> int | None:
        child, self._child = self._child, None
        if child is None:
            return None
        with suppress(BrokenPipeError), child:  # it ends with its input
            pass
        return child.returncode

    def _exchange(self, request: str) -> bytes:
        # One that is about to end for idleness might do so in the middle of this request.
        if (
            not self._child
            or self._child.poll() is not None
            or time.monotonic() > self._used + IDLE_SECONDS / 2
        ):
            self.stop()
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-c", _PROGRAM.format(IDLE_SECONDS, DEADLINE_SECONDS), *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # a traceback could quote the mail
            )
        requests, answers = cast("tuple[IO[bytes], IO[bytes]]", (self._child.stdin, self._child.stdout))
        requests.write(f"{request}\n".encode())
        requests.flush()
        answer = answers.readline()
        self._used = time.monotonic()
        return answer if answer.endswith(b"\n") else b""


RENDERER = Renderer()
atexit.register(RENDERER.stop)
