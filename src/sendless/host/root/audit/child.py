"""Run a function in a forked process. If it fails, dies or hangs, that is an error and never a result."""

import os
import pickle
import select
import signal
import time
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from sendless.host.root.audit.system import CollectionError, safe_message

T = TypeVar("T")
GRACE_SECONDS = 1


class Child(Generic[T]):
    """It starts at once, and is killed at the end of its `with`. No other thread may be running."""

    def __init__(self, function: Callable[[], T], timeout: float, name: str) -> None:
        self._name, self._timeout, self._deadline = name, timeout, time.monotonic() + timeout
        self._reader, writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(self._reader)  # so that its write fails, and does not block, if the parent has died
                try:
                    outcome: object = function()
                except Exception as error:
                    outcome = CollectionError(safe_message(error))
                with open(writer, "wb") as pipe:
                    pickle.dump(outcome, pipe)
            finally:
                os._exit(0)
        os.close(writer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._reader)
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, os.WNOHANG)  # a child that is stuck in a file system must not block the audit

    def result(self) -> T:
        received = bytearray()
        # It may have finished long ago, with an answer that is larger than a pipe holds.
        while select.select([self._reader], [], [], max(self._deadline - time.monotonic(), GRACE_SECONDS))[0]:
            if not (chunk := os.read(self._reader, 1 << 16)):
                break
            received += chunk
        else:
            raise CollectionError(f"{self._name} did not finish in {self._timeout:.0f} s")
        try:
            result: T = pickle.loads(received)
        except (EOFError, pickle.UnpicklingError):
            raise CollectionError(f"{self._name} was killed") from None
        if isinstance(result, CollectionError):
            raise result
        return result
