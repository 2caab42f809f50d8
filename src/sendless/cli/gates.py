"""Ask an agent's gate, over SSH."""

from typing import Any

from sendless.errors import BadInput
from sendless.site import layout
from sendless.site.model import Site
from sendless.ssh import bundle, fleet


def ask_gate(site: Site, name: str, command: str, *arguments: str) -> dict[str, Any]:
    """Run one of `sendless-gate`'s own commands on the agent's host."""
    host, agent = layout.named_agent(site, name)
    ask = {"user": agent.gate_user, "argv": [layout.GATE, command, agent.gate_config, *arguments]}
    answer: dict[str, Any] = fleet.on_host(
        site, host, bundle.program("sendless.host.root.apply.gate_command", ask)
    )
    if refusal := answer.get("refusal"):
        raise BadInput(host, refusal)
    return answer
