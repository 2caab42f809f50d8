"""How a command went on one host."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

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
