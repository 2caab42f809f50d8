"""Helpers that provision a lab host, inspect it, and call its gate as the agent."""

import json
import subprocess
from contextlib import contextmanager

import tomlkit

from sendless.site import layout
from tests.host.gate.running import Session

WATCHED_DIRECTORIES = (
    "/etc",
    "/opt",
    "/home",
    "/root",
    "/usr/local",
    "/var/lib",
    "/var/spool",
    "/var/tmp",
    "/tmp",
)
# Lists the files, accounts, packages and units that `remove --purge` has to put back as they were.
SYSTEM_STATE = """
    find /etc /opt /home /usr/local /var/lib /var/log /run -path '*sendless*' ! -name sendless-last-run -prune
    find /etc/systemd /etc/apt /home -printf '%p %u %m\\n' | sort
    cat /etc/passwd /etc/group /etc/cron.deny /etc/subuid
    dpkg-query --show; systemctl list-units --all 'sendless*'
"""


def system_state(host):
    return host.exec("sh", "-c", SYSTEM_STATE).stdout.splitlines()


def fingerprint(host):
    """The path and ctime of every file that the kit could touch. A write, chown or chmod changes it.

    It does not suit a host that runs OpenClaw, which writes its own files on timers.
    """
    # Every login through sudo and systemd's own timers write to these two.
    excluded = ("(", "-path", "/var/lib/sudo", "-o", "-path", "/var/lib/systemd", ")", "-prune", "-o")
    listing = host.exec(
        "find", *WATCHED_DIRECTORIES, "-xdev", *excluded, "-printf", "%p %C@\n", check=True
    ).stdout
    return sorted(listing.splitlines())


def succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def hosts_in(done):
    return json.loads(done.stdout)["hosts"]


def edited(host, edit, name="edited"):
    """Writes a copy of the host's site file, changed by `edit`, to the same folder. Returns its path."""
    document = tomlkit.parse(host.site.read_text()).unwrap()
    edit(document)
    copy = host.site.with_stem(f"{host.name}-{name}")
    copy.write_text(tomlkit.dumps(document))
    return copy


def provisioned(lab, new_host, mailbox, edit=lambda site: None, prepare="", **options):
    """Makes a host and a mailbox, runs `prepare` in a root shell, and applies the edited site."""
    lab.add_mailbox(mailbox)
    host = new_host(mailbox=mailbox, **options)
    host.exec("sh", "-ec", prepare, check=True)
    edited(host, edit).rename(host.site)
    succeeded(host.sendless("apply"))
    return host


def can_search(host):
    with as_agent(host) as agent:
        return "messages" in agent.call("search", query="subject:nothing")


@contextmanager
def as_agent(host, user=None):
    """An MCP session through the relay, as the agent's user."""
    command = host.command(layout.RELAY, user=user or host.agent.user)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay:
        yield Session(relay.stdout, relay.stdin)


def drafts_a_reply(lab, host, subject):
    """Whether the agent can find a new mail, read it and leave a reply in Drafts."""
    account = host.lanes["read"].account
    headers = f"From: a@example.org\r\nTo: {account}\r\nMessage-ID: <{subject}@example.org>\r\n"
    lab.google.deliver(account, f"{headers}Subject: {subject}\r\n\r\nDue Friday.\r\n".encode())
    with as_agent(host) as agent:
        (found,) = agent.call("search", query=f"in:inbox subject:{subject}")["messages"]
        text = agent.call("read", message_id=found["message_id"])
        reply = {"mode": "reply", "message_id": found["message_id"], "body": "Noted."}
        receipt = agent.call("create_draft", idempotency_key=subject, **reply)
    drafts = [draft["id"] for draft in lab.google.mail(account)["drafts"]]
    return "Due Friday." in json.dumps(text) and receipt["draft_id"] in drafts
