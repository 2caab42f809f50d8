"""Google's batch format: HTTP requests as the parts of one multipart body, and their responses likewise."""

import json
import secrets
from collections.abc import Callable
from email import message_from_bytes
from http import HTTPStatus
from urllib.parse import parse_qs, unquote, urlsplit

from sendless.lab.google.wire import JSON_TYPE, Request, Response, invalid

PATH = "/batch/gmail/v1"
MAX_PARTS = 100


def respond(
    content_type: str, content: bytes, outer: Request, handle: Callable[[Request], Response]
) -> tuple[str, bytes]:
    """Returns the response's type and body. Google runs the parts in any order, so here the last is first."""
    envelope = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + content)
    if envelope.get_content_type() != "multipart/mixed" or not envelope.is_multipart():
        raise invalid("Missing or invalid multipart boundary.")
    parts = list(envelope.walk())[1:]
    if len(parts) > MAX_PARTS:
        raise invalid("Inner request count exceeds the limit. Received: more than 100")
    if any(part.get_content_type() != "application/http" for part in parts):
        raise invalid("Each part must have the type application/http.")
    boundary, answers = f"batch_{secrets.token_urlsafe(18)}", []
    for part in reversed(parts):
        response = handle(_request(str(part.get_payload()), outer))
        lines = [
            f"--{boundary}",
            "Content-Type: application/http",
            f"Content-ID: <response-{part.get('Content-ID', '').strip('<>')}>",
            "",
            f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}",
            *(f"{name}: {value}" for name, value in {"Content-Type": JSON_TYPE, **response.headers}.items()),
            "",
            "" if response.body is None else json.dumps(response.body),
            "",
        ]
        answers += lines
    return f"multipart/mixed; boundary={boundary}", "\r\n".join(
        ["", *answers, f"--{boundary}--", ""]
    ).encode()


def _request(text: str, outer: Request) -> Request:
    head, _, body = text.replace("\r\n", "\n").partition("\n\n")
    try:
        method, target, *_ = head.split()
        url, fields = urlsplit(target), json.loads(body.strip() or "{}")
    except ValueError:
        raise invalid("A part is not an HTTP request.") from None
    return Request(method, outer.host, unquote(url.path), parse_qs(url.query), fields, outer.authorization)
