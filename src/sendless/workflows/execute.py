"""Carry out a deploy's stages on one host, and say how it went."""

from collections.abc import Sequence
from dataclasses import replace

from sendless.converge.change import Stage
from sendless.converge.run import Run
from sendless.workflows.outcome import Outcome, Progress


def execute(run: Run, stages: Sequence[Stage], progress: Progress) -> Outcome:
    if any(stage.changes for stage in stages) or not run.guard.verdict.allowed:
        from sendless.converge import operations  # pyinfra is slow to import

        operations.carry_out(run, stages, progress)
    changes = [change.summary for change in run.done]
    if run.error:
        return replace(Outcome.of(run.error), changes=changes)
    return Outcome("changed" if changes else "unchanged", changes)
