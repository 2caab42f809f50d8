"""What a control has observed so far, and the outcome that follows from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from sendless.host.root.audit.facts import ABSENT, ALLOWED, DENIED, Attempt, Find, Reach

LONGEST = 700


class Outcome(StrEnum):
    """In order of precedence: the first of these that a control observes is its outcome."""

    FAIL = "fail"
    ERROR = "error"
    WAIVED = "waived"
    WARN = "warn"
    PASS = "pass"
    NOT_APPLICABLE = "not_applicable"

    @classmethod
    def worst(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        """To have seen nothing is not a pass."""
        return min(outcomes, key=list(cls).index, default=cls.ERROR)


@dataclass(frozen=True)
class Observation:
    outcome: Outcome
    text: str


def printable(text: str) -> str:
    """A host's text, unable to move a cursor, turn a line round or break an XML file."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:LONGEST]) + "…" * (
        len(text) > LONGEST
    )


class Claim:
    """Unlike `assert`, it goes on after a failure and keeps what held: an auditor wants both."""

    def __init__(self) -> None:
        self.observations: list[Observation] = []

    def _record(self, outcome: Outcome, text: str) -> None:
        if (observation := Observation(outcome, printable(text))) not in self.observations:
            self.observations.append(observation)

    def that(self, holds: object, observed: str) -> None:
        self._record(Outcome.PASS if holds else Outcome.FAIL, observed)

    def none(self, findings: Iterable[str], otherwise: str) -> None:
        found = list(findings)
        for finding in found or [otherwise]:
            self.that(not found, finding)

    def warn(self, observed: str) -> None:
        self._record(Outcome.WARN, observed)

    def unchecked(self, why: str) -> None:
        self._record(Outcome.ERROR, f"Could not check: {why}")

    def not_applicable(self, why: str) -> None:
        self._record(Outcome.NOT_APPLICABLE, why)

    def denied(self, attempts: Iterable[Attempt]) -> None:
        """Only the kernel's refusal counts. A missing target or any other failure proves nothing."""
        for attempt in attempts:
            # A unit's sandbox hides some things altogether. The try from outside it must still be refused.
            hidden = attempt.view != "login" and attempt.result == ABSENT
            if attempt.result in (ALLOWED, DENIED) or hidden:
                self.that(attempt.result != ALLOWED, told(attempt))
            else:
                self.unchecked(told(attempt))

    def nothing_in(
        self, reach: Reach, kinds: Iterable[str], otherwise: str, keep: Callable[[Find], object]
    ) -> None:
        """The search of the disks found nothing of these kinds that `keep` holds against the host."""
        findings = [
            f"{find.path}: {find.detail}" for find in reach.finds if find.kind in kinds and keep(find)
        ]
        gaps = [
            *reach.unsearched,
            *(
                f"{reach.left_out[kind]} more finds were not listed"
                for kind in kinds
                if kind in reach.left_out
            ),
        ]
        if findings or not gaps:
            self.none(findings, otherwise)
        for gap in gaps:
            self.unchecked(gap)


def who(user: str, view: str) -> str:
    return user if view == "login" else f"{user}, inside its unit,"


def told(attempt: Attempt) -> str:
    action = {"connect": "connect to"}.get(attempt.action, attempt.action)
    return f"{who(attempt.user, attempt.view)} tried to {action} {attempt.target}: {attempt.result}"
