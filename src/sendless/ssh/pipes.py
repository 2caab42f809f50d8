"""Feed a process and read from it at once. `communicate` would hold all of the input and the output."""

import os
import selectors
import subprocess
import time
from collections.abc import Iterable, Iterator
from typing import Any

BLOCK = 1 << 18


def exchange(
    process: "subprocess.Popen[bytes]",
    stdin: Iterable[bytes] | None,
    stderr: bytearray,
    timeout: float | None,
    only_silence: bool = False,
) -> Iterator[bytes]:
    """Yields each line of its stdout. With None for `stdin`, that stays open.

    It raises TimeoutError after `timeout` seconds in all or, with `only_silence`, of no traffic.
    """
    pipes: tuple[Any, Any, Any] = process.stdin, process.stdout, process.stderr
    into, out, err = pipes
    blocks, unsent, line = (x for x in stdin or () if x), memoryview(b""), bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(out, selectors.EVENT_READ)
        selector.register(err, selectors.EVENT_READ)
        if stdin is not None:
            os.set_blocking(into.fileno(), False)
            selector.register(into, selectors.EVENT_WRITE)
        started = time.monotonic()
        while selector.get_map():
            left = timeout if only_silence or timeout is None else started + timeout - time.monotonic()
            if (left is not None and left <= 0) or not (ready := selector.select(left)):
                raise TimeoutError
            for key, _ in ready:
                if key.events == selectors.EVENT_WRITE:
                    unsent = unsent or memoryview(next(blocks, b""))
                    if unsent and (written := _write(key.fd, unsent)) is not None:
                        unsent = unsent[written:]
                    else:
                        selector.unregister(into)
                        into.close()
                elif not (block := os.read(key.fd, BLOCK)):
                    selector.unregister(key.fileobj)
                elif key.fileobj is err:
                    stderr += block
                else:
                    *ends, start = block.split(b"\n")
                    for end in ends:
                        yield b"".join((line, end))
                        line.clear()
                    line += start


def _write(descriptor: int, data: memoryview) -> int | None:
    """None if nothing reads any longer. The process's exit status then says why."""
    try:
        return os.write(descriptor, data)
    except BlockingIOError:
        return 0
    except BrokenPipeError:
        return None
