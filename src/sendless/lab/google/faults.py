"""The faults that a test can inject into the stand-in's responses."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from sendless.lab.google.wire import Request, Response, api_error, invalid, oauth_error, too_large

_INTERNAL = api_error(500, "backendError", "Internal error encountered.")
# Each is given in place of carrying out the request, except "500_after".
ERRORS = {
    "500_before": _INTERNAL,
    "500_after": _INTERNAL,
    "400": invalid("Invalid To header"),
    "403": api_error(403, "rateLimitExceeded", "User-rate limit exceeded."),
    "413": too_large(),
    "429": api_error(429, "rateLimitExceeded", "Too many concurrent requests for user."),
    "dailyLimitExceeded": api_error(403, "dailyLimitExceeded", "Daily Limit Exceeded"),
    "domainPolicy": api_error(403, "domainPolicy", "The domain administrators have disabled Gmail apps."),
    # These two are for the token endpoint.
    "deleted_client": oauth_error("deleted_client", "The OAuth client was deleted.", 401),
    "admin_policy_enforced": oauth_error("admin_policy_enforced", "Access is restricted by your admin."),
}
# "vanish" deletes the message that a request names, just before the request is carried out.
KINDS = (*ERRORS, "cut_before", "cut_after", "hang", "hang_after", "slow", "late", "vanish")


@dataclass
class Fault:
    method: str
    path: str
    kind: str
    times: int
    seconds: float | None


def take(faults: Iterable[Fault], request: Request, *, late: bool) -> Fault | None:
    for fault in faults:
        matches = fnmatchcase(request.method, fault.method) and fnmatchcase(request.path, fault.path)
        if matches and fault.times and (fault.kind == "late") == late:
            fault.times -= 1
            return fault
    return None


def error_response(kind: str, seconds: float | None) -> Response:
    headers = {"Retry-After": str(int(seconds))} if kind == "429" and seconds is not None else {}
    return replace(ERRORS[kind].response, headers=headers)
