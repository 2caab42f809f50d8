"""The models of an agent's egress.json and chat-notices.json. They name keys by variable, and hold none."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sendless.host.common.key_endpoints import Endpoint

CREDENTIAL_NAME = "keys"  # a JSON object of the keys, by variable
MAX_REQUEST_BYTES = 32 * 1024 * 1024  # as for Anthropic's API


@dataclass(frozen=True)
class Route:
    """A provider or a Telegram bot."""

    endpoint: Endpoint
    allowed: list[str] | None  # the ids of its models or chats. None for any model.

    def key_among(self, keys: Mapping[str, str]) -> str:
        return keys[self.endpoint.variable] if self.endpoint.variable else ""


@dataclass(frozen=True)
class EgressConfig:
    authority: str  # its own address and port
    routes: dict[str, Route]  # by the first two segments of the path, such as "model/anthropic"
    allow_hosts: list[str]  # each as NAME:PORT
    gate_socket: str  # to which refusals are reported

    @classmethod
    def load(cls, path: str) -> Self:
        found = json.loads(Path(path).read_bytes())
        routes = {name: Route(Endpoint(**x["endpoint"]), x["allowed"]) for name, x in found["routes"].items()}
        return cls(**found | {"routes": routes})


@dataclass(frozen=True)
class ChatNoticesConfig:
    agent: str
    gate: str  # its user
    route: Route
    chat: str
    accounts: dict[str, str]  # by mailbox
    page_url: str | None


def load_keys() -> dict[str, str]:
    return dict(json.loads(Path(os.environ["CREDENTIALS_DIRECTORY"], CREDENTIAL_NAME).read_bytes()))
