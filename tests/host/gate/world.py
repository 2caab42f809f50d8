"""A gate, its lanes, gog and Google in one process, where a tool call takes milliseconds.

Gate, ledger, client, sockets and lane servers are the real ones. The stand-in for gog, retries included,
is called as a function and reaches the stand-in for Google without HTTP.
"""

import email
import email.policy
import json
import pwd
import socket
import sqlite3
import tempfile
import threading
from base64 import urlsafe_b64decode
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from email.message import EmailMessage
from email.utils import make_msgid
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from sendless.host.common import hash_chain
from sendless.host.common.executable import ProcessResult
from sendless.host.common.lane_config import Build, Credential, LaneConfig
from sendless.host.common.operations import SCOPES, allowed_commands, gog_flags, kit_profile
from sendless.host.common.wire import Code, LaneError
from sendless.host.gate.config import Review
from sendless.host.gate.dispatch import Gate
from sendless.host.gate.store.ledger import Ledger
from sendless.host.lane import budget, failures, reader
from sendless.host.lane.gog import Output
from sendless.host.lane.https import Reply
from sendless.host.lane.server import LIMITS, Lane
from sendless.host.send import ledger as sends
from sendless.host.send.runner import SendRunner
from sendless.lab.gog.program import api
from sendless.lab.gog.program import common as gog_program
from sendless.lab.gog.program import main as gog_main
from sendless.lab.google.service import Google
from sendless.lab.google.wire import ConnectionCut
from tests.host.gate.running import Refused, create_stores, gate_config
from tests.host.lane.running import ACCOUNT, BUDGET, CURRENT_USER

SECOND_APPROVER = pwd.getpwnam("daemon")
NOTE = {"to": ["buyer@example.org"], "subject": "Quote", "body": "As promised."}

_gog_log = threading.local()


class InProcessHttps:
    """Replaces the read lane's connections."""

    def __init__(self, google, lane):
        self._google, self._lane = google, lane

    def post(self, host, path, headers, body, limit):
        try:
            status, found, content = self._lane.around(
                [path], lambda: self._google.serve("POST", host, path, headers, body)
            )
        except ConnectionCut:
            raise LaneError(Code.FAILED, "The lane could not reach Google, or lost its connection.") from None
        if len(content) > limit:
            raise failures.too_large()
        return Reply(status, {name.lower(): value for name, value in found.items()}, content)


class InProcessLane:
    """Replaces a lane's keyring and gog. `around(arguments, run)` wraps each run of gog, and each batch."""

    def __init__(self, google, folder, kind, version, mailbox, account, lock, agents):
        build = Build(kind, "gog", "0" * 64, version, kit_profile(kind))
        self.config = LaneConfig(
            mailbox, kind, account, "sendless", CURRENT_USER, "/home", build, build, (CURRENT_USER,)
        )
        if kind == "read":
            self.config = replace(self.config, agents=agents, budget=BUDGET)
        if kind == "send":
            Path(folder, mailbox).mkdir()
            create_stores(Path(folder, mailbox), sends.SCHEMA)
            self.config = replace(
                self.config,
                ledger=f"{folder}/{mailbox}",
                renderer=f"{folder}/renderer.sock",
                callers=(CURRENT_USER, SECOND_APPROVER.pw_name),
            )
        self.around = lambda _, run: run()
        self.extra = {}  # flags to add after the lane has built the command, by the command's last word
        self.granted = SCOPES[kind]
        self._google, self._client = google, google.add_client()["installed"]
        self._token = google.issue_token(self._client["client_id"], account, SCOPES[kind])
        self._build = gog_program.Build(version, version < "0.37", build.profile, allowed_commands(kind), [])
        self.gog = SimpleNamespace(
            version=version,
            profile=build.profile,
            commands=allowed_commands(kind),
            executable=SimpleNamespace(sha256=build.sha256),
        )
        self.credential = Credential(self._client["client_id"], self._client["client_secret"], self._token)
        kit = SimpleNamespace(config=self.config, gog=self.gog, credential=self.credential, environment={})
        self._lock = lock.open() if lock else None
        serving = {"read": reader.ReadLane, "send": SendRunner}.get(kind, Lane)
        with patch.object(reader, "HttpsPool", lambda _: InProcessHttps(google, self)):
            self.server = serving(kit, self, LIMITS, self._lock and self._lock.fileno())

        Path(folder, "lanes").mkdir(exist_ok=True)
        self.socket = f"{folder}/lanes/{mailbox}-{kind}.sock"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.socket)
        self._listener.listen(128)
        self._stop = socket.socketpair()
        self._thread = threading.Thread(
            target=self.server.serve, args=(self._listener, self._stop[0]), daemon=True
        )
        self._thread.start()

    def close(self):
        self._stop[1].close()
        self._thread.join()
        self._stop[0].close()
        self._listener.close()
        if self._lock:
            self._lock.close()

    def scopes(self):
        return self.granted

    def call(self, arguments, *, timeout, writes=False):
        def run():
            token = api.exchange(self._client, self._token)["access_token"]
            fixed = [
                *gog_flags(self.config.kind),
                f"--account={self.config.account}",
                f"--access-token={token}",
                *["--verbose"] * writes,
            ]
            extra = [flag for word in arguments[:3] for flag in self.extra.get(word, ())]
            return json.dumps(gog_main._run(self._build, [*fixed, *arguments, *extra])).encode()

        _gog_log.lines = []
        try:
            content = self.around(arguments, run)
            return Output(content, writes and failures.may_have_replayed("\n".join(_gog_log.lines)))
        except gog_program.Failure as failure:
            outcome = ProcessResult(failure.code, b"", "\n".join([*_gog_log.lines, str(failure)]))
            raise failures.to_lane_error(outcome, self.config, writes=writes) from None


class Agent:
    """Calls the tools of `self.gate`, whose lanes reach `self.google`."""

    _keys = count()

    def call(self, tool, /, **arguments):
        result = self.gate.call(tool, arguments)
        if result.refused:
            raise Refused(result.text)
        return json.loads(result.text)

    def write(self, tool, /, **arguments):
        """Call with a new key."""
        return self.call(tool, **{"idempotency_key": f"key-{next(self._keys)}", **arguments})

    def refusal(self, tool, /, **arguments):
        result = self.gate.call(tool, arguments)
        assert result.refused, result.text
        return result.text

    def found(self, query="in:anywhere", **arguments):
        return [hit["message_id"] for hit in self.call("search", query=query, **arguments)["messages"]]

    def logged(self):
        with hash_chain.opened(self.gate.log.path) as db:
            return [json.loads(entry) for [entry] in db.execute("SELECT entry FROM entries ORDER BY seq")]

    def deliver(self, raw, labels=("INBOX", "UNREAD"), age=0):
        return self.google.deliver(ACCOUNT, raw, labels, age)

    def draft(self, receipt):
        return drafts_in(self.google)[receipt["draft_id"]]


class World(Agent):
    def __init__(
        self,
        *,
        lanes=("read", "draft", "organize"),
        version="0.37.0",
        mailboxes=None,
        agents=("assistant",),
        **policy,
    ):
        """`agents` have a share of the budget each. Any other agent draws on the first one's."""
        self._agents = agents
        self.google, self._stack = Google(), ExitStack()
        # In memory, since waiting for the ledger's every commit to reach a disk would take most of the time.
        folder = tempfile.TemporaryDirectory(prefix="world-", dir="/dev/shm")
        self.folder = Path(self._stack.enter_context(folder))
        self._stack.enter_context(patch.object(api, "_https", self._https))
        self._stack.enter_context(
            patch.object(api, "time", SimpleNamespace(sleep=lambda _: None, time=float))
        )
        self._stack.enter_context(patch.object(api, "_log", lambda line: _gog_log.lines.append(line)))
        self._stack.enter_context(patch.object(budget, "time", SimpleNamespace(monotonic=self.google.now)))
        self.waits = []  # the seconds of each wait by a gate, which only move Google's clock
        lock = self.folder / "drafts.lock"
        lock.touch()
        locks = {"draft": lock, "send": lock} if "send" in lanes else {}
        self._all = [
            self._stack.enter_context(
                closing(
                    InProcessLane(self.google, self.folder, kind, version, *mailbox, locks.get(kind), agents)
                )
            )
            for mailbox in (mailboxes or {"team": ACCOUNT}).items()
            for kind in lanes
        ]
        self.lanes = {lane.config.kind: lane for lane in reversed(self._all)}
        self.box = self.google.mailbox(ACCOUNT)
        self.configure(**policy)
        self.outbox = Path(self.config.outbox)
        self.ledger = Ledger(Path(self.config.state), self.google.now)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.google.clear_faults()
        self._stack.close()

    def configure(self, **settings):
        """Restart the gate with new settings and the same ledger."""
        self.gate = self._gate(self.folder, **settings)
        self.config = self.gate.config

    def agent(self, name, **settings):
        """One more agent on the same lanes, with a gate and a ledger of its own."""
        agent = Agent()
        agent.google, agent.gate = self.google, self._gate(self.folder / name, **settings)
        return agent

    def _gate(self, folder, others=(), catch_all=False, approvers=(CURRENT_USER,), **policy):
        flags = {name: policy.pop(name, False) for name in ("scheduled", "closed")}
        config = gate_config(folder, [lane for lane in self._all if lane.config.kind != "send"], **policy)
        shared = {"others": tuple(others), "catch_all": catch_all}
        mailboxes = {name: mailbox.model_copy(update=shared) for name, mailbox in config.mailboxes.items()}
        review = Review(approvers=approvers, send_lanes=tuple(mailboxes) if "send" in self.lanes else ())
        more = {"mailboxes": mailboxes, "review": review, **flags}
        more["agent"] = folder.name if folder.name in self._agents else self._agents[0]
        return Gate(config.model_copy(update=more), clock=self.google.now, sleep=self._sleep)

    def _sleep(self, seconds):
        self.waits.append(seconds)
        self.google.advance(seconds)

    @contextmanager
    def spending(self):
        """Gives a list that, when the block ends, holds the requests that reached Gmail in it."""
        requests, start = [], len(self.google._log)
        try:
            yield requests
        finally:
            requests += [each for each in self.google.requests(start) if each["path"].startswith("/gmail")]

    def writes(self):
        """The requests so far that could have changed a mailbox."""
        requests = self.google.requests()
        return [each for each in requests if each["method"] != "GET" and each["path"].startswith("/gmail")]

    def sql(self, statement):
        with closing(sqlite3.connect(self.ledger.path)) as db, db:
            return db.execute(statement).fetchall()

    def _https(self, method, host, url, body, headers):
        try:
            status, found, content = self.google.serve(method, host, url, headers, body or b"")
        except ConnectionCut:
            raise gog_program.Failure(gog_program.ERROR, "EOF") from None
        return status, found, json.loads(content or b"{}")


def letter(body="Please send a quote.", html=None, files=(), **headers):
    """A message from a buyer. An underscore in a header's name is a hyphen, and None leaves it out."""
    mail = EmailMessage()
    usual = {
        "From": "Buyer <buyer@example.org>",
        "To": ACCOUNT,
        "Subject": "Quote",
        "Message_ID": make_msgid(domain="example.org"),
    }
    for name, value in (usual | headers).items():
        if value is not None:
            mail[name.replace("_", "-")] = value
    mail.set_content(body)
    if html:
        mail.add_alternative(html, subtype="html")
    for name, data in files:
        mail.add_attachment(data, "application", "octet-stream", filename=name)
    return mail.as_bytes()


def drafts_in(google, account=ACCOUNT):
    """By id, read with none of the gate's own code."""
    return {
        draft["id"]: email.message_from_bytes(
            urlsafe_b64decode(draft["raw"] + "=="), policy=email.policy.default
        )
        for draft in google.mail(account)["drafts"]
    }


def text_of(message, kind="plain"):
    return message.get_body([kind]).get_content().replace("\r\n", "\n").removesuffix("\n")


def files_of(message):
    return [(part.get_filename(), part.get_payload(decode=True)) for part in message.iter_attachments()]


def people_in(message, header):
    return [(each.display_name, each.addr_spec) for each in getattr(message[header], "addresses", ())]
