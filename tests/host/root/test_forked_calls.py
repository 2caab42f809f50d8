"""The calls that run beside a snapshot. One that fails gives no result, which the controller never trusts."""

import subprocess
import sys

import pytest

SCRIPT = """
import os, signal
from sendless.host.root.apply.snapshot import _fork
with open(os.devnull) as lock_file:
    print(_fork(lambda: {call}, lock_file)())
"""


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ("['x' * 200_000, {1}]", ["x" * 200_000, [1]]),
        ("1 / 0", None),
        ("os.kill(os.getpid(), signal.SIGKILL)", None),
        ("os.fstat(lock_file.fileno())", None),
    ],
    ids=["more than a pipe holds", "an error", "killed", "it does not hold the lock"],
)
def test_a_call_gives_its_whole_result_or_none(call, result):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT.format(call=call)], text=True)
    assert printed == f"{result}\n"
