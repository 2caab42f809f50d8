"""The keys for approvals, notifications, scheduled runs and a host's self-checks."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, WithJsonSchema

from sendless.host.policy.model import StrictModel
from sendless.host.policy.values import Zone
from sendless.site import values

_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86400}
_MAX_DAYS = 30


def _parse_duration(value: object) -> int:
    match = re.fullmatch(
        r"(\d{1,6}) ?(m|mins?|minutes?|h|hours?|d|days?)", str(value).strip(), re.ASCII | re.I
    )
    # To systemd a capital M is a month.
    if not match or match[2] == "M":
        raise ValueError(
            f'{values.quoted(value)} is not a length of time. Write one such as "30m", "8h" or "2d".'
        )
    seconds = int(match[1]) * _UNIT_SECONDS[match[2][0].lower()]
    if not 0 < seconds <= _MAX_DAYS * _UNIT_SECONDS["d"]:
        raise ValueError(f"{values.quoted(value)} is out of range. Write from 1 minute to {_MAX_DAYS} days.")
    return seconds


def _check_approver(login: str) -> str:
    if login == "root" or login.startswith("sendless-"):
        raise ValueError(f"{values.quoted(login)} is not a person. Name each approver's own login.")
    return login


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("This holds a NUL character. Remove it.")
    return text


def _normalize_prompt(text: str) -> str:
    if not text.strip():
        raise ValueError("This is empty. Write what the agent should do in each turn.")
    return _refuse_nul(text).replace("\r\n", "\n").strip()


def _check_command(argv: tuple[str, ...]) -> tuple[str, ...]:
    try:
        if argv:
            TypeAdapter(values.Command).validate_python(argv[0])
    except ValueError:
        raise ValueError(
            f"{values.quoted(argv[0])} is not the absolute path of a program. No shell runs this, "
            'so make each argument an item of its own: ["/usr/local/bin/page", "ops"].'
        ) from None
    return tuple(map(_refuse_nul, argv))


Seconds = Annotated[int, BeforeValidator(_parse_duration), WithJsonSchema({"type": "string"})]
Approver = Annotated[values.Login, AfterValidator(_check_approver)]


class Schedule(StrictModel):
    every: Seconds = Field(description='The pause between two turns, such as "30m".')
    prompt: Annotated[str, Field(max_length=20_000), AfterValidator(_normalize_prompt)] = Field(
        description="What the agent is told in each turn."
    )


class SelfCheck(StrictModel):
    quick: Seconds = Field(
        default_factory=lambda: 5 * _UNIT_SECONDS["m"], description='Between quick checks. Default: "5m".'
    )
    full: Seconds = Field(
        default_factory=lambda: 6 * _UNIT_SECONDS["h"],
        description='Between those that search the disks too. Default: "6h".',
    )


class Supervision(StrictModel):
    approvers: Annotated[tuple[Approver, ...], values.Distinct] = Field(
        (),
        description="Logins on the agent's host that may decide its requests, and send from its mailboxes.",
    )
    owners: Annotated[tuple[values.Owner, ...], values.Distinct] = Field(
        (), description="People who may do the same on the host's page. They need no login."
    )
    timezone: Zone | None = Field(None, description="The owners' time zone. Default: that of `hours`.")
    approvals_expire: Seconds = Field(
        default_factory=lambda: _UNIT_SECONDS["d"],
        description='How long a request waits for a decision. Default: "24h".',
    )
    notify: Annotated[tuple[str, ...], AfterValidator(_check_command)] = Field(
        (),
        description="A program and its arguments, run for each request, hold, refusal or other notice.",
    )
    schedule: Schedule | None = Field(
        None, description="Start a turn at intervals, within the agent's hours."
    )
