"""A Unix user for each agent, gate and lane. The boundaries between them are the ones that hold."""

from collections.abc import Iterator

from sendless.converge.operations import ensure, role
from sendless.converge.resources import Confinement, Directory, Group, Package, Resource, User
from sendless.site.layout import Target


@role("Accounts")
def deploy_accounts(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    users = list(_users(target))
    yield from (Package("acl"), Package("ca-certificates"), Package("nftables"))
    if any(agent.settings.hours for agent in target.agents):
        yield Package("tzdata")
    for group in sorted({name for user in users for name in (user.name, *user.groups)}):
        yield Group(group, members=tuple(user.name for user in users if group in user.groups))
    yield from users
    for agent in target.agents:
        yield Directory(path=target.home(agent), owner=agent.user, group=agent.user, mode=0o700)
    yield from (Confinement(agent.user) for agent in target.agents)


def _users(target: Target) -> Iterator[User]:
    for lane in target.lanes:
        yield User(lane.user, lane.home, lane.gog_groups, restarts=(lane.service,))
    for agent in target.agents:
        sockets = tuple(sorted({lane.socket_group for lane in agent.lanes}))
        yield User(agent.gate_user, agent.gate_state, sockets, restarts=(agent.gate_service,))
        yield User(agent.user, target.home(agent), restarts=agent.gateway_units)
