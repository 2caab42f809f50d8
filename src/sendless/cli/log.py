"""`sendless log`."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter
from pyinfra.api.host import Host

from sendless.audit.claim import printable
from sendless.cli.common import json_option, limit_option, out, print_json, site_option
from sendless.errors import BadInput, Exit, SendlessError
from sendless.host.common.timestamps import timestamp
from sendless.host.policy import values
from sendless.host.root.audit.activity import PAGE, SECONDS, main
from sendless.progress import progress
from sendless.site import layout
from sendless.site.layout import Agent, named_agent
from sendless.site.load import load_site, select_hosts
from sendless.ssh import fleet, remote

Entry = dict[str, Any]
GROUPED = ("agent", "tool", "decision", "rule", "outcome")
COLUMNS = ("time", "seq", "mailbox", *GROUPED, "approver", "digest", "ids", "hash")


@click.command()
@click.argument("agent", required=False)
@site_option
@limit_option
@click.option("--since", metavar="WHEN", help='An age such as "12h", or a date or time. UTC unless it says.')
@click.option("--until", metavar="WHEN", help="Likewise. A bare date means its first moment.")
@click.option("--tool", help="Only calls of this tool.")
@click.option("--mailbox", help="Only calls on this mailbox.")
@click.option("--decision", type=click.Choice(["allow", "ask", "deny"]))
@click.option("--approver", metavar="LOGIN")
@click.option("--summary", is_flag=True, help="Count the calls, by agent, tool, decision, rule and outcome.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV on stdout.")
@json_option
def log(
    agent: str | None,
    site_file: Path,
    limit: tuple[str, ...],
    since: str | None,
    until: str | None,
    summary: bool,
    as_csv: bool,
    as_json: bool,
    **equal: str | None,
) -> None:
    """Show what AGENT, or every agent, has done or was refused. Oldest first. Needs no Vault."""
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    site = load_site(site_file)
    names = select_hosts(site, [named_agent(site, agent)[0]] if agent else limit)
    ask = {
        "since": _moment("--since", since) if since else "",
        "until": _moment("--until", until) if until else "9999",
        "equal": {key: value for key, value in equal.items() if value},
    }

    def read(host: Host) -> list[Entry]:
        agents = (each for each in layout.agents_on(site, host.name) if agent in (None, each.name))
        entries = (entry for each in agents for entry in _entries(host, each, ask))
        return _counted(entries) if summary else list(entries)

    results = fleet.each_host(site, names, read)
    errors = [result for result in results.values() if isinstance(result, SendlessError)]
    rows = [row for result in results.values() if not isinstance(result, SendlessError) for row in result]
    rows.sort(key=lambda row: -row["calls"] if summary else row["time"])
    if as_json:
        print_json({"format": 1, "summary" if summary else "entries": rows, "errors": list(map(str, errors))})
    elif as_csv:
        _write_csv(rows, ("calls", *GROUPED) if summary else COLUMNS)
    else:
        out.print("\n".join(map(_line, rows)) or "No entry matches.")
    for error in errors:
        progress.print(str(error), style="red")
    sys.exit(Exit.overall(error.exit_code for error in errors))


def _moment(option: str, text: str) -> str:
    try:
        if text.strip()[-1:].isalpha() and ":" not in text:
            age = values.duration(TypeAdapter(values.Age).validate_python(text))
            return timestamp((datetime.now(UTC) - age).timestamp())
        moment = datetime.fromisoformat(text.strip())
        return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        step = 'Write "12h", "30d", "2026-01-31" or "2026-01-31T09:00+01:00".'
        raise BadInput(option, f"{text!r} is neither an age nor a time.", step) from None


def _entries(host: Host, agent: Agent, ask: dict[str, Any]) -> Iterator[Entry]:
    after = 0
    while True:
        page = {**ask, "user": agent.gate_user, "log": agent.activity_log, "after": after}
        answer = remote.call(host, main, page, timeout=SECONDS)
        if "problem" in answer:
            raise SendlessError(host.name, f"{agent.name}: {answer['problem']}")
        yield from answer["entries"]
        if len(answer["entries"]) < PAGE:
            return
        after = answer["entries"][-1]["seq"]


def _counted(entries: Iterator[Entry]) -> list[Entry]:
    counts = Counter(tuple(entry[key] for key in GROUPED) for entry in entries)
    return [{"calls": count, **dict(zip(GROUPED, group, strict=True))} for group, count in counts.items()]


def _line(row: Entry) -> str:
    first = f"{row['calls']:>7}" if "calls" in row else row["time"]
    ruling = f"{row['decision']} by {row['rule']}" if row["decision"] else ""
    ids = [f"{key}={value}" for key, value in row.get("ids", {}).items() if not isinstance(value, list)]
    approver = [f"approver={row['approver']}"] if row.get("approver") else []
    cells = f"{first}  {row['agent']:<12} {row['tool']:<15} {row['outcome']:<8} {ruling:<18}"
    return printable(" ".join([cells, *approver, *ids]).rstrip())


def _write_csv(rows: Sequence[Entry], columns: Sequence[str]) -> None:
    def cell(value: object) -> str:
        text = json.dumps(value) if isinstance(value, dict) else "" if value is None else str(value)
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text  # or a spreadsheet would run it

    csv.writer(sys.stdout).writerows([columns, *([cell(row[name]) for name in columns] for row in rows)])
