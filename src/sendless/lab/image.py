"""The Debian root file systems that hosts boot from, each with an apt source of its own."""

import hashlib
import shlex
from pathlib import Path
from typing import NamedTuple

from sendless.cache import cached_folder
from sendless.lab.processes import run


class Release(NamedTuple):
    suite: str
    python: str


RELEASES = {12: Release("bookworm", "3.11"), 13: Release("trixie", "3.13")}
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LOGIN = "ops"
APT_SOURCE = "srv/apt"

INSTALLED_PACKAGES = (
    "ca-certificates",
    "dbus",
    "iproute2",
    "netbase",
    "openssh-server",
    "procps",
    "python3",
    "sudo",
    "systemd",
    "systemd-sysv",
)
# Packages that the kit or a host's owner may install. Each is resolved separately, because mailers conflict.
AVAILABLE_PACKAGES = (
    "acl",
    "nftables",
    "at",
    "cron",
    "curl",
    "dbus-user-session",
    "e2fsprogs",
    "exim4-daemon-light",
    "git",
    "libcap2-bin",
    "msmtp",
    "msmtp-mta",
    "nginx",
    "nscd",
    "polkitd",
    "postfix",
    "python3-venv",
    "systemd-resolved",
    "ufw",
    "uidmap",
)

FILES = {
    "etc/apt/sources.list": f"deb [trusted=yes] file:/{APT_SOURCE} ./\n",
    "etc/resolv.conf": "",
    "etc/sudoers.d/ops": f"{LOGIN} ALL=(ALL:ALL) NOPASSWD: ALL\n",
    # At this level sshd logs each session, which is how SSH commands are counted.
    "etc/ssh/sshd_config.d/lab.conf": "HostKey /etc/ssh/ssh_host_ed25519_key\nLogLevel VERBOSE\n",
    "etc/systemd/system/lab-network.service": """\
[Unit]
Description=The address of this lab host
DefaultDependencies=no
Wants=network.target
Before=network.target sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/ip -batch /etc/lab-network

[Install]
WantedBy=sysinit.target
""",
}
SETUP_COMMANDS = (
    ("useradd", "--create-home", "--shell", "/bin/bash", "--password", "*", LOGIN),
    ("chmod", "0440", "/etc/sudoers.d/ops"),
    ("systemctl", "enable", "lab-network.service"),
    # The timers would run apt during a test.
    ("systemctl", "mask", "apt-daily.timer", "apt-daily-upgrade.timer", "console-getty.service"),
)
# Makes the build's mounts and processes end with this process, even if it is killed.
UNSHARE = ("setpriv", "--pdeathsig", "KILL", "unshare", "--mount-proc", "--pid", "--kill-child")


def image(release: int) -> Path:
    suite = RELEASES[release].suite
    recipe = (suite, INSTALLED_PACKAGES, AVAILABLE_PACKAGES, FILES, SETUP_COMMANDS)
    return cached_folder("lab", f"debian-{release}", recipe, lambda root: _build(suite, root))


def _build(suite: str, root: Path) -> None:
    download = 'APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get --yes --download-only --reinstall install'
    run(
        *UNSHARE,
        "mmdebstrap",
        "--mode=root",
        "--variant=minbase",
        f"--include={','.join(INSTALLED_PACKAGES)}",
        '--customize-hook=rm -f "$1"/var/cache/apt/archives/*.deb',
        *(f"--customize-hook={download} {shlex.quote(package)}" for package in AVAILABLE_PACKAGES),
        f'--customize-hook=mkdir "$1"/{APT_SOURCE} && mv "$1"/var/cache/apt/archives/*.deb "$1"/{APT_SOURCE}',
        suite,
        root,
    )
    _write_apt_index(root / APT_SOURCE)
    for stale in [*root.glob("etc/ssh/ssh_host_*"), *root.glob("etc/apt/sources.list.d/*")]:
        stale.unlink()
    write_files(root, FILES)
    for command in SETUP_COMMANDS:
        run("chroot", root, *command, env={"PATH": PATH})


def _write_apt_index(source: Path) -> None:
    entries = []
    for download in sorted(source.glob("*.deb")):
        # apt writes an epoch's colon as %3a in a file name, and would decode it again in a URL.
        package = download.rename(source / download.name.replace("%", "_"))
        content = package.read_bytes()
        entries.append(
            f"{run('dpkg-deb', '--field', package)}Filename: ./{package.name}\n"
            f"Size: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
        )
    write_files(source, {"Packages": "\n".join(entries)})


def write_files(root: Path, files: dict[str, str]) -> None:
    """Write files that everyone on a host may read, whatever the controller's umask."""
    for name, text in files.items():
        for parent in reversed(Path(name).parents):
            if not (root / parent).exists():
                (root / parent).mkdir()
                (root / parent).chmod(0o755)
        (root / name).write_text(text)
        (root / name).chmod(0o644)
