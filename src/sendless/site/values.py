"""The value types of a site file, each validated and normalized.

These values are written into units, commands and configs on a host, so each allows only a few characters.
"""

import json
import os
import re
from collections.abc import Callable, Collection, Hashable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from sendless.errors import BadInput, suggest
from sendless.host.common.operations import OLDEST_GOG

T = TypeVar("T", bound=Hashable)

# These would change what OpenClaw's process runs, trusts or talks to, and the unit sets some of them itself.
RESERVED_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|SHELLOPTS|ENV|IFS|PS4|TMPDIR|DO_NOT_TRACK|CREDENTIALS_DIRECTORY|GCONV_PATH"
    r"|(LD|NODE|NPM|OPENCLAW|CLAWDBOT|GOG|VAULT|XDG|BASH|GLIBC|SSL|OPENSSL|SMTP|GMAIL|SENDLESS)_.*"
    r"|PYTHON.*|.*_(PROXY|CA_BUNDLE)"
)


def quoted(value: object) -> str:
    """A user's value, made safe and short enough to show."""
    text = str(value)
    return json.dumps(text if len(text) <= 80 else text[:77] + "...", ensure_ascii=not text.isprintable())


def require_known(place: str, name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        raise BadInput(place, f"{quoted(name)} is not {what}.", suggest(name, known))


def _matching(pattern: str, what: str, hint: str, normalize: Callable[[str], str] = str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, normalized := normalize(value), re.ASCII):
            raise ValueError(f"{quoted(value)} is not {what}. {hint}")
        return normalized

    return AfterValidator(check)


def _normalize_case(value: str) -> str:
    # Only ASCII is folded: the Kelvin sign would otherwise turn into a "k".
    return value.strip(" ").lower() if value.isascii() else value


def _check_supported(version: str) -> str:
    if tuple(map(int, version.split("."))) < OLDEST_GOG:
        oldest = ".".join(map(str, OLDEST_GOG))
        raise ValueError(f"gog {version} is too old. Use {oldest} or newer.")
    return version


def _check_unprivileged(user: str) -> str:
    if user == "root" or user.startswith("sendless-"):
        raise ValueError(
            f"{quoted(user)} could read the mail credentials or change the gate's rules. "
            'Give the agent a user of its own, such as "openclaw".'
        )
    return user


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z][A-Z0-9_]{0,63}", name):
        # The message omits the name, which may be a key that was pasted by mistake.
        raise ValueError(
            "An item is not the name of an environment variable. "
            "Write a name such as ANTHROPIC_API_KEY: its value belongs in Vault."
        )
    if RESERVED_VARIABLES.fullmatch(name):
        raise ValueError(
            f"{name} changes how OpenClaw runs, or is a credential that an agent must not hold. "
            "List only model and channel keys here."
        )
    return name


def _resolve_local_path(value: object, info: ValidationInfo) -> Path:
    """A path on the controller. The validation context is the site file's folder."""
    if not isinstance(value, str | Path) or not str(value).strip() or not str(value).isprintable():
        raise ValueError(f"{quoted(value)} is not a path. Write one in quotes, with / between its parts.")
    path = os.path.expanduser(value)
    if path.startswith("~"):
        raise ValueError(f"{quoted(value)} names a user's home that does not exist. Write the whole path.")
    return Path(info.context or Path.cwd(), path)


def _normalize_source(value: str, info: ValidationInfo) -> str:
    scheme, is_url, rest = value.strip(" ").partition("://")
    if not is_url:
        return str(_resolve_local_path(value, info))
    if scheme.lower() != "https":
        raise ValueError(f"{quoted(scheme + '://')} is not accepted. Use an https:// URL or a path.")
    if "@" in (server := re.split(r"[/?#]", rest)[0]):
        raise ValueError("The URL holds a login, and a site file holds no secret. Put the login in ~/.netrc.")
    if not re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?", server) or not rest.isprintable():
        raise ValueError("This is not a URL. Copy it again.")
    return f"https://{rest}"


def distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    if len(set(values)) < len(values):
        duplicate = next(value for value in values if values.count(value) > 1)
        raise ValueError(f"{quoted(duplicate)} is listed twice. Remove one.")
    return values


Distinct = AfterValidator(distinct)
Name = Annotated[
    str,
    _matching(
        r"[a-z][a-z0-9]{0,13}", "a usable name", "Use up to 14 of a-z and 0-9, starting with a letter."
    ),
]
HostName = Annotated[
    str, _matching(r"[A-Za-z0-9][\w.-]{0,62}", "a usable name", "Use letters, digits, dots, - and _.")
]
Address = Annotated[
    str,
    _matching(
        r"\w[\w.-]{0,252}|[0-9A-Fa-f]{0,4}:[0-9A-Fa-f]{0,4}:[0-9A-Fa-f:.]{1,40}",
        "a host name, an IP address or an ssh_config alias",
        "The login and the port have keys of their own, `user` and `port`.",
        lambda value: value.strip(" "),
    ),
]
Account = Annotated[
    str,
    _matching(
        r"\w[\w.+'-]{0,63}@(?=.{1,253}\Z)[a-z0-9][a-z0-9-]*(\.[a-z0-9-]+)+",
        "a mail address",
        "Write the bare address, such as ops@example.com.",
        _normalize_case,
    ),
]
AgentUser = Annotated[
    str,
    _matching(r"[a-z_][a-z0-9_-]{0,31}", "a Unix user name", "Use up to 32 of a-z, 0-9, - and _."),
    AfterValidator(_check_unprivileged),
]
Login = Annotated[
    str, _matching(r"\w[\w.@-]{0,63}", "a login name", "Use letters, digits, dots, @, - and _.")
]
Owner = Annotated[
    str,
    _matching(
        r"[a-z][a-z0-9._-]{0,31}",
        "an owner's name",
        "Use up to 32 of a-z, 0-9, dots, - and _, starting with a letter.",
        _normalize_case,
    ),
]
Digest = Annotated[
    str,
    _matching(
        r"[0-9a-f]{64}",
        "a SHA-256 digest",
        "Run `sendless pin DIR` to record it.",
        lambda value: _normalize_case(value).removeprefix("sha256:"),
    ),
]
Version = Annotated[
    str,
    _matching(
        r"(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3})){2}",
        "a gog release",
        'Write all three numbers, such as "0.37.0".',
        lambda value: _normalize_case(value).removeprefix("v"),
    ),
    AfterValidator(_check_supported),
]
VaultPath = Annotated[
    str,
    _matching(
        r"\w[\w.@-]*(/\w[\w.@-]*)*",
        "a Vault path",
        "Use letters, digits, dots, @, - and _, with / between the parts.",
        lambda value: value.strip(" /"),
    ),
]
Command = Annotated[
    str,
    _matching(
        r"(/(?!\.\.?(/|\Z))[\w.@+-]+)+",
        "the absolute path of a program",
        'Write one such as "/usr/bin/openclaw", with no spaces or arguments.',
    ),
]
Variable = Annotated[str, AfterValidator(_check_variable)]
LocalPath = Annotated[Path, BeforeValidator(_resolve_local_path)]
Source = Annotated[str, AfterValidator(_normalize_source)]
Port = Annotated[int, Field(strict=True, ge=1, le=65535)]
