"""`sendless status`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click
from rich.table import Table
from rich.text import Text

from sendless.audit.escaping import printable
from sendless.cli.common import json_option, limit_option, out, print_json, site_option
from sendless.host.common.egress_reports import REASONS
from sendless.progress import progress
from sendless.site.load import load_site, select_hosts
from sendless.workflows.metrics import prometheus_text
from sendless.workflows.status import QUEUES, Status, exit_code, failing_routines, site_status

STYLES = {"ok": "green", "waiting": "yellow", "paused": "yellow", "pass": "green", "not installed": "yellow"}
STYLES |= {"running": "green", "skipped": "yellow"}


@click.command()
@site_option
@limit_option
@json_option
@click.option("--prometheus", "as_metrics", is_flag=True, help="Print Prometheus text, for alerts.")
@click.option("--recheck", is_flag=True, help="Run each host's self-checks first. They may pause an agent.")
def status(site_file: Path, limit: tuple[str, ...], as_json: bool, as_metrics: bool, recheck: bool) -> None:
    """Show each host's lanes, agents, routines, page, self-checks and quota. Each lane tries its token."""
    if as_json and as_metrics:
        raise click.UsageError("Give --json or --prometheus, not both.")
    site = load_site(site_file)
    report = site_status(site, select_hosts(site, limit), recheck)
    if as_json:
        print_json(report)
    elif as_metrics:
        click.echo(prometheus_text(report), nl=False)
    else:
        optional = (table for table in (_routines(report), _pages(report)) if table.row_count)
        first, *others = (_lanes(report), _agents(report), *optional, _self_checks(report), _quota(report))
        out.print(first, *(x for table in others for x in ("", table)), sep="\n", soft_wrap=False)
        for line in _queue_lines(report):
            out.print(printable(line))
    for problem in _problems(report):
        progress.print(printable(problem), style="red")
    raise SystemExit(exit_code(report))


def _lanes(report: Status) -> Table:
    table = Table("Host", "Kit", "Lane", "gog", "Health", "Secret age", "Vault", box=None, pad_edge=False)
    for name, host in report["hosts"].items():
        if host["problem"]:
            table.add_row(name, "", "", "", _health("unreachable"))
        for lane_name, lane in host["lanes"].items():
            age = lane["secret_age_seconds"]
            table.add_row(
                *(name, printable(host["kit_version"] or "none"), lane_name),
                printable(lane["gog_version"] or ""),
                _health(lane["health"]),
                "" if age is None else f"{age // 86400} d",
                {None: "unknown", False: "current", True: "behind"}[lane["behind_vault"]],
            )
    return table


def _agents(report: Status) -> Table:
    headings = ("Host", "Agent", "Health", "Held", "Approvals", "Escalations", "Held sends")
    table = Table(*headings, box=None, pad_edge=False)
    for name, host in report["hosts"].items():
        for agent_name, agent in host["agents"].items():
            table.add_row(name, agent_name, _health(agent["health"]), *(str(len(agent[x])) for x in QUEUES))
    return table


def _routines(report: Status) -> Table:
    table = Table("Agent", "Routine", "When", "Health", "Last run", "Next run", box=None, pad_edge=False)
    for host in report["hosts"].values():
        for agent_name, agent in host["agents"].items():
            for name, x in agent["routines"].items():
                times = (_relative(x[key]) for key in ("last_run", "next_run"))
                health = (
                    Text("paused", STYLES["paused"]) if agent["paused"] else _health(printable(x["health"]))
                )
                table.add_row(agent_name, Text(printable(name)), Text(printable(x["when"])), health, *times)
    return table


def _relative(time: str | None) -> str:
    if time is None:
        return ""
    seconds = int((datetime.fromisoformat(time) - datetime.now(UTC)).total_seconds())
    return f"in {_age(seconds)}" if seconds > 0 else f"{_age(-seconds)} ago"


def _pages(report: Status) -> Table:
    table = Table("Host", "Page", "Health", box=None, pad_edge=False)
    for name, host in report["hosts"].items():
        if page := host["page"]:
            table.add_row(name, page["url"], _health(page["health"]))
    return table


def _self_checks(report: Status) -> Table:
    table = Table("Host", "Self-check", "Result", "Age", box=None, pad_edge=False)
    for name, host in report["hosts"].items():
        for kind, check in host["self_checks"].items():
            table.add_row(name, kind, _health(check["health"]), _age(check["age_seconds"]))
    return table


def _age(seconds: int | None) -> str:
    if seconds is None:
        return ""
    units = (("d", 86400), ("h", 3600), ("min", 60))
    return next((f"{seconds // size} {unit}" for unit, size in units if seconds >= 2 * size), f"{seconds} s")


def _quota(report: Status) -> Table:
    table = Table("Host", "Mailbox", "Units in the last minute", "By agent", box=None, pad_edge=False)
    for name, host in report["hosts"].items():
        for mailbox, quota in host["quota"].items():
            agents = ", ".join(f"{agent} {units:,}" for agent, units in quota["agents"].items())
            used = f"{quota['used_last_minute']:,} of {quota['units_per_minute']:,}"
            table.add_row(name, mailbox, used, Text(printable(agents)))
    return table


def _health(word: str) -> Text:
    return Text(word, STYLES.get(word, "red"))


def _queue_lines(report: Status) -> Iterator[str]:
    for host in report["hosts"].values():
        for name, agent in host["agents"].items():
            for held in agent["held"]:
                what = held.get("subject") or held.get("action")
                yield f"{name}: attempt {held['attempt']} of {held['time']} is held: {held['kind']} {what!r}"
                yield f"  Look in Gmail, then: sendless settle {name} {held['attempt']} written|not-written"
            for each in agent["escalations"]:
                yield f"{name} escalates ({each['kind']}): {each['reason']}"
            if any(agent[queue] for queue in QUEUES[1:]):
                yield f"{name} is waiting for a person: sendless review"
            if refusals := agent["egress_refusals"]:
                yield f"{name} tried to reach outside in the last 24 hours, and was refused:"
                yield from (f"  {count:,} for {REASONS.get(why, why)}" for why, count in refusals.items())
                yield f"  A mail may have turned it. See what it read before: sendless log {name} --since 24h"


def _problems(report: Status) -> Iterator[str]:
    yield from filter(None, [report["vault_problem"]])
    for name, host in report["hosts"].items():
        yield from filter(None, [host["problem"]])
        for part, state in (*host["lanes"].items(), *host["agents"].items()):
            if state["health"] not in STYLES:
                yield f"{name}: {part}: {state['problem']}"
        for agent_name, agent in host["agents"].items():
            for routine, state in failing_routines(agent).items():
                yield f'{name}: {agent_name}: routine "{routine}": {state["problem"]}'
        if host["page"] and host["page"]["problem"] and not host["problem"]:
            yield f"{name}: page: {host['page']['problem']}"
        for kind, check in host["self_checks"].items():
            findings = [f"{x['control']}: {x['text']}." for x in check["findings"]]
            yield from (f"{name}: {kind} self-check: {x}" for x in (check["problem"], *findings) if x)
        if any(check["findings"] for check in host["self_checks"].values()):
            yield f"{name}: `sendless verify` says how to mend that. Then run `sendless status --recheck`."
