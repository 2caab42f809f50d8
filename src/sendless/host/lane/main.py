"""`sendless-lane`: check everything, build a keyring, and then serve the socket or prove the credential."""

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
from sendless.host.common.executable import WrongFile
from sendless.host.common.lane_config import Credential, LaneConfig, Unfit
from sendless.host.common.wire import LaneError
from sendless.host.lane.gog import Checked, Keyring, Kit, prove
from sendless.host.lane.server import LIMITS, Lane, Limits, dismiss

_PR_SET_DUMPABLE = 4


def main(
    argv: Sequence[str] | None = None,
    environment: Mapping[str, str] = {},
    limits: Limits = LIMITS,
    serving: type[Lane] = Lane,
) -> int:
    """gog gets `environment` and its own settings, and nothing from the environment of this process."""
    parser = argparse.ArgumentParser(description="One lane of one mailbox.")
    parser.add_argument("mode", choices=("serve", "prove"))
    parser.add_argument("config", help="the lane's lane.json")
    options = parser.parse_args(argv)
    os.umask(0o077)
    if options.mode == "prove":
        return _prove(options.config, environment, limits)
    return _serve(options.config, environment, limits, serving)


def _serve(path: str, environment: Mapping[str, str], limits: Limits, serving: type[Lane]) -> int:
    try:
        listener = systemd.listening_socket()
    except LookupError as error:
        print(f"sendless-lane: {error}", file=sys.stderr)
        return 1
    try:
        kit = _check(path, environment)
        claim = _claim(kit.config.home, limits.wait)
        _wipe(kit.config.home)
        shared = None if kit.config.lock is None else os.open(kit.config.lock, os.O_RDONLY)
        held = [claim] if shared is None else [claim, shared]
        lane = serving(kit, Keyring(kit, kit.config.home, inherit=held), limits, shared)
    except (Unfit, WrongFile, LaneError, OSError) as error:
        print(f"sendless-lane: {_line(error)} Run `sendless apply` to repair the lane.", file=sys.stderr)
        dismiss(listener)
        return 1

    stop, signals = socket.socketpair()
    signals.setblocking(False)
    signal.set_wakeup_fd(signals.fileno())  # whichever thread the signal lands on
    signal.signal(signal.SIGTERM, lambda *_: None)
    status = "ready" if lane.identity().authorized else "waiting for authorization"
    systemd.notify(f"READY=1\nSTATUS={status}")
    lane.serve(listener, stop)
    return 0


def _prove(path: str, environment: Mapping[str, str], limits: Limits) -> int:
    try:
        proof = prove(_check(path, environment), limits.read)
    except (Unfit, WrongFile, OSError) as error:
        proof = {"ok": False, "scopes": None, "problem": _line(error), "code": "unfit"}
    print(json.dumps(proof))
    return 0 if proof["ok"] else 1


def _check(path: str, environment: Mapping[str, str]) -> Kit:
    """The credential is read last, and only by the right user with the right builds."""
    # No core dump, and no other process of this user can read our memory.
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise Unfit("The kernel would not make this process non-dumpable.")
    config = LaneConfig.load(path)
    if (user := _user()) != config.user:
        raise Unfit(f"This lane must run as {config.user}, and is running as {user}.")
    gog, enrol = Checked.open(config.gog), Checked.open(config.enrol)
    return Kit(config, Credential.load(), gog, enrol, environment)


def _claim(home: str, patience: float) -> int:
    """Check GOG_HOME and lock it for this process's life.

    Every gog inherits the lock. So when a lane is killed, the next cannot start while a write is still going.
    """
    try:
        claim = os.open(home, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError as error:
        problem = f"GOG_HOME is not a directory that the lane can open: {error.strerror}"
        raise Unfit(f"{home}: {problem}.") from None
    state = os.fstat(claim)
    if (state.st_uid, mode := stat.S_IMODE(state.st_mode)) != (os.geteuid(), 0o700):
        found = f"has mode {mode:04o} and belongs to uid {state.st_uid}"
        raise Unfit(f"{home}: GOG_HOME must have mode 0700 and belong to {_user()}. It {found}.")
    if not locks.acquire(claim, patience):
        raise Unfit(f"{home}: another lane, or a gog that it left running, is using it.")
    return claim


def _wipe(home: str) -> None:
    """Not only the keyring: a service-account key or a config file left here would outrank it."""
    for entry in Path(home).iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _line(error: Exception) -> str:
    return " ".join(f"{error} {error.detail if isinstance(error, LaneError) else ''}".split())


def _user() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return f"uid {os.geteuid()}"
