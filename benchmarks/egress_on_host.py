"""Runs on the host as root, which reaches both the provider and the egress service. Its task is on stdin."""

import json
import subprocess
import sys
import time
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from statistics import median

ROUNDS, TOO_LARGE = 200, 33 * 1024 * 1024
task = json.load(sys.stdin)
headers = {"X-Api-Key": task["key"], "Anthropic-Version": "2023-06-01", "Content-Type": "application/json"}
direct = HTTPSConnection("api.anthropic.com"), "/v1/messages"
through = HTTPConnection(task["authority"]), "/model/anthropic/v1/messages"


def first_byte(connection, path, body, status=200):
    started = time.perf_counter()
    connection.request("POST", path, body, headers)
    response = connection.getresponse()
    response.read(1)
    milliseconds = (time.perf_counter() - started) * 1000
    assert (response.status, bool(response.read())) == (status, True)
    return milliseconds


def megabytes():
    pid = subprocess.check_output(["systemctl", "show", "-P", "MainPID", task["unit"]], text=True).strip()
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


rows = []
for body in (json.dumps(body, ensure_ascii=False).encode() for body in task["bodies"]):
    times = [(first_byte(*direct, body), first_byte(*through, body)) for _ in range(ROUNDS)]
    plain, served = map(median, zip(*times, strict=True))
    result = f"{served - plain:.1f} ms added: {served:.1f} ms against {plain:.1f} ms"
    rows.append((f"A stream's first byte, for a request of {len(body) / 1000:.0f} KB", result))
rows.append(("The egress service when idle, after those", f"{megabytes():.0f} MB"))
rows.append(
    ("Refusing a request of 33 MiB", f"{first_byte(*through, bytes(TOO_LARGE), 413):.0f} ms, with the upload")
)
print(json.dumps(rows))
