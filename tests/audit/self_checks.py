"""Helpers that run a lab host's self-checks with no controller, and read what they left."""

import json

from sendless.host.common import pause, self_checks

# The controls that a full self-check judges as `verify` does. It also looks for routes to root.
COVERED = {
    *("BIN-01", "BIN-02", "BIN-03", "BIN-04", "CRED-01", "CRED-02", "CRED-03", "CRED-04", "CRED-05"),
    *("PRIV-01", "PRIV-03", "PRIV-06", "PRIV-08", "PRIV-09", "PRIV-10", "NET-01", "NET-02", "NET-04"),
    *("EGR-02", "EGR-03", "EGR-06", "EGR-08", "RUN-04", "SEND-01", "SEND-02", "GOG-01"),
    *("LOG-01", "LOG-02", "LOG-03", "LOG-04", "PAGE-01", "PAGE-02", "PAGE-03"),
}


def latest(host, kind="quick"):
    return json.loads(host.exec("cat", self_checks.latest_path(kind)).stdout or "null")


def run(host, kind="quick"):
    host.exec("systemctl", "start", f"sendless-self-check@{kind}", check=True)
    return latest(host, kind)


def hurry(host, kind="quick", every="1d"):
    """Make the host's own timer fire in a second."""
    folder = f"/run/systemd/system/sendless-self-check@{kind}.timer.d"
    text = f"[Timer]\nOnActiveSec=\nOnActiveSec=1\nOnUnitInactiveSec={every}\n"
    host.exec("install", "-Dm644", "/dev/stdin", f"{folder}/soon.conf", input=text, check=True)
    host.exec("systemctl", "daemon-reload", check=True)
    host.exec("systemctl", "restart", f"sendless-self-check@{kind}.timer", check=True)


def failed(result):
    return {finding["control"] for finding in result["findings"] if finding["outcome"] == "fail"}


def paused(host):
    return host.exec("ls", pause.FOLDER).stdout.split()


def notices(host):
    host.exec("journalctl", "--sync", check=True)
    lines = host.exec("journalctl", "--output=cat", "--identifier=pager").stdout.splitlines()
    return [line for line in lines if "self-check" in line]
