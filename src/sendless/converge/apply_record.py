"""Plan the host's record of what is in force there, from which `evidence` tells when that changed."""

import hashlib
from collections.abc import Iterator, Sequence

from sendless import __version__
from sendless.converge.change import Change
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.resources import Resource
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.rotation_log import LogApply
from sendless.site import openclaw_pins
from sendless.site.layout import Target


def changes(
    target: Target, wanted: Sequence[Resource], snapshot: Snapshot, inputs: DeployInputs
) -> Iterator[Change]:
    """It goes by the last record and not by this run's changes, so a run that ends a killed one writes it."""
    if (digest := _digest(wanted, inputs)) == snapshot.applied_digest:
        return
    commands = {agent.settings.openclaw.command for agent in target.agents if agent.settings.openclaw}
    in_force = {
        "digest": digest,
        "site_sha256": inputs.site_sha256,
        "kit_version": __version__,
        "builds": [
            {"kind": x.kind, "version": x.version, "sha256": x.sha256} for x in target.builds.values()
        ],
        # A site's own OpenClaw is upgraded without an apply, so no version would stay true.
        "openclaw": [
            {"command": x, "version": openclaw_pins.VERSION if x == openclaw_pins.COMMAND else None}
            for x in sorted(commands)
        ],
    }
    yield Change("record what is in force", LogApply(in_force, inputs.operator), quiet=True)


def _digest(wanted: Sequence[Resource], inputs: DeployInputs) -> str:
    """No resource holds a secret, so a rotation leaves this as it is."""
    described = [repr({**vars(resource), "restarts": ()}) for resource in wanted]
    return hashlib.sha256("\n".join(sorted([*described, *inputs.wheels.values()])).encode()).hexdigest()
