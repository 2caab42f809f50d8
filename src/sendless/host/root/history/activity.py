"""One pass over an activity log: check its chain, list its drafts, sends and approvals, and count the rest.

The gate that wrote it may be compromised, so it is read as the gate's user, and no entry's shape is trusted.
"""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from sendless.host.common import egress_reports, hash_chain
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import CollectionError
from sendless.host.root.history.rows import RowSender

Entry = dict[str, Any]

TIMEOUT_SECONDS = 3600
COLUMNS = (
    *("time", "mailbox", "tool", "result", "approver", "rule", "approval_id", "draft_id", "message_id"),
    *("hash", "seq", "recipients", "passkey"),
)
MAX_ROW_CHARACTERS = 1 << 16  # twice what the most recipients that a draft may have can take
MAX_NAME_CHARACTERS, MAX_REFUSAL_GROUPS = 200, 1000
OTHER = "(other)"  # the tool and the rule of the refusals past that many groups
RECEIPT_SLOTS = 1 << 20

_REVIEW = "(review)"
_SAVED = {"create_draft": "created", "update_draft": "updated"}
_LISTED_TOOLS = {*_SAVED, "request_send", "redeem_approval", _REVIEW}
_OUTCOMES = {name: name for name in ("asked", "refused", "fault", "interrupted")}
_DECISIONS = {"sending": "approved"} | {name: name for name in ("approved", "denied", "stale", "seen")}
_STATES = _DECISIONS | {name: name for name in ("sent", "altered", "held", "not_sent")}
_COUNT_KEYS = {egress_reports.LOG_TOOL: "requests", "(flood)": "calls"}  # entries that stand for many


@dataclass(frozen=True)
class ActivityRequest:
    gate_user: str
    path: str
    since: str
    until: str
    audited: hash_chain.Head | None  # the last entry that the audit saw, which the log must still hold


@dataclass(frozen=True)
class Activity:
    problem: str | None = None  # With one, the rows that were sent must be dropped.
    entries: int = 0  # in the period
    kept_from: str | None = None  # the time of the oldest entry, if retention has removed earlier ones
    head: hash_chain.Link | None = None
    results: dict[str, dict[str, int]] = field(default_factory=dict)  # how many rows, by table and result
    refusals: list[tuple[str | None, str, int]] = field(default_factory=list)  # rule, tool and count


def read_activity(request: ActivityRequest) -> Activity:
    try:
        return UserContext.for_login(request.gate_user).run(partial(summarize, request), TIMEOUT_SECONDS)
    except CollectionError as error:
        return Activity(f"cannot be read ({error})")


def summarize(request: ActivityRequest) -> Activity:
    since, until, audited = request.since, request.until, request.audited
    tally, entries, kept_from, entry = _Tally(), 0, None, None
    try:
        with hash_chain.opened(Path(request.path)) as db:
            for number, entry in enumerate(hash_chain.walk(db)):
                if not number and entry["seq"] > 1:
                    kept_from = timestamp(datetime.fromisoformat(entry["time"]).timestamp())
                if audited and entry["seq"] == audited["seq"] and entry["hash"] == audited["hash"]:
                    audited = None
                if since <= entry["time"] <= until:
                    entries += 1
                    if entry["outcome"] == "refused":
                        tally.count_refusal(entry)
                    if entry["tool"] in _LISTED_TOOLS:
                        tally.add(entry)
                elif entry["tool"] in _LISTED_TOOLS:
                    tally.is_repeat(entry)
    except hash_chain.Unreadable as error:
        return Activity(f"cannot be read: {error}")
    except hash_chain.ChainBroken as broken:
        return Activity(f"fails its check: {broken}")
    except (TypeError, ValueError, KeyError, OverflowError):
        return Activity(f"fails its check: entry {entry and entry['seq']} is not one that a gate writes")
    if audited:
        return Activity(f"fails its check: entry {audited['seq']} was replaced while this command ran")
    tally.rows.flush()
    results = {table: dict(counts) for table, counts in tally.results.items()}
    refusals = [(*group, count) for group, count in tally.refusals.most_common()]
    return Activity(None, entries, kept_from, hash_chain.link_of(entry) if entry else None, results, refusals)


class _Tally:
    """A method raises TypeError, ValueError or KeyError at an entry of the wrong shape."""

    def __init__(self) -> None:
        self.rows = RowSender()
        self.results = {table: Counter[str]() for table in ("drafts", "sends", "approvals")}
        self.refusals = Counter[tuple[str | None, str]]()
        self._receipts = array("q", [0]) * RECEIPT_SLOTS

    def count_refusal(self, entry: Entry) -> None:
        """An entry also names the rule that allowed a call which then failed, and that one did not refuse."""
        tool, rule = entry["tool"], entry["rule"]
        count = entry["ids"][_COUNT_KEYS[tool]] if tool in _COUNT_KEYS else 1
        if type(count) is not int or not 0 < count < 2**63 or len(tool + (rule or "")) > MAX_NAME_CHARACTERS:
            raise ValueError
        group = (rule or None if entry["decision"] == "deny" or rule == "limits" else None, tool)
        has_room = group in self.refusals or len(self.refusals) < MAX_REFUSAL_GROUPS
        self.refusals[group if has_room else (OTHER, OTHER)] += count

    def add(self, entry: Entry) -> None:
        ids = entry["ids"]
        tool = ids.get("approved_tool", entry["tool"])
        if entry["tool"] == _REVIEW:
            if ids["state"] in _DECISIONS:
                self._list("approvals", entry, tool, _DECISIONS[ids["state"]])
            if tool == "request_send":
                self._list("sends", entry, tool, _STATES[ids["state"]])
        elif tool == "request_send":
            self._list("sends", entry, tool, _OUTCOMES[entry["outcome"]])
        elif tool in _SAVED:
            if entry["outcome"] == "done":
                result = "repeated" if self.is_repeat(entry) else _SAVED[tool]
            elif entry["outcome"] == "refused" and entry["digest"] and entry["decision"] != "deny":
                result = "unconfirmed"  # A digest is logged once the write is admitted, and a hold is not.
            else:
                result = _OUTCOMES[entry["outcome"]]
            self._list("drafts", entry, tool, result)

    def is_repeat(self, entry: Entry) -> bool:
        """Whether an earlier entry had this receipt. The attempt alone will not do: a new ledger starts at 1.

        A receipt is remembered for the next RECEIPT_SLOTS attempts, so that memory stays flat.
        """
        ids = entry["ids"]
        if "attempt" not in ids:
            return False
        slot: int = ids["attempt"] & (RECEIPT_SLOTS - 1)
        receipt = hash((ids["attempt"], entry["digest"], ids.get("draft_id")))
        earlier, self._receipts[slot] = self._receipts[slot], receipt
        return earlier == receipt

    def _list(self, table: str, entry: Entry, tool: str, result: str) -> None:
        ids, recipients = entry["ids"], entry.get("recipients")
        passkey = ids.get("passkey")
        row = [entry["time"], entry["mailbox"], tool, result, entry["approver"], entry["rule"]]
        row += ids.get("approval_id"), ids.get("draft_id"), ids.get("message_id"), entry["hash"]
        size = len("".join(filter(None, (*row, passkey)))) + len(",".join(recipients or ()))
        if size > MAX_ROW_CHARACTERS or not (recipients is None or type(recipients) is list):
            raise ValueError
        row += int(entry["seq"]), recipients, passkey
        self.results[table][result] += 1
        self.rows.add(table, row, size)
