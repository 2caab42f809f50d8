"""A real renderer behind a socket, with no sandbox and no user of its own."""

import atexit
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache

from sendless.host.renderer import client
from sendless.host.renderer.client import Renderer

DEADLINE_SECONDS = 600  # so that only processor time limits a call, and a busy machine cannot
_LAUNCH = """
import os, sys
os.dup2(0, 3)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1")
from sendless.host.renderer import main, operations
main.DEADLINE_SECONDS = {}
{}
sys.exit(main.main([]))
"""


@contextmanager
def running_renderer(prelude=""):
    """`prelude` is code that runs in it first."""
    client.DEADLINE_SECONDS = DEADLINE_SECONDS
    with tempfile.TemporaryDirectory(prefix="renderer-") as folder:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path := f"{folder}/renderer.sock")
            listener.listen(128)
            process = subprocess.Popen(
                [sys.executable, "-c", _LAUNCH.format(DEADLINE_SECONDS, prelude)], stdin=listener
            )
        with process:
            try:
                yield Renderer(path)
            finally:
                process.kill()


@cache
def shared_renderer():
    """One for all the tests of this process."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(running_renderer())
