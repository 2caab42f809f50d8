"""A Unix user for each agent and each service. The boundaries between them are the ones that hold."""

from collections.abc import Iterator
from dataclasses import replace

from sendless.converge.resources import Confinement, Directory, Group, Package, Resource, User
from sendless.converge.role import role
from sendless.roles import services
from sendless.site.layout import Target


@role("Accounts")
def deploy_accounts(target: Target) -> Iterator[Resource]:
    declared = services.on(target)
    logins = {socket.group: socket.logins for x in declared for socket in x.sockets}
    users = [replace(x.user, restarts=x.restarts) for x in declared if x.user]
    users += (User(agent.user, target.home(agent)) for agent in target.agents)
    yield from (Package("acl"), Package("ca-certificates"), Package("nftables"))
    if any(agent.settings.hours or agent.settings.timezone for agent in target.agents):
        yield Package("tzdata")
    for group in sorted({name for user in users for name in (user.name, *user.groups)}):
        people = logins.get(group, ())
        members = {*(user.name for user in users if group in user.groups), *people}
        yield Group(group, tuple(sorted(members)), people)
    yield from users
    for agent in target.agents:
        yield Directory(path=target.home(agent), owner=agent.user, group=agent.user, mode=0o700)
    yield from (Confinement(agent.user) for agent in target.agents)
