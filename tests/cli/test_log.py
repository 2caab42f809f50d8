"""`sendless log`, on a real log, with the host's side called in this process."""

import csv
import json
import sqlite3
import tracemalloc
from contextlib import closing, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sendless.cli.fleet import log as command
from sendless.host.common import hash_chain
from sendless.host.common.remote_call import from_json, to_json
from sendless.host.gate.store import activity_log
from sendless.host.root.audit import activity
from tests.site.sample import site

FORMS = [[], ["--summary"], ["--csv"], ["--json"], ["--until=2000-01-01"], ["--tool=other"]]
ENTRIES = 7


class Log:
    def __init__(self, folder):
        self.path = folder / hash_chain.FILE
        activity_log.SCHEMA.create(self.path)
        self.before_page = lambda request: None

    def append(self, count):
        with closing(activity_log.ActivityLog(self.path.parent, "assistant")) as log:
            for _ in range(count):
                log.append(activity_log.Entry("search"), flush=False)

    def sql(self, script):
        with closing(sqlite3.connect(self.path)) as db:
            db.create_function("sha256", 1, hash_chain.hash_of)
            db.executescript(script)

    def call(self, host, function, request, timeout):
        self.before_page(request)
        return activity.read_page(from_json(activity.LogRequest, json.loads(to_json(request))))


@pytest.fixture
def log(tmp_path, monkeypatch):
    def each_host(_, names, work):
        return {name: work(SimpleNamespace(name=name)) for name in names}

    log = Log(tmp_path)
    log.append(ENTRIES)
    monkeypatch.setattr(command, "load_site", lambda _: site())
    monkeypatch.setattr(command.fleet, "each_host", each_host)
    monkeypatch.setattr(command.remote, "call", log.call)
    monkeypatch.setattr(activity, "Path", lambda _: log.path)
    for module in (command, activity):
        monkeypatch.setattr(module, "PAGE_SIZE", 3)
    return log


def run(*options):
    return CliRunner().invoke(command.log, options, catch_exceptions=False)


def edit(seq, rehash=False):
    script = f"UPDATE entries SET entry = replace(entry, 'search', 'forged') WHERE seq = {seq};"
    return script + "UPDATE entries SET hash = sha256(entry);" * rehash


FORGERIES = {
    "edited": (edit(5), "entry 5 was altered"),
    "rehashed": (edit(5, rehash=True), "entry 6 does not follow entry 5"),
    "last rehashed": (edit(7, rehash=True), "entry 7 is not the one that the gate wrote"),
    "inserted": (
        "INSERT INTO entries SELECT 8, entry, hash FROM entries WHERE seq = 7",
        "entry 8 was altered",
    ),
    "removed": ("DELETE FROM entries WHERE seq = 4", "entry 5 does not follow entry 3"),
    "first removed": ("DELETE FROM entries WHERE seq = 1", "the log begins at entry 2"),
    "last removed": ("DELETE FROM entries WHERE seq = 7", "entry 7 is gone"),
    "reordered": (
        "UPDATE entries SET seq = -seq WHERE seq IN (2, 3); UPDATE entries SET seq = 5 + seq WHERE seq < 0",
        "entry 2 was altered",
    ),
    "emptied": ("DELETE FROM entries", "entry 1 is gone"),
    "all emptied": ("DELETE FROM entries; DELETE FROM newest", "the log was emptied"),
    "dropped": ("DROP TABLE entries", "no such table"),
}


def test_a_whole_log_is_shown_across_pages_in_every_form(log):
    assert [run(*form).exit_code for form in FORMS] == [0] * len(FORMS)
    printed = run("--json").stdout
    assert [entry["seq"] for entry in json.loads(printed)["entries"]] == [*range(1, ENTRIES + 1)]
    assert printed == json.dumps(json.loads(printed), indent=2) + "\n"
    assert json.loads(run("--json", "--tool=other").stdout) == {"format": 1, "entries": [], "errors": []}
    assert json.loads(run("--json", "--summary").stdout)["summary"][0]["calls"] == ENTRIES


def test_recipients_are_shown_whole_and_as_text(log):
    people = ["=a@example.org", *(f"person{number}@example.org" for number in range(99))]
    with closing(activity_log.ActivityLog(log.path.parent, "assistant")) as writer:
        writer.append(activity_log.Entry("create_draft", recipients=people))
    assert run().stdout.endswith(f"recipients={', '.join(people)}\n")
    heading, first, *_, last = csv.reader(run("--csv").stdout.splitlines())
    assert (heading[-1], first[-1], last[-1]) == ("recipients", "", f"'{', '.join(people)}")


def test_the_first_releases_entries_have_no_recipients(log):
    log.path.unlink()
    log.sql((Path(__file__).parents[1] / "samples/activity-1.sql").read_text())
    assert [run(*form).exit_code for form in FORMS] == [0] * len(FORMS)
    assert {row["recipients"] for row in csv.DictReader(run("--csv").stdout.splitlines())} == {""}


@pytest.mark.parametrize(("script", "problem"), FORGERIES.values(), ids=FORGERIES.keys())
def test_every_form_fails_on_a_forged_log_and_shows_none_of_it(log, script, problem):
    log.sql(script)
    for form in FORMS:
        result = run(*form)
        assert (result.exit_code, problem in result.stderr) == (1, True), form
        assert not any(word in result.stdout for word in ("search", "forged", "No entry")), form


def test_without_the_check_a_forged_entry_would_be_shown(log, monkeypatch):
    def unchecked(seq, text, stored):
        return {**json.loads(text), "hash": stored.decode()}

    monkeypatch.setattr(hash_chain, "_parse_entry", unchecked)
    log.sql(edit(5))
    result = run()
    assert (result.exit_code, "forged" in result.stdout) == (0, True)


@pytest.mark.parametrize(("content", "problem"), [(None, "missing"), (b"", "empty"), (b"x" * 999, "not a")])
def test_a_lost_log_fails(log, content, problem):
    log.path.unlink() if content is None else log.path.write_bytes(content)
    result = run()
    assert (result.exit_code, result.stdout, f"is {problem}" in result.stderr) == (1, "", True)


@pytest.mark.parametrize("name", ["last removed", "last rehashed"])
def test_later_calls_do_not_mend_a_forged_end(log, name):
    log.sql(FORGERIES[name][0])
    log.append(2)
    assert "entry 8 does not follow" in run().stderr


def test_a_log_that_is_forged_between_two_pages_fails(log):
    log.before_page = lambda request: request.after and log.sql(edit(7, rehash=True))
    result = run()
    assert (result.exit_code, result.stdout, "entry 7 was removed or" in result.stderr) == (1, "", True)


def test_a_log_may_grow_between_two_pages(log):
    log.before_page = lambda request: request.after and log.append(1)
    result = run()
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, ENTRIES)


def test_a_longer_log_takes_no_more_memory_and_each_entry_is_read_at_most_twice(log, tmp_path, monkeypatch):
    def counted(*row):
        log.parsed += 1
        return parse(*row)

    def peak():
        log.parsed = 0
        tracemalloc.start()
        with (tmp_path / "out").open("w") as file, redirect_stdout(file), pytest.raises(SystemExit):
            command.log.main(["--csv"])
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    parse = hash_chain._parse_entry
    monkeypatch.setattr(hash_chain, "_parse_entry", counted)
    for module in (command, activity):
        monkeypatch.setattr(module, "PAGE_SIZE", 50)
    log.append(200 - ENTRIES)
    short = peak()
    log.append(1000)
    assert peak() < 1.5 * short
    assert log.parsed <= 2 * 1200
