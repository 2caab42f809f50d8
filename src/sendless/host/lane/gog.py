"""A lane's two checked builds, and the keyring that they share. The only code that sees a secret."""

import json
import secrets
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sendless.host.common import probe
from sendless.host.common.executable import Executable, Outcome
from sendless.host.common.lane_config import Build, Credential, LaneConfig, Unfit
from sendless.host.common.operations import scope_problem, switches
from sendless.host.common.wire import Code, LaneError
from sendless.host.lane import failures


@dataclass(frozen=True)
class Checked:
    """A build that is open, and what it said of itself."""

    executable: Executable
    version: str
    profile: str
    commands: frozenset[str]

    @classmethod
    def open(cls, build: Build) -> "Checked":
        executable = Executable(build.path, build.sha256)
        with probe.throwaway_home() as environment:
            seen = probe.describe(partial(executable.run, environment=environment, deadline=probe.DEADLINE))
        if faults := probe.description_faults(build, seen):
            executable.close()
            raise Unfit(f"{build.path}: {faults[0].sentence}")
        return cls(executable, seen["version"], seen["profile"], frozenset(seen["commands"]))


@dataclass(frozen=True)
class Kit:
    """All that it takes to make a keyring and use it."""

    config: LaneConfig
    credential: Credential
    gog: Checked
    enrol: Checked
    environment: Mapping[str, str]  # for gog, besides its own settings


class Keyring:
    """A fresh keyring in the empty folder `home`, under a passphrase that dies with this process."""

    def __init__(self, kit: Kit, home: str, inherit: Sequence[int] = ()) -> None:
        self._kit, self._inherit = kit, inherit
        self._passphrase = secrets.token_urlsafe(32)
        self._environment = {
            **kit.environment,
            "HOME": home,
            "GOG_HOME": home,
            "GOG_KEYRING_BACKEND": "file",
            "GOG_KEYRING_PASSWORD": self._passphrase,
        }
        self._mending, self._suspect = threading.Lock(), False
        self._load()

    def call(self, arguments: Sequence[str], *, deadline: float, writes: bool = False) -> bytes:
        """Run one gog command for the lane's account, and return what it printed."""
        config = self._kit.config
        if self._kit.credential.refresh_token is None:
            raise failures.waiting(config)
        with self._mending:
            if self._suspect:
                self._suspect = False
                self._load()
        fixed = [*switches(config.kind), f"--account={config.account}", f"--client={config.client}"]
        outcome = self._run(self._kit.gog, [*fixed, *arguments], deadline)
        if outcome.code != 0:
            # gog rewrites keyring entries in place, so one that was killed may have left half of one.
            if outcome.code < 0:
                self._suspect = True
            raise failures.explain(outcome, config, writes=writes)
        return outcome.stdout

    def scopes(self) -> tuple[str, ...] | None:
        """What Google said it had granted, when it last refreshed the token. None before then."""
        try:
            accounts = json.loads(self._enrol(["auth", "list"]))["accounts"]
            return tuple(sorted({scope for entry in accounts for scope in entry.get("scopes") or ()})) or None
        except (LaneError, LookupError, TypeError, ValueError):
            return None

    def _load(self) -> None:
        """The token goes in without scopes, so that any which gog later lists have come from Google."""
        credential = self._kit.credential
        client = {"client_id": credential.client_id, "client_secret": credential.client_secret}
        token = {"email": self._kit.config.account, "refresh_token": credential.refresh_token}
        try:
            self._enrol(["auth", "credentials", "set", "--", "-"], {"installed": client})
            if credential.refresh_token is not None:
                self._enrol(["auth", "tokens", "import", "--", "-"], token)
        except LaneError:
            self._suspect = True
            raise

    def _enrol(self, arguments: Sequence[str], document: object = None) -> bytes:
        fixed = ["--json", "--no-input", f"--client={self._kit.config.client}"]
        stdin = b"" if document is None else json.dumps(document).encode()
        outcome = self._run(self._kit.enrol, [*fixed, *arguments], probe.DEADLINE, stdin)
        if outcome.code != 0:
            detail = f"exit {outcome.code}: {outcome.stderr.strip()[-300:]}"
            raise LaneError(Code.UNAVAILABLE, "The lane could not build its keyring.", detail=detail)
        return outcome.stdout

    def _run(self, build: Checked, arguments: Sequence[str], deadline: float, stdin: bytes = b"") -> Outcome:
        outcome = build.executable.run(
            arguments, environment=self._environment, deadline=deadline, stdin=stdin, inherit=self._inherit
        )
        stderr, credential = outcome.stderr, self._kit.credential
        for secret in filter(None, (credential.refresh_token, credential.client_secret, self._passphrase)):
            stderr = stderr.replace(secret, "[secret]")
        return replace(outcome, stderr=stderr)


def prove(kit: Kit, deadline: float) -> dict[str, Any]:
    """Try the credential with one real call. The keyring is new, so no cached token can vouch for it."""
    scopes, code, problem = None, None, None
    try:
        with tempfile.TemporaryDirectory(prefix="sendless-prove-") as home:
            keyring = Keyring(kit, home)
            try:
                keyring.call(["gmail", "labels", "list"], deadline=deadline)
            finally:
                scopes = keyring.scopes()
    except LaneError as error:
        code, problem = error.code.value, error.message
    if scopes is None and problem is None:
        code, problem = "scopes", "The call worked, but Google did not say which scopes it has granted."
    # A missing scope is the better explanation of a forbidden call.
    elif scopes and code in (None, Code.FORBIDDEN) and (mismatch := scope_problem(kit.config.kind, scopes)):
        code, problem = "scopes", mismatch
    return {"ok": problem is None, "scopes": scopes and list(scopes), "problem": problem, "code": code}
