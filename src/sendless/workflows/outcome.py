"""Carry out a deploy's stages on one host, and say how it went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sendless.converge.change import Stage
from sendless.converge.run import Run
from sendless.errors import Exit, Interrupted, SendlessError, Unreachable

Status = Literal["unchanged", "pending", "changed", "failed", "unreachable", "interrupted", "skipped"]
Progress = Callable[[str], None]
WAITING = "waiting for authorization"


@dataclass(frozen=True)
class Outcome:
    status: Status
    changes: list[str] = field(default_factory=list)
    lanes: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, result: "Outcome | SendlessError") -> "Outcome":
        if isinstance(result, Outcome):
            return result
        kinds: dict[type, Status] = {Unreachable: "unreachable", Interrupted: "interrupted"}
        return cls(kinds.get(type(result), "failed"), error=str(result))

    @property
    def exit_code(self) -> Exit:
        if self.status in ("unreachable", "interrupted", "skipped"):
            return Exit.INCOMPLETE
        return Exit.FAILED if self.status == "failed" else Exit.OK


def execute(run: Run, stages: Sequence[Stage], progress: Progress) -> Outcome:
    if any(stage.changes for stage in stages) or not run.guard.verdict.allowed:
        from sendless.converge import operations  # pyinfra is slow to import

        operations.carry_out(run, stages, progress)
    changes = [change.summary for change in run.done]
    if run.error:
        return replace(Outcome.of(run.error), changes=changes)
    return Outcome("changed" if changes else "unchanged", changes)
