"""Find out what a gog build really is, by running it, and judge that against what was pinned.

The send code is still inside a profile build, so reading the file proves nothing. Only its answers do.
"""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from sendless.host.common.executable import Executable, Outcome
from sendless.host.common.lane_config import Build
from sendless.host.common.operations import (
    OLDEST_GOG,
    STOCK,
    UPSTREAM_PROFILES,
    BuildKind,
    allowed_commands,
    own_profile,
)

Run = Callable[[Sequence[str]], Outcome]
Aspect = Literal["version", "profile", "commands", "refusals"]

DEADLINE = 30.0
_NOBODY = "probe@example.invalid"
_HARMLESS = ("--json", "--no-input", "--dry-run", f"--account={_NOBODY}")

# Each is complete, because gog reports a missing argument before it consults the profile. A build that does
# not refuse one stops at --dry-run, or at the empty input. `api call` goes to the network before it looks at
# --dry-run, so it is given no API to look up.
REFUSALS: dict[str, tuple[str, ...]] = {
    "send": (f"--to={_NOBODY}", "--subject=probe", "--body=probe"),
    "gmail.send": (f"--to={_NOBODY}", "--subject=probe", "--body=probe"),
    "gmail.reply": ("--body=probe", "--", "0"),
    "gmail.reply-all": ("--body=probe", "--", "0"),
    "gmail.forward": (f"--to={_NOBODY}", "--", "0"),
    "gmail.autoreply": ("--body=probe", "--", "probe"),
    "gmail.drafts.send": ("--", "0"),
    "gmail.settings.autoforward.update": ("--disable",),
    "api.call": ("--", "", "", ""),
    "auth.add": ("--", _NOBODY),
    "auth.credentials.set": ("--", "-"),
    "auth.tokens.import": ("--", "-"),
    "auth.tokens.export": ("--out=/dev/null/probe", "--", _NOBODY),
    "config.set": ("--", "gmail_no_send", "false"),
}

# Upstream's profiles open hundreds of commands for other Google services, which a lane's token cannot use.
# In the families that touch mail, credentials or gog itself, they may have these and no others.
_GUARDED = {"api", "auth", "backup", "config", "gmail", "login", "logout", "mcp", "send", "update"}
_UPSTREAM_READS = """
    auth.alias.list auth.credentials.list auth.doctor auth.list auth.service-account.status auth.services
    auth.status auth.tokens.list config.get config.keys config.list config.no-send.list config.path
    gmail.attachment gmail.drafts.get gmail.drafts.list gmail.get gmail.history gmail.labels.get
    gmail.labels.list gmail.messages.search gmail.search gmail.thread.attachments gmail.thread.get gmail.url
"""
_UPSTREAM_WRITES = """
    gmail.archive gmail.batch.modify gmail.drafts.create gmail.drafts.forward gmail.drafts.reply
    gmail.drafts.reply-all gmail.drafts.update gmail.labels.create gmail.labels.modify gmail.labels.rename
    gmail.labels.style gmail.mark-read gmail.messages.modify gmail.thread.modify gmail.unread
"""
_TOLERATED = {
    "readonly": frozenset(_UPSTREAM_READS.split()),
    "agent-safe": frozenset((_UPSTREAM_READS + _UPSTREAM_WRITES).split()),
}


@dataclass(frozen=True)
class Fault:
    aspect: Aspect
    sentence: str


@contextmanager
def runner(build: Build, uid: int | None = None, gids: Sequence[int] = ()) -> Iterator[Run]:
    """Runs the build with no credential in reach. WrongFile, and nothing runs, unless its digest is right.

    Root passes an unprivileged `uid` and its `gids`, the primary first, of which one may execute the file.
    """
    with closing(Executable(build.path, build.sha256)) as executable, throwaway_home() as environment:
        if uid is not None:
            os.chown(environment["GOG_HOME"], uid, gids[0])
        yield partial(executable.run, environment=environment, deadline=DEADLINE, uid=uid, gids=gids)


@contextmanager
def throwaway_home() -> Iterator[dict[str, str]]:
    """The whole environment of a gog that has no credentials."""
    with tempfile.TemporaryDirectory(prefix="sendless-probe-") as home:
        # Each run is over in a moment, and collecting its garbage would take a fifth of that.
        yield {"HOME": home, "GOG_HOME": home, "GOG_KEYRING_BACKEND": "file", "GOGC": "off"}


def describe(run: Run) -> dict[str, Any]:
    """The build's own account of its version, profile and commands. What it would not tell is None."""
    observed: dict[str, Any] = {"version": None, "profile": None, "commands": None, "problem": None}
    try:
        observed["version"] = str(_document(run(["version", "--json"]))["version"])
        schema = _document(run(["schema", "--json", "--include-hidden"]))
        baked = schema["automation"]["safety"]["baked_profile"]
        profile = str(baked["name"]) if baked["enabled"] else STOCK
        observed.update(profile=profile, commands=sorted(_leaves(schema["command"])))
    except _Silent as error:
        observed["problem"] = str(error)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        observed["problem"] = "its answer is not the JSON that gog prints"
    return observed


def observe(kind: BuildKind, run: Run) -> dict[str, Any]:
    """`describe`, and under "refusals" how the build answered each command that it must refuse. JSON-able."""

    def attempt(command: str) -> dict[str, Any]:
        outcome = run([*_HARMLESS, *command.split("."), *REFUSALS[command]])
        return {"code": outcome.code, "stderr": outcome.stderr.strip()[:300]}

    with ThreadPoolExecutor(max_workers=4) as pool:
        description = pool.submit(describe, run)
        refusals = dict(zip(_to_refuse(kind), pool.map(attempt, _to_refuse(kind)), strict=True))
    return {**description.result(), "refusals": refusals}


def faults(build: Build, observed: Mapping[str, Any]) -> list[Fault]:
    """All that is wrong with a build, given what `observe` saw. Whatever was not seen is a fault."""
    return [*description_faults(build, observed), *(Fault("refusals", s) for s in _refusals(build, observed))]


def description_faults(build: Build, observed: Mapping[str, Any]) -> list[Fault]:
    """The faults that `describe` is enough to find."""
    return [
        *(Fault("version", sentence) for sentence in _version(build, observed)),
        *(Fault("profile", sentence) for sentence in _profile(build, observed)),
        *(Fault("commands", sentence) for sentence in _commands(build, observed)),
    ]


def release(version: str) -> tuple[int, ...] | None:
    """(0, 37, 0) for "v0.37.0-safe". None for a build that was not made from a release tag."""
    match = re.fullmatch(r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})(?:-safe)?", version)
    return tuple(map(int, match.groups())) if match else None


def _version(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if (version := observed.get("version")) is None:
        yield _untold("version", observed)
    elif (found := release(version)) is None:
        yield f"It reports the version {_quote(version)}, so it was not built from a release tag."
    elif found != release(build.version):
        yield f"It is gog {version}, and {build.version} is pinned."
    elif found < OLDEST_GOG:
        yield f"It is gog {version}, and the oldest accepted is {'.'.join(map(str, OLDEST_GOG))}."


def _profile(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if (profile := observed.get("profile")) is None:
        yield _untold("profile", observed)
    elif profile == STOCK and build.kind != "send":
        yield "It is a stock build, which can send mail. Only the send lane may have one."
    elif profile != build.profile:
        yield f'Its profile is {_quote(profile)}, and "{build.profile}" is pinned.'
    elif profile not in (own_profile(build.kind), UPSTREAM_PROFILES.get(build.kind)):
        yield f"The profile {_quote(profile)} is not accepted for the {build.kind} build."


def _commands(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if observed.get("commands") is None:
        yield _untold("commands", observed)
        return
    found, needed = set(observed["commands"]), set(allowed_commands(build.kind))
    if _may_be_stock(build):
        extra = set()
    elif tolerated := _TOLERATED.get(build.profile):
        extra = {command for command in found - tolerated if command.split(".")[0] in _GUARDED}
        # These profiles close the reads of settings too. Only the audit misses them.
        needed = {command for command in needed if not command.startswith("gmail.settings.")}
    else:
        extra = found - needed
    if extra:
        yield f"It has commands that the {build.kind} build must not have: {_listing(extra)}."
    if missing := needed - found:
        yield f"It lacks commands that the {build.kind} build needs: {_listing(missing)}."


def _refusals(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if _may_be_stock(build):
        return
    for command in _to_refuse(build.kind):
        words = command.replace(".", " ")
        texts = [
            f'command "{words}" is {verb} baked safety profile "{build.profile}"'
            for verb in ("blocked by", "not included in")
        ]
        if (answer := observed.get("refusals", {}).get(command)) is None:
            yield f"`{words}` was not tried."
        elif answer["code"] == 0:
            yield f"It accepts `{words}`."
        elif answer["code"] != 2 or answer["stderr"] not in texts:
            said = f"exit {answer['code']}, {_quote(answer['stderr'])}"
            yield f"`{words}` failed, but not with the refusal of the pinned profile: {said}."


class _Silent(Exception):
    """The build gave no answer at all."""


def _document(outcome: Outcome) -> Any:
    if outcome.timed_out:
        raise _Silent("it did not answer in time")
    if outcome.code != 0:
        raise _Silent(f"exit {outcome.code}, {_quote(outcome.stderr.strip())}")
    return json.loads(outcome.stdout)


def _leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for child in node.get("subcommands") or ():
        name = prefix + child["name"]
        yield from _leaves(child, f"{name}.") if child.get("subcommands") else (name,)


def _to_refuse(kind: BuildKind) -> list[str]:
    return [command for command in REFUSALS if command not in allowed_commands(kind)]


def _may_be_stock(build: Build) -> bool:
    return build.kind == "send" and build.profile == STOCK


def _untold(what: str, observed: Mapping[str, Any]) -> str:
    return f"It did not report its {what}: {observed.get('problem') or 'it was not asked'}."


def _quote(text: str) -> str:
    """A build's own words, on one line and with no control character."""
    return json.dumps(text[:200])


def _listing(commands: Iterable[str], most: int = 8) -> str:
    # A command that sends is the one that a reader most needs to see.
    names = sorted(commands, key=lambda command: (command not in REFUSALS, command))
    shown = ", ".join(_quote(name.replace(".", " ")) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
