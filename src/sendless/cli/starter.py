"""The values that `init` puts in a starter site, and those that it leaves for the user to replace."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from sendless.errors import BadInput, suggest
from sendless.host.common.key_endpoints import BUILT_IN, INFERENCE_PATHS
from sendless.site import values
from sendless.site.model import Site

EXAMPLE_ACCOUNT = "ops@example.com"
EXAMPLE_HOST = "mail1.example.com"
DEFAULT_MODEL = "anthropic/claude-sonnet-5"
# Those that an agent reaches through a closed network, with no `allow_hosts`.
PROVIDERS = sorted(name for name, (api, _, _) in BUILT_IN.items() if api in INFERENCE_PATHS)


class Destination(NamedTuple):
    address: str
    login: str | None


class Model(NamedTuple):
    provider: str
    id: str
    api: str
    url: str
    variable: str  # that holds its key


def parse_account(text: str) -> str:
    return _validated(values.Account, text, "--account")


def parse_destination(text: str) -> Destination:
    """As `ssh` takes it: HOST or LOGIN@HOST."""
    login, at, address = text.strip().rpartition("@")
    return Destination(
        _validated(values.Address, address, "--host"),
        _validated(values.Login, login, "--host") if at else None,
    )


def parse_model(text: str) -> Model:
    # The message omits the text, which may be a key that was pasted by mistake.
    if not (found := re.fullmatch(r"([a-z]{1,20})/(\w[\w.:/-]{0,127})", text.strip(), re.ASCII | re.I)):
        raise BadInput("--model", "This is not PROVIDER/MODEL.", f"Write one such as {DEFAULT_MODEL}.")
    if (provider := found[1].lower()) not in PROVIDERS:
        step = f"{suggest(provider, PROVIDERS)} For another, edit the OpenClaw settings afterwards."
        raise BadInput("--model", f"{values.quoted(provider)} is not a provider that init knows.", step)
    return Model(provider, found[2], *BUILT_IN[provider])


def placeholders_in(site: Site, mailboxes: Collection[str], hosts: Collection[str]) -> Iterator[BadInput]:
    cause = "is the example that init wrote."
    for name, mailbox in site.mailboxes.items():
        if name in mailboxes and mailbox.account == EXAMPLE_ACCOUNT:
            step = "Put the mailbox's address there."
            yield BadInput(f"mailboxes.{name}.account", f'"{EXAMPLE_ACCOUNT}" {cause}', step)
    for name in hosts:
        if site.hosts[name].address == EXAMPLE_HOST:
            step = "Put the name that you give to ssh there."
            yield BadInput(f"hosts.{name}.address", f'"{EXAMPLE_HOST}" {cause}', step)


def _validated(kind: Any, text: str, option: str) -> str:
    try:
        return str(TypeAdapter(kind).validate_python(text))
    except ValidationError as error:
        raise BadInput(option, str(error.errors()[0]["ctx"]["error"])) from None
