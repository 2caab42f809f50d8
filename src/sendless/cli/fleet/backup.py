"""`backup` and `restore`."""

from functools import partial
from pathlib import Path

import click

from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.fleet.outcomes import report_and_exit, run_on_hosts
from sendless.cli.prompts import confirm, read_secret
from sendless.converge.deploy_inputs import gather_inputs
from sendless.site.layout import Target
from sendless.site.load import load_site, select_hosts
from sendless.site.values import require_known
from sendless.ssh.connection import Connection
from sendless.workflows.backup import keys, reader, second_copy
from sendless.workflows.backup.manifest import SavedHost
from sendless.workflows.backup.restore import Restore
from sendless.workflows.backup.save import save
from sendless.workflows.backup.writer import new_backup
from sendless.workflows.outcome import Outcome, Progress

PATH = click.Path(path_type=Path)


@click.command()
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Each run adds a backup to this folder.")
@click.option(
    "--encrypt-to",
    multiple=True,
    metavar="KEY_OR_FILE",
    help="An age or SSH public key, or a file of them. May be repeated.",
)
@site_option
@limit_option
@json_option
@yes_option
def backup(
    out: Path, encrypt_to: tuple[str, ...], site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool
) -> None:
    """Save ledgers, logs, approvals, pauses, records and workspaces while agents work. Needs no Vault."""
    site = load_site(site_file)
    names = select_hosts(site, limit)
    hosts: dict[str, SavedHost] = {}
    with new_backup(out, [key for given in encrypt_to for key in keys.recipients(given)]) as writer:

        def work(host: Connection, _: Progress) -> Outcome:
            saved, problems, notes = save(host, Target(site, host.name), writer)
            if saved.files:
                hosts[host.name] = saved
            notes = [f"Saved {', '.join(saved.agents) or 'no agent'}.", *notes]
            error = "\n".join(f"{host.name}: {problem}" for problem in problems)
            return Outcome("failed" if error else "unchanged", error=error or None, notes=notes)

        outcomes = run_on_hosts(site, names, work)
        incomplete = [name for name, outcome in outcomes.items() if outcome.error]
        folder = writer.finish(hosts, incomplete) if hosts else None
    summary = f"The backup is {folder}" + (
        f", and lacks some of {', '.join(incomplete)}." if incomplete else ""
    )
    report_and_exit(
        outcomes,
        as_json,
        next_steps=[summary if folder else "No backup was written."],
        backup=folder and str(folder),
        complete=not incomplete,
    )


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--identity", type=PATH, metavar="FILE", help="The private key of an encrypted backup.")
@click.option("--agent", "only", multiple=True, metavar="NAME", help="Only this agent. May be repeated.")
@click.option(
    "--gone",
    multiple=True,
    metavar="HOST",
    help="This machine does not answer, and will never run these agents again. May be repeated.",
)
@site_option
@limit_option
@json_option
@yes_option
def restore(
    folder: Path,
    identity: Path | None,
    only: tuple[str, ...],
    gone: tuple[str, ...],
    site_file: Path,
    limit: tuple[str, ...],
    as_json: bool,
    yes: bool,
) -> None:
    """Apply the site, and give each agent its state from the backup in DIR. Safe to repeat, and to interrupt.

    It refuses a damaged backup, a host that has newer state, and an agent that still runs elsewhere.
    """
    site = load_site(site_file)
    agents = {x.name: (t, x) for t in map(partial(Target, site), select_hosts(site, limit)) for x in t.agents}
    for name in only:
        require_known("--agent", name, agents, "an agent of these hosts")
    wanted = [agents[name] for name in agents if not only or name in only]
    names = list(dict.fromkeys(target.name for target, _ in wanted))
    identities = keys.identities(identity, partial(read_secret, "Passphrase")) if identity else []
    with reader.opened(folder, wanted, identities) as backups:
        everywhere = second_copy.machines(site, backups.values())
        for name in gone:
            require_known("--gone", name, everywhere.hosts, "a machine of this site or this backup")
        listed = (f"{name} on {agents[name][0].name} from {each.folder}" for name, each in backups.items())
        confirm(f"Restore {', '.join(listed)}?", yes)
        inputs = gather_inputs(site, names)
        survey = second_copy.survey(everywhere, backups.values())
        outcomes = run_on_hosts(
            site, names, lambda host, progress: Restore(host, inputs, backups, survey, gone, progress).run()
        )
    changed = any(outcome.status == "changed" for outcome in outcomes.values())
    report_and_exit(outcomes, as_json, next_steps=["Next: sendless verify"] if changed else [])
