"""LOG: the ledgers and the activity logs."""

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence


@control("LOG-01", "Each activity log is whole", Severity.HIGH)
def test_each_activity_log_has_an_unbroken_hash_chain(evidence: Evidence, check: Checker) -> None:
    """The chain shows a changed or missing entry. LOG-04 and an earlier report show a log written anew.

    Expected: Each entry holds the hash of the one before. With --since, the earlier report's last entry is
    among them.
    Fix: Find out who changed it. `sendless reset-store AGENT` sets it aside and starts a new log.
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


@control("LOG-03", "No store is missing, empty or corrupt", Severity.HIGH)
def test_no_store_is_damaged(evidence: Evidence, check: Checker) -> None:
    """A ledger is what keeps a write from happening twice. While a store is damaged, nothing is written.

    Expected: Each gate's ledger, approvals and activity log, and each send lane's ledger, has all of its
    tables and passes SQLite's integrity check.
    Fix: Find out what damaged it. `sendless reset-store` says what an empty one puts at risk.
    """
    for store in evidence.target.stores:
        found = evidence.stores[str(store.path)]
        text = (found.problem or f"{store.path} is whole").removesuffix(".")
        if found.checked:
            check.that(not found.problem, text)
        else:
            check.error(text)


@control("LOG-04", "Each activity log agrees with the journal", Severity.HIGH)
def test_each_activity_log_agrees_with_the_journal(evidence: Evidence, check: Checker) -> None:
    """Whoever can write a log can write a new chain. Only root can take an entry out of the journal.

    Expected: Each entry that the journal still holds is in the log with the same hash, unless its retention
    has ended. An entry that the journal lacks gives a warning.
    Fix: Find out who changed it: `journalctl -t sendless-activity` has what was there. `sendless reset-store
    AGENT` sets the log aside and starts a new one.
    """
    for agent in evidence.agents:
        copy = evidence.journals[agent.name]
        if copy.unchecked:
            check.error(copy.unchecked)
        elif copy.problem:
            check.fail(f"{agent.name}: {copy.problem}")
        elif copy.through:
            check.that(True, f"{agent.name}: they agree on entries {copy.first or 1} to {copy.through}")
        elif not copy.missing:
            check.that(True, f"{agent.name}: neither has an entry")
        if copy.missing:
            check.warn(f"{agent.name}: the journal lacks {copy.missing:,} of the log's entries")
        for warning in copy.warnings:
            check.warn(f"{agent.name}: {warning}")
