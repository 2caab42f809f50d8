"""The egress service in this process, in front of an upstream that records what reaches it."""

import http.client
import json
import socket
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

from werkzeug import Response

from sendless.host.common.key_endpoints import INFERENCE_PATHS, Endpoint
from sendless.host.common.serving import serve_in_threads
from sendless.host.egress.config import EgressConfig, Route
from sendless.host.egress.server import Server
from sendless.lab import web

KEYS = {
    "MODEL_KEY": "sk-the/real+key",
    "BOT_TOKEN": "7000:the-real-token",
    "PLAN": "sk-ant-oat01-real",
    "WORD": "ollama",
}
OWNER, GROUP = 123456789, -1001234
ANTHROPIC, COMPLETIONS, RESPONSES = INFERENCE_PATHS


class RunningEgress(ExitStack):
    def __init__(self):
        super().__init__()
        upstream = web.Server(socket.create_server(("127.0.0.1", 0)), self._record)
        self.callback(upstream.shutdown)
        self.upstream_port, url = upstream.port, f"http://127.0.0.1:{upstream.port}"
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port, closed = listener.getsockname()[1], self.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        self.closed_port = closed.getsockname()[1]
        routes = {
            f"model/{api}": Route(Endpoint("MODEL_KEY", api, f"{url}/v1"), ["m"]) for api in INFERENCE_PATHS
        }
        routes |= {
            "model/plan": Route(Endpoint("PLAN", ANTHROPIC, url), None),
            "model/word": Route(Endpoint("WORD", COMPLETIONS, url), ["m"]),
            "model/local": Route(Endpoint("", COMPLETIONS, url, headers={"X-Tenant": "ours"}), ["m"]),
            "model/down": Route(
                Endpoint("MODEL_KEY", COMPLETIONS, f"http://127.0.0.1:{self.closed_port}"), ["m"]
            ),
            "telegram/default": Route(Endpoint("BOT_TOKEN", "telegram", url), [str(OWNER), str(GROUP)]),
        }
        self.allow_hosts, self.received, self.refusals = [], [], []
        config = EgressConfig(f"127.0.0.1:{self.port}", routes, self.allow_hosts, "")
        self.server = Server(config, KEYS, self.refusals.append)
        stop, stopper = map(self.enter_context, socket.socketpair())
        threading.Thread(
            target=serve_in_threads, args=(listener, self.server.serve, 16, stop), daemon=True
        ).start()
        self.callback(stopper.send, b"x")

    def reset(self):
        for collected in (self.allow_hosts, self.received, self.refusals):
            collected.clear()
        self.answer = lambda request: web.json_response({"ok": True})

    def _record(self, request) -> Response:
        body = request.get_data()
        files = {name: (file.filename, file.read()) for name, file in request.files.items()}
        fields = json.loads(body) if request.is_json else request.form.to_dict()
        seen = {"path": request.full_path.rstrip("?"), "headers": request.headers}
        self.received.append(SimpleNamespace(**seen, body=body, fields=fields, files=files))
        return self.answer(request)

    def connect(self, source="127.0.0.1"):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, 60, (source, 0)))

    def request(self, method, path, body=None, headers=None, source="127.0.0.1"):
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **(headers or {})}
        with self.connect(source) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())

    def ask(self, api, headers=None, route=None, **fields):
        return self.request(
            "POST", f"/model/{route or api}{INFERENCE_PATHS[api]}", {"model": "m", **fields}, headers
        )

    def bot(self, method, body=None, headers=None, /, **fields):
        return self.request("POST", f"/telegram/default/bot1:agents-own/{method}", body or fields, headers)

    def refused(self, response):
        """The reason, if nothing left and the refusal was both answered and reported."""
        reason = json.loads(response.body)["error"]["type"]
        assert (self.received, self.refusals) == ([], [reason])
        assert response.status in (400, 403, 413)
        self.refusals.clear()
        return reason
