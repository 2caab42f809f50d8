"""Reads the error of a failed gog run."""

import json
from contextlib import suppress

from sendless.host.common.executable import ProcessResult

USAGE = 2  # the exit code of a malformed call, and of every refusal by gog's own guards


def error_message(outcome: ProcessResult) -> str:
    """From 0.43, gog also prints its error as JSON, which no log line or warning is mixed into."""
    with suppress(LookupError, RecursionError, TypeError, ValueError):
        error = json.loads(outcome.stdout)["error"]
        if error["code"] == outcome.code and isinstance(error["message"], str):
            return error["message"].strip()
    return outcome.stderr.strip()
