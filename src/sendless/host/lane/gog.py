"""A lane's verified gog builds and their keyring."""

import json
import secrets
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from sendless.host.common import probe
from sendless.host.common.executable import Executable, ProcessResult
from sendless.host.common.lane_config import Build, Credential, LaneConfig, StartupError
from sendless.host.common.operations import allow_list_flag, gog_flags, scope_problem
from sendless.host.common.wire import Code, LaneError
from sendless.host.lane import failures


class Output(NamedTuple):
    content: bytes  # JSON
    replayed: bool = False  # a write may have been made more than once


@dataclass(frozen=True)
class VerifiedBuild:
    """An open gog executable, with the version, profile and commands that it reported."""

    executable: Executable
    version: str
    profile: str
    commands: frozenset[str]

    @classmethod
    def open(cls, build: Build) -> Self:
        executable = Executable(build.path, build.sha256)
        with probe.without_credentials(executable) as run:
            reported = probe.describe(run)
        if faults := probe.description_faults(build, reported):
            executable.close()
            raise StartupError(f"{build.path}: {faults[0].message}")
        return cls(executable, reported["version"], reported["profile"], frozenset(reported["commands"]))


@dataclass(frozen=True)
class LaneContext:
    config: LaneConfig
    credential: Credential
    gog: VerifiedBuild
    enrol: VerifiedBuild  # the same as `gog`, on a lane of the mail build
    environment: Mapping[str, str]  # extra variables for gog


class Keyring:
    """A new keyring in the empty folder `home`. Its passphrase exists only in this process and its gogs."""

    def __init__(self, context: LaneContext, home: str, pass_fds: Sequence[int] = ()) -> None:
        self._context, self._pass_fds = context, pass_fds
        self._passphrase = secrets.token_urlsafe(32)
        self._environment = {
            **context.environment,
            "HOME": home,
            "GOG_HOME": home,
            "GOG_KEYRING_BACKEND": "file",
            "GOG_KEYRING_PASSWORD": self._passphrase,
        }
        self._reload_lock, self._needs_reload = threading.Lock(), False
        self._load()

    def call(self, arguments: Sequence[str], *, timeout: float, writes: bool = False) -> Output:
        """Run one gog command for the lane's account, and return what it printed."""
        config = self._context.config
        if self._context.credential.refresh_token is None:
            raise failures.not_authorized(config)
        with self._reload_lock:
            if self._needs_reload:
                self._needs_reload = False
                self._load()
        flags = [*gog_flags(config.kind), f"--account={config.account}", f"--client={config.client}"]
        if writes:
            flags.append("--verbose")  # which logs gog's retries, and no secret or mail
        outcome = self._run(self._context.gog, [*flags, *arguments], timeout, stdin=b"")
        if outcome.code != 0:
            # gog rewrites keyring entries in place, so a killed gog may have left one truncated.
            if outcome.code < 0:
                self._needs_reload = True
            raise failures.to_lane_error(outcome, config, writes=writes)
        return Output(outcome.stdout, writes and failures.may_have_replayed(outcome.stderr))

    def scopes(self) -> tuple[str, ...] | None:
        """The scopes that Google reported at the last token refresh. None before the first refresh."""
        try:
            accounts = json.loads(self._run_enrol(["auth", "list"]))["accounts"]
            return tuple(sorted({scope for entry in accounts for scope in entry.get("scopes") or ()})) or None
        except (LaneError, LookupError, TypeError, ValueError):
            return None

    def _load(self) -> None:
        """The token is imported without scopes, so any that gog lists later have come from Google."""
        credential = self._context.credential
        client = {"client_id": credential.client_id, "client_secret": credential.client_secret}
        token = {"email": self._context.config.account, "refresh_token": credential.refresh_token}
        try:
            self._run_enrol(["auth", "credentials", "set", "--", "-"], {"installed": client})
            if credential.refresh_token is not None:
                self._run_enrol(["auth", "tokens", "import", "--", "-"], token)
        except LaneError:
            self._needs_reload = True
            raise

    def _run_enrol(self, arguments: Sequence[str], payload: object = None) -> bytes:
        flags = ["--json", "--no-input", allow_list_flag("enrol"), f"--client={self._context.config.client}"]
        stdin = b"" if payload is None else json.dumps(payload).encode()
        outcome = self._run(self._context.enrol, [*flags, *arguments], probe.TIMEOUT_SECONDS, stdin)
        if outcome.code != 0:
            detail = f"exit {outcome.code}: {outcome.stderr.strip()[-300:]}"
            raise LaneError(Code.UNAVAILABLE, "The lane could not build its keyring.", detail=detail)
        return outcome.stdout

    def _run(
        self, build: VerifiedBuild, arguments: Sequence[str], timeout: float, stdin: bytes
    ) -> ProcessResult:
        outcome = build.executable.run(
            arguments, environment=self._environment, timeout=timeout, stdin=stdin, pass_fds=self._pass_fds
        )
        stderr, credential = outcome.stderr, self._context.credential
        for secret in filter(None, (credential.refresh_token, credential.client_secret, self._passphrase)):
            stderr = stderr.replace(secret, "[secret]")
        return replace(outcome, stderr=stderr)


def prove(context: LaneContext, timeout: float) -> dict[str, Any]:
    """Test the credential with one real call. A new keyring rules out a cached access token."""
    kind = context.config.kind
    scopes, code, problem = None, None, None
    try:
        with tempfile.TemporaryDirectory(prefix="sendless-prove-") as home:
            keyring = Keyring(context, home)
            try:
                keyring.call(["gmail", "labels", "list"], timeout=timeout)
            finally:
                scopes = keyring.scopes()
    except LaneError as error:
        code, problem = error.code.value, error.message
    if scopes is None and problem is None:
        code, problem = "scopes", "The call worked, but Google did not say which scopes it has granted."
    # A missing scope is the better explanation of a forbidden call.
    elif scopes and code in (None, Code.FORBIDDEN) and (mismatch := scope_problem(kind, scopes)):
        code, problem = "scopes", mismatch
    return {"ok": problem is None, "scopes": scopes and list(scopes), "problem": problem, "code": code}
