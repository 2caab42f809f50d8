"""Make sure that an agent that is about to be restored runs nowhere else."""

from collections.abc import Collection, Mapping
from functools import partial

from sendless.errors import SendlessError
from sendless.host.root.backup.state import TIMEOUT_SECONDS, AgentState, StateRequest, agent_states
from sendless.site import layout, model
from sendless.site.layout import Agent
from sendless.site.model import Site
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection
from sendless.workflows.backup.reader import AgentBackup

Survey = Mapping[str, Mapping[str, AgentState] | SendlessError]  # by machine and agent


def states_on(host: Connection, agents: Collection[Agent]) -> dict[str, AgentState]:
    request = StateRequest({agent.name: list(agent.stores) for agent in agents}, layout.UNITS)
    return remote.call(host, agent_states, request, timeout=TIMEOUT_SECONDS)


def machines(site: Site, backups: Collection[AgentBackup]) -> Site:
    """The site, with those machines too that a backup came from and that have left it, by their address."""
    hosts = dict(site.hosts)
    for saved in (backup.host for backup in backups):
        if (saved.address, saved.port) not in {(host.address, host.port) for host in hosts.values()}:
            name = saved.address + (f":{saved.port or 22}" if saved.address in hosts else "")
            login = saved.model_dump(include={"address", "user", "port", "key"})
            hosts[name] = model.Host.model_construct(agents=(), **login)
    return site.model_copy(update={"hosts": hosts})


def survey(everywhere: Site, backups: Collection[AgentBackup]) -> Survey:
    """A site of one host, which is where the backup came from, needs none."""
    ask = partial(states_on, agents=[backup.agent for backup in backups])
    return fleet.each_host(everywhere, list(everywhere.hosts), ask) if len(everywhere.hosts) > 1 else {}


def require_none(found: Survey, host: str, agent: str, gone: Collection[str]) -> dict[str, AgentState]:
    """Returns the paused copies, by machine."""
    paused = {}
    for machine, states in found.items():
        if machine == host or (isinstance(states, SendlessError) and machine in gone):
            continue
        if isinstance(states, SendlessError):
            cause = f"{agent} may still run on {machine}, which could not be asked: {states.cause}"
            step = f"Nothing was changed. If that machine will never run it again, add `--gone {machine}`."
            raise type(states)(host, cause, step)
        if states[agent].installed and not states[agent].paused:
            step = "Nothing was changed. Pause it there, with the site file that put it there."
            raise SendlessError(host, f"{agent} is running on {machine}, and must not run twice.", step)
        if states[agent].installed:
            paused[machine] = states[agent]
    return paused
