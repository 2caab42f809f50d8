"""`sendless-page`: serve the page, or manage who may get in."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.page.config import PageConfig
from sendless.host.page.store import Passkey, Store


def main(argv: Sequence[str]) -> int:
    options = _parser().parse_args(argv)
    os.umask(0o077)
    try:
        config = PageConfig.model_validate_json(options.config.read_bytes())
        # If root created files there, the page could not open them.
        if Path(config.state).stat().st_uid != os.geteuid():
            raise Refusal(f"{config.state}: not a folder of this user. Run this as the page's own.")
        store = Store(config.state)
        if options.command == "serve":
            from sendless.host.page import server  # The other commands need not wait for its libraries.

            server.run(config, store)
        print(json.dumps(_manage(config, store, options)))
    except (Refusal, OSError) as error:
        print(f"sendless-page: {error}", file=sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sendless-page", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, arguments in (
        ("serve", "answer on the socket that systemd passes", ()),
        ("invite", "open an invitation, given its token's hash", ("owner", "hash", "seconds", "operator")),
        ("list", "list the passkeys", ()),
        ("remove", "remove a passkey, and end its sessions", ("id",)),
    ):
        command = commands.add_parser(name, help=summary)
        command.add_argument("config", type=Path, help="the host's page.json")
        for argument in arguments:
            command.add_argument(argument, type=int if argument == "seconds" else str)
    return parser


def _manage(config: PageConfig, store: Store, options: argparse.Namespace) -> dict[str, object]:
    if options.command == "invite":
        if options.owner not in config.owners:
            raise Refusal(f"its page does not know {options.owner} yet. Run `sendless apply`.")
        expires = store.invite(options.hash, options.owner, options.operator, options.seconds)
        return {"url": config.url, "expires": timestamp(expires)}
    if options.command == "list":
        return {"passkeys": [_describe(passkey) for passkey in store.passkeys()]}
    passkey = store.passkey(options.id)
    store.remove(options.id)
    return {"passkeys": [_describe(passkey)] if passkey else []}


def _describe(passkey: Passkey) -> dict[str, object]:
    fields = {name: getattr(passkey, name) for name in ("id", "owner", "name", "invited_by")}
    return {**fields, "created": timestamp(passkey.created), "last_used": timestamp(passkey.used)}
