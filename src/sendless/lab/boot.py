"""Mounts a host's root and runs it until it powers off.

Runs in the lab's network and a private mount namespace. The arguments are the host's folder and cgroup.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from sendless.lab.cgroup import DEFAULT_MOUNT, Cgroup, cgroup2_mount
from sendless.lab.network import BRIDGE
from sendless.lab.processes import run

ROOT = "/run/root"
REBOOT_EXIT_CODE = 133


def mount_root() -> None:
    shutil.rmtree("work", ignore_errors=True)
    Path("work").mkdir()
    # A private /run, so that nspawn's locks and mount points disappear with this namespace.
    run("mount", "-t", "tmpfs", "-o", "mode=0755", "tmpfs", "/run")
    Path(ROOT).mkdir()
    # Relative names keep the commas and colons of a user's paths out of the options.
    layers = f"lowerdir={Path('layers').read_text()},upperdir=upper,workdir=work"
    options = f"{layers},index=off,redirect_dir=on,xino=on,volatile"
    run("mount", "-t", "overlay", "-o", options, "overlay", ROOT)


def main(directory: Path, cgroup: str) -> None:
    os.chdir(directory)
    mount_root()
    if cgroup2_mount() != DEFAULT_MOUNT:
        run("mount", "--bind", cgroup2_mount(), DEFAULT_MOUNT)
    machine = Cgroup(DEFAULT_MOUNT / cgroup)
    nspawn = [
        "systemd-nspawn",
        "--boot",
        f"--directory={ROOT}",
        f"--machine={directory.name}",
        f"--network-bridge={BRIDGE}",
        "--register=no",
        "--keep-unit",
        "--settings=no",
        "--console=passive",
        "--resolv-conf=off",
        "--timezone=off",
        "--link-journal=no",
        # Without it, systemd silently ignores IPAddressDeny=.
        "--system-call-filter=bpf",
    ]
    status = REBOOT_EXIT_CODE
    while status == REBOOT_EXIT_CODE:
        machine.destroy()
        # The kernel removes a killed host's link asynchronously, so it may still exist.
        subprocess.run(["ip", "link", "delete", f"vb-{directory.name}"], stderr=subprocess.DEVNULL)
        status = subprocess.run(machine.command(*nspawn), env={"PATH": os.environ["PATH"]}).returncode


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
