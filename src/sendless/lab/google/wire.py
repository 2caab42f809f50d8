"""Parsed requests, responses and errors. Tests pass these to the stand-in directly, without HTTP."""

import base64
from dataclasses import dataclass, field

from sendless.lab.web import Json

JSON_TYPE = "application/json; charset=UTF-8"


@dataclass(frozen=True)
class Request:
    method: str
    host: str
    path: str
    query: dict[str, list[str]]
    body: Json  # a JSON object, or the fields of a form
    authorization: str

    @property
    def bearer_token(self) -> str:
        return self.authorization.removeprefix("Bearer ")

    def get(self, name: str, default: str = "") -> str:
        return self.query.get(name, [default])[-1]


@dataclass(frozen=True)
class Response:
    status: int = 200
    body: Json | None = None
    headers: dict[str, str] = field(default_factory=dict)


class ConnectionCut(ConnectionError):
    """Closes the connection without a response."""


class ApiError(Exception):
    def __init__(self, response: Response) -> None:
        super().__init__(response.status, response.body)
        self.response = response


_STATUS_NAMES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
}


def api_error(status: int, reason: str, message: str, headers: dict[str, str] | None = None) -> ApiError:
    error = {
        "code": status,
        "message": message,
        "errors": [{"message": message, "domain": "global", "reason": reason}],
        "status": _STATUS_NAMES.get(status, "INTERNAL"),
    }
    return ApiError(Response(status, {"error": error}, headers or {}))


def oauth_error(error: str, description: str, status: int = 400) -> ApiError:
    return ApiError(Response(status, {"error": error, "error_description": description}))


def invalid(message: str) -> ApiError:
    return api_error(400, "invalidArgument", message)


def too_large() -> ApiError:
    return api_error(413, "uploadTooLarge", "Request Entity Too Large")


def not_found() -> ApiError:
    return api_error(404, "notFound", "Requested entity was not found.")


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode()


def decode(text: str) -> bytes:
    """Google takes base64url with or without its padding."""
    return base64.urlsafe_b64decode(text + "==")
