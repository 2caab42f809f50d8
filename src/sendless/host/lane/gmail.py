"""Gmail's read calls, in batches, with the read lane's own token. A successful answer is passed on unread."""

import json
import re
import threading
import time
from collections.abc import Sequence
from urllib.parse import urlencode

from sendless.host.common.lane_config import Credential, LaneConfig
from sendless.host.common.wire import Code, LaneError
from sendless.host.lane import failures
from sendless.host.lane.https import HttpsPool, Reply

_MAX_TOKEN_REPLY = 2**16
_BOUNDARY = re.compile(r'multipart/mixed;.*boundary="?([^";\s]+)')
# A part's own headers, a status line, that response's headers, and its body.
_PART = re.compile(
    rb"(?is).*?content-id: *<response-(\d+)>.*?\r\nHTTP/1\.1 (\d{3})[^\r]*((?:\r\n[^\r]+)*)\r\n\r\n"
)


class Gmail:
    def __init__(self, config: LaneConfig, credential: Credential, https: HttpsPool) -> None:
        self._config, self._credential, self._https = config, credential, https
        self._token_lock, self._token, self._expires = threading.Lock(), "", 0.0
        self.scopes: tuple[str, ...] | None = None  # as Google reported them with the access token

    def get(self, paths: Sequence[str], limit: int) -> list[bytes | LaneError]:
        """For each path under users/me/, its JSON or why there is none. `limit` is on all bytes together."""
        replies = self._batch(paths, token := self._access_token(), limit)
        if any(reply.status == 401 for reply in replies):
            replies = self._batch(paths, self._access_token(rejected=token), limit)
        return [reply.body if reply.status == 200 else self._error(reply) for reply in replies]

    def _batch(self, paths: Sequence[str], token: str, limit: int) -> list[Reply]:
        boundary = "part"  # which a path cannot imitate, since it has no line break
        parts = (
            f"--{boundary}\r\nContent-Type: application/http\r\nContent-ID: <{number}>\r\n\r\n"
            f"GET /gmail/v1/users/me/{path} HTTP/1.1\r\n\r\n\r\n"
            for number, path in enumerate(paths)
        )
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": f"multipart/mixed; boundary={boundary}",
        }
        body = "".join([*parts, f"--{boundary}--\r\n"]).encode()
        reply = self._https.post("gmail.googleapis.com", "/batch/gmail/v1", headers, body, limit)
        if reply.status != 200:
            # Only a part's own 404 may be taken to mean that a message is gone.
            return [reply._replace(status=502) if reply.status == 404 else reply] * len(paths)
        replies = _split_batch(reply)
        if replies.keys() != set(range(len(paths))):
            raise _malformed()
        return [replies[number] for number in range(len(paths))]

    def _access_token(self, rejected: str | None = None) -> str:
        if self._credential.refresh_token is None:
            raise failures.not_authorized(self._config)
        with self._token_lock:
            if self._token == rejected or self._expires < time.monotonic() + 60:
                self._refresh()
            return self._token

    def _refresh(self) -> None:
        form = urlencode({"grant_type": "refresh_token", **vars(self._credential)}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = self._https.post("oauth2.googleapis.com", "/token", headers, form, _MAX_TOKEN_REPLY)
        if reply.status != 200:
            raise failures.token_refused(_reason(reply), self._config) or _malformed()
        try:
            grant = json.loads(reply.body)
            self.scopes = tuple(sorted(grant["scope"].split()))
            self._token, self._expires = grant["access_token"], time.monotonic() + grant["expires_in"]
        except (LookupError, TypeError, ValueError):
            raise _malformed() from None

    def _error(self, reply: Reply) -> LaneError:
        error = failures.gmail_refused(reply.status, _reason(reply), self._config)
        if error.code is Code.RATE_LIMITED and (seconds := reply.headers.get("retry-after", "")).isdecimal():
            error.retry_after = int(seconds)
        return error


def _split_batch(reply: Reply) -> dict[int, Reply]:
    """By each part's number, since Google answers them in any order."""
    boundary, replies = _BOUNDARY.match(reply.headers.get("content-type", "")), {}
    for part in reply.body.split(f"--{boundary[1]}".encode())[1:-1] if boundary else ():
        if head := _PART.match(part):
            fields = (line.partition(":") for line in head[3].decode("latin-1").lower().splitlines())
            headers = {name: value.strip() for name, _, value in fields}
            replies[int(head[1])] = Reply(int(head[2]), headers, part[head.end() :].strip() or b"{}")
    return replies


def _reason(reply: Reply) -> str:
    """Google's word for an error. The token endpoint and the API put it in different places."""
    try:
        error = json.loads(reply.body)["error"]
        return str(error if isinstance(error, str) else error["errors"][0]["reason"])
    except (LookupError, TypeError, ValueError):
        return ""


def _malformed() -> LaneError:
    return LaneError(Code.FAILED, "Google gave an answer that the lane does not understand.")
