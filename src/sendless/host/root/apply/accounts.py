"""Steps that change packages, users and groups."""

import grp
import pwd
import subprocess
from contextlib import suppress
from typing import Any

from sendless.host.root import confine
from sendless.host.root.apply import system, undo
from sendless.host.root.apply.system import APT, run

Step = dict[str, Any]


def packages(steps: list[Step]) -> None:
    names, before = [step["name"] for step in steps], set(system.packages())
    install = (*APT, "install", *names)
    undo.packages(names, [])
    try:
        run(*install)
    except subprocess.CalledProcessError:  # The package lists may be old or missing, or dpkg was interrupted.
        with suppress(subprocess.CalledProcessError):
            run("dpkg", "--configure", "--pending")
        with suppress(subprocess.CalledProcessError):
            run(*APT, "update")
        run(*install)
    undo.packages(names, [name for name in system.packages() if name not in before])


def group(step: Step) -> None:
    undo.group(step["name"])
    try:
        members = grp.getgrnam(step["name"]).gr_mem
    except KeyError:
        run("groupadd", "--system", step["name"])
    else:
        run(
            "gpasswd",
            "--members",
            ",".join(name for name in members if name in step["members"]),
            step["name"],
        )


def enlist(step: Step) -> None:
    run("gpasswd", "--add", step["user"], step["name"])


def user(step: Step) -> None:
    name = step["name"]
    undo.user(name)
    exactly = (
        "--gid",
        name,
        "--groups",
        ",".join(step["groups"]),
        "--shell",
        step["shell"],
        "--password",
        "!",
    )
    try:
        pwd.getpwnam(name)
    except KeyError:  # A system user gets no subordinate ids.
        run("useradd", "--system", "--no-create-home", "--home-dir", step["home"], *exactly, name)
    else:
        run("usermod", *exactly, name)


def confinement(steps: list[Step]) -> None:
    users = sorted({step["user"] for step in steps})
    for name in users:
        undo.confinement(name)
    confine.main(users)


def remove_user(step: Step) -> None:
    system.delete_user(step["name"])


def remove_group(step: Step) -> None:
    system.delete_group(step["name"])
