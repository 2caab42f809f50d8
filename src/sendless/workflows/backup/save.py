"""`backup`, on one host."""

from contextlib import ExitStack
from typing import IO

from sendless.audit.escaping import printable
from sendless.host.root.backup import save as on_host
from sendless.host.root.backup.workspace import Home
from sendless.site.layout import Agent, Target
from sendless.ssh import remote
from sendless.ssh.connection import Connection
from sendless.workflows.backup import manifest
from sendless.workflows.backup.manifest import SavedAgent, SavedHost
from sendless.workflows.backup.writer import Writer

SILENCE_SECONDS = 1200  # The host copies and checks a log before it sends any of it.


def save(host: Connection, target: Target, writer: Writer) -> tuple[SavedHost, list[str], list[str]]:
    """Also returns the problems, each of which kept something from being saved, and notes."""
    request = on_host.SaveRequest(
        agents=[_files_of(agent) for agent in target.agents],
        send_ledgers={manifest.send_ledger_file(host.name, x): y for x in target.lanes for y in x.stores},
        records=manifest.records_folder(host.name),
    )
    agents = {agent.name: agent for agent in target.agents}
    own = (f"hosts/{host.name}/", *(manifest.agent_file(agent, "") for agent in target.agents))
    with ExitStack() as open_file:
        files: dict[str, IO[bytes]] = {}

        def sink(chunk: bytes) -> None:
            encoded, _, data = chunk.partition(b"\0")
            if (name := encoded.decode(errors="replace")).startswith(own):  # No host speaks for another.
                if name not in files:
                    open_file.close()
                    files[name] = open_file.enter_context(writer.create(name))
                files[name].write(data)

        reply = remote.stream(host, on_host.save, request, sink, timeout=SILENCE_SECONDS)
    whole = [name for name in files if name in reply.files]
    saved = SavedHost(
        **target.settings.model_dump(include={"address", "user", "port", "key"}),
        time=reply.time,
        agents={
            x.name: SavedAgent(paused=x.name in reply.paused, accounts=accounts_of(agents[x.name]))
            for x in request.agents
            if x.stores.keys() <= set(whole)
        },
        files=whole,
    )
    return saved, [*map(printable, reply.problems)], [*map(printable, reply.notes)]


def accounts_of(agent: Agent) -> dict[str, str]:
    return {lane.mailbox: lane.account for lane in agent.lanes}


def _files_of(agent: Agent) -> on_host.AgentFiles:
    keys = agent.egress.credential if agent.egress else None
    return on_host.AgentFiles(
        agent.name,
        {manifest.agent_file(agent, store.schema.file): store for store in agent.stores},
        manifest.agent_file(agent, manifest.WORKSPACE),
        Home(agent.user, agent.openclaw_config, [agent.gateway_env, agent.secrets_env], keys),
    )
