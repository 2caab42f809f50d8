"""An agent's keys for the people around it: who approves, who is told, and when it works unasked."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, WithJsonSchema

from sendless.errors import BadInput
from sendless.host.policy.model import Model
from sendless.site import values

if TYPE_CHECKING:
    from sendless.site.model import Site

_UNITS = {"m": 60, "h": 3600, "d": 86400}
_LONGEST_DAYS = 30


def _seconds(value: object) -> int:
    found = re.fullmatch(
        r"(\d{1,6}) ?(m|mins?|minutes?|h|hours?|d|days?)", str(value).strip(), re.ASCII | re.I
    )
    # To systemd a capital M is a month.
    if not found or found[2] == "M":
        raise ValueError(
            f'{values.quoted(value)} is not a length of time. Write one such as "30m", "8h" or "2d".'
        )
    seconds = int(found[1]) * _UNITS[found[2][0].lower()]
    if not 0 < seconds <= _LONGEST_DAYS * _UNITS["d"]:
        raise ValueError(
            f"{values.quoted(value)} is out of range. Write from 1 minute to {_LONGEST_DAYS} days."
        )
    return seconds


def _person(login: str) -> str:
    if login == "root" or login.startswith("sendless-"):
        raise ValueError(f"{values.quoted(login)} is not a person. Name each approver's own login.")
    return login


def _text(text: str) -> str:
    if "\0" in text:
        raise ValueError("This holds a NUL character. Remove it.")
    return text


def _prompt(text: str) -> str:
    if not text.strip():
        raise ValueError("This is empty. Write what the agent should do in each turn.")
    return _text(text).replace("\r\n", "\n").strip()


def _command(words: tuple[str, ...]) -> tuple[str, ...]:
    try:
        if words:
            TypeAdapter(values.Command).validate_python(words[0])
    except ValueError:
        raise ValueError(
            f"{values.quoted(words[0])} is not the absolute path of a program. No shell runs this, "
            'so make each argument an item of its own: ["/usr/local/bin/page", "ops"].'
        ) from None
    return tuple(map(_text, words))


Seconds = Annotated[int, BeforeValidator(_seconds), WithJsonSchema({"type": "string"})]
Approver = Annotated[values.Login, AfterValidator(_person)]


class Schedule(Model):
    every: Seconds = Field(description='The pause between two turns, such as "30m".')
    prompt: Annotated[str, Field(max_length=20_000), AfterValidator(_prompt)] = Field(
        description="What the agent is told in each turn."
    )


class People(Model):
    approvers: Annotated[tuple[Approver, ...], AfterValidator(values.distinct)] = Field(
        (),
        description="Logins on the agent's host that may decide its requests, and send from its mailboxes.",
    )
    approvals_expire: Seconds = Field(
        default_factory=lambda: _UNITS["d"],
        description='How long a request waits for a decision. Default: "24h".',
    )
    notify: Annotated[tuple[str, ...], AfterValidator(_command)] = Field(
        (), description="A program and its arguments, run for each new request, escalation or held attempt."
    )
    schedule: Schedule | None = Field(
        None, description="Start a turn at intervals, within the agent's hours."
    )


def problems(site: "Site") -> Iterator[BadInput]:
    for host_name, host in site.hosts.items():
        agents = {name: site.agents[name] for name in host.agents}
        users = {agent.user: name for name, agent in agents.items()}
        for name, agent in agents.items():
            for login in users.keys() & agent.approvers:
                yield BadInput(
                    f"agents.{name}.approvers",
                    f'"{login}" is the user of the agent {users[login]} on {host_name}, and not a person.',
                    "Name each approver's own login.",
                )
            if agent.schedule and not agent.openclaw:
                yield BadInput(
                    f"agents.{name}.schedule",
                    "The kit starts turns only in an OpenClaw that it runs, and this agent has none.",
                    "Add an openclaw table, or schedule the turns where the agent runs.",
                )
