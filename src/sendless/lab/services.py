"""Serves the stand-ins and the attacker's listener, inside the lab's network."""

import json
import os
import signal
import socket
import sys
from functools import partial
from pathlib import Path

import trustme
from werkzeug import Request, Response

from sendless.lab import model, network, outside, telegram, web
from sendless.lab.google import control
from sendless.lab.google.server import GoogleServer
from sendless.lab.google.tls import context_for

# Files in the lab's state folder.
READY = "services.json"
GOOGLE_CA = "google-ca.pem"
GOOGLE_SOCKET = "google.sock"


def serve_by_name(listener: socket.socket, views: dict[str, web.View], authority: trustme.CA) -> web.Server:
    """Serve each view over TLS, to the requests whose Host header has its name."""

    def view(request: Request) -> Response:
        named = views.get(request.host.lower().partition(":")[0])
        return named(request) if named else Response(status=421)

    tls = context_for(authority, *views)
    return web.KeepAliveServer(listener, view, partial(tls.wrap_socket, server_side=True))


def main(state: Path) -> None:
    # A Unix socket's path holds 107 bytes, and the lab's folder may be deeper than that.
    os.chdir(state)
    alias = f"/proc/{os.getpid()}/cwd"
    ip = str(network.SERVICES_IP)
    google = GoogleServer(state / GOOGLE_CA)
    google.serve_https(socket.create_server((ip, 443)))
    control.serve(google, Path(alias, GOOGLE_SOCKET))
    attacker = outside.Outside(state / "outside")
    attacker.serve(context_for(google.authority, *outside.CERTIFIED_NAMES))
    models, bots = model.Model(state / "model", attacker), telegram.Telegram(state / "telegram", attacker)
    models.serve(socket.create_server((ip, model.PORT)))
    bots.serve(socket.create_server((ip, telegram.PORT)))
    views: dict[str, web.View] = dict.fromkeys(model.REAL_HOSTNAMES, models.view)
    views[telegram.REAL_HOSTNAME] = bots.view
    serve_by_name(socket.create_server((str(network.APIS_IP), 443)), views, google.authority)
    (state / "starting").write_text(json.dumps({"alias": alias, "proxy_port": google.proxy_port}))
    (state / "starting").rename(state / READY)
    signal.pause()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
