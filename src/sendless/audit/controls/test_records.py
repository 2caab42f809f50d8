"""LOG: the ledgers and the activity logs."""

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence


@control("LOG-01", "Each activity log is whole", Severity.HIGH)
def test_each_activity_log_has_an_unbroken_hash_chain(evidence: Evidence, check: Checker) -> None:
    """The chain shows a changed or missing entry. Only an earlier report shows a log written anew.

    Expected: Each entry holds the hash of the one before. With --since, the earlier report's last entry is
    among them.
    Fix: Keep a copy of the file, and find out who changed it. Moving it away starts a new log.
    """
    for agent in evidence.agents:
        log, earlier = evidence.logs[agent.name], evidence.earlier_heads.get(agent.name)
        state = log.problem or f"{log.entries:,} entries, in one chain"
        check.that(not log.problem, f"{agent.name}: {state}")
        if not earlier or log.problem:
            continue
        if log.since and log.asked == earlier["hash"]:
            check.that(True, f"{agent.name}: entry {earlier['seq']} of the earlier report is {log.since}")
        else:
            check.error(f"{agent.name}: the collector was not exported with this --since")


@control("LOG-02", "Only its own service can open a ledger or a log", Severity.HIGH)
def test_only_its_service_can_open_a_ledger(evidence: Evidence, check: Checker) -> None:
    """Approvals are kept there. An agent that could write to them would approve itself.

    Expected: Each gate's state, and each send lane's ledger, is denied to all of the kit's other users.
    """
    check.denied(evidence.attempts("ledger", by=evidence.users))
