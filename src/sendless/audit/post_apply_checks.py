"""The quick controls that end an apply. They find what someone else put on a host and apply leaves alone."""

from sendless import __version__
from sendless.audit.checker import Outcome
from sendless.audit.control import controls_with
from sendless.audit.evidence import Evidence, validated
from sendless.audit.services import service_users
from sendless.errors import SendlessError, Unreachable
from sendless.host.root.audit.facts import FORMAT, HostFacts, Machine
from sendless.host.root.audit.quick import QuickFacts, QuickRequest, collect_quick_facts
from sendless.site.layout import AGENT_PATH, Target
from sendless.site.model import Site
from sendless.ssh import bundle

CONTROLS = ("BIN-01", "BIN-03", "PRIV-01", "PRIV-03", "PRIV-09", "PRIV-10", "LOG-03")


def call(site: Site, host: str) -> bundle.Call:
    """It reads the accounts, the stores and the agents' PATH, and neither probes nor searches disks."""
    target = Target(site, host)
    users = [agent.user for agent in target.agents]
    return collect_quick_facts, QuickRequest(users, service_users(target), target.stores, AGENT_PATH)


def findings(target: Target, output: object) -> list[SendlessError]:
    """`output` is the JSON that the call gave."""
    found, known = validated(QuickFacts, output, target.name, "Run `sendless apply` again."), target.platform
    machine = Machine(target.name, "", known.arch, known.python, known.homes, __version__, [])
    collected = HostFacts(FORMAT, __version__, target.name, "", "quick", "", machine, **vars(found))
    evidence = Evidence(target.site, collected)
    error_types = {Outcome.FAIL: SendlessError, Outcome.ERROR: Unreachable}
    return [
        error_types[observation.outcome](target.name, f"{control.id}: {observation.text}.", control.fix)
        for control in controls_with(CONTROLS)
        for observation in control.evaluate(evidence)
        if observation.outcome in error_types
    ]
