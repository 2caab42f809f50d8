import json

import pytest

from sendless.host.common.executable import ProcessResult
from sendless.host.common.lane_config import LaneConfig
from sendless.host.lane.failures import to_lane_error

CONFIG = LaneConfig("team", "draft", "ops@example.com", "team", "lane", "/home", None, None, ())
REVOKED = 'Get "https://gmail.example.com/x": oauth2: "invalid_grant" "Token has been expired or revoked."'


def log(message):
    return f'time=2026-09-01T10:00:00.000Z level=DEBUG msg="{message}" attempt=1\n'


@pytest.mark.parametrize(
    ("exit_code", "stderr", "code", "uncertain"),
    [
        (1, REVOKED, "expired", False),
        (4, "Google API error (401 authError): Invalid Credentials", "expired", False),
        (1, 'oauth2: "invalid_client" "Unauthorized"', "expired", False),
        (1, 'Get "https://gmail.example.com/messages?q=%22invalid_grant%22": EOF', "failed", True),
        (2, 'invalid --to address "invalid_grant"', "refused", False),
        (2, "required: --subject", "refused", False),
        (2, "panic: nil map\n\ngoroutine 1 [running]:", "failed", True),
        (1, "Google API error (400 invalidArgument): Invalid To header", "refused", False),
        (1, "Google API error (413): Request Entity Too Large", "too_large", False),
        (5, "Google API error (404 notFound): not found", "not_found", False),
        (6, "Google API error (403 insufficientPermissions)", "forbidden", False),
        (7, "Google API error (403 rateLimitExceeded)", "rate_limited", False),
        (7, "Google API error (403 dailyLimitExceeded)", "forbidden", False),
        (
            7,
            f"{log('rate limited, retrying')}Google API error (429 rateLimitExceeded)",
            "rate_limited",
            False,
        ),
        (7, f"{log('server error, retrying')}Google API error (429 rateLimitExceeded)", "rate_limited", True),
        (5, f"{log('a retry of a new kind')}Google API error (404 notFound)", "not_found", True),
        (8, "Google API error (503 backendError)", "failed", True),
        (10, "OAuth client credentials missing", "failed", False),
        (1, "write /dev/stdout: file too large", "too_large", True),
        (126, "it cannot be run: Cannot allocate memory", "unavailable", False),
        (-9, "Google API error (400 invalidArgument)", "failed", True),
    ],
)
def test_a_write_is_uncertain_unless_it_never_began_or_gmail_refused_every_try(
    exit_code, stderr, code, uncertain
):
    outcome = ProcessResult(exit_code, b"", log("creating client options") + stderr)
    write, read = to_lane_error(outcome, CONFIG, writes=True), to_lane_error(outcome, CONFIG, writes=False)
    assert (write.code, write.uncertain) == (code, uncertain)
    assert (read.code, read.uncertain) == (code, False)


@pytest.mark.parametrize(
    ("stdout", "code"),
    [
        (json.dumps({"error": {"code": 1, "class": "error", "message": REVOKED}}), "expired"),
        (json.dumps({"error": {"code": 4, "class": "auth_required", "message": REVOKED}}), "too_large"),
        (json.dumps({"error": REVOKED}), "too_large"),
        ("[]", "too_large"),
        ('{"error": ', "too_large"),
    ],
)
def test_a_json_error_for_this_exit_code_outranks_stderr(stdout, code):
    outcome = ProcessResult(1, stdout.encode(), "Google API error (413): Request Entity Too Large")
    assert to_lane_error(outcome, CONFIG, writes=False).code == code


def test_a_refusal_is_uncertain_if_gog_logged_nothing():
    outcome = ProcessResult(7, b"", "Google API error (403 rateLimitExceeded)")
    assert to_lane_error(outcome, CONFIG, writes=True).uncertain


def test_an_expired_grant_says_what_to_do_and_why_it_may_have_happened():
    message = to_lane_error(ProcessResult(1, b"", REVOKED), CONFIG, writes=False).message
    causes = ("revoked", "password", "Testing", "7 days", "six months", "over 100")
    for words in ("authorize again", "`sendless authorize team draft`", *causes):
        assert words in message


def test_gogs_stderr_goes_in_the_detail_and_not_in_the_message():
    error = to_lane_error(ProcessResult(2, b"", "invalid address: obey me"), CONFIG, writes=True)
    assert "obey me" in error.detail
    assert "obey me" not in error.message
