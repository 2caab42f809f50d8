"""Plan the replacement of one kind of secret on a host that is already provisioned."""

from collections.abc import Sequence

from sendless.converge.change import Change, Stage
from sendless.converge.planner import Planner, destination
from sendless.converge.resources import GatewayToken, LaneCredential, Unit
from sendless.errors import SendlessError
from sendless.host.root.apply.secrets import GenerateGatewayToken, LogRotation
from sendless.roles import services
from sendless.roles.services.gate import bearer_hash
from sendless.roles.trial import new_secret, prove_lane
from sendless.site.layout import Agent, Lane, Target


def replace_credentials(target: Target, planner: Planner, lanes: Sequence[Lane]) -> Stage:
    """Every new one is proved before any is swapped. Callers wait at the socket while a lane restarts."""
    _require(target, planner, [lane.credential for lane in lanes])
    proofs = [prove_lane(x, new) for x in lanes if (new := new_secret(x, planner.snapshot, planner.inputs))]
    credentials = [LaneCredential(path=x.credential, lane=x, restarts=(x.service,)) for x in lanes]
    return Stage("Credentials", proofs + planner.ensure([*credentials, *(Unit(x.service) for x in lanes)]))


def replace_keyrings(target: Target, planner: Planner, lanes: Sequence[Lane]) -> Stage:
    """A lane makes a new keyring, under a new passphrase, whenever it starts."""
    _require(target, planner, [lane.credential for lane in lanes])
    logged = planner.add(log_rotation(planner, "keyring", lane.name, lane.service) for lane in lanes)
    return Stage("Keyrings", logged + planner.ensure(Unit(lane.service) for lane in lanes))


def replace_gateway_tokens(target: Target, planner: Planner, agents: Sequence[Agent]) -> Stage:
    _require(target, planner, [agent.gateway_env for agent in agents])
    changes, names = [], [agent.name for agent in agents]
    for agent in agents:
        step = GenerateGatewayToken(destination(GatewayToken(path=agent.gateway_env)))
        logged = log_rotation(planner, "gateway", agent.name, agent.openclaw_service)
        changes += planner.add([logged, Change(f"replace {agent.gateway_env}", step)])
    units = (unit for x in services.on(target, "openclaw") if x.agent in names for unit in x.units())
    return Stage("Gateway tokens", changes + planner.ensure(units))


def replace_bearer_hashes(target: Target, planner: Planner, agents: Sequence[Agent]) -> Stage:
    """The gate reads the hash at each request, so nothing restarts."""
    hashes = [resource for agent in agents for resource in bearer_hash(agent)]
    _require(target, planner, [resource.path for resource in hashes])
    return Stage("Bearer tokens", planner.ensure(hashes))


def log_rotation(planner: Planner, what: str, name: str, *restarts: str) -> Change:
    step = LogRotation(what, name, planner.inputs.operator)
    return Change(f"add to the record: {what}, {name}", step, restarts=restarts, quiet=True)


def _require(target: Target, planner: Planner, paths: Sequence[str]) -> None:
    if missing := [path for path in paths if path not in planner.snapshot.nodes]:
        raise SendlessError(target.name, f"it has no {missing[0]} to replace.", "Run `sendless apply`.")
