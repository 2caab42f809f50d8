"""Some of a lab's hosts as one site, with an agent that has no OpenClaw on each."""

import json
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import tomlkit

from benchmarks.measure import run
from sendless.lab import files
from sendless.lab.api import Lab


class Fleet:
    def __init__(
        self, lab: Lab, count: int, name: str = "fleet", mailbox=(files.MAILBOX, {}), **agent
    ) -> None:
        """`mailbox` is a name, and settings in place of the usual ones."""
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: lab.add_host(), range(count - len(lab.hosts()))))
        self.lab, self.hosts, self.site = lab, lab.hosts()[:count], lab.directory / f"{name}{count}.toml"
        table = files.agent_table(mailbox[0], with_openclaw=False) | agent
        agents = {host: (f"agent{host.number}", table) for host in self.hosts}
        gog = tomllib.loads(lab.site.read_text())["gog"]
        site = tomlkit.parse(files.site_text(gog, agents, mailbox[0], files.LANES))
        site["mailboxes"][mailbox[0]].update(mailbox[1])
        self.site.write_text(tomlkit.dumps(site))
        self.env = lab.env

    def sendless(self, command: str, *args, by=run):
        return by(sys.executable, "-m", "sendless", command, f"--site={self.site}", *args, env=self.env)

    def apply(self) -> None:
        self.sendless("apply")

    def reset(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda host: host.reset(), self.hosts))

    def check_converged(self) -> None:
        """The end state, whoever made it: every user, group, owner, mode, digest, credential and unit."""
        hosts = json.loads(self.sendless("plan", "--json"))["hosts"]
        if pending := {name: host["changes"] for name, host in hosts.items() if host["changes"]}:
            raise SystemExit(f"The contenders reach different states: {pending}")
