"""Runs an interactive command in a pseudo-terminal, for the demo and the tests."""

import io
from collections.abc import Mapping, Sequence

import pexpect

from sendless.errors import SendlessError


def run_in_terminal(
    command: Sequence[object], answers: Sequence[tuple[str, str]], env: Mapping[str, str] | None = None
) -> tuple[int | None, str]:
    """Wait for each prompt and type its answer. Returns the exit code and the terminal's output."""
    program, *arguments = map(str, command)
    output = io.StringIO()
    with pexpect.spawn(
        program, arguments, env=env, timeout=180, encoding="utf-8", dimensions=(50, 100)
    ) as child:
        child.logfile_read = output
        try:
            for prompt, answer in answers:
                child.expect_exact(prompt)
                child.sendline(answer)
            child.expect(pexpect.EOF)
        except pexpect.ExceptionPexpect:
            raise SendlessError(program, f"it did not ask what was expected:\n{output.getvalue()}") from None
    return child.exitstatus, output.getvalue().replace("\r\n", "\n")
