"""A backup of format 1, put together from the samples with none of the kit's own code."""

import json
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path

from sendless.site.layout import Target
from sendless.workflows.backup import reader
from tests.site import sample

SAMPLES = Path(__file__).parents[1] / "samples"
WITH_SEND_LANE = ('"read", "draft"]', '"read", "draft", "send"]', "tools =", 'approvers = ["alice"]\ntools =')
WORKSPACE = {".openclaw/workspace": None, ".openclaw/workspace/MEMORY.md": b"Likes short answers."}


def write_tar(path, members):
    """By name: a file's bytes, None for a folder, or a symbolic link's target."""
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                member.type, member.linkname = (
                    (tarfile.SYMTYPE, content) if content else (tarfile.DIRTYPE, "")
                )
            archive.addfile(member, BytesIO(content) if member.size else None)


def sample_backup(folder):
    for name in json.loads((SAMPLES / "backup-1.json").read_text())["hosts"]["mail1"]["files"]:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as db:
                dump = SAMPLES / f"{'sends' if path.stem == 'team' else path.stem}-1.sql"
                db.executescript("PRAGMA synchronous = OFF;" + dump.read_text())
    shutil.copy(SAMPLES / "backup-1.json", folder / "backup.json")
    shutil.copy(SAMPLES / "rotations-1.jsonl", folder / "hosts/mail1/records/log/rotations.jsonl")
    write_tar(folder / "agents/assistant/workspace.tar", WORKSPACE)
    return with_new_sums(folder)


def with_new_sums(folder):
    command = "find backup.json agents hosts -type f | xargs sha256sum > SHA256SUMS"
    subprocess.run(command, shell=True, cwd=folder, check=True)
    return folder


@contextmanager
def opened(folder, identities=(), edits=()):
    target = Target(sample.site(*WITH_SEND_LANE, *edits), "mail1")
    with reader.opened(folder, [(target, target.agents[0])], identities) as backups:
        yield backups["assistant"]
