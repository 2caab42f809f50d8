"""Calls to Google, with gog's token cache, retries and exit codes."""

import json
import os
import ssl
import sys
import time
from datetime import UTC, datetime
from functools import cache
from http.client import HTTPException, HTTPMessage, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from sendless.lab.gog.program.common import (
    ERROR,
    NO_CLIENT,
    NO_TOKEN,
    USAGE,
    Args,
    Failure,
    Json,
    credentials_path,
    read_file,
)
from sendless.lab.gog.program.keyring import Keyring

_GMAIL = "gmail.googleapis.com"
_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_EXIT_CODES = {401: 4, 403: 6, 404: 5, 429: 7}
_QUOTA_REASONS = ("rateLimitExceeded", "userRateLimitExceeded", "quotaExceeded", "dailyLimitExceeded")


class Gmail:
    def __init__(self, args: Args) -> None:
        self._args, self._keyring = args, Keyring(args)
        self._debug("creating client options with custom scopes")
        self._name = f"token:{args.client}:{args.account}"
        if access_token := args.flag_or_env("access-token"):
            self._token: Json = {"access_token": access_token, "expires": float("inf")}
            return
        self._client = load_client(args, args.client)
        self._token = self._keyring.get(self._name)
        if not self._token:
            raise Failure(NO_TOKEN, f"No auth for gmail {args.account}.")

    def get(self, *path: str, **query: object) -> Json:
        return self.request("GET", path, None, query)

    def request(
        self, method: str, path: tuple[str, ...], body: Json | None, query: Json | None = None
    ) -> Json:
        """Retries every method, as gog does, so a write can happen twice. From 0.50, no new mail is."""
        url = "/gmail/v1/users/me/" + "/".join(quote(segment, safe="") for segment in path)
        if method != "GET" and self._args.enabled("readonly"):
            raise Failure(USAGE, f"request blocked by --readonly: {method} {url}")
        url += "?" + urlencode({name: value for name, value in (query or {}).items() if value}, doseq=True)
        data = None if body is None else json.dumps(body).encode()
        makes_mail = method == "POST" and path in (("drafts",), ("drafts", "send"), ("messages", "send"))
        retried = makes_mail and self._args.build.since(0, 50)
        throttled, refreshed = 0, "refresh_token" not in self._token
        while True:
            headers = {"Authorization": f"Bearer {self._access_token()}", "Content-Type": "application/json"}
            status, response_headers, reply = _https(method, _GMAIL, url, data, headers)
            if status < 400:
                return dict(_omit_empty(reply))
            reason = reply["error"]["errors"][0]["reason"]
            if status == 429 and throttled < 3:
                self._debug("rate limited, retrying")
                time.sleep(int(response_headers.get("Retry-After", 2**throttled)))
                throttled += 1
            elif status >= 500 and not retried:
                self._debug("server error, retrying")
                time.sleep(1)
                retried = True
            elif reason == "insufficientPermissions" and not refreshed:
                self._debug("insufficient scopes response, refreshing auth token and retrying")
                self._token["expires"], refreshed = 0, True
            else:
                code = (
                    8 if status >= 500 else 7 if reason in _QUOTA_REASONS else _EXIT_CODES.get(status, ERROR)
                )
                raise Failure(code, f"Google API error ({status} {reason}): {reply['error']['message']}")

    def _debug(self, text: str) -> None:
        if self._args.enabled("verbose"):
            _log(f'time={datetime.now(UTC).isoformat()} level=DEBUG msg="{text}"')

    def _access_token(self) -> str:
        if self._token.get("expires", 0) < time.time() + 10:
            try:
                reply = exchange(self._client, self._token["refresh_token"])
            except Failure as failure:
                if "invalid_grant" in str(failure) and self._args.build.since(0, 42):
                    failure.code = NO_TOKEN
                raise
            self._token |= {
                "access_token": reply["access_token"],
                "expires": time.time() + reply["expires_in"],
                "scopes": sorted({*self._token.get("scopes", ()), *reply["scope"].split()}),
            }
            self._keyring.set(self._name, self._token)
        return str(self._token["access_token"])


def load_client(args: Args, name: str) -> Json:
    if not os.path.exists(path := credentials_path(args, name)):
        text = f"OAuth client credentials missing (OAuth client ID JSON), expected at {path}"
        raise Failure(NO_CLIENT, text)
    return {**json.loads(read_file(path)), "client_secret": Keyring(args).get(f"client/{name}/client-secret")}


def exchange(client: Json, refresh_token: str) -> Json:
    form = urlencode({**client, "grant_type": "refresh_token", "refresh_token": refresh_token}).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    status, _, reply = _https("POST", "oauth2.googleapis.com", "/token", form, headers)
    if status == 200:
        return reply
    if isinstance(reply["error"], str):
        raise Failure(ERROR, f'oauth2: "{reply["error"]}" "{reply["error_description"]}"')
    raise Failure(ERROR, f"oauth2: cannot fetch token: {status}")


def _log(line: str) -> None:
    print(line, file=sys.stderr)


def _https(
    method: str, host: str, url: str, body: bytes | None, headers: dict[str, str]
) -> tuple[int, HTTPMessage, Json]:
    context = f'{method.title()} "https://{host}{url}": round trip'
    reused = False
    try:
        connection = _connection(host)
        reused = connection.sock is not None
        connection.request(method, url, body, headers)
        response = connection.getresponse()
        return response.status, response.headers, json.loads(response.read() or b"{}")
    except TimeoutError:
        raise Failure(8, f"{context}: net/http: timeout awaiting response headers") from None
    except (ConnectionResetError, ssl.SSLEOFError, HTTPException):
        if reused and method == "GET":  # Go retries a GET when a reused connection is closed
            connection.close()
            return _https(method, host, url, body, headers)
        raise Failure(ERROR, f"{context}: EOF") from None
    except ssl.SSLCertVerificationError:
        raise Failure(ERROR, f"{context}: x509: certificate signed by unknown authority") from None
    except OSError as error:
        raise Failure(ERROR, f"{context}: dial tcp: {error}") from None


@cache
def _connection(host: str) -> HTTPSConnection:
    if proxy := os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy"):
        connection = HTTPSConnection(urlsplit(proxy).netloc, timeout=30, context=_tls_context())
        connection.set_tunnel(host, 443)
        return connection
    # A test that forgot its proxy must not reach the real Google.
    if host.encode() not in read_file("/etc/hosts").split():
        raise OSError(f"lookup {host}: no such host (the stand-in reads only the hosts file)")
    return HTTPSConnection(host, timeout=30, context=_tls_context())


@cache
def _tls_context() -> ssl.SSLContext:
    bundle = os.environ.get("SSL_CERT_FILE") or (_CA_BUNDLE if os.path.exists(_CA_BUNDLE) else None)
    return ssl.create_default_context(cafile=bundle, capath=os.path.dirname(_CA_BUNDLE))


def _omit_empty(value: Any) -> Any:
    """Go's client leaves out whatever is false, zero or empty."""
    if isinstance(value, dict):
        return {key: _omit_empty(item) for key, item in value.items() if item or item == {}}
    return [_omit_empty(item) for item in value] if isinstance(value, list) else value
