"""Runs on the host as root, so that the controller's own delays are in no figure.

Each line of stdin names a method of `Contenders` and its arguments. It answers with result and time.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from http.client import HTTPSConnection
from pathlib import Path

sys.dont_write_bytecode = True
sys.path += ["/opt/sendless/lib", os.path.dirname(__file__)]

from delay import delayed  # noqa: E402

from sendless.host.common import hash_chain  # noqa: E402

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}


class Contenders:
    def __init__(self, folder):
        self._folder, self._builds = folder, {}
        self._google = HTTPSConnection("gmail.googleapis.com")

    def move_google_away(self, address, round_trip):
        delayed(443, round_trip, address, listen=443)
        lines = Path("/etc/hosts").read_text().splitlines(keepends=True)
        moved = (line.replace(address, "127.0.0.1") if "googleapis" in line else line for line in lines)
        Path("/etc/hosts").write_text("".join(moved))

    def round_trip(self):
        """The quickest answer that the stand-in has, on a kept connection."""
        self._google.request("GET", "/")
        self._google.getresponse().read()

    def connect(self, user):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, "text": True}
        self._relay = subprocess.Popen(["/opt/sendless/bin/sendless-mcp"], user=user, group=user, **pipes)
        self._ask("initialize", HELLO)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=self._relay.stdin)

    def disconnect(self):
        self._relay.kill()
        self._relay.wait()

    def gate(self, tool, arguments):
        result = self._ask("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])

    def gate_text(self, tool, arguments):
        """Also of a call that is refused."""
        return self._ask("tools/call", {"name": tool, "arguments": arguments})["content"][0]["text"]

    def gate_watching(self, unit, tool, arguments):
        """Also gives the peak memory of any process of the unit, in MB."""
        group = subprocess.check_output(["systemctl", "show", "-P", "ControlGroup", unit], text=True).strip()
        peak = 0
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self.gate, tool, arguments)
            while not wait([answer], timeout=0.02).done:
                for pid in Path(f"/sys/fs/cgroup{group}/cgroup.procs").read_text().split():
                    with suppress(OSError, IndexError):  # it has ended
                        status = Path(f"/proc/{pid}/status").read_text()
                        peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
        return answer.result(), peak / 1024

    def crowd(self, user, clients, seconds, draft_share, ids):
        """Each client has its own connection, and pauses for up to a second, or for five after a refusal."""

        def work(number):
            chance, client, calls = random.Random(number), Contenders(self._folder), []
            client.connect(user)
            while time.monotonic() < end:
                tool, arguments, key = "read", {"message_id": chance.choice(ids)}, f"{number}-{len(calls)}"
                if chance.random() < draft_share:
                    tool = "create_draft"
                    arguments |= {"mode": "reply", "body": key, "idempotency_key": key}
                began = time.monotonic()
                served = not client._ask("tools/call", {"name": tool, "arguments": arguments}).get("isError")
                calls.append({"tool": tool, "served": served, "seconds": time.monotonic() - began})
                time.sleep(chance.random() if served else 5)
            client.disconnect()
            return calls

        end = time.monotonic() + seconds
        with ThreadPoolExecutor(clients) as pool:
            return [call for calls in pool.map(work, range(clients)) for call in calls]

    def enrol(self, gog, kind, config_path, credential):
        """Give gog a keyring like the lane's."""
        config = json.loads(Path(config_path).read_text())
        secret = json.loads(subprocess.check_output(["systemd-creds", "decrypt", "--name=", credential, "-"]))
        token = {"email": config["account"], "refresh_token": secret.pop("refresh_token")}
        for command, document in (("credentials set", {"installed": secret}), ("tokens import", token)):
            self._run(kind, [gog, "auth", *command.split(), "-"], json.dumps(document))
        self._builds[kind] = [gog, "--json", f"--account={config['account']}", "gmail"]

    def gog(self, kind, *arguments):
        return json.loads(self._run(kind, [*self._builds[kind], *arguments]))

    def fill_log(self, path, rows):
        """Repeat the newest entry, with the chain kept whole."""
        with sqlite3.connect(path) as db:
            seq, text, digest = db.execute("SELECT * FROM entries ORDER BY seq DESC LIMIT 1").fetchone()
            entry = json.loads(text)
            for number in range(seq + 1, seq + 1 + rows):
                text = json.dumps(entry | {"seq": number, "previous": digest})
                digest = hash_chain.hash_of(text)
                db.execute("INSERT INTO entries VALUES (?, ?, ?)", [number, text, digest])
        db.close()

    def _ask(self, method, params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            file=self._relay.stdin,
        )
        return json.loads(self._relay.stdout.readline())["result"]

    def _run(self, kind, argv, stdin=""):
        home = f"{self._folder}/{kind}"
        env = {
            "HOME": home,
            "GOG_HOME": home,
            "GOG_KEYRING_BACKEND": "file",
            "GOG_KEYRING_PASSWORD": "benchmark",
        }
        done = subprocess.run(argv, env=env, input=stdin, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout


with tempfile.TemporaryDirectory() as folder:
    contenders = Contenders(folder)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        started = time.perf_counter()
        result = getattr(contenders, name)(*arguments)
        print(json.dumps([result, 1000 * (time.perf_counter() - started)]), flush=True)
