"""Read the files that an operator supplies: an OAuth client from Google's console, and a token from gog."""

import json
import re
from pathlib import Path
from typing import Any

import click

from sendless.credentials.vault.entries import CLIENT_HINT, CREDENTIAL_PATTERN, FORMAT, parse_client
from sendless.errors import BadInput, os_errors

MAX_BYTES = 64 * 1024
TOKEN_HINT = "Give the file that `gog auth tokens export ADDRESS --out FILE` writes."


def read_client(file: Path) -> dict[str, Any]:
    """The entry for Vault: Google's JSON, validated as a client that can request consent."""
    document, place = _read_json_object(file, CLIENT_HINT), _place(file)
    if "refresh_token" in document:
        raise BadInput(
            place, "This is a token, not an OAuth client.", "Use `sendless authorize --from-file`."
        )
    kind = next((kind for kind in ("installed", "web") if isinstance(document.get(kind), dict)), None)
    if kind and not document[kind].get("client_secret"):
        raise BadInput(
            place,
            "This has no client secret. Google's console gives a secret only at the moment it is made.",
            "Add a secret to the Desktop client there, and download the JSON at once.",
        )
    if not kind and "client_id" in document and "private_key" not in document:
        raise BadInput(place, 'This has no "installed" or "web" table.', CLIENT_HINT)
    client = parse_client(document, place)
    if not (kind and re.fullmatch(r"[\w-]+\.apps\.googleusercontent\.com", client.id, re.ASCII)):
        raise BadInput(place, "This is not a client as Google issues one.", CLIENT_HINT)
    return {"format": FORMAT, kind: document[kind] | {"client_id": client.id, "client_secret": client.secret}}


def read_token(file: Path) -> str:
    """The refresh token only. The file's account and scopes are not trusted: Google is asked for them."""
    token = _read_json_object(file, TOKEN_HINT).get("refresh_token")
    if not isinstance(token, str) or not re.fullmatch(CREDENTIAL_PATTERN, token.strip()):
        raise BadInput(_place(file), 'This has no usable "refresh_token".', TOKEN_HINT)
    return token.strip()


def _place(file: Path) -> str:
    return "stdin" if str(file) == "-" else str(file)


def _read_json_object(file: Path, next_step: str) -> dict[str, Any]:
    place = _place(file)
    with os_errors(place, next_step), click.open_file(file.expanduser(), "rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(place, "This is larger than the limit of 64 KiB.", next_step)
    try:
        # Given bytes, this also reads the byte-order mark and the UTF-16 that Windows writes.
        document = json.loads(data)
    except json.JSONDecodeError as error:
        raise BadInput(place, f"This is not JSON: {error}.", next_step) from None
    except (ValueError, RecursionError):
        raise BadInput(place, "This is not JSON in UTF-8 or UTF-16.", next_step) from None
    if not isinstance(document, dict):
        raise BadInput(place, "This is not a JSON object.", next_step)
    return document
