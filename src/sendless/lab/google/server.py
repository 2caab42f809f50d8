"""Serves the stand-in for Google over HTTPS, directly and as a proxy. It opens no connection itself."""

import socket
from pathlib import Path

import werkzeug

from sendless.lab import web
from sendless.lab.google.service import Google
from sendless.lab.google.tls import HOSTNAMES, context_for, new_authority


def proxy_env(port: int, ca: Path) -> dict[str, str]:
    """Sends a process's HTTPS, except to loopback, to the proxy on `port`, and makes it trust only `ca`."""
    proxies = {"https_proxy": f"http://127.0.0.1:{port}", "no_proxy": "localhost,127.0.0.1,::1"}
    upper_case = {name.upper(): value for name, value in proxies.items()}
    return proxies | upper_case | {"SSL_CERT_FILE": str(ca), "REQUESTS_CA_BUNDLE": str(ca)}


class GoogleServer(Google):
    """Writes its CA certificate to `ca`, and serves as a proxy on loopback until it is closed."""

    def __init__(self, ca: Path) -> None:
        super().__init__()
        self.authority = new_authority(ca)
        self._tls = context_for(self.authority, *HOSTNAMES)
        proxy = socket.create_server(("127.0.0.1", 0))
        self._servers = [web.KeepAliveServer(proxy, self._view, self._accept_tunnel)]
        self.proxy_port = self._servers[0].port
        self.env = proxy_env(self.proxy_port, ca)

    def serve_https(self, listener: socket.socket) -> None:
        """Also serve clients that connect directly, as the lab's hosts do."""
        self._servers.append(web.KeepAliveServer(listener, self._view, self._accept_tls))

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

    def _view(self, http: werkzeug.Request) -> werkzeug.Response:
        content = http.get_data()
        status, headers, body = self.serve(http.method, http.host, http.full_path, http.headers, content)
        return werkzeug.Response(body, status, headers)
