"""The assertions that controls make, and the outcomes that follow from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from sendless.audit.escaping import printable
from sendless.host.root.audit.facts import ALLOWED, DENIED, Attempt, IpAttempt, SearchHit, SearchResult

HitFilter = Callable[[SearchHit], object]


class Outcome(StrEnum):
    """In order of precedence: the first of these that a control observes is its outcome."""

    FAIL = "fail"
    ERROR = "error"
    WAIVED = "waived"
    WARN = "warn"
    PASS = "pass"
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True)
class Observation:
    outcome: Outcome
    text: str


class Checker:
    """Soft assertions. Unlike `assert`, they continue after a failure and also record what passed."""

    def __init__(self) -> None:
        self.observations: list[Observation] = []

    def _record(self, outcome: Outcome, text: str) -> None:
        if (observation := Observation(outcome, printable(text))) not in self.observations:
            self.observations.append(observation)

    def that(self, condition: object, observed: str) -> None:
        self._record(Outcome.PASS if condition else Outcome.FAIL, observed)

    def fail(self, observed: str) -> None:
        self._record(Outcome.FAIL, observed)

    def none(self, findings: Iterable[str], clean: str) -> None:
        """Fail once for each finding. If there is none, pass with the text `clean`."""
        failures = list(findings)
        for text in failures or [clean]:
            self.that(not failures, text)

    def warn(self, observed: str) -> None:
        self._record(Outcome.WARN, observed)

    def error(self, reason: str) -> None:
        self._record(Outcome.ERROR, f"Could not check: {reason}")

    def not_applicable(self, reason: str) -> None:
        self._record(Outcome.NOT_APPLICABLE, reason)

    def rejected(self, verdict: str, observed: str) -> None:
        """Of a packet. A failure that is not the firewall's is an error."""
        if verdict in (ALLOWED, DENIED):
            self.that(verdict == DENIED, observed)
        else:
            self.error(observed)

    def denied(self, attempts: Iterable[Attempt]) -> None:
        """Only the kernel's refusal passes. A missing target or any other failure proves nothing."""
        for attempt in attempts:
            if attempt.result in (ALLOWED, DENIED) or attempt.is_hidden:
                self.that(attempt.result != ALLOWED, describe_attempt(attempt))
            else:
                self.error(describe_attempt(attempt))

    def no_hits(self, search: SearchResult, kinds: list[str], clean: str, where: HitFilter = bool) -> None:
        """The disk search was complete, and has no hit of these kinds that `where` selects."""
        findings = [f"{hit.path}: {hit.detail}" for hit in search.finds if hit.kind in kinds and where(hit)]
        left_out = (search.left_out[kind] for kind in kinds if kind in search.left_out)
        gaps = [*search.unsearched, *(f"{count} more finds were not listed" for count in left_out)]
        if findings or not gaps:
            self.none(findings, clean)
        for gap in gaps:
            self.error(gap)


def describe_user(user: str, view: str) -> str:
    return user if view == "login" else f"{user}, inside its unit,"


def describe_attempt(attempt: Attempt) -> str:
    action = "connect to" if attempt.action == "connect" else attempt.action
    return f"{describe_user(attempt.user, attempt.view)} tried to {action} {attempt.target}: {attempt.result}"


def describe_ip_attempt(attempt: IpAttempt) -> str:
    user = describe_user(attempt.user, attempt.view)
    return f"{user} tried {attempt.target}: {attempt.result}; root: {attempt.root}"


def worst_text(observations: list[Observation]) -> str:
    """The text of the observations that decide the outcome. The list has the worst first."""
    return "\n".join(each.text for each in observations if each.outcome is observations[0].outcome)
