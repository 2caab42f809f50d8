import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sendless.artifacts.gog import download
from sendless.artifacts.gog.fetch import fetch_build
from sendless.credentials.certificate import KeyPair
from sendless.errors import BadInput, Unreachable
from tests.artifacts.gog.files import archive, build, pin_of


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path)
        status, headers, body = self.server.routes.get(self.path.partition("?")[0], (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.rfile.read(1) if body is None else self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def https(tmp_path_factory):
    pair = KeyPair.self_signed("127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.ca = tmp_path_factory.mktemp("https") / "server.pem"
        server.ca.write_text(pair.chain_pem + pair.key_pem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(server.ca)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(https, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(https.ca))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    https.routes, https.requested = {}, []
    return https


def fetch(server, path, file):
    return fetch_build("read", "x86_64", pin_of(file, source=server.url + path), "0.37.0")


def test_a_download_is_cached_by_digest_and_a_damaged_copy_is_fetched_again(server, tmp_path):
    program = build(tmp_path / "gog")
    server.routes = {"/latest": (302, {"Location": "/gog"}, b""), "/gog": (200, {}, program.read_bytes())}
    cached = fetch(server, "/latest", program)
    assert (fetch(server, "/latest", program), server.requested) == (cached, ["/latest", "/gog"])
    cached.write_bytes(b"damaged")
    assert fetch(server, "/gog", program).read_bytes() == program.read_bytes()


def test_an_archive_labelled_as_gzip_encoded_keeps_its_digest(server, tmp_path):
    program = build(tmp_path / "gog").read_bytes()
    packed = archive(tmp_path / "gog.tar.gz", {"gog": program})
    server.routes = {"/gog.tar.gz": (200, {"Content-Encoding": "gzip"}, packed.read_bytes())}
    assert fetch(server, "/gog.tar.gz?signature=x", packed).read_bytes() == program


@pytest.mark.parametrize(
    ("response", "kind", "words"),
    [
        ((200, {}, b"another file"), BadInput, "do not trust it"),
        ((302, {"Location": "http://127.0.0.1:1/gog"}, b""), BadInput, "away from https"),
        ((302, {"Location": "ftp://127.0.0.1:1/gog"}, b""), BadInput, "away from https"),
        ((302, {"Location": "/gog"}, b""), BadInput, "redirects more than"),
        ((302, {"Location": "https://["}, b""), BadInput, "malformed"),
        ((404, {}, b""), BadInput, "answered 404"),
        ((200, {"Content-Length": str(1 << 40)}, b""), BadInput, "too large"),
        ((200, {}, bytes(300_000)), BadInput, "too large"),
        ((503, {}, b""), Unreachable, "answered 503"),
        ((200, {"Content-Length": "100"}, b"cut"), Unreachable, "failed or stalled"),
    ],
    ids=range(10),
)
def test_a_bad_download_is_explained_and_leaves_nothing(
    server, tmp_path, cache, monkeypatch, response, kind, words
):
    monkeypatch.setattr(download, "MAX_BYTES", 200_000)
    server.routes = {"/gog": response}
    with pytest.raises(kind, match=words) as caught:
        fetch(server, "/gog?signature=CANARY", build(tmp_path / "gog"))
    assert "CANARY" not in str(caught.value)
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize(
    ("limit", "body"), [("READ_TIMEOUT_SECONDS", None), ("TOTAL_TIMEOUT_SECONDS", b"slow")]
)
def test_a_stalled_or_slow_download_times_out(server, tmp_path, monkeypatch, limit, body):
    monkeypatch.setattr(download, limit, 0.1 if body is None else -1)
    server.routes = {"/gog": (200, {}, body)}
    with pytest.raises(Unreachable, match=r"stalled|too slow"):
        fetch(server, "/gog", build(tmp_path / "gog"))


def test_an_untrusted_server_is_refused(server, tmp_path, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(BadInput, match="certificate is not trusted"):
        fetch(server, "/gog", build(tmp_path / "gog"))
