"""The keys for approvals, notices, routines and a host's self-checks."""

import hashlib
import re
import unicodedata
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)

from sendless.host.policy.model import StrictModel
from sendless.host.policy.values import Zone
from sendless.site import values
from sendless.site.clock_times import ClockTimes

_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86400}
_UNIT_NAMES = {"d": "day", "h": "hour", "m": "minute"}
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


def _normalize_name(name: str) -> str:
    plain = " ".join(unicodedata.normalize("NFC", name).split())
    if not (0 < len(plain) <= 40 and plain.replace("\u200d", "").isprintable()):  # It joins emoji.
        raise ValueError(
            f'{values.quoted(name)} is not a name. Write up to 40 characters, as "Morning brief".'
        )
    return plain


def _normalize_chat(value: object) -> str:
    if not re.fullmatch(r"-?[1-9]\d{0,18}", chat := str(value).strip(), re.ASCII):
        # The message omits the value, which may be the bot's token.
        raise ValueError("This is not a chat's id. Write the number that allowFrom has, such as 123456789.")
    return chat


Seconds = Annotated[int, BeforeValidator(_parse_duration), WithJsonSchema({"type": "string"})]
Approver = Annotated[values.Login, AfterValidator(_check_approver)]
Prompt = Annotated[str, Field(max_length=20_000), AfterValidator(_normalize_prompt)]
ChatId = Annotated[str, BeforeValidator(_normalize_chat), WithJsonSchema({"type": ["integer", "string"]})]


class Schedule(StrictModel):
    every: Seconds = Field(description='The pause between two turns, such as "30m".')
    prompt: Prompt = Field(description="What the agent is told in each turn.")


class Routine(StrictModel):
    name: Annotated[str, AfterValidator(_normalize_name)] = Field(description="What its owner calls it.")
    prompt: Prompt = Field(description="What the agent is told in each run.")
    when: Annotated[str, Field(max_length=200), AfterValidator(lambda x: str(ClockTimes.parse(x)))] | None = (
        Field(None, description='Days and a time in the owners\' zone, such as "weekdays at 07:30".')
    )
    every: Seconds | None = Field(None, description='In place of `when`: the pause between runs, as "2h".')

    @model_validator(mode="after")
    def _require_one_timing(self) -> Self:
        if (self.when is None) == (self.every is None):
            raise ValueError(
                'Give a routine either when = "weekdays at 07:30" or every = "2h", and not both.'
            )
        return self

    @property
    def clock(self) -> ClockTimes | None:
        return ClockTimes.parse(self.when) if self.when else None

    @property
    def slug(self) -> str:
        """Its name as units and paths have it. A digest stands for what ASCII cannot spell."""
        letters = unicodedata.normalize("NFKD", self.name).encode("ascii", "ignore").decode()
        words = re.findall(r"[a-z0-9]+", letters.lower())
        if not (words and self.name.isascii()):
            words.append(hashlib.sha256(self.name.encode()).hexdigest()[:6])
        return "-".join(words)

    def describe(self, zone: str) -> str:
        if (seconds := self.every) is None:
            return f"{self.when} ({zone})"
        unit = next(unit for unit in _UNIT_NAMES if seconds % _UNIT_SECONDS[unit] == 0)
        count, name = seconds // _UNIT_SECONDS[unit], _UNIT_NAMES[unit]
        return f"every {name}" if count == 1 else f"every {count} {name}s"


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
    notify_chat: StrictBool = Field(False, description="Write each notice to the owner's Telegram chat.")
    chat: ChatId | None = Field(
        None, description="The owner's Telegram chat, if the OpenClaw settings name more than one."
    )
    schedules: tuple[Routine, ...] = Field((), description="Routines, whose results go to the owner's chat.")
    schedule: Schedule | None = Field(
        None, description="Start a turn at intervals, within the agent's hours."
    )
