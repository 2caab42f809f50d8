"""One disposable Debian host: systemd-nspawn on a stack of overlay layers."""

import os
import shutil
import signal
import subprocess
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sendless.errors import BadInput, SendlessError
from sendless.lab import model, network, outside, telegram
from sendless.lab.cgroup import Cgroup, cgroup2_mount
from sendless.lab.google.tls import HOSTNAMES
from sendless.lab.image import LOGIN, PATH, write_files
from sendless.lab.processes import Argument, python_module, run, wait_for_start, wait_until

BARE = "bare"
TRUST_STORE = "etc/ssl/certs/ca-certificates.crt"


def generate_ssh_key(path: Path) -> str:
    """Returns the public key."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", path)
    return path.with_suffix(".pub").read_text()


def remove_tree(path: Path) -> None:
    try:
        shutil.rmtree(path)
    except FileNotFoundError:
        pass
    except PermissionError:
        # A file is immutable or append-only. chattr's exit code is ignored because it fails on symlinks.
        subprocess.run(["chattr", "-R", "-ia", path], capture_output=True)
        shutil.rmtree(path)


class Host:
    """Its folder holds the overlay layers and each saved state's list of them. Only `upper` is writable."""

    def __init__(self, directory: Path, lab_cgroup: Cgroup) -> None:
        self.name = directory.name
        self.directory = directory
        self._log = directory / "boot.log"
        self._network = network.Network(lab_cgroup)
        self._cgroup = lab_cgroup / self.name
        self._boot_cgroup = self._cgroup / "boot"  # killed at power-off, unlike the SSH relay
        self._machine_cgroup = self._boot_cgroup / "machine"

    @property
    def number(self) -> int:
        return int(self.name.removeprefix("host"))

    @property
    def port(self) -> int:
        """The port on the controller's loopback that is forwarded to its sshd."""
        return int((self.directory / "port").read_text())

    @property
    def control_group(self) -> Cgroup:
        """The root of the host's own cgroup tree, which lists PIDs as the controller sees them."""
        return self._machine_cgroup / "payload"

    def create(self, images: Sequence[Path], login_key: str, google_ca: str) -> None:
        """Create the disk from `images`, topmost first, and start to boot. `wait` returns once it is up."""
        ip = network.address(self.number)
        config = self.directory / "config"
        files = {
            "etc/hostname": f"{self.name}\n",
            "etc/machine-id": f"{uuid.uuid4().hex}\n",
            "etc/hosts": (
                f"127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 {self.name}\n"
                f"{network.SERVICES_IP} {' '.join([*HOSTNAMES, model.HOSTNAME])}\n"
                f"{network.SERVICES_IP} {outside.INSIDE_HOSTNAME}\n"
                f"{network.OUTSIDE_IP} {outside.HOSTNAME}\n"
                f"{network.APIS_IP} {' '.join([*model.REAL_HOSTNAMES, telegram.REAL_HOSTNAME])}\n"
            ),
            "usr/local/share/ca-certificates/lab.crt": google_ca,
            TRUST_STORE: (images[-1] / TRUST_STORE).read_text() + google_ca,
            "etc/lab-network": network.host_batch("host0", ip),
            f"etc/ssh/authorized_keys/{LOGIN}": login_key,
            "etc/ssh/sshd_config.d/keys.conf": (
                "AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/authorized_keys/%u\n"
            ),
        }
        write_files(config, files)
        host_key = generate_ssh_key(config / "etc/ssh/ssh_host_ed25519_key")
        layers = {f"image{index}": image for index, image in enumerate(images)}
        for name, image in layers.items():
            (self.directory / name).symlink_to(image)
        self._state_file(BARE).write_text(":".join([config.name, *layers]))
        port = self.forward(22)
        (self.directory / "port").write_text(str(port))
        (self.directory / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
        self._select_layers(BARE)
        self._start()

    def forward(self, port: int) -> int:
        """Returns a port on the controller's loopback that leads to this one while the host exists."""
        return self._network.forward_port(network.address(self.number), port, self._cgroup / "ssh", self._log)

    def wait(self) -> None:
        wait_for_start(self.name, self._log, self._has_booted, self._boot_cgroup.alive)

    def remove(self) -> None:
        self._cgroup.destroy()
        remove_tree(self.directory)

    def reboot(self) -> None:
        self._shut_down()
        self._start()
        self.wait()

    def save(self, name: str) -> None:
        """Shut down, keep the disk as it is under `name`, and boot."""
        self._shut_down()
        layer = f"layer{len(list(self.directory.glob('layer[0-9]*')))}"
        (self.directory / "upper").rename(self.directory / layer)
        self._state_file(name).write_text(f"{layer}:{(self.directory / 'layers').read_text()}")
        self.restore(name)

    def restore(self, name: str) -> None:
        """Kill the host and boot from a saved disk. Nothing is copied, so its size does not matter."""
        if not self._state_file(name).exists():
            raise BadInput(self.name, f'No state was saved as "{name}".')
        self._boot_cgroup.destroy()
        self._select_layers(name)
        self._start()
        self.wait()

    def reset(self) -> None:
        self.restore(BARE)

    def command(self, *argv: Argument, user: str | None = None) -> list[Argument]:
        """A command for the controller that runs `argv` on this host, as root or with a user's groups."""
        init = self._init_pid()
        if init is None:
            raise SendlessError(self.name, "This host is not running.", "Take the lab down and up again.")
        prefix = ["nsenter", f"--target={init}", "--all", "env", "-i", f"PATH={PATH}", "HOME=/root"]
        if user:
            gid = run("nsenter", f"--target={init}", "--all", "/usr/bin/id", "--group", user).strip()
            prefix += ["setpriv", f"--reuid={user}", f"--regid={gid}", "--init-groups", "--reset-env"]
        return self._init_scope.command(*prefix, "env", "LANG=C.UTF-8", *argv)

    def exec(
        self,
        *argv: Argument,
        user: str | None = None,
        input: str | bytes | None = None,
        check: bool = False,
        timeout: float = 300,
    ) -> subprocess.CompletedProcess[Any]:
        """Output is text, unless `input` is bytes."""
        result = subprocess.run(
            self.command(*argv, user=user),
            input="" if input is None else input,
            capture_output=True,
            errors=None if isinstance(input, bytes) else "replace",
            timeout=timeout,
            umask=0o022,
        )
        result.args = list(argv)
        if check and result.returncode:
            raise SendlessError(self.name, f"{result.args} exited with {result.returncode}: {result.stderr}")
        return result

    def ssh_commands(self) -> int:
        """How many sessions sshd has started, whether commands, shells or SFTP."""
        self.exec("journalctl", "--sync", check=True)
        log = self.exec("journalctl", "--output=cat", "-t", "sshd", "-t", "sshd-session", check=True).stdout
        return sum(line.startswith("Starting session:") for line in log.splitlines())

    def _state_file(self, name: str) -> Path:
        return self.directory / f"{name}.state"

    def _select_layers(self, state: str) -> None:
        upper = self.directory / "upper"
        remove_tree(upper)
        upper.mkdir()
        upper.chmod(0o755)
        shutil.copy(self._state_file(state), self.directory / "layers")

    def _start(self) -> None:
        machine = self._machine_cgroup.path.relative_to(cgroup2_mount())
        boot = self._network.command("unshare", "--mount", *python_module("boot"), self.directory, machine)
        (self._boot_cgroup / "launcher").spawn(*boot, log=self._log)

    def _shut_down(self) -> None:
        if init := self._init_pid():
            os.kill(init, signal.SIGRTMIN + 4)  # systemd's poweroff
            wait_until(lambda: not self._boot_cgroup.alive(), 120)
        self._boot_cgroup.destroy()

    @property
    def _init_scope(self) -> Cgroup:
        return self.control_group / "init.scope"

    def _init_pid(self) -> int | None:
        """The PID of the host's init, as the controller sees it."""
        for pid in self._init_scope.pids():
            with suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text().splitlines()
                if any(line.startswith("NSpid:") and line.endswith("\t1") for line in status):
                    return pid
        return None

    def _has_booted(self) -> bool:
        if self._init_pid() is None:
            return False
        return self.exec("systemctl", "is-system-running", "--wait").stdout.strip() in ("running", "degraded")
