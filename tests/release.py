"""The released kit, for the tests of an upgrade and for the benchmarks that race it."""

import subprocess
from pathlib import Path

RELEASE = "c13e3746b7c08446eee11be8f1fb6b0e45a24408"


def unpack(folder):
    """Gives the environment in which `python -m sendless` runs the released kit."""
    command = ["git", "archive", f"--output={folder}/release.tar", RELEASE]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stderr}This needs the history: run `git fetch --unshallow`."
    subprocess.run(["tar", "--extract", "--file=release.tar"], cwd=folder, check=True)
    return {"PYTHONPATH": str(folder / "src")}
