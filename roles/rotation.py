"""Replace one kind of secret on a host that is already provisioned, and touch nothing else."""

from collections.abc import Sequence

from sendless.converge.change import Change
from sendless.converge.diff import credential_text
from sendless.converge.operations import current, ensure, make, role
from sendless.converge.resources import LaneCredential, Unit
from sendless.converge.trial import proof
from sendless.errors import SendlessError
from sendless.roles.listener import bearer_hash
from sendless.roles.openclaw import gateway_unit
from sendless.site.layout import Agent, Lane


@role("Credentials")
def replace_credentials(lanes: Sequence[Lane]) -> None:
    """Every new one is proved before any is swapped. Callers wait at the socket while a lane restarts."""
    differ = current().differ
    _require([lane.credential for lane in lanes])
    secrets = {lane: differ.supplies.lanes[lane.name] for lane in lanes}
    make(
        proof(lane, secret)
        for lane, secret in secrets.items()
        if not (secret.waiting or differ.found.holds(lane.credential, credential_text(secret)))
    )
    credentials = [LaneCredential(path=x.credential, lane=x, restarts=(x.service,)) for x in lanes]
    ensure([*credentials, *(Unit(lane.service) for lane in lanes)])


@role("Keyrings")
def replace_keyrings(lanes: Sequence[Lane]) -> None:
    """A lane makes a new keyring, under a new passphrase, whenever it starts."""
    _require([lane.credential for lane in lanes])
    make(note("keyring", lane.name, restarts=(lane.service,)) for lane in lanes)
    ensure(Unit(lane.service) for lane in lanes)


@role("Gateway tokens")
def replace_gateway_tokens(agents: Sequence[Agent]) -> None:
    differ = current().differ
    _require([agent.gateway_env for agent in agents])
    differ.paused.update(agent.openclaw_service for agent in agents if agent.name in differ.found.paused)
    for agent in agents:
        step = {
            "do": "gateway_token",
            "path": agent.gateway_env,
            "owner": "root",
            "group": "root",
            "mode": 0o600,
        }
        new = Change(f"replace {agent.gateway_env}", step, restarts=agent.gateway_units)
        make([note("gateway", agent.name), new])
    ensure(unit for agent in agents for unit in gateway_unit(agent))


@role("Bearer tokens")
def replace_bearer_hashes(agents: Sequence[Agent]) -> None:
    """The gate reads the hash at each request, so nothing restarts."""
    hashes = [resource for agent in agents for resource in bearer_hash(agent)]
    _require([resource.path for resource in hashes])
    ensure(hashes)


def note(what: str, name: str, restarts: tuple[str, ...] = ()) -> Change:
    step = {"do": "record", "what": what, "name": name, "by": current().differ.by}
    return Change(f"add to the record: {what}, {name}", step, restarts=restarts, quiet=True)


def _require(paths: Sequence[str]) -> None:
    run = current()
    if missing := [path for path in paths if path not in run.differ.found.nodes]:
        raise SendlessError(run.target.name, f"it has no {missing[0]} to replace.", "Run `sendless apply`.")
