"""Run one of `sendless-gate`'s own commands on an agent's host."""

from typing import Any

from sendless.errors import BadInput, SendlessError
from sendless.host.root.apply.gate_command import GateCommand, run_gate_command
from sendless.site import layout
from sendless.site.layout import Agent
from sendless.site.model import Site
from sendless.ssh import fleet, remote


def gate_command(agent: Agent, command: str, *arguments: str) -> GateCommand:
    return GateCommand(agent.gate_user, (layout.GATE, command, agent.gate_config, *arguments))


def call_gate(site: Site, agent_name: str, command: str, *arguments: str) -> dict[str, Any]:
    """The JSON that it prints."""
    host_name, agent = layout.named_agent(site, agent_name)
    request = gate_command(agent, command, *arguments)
    reply = fleet.on_host(site, host_name, lambda host: remote.call(host, run_gate_command, request))
    if reply.problem:
        raise (BadInput if reply.bad_arguments else SendlessError)(host_name, reply.problem)
    return reply.output
