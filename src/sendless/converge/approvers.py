"""Whether the logins that a site names as approvers are people, on the host as it was found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sendless.errors import SendlessError
from sendless.site.layout import Agent

if TYPE_CHECKING:
    from sendless.converge.snapshot import Snapshot

FIRST_PERSON, NOBODY = 1000, 65534  # uids, as Debian and Ubuntu hand them out


def refuse_unfit(host: str, found: "Snapshot", agents: Sequence[Agent]) -> None:
    for agent in agents:
        for login in agent.approvers:
            if reason := _unfit(login, found):
                step = (
                    f"Name a person's own login in agents.{agent.name}.approvers; the kit does not create it."
                )
                raise SendlessError(host, f'"{login}" cannot be an approver: {reason}.', step)
        if agent.settings.notify and (program := agent.settings.notify[0]) not in found.programs:
            step = f"Install it there, or correct agents.{agent.name}.notify."
            raise SendlessError(host, f"it has no program at {program}.", step)


def _unfit(login: str, found: "Snapshot") -> str | None:
    if (user := found.users.get(login)) is None:
        return "there is no such user"
    if user.uid < FIRST_PERSON or user.uid == NOBODY:
        return f"its uid, {user.uid}, is a service's"
    if user.shell.endswith(("/nologin", "/false")):
        return "it has no login shell"
    if twins := [other for other, entry in found.users.items() if entry.uid == user.uid and other != login]:
        return f'it shares its uid with "{twins[0]}"'
    return None
