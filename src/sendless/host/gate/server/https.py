"""What a remote agent can ask for: MCP, an upload, or a link's file. Nothing without its token."""

import hashlib
import logging
import os
import ssl
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from socket import socket
from typing import Any, BinaryIO

import anyio
import anyio.to_thread
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sendless.host.common.refusal import Refusal
from sendless.host.gate.config import (
    DOWNLOADS_PATH,
    MCP_PATH,
    TLS_CREDENTIAL,
    UPLOADS_PATH,
    GateConfig,
    RemoteConfig,
)
from sendless.host.gate.files import MAX_ATTACHED_BYTES
from sendless.host.gate.server import bearer, connections
from sendless.host.gate.server.connections import Bounds, Crowd, Peer
from sendless.host.gate.server.unix_socket import MAX_FRAME
from sendless.host.gate.staging import MAX_NAME_BYTES, UPLOAD_SECONDS, Staging, usable_name

UPLOADS_AT_ONCE = 4  # each is held in memory until it is whole
SWEEP_SECONDS = 60
COMPLAINT_SECONDS = 60
CHUNK = 64 * 1024

log = logging.getLogger(__name__)


def tls_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        context.load_cert_chain(Path(os.environ["CREDENTIALS_DIRECTORY"], TLS_CREDENTIAL))
    except (KeyError, OSError):
        raise Refusal("systemd passed no usable TLS key and certificate. Run `sendless apply`.") from None
    return context


async def serve(
    server: Server[Any],
    config: GateConfig,
    listener: socket,
    tls: ssl.SSLContext,
    bounds: Bounds | None = None,
) -> None:
    assert config.remote
    # With no session there is nothing to steal, pile up or lose in a restart: each request stands alone.
    mcp = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=MAX_FRAME
    )
    staging, crowd = Staging(config.state), Crowd(bounds or Bounds())
    transfers = Transfers(staging)
    routes = [
        Route(MCP_PATH, StreamableHTTPASGIApp(mcp)),
        Route(UPLOADS_PATH + "/{name:path}", transfers.upload, methods=["PUT"]),
        Route(DOWNLOADS_PATH + "/{secret}", transfers.download),
    ]
    app = Door(Router(routes, redirect_slashes=False), config.remote, crowd)
    async with mcp.run(), anyio.create_task_group() as tasks:
        tasks.start_soon(connections.serve, app, listener, tls, crowd)
        while True:
            await anyio.to_thread.run_sync(staging.sweep)
            await anyio.sleep(SWEEP_SECONDS)


class Door:
    """Checks the token before anything else is looked at, and holds those who have it to a pace."""

    def __init__(self, app: ASGIApp, config: RemoteConfig, crowd: Crowd) -> None:
        self._app, self._config, self._crowd = app, config, crowd
        self._refused, self._quiet_until = 0, 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        peer, headers = Peer.of(scope), Headers(scope=scope)
        answer = self._app
        if not bearer.opens(self._config.bearer, headers.get("authorization", "")):
            self._complain(peer)
            refusal = Response(status_code=401, headers={"www-authenticate": "Bearer", "connection": "close"})
            return await refusal(scope, receive, send)
        if not self._crowd.admit(peer):
            answer = _error(503, "You have too many connections open. Close some.", connection="close")
        elif headers.get("origin", self._config.url) != self._config.url:
            answer = _error(403, "A web page may not call this.")

        async def paced_receive() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                peer.moved(len(message["body"])) if message["more_body"] else peer.excuse()
            return message

        async def paced_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                peer.expect()
            await send(message)
            peer.moved(len(message.get("body", b"")))

        peer.expect()
        try:
            await answer(scope, paced_receive, paced_send)
        finally:
            peer.expect()
        return None

    def _complain(self, peer: Peer) -> None:
        self._refused += 1
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + COMPLAINT_SECONDS
            log.warning("turned away %s: no valid token (%d such so far)", peer.address, self._refused)


class Transfers:
    def __init__(self, staging: Staging) -> None:
        self._staging = staging
        self._uploading = anyio.Semaphore(UPLOADS_AT_ONCE)

    async def upload(self, request: Request) -> Response:
        name = request.path_params["name"]
        if not usable_name(name):
            return _error(400, f"End the URL with a bare file name of up to {MAX_NAME_BYTES} bytes.")
        if not self._uploading.value:
            return _error(429, f"The limit is {UPLOADS_AT_ONCE} uploads at once. Wait for one to finish.")
        async with self._uploading:
            try:
                if (data := await _body(request)) is None:
                    return _error(413, f"The limit is {MAX_ATTACHED_BYTES // 10**6} MB, as it is in Gmail.")
                return JSONResponse(await anyio.to_thread.run_sync(self._stage, name, data), 201)
            except ClientDisconnect:
                return _error(400, "The upload was cut short, and nothing was kept.")
            except Refusal as refusal:
                return _error(507, str(refusal))

    def _stage(self, name: str, data: bytes) -> dict[str, object]:
        return {
            "attachment": self._staging.stage(name, data),
            "size": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
            "expires_in_seconds": UPLOAD_SECONDS,
        }

    def download(self, request: Request) -> Response:
        if request.method != "GET":  # a HEAD would use the link up
            return _error(405, "A link answers only GET.", allow="GET")
        if not (file := self._staging.claim(request.path_params["secret"])):
            return _error(404, "This link is used, expired or not yours. Call get_attachment for a new one.")
        headers = {
            "content-length": str(os.fstat(file.fileno()).st_size),
            "content-disposition": "attachment",
            "cache-control": "no-store",
        }
        return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


async def _body(request: Request) -> bytes | None:
    """None if it is over the limit, and then as early as that can be known."""
    if int(request.headers.get("content-length", 0)) > MAX_ATTACHED_BYTES:
        return None
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_ATTACHED_BYTES:
            return None
    return bytes(data)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, CHUNK), b"")


def _error(status: int, message: str, **headers: str) -> Response:
    return JSONResponse({"error": message}, status, headers)
