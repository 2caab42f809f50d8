"""The stored form of a backup: a folder with its files, `backup.json`, and `SHA256SUMS` for all of those."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints

from sendless.host.root.apply.system import sha256_of
from sendless.site.layout import Agent, Lane

FORMAT: Literal[1] = 1
MANIFEST, SUMS = "backup.json", "SHA256SUMS"
NAME_GLOB = "[0-9]" * 8 + "T" + "[0-9]" * 6 + "Z*"  # of each backup in the folder that `--out` names
WORKSPACE = "workspace.tar"

FILE_NAME = r"^(agents|hosts)(/\w[\w.-]*)+$"


class SavedAgent(BaseModel):
    paused: bool
    accounts: dict[str, str]  # by mailbox


class SavedHost(BaseModel):
    address: str
    user: str | None
    port: int | None
    key: Path | None  # the name of the SSH key's file
    time: float  # by its own clock
    agents: dict[str, SavedAgent]
    files: list[Annotated[str, StringConstraints(pattern=FILE_NAME)]]  # without `.age`


class Manifest(BaseModel):
    format: Literal[1]
    id: str
    time: str
    version: str
    encrypted: bool
    hosts: dict[str, SavedHost]
    incomplete: list[str]  # the hosts of which something, or all, is missing


def agent_file(agent: Agent, name: str) -> str:
    return f"agents/{agent.name}/{name}"


def send_ledger_file(host: str, lane: Lane) -> str:
    return f"hosts/{host}/sends/{lane.mailbox}.sqlite"


def records_folder(host: str) -> str:
    return f"hosts/{host}/records"


def stored_name(name: str, encrypted: bool) -> str:
    return f"{name}.age" if encrypted else name


def sum_line(folder: Path, name: str) -> str:
    """As `sha256sum` writes it."""
    return f"{sha256_of(folder / name)}  {name}"
