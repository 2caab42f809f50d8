"""`sendless-gate`: serve an agent, or show and settle what its ledger holds."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from sendless.host.common import systemd
from sendless.host.common.refusal import Refusal
from sendless.host.gate import egress_refusals, ledger_admin
from sendless.host.gate.config import GateConfig
from sendless.host.gate.store.ledger import Ledger
from sendless.host.policy.model import Action


def main(argv: Sequence[str]) -> int:
    """`argv` does not include the program's name."""
    options = _parser().parse_args(argv)
    try:
        config = _load_config(options.config)
        if options.command == "serve":
            _serve(config)
        else:
            print(json.dumps({"format": 1, "agent": config.agent, **_run_admin_command(config, options)}))
    except Refusal as refusal:
        print(f"sendless-gate: {refusal}", file=sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sendless-gate", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in {
        "serve": "answer MCP on the socket that systemd passes",
        "held": "list the attempts that may or may not have reached Gmail, and all that waits for a person",
        "settle": "say what became of a held attempt, after looking in Gmail",
        "proposals": "list the changes that the agent has proposed",
        "explain": "show which rule decides an action",
    }.items():
        command = commands.add_parser(name, help=summary)
        command.add_argument("config", type=Path, help="the agent's gate.json")
    settle = commands.choices["settle"]
    settle.add_argument("attempt", type=int, help="its number, as `held` shows it")
    settle.add_argument("outcome", choices=ledger_admin.OUTCOMES, help="not-written lets the agent try again")
    settle.add_argument("--note", default="", help="kept with the review event")
    explain = commands.choices["explain"]
    explain.add_argument("mailbox")
    explain.add_argument("action", choices=get_args(Action))
    explain.add_argument("--message", help="its id in Gmail")
    explain.add_argument("--to", action="append", default=[], help="a recipient of the draft")
    return parser


def _load_config(path: Path) -> GateConfig:
    try:
        return GateConfig.model_validate_json(path.read_bytes())
    except OSError as error:
        cause = str(error.strerror)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
    raise Refusal(f"{path}: {cause}. Name an agent's gate.json, as `sendless apply` wrote it.")


def _run_admin_command(config: GateConfig, options: argparse.Namespace) -> dict[str, object]:
    state = Path(config.state)
    # If root created files there, the gate could not open them.
    if not state.is_dir() or state.stat().st_uid != os.geteuid():
        raise Refusal(f"{state}: not a folder of this user. Run this as sendless-{config.agent}-gate.")
    os.umask(0o077)
    ledger = Ledger(state)
    if options.command == "explain":
        from sendless.host.gate.explain import explain  # only this command needs the mail parsers

        return explain(config, options.mailbox, options.action, options.message, options.to)
    if options.command == "held":
        refusals = egress_refusals.last_day(config.state, ledger.clock()) if config.egress_user else {}
        return {
            "held": ledger_admin.held(ledger),
            **ledger_admin.waiting(config),
            "egress_refusals": refusals,
        }
    if options.command == "proposals":
        return {"proposals": ledger_admin.proposals(ledger)}
    return {"settled": ledger_admin.settle(ledger, options.attempt, options.outcome, options.note)}


def _serve(config: GateConfig) -> None:
    try:
        listening = systemd.listening_sockets()
    except LookupError as error:
        raise Refusal(str(error)) from None
    # Importing the SDK takes over a second, which the operator's commands need not wait for.
    from sendless.host.gate.server import main as server

    logging.basicConfig(format="%(message)s")
    server.run(config, listening)
