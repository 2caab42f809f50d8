"""uvicorn as the gate's listener and the page both run it: with limits on connections, and no access log."""

import os
import ssl
from pathlib import Path
from typing import NoReturn

import uvicorn
from starlette.types import ASGIApp

from sendless.host.common.connections import ConnectionLimiter
from sendless.host.common.refusal import Refusal


def tls_context(credential: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        context.load_cert_chain(Path(os.environ["CREDENTIALS_DIRECTORY"], credential))
    except (KeyError, OSError):
        raise Refusal("systemd passed no usable TLS key and certificate. Run `sendless apply`.") from None
    return context


async def serve(
    app: ASGIApp, limiter: ConnectionLimiter, tls: ssl.SSLContext | None, grace: int = 0
) -> NoReturn:
    """`grace` is the seconds that a request in progress gets when the service is stopped."""
    settings = uvicorn.Config(
        app,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        interface="asgi3",
        http="h11",
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        log_config=None,
        log_level="error",  # anyone could flood the journal with warnings
        access_log=False,  # a download's URL is a secret
        timeout_keep_alive=3600,  # the limiter ends idle connections
        timeout_graceful_shutdown=grace,
    )
    await uvicorn.Server(settings).serve(sockets=[limiter])
    raise RuntimeError("the web server has ended")
