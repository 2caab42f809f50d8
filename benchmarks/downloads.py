"""Serve a site's builds over https on loopback, and count what the controller asks for."""

import ssl
import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from sendless.cache import cache_dir
from sendless.credentials.certificate import KeyPair


@contextmanager
def builds_by_url(fleet):
    """Points the site at the server, with no build cached. Gives the count of requests for each file."""
    asked, folder = Counter(), fleet.lab.directory

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked[self.path] += 1

    pair, pem = KeyPair.self_signed("127.0.0.1"), folder / "downloads.pem"
    pem.write_text(pair.chain_pem + pair.key_pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    (folder / "cache/sendless").mkdir(parents=True)
    (folder / "cache/sendless/wheels").symlink_to(cache_dir("wheels"))
    fleet.env |= {"XDG_CACHE_HOME": str(folder / "cache"), "REQUESTS_CA_BUNDLE": str(pem), "no_proxy": "*"}
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder / "artifacts")) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        url = f"https://127.0.0.1:{server.server_port}/"
        fleet.site.write_text(fleet.site.read_text().replace('"artifacts/', f'"{url}'))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield asked
        finally:
            server.shutdown()
