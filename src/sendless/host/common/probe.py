"""Runs a gog build to learn its version, profile and commands, and compares them with the pin.

A build with a profile still contains the code that sends, so only running it shows what it refuses.
"""

import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from sendless.host.common.executable import Executable, ProcessResult
from sendless.host.common.gog_errors import USAGE, error_message
from sendless.host.common.lane_config import Build
from sendless.host.common.operations import (
    OLDEST_GOG,
    STOCK,
    UPSTREAM_PROFILES,
    BuildKind,
    LaneKind,
    allow_list_flag,
    allowed_commands,
    commands_of,
    kit_profile,
)

Run = Callable[[Sequence[str]], ProcessResult]
Aspect = Literal["version", "profile", "commands", "refusals"]

TIMEOUT_SECONDS = 30.0
_ADDRESS = "probe@example.invalid"
_DRY_RUN_FLAGS = ("--json", "--no-input", "--dry-run", f"--account={_ADDRESS}")

# Arguments for each command that a build must refuse. They are complete, because gog reports a missing
# argument before it checks the profile. A build that accepts one stops at --dry-run, or at the empty input.
REFUSALS: dict[str, tuple[str, ...]] = {
    "send": (f"--to={_ADDRESS}", "--subject=probe", "--body=probe"),
    "gmail.send": (f"--to={_ADDRESS}", "--subject=probe", "--body=probe"),
    "gmail.reply": ("--body=probe", "--", "0"),
    "gmail.reply-all": ("--body=probe", "--", "0"),
    "gmail.forward": (f"--to={_ADDRESS}", "--", "0"),
    "gmail.autoreply": ("--body=probe", "--", "probe"),
    "gmail.drafts.send": ("--", "0"),
    "gmail.settings.autoforward.update": ("--disable",),
    "api.call": ("--", "probe", "v1", "probe"),
    "auth.add": ("--", _ADDRESS),
    "auth.credentials.set": ("--", "-"),
    "auth.tokens.import": ("--", "-"),
    "auth.tokens.export": ("--out=/dev/null/probe", "--", _ADDRESS),
    "config.set": ("--", "gmail_no_send", "false"),
}

# One command of each job, which a lane that shares its build with that job must have gog refuse.
OTHER_JOBS: dict[str, tuple[str, ...]] = {
    "auth.tokens.import": REFUSALS["auth.tokens.import"],
    "gmail.drafts.create": REFUSALS["gmail.send"],
    "gmail.messages.modify": ("--add=STARRED", "--", "0"),
    "gmail.send": REFUSALS["gmail.send"],  # which only a stock build has
}
_ENVIRONMENT = {
    "GOG_KEYRING_BACKEND": "file",
    # `api call` fetches from here before it looks at --dry-run. Go knows no such scheme, so nothing is sent.
    "GOG_DISCOVERY_BASE_URL": "none:",
    "GOGC": "off",  # Each run is short, and garbage collection would take a fifth of its time.
}

# Upstream's profiles allow hundreds of commands for other Google services, which a lane's token cannot use.
# In the groups that touch mail, credentials or gog itself, only the commands listed here are accepted.
_SENSITIVE_GROUPS = {"api", "auth", "backup", "config", "gmail", "login", "logout", "mcp", "send", "update"}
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
_UPSTREAM_ALLOWED = {
    "readonly": frozenset(_UPSTREAM_READS.split()),
    "agent-safe": frozenset((_UPSTREAM_READS + _UPSTREAM_WRITES).split()),
}


@dataclass(frozen=True)
class Fault:
    aspect: Aspect
    message: str


@contextmanager
def open_build(build: Build, uid: int | None = None, gids: Sequence[int] = ()) -> Iterator[Run]:
    """Yields a function that runs the build without credentials. Raises if the digest is wrong.

    Root passes an unprivileged `uid` and its `gids`, primary first. One of them must be able to run the file.
    """
    with closing(Executable(build.path, build.sha256)) as gog, without_credentials(gog, uid, gids) as run:
        yield run


@contextmanager
def without_credentials(gog: Executable, uid: int | None = None, gids: Sequence[int] = ()) -> Iterator[Run]:
    with tempfile.TemporaryDirectory(prefix="sendless-probe-") as home:
        if uid is not None:
            os.chown(home, uid, gids[0])
        environment = {**_ENVIRONMENT, "HOME": home, "GOG_HOME": home}
        yield partial(gog.run, environment=environment, timeout=TIMEOUT_SECONDS, uid=uid, gids=gids)


def describe(run: Run) -> dict[str, Any]:
    """The version, profile and commands that the build reports. Whatever it does not report is None."""
    observed: dict[str, Any] = {"version": None, "profile": None, "commands": None, "problem": None}
    try:
        schema = _parse_output(run(["schema", "--json", "--include-hidden"]))
        version = str(schema.get("build")).partition(" ")[0]  # "v0.37.0-safe (commit date)"
        if not parse_release(version):
            version = str(_parse_output(run(["version", "--json"]))["version"])
        observed["version"] = version
        baked = schema["automation"]["safety"]["baked_profile"]
        profile = str(baked["name"]) if baked["enabled"] else STOCK
        observed.update(profile=profile, commands=sorted(_leaf_commands(schema["command"])))
    except _RunFailed as error:
        observed["problem"] = str(error)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        observed["problem"] = "its answer is not the JSON that gog prints"
    return observed


def observe(kind: BuildKind, run: Run) -> dict[str, Any]:
    """The result of `describe`, plus "refusals": the build's response to each forbidden command."""
    with ThreadPoolExecutor(max_workers=1) as pool:
        description = pool.submit(describe, run)
        refusals = _attempt(run, {command: REFUSALS[command] for command in _forbidden_commands(kind)})
    return {**description.result(), "refusals": refusals}


def observe_narrowing(
    kind: LaneKind, flags: Sequence[str], commands: Collection[str], run: Run
) -> dict[str, Any]:
    """The allow list among a lane's `flags`, and what a build that has `commands` answers under it."""
    allow_list = [flag for flag in flags if flag.startswith("--enable-commands")]
    others = {command: OTHER_JOBS[command] for command in _other_jobs(kind, commands)}
    return {"allow_list": allow_list, "refusals": _attempt(run, others, allow_list)}


def narrowing_faults(kind: LaneKind, commands: Collection[str], observed: Mapping[str, Any]) -> Iterator[str]:
    """Every fault in the result of `observe_narrowing`."""
    for command in _other_jobs(kind, commands):
        yield from _refusal_fault(command, observed, "is not enabled", "its allow list")
    if not observed["allow_list"]:
        yield "It gives gog no allow list."
    elif observed["allow_list"] != [allow_list_flag(kind)]:
        yield f"Its allow list is not a {kind} lane's: {_quote(' '.join(observed['allow_list']))}."


def faults(build: Build, observed: Mapping[str, Any]) -> list[Fault]:
    """Every fault in the result of `observe`. A missing observation is a fault."""
    refusals = [Fault("refusals", sentence) for sentence in _refusal_faults(build, observed)]
    return description_faults(build, observed) + refusals


def description_faults(build: Build, observed: Mapping[str, Any]) -> list[Fault]:
    """The faults that the result of `describe` shows."""
    return [
        *(Fault("version", sentence) for sentence in _version_faults(build, observed)),
        *(Fault("profile", sentence) for sentence in _profile_faults(build, observed)),
        *(Fault("commands", sentence) for sentence in _command_faults(build, observed)),
    ]


def parse_release(version: str) -> tuple[int, ...] | None:
    """(0, 37, 0) for "v0.37.0-safe". None for a build that was not made from a release tag."""
    match = re.fullmatch(r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})(?:-safe)?", version)
    return tuple(map(int, match.groups())) if match else None


def _version_faults(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if (version := observed.get("version")) is None:
        yield _not_reported("version", observed)
    elif (found := parse_release(version)) is None:
        yield f"It reports the version {_quote(version)}, so it was not built from a release tag."
    elif found != parse_release(build.version):
        yield f"It is gog {version}, and {build.version} is pinned."
    elif found < OLDEST_GOG:
        yield f"It is gog {version}, and the oldest accepted is {'.'.join(map(str, OLDEST_GOG))}."


def _profile_faults(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if (profile := observed.get("profile")) is None:
        yield _not_reported("profile", observed)
    elif profile == STOCK and build.kind != "send":
        yield "It is a stock build, which can send mail. Only the send lane may have one."
    elif profile != build.profile:
        yield f'Its profile is {_quote(profile)}, and "{build.profile}" is pinned.'
    elif profile not in (kit_profile(build.kind), UPSTREAM_PROFILES.get(build.kind)):
        yield f"The profile {_quote(profile)} is not accepted for the {build.kind} build."


def _command_faults(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if observed.get("commands") is None:
        yield _not_reported("commands", observed)
        return
    found, needed = set(observed["commands"]), set(allowed_commands(build.kind))
    if _may_be_stock(build):
        extra = set()
    elif allowed := _UPSTREAM_ALLOWED.get(build.profile):
        extra = {command for command in found - allowed if command.split(".")[0] in _SENSITIVE_GROUPS}
        # These profiles also block reading settings, which the lane can work without.
        needed = {command for command in needed if not command.startswith("gmail.settings.")}
    else:
        extra = found - needed
    if extra:
        yield f"It has commands that the {build.kind} build must not have: {_format_commands(extra)}."
    if missing := needed - found:
        yield f"It lacks commands that the {build.kind} build needs: {_format_commands(missing)}."


def _refusal_faults(build: Build, observed: Mapping[str, Any]) -> Iterator[str]:
    if _may_be_stock(build):
        return
    for command in _forbidden_commands(build.kind):
        reason = f'baked safety profile "{build.profile}"'
        yield from _refusal_fault(command, observed, reason, "the pinned profile")


def _refusal_fault(command: str, observed: Mapping[str, Any], reason: str, guard: str) -> Iterator[str]:
    """A typing error has the exit code of a refusal, so the message must name the command and the guard."""
    words = command.replace(".", " ")
    if (refusal := observed.get("refusals", {}).get(command)) is None:
        yield f"`{words}` was not tried."
    elif refusal["code"] == 0:
        yield f"It accepts `{words}`."
    elif refusal["code"] != USAGE or not all(x in refusal["stderr"] for x in (f'command "{words}"', reason)):
        result = f"exit {refusal['code']}, {_quote(refusal['stderr'])}"
        yield f"`{words}` failed, but not with the refusal of {guard}: {result}."


def _attempt(
    run: Run, commands: Mapping[str, Sequence[str]], flags: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """The exit code and the error of a dry run of each command."""

    def attempt(command: str) -> dict[str, Any]:
        outcome = run([*flags, *_DRY_RUN_FLAGS, *command.split("."), *commands[command]])
        return {"code": outcome.code, "stderr": error_message(outcome)[:300]}

    with ThreadPoolExecutor(max_workers=4) as pool:
        return dict(zip(commands, pool.map(attempt, commands), strict=True))


class _RunFailed(Exception):
    """The build timed out or exited with an error."""


def _parse_output(outcome: ProcessResult) -> Any:
    if outcome.timed_out:
        raise _RunFailed("it did not answer in time")
    if outcome.code != 0:
        raise _RunFailed(f"exit {outcome.code}, {_quote(error_message(outcome))}")
    return json.loads(outcome.stdout)


def _leaf_commands(node: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for child in node.get("subcommands") or ():
        name = prefix + child["name"]
        yield from _leaf_commands(child, f"{name}.") if child.get("subcommands") else (name,)


def _forbidden_commands(kind: BuildKind) -> list[str]:
    return [command for command in REFUSALS if command not in allowed_commands(kind)]


def _other_jobs(kind: LaneKind, commands: Collection[str]) -> list[str]:
    return [command for command in OTHER_JOBS if command in commands and command not in commands_of(kind)]


def _may_be_stock(build: Build) -> bool:
    return build.kind == "send" and build.profile == STOCK


def _not_reported(what: str, observed: Mapping[str, Any]) -> str:
    return f"It did not report its {what}: {observed.get('problem') or 'it was not asked'}."


def _quote(text: str) -> str:
    """Puts a build's output on one line, with control characters escaped."""
    return json.dumps(text[:200])


def _format_commands(commands: Iterable[str], limit: int = 8) -> str:
    # Forbidden commands come first, so that truncation does not hide them.
    names = sorted(commands, key=lambda command: (command not in REFUSALS, command))
    shown = ", ".join(_quote(name.replace(".", " ")) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"
