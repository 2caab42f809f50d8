"""Fill an idle gate's log and the journal, as that gate would. Run as root: UNIT USER LOG MIX ENTRIES."""

import json
import os
import pwd
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, "/opt/sendless/lib")

from sendless.host.common import hash_chain, journal_copy
from sendless.host.common.timestamps import timestamp

BATCH = 5000
# Of a hundred calls.
MIXES = {
    "mixed": ["search"] * 30 + ["read"] * 48 + ["label"] * 10 + ["draft"] * 7 + ["deny"] * 2 + ["send"] * 3,
    "drafts": ["draft"],
}


def fields(kind, seq):
    def token(length=16):
        return os.urandom(length // 2).hex()

    if kind == "search":
        return {"tool": "search", "ids": {"message_ids": [token() for _ in range(10)]}}
    if kind in ("read", "label"):
        return {"tool": kind, "ids": {"message_id": token()}}
    if kind == "deny":
        return {"tool": "trash", "decision": "deny", "rule": "default", "outcome": "refused"}
    ids = {"message_id": token(), "draft_id": f"r-{int(token(), 16)}"}
    mail = {"digest": token(64), "recipients": [f"{token(8)}@example.org", f"buyer{seq % 500}@example.com"]}
    if kind == "draft":
        return mail | {"tool": "create_draft", "ids": ids | {"thread_id": token(), "attempt": seq}}
    ids["approval_id"] = token(12)
    if seq % 3 == 0:
        return mail | {"tool": "request_send", "decision": "ask", "outcome": "asked", "ids": ids}
    ids |= {"approved_tool": "request_send", "state": "sending" if seq % 3 == 1 else "sent"}
    return mail | {"tool": "(review)", "approver": "alice", "ids": ids}


def become(unit, user):
    """journald names a sender by its control group and its user."""
    group = subprocess.check_output(["systemctl", "show", "-P", "ControlGroup", unit], text=True).strip()
    Path(f"/sys/fs/cgroup{group}/cgroup.procs").write_text(str(os.getpid()))
    account = pwd.getpwnam(user)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)


def fill(path, mix, total):
    db = sqlite3.connect(path, timeout=600)
    last, digest = db.execute("SELECT seq, hash FROM newest").fetchone()
    usual = {"agent": path.parent.name, "tool": None, "mailbox": "team", "decision": "allow"}
    usual |= {"rule": "rules[1]", "outcome": "done", "ids": {}, "approver": None, "digest": None}
    for first in range(last + 1, total + 1, BATCH):
        rows, now = [], timestamp(time.time())
        for seq in range(first, min(first + BATCH, total + 1)):
            entry = {"seq": seq, "time": now, **usual, "recipients": None, **fields(mix[seq % len(mix)], seq)}
            text = json.dumps(entry | {"previous": digest}, separators=(",", ":"))
            rows.append((seq, text, digest := hash_chain.hash_of(text)))
        with db:
            db.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            db.execute("REPLACE INTO newest VALUES (1, ?, ?)", [seq, digest])
        for _, text, stored in rows:
            copy = [*journal_copy.entry_fields(text, stored), ("SENDLESS_FLUSHED", 1)]
            journal_copy.send(journal_copy.SOCKET, copy, timeout=600)
    db.close()


unit, user, log, mix, entries = sys.argv[1:]
become(unit, user)
fill(Path(log), MIXES[mix], int(entries))
