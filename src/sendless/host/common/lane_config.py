"""A lane's lane.json and its credential."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from sendless.host.common.operations import LANE_KINDS, BuildKind, LaneKind, does_job

# The systemd credential: {"client_id": …, "client_secret": …, "refresh_token": … or null while waiting}.
CREDENTIAL_NAME = "google"


class StartupError(Exception):
    """A startup check failed. The message never includes a secret."""


@dataclass(frozen=True)
class Build:
    """A pinned gog build on a host."""

    kind: BuildKind
    path: str
    sha256: str
    version: str
    profile: str


@dataclass(frozen=True)
class LaneConfig:
    mailbox: str
    kind: LaneKind
    account: str
    client: str
    user: str
    home: str
    gog: Build
    enrol: Build
    callers: tuple[str, ...]  # the Unix users that may connect, besides root
    lock: str | None = None  # the lock file that the draft lane and the send lane share
    ledger: str | None = None  # the folder of the send lane's ledger
    renderer: str | None = None  # the socket through which the send lane has mail parsed
    # For the read lane: the mailbox's agents on this host, and the units that they share each minute.
    agents: tuple[str, ...] = ()
    budget: int = 0

    @classmethod
    def load(cls, path: str) -> "LaneConfig":
        try:
            values = json.loads(Path(path).read_bytes())
            builds = {name: Build(**values[name]) for name in ("gog", "enrol")}
            names = {"callers": tuple(values["callers"]), "agents": tuple(values.get("agents", ()))}
            config = cls(**{**values, **builds, **names})
        except OSError as error:
            raise StartupError(f"{path} cannot be read: {error.strerror}.") from None
        except (LookupError, TypeError, ValueError) as error:
            raise StartupError(f"{path} is not a lane's configuration: {error!r}.") from None
        fitting = does_job(config.gog.kind, config.kind) and does_job(config.enrol.kind, "enrol")
        if config.kind not in LANE_KINDS or not fitting:
            raise StartupError(f"{path} names builds that are not for this kind of lane.")
        return config


@dataclass(frozen=True)
class Credential:
    client_id: str
    client_secret: str = field(repr=False)
    refresh_token: str | None = field(repr=False)

    @classmethod
    def load(cls) -> "Credential":
        if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
            raise StartupError("systemd passed no credential.")
        path = Path(folder, CREDENTIAL_NAME)
        try:
            values = json.loads(path.read_bytes())
            found = cls(values["client_id"], values["client_secret"], values["refresh_token"])
        except OSError as error:
            raise StartupError(f"{path} cannot be read: {error.strerror}.") from None
        except (LookupError, TypeError, ValueError):
            problem = "does not hold a client id, a client secret and a refresh token"
            raise StartupError(f"{path} {problem}.") from None
        token = () if found.refresh_token is None else (found.refresh_token,)
        if not all(isinstance(text, str) and text for text in (found.client_id, found.client_secret, *token)):
            raise StartupError(f"{path} holds a value that is empty or is not text.")
        return found
