"""The HTTPS server for a remote agent: MCP, uploads and downloads, all behind its bearer token."""

import hashlib
import logging
import os
import ssl
import time
from collections.abc import Iterator
from functools import partial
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
from starlette.types import ASGIApp, Receive, Scope, Send

from sendless.host.common import web_server
from sendless.host.common.connections import ConnectionLimiter
from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import MAX_ATTACHED
from sendless.host.gate.config import (
    DOWNLOADS_PATH,
    MCP_PATH,
    UPLOADS_PATH,
    GateConfig,
    RemoteConfig,
)
from sendless.host.gate.files.local import MAX_NAME_BYTES, is_plain_name
from sendless.host.gate.files.staging import UPLOAD_SECONDS, Staging
from sendless.host.gate.server import bearer
from sendless.host.gate.server.unix_socket import MAX_FRAME

UPLOAD_SLOTS = 4  # each is held in memory until it is whole
CLEANUP_INTERVAL = 60
WARNING_INTERVAL = 60
CHUNK_BYTES = 64 * 1024

log = logging.getLogger(__name__)


async def serve(server: Server[Any], config: GateConfig, listener: socket, tls: ssl.SSLContext) -> None:
    """Never returns."""
    assert config.remote
    # Stateless, so that there are no sessions to steal, to accumulate, or to lose in a restart.
    mcp = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=MAX_FRAME
    )
    staging, limiter = Staging(config.state), ConnectionLimiter(listener)
    files = FileRoutes(staging)
    routes = [
        Route(MCP_PATH, StreamableHTTPASGIApp(mcp)),
        Route(UPLOADS_PATH + "/{name:path}", files.upload, methods=["PUT"]),
        Route(DOWNLOADS_PATH + "/{secret}", files.download),
    ]
    app = BearerAuth(Router(routes, redirect_slashes=False), config.remote, limiter)
    async with mcp.run(), anyio.create_task_group() as tasks:
        tasks.start_soon(_delete_expired_forever, staging)
        await web_server.serve(app, limiter, tls)  # with no grace, since a pause must not wait for a client


async def _delete_expired_forever(staging: Staging) -> None:
    while True:
        await anyio.to_thread.run_sync(staging.delete_expired)
        await anyio.sleep(CLEANUP_INTERVAL)


class BearerAuth:
    """Checks the token before anything else, and updates the connection's deadline as a request proceeds."""

    def __init__(self, app: ASGIApp, config: RemoteConfig, limiter: ConnectionLimiter) -> None:
        self._app, self._config, self._limiter = app, config, limiter
        self._rejected, self._next_warning = 0, 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection, headers = self._limiter.find(scope), Headers(scope=scope)
        if not (connection and bearer.verify(self._config.bearer, headers.get("authorization", ""))):
            if connection:
                self._warn(connection.address)
            refusal = Response(status_code=401, headers={"www-authenticate": "Bearer", "connection": "close"})
            return await refusal(scope, receive, send)
        app = self._app
        if not self._limiter.authenticate(connection):
            app = _error(503, "You have too many connections open. Close some.", connection="close")
        elif headers.get("origin", self._config.url) != self._config.url:
            app = _error(403, "A web page may not call this.")

        return await connection.serve(app, scope, receive, send)

    def _warn(self, address: str) -> None:
        self._rejected += 1
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + WARNING_INTERVAL
            log.warning("turned away %s: no valid token (%d such so far)", address, self._rejected)


class FileRoutes:
    def __init__(self, staging: Staging) -> None:
        self._staging = staging
        self._upload_slots = anyio.Semaphore(UPLOAD_SLOTS)

    async def upload(self, request: Request) -> Response:
        name = request.path_params["name"]
        if not is_plain_name(name):
            return _error(400, f"End the URL with a bare file name of up to {MAX_NAME_BYTES} bytes.")
        if not self._upload_slots.value:
            return _error(429, f"The limit is {UPLOAD_SLOTS} uploads at once. Wait for one to finish.")
        async with self._upload_slots:
            try:
                if (data := await _read_body(request)) is None:
                    return _error(413, f"The limit is {MAX_ATTACHED // 10**6} MB, as it is for a draft.")
                return JSONResponse(await anyio.to_thread.run_sync(self._save, name, data), 201)
            except ClientDisconnect:
                return _error(400, "The upload was cut short, and nothing was kept.")
            except Refusal as refusal:
                return _error(507, str(refusal))

    def _save(self, name: str, data: bytes) -> dict[str, object]:
        return {
            "attachment": self._staging.save_upload(name, data),
            "size": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
            "expires_in_seconds": UPLOAD_SECONDS,
        }

    def download(self, request: Request) -> Response:
        if request.method != "GET":  # a HEAD would use the link up
            return _error(405, "A link answers only GET.", allow="GET")
        if not (file := self._staging.redeem_link(request.path_params["secret"])):
            return _error(404, "This link is used, expired or not yours. Call get_attachment for a new one.")
        headers = {
            "content-length": str(os.fstat(file.fileno()).st_size),
            "content-disposition": "attachment",
            "cache-control": "no-store",
        }
        return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


async def _read_body(request: Request) -> bytes | None:
    """Returns None as soon as the body is known to be over the limit."""
    if int(request.headers.get("content-length", 0)) > MAX_ATTACHED:
        return None
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_ATTACHED:
            return None
    return bytes(data)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


def _error(status: int, message: str, **headers: str) -> Response:
    return JSONResponse({"error": message}, status, headers)
