"""The results of a host's self-checks, as they are stored: the latest of each kind, and a history.

The history has a file for each month, with one JSON object on each line.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from sendless.host.common.remote_call import Problem, from_json

FORMAT = 1
FOLDER = Path("/var/lib/sendless-self-check")
HISTORY_GLOB = "[0-9][0-9][0-9][0-9]-[0-9][0-9].jsonl"

Kind = Literal["quick", "full"]  # Only "full" searches the disks and reads whole logs.
KINDS: tuple[Kind, ...] = get_args(Kind)
# How long one run may take, by kind. systemd then ends it.
TIMEOUT_SECONDS: dict[Kind, int] = {"quick": 300, "full": 3600}


@dataclass(frozen=True)
class Finding:
    control: str  # the id under which `verify` reports the same
    outcome: Literal["fail", "error"]
    critical: bool
    agents: list[str]  # whom it concerns
    text: str  # may quote the name of a file that an agent made


@dataclass(frozen=True)
class Result:
    format: int
    kind: Kind
    time: str  # when it ended
    every: int  # the timer's interval, in seconds
    verdict: Literal["pass", "fail", "incomplete"]
    findings: list[Finding]
    paused: list[str]  # the agents that this run paused


def allowed_gap(kind: Kind, every: int) -> int:
    """The most seconds between two results. A reboot starts the timer's interval again."""
    return 2 * every + TIMEOUT_SECONDS[kind]


def latest_path(kind: Kind, folder: Path = FOLDER) -> Path:
    return folder / f"{kind}.json"


def history_path(time: str, folder: Path = FOLDER) -> Path:
    return folder / f"{time[:7]}.jsonl"


def latest(kind: Kind, folder: Path = FOLDER) -> Result | None:
    with suppress(FileNotFoundError):
        return _parse(latest_path(kind, folder), latest_path(kind, folder).read_bytes())
    return None


def history(folder: Path = FOLDER) -> Iterator[Result]:
    """In the order of their writing. A line that a full disk has torn is left out, and so shows as a gap."""
    for path in sorted(folder.glob(HISTORY_GLOB)):
        with path.open("rb") as file:
            yield from filter(None, (_parse(path, line) for line in file))


def _parse(path: Path, text: bytes) -> Result | None:
    with suppress(ValueError, LookupError, TypeError):
        document = json.loads(text)
        if document["format"] > FORMAT:
            raise Problem(f"{path} has a format newer than {FORMAT}. Upgrade sendless.")
        result: Result = from_json(Result, document)
        return result
    return None
