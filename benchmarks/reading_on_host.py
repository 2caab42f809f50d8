"""Runs on the host as root, so that the controller's own delays are in neither figure."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from statistics import median

sys.dont_write_bytecode = True
sys.path.append("/opt/sendless/lib")

from sendless.host.common import hash_chain  # noqa: E402
from sendless.host.common.operations import gog_flags  # noqa: E402

ROUNDS = 150


def through_the_gate(user, message_id):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, "text": True}
    relay = subprocess.Popen(["/opt/sendless/bin/sendless-mcp"], user=user, group=user, **pipes)

    def ask(method, params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=relay.stdin)
        result = json.loads(relay.stdout.readline())["result"]
        assert not result.get("isError"), result

    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}
    ask("initialize", hello)
    print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=relay.stdin)
    return lambda: ask("tools/call", {"name": "read", "arguments": {"message_id": message_id}})


def gog_alone(config, credential, message_id, home):
    """The one call that a `read` makes, with a keyring like the lane's."""
    env = {"HOME": home, "GOG_HOME": home, "GOG_KEYRING_BACKEND": "file", "GOG_KEYRING_PASSWORD": "benchmark"}

    def gog(build, *args, stdin=b""):
        subprocess.run([config[build]["path"], *args], env=env, input=stdin, capture_output=True, check=True)

    secret = json.loads(subprocess.check_output(["systemd-creds", "decrypt", "--name=", credential, "-"]))
    token = {"email": config["account"], "refresh_token": secret.pop("refresh_token")}
    gog("enrol", "auth", "credentials", "set", "-", stdin=json.dumps({"installed": secret}).encode())
    gog("enrol", "auth", "tokens", "import", "-", stdin=json.dumps(token).encode())
    fixed = (*gog_flags("read"), f"--account={config['account']}")
    return lambda: gog("gog", *fixed, "gmail", "get", "--format=raw", "--", message_id)


def timed(user, config, credential, message_id):
    with open(config) as file, tempfile.TemporaryDirectory() as home:
        contenders = {
            "read": through_the_gate(user, message_id),
            "gog": gog_alone(json.load(file), credential, message_id, home),
        }
        times = {name: [] for name in contenders}
        for number in range(ROUNDS):
            for name in list(contenders)[:: -1 if number % 2 else 1]:
                started = time.perf_counter()
                contenders[name]()
                times[name].append(1000 * (time.perf_counter() - started))
    medians = {name: median(each) for name, each in times.items()}
    return medians | {"over": medians["read"] - medians["gog"]}


def fill(path, rows):
    """Repeat the newest entry, with the chain kept whole."""
    with sqlite3.connect(path) as db:
        seq, text, digest = db.execute("SELECT * FROM entries ORDER BY seq DESC LIMIT 1").fetchone()
        entry = json.loads(text)
        for number in range(seq + 1, seq + 1 + int(rows)):
            text = json.dumps(entry | {"seq": number, "previous": digest})
            db.execute(
                "INSERT INTO entries VALUES (?, ?, ?)", [number, text, digest := hash_chain.hash_of(text)]
            )
    db.close()
    return os.path.getsize(path)


print(json.dumps({"time": timed, "fill": fill}[sys.argv[1]](*sys.argv[2:])))
