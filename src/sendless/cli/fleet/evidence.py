"""`sendless evidence`."""

import time
from dataclasses import asdict
from pathlib import Path

import click

from sendless.audit.pack import manifest, signature
from sendless.audit.pack.folder import staged
from sendless.cli.common import json_option, limit_option, out, print_json, site_option
from sendless.errors import BadInput, Exit
from sendless.host.common.timestamps import timestamp
from sendless.progress import progress

PATH = click.Path(path_type=Path)
DEFAULT_DAYS, MAX_LISTED = 90, 12
COLOURS = {"pass": "bold green", "warn": "bold yellow", "fail": "bold red", "incomplete": "bold magenta"}


@click.command()
@site_option
@limit_option
@json_option
@click.option("--out", "folder", type=PATH, metavar="DIR", help="Write a pack into this new or empty folder.")
@click.option(
    "--since",
    metavar="WHEN",
    help=f'An age such as "30d", or a date or UTC time. Default: {DEFAULT_DAYS} days before --until.',
)
@click.option("--until", metavar="WHEN", help="Likewise. A bare date means its first moment. Default: now.")
@click.option("--waivers", "--waiver-file", type=PATH, metavar="FILE", help="Waivers for the audit.")
@click.option("--sign", "key", type=PATH, metavar="KEY", help="Sign the manifest with this SSH key.")
@click.option("--check", type=PATH, metavar="DIR", help="Check a pack. Needs no site and no network.")
@click.option(
    "--signers",
    type=PATH,
    metavar="FILE",
    help="With --check: require a signature by this public key, or by one in this allowed_signers file.",
)
def evidence(
    site_file: Path,
    limit: tuple[str, ...],
    as_json: bool,
    folder: Path | None,
    since: str | None,
    until: str | None,
    waivers: Path | None,
    key: Path | None,
    check: Path | None,
    signers: Path | None,
) -> None:
    """Gather a period's evidence for an auditor, or check a pack of it. Changes no host. Needs no Vault."""
    if check and not any((folder, limit, since, until, waivers, key)):
        raise SystemExit(_check(check, signers, as_json))
    if check or signers or not folder:
        raise click.UsageError("Give --out DIR with its options, or --check DIR with at most --signers.")

    # Imported late, so that --check starts at once.
    from sendless.artifacts.gog.fetch import with_binary_digests
    from sendless.audit import gather
    from sendless.audit.pack.build import PAGE, build
    from sendless.audit.pack.fetch import Period
    from sendless.audit.pack.summary import EXIT_CODES
    from sendless.audit.result import build_result
    from sendless.audit.waivers import load_waivers
    from sendless.site.load import load_site, select_hosts

    period = Period(*_period(since, until))
    site = with_binary_digests(load_site(site_file))
    names, loaded_waivers = select_hosts(site, limit), load_waivers(waivers, site) if waivers else {}
    if key:
        signature.require_usable(key)
    with staged(folder) as staging:
        progress.print(f"Auditing {', '.join(names)}…")
        audit = build_result(site_file, gather.over_ssh(site, names, "full", {}), loaded_waivers, live=False)
        progress.print(f"Reading the records from {period.since} to {period.until}…")
        summary = build(staging, site, site_file, audit, period)
        digest = manifest.write(staging, key)

    if as_json:
        print_json(summary | {"manifest_sha256": digest})
    else:
        gaps = summary["gaps"]
        for gap in gaps[:MAX_LISTED]:
            where = ": ".join(filter(None, (gap["host"], gap["agent"])))
            out.print(f"{where}: gap from {gap['since']} to {gap['until']}. {gap['text']}", style="yellow")
        if gaps[MAX_LISTED:]:
            out.print(f"and {len(gaps) - MAX_LISTED} more, which gaps.csv lists", style="yellow")
        out.print(f"{summary['headline']}.", style=COLOURS[summary["verdict"]])
        out.print(f"Open {folder / PAGE}. The SHA-256 of its {'signed ' * bool(key)}manifest is {digest}.")
    raise SystemExit(EXIT_CODES[summary["verdict"]])


def _period(since: str | None, until: str | None) -> tuple[str, str]:
    """It ends now at the latest, or the time to come would be a gap."""
    from sendless.cli.times import parse_time

    end = min(parse_time("--until", until), time.time()) if until else time.time()
    start = max(parse_time("--since", since) if since else end - DEFAULT_DAYS * 86400, 0)
    if int(start) >= int(end):
        cause = f"The period would begin at {timestamp(start)}, which is not before its end."
        raise BadInput("--since", cause, "Give a time that is past, and earlier than --until.")
    return timestamp(start), timestamp(end)


def _check(folder: Path, signers: Path | None, as_json: bool) -> Exit:
    result = manifest.check(folder, signature.load_signers(signers) if signers else None)
    if as_json:
        print_json({"format": 1, "verdict": "fail" if result.problems else "pass", **asdict(result)})
    elif result.problems:
        out.print(*result.problems, sep="\n")
        out.print(f"{folder} fails its check. Do not rely on it.", style=COLOURS["fail"])
    else:
        out.print(
            f"All {result.files} files match the manifest, and there is no other.", style=COLOURS["pass"]
        )
        out.print(_what_is_proved(result))
    return Exit.FAILED if result.problems else Exit.OK


def _what_is_proved(result: manifest.Check) -> str:
    if result.signer:
        return f"The manifest is signed by {result.signer}, with the key {result.fingerprint}."
    if result.fingerprint:
        return (
            f"The manifest is signed with the key {result.fingerprint}. Whose key that is was not checked, "
            "and anyone can sign an altered pack with their own: give --signers, or compare the fingerprint."
        )
    return (
        "The manifest is not signed, so whoever altered a file could have rewritten it too. "
        f"Compare its SHA-256 with the one that was printed when the pack was made: {result.manifest_sha256}."
    )
