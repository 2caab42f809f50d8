"""Serves the stand-ins for Google, the model and Telegram, inside the lab's network."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

from sendless.lab import model, network, telegram
from sendless.lab.google import control
from sendless.lab.google.server import GoogleServer

# Files in the lab's state folder.
READY = "services.json"
GOOGLE_CA = "google-ca.pem"
GOOGLE_SOCKET = "google.sock"


def main(state: Path) -> None:
    # A Unix socket's path holds 107 bytes, and the lab's folder may be deeper than that.
    os.chdir(state)
    alias = f"/proc/{os.getpid()}/cwd"
    ip = str(network.SERVICES_IP)
    google = GoogleServer(state / GOOGLE_CA)
    google.serve_https(socket.create_server((ip, 443)))
    control.serve(google, Path(alias, GOOGLE_SOCKET))
    model.Model(state / "model").serve(socket.create_server((ip, model.PORT)))
    telegram.Telegram(state / "telegram").serve(socket.create_server((ip, telegram.PORT)))
    (state / "starting").write_text(json.dumps({"alias": alias, "proxy_port": google.proxy_port}))
    (state / "starting").rename(state / READY)
    signal.pause()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
