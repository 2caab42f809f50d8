"""The activity logs: their chains for the audit, and their entries for `sendless log`.

A gate writes its own log, so that is opened as the gate's user and never as root.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

from sendless.host.common import hash_chain
from sendless.host.root.audit.brief import Brief
from sendless.host.root.audit.facts import Chain
from sendless.host.root.audit.impersonation import Persona
from sendless.host.root.audit.system import Unchecked

SECONDS = 600
PAGE = 20_000


def collect(brief: Brief) -> dict[str, Chain]:
    return {
        agent.name: Persona.login(agent.gate_user).do(
            partial(check, Path(agent.log), brief.heads.get(agent.name)), SECONDS
        )
        for agent in brief.agents
    }


def check(path: Path, earlier: dict[str, Any] | None) -> Chain:
    since = (
        hash_chain.Head(seq=earlier["seq"], hash=earlier["hash"], time=earlier["time"]) if earlier else None
    )
    try:
        report = hash_chain.check(path, since, earlier["kept_from"] if earlier else "")
    except hash_chain.Unreadable as error:
        return Chain(0, None, f"{path} cannot be read: {error}", None)
    head = report["head"]
    return Chain(
        report["entries"],
        dict(head) if head else None,
        report["problem"],
        report["since"],
        (since and since["hash"]) or None,
    )


def main(ask: dict[str, Any]) -> Any:
    try:
        return {"entries": Persona.login(ask["user"]).do(partial(page, ask), SECONDS)}
    except Unchecked as error:
        return {"problem": f"its activity log cannot be read ({error}). Run `sendless verify`."}


def page(ask: dict[str, Any]) -> list[dict[str, Any]]:
    """The entries after number `after` that are within the times, and have the values in `equal`."""
    where = ["seq > ?", "json_extract(entry, '$.time') BETWEEN ? AND ?"]
    values = [ask["after"], ask["since"], ask["until"]]
    for key, value in ask["equal"].items():
        where.append("json_extract(entry, ?) = ?")
        values += [f"$.{key}", value]
    query = f"SELECT entry, hash FROM entries WHERE {' AND '.join(where)} ORDER BY seq LIMIT {PAGE}"
    try:
        with hash_chain.opened(Path(ask["log"])) as db:
            return [{**json.loads(entry), "hash": digest} for entry, digest in db.execute(query, values)]
    except hash_chain.Unreadable as error:
        raise Unchecked(str(error)) from None
