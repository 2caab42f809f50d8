"""How Google's answer gets from the person's browser to this process: over loopback, or pasted."""

import os
import queue
import secrets
import socketserver
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from sendless.errors import BadInput, Unreachable

WAIT_SECONDS = 600
MAX_PASTE = 8192

Say = Callable[[str], None]
Answer = dict[str, str]  # has "code" or "error"


def redirect_uri(port: int) -> str:
    return f"http://127.0.0.1:{port}/"


def answer_in(address: str, state: str) -> Answer | None:
    """Google's answer, if this address is the redirect for the request that had this `state`."""
    query = dict(parse_qsl(address.strip().strip("\"'<>").partition("?")[2].partition("#")[0]))
    ours = secrets.compare_digest(query.get("state", "").encode(errors="replace"), state.encode())
    return query if ours and query.keys() & {"code", "error"} else None


def pasted(state: str, say: Say) -> Answer:
    """From stdin. A person at a terminal may try again."""
    cause = "This is not the address that Google redirected to from the link above."
    step = "Paste the whole address of the page that failed to load."
    while line := sys.stdin.buffer.readline(MAX_PASTE).decode("utf-8-sig", "replace"):
        if answer := answer_in(line, state):
            return answer
        if line.strip():
            if not sys.stdin.isatty():
                raise BadInput("stdin", cause, step)
            say(f"{cause} {step}")
    raise BadInput("stdin", "It ended before the redirect came.", "Run the command again at a terminal.")


class Listener(socketserver.ThreadingTCPServer):
    """It has threads because a browser opens spare connections and leaves them idle."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port: int, state: str) -> None:
        super().__init__(("127.0.0.1", port), _Page)
        self.state, self.port = state, self.server_address[1]
        self.answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()

    def wait(self, place: object) -> Answer:
        try:
            return self.answers.get(timeout=WAIT_SECONDS)
        except queue.Empty:
            raise Unreachable(
                place,
                f"No answer came from the browser in {WAIT_SECONDS // 60} minutes.",
                "Run the command again, with --no-browser if the browser is on another machine.",
            ) from None


class _Page(BaseHTTPRequestHandler):
    server: Listener
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        # Any web page can call this port, so a wrong state is turned away and the wait goes on.
        answer = answer_in(self.path, self.server.state)
        text = "You can close this tab. The result is in your terminal." if answer else "Not this request."
        try:
            self.send_response(HTTPStatus.OK if answer else HTTPStatus.BAD_REQUEST)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(f"sendless: {text}\n".encode())
        finally:
            if answer:
                self.server.answers.put(answer)

    def log_message(self, format: str, *args: Any) -> None:
        """The request's address holds the code."""


@contextmanager
def listening(port: int, state: str) -> Iterator[Listener]:
    """On loopback, while the block runs. Port 0 is any free one."""
    try:
        listener = Listener(port, state)
    except OSError as error:
        raise BadInput(
            redirect_uri(port), f"{error.strerror}.", "Name another port with --port, or use --no-browser."
        ) from None
    with listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield listener
        finally:
            listener.shutdown()


def open_browser(url: str) -> None:
    """In a process of its own, so that it cannot block us, print among our output, or log in to Vault."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("VAULT_")}
    command, nothing = [sys.executable, "-I", "-m", "webbrowser", "-t", url], subprocess.DEVNULL
    opener = subprocess.Popen(
        command, env=env, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True
    )
    threading.Thread(target=opener.wait, daemon=True).start()
