"""Run one of `sendless-page`'s commands, and record a change where the page cannot write."""

from dataclasses import dataclass

from sendless.host.root.apply import rotation_log
from sendless.host.root.apply.gate_command import GateCommand, GateReply, run_gate_command


@dataclass(frozen=True)
class PageCommand:
    user: str
    program: str
    config: str
    name: str
    arguments: tuple[str, ...]
    operator: str


def run_page_command(command: PageCommand) -> GateReply:
    argv = (command.program, command.name, "--", command.config, *command.arguments)
    reply = run_gate_command(GateCommand(command.user, argv, "the page"))
    if command.name == "invite" and not reply.problem:
        rotation_log.append("invite", command.arguments[0], command.operator, expires=reply.output["expires"])
    for passkey in reply.output.get("passkeys", ()) if command.name == "remove" else ():
        rotation_log.append("remove-passkey", passkey["owner"], command.operator, passkey=passkey["id"])
    return reply
