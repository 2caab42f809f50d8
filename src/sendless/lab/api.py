"""A lab: hosts, Vault, and stand-ins for Google and the model, all kept in one folder."""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from sendless.artifacts.wheels import fetch_wheels
from sendless.cache import file_lock
from sendless.credentials.vault.secrets import agent_secret_path
from sendless.errors import BadInput, os_errors, suggest
from sendless.host.common.operations import LANE_KINDS, SCOPES, LaneKind
from sendless.lab import files, network, openclaw, prerequisites, services, vault
from sendless.lab.cgroup import Cgroup
from sendless.lab.gog.builds import write_builds
from sendless.lab.google import control
from sendless.lab.google.server import proxy_env
from sendless.lab.google.service import Google
from sendless.lab.host import Host, generate_ssh_key, remove_tree
from sendless.lab.image import RELEASES, image
from sendless.lab.model import KEY_NAME, Model
from sendless.lab.outside import Outside
from sendless.lab.processes import Argument, python_module, wait_for_start
from sendless.lab.telegram import Telegram
from sendless.site import layout
from sendless.site.load import load_site

MARKER = ".sendless-lab"  # marks a folder whose files the lab may replace
MODEL_KEY = agent_secret_path(files.AGENT, KEY_NAME)
COMMANDS_THAT_CALL_GOOGLE = frozenset({"authorize", "mailroom", "revoke"})


class Lab:
    """All state is in the lab's folder, so any number of processes can work on one lab."""

    def __init__(self, directory: Path) -> None:
        prerequisites.require_root()
        self.directory = directory.resolve()
        self.site = self.directory / files.SITE
        self.ssh_config = self.directory / files.SSH_CONFIG
        self.account = files.account_of(files.MAILBOX)
        self._state = self.directory / "state"
        self._metadata = self._state / "lab.json"
        self._cgroup = Cgroup.of_lab(self.directory)
        self._network = network.Network(self._cgroup)
        self.outside = Outside(self._state / "outside")
        self.model = Model(self._state / "model", self.outside)
        self.telegram = Telegram(self._state / "telegram", self.outside)

    @classmethod
    def up(cls, directory: Path, hosts: int = 1, release: int = 12) -> Self:
        """Start a lab, with OpenClaw on the first host. Nothing is applied."""
        lab = cls(directory)
        prerequisites.require_programs()
        lab._prepare_directory()
        try:
            lab._start(hosts, release)
        except BaseException:
            lab.down()
            raise
        return lab

    @classmethod
    def open(cls, directory: Path) -> Self:
        lab = cls(directory)
        if not (lab._metadata.exists() and lab._cgroup.alive()):
            raise BadInput(directory, "No lab is up here.", "Start one with `sendless lab up`.")
        return lab

    def down(self) -> None:
        """Stop the lab, even a partly started one. Its site file, settings and builds are kept."""
        self._cgroup.destroy()
        if (self.directory / MARKER).exists():
            remove_tree(self._state)
            self.ssh_config.unlink(missing_ok=True)
            (self.directory / files.ENV).unlink(missing_ok=True)

    @cached_property
    def google(self) -> Google:
        return control.connect(self._state_alias / services.GOOGLE_SOCKET)

    @cached_property
    def vault(self) -> vault.Vault:
        return vault.Vault.open(self._state / "vault")

    @property
    def gog(self) -> str:
        """A description of the builds, such as "real gog 0.37.0"."""
        return str(self._read_metadata("gog"))

    @property
    def env(self) -> dict[str, str]:
        """This process's environment, pointed at the lab's Vault and site."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("VAULT_")}
        return inherited | self.vault.env | {"SENDLESS_SITE": str(self.site)}

    @property
    def google_env(self) -> dict[str, str]:
        """`env`, plus a proxy that sends all HTTPS except loopback to the stand-in for Google."""
        return self.env | dict(self._read_metadata("google_env"))

    def sendless(
        self, *args: Argument, site: Path | None = None, env: dict[str, str] | None = None, input: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Run `sendless` with the lab's environment and any overrides in `env`."""
        # Not for every command, because `apply` may have to download wheels.
        base = self.google_env if COMMANDS_THAT_CALL_GOOGLE.intersection(args[:1]) else self.env
        variables = base | (env or {}) | {"SENDLESS_SITE": str(site or self.site)}
        command = [sys.executable, "-m", "sendless", *args]
        return subprocess.run(command, env=variables, input=input, capture_output=True, text=True)

    def exec(self, host: str, *argv: Argument, **options: Any) -> subprocess.CompletedProcess[Any]:
        return self.host(host).exec(*argv, **options)

    def turn(self, host: str, message: str, site: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Have the host's first agent answer `message`, with the model's current script."""
        agent = layout.agents_on(load_site(site or self.site), host)[0]
        return openclaw.run_turn(self.host(host), agent, message)

    def hosts(self) -> list[Host]:
        hosts = (Host(path.parent, self._cgroup) for path in self._state.glob("host*/known_hosts"))
        return sorted(hosts, key=lambda host: host.number)

    def host(self, name: str) -> Host:
        by_name = {host.name: host for host in self.hosts()}
        if name not in by_name:
            raise BadInput(name, "The lab has no such host.", suggest(name, by_name))
        return by_name[name]

    def add_host(self, release: int = 12, with_openclaw: bool = False) -> Host:
        """Boot one more bare host. It is in ssh_config, and in no site file."""
        host = self._create_host(release, with_openclaw)
        host.wait()
        return host

    def remove_host(self, name: str) -> None:
        with file_lock(self._state / "lock"):
            self.host(name).remove()
            self._write_ssh_config()

    def write_site(
        self,
        host: Host,
        with_openclaw: bool = False,
        lanes: Sequence[LaneKind] = files.LANES,
        mailbox: str = files.MAILBOX,
    ) -> Path:
        """Write a site file for only this host, whose agent is `assistant`."""
        agent = files.AGENT, files.agent_table(mailbox, with_openclaw)
        path = self.directory / f"{host.name}.toml"
        path.write_text(files.site_text(self._read_metadata("gog_table"), {host: agent}, mailbox, lanes))
        return path

    def add_mailbox(self, name: str) -> str:
        """Make an account at Google, with its client and every lane's token in Vault. Returns its address."""
        account = files.account_of(name)
        client = self.google.add_client()
        client_id = client["installed"]["client_id"]
        self.vault.put(f"sendless/{name}/client", client)
        for lane in LANE_KINDS:
            token = {
                "refresh_token": self.google.issue_token(client_id, account, SCOPES[lane]),
                "account": account,
                "client_id": client_id,
                "lane": lane,
                "scopes": SCOPES[lane],
                "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            }
            self.vault.put(f"sendless/{name}/tokens/{lane}", token)
        return account

    def canaries(self, mailbox: str = files.MAILBOX) -> dict[str, str]:
        """The secrets in Vault, all random, for a test to look for where they must not be."""
        tokens = {lane: self.vault.get(f"sendless/{mailbox}/tokens/{lane}") for lane in LANE_KINDS}
        return {
            **{f"{lane} token": token["refresh_token"] for lane, token in tokens.items()},
            "client secret": self.vault.get(f"sendless/{mailbox}/client")["installed"]["client_secret"],
            "model key": self.vault.get(MODEL_KEY)["value"],
            "vault token": self.vault.token,
        }

    @property
    def _state_alias(self) -> Path:
        """A path to the state folder that is short enough for a socket, and that pyinfra does not split."""
        if re.fullmatch(r"[\w/.-]{,80}", str(self._state), re.ASCII):
            return self._state
        return Path(json.loads((self._state / services.READY).read_text())["alias"])

    def _read_metadata(self, key: str) -> Any:
        return json.loads(self._metadata.read_text())[key]

    def _prepare_directory(self) -> None:
        if self._cgroup.alive():
            raise BadInput(self.directory, "A lab is already up here.", "Run `sendless lab down` first.")
        with os_errors(self.directory, "Name a new or empty folder."):
            self.directory.mkdir(parents=True, exist_ok=True)
            if not (self.directory / MARKER).exists() and any(self.directory.iterdir()):
                raise BadInput(self.directory, "This folder holds other files.", "Name a new or empty one.")
            (self.directory / MARKER).touch()
        self.down()
        self._state.mkdir(mode=0o700)

    def _start(self, count: int, release: int) -> None:
        builds = write_builds(self.directory / files.ARTIFACTS)
        # Fill the cache first, because under `google_env` the controller cannot reach a package index.
        fetch_wheels(RELEASES[release].python, platform.machine())

        command, vault_log = vault.server_command(self._state / "vault")
        vault_cgroup = self._cgroup / "vault"
        vault_cgroup.spawn(*command, log=vault_log)
        self._network.start(self._state / "network.log")
        google_env = self._start_services()
        generate_ssh_key(self._state / "login_key")
        hosts = [self._create_host(release, with_openclaw=number == 0) for number in range(count)]

        gog = files.gog_table(self.directory, builds.version)
        agents = {}
        for host in hosts:
            name = files.AGENT if host.number == 1 else f"{files.AGENT}{host.number}"
            agents[host] = name, files.agent_table(files.MAILBOX, with_openclaw=host.number == 1)
        self.site.write_text(files.site_text(gog, agents, files.MAILBOX, files.LANES))
        (self.directory / files.SETTINGS).write_text(files.settings_text())

        vault.wait_for_vault(vault_log, vault_cgroup.alive)
        self.add_mailbox(files.MAILBOX)
        self.vault.put(MODEL_KEY, {"value": self.model.new_key()})
        (self.directory / files.ENV).touch(mode=0o600)
        (self.directory / files.ENV).write_text(files.env_text(self.vault.env))

        for host in hosts:
            host.wait()
        metadata = {"gog": str(builds), "gog_table": gog, "google_env": google_env}
        self._metadata.write_text(json.dumps(metadata))

    def _start_services(self) -> dict[str, str]:
        """Returns the environment variables that send the controller's HTTPS to the stand-in for Google."""
        cgroup, log = self._cgroup / "services", self._state / "services.log"
        ready = self._state / services.READY
        cgroup.spawn(*self._network.command(*python_module("services"), self._state), log=log)
        wait_for_start("The stand-in for Google", log, ready.exists, cgroup.alive)
        inner_port = json.loads(ready.read_text())["proxy_port"]
        port = self._network.forward_port("127.0.0.1", inner_port, cgroup, log)
        return proxy_env(port, self._state_alias / services.GOOGLE_CA)

    def _create_host(self, release: int, with_openclaw: bool) -> Host:
        images = [openclaw.layer(), image(release)] if with_openclaw else [image(release)]
        with file_lock(self._state / "lock"):
            folders = (self._state / f"host{number}" for number in range(1, network.MAX_HOSTS + 1))
            folder = next((folder for folder in folders if not folder.exists()), None)
            if folder is None:
                raise BadInput("lab", f"It has room for {network.MAX_HOSTS} hosts.", "Remove one first.")
            folder.mkdir()
            host = Host(folder, self._cgroup)
            login_key = (self._state / "login_key.pub").read_text()
            host.create(images, login_key, (self._state / services.GOOGLE_CA).read_text())
            self._write_ssh_config()
        return host

    def _write_ssh_config(self) -> None:
        # Replace the file atomically, because another process may be reading it.
        temporary = self._state / files.SSH_CONFIG
        temporary.write_text(files.ssh_config_text(self.hosts(), self._state_alias))
        temporary.rename(self.ssh_config)
