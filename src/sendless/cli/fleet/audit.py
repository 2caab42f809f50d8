"""The auditor's commands."""

from pathlib import Path

import click
from rich.text import Text

from sendless.artifacts.gog.fetch import with_binary_digests
from sendless.audit import changes, collector, files, gather, reports
from sendless.audit.control import all_controls, controls_by_heading
from sendless.audit.evidence import Evidence
from sendless.audit.result import EXIT_CODES, FORMAT, build_result, describe_control
from sendless.cli.common import json_option, limit_option, out, print_json, site_option
from sendless.host.root.audit.scope import Depth
from sendless.progress import progress
from sendless.site.load import load_site, select_hosts

FILE = click.Path(path_type=Path)
STDOUT = Path("-")


@click.command()
@site_option
@limit_option
@json_option
@click.option(
    "--live", is_flag=True, help="Also ask Google, through the lanes, and run OpenClaw's own audit."
)
@click.option("--html", type=FILE, metavar="FILE", help="Write the report as one self-contained page.")
@click.option("--junit", type=FILE, metavar="FILE", help="Write the report as JUnit XML.")
@click.option("--since", type=FILE, metavar="OLD.json", help="Show what has changed since that result.")
@click.option("--waivers", "--waiver-file", type=FILE, metavar="FILE", help="Waivers, as InSpec writes them.")
@click.option(
    "--export",
    type=FILE,
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write the collector, for ops to run as root, and touch no host. Default: stdout.",
)
@click.option(
    "--from",
    "sources",
    type=FILE,
    multiple=True,
    metavar="FILE",
    help="Judge what it printed. Once for each host.",
)
def verify(
    site_file: Path,
    limit: tuple[str, ...],
    as_json: bool,
    live: bool,
    html: Path | None,
    junit: Path | None,
    since: Path | None,
    waivers: Path | None,
    export: Path | None,
    sources: tuple[Path, ...],
) -> None:
    """Audit the hosts. It changes nothing, sends nothing, and needs neither Vault nor the gog builds."""
    if export and any((as_json, html, junit, waivers, sources)):
        raise click.UsageError("--export makes no report. Give the other options to `verify --from`.")
    site = with_binary_digests(load_site(site_file))
    names = select_hosts(site, limit)
    depth: Depth = "live" if live else "full"
    used_paths = [path for path in (site_file, since, waivers, *sources) if path]
    for path in filter(None, (html, junit, None if export == STDOUT else export)):
        files.check_writable(path, used_paths)
        used_paths.append(path)

    earlier = changes.load_earlier(since) if since else None
    heads = earlier.heads if earlier else {}
    if export:
        script = collector.script(collector.scope_for(site, name, depth, heads) for name in names)
        if export == STDOUT:
            click.echo(script, nl=False)
        else:
            files.write(export, script)
        run = f"sudo python3 -I {'collector.py' if export == STDOUT else export.name}"
        progress.print("\n".join(f"On {name}, run: {run} {name} > {name}.json" for name in names))
        progress.print(f"Then, here: sendless verify {' '.join(f'--from {name}.json' for name in names)}")
        return

    loaded_waivers = {}
    if waivers:
        from sendless.audit.waivers import load_waivers  # imported late: YAML is slow to load

        loaded_waivers = load_waivers(waivers, site)
    if sources:
        hosts = gather.from_files(site, names, sources, heads)
        live = live or any(x.collected.depth == "live" for x in hosts.values() if isinstance(x, Evidence))
    else:
        progress.print(f"Auditing {', '.join(names)}…")
        hosts = gather.over_ssh(site, names, depth, heads)
    result = build_result(site_file, hosts, loaded_waivers, live)
    if earlier:
        result["since"] = changes.since(earlier, result)

    if as_json:
        print_json(result)
    else:
        out.print(*reports.terminal(result), sep="\n")
    for target, render in ((html, reports.html), (junit, reports.junit)):
        if target:
            files.write(target, render(result))
            progress.print(f"Wrote {target}.")
    raise SystemExit(EXIT_CODES[result["verdict"]])


@click.command()
@json_option
def controls(as_json: bool) -> None:
    """List what verify checks."""
    if as_json:
        print_json({"format": FORMAT, "controls": [describe_control(control) for control in all_controls()]})
        return
    for heading, members in controls_by_heading().items():
        out.print(Text(heading, "bold"))
        for control in members:
            out.print(f"  {control.id:<8} {control.severity:<9} {control.title}")
    out.print("Critical controls cannot be waived. --json adds each one's reason, expected value and fix.")
