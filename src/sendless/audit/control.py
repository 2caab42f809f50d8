"""A control is a test with a stable id. pytest runs it as it is, and `verify` runs it for a report."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module

from sendless.audit.checker import Checker, Observation, Outcome, worst_text
from sendless.audit.evidence import Evidence, MissingEvidence
from sendless.errors import SendlessError

Test = Callable[[Evidence, Checker], None]

# id prefix -> the module under `controls`, and the heading in reports
FAMILIES = {
    "BIN": ("test_programs", "No send binary"),
    "CRED": ("test_credentials", "No credential"),
    "PRIV": ("test_privilege", "No way to become someone else"),
    "NET": ("test_network", "No mail port"),
    "EGR": ("test_egress", "Closed network"),
    "RUN": ("test_running", "What is running"),
    "GOG": ("test_builds", "Builds"),
    "KIT": ("test_files", "Policy and managed files"),
    "LOG": ("test_records", "Logs"),
    "SEND": ("test_sending", "Sending"),
    "REND": ("test_renderer", "The renderer"),
    "REM": ("test_listeners", "Remote agents"),
    "PAGE": ("test_page", "The owners' page"),
    "LIVE": ("test_live", "Asked live"),
}


class Severity(StrEnum):
    CRITICAL = "critical"  # the promise depends on it, so it cannot be waived
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


@dataclass(frozen=True)
class Control:
    id: str
    title: str
    severity: Severity
    reason: str
    expected: str
    fix: str
    test: Test

    @property
    def live(self) -> bool:
        return self.id.startswith("LIVE-")

    @property
    def waivable(self) -> bool:
        return self.severity is not Severity.CRITICAL

    def evaluate(self, evidence: Evidence) -> list[Observation]:
        """The worst observation comes first. A test that observes nothing is an error, not a pass."""
        check = Checker()
        try:
            self.test(evidence, check)
        except (MissingEvidence, SendlessError) as error:
            check.error(str(error))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            check.error(f"the evidence is not what the collector gives ({error!r})")
        if not check.observations:
            check.error("the evidence has nothing on this")
        return sorted(check.observations, key=lambda each: list(Outcome).index(each.outcome))


_controls: dict[str, Control] = {}


def control(
    id: str, title: str, severity: Severity, *, expected: str = "", fix: str = "Run `sendless apply`."
) -> Callable[[Test], Callable[[Evidence], None]]:
    """Register a test as a control.

    Reports show its docstring: the reason, then "Expected: …" and "Fix: …". Those two can also be
    arguments, for text that is shared or computed.
    """

    def register(test: Test) -> Callable[[Evidence], None]:
        reason, *parts = re.split(r" (Expected|Fix): ", " ".join((test.__doc__ or "").split()))
        text = {"Expected": expected, "Fix": fix} | dict(zip(parts[::2], parts[1::2], strict=True))
        this = _controls[id] = Control(id, title, severity, reason, text["Expected"], text["Fix"], test)

        def pytest_function(evidence: Evidence) -> None:
            import pytest  # imported late, so that `verify` starts faster

            observations = this.evaluate(evidence)
            outcome, observed = observations[0].outcome, worst_text(observations)
            if outcome is Outcome.NOT_APPLICABLE:
                pytest.skip(f"{id}: {observed}")
            if outcome in (Outcome.FAIL, Outcome.ERROR):
                message = f"{id} {title}\nExpected: {this.expected}\nObserved:\n{observed}\nFix: {this.fix}"
                pytest.fail(message, pytrace=False)

        return pytest_function

    return register


def controls_by_heading() -> dict[str, list[Control]]:
    for module, _ in FAMILIES.values():
        import_module(f"sendless.audit.controls.{module}")
    return {
        heading: [_controls[id] for id in sorted(_controls) if id.startswith(f"{prefix}-")]
        for prefix, (_, heading) in FAMILIES.items()
    }


def controls_with(ids: Sequence[str]) -> list[Control]:
    """It imports only their families."""
    for id in ids:
        import_module(f"sendless.audit.controls.{FAMILIES[id.partition('-')[0]][0]}")
    return [_controls[id] for id in ids]


def all_controls() -> list[Control]:
    return [control for family in controls_by_heading().values() for control in family]
