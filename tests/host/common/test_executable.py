import hashlib
import os
import select
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from sendless.host.common import executable
from sendless.host.common.executable import CANNOT_RUN, Executable, WrongFile


def opened(path):
    return closing(Executable(str(path), hashlib.sha256(Path(path).read_bytes()).hexdigest()))


def shell(script, **options):
    with opened("/bin/sh") as sh:
        return sh.run(["-c", script], **{"environment": {"PATH": "/usr/bin:/bin"}, "deadline": 20, **options})


def test_the_file_that_was_checked_runs_even_after_its_path_is_replaced(tmp_path):
    path = shutil.copy("/bin/sh", tmp_path / "gog")
    with opened(path) as checked:
        os.replace(shutil.copy("/bin/false", tmp_path / "other"), path)
        assert checked.run(["-c", "echo same"], environment={}, deadline=20).stdout == b"same\n"


@pytest.mark.parametrize(("path", "words"), [("/bin/sh", "is pinned"), ("/nonexistent/gog", "No such file")])
def test_a_missing_or_different_file_is_not_opened(path, words):
    with pytest.raises(WrongFile, match=words):
        Executable(path, "0" * 64)


def test_a_file_for_another_machine_is_an_outcome_and_not_a_crash(tmp_path):
    (path := tmp_path / "gog").write_bytes(b"\xcf\xfa\xed\xfe" + bytes(100))
    path.chmod(0o755)
    with opened(path) as foreign:
        outcome = foreign.run([], environment={}, deadline=20)
    assert (outcome.code, outcome.stderr) == (CANNOT_RUN, "it cannot be run: Exec format error")


def test_nothing_of_our_environment_is_passed_on(monkeypatch):
    monkeypatch.setenv("GOG_ACCESS_TOKEN", "ours")
    outcome = shell(
        'echo "[$GOG_ACCESS_TOKEN][$GIVEN]"; /bin/cat >&2', environment={"GIVEN": "1"}, stdin=b"in"
    )
    assert (outcome.code, outcome.stdout, outcome.stderr) == (0, b"[][1]\n", "in")


@pytest.mark.parametrize(("script", "deadline"), [("sleep 60 & wait", 0.2), ("sleep 60 &", 20)])
def test_no_process_outlives_the_run(script, deadline):
    alive, held = os.pipe()
    outcome = shell(script, deadline=deadline, inherit=[held])
    os.close(held)
    assert outcome.timed_out == (deadline < 1)
    assert select.select([alive], [], [], 20)[0], "a child still holds the pipe"
    os.close(alive)


def test_endless_output_is_cut_off(monkeypatch):
    monkeypatch.setattr(executable, "MAX_RESULT", 10_000)
    outcome = shell("exec yes")
    assert (outcome.code != 0, outcome.timed_out, len(outcome.stdout)) == (True, False, 10_000)
