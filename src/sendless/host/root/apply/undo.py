"""Notes of the earlier state of whatever the kit changes and does not own, so that `remove` can restore it.

Each note is written before its change, and the first note about a thing is the one that is kept.
"""

import grp
import json
import os
import pwd
import re
import shutil
import stat
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sendless.host.common import mailers
from sendless.host.common.remote_call import Problem
from sendless.host.root import confine, host_daemons
from sendless.host.root.apply import system
from sendless.host.root.apply.step import Step
from sendless.host.root.apply.system import run

FORMAT = 1
FOLDER = Path("/var/lib/sendless-undo")
NOTES = FOLDER / "notes.json"
USER_LISTS = (
    "/etc/subuid",
    "/etc/subgid",
    "/etc/cron.allow",
    "/etc/at.allow",
    "/etc/cron.deny",
    "/etc/at.deny",
)

Note = dict[str, Any]


def note_command(summary: str, *argv: str) -> None:
    """For a step that knows how it is undone."""
    _note(summary, "command", argv=argv)


def note_closed_folder(path: str, info: os.stat_result) -> None:
    facts = {"inode": info.st_ino, "uid": info.st_uid, "gid": info.st_gid, "mode": info.st_mode & 0o7777}
    _note(f"give {path} back to its owner", "closed_folder", path=path, **facts)


def note_packages(requested: list[str], installed: list[str]) -> None:
    """Noted again after the install, when the dependencies are known."""
    summary = f"uninstall {', '.join(requested)}, unless something else needs them"
    known = (notes := load()).get(summary, {}).get("names", [])
    _save(notes | {summary: {"kind": "packages", "names": sorted({*known, *requested, *installed})}})


def note_group(name: str) -> None:
    if name.startswith(system.PREFIX):
        return
    try:
        members = ",".join(grp.getgrnam(name).gr_mem)
    except KeyError:
        _note(f"remove the group {name}", "new_group", name=name)
    else:
        if f"remove the group {name}" not in load():
            note_command(f"give the group {name} its members back", "gpasswd", "--members", members, name)


def note_user(name: str) -> None:
    if name.startswith(system.PREFIX):
        return
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        _note(f"remove the user {name}", "new_user", name=name)
    else:
        if f"remove the user {name}" not in load():
            _note(
                f"give the user {name} its shell, groups and password back",
                "old_user",
                name=name,
                shell=entry.pw_shell,
                gid=entry.pw_gid,
                groups=[each.gr_name for each in grp.getgrall() if name in each.gr_mem],
                password=system.password_hashes().get(name, "!"),
            )


def note_directory(path: Path, owner: str) -> None:
    if any(part.startswith("sendless") for part in path.parts):
        return
    if not path.is_dir():
        _note(f"remove {path}", "new_folder", path=str(path), name=owner)
    elif f"remove {path}" not in load():
        info = path.stat()
        before = {"uid": info.st_uid, "gid": info.st_gid, "mode": stat.S_IMODE(info.st_mode)}
        _note(f"give {path} its owner and mode back", "old_folder", path=str(path), **before)


def note_confinement(name: str) -> None:
    uid = pwd.getpwnam(name).pw_uid
    _note(
        f"let {name} use cron, at, subordinate ids and the mailer as before",
        "confinement",
        name=name,
        uid=uid,
        lines={path: _partition_lines(path, name, uid)[0] for path in USER_LISTS},
        had_cron_deny=os.path.exists("/etc/cron.deny"),
        masked=os.path.realpath(f"/etc/systemd/system/user@{uid}.service") == os.devnull,
        jobs=[str(path) for path in _jobs(name, uid) if os.path.lexists(path)],
    )


def pending() -> dict[str, bool]:
    """Each note's summary, newest first, and whether undoing it would delete or orphan an agent's data."""
    notes = load()
    homes = (note for note in notes.values() if note["kind"] == "new_folder" and os.path.isdir(note["path"]))
    owners = {note["name"] for note in homes if os.listdir(note["path"])}
    return {
        summary: note["kind"].startswith("new_") and note["name"] in owners
        for summary, note in reversed(notes.items())
    }


class Undo(Step):
    summary: str

    def run(self) -> None:
        notes = load()
        note = notes.pop(self.summary)
        _UNDO[note["kind"]](note)
        _save(notes)


def load(path: Path = NOTES) -> dict[str, Note]:
    if not path.exists():
        return {}
    document = json.loads(path.read_bytes())
    if document["format"] != FORMAT:
        raise Problem(f"{path} is in format {document['format']}. Upgrade sendless.")
    return dict(document["notes"])


def _note(summary: str, kind: str, **facts: object) -> None:
    if summary not in (notes := load()):
        _save(notes | {summary: {"kind": kind, **facts}})


def _save(notes: dict[str, Note]) -> None:
    if not notes:
        shutil.rmtree(FOLDER)
        return
    FOLDER.mkdir(mode=0o700, exist_ok=True)  # A note may hold a password's hash.
    system.rewrite(NOTES, json.dumps({"format": FORMAT, "notes": notes}, indent=2) + "\n")


def _uninstall(note: Note) -> None:
    names = set(note["names"]) & set(system.installed_packages())
    # Somebody who has turned this service on since keeps a firewall of their own in it.
    service = system.show_units(["nftables.service"], "ActiveState,UnitFileState")["nftables.service"]
    if {"active", "enabled"} & set(service.values()):
        names.discard("nftables")
    if names:
        run("apt-mark", "auto", *names)
        unused = re.findall(r"^Remv ([^ :]+)", run("apt-get", "--simulate", "autoremove").decode(), re.M)
        if names := names.intersection(unused):
            run(*system.APT, "purge", *names)


def _restore_user(note: Note) -> None:
    with suppress(KeyError):
        name = pwd.getpwnam(note["name"]).pw_name
        groups = ",".join(each.gr_name for each in grp.getgrall() if each.gr_name in note["groups"])
        run("usermod", "--gid", str(note["gid"]), "--groups", groups, "--shell", note["shell"], name)
        run("chpasswd", "--encrypted", stdin=f"{name}:{note['password']}\n".encode())


def _remove_folder(note: Note) -> None:
    system.remove_tree(note["path"])


def _restore_folder(note: Note) -> None:
    with suppress(FileNotFoundError):
        os.chown(note["path"], note["uid"], note["gid"])
        os.chmod(note["path"], note["mode"])


def _reopen_folder(note: Note) -> None:
    """Its path is the agent's to change, so it must still lead to the same folder."""
    with suppress(OSError), system.opened_folder(note["path"]) as folder:
        if (os.fstat(folder).st_ino, os.readlink(f"/proc/self/fd/{folder}")) == (note["inode"], note["path"]):
            os.chown(folder, note["uid"], note["gid"])
            os.chmod(folder, note["mode"])


def _undo_confinement(note: Note) -> None:
    name, uid = note["name"], note["uid"]
    for path, before in note["lines"].items():
        now, others = _partition_lines(path, name, uid)
        if path == "/etc/cron.deny" and not (others or note["had_cron_deny"]):
            Path(path).unlink(missing_ok=True)
        elif now != before:
            system.rewrite(Path(path), "".join(f"{line}\n" for line in (*others, *before)))
    if not note["masked"]:
        run("systemctl", "unmask", f"user@{uid}.service")
    for path in (
        *mailers.installed(),
        *filter(os.path.exists, (*confine.POSTFIX_QUEUES, *host_daemons.PATHS)),
    ):
        with suppress(subprocess.CalledProcessError, FileNotFoundError):  # It had no entry, or acl is gone.
            run("setfacl", "--remove", f"u:{uid}", path)
            if not re.search(rb"^(user|group):[^:]", run("getfacl", "--access", path), re.M):
                run("setfacl", "--remove-all", path)  # or the mask would stay
    for job in map(Path, note["jobs"]):
        if backups := sorted(confine.SET_ASIDE.glob(f"*{job}")):
            system.restore(backups[0], job)


def _partition_lines(path: str, name: str, uid: int) -> tuple[list[str], list[str]]:
    """The lines of a list that are about this user, and the rest."""
    lines = Path(path).read_text(errors="surrogateescape").splitlines() if os.path.exists(path) else []
    own = [line for line in lines if line.partition(":")[0].strip() in (name, str(uid))]
    return own, [line for line in lines if line not in own]


def _jobs(name: str, uid: int) -> list[Path]:
    at_jobs = [job for job in Path("/var/spool/cron/atjobs").glob("[!.]*") if job.lstat().st_uid == uid]
    return [Path("/var/spool/cron/crontabs", name), Path("/var/lib/systemd/linger", name), *at_jobs]


_UNDO: dict[str, Callable[[Note], object]] = {
    "command": lambda note: run(*note["argv"]),
    "packages": _uninstall,
    "new_group": lambda note: system.delete_group(note["name"]),
    "new_user": lambda note: system.delete_user(note["name"]),
    "old_user": _restore_user,
    "new_folder": _remove_folder,
    "old_folder": _restore_folder,
    "closed_folder": _reopen_folder,
    "confinement": _undo_confinement,
}
