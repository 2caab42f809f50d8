import hashlib
import os
import select
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from sendless.host.common import executable
from sendless.host.common.executable import CANNOT_RUN, Executable, VerificationError


def open_verified(path):
    return closing(Executable(str(path), hashlib.sha256(Path(path).read_bytes()).hexdigest()))


def shell(script, **options):
    with open_verified("/bin/sh") as sh:
        return sh.run(["-c", script], **{"environment": {"PATH": "/usr/bin:/bin"}, "timeout": 20, **options})


def test_the_file_that_was_checked_runs_even_after_its_path_is_replaced(tmp_path):
    path = shutil.copy("/bin/sh", tmp_path / "gog")
    with open_verified(path) as checked:
        os.replace(shutil.copy("/bin/false", tmp_path / "other"), path)
        assert checked.run(["-c", "echo same"], environment={}, timeout=20).stdout == b"same\n"


@pytest.mark.parametrize(
    ("path", "expected"), [("/bin/sh", "is pinned"), ("/nonexistent/gog", "No such file")]
)
def test_a_missing_or_different_file_is_not_opened(path, expected):
    with pytest.raises(VerificationError, match=expected):
        Executable(path, "0" * 64)


def test_a_file_for_another_platform_returns_cannot_run(tmp_path):
    (path := tmp_path / "gog").write_bytes(b"\xcf\xfa\xed\xfe" + bytes(100))
    path.chmod(0o755)
    with open_verified(path) as foreign:
        outcome = foreign.run([], environment={}, timeout=20)
    assert (outcome.code, outcome.stderr) == (CANNOT_RUN, "it cannot be run: Exec format error")


def test_the_parents_environment_is_not_inherited(monkeypatch):
    monkeypatch.setenv("GOG_ACCESS_TOKEN", "ours")
    outcome = shell(
        'echo "[$GOG_ACCESS_TOKEN][$GIVEN]"; /bin/cat >&2', environment={"GIVEN": "1"}, stdin=b"in"
    )
    assert (outcome.code, outcome.stdout, outcome.stderr) == (0, b"[][1]\n", "in")


@pytest.mark.parametrize(("script", "timeout"), [("sleep 60 & wait", 0.2), ("sleep 60 &", 20)])
def test_no_process_outlives_the_run(script, timeout):
    read_end, write_end = os.pipe()
    outcome = shell(script, timeout=timeout, pass_fds=[write_end])
    os.close(write_end)
    assert outcome.timed_out == (timeout < 1)
    assert select.select([read_end], [], [], 20)[0], "a child still holds the pipe"
    os.close(read_end)


def test_endless_output_is_cut_off(monkeypatch):
    monkeypatch.setattr(executable, "MAX_RESULT", 10_000)
    outcome = shell("exec yes")
    assert (outcome.code != 0, outcome.timed_out, len(outcome.stdout)) == (True, False, 10_000)
