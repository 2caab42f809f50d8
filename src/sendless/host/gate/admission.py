"""The check before every call to a lane.

The rules say whether an agent may ask for something. Admission says whether the lane, in the state that it
reports, may do it now, and whether it has been done already.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from sendless.host.common.lane_config import LaneConfig
from sendless.host.common.operations import OPERATIONS, STOCK, gog_flags, scope_problem
from sendless.host.common.probe import parse_release
from sendless.host.common.wire import Identity

# gog's own sanitizing misses too much, and would alter the bytes that the gate digests.
_CONTENT_SWITCHES = {"--wrap-untrusted", "--sanitize-content"}
_OUTPUT_SWITCHES = {"--json", "--no-input"}


class Verdict(StrEnum):
    READY = "ready"  # make the call
    HOLD = "hold"  # not now; it may pass later without any change to the request
    BLOCKED = "blocked"  # the request has to change, or an operator has to repair the host
    CACHED = "cached"  # already done: answer with the stored receipt


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    cause: str  # one stable word, for the log
    reason: str  # a sentence that holds no mail text


@dataclass(frozen=True)
class EarlierAttempt:
    """What the ledger holds under the request's key."""

    digest: str
    state: Literal["done", "unsettled", "failed"]  # "failed" only if it certainly changed nothing


@dataclass(frozen=True)
class Write:
    """What the gate knows about a change that it is about to make."""

    digest: str  # of the payload
    earlier: EarlierAttempt | None = None
    reviewed: str | None = None  # for an update: the digest on this agent's last receipt for the draft
    current: str | None = None  # for an update: the digest of the draft as Gmail has it now
    changes: Literal["off", "propose", "apply"] = "off"  # the site's setting for organizing


def admit(
    operation: str, expected: LaneConfig, found: Identity | None, write: Write | None = None
) -> Decision:
    """`found` is the identity that the lane reported, or None if it did not answer. Reads have no `write`."""
    problems = _problems(operation, expected, found, write)
    return next(problems, Decision(Verdict.READY, "ready", "Everything is as expected."))


def _problems(
    operation: str, expected: LaneConfig, found: Identity | None, write: Write | None
) -> Iterator[Decision]:
    if operation not in OPERATIONS or expected.kind not in OPERATIONS[operation].lanes:
        yield _blocked("operation", f"The {expected.kind} lane has no such operation.")
        return
    if expected.kind == "send":
        yield _blocked("operation", "No gate may call the send lane.")
    # Checked first, so that a repeat is answered even while the lane is down.
    if write and write.earlier:
        yield from _check_repeat(write.digest, write.earlier)
    if found is None:
        yield _hold("lane", f"The {expected.kind} lane or its gog is not available. Try again shortly.")
        return
    for cause, problem in _mismatches(expected, found):
        yield _blocked(cause, f"{problem} Ask an operator to run `sendless verify`.")
    yield from _check_authorization(expected, found)
    if OPERATIONS[operation].writes:
        yield from _check_write(operation, expected, write)


def _check_repeat(digest: str, earlier: EarlierAttempt) -> Iterator[Decision]:
    if earlier.digest != digest:
        yield _blocked(
            "key", "This key was already used for something else. Use a new key for a new request."
        )
    elif earlier.state == "done":
        yield Decision(Verdict.CACHED, "replay", "This was already done.")
    elif earlier.state != "failed":
        yield _hold("unsettled", "An earlier attempt with this key may have reached Gmail, and is held.")


def _mismatches(expected: LaneConfig, found: Identity) -> Iterator[tuple[str, str]]:
    if found.gog_profile == STOCK:
        yield "profile", "The lane runs a stock gog, which can send whatever switches it is given."
    comparisons = (
        ("lane", "mailbox or kind", (found.mailbox, found.kind), (expected.mailbox, expected.kind)),
        ("user", "Unix user", found.user, expected.user),
        ("home", "GOG_HOME", found.home, expected.home),
        ("profile", "gog profile", found.gog_profile, expected.gog.profile),
        (
            "version",
            "gog version",
            parse_release(found.gog_version) or "none",
            parse_release(expected.gog.version),
        ),
        ("digest", "gog digest", found.gog_sha256, expected.gog.sha256),
        ("account", "account", found.account.lower(), expected.account.lower()),
        ("client", "OAuth client", found.client, expected.client),
    )
    for cause, noun, actual, wanted in comparisons:
        if actual != wanted:
            yield cause, f"The lane's {noun} is not the one in the site."

    difference = set(found.flags) ^ set(gog_flags(expected.kind))
    if difference & _CONTENT_SWITCHES:
        yield "content", "The lane lets gog alter mail before the gate has seen it."
    if difference & _OUTPUT_SWITCHES:
        yield "output", "The lane does not run gog with --json and --no-input."
    if difference:
        yield "switches", "The lane does not run gog with exactly its own guards."


def _check_authorization(expected: LaneConfig, found: Identity) -> Iterator[Decision]:
    authorize = f"Ask an operator to run `sendless authorize {expected.mailbox} {expected.kind}`."
    if not found.authorized:
        yield _hold("waiting", f"The {expected.kind} lane is waiting for authorization. {authorize}")
    # Google reports the scopes only during a call, so they are unknown before a lane's first call.
    elif found.scopes is not None and (problem := scope_problem(expected.kind, found.scopes)):
        yield _blocked("scope", f"{problem} {authorize}")


def _check_write(operation: str, expected: LaneConfig, write: Write | None) -> Iterator[Decision]:
    if write is None or not write.digest:
        yield _blocked("unrecorded", "A change needs a payload digest for the ledger.")
    elif expected.kind == "organize" and write.changes != "apply":
        yield _blocked("changes", "The site does not let this agent change the mailbox.")
    elif operation == "update_draft":
        if write.reviewed is None:
            yield _blocked("review", "An agent may change only drafts that it made.")
        elif write.current is None:
            yield _hold("review", "The draft could not be compared with its receipt. Try again shortly.")
        elif write.current != write.reviewed:
            yield _blocked("review", "Someone has edited this draft since its receipt. Make a new draft.")


def _blocked(cause: str, reason: str) -> Decision:
    return Decision(Verdict.BLOCKED, cause, reason)


def _hold(cause: str, reason: str) -> Decision:
    return Decision(Verdict.HOLD, cause, reason)
