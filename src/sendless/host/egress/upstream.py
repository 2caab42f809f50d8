"""Send a request that has passed the rules, and give the agent the answer without the key."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import quote

import httpx2

from sendless.host.egress.config import MAX_REQUEST_BYTES

# A local model may think for minutes before its first byte.
TIMEOUT = httpx2.Timeout(30, read=1800, write=300)
IDLE_SECONDS = 30
MIN_KEY_LENGTH = 12  # A local server's key may be a plain word, which a model's answer must keep.
PASSED_HEADERS = (b"content-type", b"retry-after", b"request-id", b"x-request-id", b"x-should-retry")
PASSED_PREFIXES = (b"anthropic-ratelimit-", b"x-ratelimit-")


class Answer(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    chunks: Iterable[bytes]


class Upstream:
    """A bare transport follows no redirect, keeps no cookie and reads no proxy from the environment."""

    def __init__(self, timeout: httpx2.Timeout = TIMEOUT) -> None:
        self._timeouts = timeout.as_dict()
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=IDLE_SECONDS)
        self._transport = httpx2.HTTPTransport(verify=ssl.create_default_context(), limits=limits)

    @contextmanager
    def send(self, request: httpx2.Request, key: str) -> Iterator[Answer]:
        request.extensions = {"timeout": self._timeouts}
        request.headers["accept-encoding"] = "identity"
        request.headers.setdefault("user-agent", "sendless")
        with closing(self._transport.handle_request(request)) as response:
            if response.status_code == 200 and len(key) < MIN_KEY_LENGTH:
                key = ""
            headers = [
                (name, _redact(value, key))
                for name, value in response.headers.raw
                if name.lower() in PASSED_HEADERS or name.lower().startswith(PASSED_PREFIXES)
            ]
            chunks = response.iter_bytes()
            # An error may quote the key, and so may the URL of a bot's earlier webhook.
            if response.status_code != 200 or "json" in response.headers.get("content-type", ""):
                yield Answer(response.status_code, headers, [_redact(_whole(chunks), key)])
            else:
                yield Answer(200, headers, (_redact(chunk, key) for chunk in chunks))


def _whole(chunks: Iterable[bytes]) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise httpx2.ReadError("The answer is too large.")
    return bytes(body)


def _redact(data: bytes, key: str) -> bytes:
    for form in {key, quote(key, safe=""), key.replace("/", "\\/")} if key else ():
        data = data.replace(form.encode(), b"[redacted]")
    return data
