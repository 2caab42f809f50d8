"""Get what each host recorded in the period, over SSH."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sendless.audit.pack.tables import Spool
from sendless.audit.result import Result
from sendless.errors import BadInput, SendlessError
from sendless.host.root.history.activity import TIMEOUT_SECONDS, Activity, ActivityRequest, read_activity
from sendless.host.root.history.records import Records, RecordsRequest, read_records
from sendless.site import layout
from sendless.site.model import Site
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection

Request = TypeVar("Request")
Reply = TypeVar("Reply")

JOURNAL_CONTROL = "LOG-04"


class Period(NamedTuple):
    since: str
    until: str


@dataclass
class History:
    """Of one host."""

    records: Records | SendlessError
    logs: dict[str, Activity | SendlessError]  # by agent
    spools: list[Spool] = field(default_factory=list)  # only of what was read to its end, and passed


def fetch(site: Site, audit: Result, period: Period, scratch: Path) -> dict[str, History]:
    """From the hosts of `audit`. Not during it: the audit would find a stranger running as a gate's user."""

    def read(host: Connection) -> History:
        spools = []

        def stream(
            function: Callable[[Request], Reply], request: Request, *names: str
        ) -> Reply | SendlessError:
            spool = Spool(scratch / "@".join(names), *names)
            try:
                reply = remote.stream(host, function, request, spool.receive, timeout=TIMEOUT_SECONDS)
            except BadInput:
                raise  # This machine's disk is full, which is no gap of the host's.
            except SendlessError as error:
                return error
            except (ValueError, zlib.error):
                return SendlessError(host.name, "its answer was cut short.", remote.RETRY)
            if not (isinstance(reply, Activity) and reply.problem):
                spools.append(spool)
            return reply

        records = stream(read_records, RecordsRequest(*period, layout.GATE_STATES), host.name)
        audited, logs = audit["hosts"][host.name], {}
        for agent in layout.agents_on(site, host.name):
            head = audited["logs"].get(agent.name)
            request = ActivityRequest(agent.gate_user, agent.activity_log, *period, head)
            rewritten = _rewritten(audited, agent.name)
            logs[agent.name] = rewritten or stream(read_activity, request, host.name, agent.name)
        return History(records, logs, spools)

    histories = {}
    for name, result in fleet.each_host(site, list(audit["hosts"]), read).items():
        if isinstance(result, BadInput):
            raise result
        if isinstance(result, SendlessError):
            result = History(result, dict.fromkeys(site.hosts[name].agents, result))
        histories[name] = result
    return histories


def _rewritten(audited: dict[str, Any], agent: str) -> Activity | None:
    """A chain that was written anew is whole, and only the audit's look at the journal shows it up."""
    found = (
        x for control in audited["controls"] if control["id"] == JOURNAL_CONTROL for x in control["evidence"]
    )
    for each in found:
        if each["outcome"] == "fail" and each["text"].startswith(f"{agent}: "):
            return Activity(f"disagrees with the journal: {each['text'].partition(': ')[2]}")
    return None
