"""Time contenders in alternating rounds."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from statistics import median

WEIGH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def race(contenders: Mapping[str, Callable], rounds: int, before=None, after=None) -> dict[str, float]:
    """Each one's median seconds. The order turns round each time, and `before` and `after` are not timed."""
    times = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            if before:
                before()
            started = time.perf_counter()
            contenders[name]()
            times[name].append(time.perf_counter() - started)
            if after:
                after()
    return {name: median(seconds) for name, seconds in times.items()}


def run(*argv, env=None) -> str:
    """What a command printed. It has to succeed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        code = subprocess.call(argv, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        output.seek(0)
        errors.seek(0)
        if code:
            raise SystemExit(f"{argv} exited with {code}:\n{output.read()}{errors.read()}")
        return output.read()


def weigh(*argv, env=None) -> tuple[str, float]:
    """Also its peak memory in MB. A child's peak starts from its parent's, so a small process starts it."""
    printed, _, peak = run(sys.executable, "-Sc", WEIGH, *argv, env=env).rstrip().rpartition("\n")
    return printed, float(peak)


def row(work: str, result: str) -> None:
    print(f"| {work} | {result} |", flush=True)
