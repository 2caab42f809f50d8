"""What comes from Vault. Only root can read it, and systemd hands each piece to the unit that needs it."""

from collections.abc import Iterator

from sendless.converge.operations import ensure, role
from sendless.converge.resources import AgentSecrets, Directory, GatewayToken, LaneCredential, Resource
from sendless.site import layout
from sendless.site.layout import Target


@role("Secrets")
def deploy_secrets(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    yield Directory(path=layout.CREDENTIALS, mode=0o700)
    for lane in target.lanes:
        yield LaneCredential(path=lane.credential, lane=lane, restarts=(lane.service,))
    for agent in target.agents:
        if agent.settings.openclaw:
            yield GatewayToken(path=agent.gateway_env, restarts=agent.gateway_units)
            yield AgentSecrets(path=agent.secrets_env, agent=agent, restarts=agent.gateway_units)
