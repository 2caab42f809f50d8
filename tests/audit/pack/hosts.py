"""Hosts that are folders, with real logs and records. Their side of each call runs in this process."""

import csv
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from click.testing import CliRunner

from sendless.audit import gather, result
from sendless.cli.fleet.evidence import evidence
from sendless.errors import SendlessError, Unreachable
from sendless.host.common import hash_chain, remote_call, self_checks
from sendless.host.common.remote_call import Problem, from_json, to_json
from sendless.host.common.timestamps import timestamp
from sendless.host.gate.store import activity_log
from sendless.host.root.apply import rotation_log
from sendless.host.root.history import activity, records
from sendless.ssh import fleet, remote
from tests.site.sample import SITE

SAMPLES = Path(__file__).parents[2] / "samples"
HOUR, DAY = 3600, 86400
START = datetime.fromisoformat("2020-01-01T00:00Z").timestamp()
SECOND_HOST = """
[agents.sales]
user = "sales"
mailboxes = ["team"]
identities = ["sales@example.com"]

[hosts.mail2]
address = "mail2.example.com"
agents = ["sales"]
"""


def at(seconds):
    """So long after the start of the period."""
    return timestamp(START + seconds)


def self_check(seconds, kind="quick", every=HOUR, findings=(), paused=()):
    verdict = "fail" if findings else "pass"
    return self_checks.Result(1, kind, at(seconds), every, verdict, list(findings), list(paused))


def draft(attempt=1, recipients=("buyer@example.org",), **fields):
    ids = {"draft_id": f"r-{attempt}", "attempt": attempt}
    usual = {"mailbox": "team", "decision": "allow", "rule": "rules[1]", "ids": ids, "digest": "ab" * 32}
    return {"tool": "create_draft", **usual, "recipients": recipients, **fields}


class Host:
    """It starts with an apply before the period, self-checks all through it, and an empty log."""

    def __init__(self, folder, agent, days):
        self.folder, self.agent, self.reachable = folder, agent, True
        self.log = folder / "gates" / agent / hash_chain.FILE
        self.log.parent.mkdir(parents=True)
        activity_log.SCHEMA.create(self.log)
        self.applied(-DAY)
        self.self_checked(
            *(self_check(hour * HOUR) for hour in range(-1, days * 24 + 2)),
            *(self_check(day * DAY, "full", DAY) for day in range(-1, days + 2)),
        )

    def logged(self, seconds, *entries):
        log = activity_log.ActivityLog(self.log.parent, self.agent, lambda: START + seconds)
        with closing(log), log._transaction(flush=False) as db:
            for entry in entries:
                log._append(db, activity_log.Entry(**entry))

    def sql(self, script):
        with closing(sqlite3.connect(self.log)) as db:
            db.executescript(script)

    def applied(self, seconds, **fields):
        usual = json.loads((SAMPLES / "applies-1.jsonl").read_text().splitlines()[0])
        self._record("applies.jsonl", seconds, usual | fields)

    def operated(self, seconds, what, name, by="alice@laptop", **more):
        self._record(
            "rotations.jsonl", seconds, {"what": what, "name": name, "by": by, "login": "ops", **more}
        )

    def self_checked(self, *results):
        """In place of those that it had."""
        for path in self.folder.glob(self_checks.HISTORY_GLOB):
            path.unlink()
        for each in sorted(results, key=lambda each: each.time):
            with self_checks.history_path(each.time, self.folder).open("a") as file:
                print(to_json(each), file=file)

    def stream(self, function, request, sink):
        request = from_json(type(request), json.loads(to_json(request)))
        with (
            patch.object(remote_call, "emit", sink),
            patch.object(records, "FOLDER", self.folder),
            patch.object(rotation_log, "FILE", self.folder / "rotations.jsonl"),
            patch.object(rotation_log, "APPLIES", self.folder / "applies.jsonl"),
        ):
            if function is activity.read_activity:
                return activity.summarize(replace(request, path=str(self.log)))
            return function(replace(request, gate_states=str(self.folder / "gates")))

    def _record(self, name, seconds, fields):
        with (self.folder / name).open("a") as file:
            time = at(seconds).replace("Z", "+00:00")
            print(json.dumps({"format": 1, **fields, "time": time}), file=file)


class Fleet:
    def __init__(self, folder, monkeypatch, days=2):
        self.folder, self.site, self.days = folder, folder / "site.toml", days
        self.site.write_text(SITE.replace('tools = "mail-only"', "triage = true") + SECOND_HOST)
        self.mail1, self.mail2 = Host(folder / "1", "assistant", days), Host(folder / "2", "sales", days)
        self.audited = json.loads((SAMPLES / "report-1.json").read_text())["hosts"]["mail1"] | {"logs": {}}
        self.contacted, self._packs, self._build_result = False, 0, result.build_result
        monkeypatch.setattr(gather, "over_ssh", lambda site, names, *_: self._each_host(site, names, str))
        monkeypatch.setattr(result, "build_result", self._audit)
        monkeypatch.setattr(fleet, "each_host", self._each_host)
        monkeypatch.setattr(remote, "stream", self._stream)

    def gather(self, *options, folder=None):
        self._packs += 1
        folder = folder or self.folder / f"pack{self._packs}"
        period = (f"--since={at(0)}", f"--until={at(self.days * DAY)}")
        return Pack(folder, run(f"--site={self.site}", f"--out={folder}", *period, *options))

    def _each_host(self, _, names, work):
        self.contacted = True
        return {
            name: work(SimpleNamespace(name=name))
            if getattr(self, name).reachable
            else Unreachable(name, "SSH did not answer in time.", f"Check that `ssh {name}` works.")
            for name in names
        }

    def _stream(self, host, function, request, sink, timeout):
        try:
            reply = getattr(self, host.name).stream(function, request, sink)
        except Problem as problem:
            raise SendlessError(host.name, str(problem)) from None
        return remote._validate(host, function, json.loads(to_json(reply)))

    def _audit(self, site_file, hosts, waivers, live):
        """A host that answers gets the entry of a real audit."""
        errors = {name: each for name, each in hosts.items() if isinstance(each, SendlessError)}
        audit = self._build_result(site_file, errors, waivers, live)
        for entry in audit["hosts"].values():
            entry["controls"] = [entry["controls"][0] | {"id": x["id"]} for x in self.audited["controls"]]
        audit["hosts"] = {name: audit["hosts"].get(name, self.audited) for name in hosts}
        outcomes = [control["outcome"] for host in audit["hosts"].values() for control in host["controls"]]
        summary = {outcome: outcomes.count(outcome) for outcome in audit["summary"]}
        return audit | {"verdict": result._verdict(outcomes), "summary": summary}


class Pack:
    def __init__(self, folder, done=None):
        self.folder, self.done = folder, done

    @property
    def summary(self):
        return json.loads((self.folder / "evidence.json").read_text())

    @property
    def page(self):
        return (self.folder / "evidence.html").read_text()

    @property
    def everything(self):
        return "".join(path.read_text() for path in self.folder.iterdir())

    def rows(self, table, *columns):
        rows = json.loads((self.folder / f"{table}.json").read_text())[table]
        assert len(self.csv(table)) == len(rows)
        return [tuple(row[name] for name in columns) for row in rows]

    def csv(self, table):
        with (self.folder / f"{table}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


def run(*options):
    """A SendlessError is left in `exception`, since the command table is what prints one."""
    done = CliRunner().invoke(evidence, list(map(str, options)))
    if not isinstance(done.exception, SystemExit | SendlessError | None):
        raise done.exception
    return done
