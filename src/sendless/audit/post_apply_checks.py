"""The few quick checks that end an apply: for what someone else put on a host, which apply leaves alone."""

from sendless.audit import briefing
from sendless.audit.claim import Outcome
from sendless.audit.control import catalogue
from sendless.audit.evidence import Evidence, parse
from sendless.errors import SendlessError, Unreachable
from sendless.site.layout import Target
from sendless.site.model import Site

CONTROLS = ("BIN-01", "BIN-03", "PRIV-01", "PRIV-03", "PRIV-09", "PRIV-10")


def script(site: Site, host: str) -> str:
    """For `fleet.run`. It reads the accounts and the agents' PATH, and neither probes nor searches disks."""
    return briefing.script([briefing.brief_for(site, host, "quick")])


def findings(target: Target, printed: object) -> list[SendlessError]:
    """`printed` is what `fleet.run` returned."""
    evidence = Evidence(target.site, parse(printed, target.name))
    kinds = {Outcome.FAIL: SendlessError, Outcome.ERROR: Unreachable}
    return [
        kinds[seen.outcome](target.name, f"{control.id}: {seen.text}.", control.fix)
        for control in catalogue()
        if control.id in CONTROLS
        for seen in control.judge(evidence)
        if seen.outcome in kinds
    ]
