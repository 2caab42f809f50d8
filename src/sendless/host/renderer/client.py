"""Runs the renderer in a subprocess, which is reused until it has been idle for a while.

A few kilobytes of misnested tags or selectors can cost any HTML5 parser minutes and gigabytes. A process can
be killed where a thread cannot, and a crash in the parser's C code does not take the caller down.
"""

import atexit
import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any, cast

from sendless.host.common.refusal import Refusal

# A tag name, "-text" or "-comment"; the attributes; and the text, which for <a> is its label.
Node = tuple[str, dict[str, str | None], str]

IDLE_SECONDS = 20  # after which the subprocess exits, to free its memory
TIMEOUT_SECONDS = 25

# The import is on a line of its own because a service is shipped with the modules that such lines name.
_PROGRAM = """
import sys
sys.path[:0] = sys.argv[1:]
from sendless.host.renderer.render import serve
serve({}, {})
"""
_BUSY = "The host is too busy to read this message. Try again shortly."


class Renderer:
    """Its methods return None for HTML that exceeds the subprocess's CPU or memory limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._last_used = 0.0

    def render(self, documents: list[str], keep_links: bool, limit: int) -> list[tuple[str, bool]] | None:
        """Returns each document's text, and whether hidden text was dropped from it."""
        results = self._call(documents=documents, keep_links=keep_links, limit=limit) if documents else []
        return results and [(text, hidden_dropped) for text, hidden_dropped in results]

    def list_nodes(self, source: str) -> tuple[list[Node], bool] | None:
        return cast("tuple[list[Node], bool] | None", self._call(list_nodes=source))

    def prepare(self) -> None:
        """Start the subprocess now, so that it loads while the caller waits for the mail."""
        if self._lock.acquire(blocking=False):
            with suppress(OSError):
                self._running()
            self._lock.release()

    def stop(self) -> int | None:
        child, self._child = self._child, None
        if child is None:
            return None
        with suppress(BrokenPipeError), child:  # closing its standard input makes it exit
            pass
        return child.returncode

    def _call(self, **request: object) -> Any:
        if not self._lock.acquire(timeout=TIMEOUT_SECONDS):
            raise Refusal(_BUSY)
        try:
            if (response := self._exchange(json.dumps(request))).endswith(b"\n"):
                return json.loads(response)
            if self.stop() == -signal.SIGALRM:
                raise Refusal(_BUSY)
            return None
        except OSError:
            self.stop()
            raise Refusal(_BUSY) from None
        finally:
            self._lock.release()

    def _running(self) -> subprocess.Popen[bytes]:
        # A subprocess that is near its idle timeout could exit in the middle of this request.
        expiring = time.monotonic() > self._last_used + IDLE_SECONDS / 2
        if not self._child or self._child.poll() is not None or expiring:
            self.stop()
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-c", _PROGRAM.format(IDLE_SECONDS, TIMEOUT_SECONDS), *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # a traceback could quote the mail
            )
            self._last_used = time.monotonic()
        return self._child

    def _exchange(self, request: str) -> bytes:
        child = self._running()
        stdin, stdout = cast("tuple[IO[bytes], IO[bytes]]", (child.stdin, child.stdout))
        stdin.write(f"{request}\n".encode())
        stdin.flush()
        response = stdout.readline()
        self._last_used = time.monotonic()
        return response


RENDERER = Renderer()
atexit.register(RENDERER.stop)
