"""Log in to Vault from the usual VAULT_* settings, and turn its failures into readable errors."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

import hvac
import requests
from hvac import exceptions

from sendless.credentials.vault.consistency import Behind
from sendless.credentials.vault.local_login import local_login
from sendless.credentials.vault.renewal import RenewingAdapter, is_invalid_token
from sendless.errors import BadInput, Unreachable

TIMEOUT_SECONDS = 15
LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Sealed(BadInput):
    """Vault works again once someone has unsealed it."""


def log_in(env: Mapping[str, str]) -> hvac.Client:
    """A client that holds a token: VAULT_TOKEN, else one from AppRole, else the one `vault login` saved."""
    settings = local_login(env) or {
        name: value.strip() for name, value in env.items() if name.startswith("VAULT_") and value.strip()
    }
    certificate = _readable_path(settings, "VAULT_CLIENT_CERT")
    key = _readable_path(settings, "VAULT_CLIENT_KEY")
    client = hvac.Client(
        url=_vault_address(settings),
        token="",  # with None, hvac would look for a token itself and would not strip it
        verify=_readable_path(settings, "VAULT_CACERT") or _readable_path(settings, "VAULT_CAPATH") or True,
        cert=(certificate, key) if certificate and key else None,
        namespace=_header_value(settings.get("VAULT_NAMESPACE"), "VAULT_NAMESPACE"),
        timeout=TIMEOUT_SECONDS,
        adapter=RenewingAdapter,
    )
    if token := _header_value(settings.get("VAULT_TOKEN"), "VAULT_TOKEN"):
        client.token = token
    elif role := settings.get("VAULT_ROLE_ID"):
        adapter = cast(RenewingAdapter, client.adapter)
        adapter.approle = {"role_id": role, "secret_id": settings.get("VAULT_SECRET_ID")}
        with translate_errors(client, "AppRole login"):
            adapter.log_in()
    else:
        client.token = _saved_token(env)
    return client


@contextmanager
def translate_errors(client: hvac.Client, place: str) -> Iterator[None]:
    """Replace hvac's and requests' errors, whose text can quote a token, with our own."""
    server = f"Vault at {client.url}"
    local_hint = " If `sendless vault start` made it, run that again." if "//127.0.0.1:" in client.url else ""
    try:
        yield
    except exceptions.Forbidden as error:
        if is_invalid_token(error):
            step = f"Run `vault login`, or set VAULT_TOKEN.{local_hint}"
            raise BadInput(server, "The token is invalid or has expired.", step) from None
        raise BadInput(
            place,
            "Vault says permission denied.",
            "Check that the token is current and its policy allows this path, and check vault.mount and "
            "VAULT_NAMESPACE.",
        ) from None
    except exceptions.VaultDown as error:
        if "sealed" in str(error.errors):
            raise Sealed(server, "It is sealed.", f"Run `vault operator unseal`.{local_hint}") from None
        raise Unreachable(server, "It is not in service.", "Run `vault status`.") from None
    except exceptions.PreconditionFailed:
        raise Behind(server) from None
    except (exceptions.InternalServerError, exceptions.BadGateway, exceptions.RateLimitExceeded):
        raise Unreachable(server, "It is failing or overloaded.", "Run `vault status`, and retry.") from None
    except exceptions.UnexpectedError:  # such as a load balancer's 504
        raise Unreachable(server, f"It gave no usable answer for {place}.", "Check VAULT_ADDR.") from None
    except exceptions.VaultError:
        raise BadInput(server, f"It did not accept a request for {place}.", "Check VAULT_ADDR.") from None
    except requests.exceptions.SSLError:
        cause = "Its certificate is not trusted, or it does not speak TLS."
        raise BadInput(server, cause, "Set VAULT_CACERT to its CA file.") from None
    except OSError:
        raise Unreachable(
            server, "It does not answer.", f"Check VAULT_ADDR, and that Vault is running.{local_hint}"
        ) from None


def _vault_address(settings: Mapping[str, str]) -> str:
    example = "Set it to your Vault's URL, such as https://vault.example.com:8200."
    if not (address := settings.get("VAULT_ADDR")):
        raise BadInput("VAULT_ADDR", "This is not set.", f"{example} With none, run `sendless vault start`.")
    with suppress(ValueError):
        url = urlsplit(address)
        if url.scheme == "http" and url.hostname not in LOOPBACK:
            raise BadInput("VAULT_ADDR", "Secrets would cross the network unencrypted.", "Use https://.")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc:
            return address.rstrip("/")
    raise BadInput("VAULT_ADDR", "This is not a plain https:// URL.", example)


def _readable_path(settings: Mapping[str, str], name: str) -> str | None:
    path = os.path.expanduser(settings.get(name, ""))
    if path and not os.access(path, os.R_OK):
        raise BadInput(name, f"{path} is missing or unreadable.", "Correct the path.")
    return path or None


def _header_value(value: str | None, place: object) -> str | None:
    if value and not (value.isascii() and value.isprintable()):
        raise BadInput(place, "This holds a line break or another stray character.", "Copy it again.")
    return value


def _saved_token(env: Mapping[str, str]) -> str:
    path = Path(env.get("HOME") or Path.home(), ".vault-token")
    with suppress(OSError):
        if token := _header_value(path.read_text("utf-8-sig", "replace").strip(), path):
            return token
    raise BadInput(
        "VAULT_TOKEN",
        "There is no way to log in to Vault.",
        "Run `vault login`, set VAULT_TOKEN, or set VAULT_ROLE_ID and VAULT_SECRET_ID.",
    )
