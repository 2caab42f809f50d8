"""`sendless log`."""

import csv
import heapq
import json
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from sendless.audit.csv_cells import as_text, cells
from sendless.audit.escaping import printable
from sendless.cli.common import json_option, limit_option, out, site_option
from sendless.cli.times import parse_time
from sendless.errors import Exit, SendlessError
from sendless.host.common.hash_chain import link_of
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit.activity import PAGE_SIZE, TIMEOUT_SECONDS, LogPage, LogRequest, read_log
from sendless.progress import progress
from sendless.site import layout
from sendless.site.layout import named_agent
from sendless.site.load import load_site, select_hosts
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection

Entry = dict[str, Any]
GROUP_BY = ("agent", "tool", "decision", "rule", "outcome")
COLUMNS = ("time", "seq", "mailbox", *GROUP_BY, "approver", "digest", "ids", "hash", "recipients")


@click.command()
@click.argument("agent", required=False)
@site_option
@limit_option
@click.option("--since", metavar="WHEN", help='An age such as "12h", or a date or time. UTC unless it says.')
@click.option("--until", metavar="WHEN", help="Likewise. A bare date means its first moment.")
@click.option("--tool", help="Only calls of this tool.")
@click.option("--mailbox", help="Only calls on this mailbox.")
@click.option("--decision", type=click.Choice(["allow", "ask", "deny"]))
@click.option("--approver", metavar="NAME", help='A login, or an owner such as "page:dana".')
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
    **options: str | None,
) -> None:
    """Show what AGENT, or every agent, has done or was refused. Oldest first. Needs no Vault.

    Each log's whole hash chain is checked, whatever the filters. Nothing is shown of a log that fails.
    """
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    site = load_site(site_file)
    names = select_hosts(site, [named_agent(site, agent)[0]] if agent else limit)
    start = timestamp(parse_time("--since", since)) if since else ""
    end = timestamp(parse_time("--until", until)) if until else "9999"
    filters = {key: value for key, value in options.items() if value}

    verified: dict[str, Path] = {}  # by agent
    errors: list[SendlessError] = []

    def read(host: Connection, folder: Path) -> None:
        """Entries wait on disk until their log has passed, so a long one takes no more memory."""
        fetch = partial(remote.call, host, read_log, timeout=TIMEOUT_SECONDS)
        for each in (x for x in layout.agents_on(site, host.name) if agent in (None, x.name)):
            request = LogRequest(each.gate_user, each.activity_log, start, end, filters)
            entries = read_entries(fetch, request, f"{host.name}: {each.name}")
            try:
                with (folder / each.name).open("w") as file:
                    file.writelines(
                        f"{json.dumps(x)}\n" for x in (_summarize(entries) if summary else entries)
                    )
                verified[each.name] = folder / each.name
            except SendlessError as error:
                errors.append(error)

    with TemporaryDirectory(prefix="sendless-log-") as folder:
        results = fleet.each_host(site, names, partial(read, folder=Path(folder)))
        errors += (result for result in results.values() if isinstance(result, SendlessError))
        logs = (_load(verified[name]) for name in site.agents if name in verified)
        rows = heapq.merge(*logs, key=lambda row: -row["calls"] if summary else row["time"])
        if as_json:
            _write_json("summary" if summary else "entries", rows, errors)
        elif as_csv:
            _write_csv(rows, ("calls", *GROUP_BY) if summary else COLUMNS)
        elif any(path.stat().st_size for path in verified.values()):
            sys.stdout.writelines(f"{_format_row(row)}\n" for row in rows)
        elif not errors:
            out.print("No entry matches.")
    sys.stdout.flush()
    for error in errors:
        progress.print(printable(str(error)), style="red")
    sys.exit(Exit.overall(error.exit_code for error in errors))


def read_entries(fetch: Callable[[LogRequest], LogPage], request: LogRequest, place: str) -> Iterator[Entry]:
    while True:
        page = fetch(request)
        if page.problem:
            raise SendlessError(place, page.problem)
        yield from page.entries
        if len(page.entries) < PAGE_SIZE:
            return
        request = replace(request, after=link_of(page.entries[-1]), head=page.head)


def _load(path: Path) -> Iterator[Entry]:
    with path.open() as file:
        yield from map(json.loads, file)


def _summarize(entries: Iterator[Entry]) -> list[Entry]:
    counts = Counter(tuple(entry[key] for key in GROUP_BY) for entry in entries)
    return [
        {"calls": count, **dict(zip(GROUP_BY, group, strict=True))} for group, count in counts.most_common()
    ]


def _format_row(row: Entry) -> str:
    first = f"{row['calls']:>7}" if "calls" in row else row["time"]
    decision = f"{row['decision']} by {row['rule']}" if row["decision"] else ""
    ids = [f"{key}={value}" for key, value in row.get("ids", {}).items() if not isinstance(value, list)]
    approver = [f"approver={row['approver']}"] if row.get("approver") else []
    recipients = [f"recipients={as_text(row['recipients'])}"] if row.get("recipients") else []
    cells = f"{first}  {row['agent']:<12} {row['tool']:<15} {row['outcome']:<8} {decision:<18}"
    return " ".join([printable(" ".join([cells, *approver, *ids])), *recipients]).rstrip()


def _write_json(key: str, rows: Iterable[Entry], errors: Sequence[SendlessError]) -> None:
    """One document, written a row at a time."""
    document = json.dumps({"format": 1, key: [], "errors": list(map(str, errors))}, indent=2)
    before, _, after = document.partition("[]")
    sys.stdout.write(f"{before}[")
    separator = ""
    for row in rows:
        sys.stdout.write(f"{separator}\n{textwrap.indent(json.dumps(row, indent=2), '    ')}")
        separator = ","
    sys.stdout.write(f"\n  ]{after}\n" if separator else f"]{after}\n")


def _write_csv(rows: Iterable[Entry], columns: Sequence[str]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows(cells(map(row.get, columns)) for row in rows)
