"""What every command uses: the build's settings, the parsed command line, errors and file access."""

import os
import re
import sys
from typing import Any, NamedTuple

Json = dict[str, Any]

ERROR, USAGE, NO_TOKEN, NO_CLIENT = 1, 2, 4, 10


class Failure(Exception):
    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


class Build(NamedTuple):
    version: str
    legacy: bool  # behaves like gog 0.34
    profile: str | None
    allow: list[str]
    deny: list[str]

    @property
    def version_line(self) -> str:
        return f"{self.version} (stand-in)"

    def since(self, *release: int) -> bool:
        """Whether this is that release of gog or a later one. After 0.37, the stand-in follows its notes."""
        return tuple(map(int, re.findall(r"\d+", self.version)[:3])) >= release

    def refusal(self, command: str) -> str | None:
        def matches(rules: list[str]) -> bool:
            return any(f"{command}.".startswith(f"{rule}.") for rule in rules)

        denied = matches(self.deny)
        if self.profile is None or (not denied and matches(self.allow) and command != "api.call"):
            return None
        verb = "blocked by" if denied else "not included in"
        return f'command "{command.replace(".", " ")}" is {verb} baked safety profile "{self.profile}"'


class Args(NamedTuple):
    build: Build
    command: str
    flags: dict[str, list[str]]
    positionals: list[str]

    def flag(self, name: str, default: str = "") -> str:
        """If a flag is repeated, its last value counts."""
        return self.flags.get(name, [default])[-1]

    def flag_or_env(self, flag: str) -> str:
        """The flag's value, or else that of its GOG_ environment variable."""
        return self.flag(flag, os.environ.get("GOG_" + flag.upper().replace("-", "_"), ""))

    def enabled(self, flag: str) -> bool:
        value = self.flag_or_env(flag) if flag in ("json", "readonly", "gmail-no-send") else self.flag(flag)
        return value.lower() in ("true", "1", "yes")

    def rules(self, flag: str) -> list[str]:
        return sorted({rule.strip().lower() for rule in self.flag_or_env(flag).split(",")} - {""})

    @property
    def is_enabled(self) -> bool:
        """Whether the two allow lists admit the command. They add up, and without either all is open."""
        prefixes, exact = self.rules("enable-commands"), self.rules("enable-commands-exact")
        if not (prefixes or exact) or {"*", "all"} & {*prefixes, *exact}:
            return True
        return self.command in exact or any(f"{self.command}.".startswith(f"{rule}.") for rule in prefixes)

    @property
    def client(self) -> str:
        return self.flag_or_env("client") or "default"

    @property
    def account(self) -> str:
        if not (account := self.flag_or_env("account")):
            raise Failure(USAGE, "missing --account (or set GOG_ACCOUNT)")
        return account.lower()

    def folder(self, kind: str) -> str:
        if home := self.flag_or_env("home"):
            return f"{home}/{kind}"
        return os.path.expanduser("~/.config/gogcli" if kind == "config" else "~/.local/share/gogcli")


def read_file(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read()
    with open(os.path.expanduser(path), "rb") as file:
        return file.read()


def write_file(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


def credentials_path(args: Args, client: str) -> str:
    return f"{args.folder('data')}/credentials{'' if client == 'default' else '-' + client}.json"
