"""A real lane process behind a socket, with no root and no systemd.

This object stands in for systemd. It owns the socket, so callers wait in the backlog while no lane runs.
"""

import hashlib
import json
import os
import pwd
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import sendless
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.lane_config import CREDENTIAL_NAME, Build, LaneConfig
from sendless.host.common.operations import SCOPES, kit_profile

ACCOUNT = "ops@example.com"
CURRENT_USER = pwd.getpwuid(os.geteuid()).pw_name
BUDGET = 5700  # as a host's agents have it by default
LAUNCH = Path(__file__).with_name("launch.py")


class StartFailed(Exception):
    """The message is the lane's whole log."""


def pinned_build(kind, path, version="0.37.0", profile=None):
    return Build(
        kind, str(path), _digest(path, os.stat(path).st_mtime_ns), version, profile or kit_profile(kind)
    )


@cache
def _digest(path, _mtime):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class RunningLane:
    """`config` and `credential` can be changed before a start. `limits` are those of `server.Limits`."""

    def __init__(
        self,
        kind,
        builds,
        google,
        *,
        account=ACCOUNT,
        mailbox="team",
        user=CURRENT_USER,
        per_lane=False,
        **limits,
    ):
        # Not under pytest's tmp_path, which can be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="lane-"))
        self.folder.chmod(0o755)
        self.home, self.tmp, self.log = self.folder / "home", self.folder / "tmp", self.folder / "log"
        for private in (self.home, self.tmp):
            private.mkdir(mode=0o700)
            shutil.chown(private, user)
        names = (kind, "enrol") if per_lane else ("send" if kind == "send" else "mail", "mail")
        gog, enrol = (pinned_build(name, builds[name], builds.version) for name in names)
        self.config = LaneConfig(
            mailbox, kind, account, "sendless", user, str(self.home), gog, enrol, (CURRENT_USER,)
        )
        if kind == "read":
            self.config = replace(self.config, agents=("assistant",), budget=BUDGET)

        client = google.add_client()["installed"]
        self.credential = {
            "client_id": client["client_id"],
            "client_secret": client["client_secret"],
            "refresh_token": google.issue_token(client["client_id"], account, SCOPES[kind]),
        }

        self.socket = str(self.folder / "lane.sock")
        self.client = LaneClient(self.socket)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.socket)
        self._listener.listen(128)
        os.chmod(self.socket, 0o666)
        self.environment = dict(google.env)
        self._settings = {"listener": self._listener.fileno(), "limits": limits, "user": user}
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Returns when the lane has told systemd that it is ready."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, self.log.open("a") as log:
            manager.bind("")
            self.process = self._spawn(
                "serve", stderr=log, NOTIFY_SOCKET=f"@{manager.getsockname()[1:].decode()}"
            )
            while not select.select([manager], [], [], 0.1)[0]:
                if self.process.poll() is not None:
                    raise StartFailed(self.log.read_text())
            self.notification = manager.recv(4096).decode()
        return self

    def prove(self):
        """The exit code and the document of `sendless-lane prove`."""
        with self._spawn("prove", stdout=subprocess.PIPE) as process:
            document = json.load(process.stdout)
        return process.returncode, document

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """Sends SIGKILL to the lane alone. A running gog survives, which systemd would not allow."""
        self.process.kill()
        self.process.wait()

    def close(self):
        if self.process:
            self.kill()
        self._listener.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self, mode, stdout=None, stderr=None, **environment):
        (self.folder / "lane.json").write_text(json.dumps(asdict(self.config)))
        (self.folder / CREDENTIAL_NAME).write_text(json.dumps(self.credential))
        settings = json.dumps({**self._settings, "environment": self.environment})
        environment["PYTHONPATH"] = str(Path(sendless.__file__).parents[1])  # the code under test
        return subprocess.Popen(
            [sys.executable, LAUNCH, settings, mode, self.folder / "lane.json"],
            env={"CREDENTIALS_DIRECTORY": str(self.folder), "TMPDIR": str(self.tmp), **environment},
            pass_fds=[self._listener.fileno()],
            stdout=stdout,
            stderr=stderr,
        )
