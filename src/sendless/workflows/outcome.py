"""Run the operations that a deploy has queued for one host, and say how it went."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from pyinfra.api.host import Host
from pyinfra.api.operations import run_host_op

from sendless.converge.operations import Run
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


def execute(host: Host, run: Run, progress: Progress) -> Outcome:
    for operation in host.op_hash_order:
        before = len(run.done)
        run_host_op(host.state, host, operation)
        if run.error:
            return replace(Outcome.of(run.error), changes=[change.summary for change in run.done])
        if count := len(run.done) - before:
            (name,) = host.state.get_op_meta(operation).names
            progress(f"{name}: {count} {'change' if count == 1 else 'changes'}")
    changes = [change.summary for change in run.done]
    return Outcome("changed" if changes else "unchanged", changes)
