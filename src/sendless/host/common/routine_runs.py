"""How a routine's run ends: its exit code, and the record that root keeps of the last one."""

from dataclasses import dataclass
from enum import IntEnum

FOLDER = "/var/lib/sendless-routines"
FORMAT = 1


class Exit(IntEnum):
    """Of `sendless-turn`. The numbers are those of sysexits.h and timeout(1)."""

    OK = 0
    NO_GATEWAY = 69
    FAILED = 70
    UNDELIVERED = 74
    SKIPPED = 75
    TIMEOUT = 124


@dataclass(frozen=True)
class Record:
    format: int
    outcome: str  # the name of an `Exit` in lower case, or "interrupted"
    time: str | None  # at which the last run that was not skipped ended

    @property
    def is_failure(self) -> bool:
        return self.outcome not in ("ok", "skipped")
