"""Serves the stand-in for Google over HTTPS, directly and as a proxy. It opens no connection itself."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import werkzeug
from werkzeug.test import run_wsgi_app

from sendless.lab import web
from sendless.lab.google.service import Google
from sendless.lab.google.tls import HOSTNAMES, server_context

Handshake = Callable[[socket.socket], socket.socket]


def proxy_env(port: int, ca: Path) -> dict[str, str]:
    """Sends a process's HTTPS, except to loopback, to the proxy on `port`, and makes it trust only `ca`."""
    proxies = {"https_proxy": f"http://127.0.0.1:{port}", "no_proxy": "localhost,127.0.0.1,::1"}
    upper_case = {name.upper(): value for name, value in proxies.items()}
    return proxies | upper_case | {"SSL_CERT_FILE": str(ca), "REQUESTS_CA_BUNDLE": str(ca)}


class GoogleServer(Google):
    """Writes its CA certificate to `ca`, and serves as a proxy on loopback until it is closed."""

    def __init__(self, ca: Path) -> None:
        super().__init__()
        self._tls = server_context(ca)
        self._servers = [_HttpsServer(socket.create_server(("127.0.0.1", 0)), self, self._accept_tunnel)]
        self.proxy_port = self._servers[0].port
        self.env = proxy_env(self.proxy_port, ca)

    def serve_https(self, listener: socket.socket) -> None:
        """Also serve clients that connect directly, as the lab's hosts do."""
        self._servers.append(_HttpsServer(listener, self, self._accept_tls))

    def close(self) -> None:
        self.clear_faults()
        for server in self._servers:
            server.shutdown()

    def _accept_tls(self, connection: socket.socket) -> socket.socket:
        return self._tls.wrap_socket(connection, server_side=True)

    def _accept_tunnel(self, connection: socket.socket) -> socket.socket:
        with connection.makefile("rb") as stream:
            request_line = stream.readline().decode("latin-1").split()[:2]
            while stream.readline().strip():
                pass
        if request_line in [["CONNECT", f"{name}:443"] for name in HOSTNAMES]:
            connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return self._accept_tls(connection)
        connection.sendall(b"HTTP/1.1 403 The lab serves only Google's names\r\nContent-Length: 0\r\n\r\n")
        raise ConnectionRefusedError


class _KeepAliveHandler(web.RequestHandler):
    """Werkzeug's handler closes every connection. Google does not, and gog's retries depend on that."""

    disable_nagle_algorithm = True

    def run_wsgi(self) -> None:
        body, status, headers = run_wsgi_app(self.server.app, self.make_environ(), buffered=True)
        self.send_response(int(status.split()[0]))
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"".join(body))


class _HttpsServer(web.Server):
    request_handler = _KeepAliveHandler

    def __init__(self, listener: socket.socket, google: Google, handshake: Handshake) -> None:
        self._google, self._handshake = google, handshake
        super().__init__(listener, self._view)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # This runs in the connection's own thread, so a stalled handshake delays no other client.
        with suppress(OSError), self._handshake(request) as connection:
            super().finish_request(connection, client_address)

    def _view(self, http: werkzeug.Request) -> werkzeug.Response:
        content = http.get_data()  # always, because the next request follows it on the connection
        status, headers, body = self._google.serve(
            http.method, http.host, http.full_path, http.headers, content
        )
        return werkzeug.Response(body, status, headers)
