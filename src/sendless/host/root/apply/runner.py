"""Run a stage's steps in order, and stop at the first that fails."""

import fcntl
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby
from typing import Any

from sendless.host.common.remote_call import Problem, from_json
from sendless.host.root.apply import system
from sendless.host.root.apply.step import STEP_TYPES, BatchStep, Step


@dataclass(frozen=True)
class EncodedStep:
    type: str
    fields: Any
    module: str  # that defines it. A stage brings only those that it needs, since each is compiled.

    @classmethod
    def of(cls, step: Step) -> "EncodedStep":
        return cls(type(step).__name__, step, type(step).__module__)

    def decode(self) -> Step:
        import_module(self.module)
        if self.type not in STEP_TYPES:
            raise Problem(f"{self.type} is not a step that this host's program knows. Nothing was changed.")
        step: Step = from_json(STEP_TYPES[self.type], self.fields)
        return step


@dataclass(frozen=True)
class StepsRequest:
    steps: list[EncodedStep]
    command_id: str
    previous_command_id: str  # the last one on this host, as far as the controller knows


@dataclass(frozen=True)
class StepsResult:
    done: int
    notes: list[str]
    problem: str | None = None  # why the next step failed


def run_steps(request: StepsRequest) -> StepsResult:
    steps, done = [step.decode() for step in request.steps], 0
    notes: list[str] = []
    try:
        with system.locked(fcntl.LOCK_EX) as lock_file:
            if lock_file.read() != request.previous_command_id:  # Two runs must never interleave.
                raise Problem(system.BUSY)
            lock_file.truncate(0)
            lock_file.write(request.command_id)
            lock_file.flush()
            try:
                for step_notes in _run_each(steps):
                    notes += step_notes
                    done += 1
            finally:
                shutil.rmtree(system.TRIAL, ignore_errors=True)
    except system.FAILURES as error:
        return StepsResult(done, notes, system.describe_error(error))
    return StepsResult(done, notes)


def _run_each(steps: Sequence[Step]) -> Iterator[list[str]]:
    """Yields each step's notes once it is done."""
    for step_type, group in groupby(steps, key=type):
        batch: list[Any] = list(group)
        if issubclass(step_type, BatchStep):
            step_type.run_batch(batch)
        for step in batch:
            yield step.run() or []
