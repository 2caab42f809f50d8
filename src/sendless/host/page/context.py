"""What a screen is given: the state that all share, and one visit."""

import hmac
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from sendless.host.common import pause, rpc
from sendless.host.common.ttl_cache import LockedCache
from sendless.host.page.config import AgentConfig, PageConfig
from sendless.host.page.headings import HeadingCache
from sendless.host.page.mail import Mail
from sendless.host.page.passkeys import Ceremonies
from sendless.host.page.store import Session, Store
from sendless.host.renderer.client import Renderer
from sendless.host.review.pending import PendingRequest, find, list_pending


class Problem(Exception):
    """Ends a visit with a screen that says what is wrong and what to do."""

    def __init__(self, status: int, title: str, advice: str, detail: str = "") -> None:
        self.status, self.title, self.advice, self.detail = status, title, advice, detail


def not_found() -> Problem:
    """Also for what is somebody else's."""
    return Problem(404, "There is nothing here", "The link may be old, or meant for someone else.")


class Flash(NamedTuple):
    """What the next screen says about the step before it."""

    tone: str
    text: str


class Context:
    def __init__(
        self, config: PageConfig, store: Store, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self.config, self.store, self.monotonic = config, store, monotonic
        self.ceremonies, renderer = Ceremonies(config.url, store), Renderer(config.renderer)
        self.mail, self.headings = Mail(renderer, monotonic), HeadingCache(renderer)
        self.flashes = LockedCache[Flash](maxsize=1000, ttl=600)
        self.is_https = config.url.startswith("https:")
        self.cookie = "__Host-sendless" if self.is_https else "sendless"


@dataclass(frozen=True)
class Visit:
    """One request, from anyone."""

    context: Context
    path: str
    parameters: Mapping[str, Any]  # of the path
    query: QueryParams
    form: QueryParams

    def number(self, name: str) -> int | None:
        """From the query. Anything but a plain number counts as absent."""
        text = self.query.get(name, "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None


@dataclass(frozen=True)
class OwnerVisit(Visit):
    """Screens reach an agent only through this, which knows none but the owner's."""

    session: Session

    @property
    def owner(self) -> str:
        return self.session.owner

    @property
    def csrf_token(self) -> str:
        return hmac.digest(self.session.hash.encode(), b"csrf", "sha256").hex()

    @property
    def agents(self) -> list[AgentConfig]:
        return [agent for agent in self.context.config.agents if self.owner in agent.owners]

    @property
    def paused(self) -> list[AgentConfig]:
        return [agent for agent in self.agents if pause.is_paused(agent.name)]

    def agent(self, name: str | None = None) -> AgentConfig:
        """By default, the one in the path."""
        for agent in self.agents:
            if agent.name == (name or self.parameters.get("agent")):
                return agent
        raise not_found()

    def waiting(self, agent: AgentConfig) -> list[PendingRequest]:
        return list_pending(Path(agent.review_socket), self.owner)

    def request(self, agent: AgentConfig | None = None, request_id: str | None = None) -> PendingRequest:
        """By default, the one in the path."""
        agent = agent or self.agent()
        if pause.is_paused(agent.name):
            advice = "Its requests can be opened again once it has been resumed."
            raise Problem(409, f"{agent.title} is paused", advice)
        item = find(Path(agent.review_socket), request_id or self.parameters["id"], self.owner)
        if item is None or item["mailbox"] not in agent.accounts:
            raise not_found()
        return item

    def ask_root(self, operation: str, agent: AgentConfig) -> Any:
        return rpc.call(self.context.config.helper, operation, {"agent": agent.name, "owner": self.owner})

    def flash(self, tone: str, text: str) -> None:
        self.context.flashes.put(self.session.hash, Flash(tone, text))
