"""Plan the trials: no code, build, credential or key replaces a working one until it has worked itself."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from posixpath import dirname

from sendless.cache import once
from sendless.converge.change import Change
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.planner import credential_text, environment_file, keys_text
from sendless.converge.resources import File, Resource
from sendless.credentials.vault.entries import LaneSecret
from sendless.host.root.apply import key_client
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.key_trial import KeyFiles, ProveKeys
from sendless.host.root.apply.trial import FOLDER, ProveLane, StageCode, StagedLane
from sendless.openclaw.config import direct_config
from sendless.site import layout
from sendless.site.layout import Egress, Lane, Target
from sendless.templates import render


def trials(
    target: Target, wanted: Sequence[Resource], snapshot: Snapshot, inputs: DeployInputs
) -> Iterator[Change]:
    """A first apply has nothing to lose, and an apply that changes none of this has nothing to try."""
    files = {resource.path: resource.content for resource in wanted if isinstance(resource, File)}
    code = {
        path: text for path, text in files.items() if path.startswith((f"{layout.LIB}/", f"{layout.BIN}/"))
    }

    def changed(*paths: str) -> bool:
        return not all(snapshot.has_content(path, files[path]) for path in paths)

    installed = {node.sha256 for path, node in snapshot.nodes.items() if dirname(path) == layout.WHEELS}
    wheels = (
        () if snapshot.vendor_intact and installed == set(inputs.wheels.values()) else tuple(inputs.wheels)
    )
    new_code = bool(snapshot.managed_paths and (wheels or changed(*code)))
    proofs = []
    for lane in target.lanes:
        credential, unit = snapshot.nodes.get(lane.credential), f"{layout.UNITS}/{lane.service}"
        if lane.config in snapshot.nodes and credential and credential.sha256:
            secret = new_secret(lane, snapshot, inputs)
            if secret or new_code or changed(lane.config, unit):
                proofs.append(prove_lane(lane, secret, StagedLane(files[lane.config], files[unit])))
    if new_code or proofs:
        vendor = f"{FOLDER}/vendor" if wheels else layout.VENDOR
        configs = tuple(files[agent.gate_config] for agent in target.agents)
        step = StageCode(new_code, (f"{FOLDER}/lib", vendor), configs)
        archive = partial(_archive, tuple(code.items()), wheels, vendor)
        yield Change("load this version of the kit", step, archive, quiet=True)
        yield from proofs
    if snapshot.managed_paths:
        yield from key_trials(target, snapshot, inputs)


def key_trials(target: Target, snapshot: Snapshot, inputs: DeployInputs) -> Iterator[Change]:
    """One for each agent whose keys differ from the host's. Only the host can tell which of them do."""
    for agent in target.agents:
        own, held = inputs.agent_secrets.get(agent.name, {}), inputs.egress_keys.get(agent.name, {})
        egress = Egress(agent.name)  # The host may have one that the site no longer has.
        files = {agent.secrets_env: environment_file(own)} | (
            {egress.credential: keys_text(held)} if held else {}
        )
        if own and not all(snapshot.has_content(path, text) for path, text in files.items()):
            client = Path(key_client.__file__).read_text()
            sandbox = tuple(render("etc/systemd/system/_strict.j2").split())
            holders = KeyFiles(agent.openclaw_config, agent.secrets_env, egress.config, egress.credential)
            step = ProveKeys(agent.name, json.dumps(direct_config(agent)), holders, client, sandbox)
            content = json.dumps(own | held).encode()
            yield Change(f"prove the new keys of {agent.name}", step, content, quiet=True, secret=True)


def new_secret(lane: Lane, snapshot: Snapshot, inputs: DeployInputs) -> LaneSecret | None:
    """The lane's secret from Vault, if it has a token and the host has something else."""
    secret = inputs.lanes[lane.name]
    return (
        None if secret.waiting or snapshot.has_content(lane.credential, credential_text(secret)) else secret
    )


def prove_lane(lane: Lane, secret: LaneSecret | None, staged: StagedLane | None = None) -> Change:
    """Without `secret`, the credential in service is the one tried."""
    unit = f"{layout.UNITS}/{lane.service}"
    step = ProveLane(lane.account, lane.socket, lane.credential, lane.config, unit, staged)
    summary = f"prove the new credential of {lane.name}" if secret else f"try the lane {lane.name}"
    content = credential_text(secret).encode() if secret else b""
    return Change(summary, step, content, quiet=True, secret=bool(secret))


@once
def _archive(code: tuple[tuple[str, str], ...], wheels: tuple[Path, ...], vendor: str) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, source in code:
            if path.startswith(layout.BIN):  # A launcher names the folders that it imports from.
                source = source.replace(layout.LIB, f"{FOLDER}/lib").replace(layout.VENDOR, vendor)
            archive.writestr(path.removeprefix(f"{layout.OPT}/"), source)
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}")
    return buffer.getvalue()
