"""Helpers that issue new secrets, store them in Vault, and look for them on a host."""

import json

from sendless.credentials.vault.secrets import token_path
from sendless.host.common.operations import SCOPES

ROTATION_LOG = "/var/log/sendless/rotations.jsonl"
SEARCH_USER = r"""
import contextlib, json, subprocess, sys

def output(*argv):
    return subprocess.run(argv, capture_output=True).stdout

def memory(pid):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as mem:
        for span, mode, *_ in map(str.split, maps):
            start, end = (int(x, 16) for x in span.split("-"))
            for offset in range(start, end, 1 << 24) if mode.startswith("rw") else ():
                with contextlib.suppress(OSError):
                    mem.seek(offset)
                    yield mem.read(min(end - offset, (1 << 24) + 256))

def contents(user):
    for pid in output("pgrep", "--uid", user).decode().split():
        with contextlib.suppress(OSError):
            yield from memory(pid)
    owned = ("-type", "f", "(", "-user", user, "-o", "-group", user, ")", "-print0")
    for path in output("find", "/", "/tmp", "/run", "/dev/shm", "-xdev", *owned).split(b"\0"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            yield file.read()

wanted = json.load(sys.stdin)
for data in contents(sys.argv[1]):
    for name in [name for name, secret in wanted.items() if secret.encode() in data]:
        print(name)
        del wanted[name]
"""
NO_VAULT = {"VAULT_ADDR": "https://127.0.0.1:1"}


def client_of(lab, lane):
    return lab.vault.get(f"sendless/{lane.mailbox}/client")["installed"]


def new_token(lab, lane, scopes=None):
    token = lab.google.issue_token(
        client_of(lab, lane)["client_id"], lane.account, scopes or SCOPES[lane.kind]
    )
    lab.vault.put(token_path(lane), lab.vault.get(token_path(lane)) | {"refresh_token": token})
    return token


def new_client_secret(lab, lane):
    client = lab.google.add_secret(client_of(lab, lane)["client_id"])
    lab.vault.put(f"sendless/{lane.mailbox}/client", client)
    return client["installed"]["client_secret"]


def loaded_credential(host, lane):
    """The credential that systemd gave the running lane."""
    host.exec("systemctl", "start", lane.service, check=True)
    pid = host.exec("systemctl", "show", "-P", "MainPID", lane.service).stdout.strip()
    return json.loads(
        host.exec("cat", f"/proc/{pid}/root/run/credentials/{lane.service}/google", check=True).stdout
    )


def copies(host, secret):
    """The files that hold the secret, in the clear or encrypted with the host's key."""
    search = r"""
        read -r secret
        printf %s "$secret" | grep -D skip -rlsFf - /etc /run /tmp /var/tmp /var/lib/sendless* /var/log /root
        find /etc /opt /run /tmp /var/lib/sendless* -type f -name '*cred*' -size -8k | while read -r file; do
            case $(systemd-creds decrypt --name= "$file" - 2>/dev/null) in *"$secret"*) echo "$file"; esac
        done
    """
    return host.exec("bash", "-c", search, input=f"{secret}\n").stdout.split()


def held_by(host, user, secrets):
    """The names of the secrets in the memory of the user's processes, or in its files."""
    return set(
        host.exec(
            "python3", "-c", SEARCH_USER, user, input=json.dumps(secrets), check=True
        ).stdout.splitlines()
    )


def rotation_log(host):
    return [json.loads(line) for line in host.exec("cat", ROTATION_LOG).stdout.splitlines()]
