"""The page and its activity reader, on loopback, in front of an in-process gate and lanes."""

import html
import re
import secrets
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import requests
from anyio.from_thread import start_blocking_portal

from sendless.host.activity import main as activity
from sendless.host.common import approvers, invitations, pause, rpc, web_server
from sendless.host.common.connections import ConnectionLimiter
from sendless.host.common.serving import serve_in_threads
from sendless.host.gate.server.approvals import ApprovalServer
from sendless.host.page.config import AgentConfig, PageConfig
from sendless.host.page.context import Context
from sendless.host.page.server import Guard
from sendless.host.page.store import Store, hash_of
from sendless.lab import working_day
from sendless.lab.model import Found
from tests.host.gate.approval_setup import ApprovalWorld
from tests.host.gate.world import NOTE, SECOND_APPROVER
from tests.host.lane.running import ACCOUNT, CURRENT_USER

OWNERS = ("dana", "eli")
STRANGER = "finn"  # owns another agent on the same page
HEALTHY = {
    "pause": None,
    "units": {"gate": True, "openclaw": True},
    "lanes": {"team-read": "ok", "team-send": "ok"},
    "routines": [],
    "self_checks": [{"health": "pass", "time": "2026-01-05T10:00:00Z"}],
}


class PageWorld(ApprovalWorld):
    """This process is the page's user. SECOND_APPROVER has a terminal."""

    def __init__(self):
        super().__init__()
        enter = self._stack.enter_context
        enter(patch.object(approvers, "PAGE_USER", CURRENT_USER))
        enter(patch.object(pause, "FOLDER", str(self.folder / "paused")))
        self.deciders = (SECOND_APPROVER.pw_name, *approvers.of_owners(OWNERS))
        self.runner.server._config = replace(self.runner.config, callers=self.deciders)
        reader = activity.ActivityConfig(
            "assistant", str(self.gate.log.path), {"team": self.lanes["read"].socket}
        )
        self._start_service("activity.sock", partial(activity.handle, reader))
        (self.folder / "page").mkdir()
        self.store = Store(str(self.folder / "page"), self.google.now)
        limiter = ConnectionLimiter(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://localhost:{limiter.getsockname()[1]}"
        self._guard = Guard.__new__(Guard)
        self._limiter = limiter
        self.configure()
        serving = enter(start_blocking_portal()).start_task_soon(web_server.serve, self._guard, limiter, None)
        self._stack.callback(limiter.close)
        self._stack.callback(serving.cancel)

    def configure(self, page=None, timezone="UTC", **settings):
        """Restarts the gate and the page."""
        if not hasattr(self, "deciders"):
            return super().configure(**settings)
        super().configure(approvers=self.deciders, **settings)
        agent = AgentConfig(
            name="assistant",
            owners=OWNERS,
            timezone=timezone,
            accounts={"team": ACCOUNT},
            shared=("team",) if settings.get("others") else (),
            can_send=True,
            has_routines=True,
            is_closed=True,
            policy=self.config.policy,
            review_socket=str(self.review_socket),
            activity_socket=str(self.folder / "activity.sock"),
        )
        other = {"name": "other", "owners": (STRANGER,), "review_socket": str(self.folder / "other.sock")}
        config = PageConfig(
            url=self.url,
            behind_proxy=False,
            state=str(self.folder / "page"),
            renderer=str(self.folder / "renderer.sock"),
            helper=str(self.folder / "helper.sock"),
            agents=(agent, agent.model_copy(update=other)),
        )
        self.context = Context(config.model_copy(update=page), self.store, self.google.now)
        return self._guard.__init__(self.context, self._limiter)

    def answer_for_root(self, **found):
        """Only root on a host can run the helper, and test_on_a_host.py has it answer these keys."""
        health = HEALTHY | found
        self._start_service("helper.sock", lambda operation, *_: health.get(operation, health))

    @contextmanager
    def another_site(self, content):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{content}".encode())

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
            threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
            yield f"http://localhost:{site.server_port}"
            site.shutdown()

    def _start_service(self, name, handle):
        listener = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(self.folder / name))
        listener.listen()
        stop, stopper = map(self._stack.enter_context, socket.socketpair())
        serve_one = partial(rpc.serve_one, users=[CURRENT_USER], handle=handle)
        thread = threading.Thread(target=serve_in_threads, args=(listener, serve_one, 4, stop), daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(stopper.close)

    def invitation(self, owner="dana", seconds=3600):
        token = invitations.PREFIX + secrets.token_hex(16)
        self.store.invite(hash_of(token), owner, "ops@controller", seconds)
        return f"{self.url}/enrol#{token}"

    def client(self, owner="dana"):
        """A program with an owner's session and no passkey, or with no session."""
        client = Client(self.url)
        if owner:
            token = self.invitation(owner).partition("#")[2]
            passkey = self.store.enrol(token, secrets.token_hex(6), "Test", b"", 0)
            client.headers["cookie"] = f"sendless={self.store.start_session(passkey)}"
        return client

    def ask_to_send(self, **draft):
        """Returns the request's path."""
        self.receipt = self.write("create_draft", **NOTE | draft)
        return path_of(self.call("request_send", draft_id=self.receipt["draft_id"])["approval_id"])

    def ask_to(self, tool, message_id):
        return path_of(self.write(tool, message_id=message_id)["approval_id"])

    def at_a_terminal(self, operation, **arguments):
        return ApprovalServer(self.gate)._handle(operation, arguments, SECOND_APPROVER.pw_uid)

    def state_of(self, path):
        return self.at_a_terminal("get", id=path.rpartition("/")[2])["state"]

    def decisions(self):
        return [(x["approver"], x["ids"]["state"]) for x in self.logged() if x["tool"] == "(review)"]

    def play_a_day(self):
        self.configure(rules=working_day.RULES, labels=working_day.LABELS)
        play(working_day.deliver(self.google, ACCOUNT), lambda *call: self.gate.call(*call).text)


def play(steps, call):
    """Make a scripted model's calls, with no model. `call` returns a tool's text."""
    last = ""
    for step in steps:
        arguments = {
            name: re.search(value.pattern, last)[1] if isinstance(value, Found) else value
            for name, value in step["arguments"].items()
        }
        last = call(step["tool"], arguments)


def path_of(request_id):
    return f"/agents/assistant/requests/{request_id}"


class Client(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **{"timeout": 60, "allow_redirects": False} | options)

    def submit(self, path, **form):
        """As one of the page's own forms would."""
        with suppress(TypeError):
            form.setdefault("csrf", re.search(r'name="csrf" value="(\w+)"', self.get("/nothing").text)[1])
        return self.post(path, data=form, headers={"origin": self.url})

    def read(self, path):
        """The screen's words."""
        main = self.get(path).text.partition("<main")[2]
        return " ".join(
            html.unescape(re.sub(r"</?bdi>|(<[^>]*>)", lambda tag: " " * bool(tag[1]), main)).split()
        )
