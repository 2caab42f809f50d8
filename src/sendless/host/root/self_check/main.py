"""`sendless-self-check CONFIG KIND`: check this host, stop each agent in danger, and keep the result."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from sendless.host.common import remote_call, self_checks
from sendless.host.common.remote_call import Problem
from sendless.host.common.self_checks import Finding, Kind, Result
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit.scope import Scope
from sendless.host.root.audit.system import CollectionError, read_text, safe_message
from sendless.host.root.self_check import checks, results
from sendless.host.root.self_check.response import Response

RETRY_SECONDS = 3  # in which a service that was restarting comes back
DPKG_LOCK, DPKG_STATUS = "/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/status"
OPENED_BY_PACKAGES = ("BIN-03", "PRIV-04", "PRIV-10")
MAX_PER_CONTROL = 3


@dataclass(frozen=True)
class Config:
    scope: Scope
    every: dict[Kind, int]
    unit_folder: str


def main(argv: Sequence[str]) -> int:
    """It succeeds whatever it finds, so a failed unit means that the self-check itself is broken."""
    remote_call.reset_environment()
    config: Config = remote_call.from_json(Config, json.loads(Path(argv[0]).read_bytes()))
    kind = cast(Kind, argv[1])
    # The first apply writes the manifest last.
    paths = json.loads(read_text(config.scope.manifest) or "{}").get("paths", [])
    scope = replace(config.scope, depth=kind, paths=paths)
    response, findings = Response(scope, kind, config.unit_folder), list[Finding]()
    for found in _run_checks(scope, kind):
        response.stop_agents(found)
        findings += found
    response.notify(findings)

    outcomes = {finding.outcome for finding in findings}
    result = Result(
        format=self_checks.FORMAT,
        kind=kind,
        time=timestamp(time.time()),
        every=config.every[kind],
        verdict="fail" if "fail" in outcomes else "incomplete" if outcomes else "pass",
        findings=summarize(findings),
        paused=response.paused,
    )
    for finding in result.findings:
        print(f"{finding.control}: {finding.text!a}", file=sys.stderr)
    results.save(result, max((agent.log_retention_days for agent in scope.agents), default=0))
    return 0


def summarize(findings: list[Finding]) -> list[Finding]:
    """The worst first, and a few of each sort, so that no agent can fill the disk with them."""
    kept: dict[object, list[Finding]] = {}
    for finding in sorted(findings, key=lambda x: (not x.critical, x.outcome != "fail")):
        same = kept.setdefault((finding.control, finding.outcome, finding.critical, *finding.agents), [])
        # A file's name need not be UTF-8.
        finding = replace(finding, text=finding.text[:400].encode(errors="replace").decode())
        if len(same) < MAX_PER_CONTROL and finding not in same:
            same.append(finding)
    return [finding for same in kept.values() for finding in same]


def _run_checks(scope: Scope, kind: Kind) -> Iterator[list[Finding]]:
    """An agent can stall a check that runs as its user, so none gets more than half of the time left."""
    deadline = time.monotonic() + self_checks.TIMEOUT_SECONDS[kind] * 0.8
    for check, control in (checks.QUICK if kind == "quick" else checks.FULL).items():
        started = time.time()
        found = _run_check(check, control, scope, deadline)
        if any(x.control in OPENED_BY_PACKAGES for x in found) and _waited_for_dpkg(started, deadline):
            found = _run_check(check, control, scope, deadline)
        elif found and all(x.outcome == "error" for x in found):
            time.sleep(RETRY_SECONDS)
            found = _run_check(check, control, scope, deadline)
        yield found


def _run_check(check: checks.Check, control: str, scope: Scope, deadline: float) -> list[Finding]:
    seconds = max(1, int(deadline - time.monotonic()) // 2)

    def give_up(*_: object) -> None:
        raise CollectionError(f"it did not finish in {seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    found: list[Finding] = []
    try:
        found.extend(check(scope))
    except Exception as error:
        found.append(
            checks.error(scope, control, str(error) if isinstance(error, Problem) else safe_message(error))
        )
    finally:
        signal.alarm(0)
    return found


def _waited_for_dpkg(since: float, deadline: float) -> bool:
    """A new mailer or cron is open to agents until the apt hook has run, which is no reason for a pause."""
    waited, until = False, (time.monotonic() + deadline) / 2
    with suppress(FileNotFoundError), open(DPKG_LOCK, "rb") as lock:
        while time.monotonic() < until and _is_locked(lock.fileno()):
            waited = True
            time.sleep(1)
    return waited or os.stat(DPKG_STATUS).st_mtime > since - 60


def _is_locked(fd: int) -> bool:
    with suppress(BlockingIOError, PermissionError):
        os.lockf(fd, os.F_TEST, 0)
        return False
    return True
