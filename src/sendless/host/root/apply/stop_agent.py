"""Stop an agent that is a danger: pause it, and end whatever else runs as its user."""

import os
import pwd
import signal
from contextlib import suppress
from dataclasses import dataclass

from sendless.host.root.apply.pause_agent import PauseRequest, pause_agent

NO_USER = 65535  # which no account may have, since it is -1 to 16-bit calls


@dataclass(frozen=True)
class StopRequest:
    pause: PauseRequest
    user: str


def stop_agent(request: StopRequest) -> None:
    pause_agent(request.pause)
    with suppress(KeyError):
        uid = pwd.getpwnam(request.user).pw_uid
        # Under a shared uid, such as root's, the processes may be somebody else's.
        if sum(entry.pw_uid == uid for entry in pwd.getpwall()) == 1:
            _kill_all(uid)


def _kill_all(uid: int) -> None:
    """One call signals them all, so none escapes by forking.

    The caller has only that effective uid. With the real or the saved one too, they could kill it first.
    """
    if (child := os.fork()) == 0:
        try:
            os.setresuid(NO_USER, uid, NO_USER)
            os.kill(-1, signal.SIGKILL)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
