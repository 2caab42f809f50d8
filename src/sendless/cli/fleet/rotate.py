"""`sendless rotate`."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.fleet.outcomes import report_and_exit, run_on_hosts
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.rotation import SECRET_KINDS, Entries, Rotation, SecretKind
from sendless.converge.run import start_run
from sendless.credentials.remote_agent import new_bearer
from sendless.credentials.vault.lock import lock_mailboxes
from sendless.credentials.vault.store import Store
from sendless.deploys import rotate as deploy
from sendless.errors import BadInput
from sendless.site.load import load_site, select_hosts
from sendless.ssh.connection import Connection
from sendless.workflows.execute import execute
from sendless.workflows.outcome import Outcome, Progress

AFTERWARDS = {
    "client": "The old client secret works until you disable it in Google's console.",
    "token": (
        "The old token works until `sendless revoke`. It was not revoked, because Google would end the "
        "whole grant with it, the new token and the other lanes included."
    ),
    "keyring": "The old passphrases were never stored, and the keyrings that they opened are gone.",
    "gateway": "The old gateway token opens nothing.",
    "bearer": "The old token opens nothing. Give the agent the new one: `sendless connect` says where it is.",
}
STORE_COMMAND = {"client": "sendless client put MAILBOX FILE", "token": "sendless authorize MAILBOX LANE"}


@click.command()
@click.argument("what", type=click.Choice(SECRET_KINDS))
@click.argument("name", required=False)
@click.option("--lane", "kind", metavar="LANE", help="Only this lane of the mailbox.")
@click.option("--to-version", type=click.IntRange(1), metavar="N", help="Go back to this version in Vault.")
@site_option
@limit_option
@json_option
@yes_option
def rotate(
    what: SecretKind,
    name: str | None,
    kind: str | None,
    to_version: int | None,
    site_file: Path,
    limit: tuple[str, ...],
    as_json: bool,
    yes: bool,
) -> None:
    """Put new secrets into service, one host at a time. NAME is a mailbox, or an agent; all by default.

    \b
    client, token    deliver what `client put` or `authorize` has stored, once it has been proved
    keyring          give each lane a new keyring and passphrase
    gateway, bearer  make a new token for an agent's OpenClaw, or for a remote agent
    """
    site = load_site(site_file)
    wanted = Rotation.of(site, what, name, kind)
    hosts = wanted.hosts(select_hosts(site, limit))
    if not hosts:
        raise BadInput("--limit", "None of these hosts has that secret.", "Name another, or leave it out.")
    if wanted.agents:
        wanted = Rotation(site, what, agents=tuple(x for host in hosts for x in wanted.agents_on(host)))
    if wanted.uses_vault:
        outcomes = _through_vault(wanted, hosts, to_version)
    elif to_version:
        raise BadInput("--to-version", f"A {what} secret is made on the host, and has no versions in Vault.")
    else:
        outcomes = _one_by_one(wanted, hosts, wanted.inputs(None), lambda: None)

    statuses = {outcome.status for outcome in outcomes.values()}
    if statuses == {"unchanged"}:
        newer = (
            f" For a new one, first run `{STORE_COMMAND[what]}`."
            if what in STORE_COMMAND and not to_version
            else ""
        )
        next_steps = f"The hosts already have what Vault holds.{newer}"
    elif statuses <= {"changed", "unchanged"}:
        next_steps = AFTERWARDS[what]
    else:
        next_steps = "Stopped at the first failure. Put it right and run this again, which finishes the job."
    report_and_exit(outcomes, as_json, next_steps=[next_steps])


def _through_vault(wanted: Rotation, hosts: Sequence[str], to_version: int | None) -> dict[str, Outcome]:
    store = Store.connect(wanted.site)
    names = {lane.mailbox for lane in wanted.lanes} | {f"agent-{agent.name}" for agent in wanted.agents}
    with lock_mailboxes(store, names, f"rotate {wanted.what}") as lease:
        seen = {path: store.current(path) for path in wanted.paths}
        unwritten = dict(_new_entries(wanted, store, to_version))
        inputs = wanted.inputs(store, unwritten)

        def write_to_vault() -> None:
            lease.renew()
            while unwritten:
                path, entry = unwritten.popitem()
                store.replace(seen[path], entry)

        # A new bearer token exists nowhere else. An earlier version is first proved on one host.
        if wanted.what == "bearer":
            write_to_vault()
        return _one_by_one(wanted, hosts, inputs, write_to_vault)


def _new_entries(wanted: Rotation, store: Store, to_version: int | None) -> Entries:
    if not to_version:
        return {path: new_bearer() for path in wanted.paths} if wanted.what == "bearer" else {}
    if len(wanted.paths) > 1:
        cause = f"Each of these has versions of its own: {', '.join(wanted.paths)}."
        raise BadInput("--to-version", cause, "Choose one, with NAME and --lane.")
    return {path: store.version(path, to_version).data or {} for path in wanted.paths}


def _one_by_one(
    wanted: Rotation, hosts: Sequence[str], inputs: DeployInputs, after_each: Callable[[], None]
) -> dict[str, Outcome]:
    def work(host: Connection, progress: Progress) -> Outcome:
        run = start_run(host, inputs)
        return execute(run, deploy.plan(run, wanted), progress)

    outcomes = dict.fromkeys(hosts, Outcome("skipped"))
    for host in hosts:
        outcomes |= run_on_hosts(wanted.site, [host], work)
        if outcomes[host].error:
            break
        after_each()
    return outcomes
