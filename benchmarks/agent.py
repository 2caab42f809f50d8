"""One agent on a host, and plain gog beside it, both driven through `on_host.py`."""

import json
import subprocess
from itertools import count
from pathlib import Path

from sendless.site import layout
from sendless.site.load import load_site


class HostAgent:
    def __init__(self, fleet):
        (self.host,), self._keys = fleet.hosts, count()
        (self.agent,) = layout.agents_on(load_site(fleet.site), self.host.name)
        for name in ("on_host.py", "delay.py"):
            self.host.exec(
                "tee", f"/root/{name}", input=Path(__file__).with_name(name).read_text(), check=True
            )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, "text": True}
        self._process = subprocess.Popen(self.host.command("python3", "-I", "/root/on_host.py"), **pipes)

    def __enter__(self):
        self.run("connect", self.agent.user)
        return self

    def __exit__(self, *_):
        self._process.communicate()
        self.host.reset()

    def run(self, method, *arguments):
        """Also sets `milliseconds`."""
        print(json.dumps([method, *arguments]), file=self._process.stdin)
        result, self.milliseconds = json.loads(self._process.stdout.readline())
        return result

    def call(self, tool, **arguments):
        return self.run("gate", tool, arguments)

    def write(self, tool, **arguments):
        return self.call(tool, idempotency_key=f"key-{next(self._keys)}", **arguments)

    def gog(self, kind, *arguments):
        return self.run("gog", kind, *arguments)

    def restart(self):
        """Empties the gate's caches and the read lane's count of units."""
        self.run("disconnect")
        self.host.exec(
            "systemctl", "restart", self.agent.lanes[0].service, self.agent.gate_service, check=True
        )
        self.run("connect", self.agent.user)

    def megabytes(self, unit, field="VmRSS"):
        pid = self.host.exec("systemctl", "show", "-P", "MainPID", unit).stdout.strip()
        return int(self.host.exec("grep", field, f"/proc/{pid}/status").stdout.split()[1]) / 1024
