"""Google's OAuth 2.0 server, for installed and web clients."""

import hashlib
import hmac
import json
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from werkzeug.datastructures import Authorization

from sendless.lab.google.wire import encode, oauth_error
from sendless.lab.web import Json

ACCESS_LIFETIME = 3599
CODE_LIFETIME = 600
TESTING_LIFETIME = 7 * 86400

EMAIL = "https://www.googleapis.com/auth/userinfo.email"
PROFILE = "https://www.googleapis.com/auth/userinfo.profile"
_IDENTITY_SCOPES = {"openid", EMAIL, PROFILE}
_SCOPE_ALIASES = {"email": EMAIL, "profile": PROFILE}


@dataclass
class Client:
    id: str
    kind: str
    project: str
    testing: bool
    redirect_uris: list[str]
    secrets: set[str] = field(default_factory=set)

    def new_secret(self) -> Json:
        """The JSON that Google's console downloads."""
        secret = f"GOCSPX-{secrets.token_hex(14)}"
        self.secrets.add(secret)
        return {
            self.kind: {
                "client_id": self.id,
                "project_id": self.project,
                "auth_uri": "https://accounts.google.com/o/oauth2/auth",
                "token_uri": "https://oauth2.googleapis.com/token",
                "auth_provider_x509_cert_url": "https://www.googleapis.com/oauth2/v1/certs",
                "client_secret": secret,
                "redirect_uris": self.redirect_uris,
            }
        }

    def accepts_redirect(self, redirect_uri: str) -> bool:
        if self.kind == "web":
            return redirect_uri in self.redirect_uris
        url = urlsplit(redirect_uri)
        return url.scheme == "http" and url.hostname in ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Token:
    client: Client
    account: str
    scopes: frozenset[str]
    expires: float | None = None

    @property
    def grant(self) -> tuple[str, str]:
        """A grant belongs to a user and a project, whichever of the project's clients requested it."""
        return self.client.project, self.account

    @property
    def subject(self) -> str:
        return "1" + str(int.from_bytes(hashlib.sha256(self.account.encode()).digest()))[:20]


@dataclass(frozen=True)
class AuthorizationCode:
    token: Token
    params: dict[str, str]
    offline: bool


def _expand_scopes(scopes: Iterable[str]) -> frozenset[str]:
    full = {_SCOPE_ALIASES.get(scope, scope) for scope in scopes}
    return frozenset(full | {"openid"} if EMAIL in full else full)


def _encode_unpadded(data: bytes) -> str:
    return encode(data).rstrip("=")


class OAuth:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.clients: dict[str, Client] = {}
        self._codes: dict[str, AuthorizationCode] = {}
        self._refresh: dict[str, Token] = {}
        self._access: dict[str, Token] = {}

    def add_client(self, kind: str, project: str, testing: bool, redirect_uris: Iterable[str]) -> Json:
        client_id = f"{secrets.randbelow(10**12):012}-{secrets.token_hex(16)}.apps.googleusercontent.com"
        uris = list(redirect_uris) if kind == "web" else ["http://localhost"]
        self.clients[client_id] = Client(client_id, kind, project, testing, uris)
        return self.clients[client_id].new_secret()

    def issue(self, client: Client, account: str, scopes: Iterable[str]) -> str:
        granted = _expand_scopes(scopes)
        expiring = client.testing and not granted <= _IDENTITY_SCOPES
        value = f"1//0{secrets.token_hex(40)}"
        expires = self._clock() + TESTING_LIFETIME if expiring else None
        self._refresh[value] = Token(client, account, granted, expires)
        return value

    def refresh_token(self, value: str) -> Token | None:
        return self._unexpired(self._refresh.get(value))

    def access_token(self, value: str) -> Token | None:
        return self._unexpired(self._access.get(value))

    def consent(self, params: Json, account: str, granted: Iterable[str] | None, deny: bool) -> str:
        """The redirect URL after the user answers the consent screen. `granted` overrides the scopes."""
        client = self.clients.get(params.get("client_id", ""))
        if not client:
            raise oauth_error("invalid_client", "The OAuth client was not found.", 401)
        if not client.accepts_redirect(params.get("redirect_uri", "")):
            raise oauth_error("redirect_uri_mismatch", "The redirect URI is not registered for this client.")
        if params.get("response_type") != "code" or not params.get("scope"):
            raise oauth_error("invalid_request", "Required parameter is missing: response_type or scope")
        result = {"state": params["state"]} if "state" in params else {}
        if deny:
            result["error"] = "access_denied"
        else:
            scopes = _expand_scopes(params["scope"].split() if granted is None else granted)
            earlier = [token for token in self._refresh.values() if token.grant == (client.project, account)]
            if params.get("include_granted_scopes") == "true":
                scopes = scopes.union(*(token.scopes for token in earlier))
            # A web client gets a refresh token only after a prompt: the first time, or with prompt=consent.
            first_time = all(token.client != client for token in earlier)
            prompted = first_time or "consent" in params.get("prompt", "")
            offline = client.kind == "installed" or (params.get("access_type") == "offline" and prompted)
            result |= {"code": f"4/0{secrets.token_hex(30)}", "scope": " ".join(sorted(scopes))}
            token = Token(client, account, scopes, self._clock() + CODE_LIFETIME)
            self._codes[result["code"]] = AuthorizationCode(token, params, offline)
        url = urlsplit(params["redirect_uri"])
        query = urlencode([*parse_qsl(url.query), *result.items()])
        return url._replace(path=url.path or "/", query=query).geturl()

    def exchange(self, form: Json, authorization: str) -> Json:
        client = self._authenticate(form, authorization)
        match form.get("grant_type"):
            case "refresh_token":
                token = self.refresh_token(form.get("refresh_token", ""))
                if not token:
                    raise oauth_error("invalid_grant", "Token has been expired or revoked.")
                if token.client != client:
                    raise oauth_error("unauthorized_client", "Unauthorized", 401)
                return self._token_response(token)
            case "authorization_code":
                code = self._redeem(client, form)
                if not code.offline:
                    return self._token_response(replace(code.token, expires=None))
                value = self.issue(client, code.token.account, code.token.scopes)
                return self._token_response(self._refresh[value]) | {"refresh_token": value}
        raise oauth_error("unsupported_grant_type", "Invalid grant_type")

    def revoke(self, value: str) -> None:
        revoked = self.refresh_token(value) or self.access_token(value)
        if not revoked:
            raise oauth_error("invalid_token", "Token expired or revoked")
        self._refresh = {key: token for key, token in self._refresh.items() if token.grant != revoked.grant}
        self._access = {key: token for key, token in self._access.items() if token.grant != revoked.grant}

    def tokeninfo(self, value: str) -> Json:
        token = self.access_token(value)
        if not token or token.expires is None:
            raise oauth_error("invalid_token", "Invalid Value")
        info = {
            "azp": token.client.id,
            "aud": token.client.id,
            "scope": " ".join(sorted(token.scopes)),
            "exp": str(int(token.expires)),
            "expires_in": str(int(token.expires - self._clock())),
            "access_type": "offline",
        }
        if EMAIL in token.scopes:
            info |= {"sub": token.subject, "email": token.account, "email_verified": "true"}
        return info

    def _unexpired(self, token: Token | None) -> Token | None:
        return token if token and (token.expires is None or token.expires > self._clock()) else None

    def _authenticate(self, form: Json, authorization: str) -> Client:
        client_id, secret = form.get("client_id", ""), form.get("client_secret", "")
        if (basic := Authorization.from_header(authorization)) and basic.type == "basic":
            client_id, secret = unquote(basic.username or ""), unquote(basic.password or "")
        if client_id not in self.clients:
            raise oauth_error("invalid_client", "The OAuth client was not found.", 401)
        if not secret:
            raise oauth_error("invalid_request", "client_secret is missing.")
        if secret not in self.clients[client_id].secrets:
            raise oauth_error("invalid_client", "Unauthorized", 401)
        return self.clients[client_id]

    def _redeem(self, client: Client, form: Json) -> AuthorizationCode:
        code = self._codes.pop(form.get("code", ""), None)
        if not code or code.token.client != client or not self._unexpired(code.token):
            raise oauth_error("invalid_grant", "Bad Request")
        if form.get("redirect_uri") != code.params["redirect_uri"]:
            raise oauth_error("redirect_uri_mismatch", "Bad Request")
        challenge = form.get("code_verifier", "")
        if code.params.get("code_challenge_method") == "S256":
            challenge = _encode_unpadded(hashlib.sha256(challenge.encode()).digest())
        if challenge != code.params.get("code_challenge", ""):
            raise oauth_error("invalid_grant", "Invalid code verifier.")
        return code

    def _token_response(self, token: Token) -> Json:
        now, value = self._clock(), f"ya29.{secrets.token_hex(40)}"
        self._access[value] = replace(token, expires=now + ACCESS_LIFETIME)
        response = {
            "access_token": value,
            "expires_in": ACCESS_LIFETIME,
            "scope": " ".join(sorted(token.scopes)),
            "token_type": "Bearer",
        }
        if token.expires:
            response["refresh_token_expires_in"] = int(token.expires - now)
        if "openid" in token.scopes:
            response["id_token"] = _id_token(token, int(now))
        return response


def _id_token(token: Token, now: int) -> str:
    """A JWT with Google's claims, signed with a random key."""
    claims = {"iss": "https://accounts.google.com", "aud": token.client.id, "azp": token.client.id}
    identity = {"email": token.account, "email_verified": True} if EMAIL in token.scopes else {}
    parts = (
        {"alg": "HS256", "typ": "JWT"},
        {**claims, **identity, "sub": token.subject, "iat": now, "exp": now + 3600},
    )
    signed = ".".join(_encode_unpadded(json.dumps(part).encode()) for part in parts)
    return f"{signed}.{_encode_unpadded(hmac.digest(secrets.token_bytes(), signed.encode(), 'sha256'))}"
