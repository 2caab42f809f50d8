"""`sendless-lane`: run the startup checks, then serve the socket or test the credential."""

import argparse
import ctypes
import json
import os
import pwd
import shutil
import signal
import socket
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from sendless.host.common import locks, systemd
from sendless.host.common.executable import VerificationError
from sendless.host.common.lane_config import Credential, LaneConfig, StartupError
from sendless.host.common.serving import start_vital_thread
from sendless.host.common.wire import LaneError
from sendless.host.lane.gog import Keyring, LaneContext, VerifiedBuild
from sendless.host.lane.keep_alive import keep_alive
from sendless.host.lane.server import LIMITS, Lane, Limits, reject_pending

_PR_SET_DUMPABLE = 4


def main(
    argv: Sequence[str] | None = None,
    environment: Mapping[str, str] = {},
    limits: Limits = LIMITS,
    lane_class: type[Lane] | None = None,
) -> int:
    """gog gets `environment` and its own settings, and nothing from the environment of this process."""
    parser = argparse.ArgumentParser(description="One lane of one mailbox.")
    parser.add_argument("mode", choices=("serve", "prove"))
    parser.add_argument("config", help="the lane's lane.json")
    options = parser.parse_args(argv)
    os.umask(0o077)
    if options.mode == "prove":
        return _prove(options.config, environment, limits)
    return _serve(options.config, environment, limits, lane_class)


def _serve(path: str, environment: Mapping[str, str], limits: Limits, lane_class: type[Lane] | None) -> int:
    try:
        listener = systemd.listening_socket()
    except LookupError as error:
        print(f"sendless-lane: {error}", file=sys.stderr)
        return 1
    try:
        context = _load_context(path, environment)
        home_lock = _lock_home(context.config.home, limits.lock_timeout)
        _clear_home(context.config.home)
        drafts_lock = None if context.config.lock is None else os.open(context.config.lock, os.O_RDONLY)
        locks_held = [home_lock] if drafts_lock is None else [home_lock, drafts_lock]
        keyring = Keyring(context, context.config.home, pass_fds=locks_held)
        lane = (lane_class or _class_for(context))(context, keyring, limits, drafts_lock)
    except (StartupError, VerificationError, LaneError, OSError) as error:
        print(f"sendless-lane: {_one_line(error)} Run `sendless apply` to repair the lane.", file=sys.stderr)
        reject_pending(listener)
        return 1

    stop, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())  # works whichever thread receives the signal
    signal.signal(signal.SIGTERM, lambda *_: None)
    if authorized := lane.identity().authorized:
        start_vital_thread("keeping the token alive", lambda: keep_alive(lane.prove_token))
    status = "ready" if authorized else "waiting for authorization"
    systemd.notify(f"READY=1\nSTATUS={status}")
    lane.serve(listener, stop)
    return 0


def _prove(path: str, environment: Mapping[str, str], limits: Limits) -> int:
    try:
        context = _load_context(path, environment)
        proof = _class_for(context).prove(context, limits.read_timeout)
    except (StartupError, VerificationError, OSError) as error:
        proof = {"ok": False, "scopes": None, "problem": _one_line(error), "code": "unfit"}
    print(json.dumps(proof))
    return 0 if proof["ok"] else 1


def _class_for(context: LaneContext) -> type[Lane]:
    if context.config.kind != "read":
        return Lane
    from sendless.host.lane.reader import ReadLane  # the other lanes need not load TLS

    return ReadLane


def _load_context(path: str, environment: Mapping[str, str]) -> LaneContext:
    """The credential is read last, once the user and the builds have been verified."""
    # No core dump, and no other process of this user can read our memory.
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise StartupError("The kernel would not make this process non-dumpable.")
    config = LaneConfig.load(path)
    if (user := _current_user()) != config.user:
        raise StartupError(f"This lane must run as {config.user}, and is running as {user}.")
    gog = VerifiedBuild.open(config.gog)
    enrol = gog if config.enrol == config.gog else VerifiedBuild.open(config.enrol)
    return LaneContext(config, Credential.load(), gog, enrol, environment)


def _lock_home(home: str, timeout: float) -> int:
    """Check GOG_HOME, and lock it until this process exits.

    Every gog inherits the lock, so a killed lane's successor cannot start while a write is still running.
    """
    try:
        home_lock = os.open(home, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError as error:
        problem = f"GOG_HOME is not a directory that the lane can open: {error.strerror}"
        raise StartupError(f"{home}: {problem}.") from None
    info = os.fstat(home_lock)
    if (info.st_uid, mode := stat.S_IMODE(info.st_mode)) != (os.geteuid(), 0o700):
        expected = f"must have mode 0700 and belong to {_current_user()}"
        found = f"has mode {mode:04o} and belongs to uid {info.st_uid}"
        raise StartupError(f"{home}: GOG_HOME {expected}. It {found}.")
    if not locks.acquire(home_lock, timeout):
        raise StartupError(f"{home}: another lane, or a gog that it left running, is using it.")
    return home_lock


def _clear_home(home: str) -> None:
    """Removes everything, since gog would prefer a leftover service-account key or config to the keyring."""
    for entry in Path(home).iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _one_line(error: Exception) -> str:
    return " ".join(f"{error} {error.detail if isinstance(error, LaneError) else ''}".split())


def _current_user() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return f"uid {os.geteuid()}"
