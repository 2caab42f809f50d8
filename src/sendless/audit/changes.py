"""Compare a result with an earlier one, for `verify --since`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from sendless.audit.checker import Outcome
from sendless.audit.escaping import printable
from sendless.audit.files import read_json
from sendless.audit.result import Result
from sendless.errors import BadInput


class StoredControl(BaseModel):
    id: str
    outcome: Outcome
    observed: str


class StoredHead(BaseModel):
    seq: int
    hash: str
    time: str


class StoredHost(BaseModel):
    logs: dict[str, StoredHead]
    lanes: list[dict[str, Any]]
    controls: list[StoredControl]


class StoredResult(BaseModel):
    """The parts of a JSON report that are compared."""

    format: Literal[1]
    time: str
    kit_version: str
    site: dict[str, str]
    hosts: dict[str, StoredHost]

    @property
    def heads(self) -> dict[str, dict[str, Any]]:
        return {agent: head.model_dump() for host in self.hosts.values() for agent, head in host.logs.items()}


def load_earlier(path: Path) -> StoredResult:
    step = "Give a file that `sendless verify --json` wrote."
    try:
        return StoredResult.model_validate(read_json(path, step))
    except ValidationError:
        raise BadInput(path, "This is not an audit result of format 1.", step) from None


def since(earlier: StoredResult, result: Result) -> dict[str, Any]:
    keys = ("host", "what", "before", "after")
    changes = [
        {key: value and printable(str(value)) for key, value in zip(keys, row, strict=True)}
        for row in _compare(earlier, StoredResult.model_validate(result))
        if row[2] != row[3]
    ]
    return {"time": printable(earlier.time), "changes": changes}


def _compare(old: StoredResult, new: StoredResult) -> Iterator[tuple[str | None, str, object, object]]:
    yield None, "kit version", old.kit_version, new.kit_version
    yield None, "site digest", old.site.get("sha256"), new.site.get("sha256")
    for name in sorted({*old.hosts, *new.hosts}):
        before, after = ("audited" if name in result.hosts else "not audited" for result in (old, new))
        yield name, "host", before, after
        if before == after:
            yield from ((name, *row) for row in _compare_host(old.hosts[name], new.hosts[name]))


def _compare_host(old: StoredHost, new: StoredHost) -> Iterator[tuple[str, object, object]]:
    old_controls, new_controls = ({control.id: control for control in host.controls} for host in (old, new))
    for id in new_controls | old_controls:
        before, after = old_controls.get(id), new_controls.get(id)
        yield id, before.outcome if before else "not run", after.outcome if after else "not run"
        if before and after and before.outcome == after.outcome not in (Outcome.PASS, Outcome.NOT_APPLICABLE):
            old_lines, new_lines = set(before.observed.splitlines()), set(after.observed.splitlines())
            removed, added = sorted(old_lines - new_lines), sorted(new_lines - old_lines)
            yield f"{id} findings", "; ".join(removed) or None, "; ".join(added) or None
    old_lanes = {lane.get("name"): lane for lane in old.lanes}
    for lane in new.lanes:
        for key, value in lane.items():
            # Some of a lane's identity is known only to a live audit.
            if value and (old_value := old_lanes.get(lane["name"], {}).get(key)):
                yield f"{lane['name']} {key}", old_value, value
