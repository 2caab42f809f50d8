"""Maps a failed gog run to the error that the caller gets."""

from signal import SIGXFSZ

from sendless.host.common.executable import CANNOT_RUN, ProcessResult
from sendless.host.common.lane_config import LaneConfig
from sendless.host.common.wire import Code, LaneError

_USAGE, _NO_TOKEN, _NO_CLIENT = 2, 4, 10

_BY_EXIT_CODE = {
    _USAGE: (Code.REFUSED, "gog refused the request as it was put."),
    5: (Code.NOT_FOUND, "Gmail has no such message, thread, draft or attachment."),
    6: (
        Code.FORBIDDEN,
        "Google does not allow this call. The token may lack a scope, or the Gmail API may be off for "
        "the OAuth client's project.",
    ),
    7: (Code.RATE_LIMITED, "Gmail is limiting the rate of calls. Try again in a minute."),
    8: (Code.FAILED, "Gmail failed, or did not answer in time."),
    CANNOT_RUN: (Code.UNAVAILABLE, "The lane could not start gog."),
}


def to_lane_error(outcome: ProcessResult, config: LaneConfig, *, writes: bool) -> LaneError:
    # The Go runtime also exits with 2, when the program crashes.
    crashed = outcome.code == _USAGE and "\ngoroutine " in outcome.stderr
    # gog retries a write after some Gmail errors, so the first try may have succeeded whatever the last says.
    not_started = outcome.code in (_USAGE, _NO_CLIENT, CANNOT_RUN) and not crashed
    code, message = (Code.FAILED, "gog crashed.") if crashed else _cause(outcome, config)
    detail = outcome.stderr.strip()[-500:]
    return LaneError(code, message, uncertain=writes and not not_started, detail=detail)


def not_authorized(config: LaneConfig) -> LaneError:
    return LaneError(
        Code.WAITING,
        f"The {config.kind} lane of {config.mailbox} is waiting for authorization. "
        f"An operator must run {_auth_hint(config)}.",
    )


def _cause(outcome: ProcessResult, config: LaneConfig) -> tuple[Code, str]:
    # An error can quote the request URL, and so the caller's query. Quotes and colons are escaped in a URL,
    # so a query cannot imitate these patterns.
    text = outcome.stderr
    if outcome.timed_out:
        return Code.DEADLINE, "Gmail did not answer in time."
    if outcome.code == -SIGXFSZ or ": file too large" in text:
        return Code.TOO_LARGE, "Gmail's answer is too large."
    if outcome.code != _USAGE and ('"invalid_client"' in text or '"unauthorized_client"' in text):
        return Code.EXPIRED, (
            f"Google no longer accepts the OAuth client of {config.mailbox}. An operator must store a "
            "working client secret, and authorize again if the client id has changed."
        )
    if outcome.code == _NO_TOKEN or (outcome.code != _USAGE and '"invalid_grant"' in text):
        return Code.EXPIRED, (
            f"Google no longer accepts this token. An operator must authorize again: {_auth_hint(config)}. "
            "A likely cause is that the OAuth app is in Testing, where a grant expires after 7 days."
        )
    if outcome.code == 1 and "Google API error (400" in text:
        return Code.REFUSED, "Gmail rejected the request as invalid."
    return _BY_EXIT_CODE.get(outcome.code, (Code.FAILED, "gog failed, or lost its connection to Google."))


def _auth_hint(config: LaneConfig) -> str:
    return f"`sendless authorize {config.mailbox} {config.kind}`"
