"""Maps a refusal by Google, or a failed gog run, to the error that the caller gets."""

import re
from signal import SIGXFSZ

from sendless.host.common.executable import CANNOT_RUN, ProcessResult
from sendless.host.common.gog_errors import USAGE, error_message
from sendless.host.common.lane_config import LaneConfig
from sendless.host.common.operations import WHY_TOKENS_END
from sendless.host.common.wire import Code, LaneError

_NO_TOKEN, _NO_CLIENT = 4, 10
_STATUS_BY_EXIT_CODE = {_NO_TOKEN: 401, 5: 404, 6: 403, 7: 429, 8: 500}
_RATE_REASONS = ("rateLimitExceeded", "userRateLimitExceeded", "quotaExceeded")

# An error can quote the request URL, and so the caller's query. Quotes and spaces are escaped in a URL, so a
# query cannot imitate these patterns.
_API_ERROR = re.compile(r"Google API error \((\d{3}) ?(\w*)")
_TOKEN_ERROR = re.compile(r'oauth2: "(\w+)"')
# With --verbose, gog logs each retry. Only these two follow an answer that says that nothing was done.
_DEBUG_MESSAGE = re.compile(r'^time=\S+ level=DEBUG msg="([^"]*)', re.MULTILINE)
_SAFE_RETRIES = ("rate limited, retrying", "insufficient scopes response, refreshing auth token and retrying")


def may_have_replayed(stderr: str) -> bool:
    """Whether gog may have repeated a write that had reached Gmail. With no log to go by, it may have."""
    logged = _DEBUG_MESSAGE.findall(stderr)
    return not logged or any("retry" in message and message not in _SAFE_RETRIES for message in logged)


def to_lane_error(outcome: ProcessResult, config: LaneConfig, *, writes: bool) -> LaneError:
    # The Go runtime also exits with 2, when the program crashes.
    crashed = outcome.code == USAGE and "\ngoroutine " in outcome.stderr
    not_started = outcome.code in (USAGE, _NO_CLIENT, CANNOT_RUN) and not crashed
    refusal = _refusal_by_google(outcome, config)
    error = refusal or (LaneError(Code.FAILED, "gog crashed.") if crashed else _own_failure(outcome))
    refused = refusal and refusal.code is not Code.FAILED and not may_have_replayed(outcome.stderr)
    error.uncertain, error.detail = writes and not (not_started or refused), outcome.stderr.strip()[-500:]
    return error


def gmail_refused(status: int, reason: str, config: LaneConfig) -> LaneError:
    if reason == "dailyLimitExceeded":
        return LaneError(
            Code.FORBIDDEN,
            "The OAuth client's Cloud project has used its Gmail quota for the day, so retrying will not "
            "help until midnight, Pacific Time. An operator can look at its quotas in Google's console.",
        )
    if reason == "domainPolicy":
        return LaneError(
            Code.FORBIDDEN,
            f"The Workspace of {config.account} does not let apps use Gmail. Its administrator must allow "
            "this OAuth client under API controls. Retrying will not help.",
        )
    if status == 429 or reason in _RATE_REASONS:
        return LaneError(Code.RATE_LIMITED, "Gmail is limiting the rate of calls for the moment.")
    if status == 401:
        return _token_expired(config)
    if status == 403:
        return LaneError(
            Code.FORBIDDEN,
            "Google does not allow this call. The token may lack a scope, or the Gmail API may be off for "
            "the OAuth client's project.",
        )
    known = {
        400: (Code.REFUSED, "Gmail rejected the request as invalid."),
        404: (Code.NOT_FOUND, "Gmail has no such message, thread, draft or attachment."),
        413: (Code.TOO_LARGE, "Gmail rejected the request as too large."),
    }
    return LaneError(*known.get(status, (Code.FAILED, "Gmail failed, or did not answer in time.")))


def token_refused(reason: str, config: LaneConfig) -> LaneError | None:
    """`reason` is the token endpoint's error."""
    if reason == "invalid_grant":
        return _token_expired(config)
    if reason in ("invalid_client", "unauthorized_client"):
        return LaneError(
            Code.EXPIRED,
            f"Google no longer accepts the OAuth client of {config.mailbox}. An operator must store a "
            "working client secret, and authorize again if the client id has changed.",
        )
    if reason == "deleted_client":
        return LaneError(
            Code.EXPIRED,
            f"The OAuth client of {config.mailbox} has been deleted. An operator must restore it in Google's "
            f"console, or store a new one with `sendless client put` and run {_auth_hint(config)}.",
        )
    if reason == "admin_policy_enforced":
        return LaneError(
            Code.FORBIDDEN,
            f"The Workspace of {config.account} blocks this app or its scopes. Its administrator must trust "
            "the OAuth client's id. Authorizing again will not help until then.",
        )
    return None


def not_authorized(config: LaneConfig) -> LaneError:
    return LaneError(
        Code.WAITING,
        f"The {config.kind} lane of {config.mailbox} is waiting for authorization. "
        f"An operator must run {_auth_hint(config)}.",
    )


def timed_out() -> LaneError:
    return LaneError(Code.DEADLINE, "Gmail did not answer in time.")


def too_large() -> LaneError:
    return LaneError(Code.TOO_LARGE, "Gmail's answer is too large.")


def _refusal_by_google(outcome: ProcessResult, config: LaneConfig) -> LaneError | None:
    if outcome.code != 1 and outcome.code not in _STATUS_BY_EXIT_CODE:
        return None
    message = error_message(outcome)
    if (found := _TOKEN_ERROR.search(message)) and (error := token_refused(found[1], config)):
        return error
    if found := _API_ERROR.search(message):
        return gmail_refused(int(found[1]), found[2], config)
    return gmail_refused(_STATUS_BY_EXIT_CODE[outcome.code], "", config) if outcome.code != 1 else None


def _own_failure(outcome: ProcessResult) -> LaneError:
    if outcome.timed_out:
        return timed_out()
    if outcome.code == -SIGXFSZ or ": file too large" in outcome.stderr:
        return too_large()
    if outcome.code == USAGE:
        return LaneError(Code.REFUSED, "gog refused the request as it was put.")
    if outcome.code == CANNOT_RUN:
        return LaneError(Code.UNAVAILABLE, "The lane could not start gog.")
    return LaneError(Code.FAILED, "gog failed, or lost its connection to Google.")


def _token_expired(config: LaneConfig) -> LaneError:
    return LaneError(
        Code.EXPIRED,
        f"Google no longer accepts this token. An operator must authorize again: {_auth_hint(config)}. "
        f"{WHY_TOKENS_END}",
    )


def _auth_hint(config: LaneConfig) -> str:
    return f"`sendless authorize {config.mailbox} {config.kind}`"
