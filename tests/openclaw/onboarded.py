"""A host as openclaw-ansible and `openclaw onboard --install-daemon` leave it, with gog set up by hand."""

import base64

from sendless.lab.openclaw import COMMAND
from sendless.lab.processes import wait_until

USER = "openclaw"
HOME = f"/home/{USER}"
UNIT = "openclaw-gateway.service"
SUDOERS = f"/etc/sudoers.d/{USER}"
KEYRING = f"{HOME}/.local/share/gogcli/keyring"
PORT = 18789

KEY = base64.urlsafe_b64encode(b"token:default:owner@example.com").decode().rstrip("=")
OWN_FILES = {
    f"{HOME}/.openclaw/openclaw.json": (
        '// mine\n{gateway: {mode: "local", auth: {mode: "token", token: "an-old-gateway-token"}},\n'
        " update: {checkOnStart: false}, models: {catalogRefresh: {enabled: false}},\n"
        " plugins: {enabled: false}}\n"
    ),
    f"{HOME}/.openclaw/workspace/AGENTS.md": "Sign every note as Marmalade.\n",
    f"{HOME}/.openclaw/workspace/memory/notes.md": "The office is shut on Fridays.\n",
    f"{KEYRING}/_gogcli_key_v1_{KEY}": "an entry\n",
}


def onboard(host):
    """The host must have OpenClaw, whose own installer writes and starts the unit."""
    host.exec("sh", "-ec", "apt-get update; apt-get install --yes dbus-user-session", check=True)
    host.exec("useradd", "--system", "--create-home", "--shell=/bin/bash", "--groups=adm", USER, check=True)
    write(host, SUDOERS, f"# Its own service\n{USER} ALL=(ALL) NOPASSWD: /usr/bin/systemctl daemon-reload\n")
    for path, text in OWN_FILES.items():
        write(host, path, text, USER)
    uid = host.exec("id", "-u", USER).stdout.strip()
    host.exec("loginctl", "enable-linger", USER, check=True)
    host.exec("systemctl", "start", f"user@{uid}", check=True)
    session = ("env", f"XDG_RUNTIME_DIR=/run/user/{uid}")
    host.exec(*session, COMMAND, "gateway", "install", user=USER, check=True)
    assert wait_until(lambda: UNIT in port_holder(host), 300, pause=0.3)


def write(host, path, text, user=None):
    script = 'umask 077; mkdir -p "$(dirname "$1")"; cat > "$1"'
    host.exec("sh", "-ec", script, "sh", path, input=text, user=user, check=True)


def port_holder(host):
    """The cgroup of whatever listens on the gateway's port."""
    return host.exec("ss", "-Hltn", "--cgroup", f"sport = :{PORT}", check=True).stdout
