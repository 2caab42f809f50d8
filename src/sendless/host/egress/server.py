"""Answer each of the agent's requests: forward it, open a tunnel, or refuse it."""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import h11
import httpx2

from sendless.host.common.egress_reports import AUDIT_SOURCE, REASONS, Reason
from sendless.host.common.serving import log
from sendless.host.egress import invitation_filter, models, telegram, tunnel
from sendless.host.egress.config import EgressConfig
from sendless.host.egress.connection import Connection
from sendless.host.egress.messages import Incoming, Refused
from sendless.host.egress.upstream import Answer, Upstream

JSON = [(b"content-type", b"application/json")]
NOTHING_TO_DO = Answer(200, JSON, [b'{"ok":true,"result":true}'])
# Unasked, OpenClaw fetches its plugin feed and OpenRouter's list of models. Refusing those raises no alarm.
EXPECTED_REFUSALS = (b"clawhub.ai:443", b"openrouter.ai:443")
# Not 401 or 403 for an API, which OpenClaw would take for a bad key and stop using.
STATUSES: dict[Reason, int] = {"host": 403, "address": 403, "too_large": 413}


class Server:
    def __init__(
        self, config: EgressConfig, keys: Mapping[str, str], report: Callable[[Reason], None]
    ) -> None:
        self._config, self._keys, self._report, self._upstream = config, keys, report, Upstream()
        self._idle, self._in_progress = threading.Condition(), 0

    def serve(self, client: socket.socket) -> None:
        connection = Connection(client)
        try:
            while self._serve_request(connection):
                pass
        except (OSError, h11.ProtocolError, httpx2.HTTPError):
            pass  # One side has gone, and the other sees its connection end.
        except Exception as error:  # Its text could hold mail or a key.
            log(f"a connection ended in {type(error).__name__}")
        finally:
            connection.close()

    def wait_until_idle(self, seconds: float) -> bool:
        """Polls and tunnels do not count, since they may never end and their clients reconnect."""
        with self._idle:
            return self._idle.wait_for(lambda: not self._in_progress, seconds)

    def _serve_request(self, connection: Connection) -> bool:
        head, peer = None, connection.socket.getpeername()[0]
        try:
            if not (head := connection.next_request()):
                return False
            headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
            target = head.target.decode()
            with self._counted(head.method != b"CONNECT" and not target.endswith("/getUpdates")):
                body = connection.read_body(int(headers.get("content-length", 0)))
                if head.method == b"CONNECT":
                    return self._tunnel(connection, target)
                self._forward(connection, head.method.decode(), target, headers, body)
        except Refused as refused:
            if peer != AUDIT_SOURCE and not (head and head.target in EXPECTED_REFUSALS):
                self._report(refused.reason)
            detail = f" ({refused.detail[:200]})" if refused.detail else ""
            message = f"sendless refused {REASONS[refused.reason]}{detail}."
            connection.respond(*_error(STATUSES.get(refused.reason, 400), refused.reason, message))
        return True

    def _tunnel(self, connection: Connection, authority: str) -> bool:
        if authority == self._config.authority:  # from a client that uses its proxy for every address
            connection.accept_tunnel()
            return True
        try:
            server = tunnel.connect(authority, self._config.allow_hosts)
        except OSError as error:
            connection.respond(*_unreachable(error))
            return True
        with server:
            connection.accept_tunnel()
            tunnel.relay(connection.socket, server, connection.unread)
        return False

    def _forward(
        self, connection: Connection, method: str, target: str, headers: dict[str, str], body: bytes
    ) -> None:
        path, _, query = target.removeprefix(f"http://{self._config.authority}").partition("?")
        if not path.startswith("/"):
            raise Refused("host", "a listed host is reached by CONNECT alone")
        prefix = "/".join(path.split("/")[1:3])
        if not (route := self._config.routes.get(prefix)):
            raise Refused("path")
        key = route.key_among(self._keys)
        api = telegram if route.endpoint.api == "telegram" else models
        try:
            requests = api.outgoing(
                route, key, Incoming(method, path[1 + len(prefix) :], query, headers, body)
            )
        except (ValueError, RecursionError):
            raise Refused("malformed") from None
        with ExitStack() as open_answers:
            answer = NOTHING_TO_DO
            try:
                for request in requests:
                    answer = open_answers.enter_context(self._upstream.send(request, key))
            except httpx2.HTTPError as error:
                answer = _unreachable(error)
            if api is telegram:  # Not only updates: the answer to a reply holds the message that it answers.
                answer = answer._replace(chunks=invitation_filter.blanked(answer.chunks))
            connection.respond(*answer)

    @contextmanager
    def _counted(self, counts: bool) -> Iterator[None]:
        with self._idle:
            self._in_progress += counts
        try:
            yield
        finally:
            with self._idle:
                self._in_progress -= counts
                self._idle.notify_all()


def _unreachable(error: Exception) -> Answer:
    """A failure to connect says why. The text of another error may quote the request, and so its key."""
    cause = f": {error}" if isinstance(error, OSError | httpx2.ConnectError) else ""
    return _error(502, "unreachable", f"sendless got no answer: {type(error).__name__}{cause}.")


def _error(status: int, kind: str, message: str) -> Answer:
    """One body that the clients of all three APIs can read."""
    model_error = {"type": "error", "error": {"type": kind, "message": message}}
    body = model_error | {"ok": False, "error_code": status, "description": message}
    return Answer(status, JSON, [json.dumps(body).encode()])
