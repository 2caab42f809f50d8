"""`settle` and `proposals`: an operator's side of a gate's ledger."""

from pathlib import Path

import click

from sendless.audit.escaping import printable
from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.credentials.operator import user_at_hostname
from sendless.host.gate.ledger_admin import OUTCOMES
from sendless.site.load import load_site
from sendless.workflows.gate_command import call_gate


@click.command()
@click.argument("agent")
@click.argument("attempt", type=click.IntRange(1))
@click.argument("outcome", type=click.Choice(OUTCOMES))
@site_option
@json_option
@yes_option
def settle(agent: str, attempt: int, outcome: str, site_file: Path, as_json: bool, yes: bool) -> None:
    """Say what became of a held ATTEMPT, after looking in Gmail. `status` gives its number.

    "not-written" lets the agent try again with the same key.
    """
    reply = call_gate(
        load_site(site_file), agent, "settle", str(attempt), outcome, f"--note=By {user_at_hostname()}."
    )
    if as_json:
        print_json(reply)
    else:
        out.print(f"Attempt {attempt} of {agent} is settled as {outcome}.")


@click.command()
@click.argument("agent")
@site_option
@json_option
def proposals(agent: str, site_file: Path, as_json: bool) -> None:
    """List the changes that AGENT has proposed, with `organize = "propose"`."""
    reply = call_gate(load_site(site_file), agent, "proposals")
    if as_json:
        print_json(reply)
        return
    for each in reply["proposals"]:
        target = each.get("message_id") or each.get("thread_id") or each.get("label")
        change = [
            *(f"+{name}" for name in each.get("add", ())),
            *(f"-{name}" for name in each.get("remove", ())),
        ]
        out.print(printable(f"{each['time']}  {each['action']} {target} {' '.join(change)}"), style="bold")
        if "subject" in each:
            out.print(printable(f"  message     {each['from']}: {each['subject']}"))
            out.print(printable(f"  labels now  {', '.join(each['current_labels']) or 'none'}"))
        out.print(printable(f"  evidence    {each['evidence']} (confidence {each['confidence']:.0%})"))
    if not reply["proposals"]:
        out.print(f"{agent} has proposed nothing.")
