import subprocess

import pytest

from sendless.ssh import pipes


def run(script, stdin=(), timeout=60, only_silence=False):
    errors, pipe = bytearray(), subprocess.PIPE
    with subprocess.Popen(["sh", "-c", script], 0, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            return list(pipes.exchange(process, stdin, errors, timeout, only_silence)), bytes(errors)
        finally:
            process.kill()


def test_lines_larger_than_a_pipe_go_both_ways_at_once():
    lines = [bytes([letter]) * 700_000 for letter in b"abc"]
    assert run("cat", (part for line in lines for part in (line, b"", b"\n"))) == (lines, b"")


def test_stderr_is_read_however_much_there_is():
    assert run("head -c 300000 /dev/zero >&2; echo done") == ([b"done"], bytes(300_000))


def test_a_line_that_is_cut_short_is_not_given():
    assert run("printf 'whole\\nhalf'") == ([b"whole"], b"")


def test_input_that_nothing_reads_is_dropped():
    assert run("exec <&-; echo no >&2", iter(lambda: b"x" * 100_000, None)) == ([], b"no\n")


def test_silence_times_out():
    with pytest.raises(TimeoutError):
        run("exec sleep 600", timeout=0.01, only_silence=True)


def test_a_process_that_never_stops_talking_times_out():
    with pytest.raises(TimeoutError):
        run("exec yes", timeout=0.01)
