"""Decide what must be tried before it replaces what is in service. Touches no host."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from sendless.converge import resources as r
from sendless.converge.change import Change
from sendless.converge.diff import Differ, credential_text
from sendless.credentials.vault.entries import LaneSecret
from sendless.host.root.apply.trial import FOLDER
from sendless.site import layout
from sendless.site.layout import Lane, Target


def trials(target: Target, described: Sequence[r.Resource], differ: Differ) -> Iterator[Change]:
    """A first apply has nothing to lose, and an apply that changes none of this has nothing to try."""
    found = differ.found
    files = {resource.path: resource for resource in described if isinstance(resource, r.File)}

    def differs(path: str) -> bool:
        return not found.holds(path, files[path].content)

    programs = [path for path in files if path.startswith((f"{layout.LIB}/", f"{layout.BIN}/"))]
    wheels = () if differ.has_wheels() else tuple(differ.wheels)
    new_kit = bool(found.made and (wheels or any(map(differs, programs))))
    proofs = []
    for lane in target.lanes:
        secret = differ.supplies.lanes[lane.name]
        if not (lane.config in found.nodes and (old := found.nodes.get(lane.credential)) and old.sha256):
            continue
        unit = f"{layout.UNITS}/{lane.service}"
        new_secret = not (secret.waiting or found.holds(lane.credential, credential_text(secret)))
        if new_secret or new_kit or differs(lane.config) or differs(unit):
            new = {"config": files[lane.config].content, "unit": files[unit].content, "staged": True}
            proofs.append(proof(lane, secret if new_secret else None, **new))
    if new_kit or proofs:
        vendor = f"{FOLDER}/vendor" if wheels else layout.VENDOR
        step = {
            "do": "stage_kit",
            "new": new_kit,
            "libraries": [f"{FOLDER}/lib", vendor],
            "gates": [files[agent.gate_config].content for agent in target.agents],
        }
        archive = _archive(tuple((path, files[path].content) for path in programs), wheels, vendor)
        yield Change("load this version of the kit", step, archive, quiet=True)
        yield from proofs


def proof(lane: Lane, secret: LaneSecret | None, **new: object) -> Change:
    """Without `secret`, the credential in service is the one tried."""
    step: Mapping[str, object] = {
        "do": "prove",
        "account": lane.account,
        "socket": lane.socket,
        "credential": lane.credential,
        "config_path": lane.config,
        "unit_path": f"{layout.UNITS}/{lane.service}",
        "config": None,
        "unit": None,
        "staged": False,
        **new,
    }
    summary = f"prove the new credential of {lane.name}" if secret else f"try the lane {lane.name}"
    return Change(summary, step, credential_text(secret).encode() if secret else b"", quiet=True)


@cache
def _archive(programs: tuple[tuple[str, str], ...], wheels: tuple[Path, ...], vendor: str) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, source in programs:
            if path.startswith(layout.BIN):  # A launcher names the folders that it imports from.
                source = source.replace(layout.LIB, f"{FOLDER}/lib").replace(layout.VENDOR, vendor)
            archive.writestr(path.removeprefix(f"{layout.OPT}/"), source)
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}")
    return buffer.getvalue()
