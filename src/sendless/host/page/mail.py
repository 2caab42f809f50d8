"""Fetches what the screens show of mail. All of it passes the renderer, and is kept only in memory."""

import json
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from sendless.host.common import rpc
from sendless.host.common.ttl_cache import LockedCache
from sendless.host.common.wire import Code, LaneError
from sendless.host.page import message_view
from sendless.host.page.config import AgentConfig
from sendless.host.page.limits import TokenBuckets
from sendless.host.page.message_view import MessageView
from sendless.host.renderer.client import Renderer, RendererUnavailable, RenderFailed
from sendless.host.renderer.mime_results import Heading
from sendless.host.review import delivery
from sendless.host.review.pending import PendingRequest

KEPT_SECONDS = 600  # less than a packet lasts, with time to spare for the passkey
CACHE_BYTES = 320 * 2**20  # An eighth of it holds the largest draft.
TIMEOUT_SECONDS = 30

# Gmail's quota. A bucket gives up to twice its size in one minute, and the lanes keep 1,000 for approvers.
RESERVED_UNITS = 500
SEND_UNITS = 500  # about a review with its send
MESSAGE_UNITS = 60

_QUOTA = "Gmail allows only so many lookups a minute, and this mailbox has used them. Try again in a minute."


@dataclass
class Headings:
    """A message that Gmail no longer has is None. One that is missing could not be fetched, for `problem`."""

    found: dict[tuple[str, str], Heading | None] = field(default_factory=dict)  # by mailbox and id
    problem: str = ""


class Draft(NamedTuple):
    offer: delivery.Offer
    view: MessageView


class Received(NamedTuple):
    raw: bytes
    view: MessageView


class Mail:
    def __init__(self, renderer: str, monotonic: Callable[[], float]) -> None:
        self.renderer, self._reserve = Renderer(renderer), TokenBuckets(RESERVED_UNITS, monotonic)
        self._headings = LockedCache[list[Heading]](maxsize=5000, ttl=KEPT_SECONDS)
        self._drafts = LockedCache[Draft](CACHE_BYTES, KEPT_SECONDS, lambda x: len(x.offer.raw) + 2**20)
        self._received = LockedCache[Received](CACHE_BYTES, KEPT_SECONDS, lambda x: len(x.raw) + 2**20)
        self._large = threading.Semaphore(2)  # A whole message takes several times its size to fetch.

    def headings(self, agent: AgentConfig, messages: Iterable[tuple[str, str]]) -> Headings:
        """For pairs of a mailbox and an id. A failure costs only the headings, so it is not raised."""
        result, missing = Headings(), dict[str, list[str]]()
        for mailbox, message_id in dict.fromkeys(messages):
            if (cached := self._headings.get((agent.name, mailbox, message_id))) is not None:
                result.found[mailbox, message_id] = next(iter(cached), None)
            elif mailbox in agent.accounts:
                missing.setdefault(mailbox, []).append(message_id)
        for mailbox, ids in missing.items():
            try:
                fetched = self._fetch_headings(agent, mailbox, ids)
                cause = "" if len(fetched) == len(ids) else "Gmail did not answer. Try again shortly."
            except LaneError as error:
                fetched, limited = {}, error.code is Code.RATE_LIMITED
                cause = _QUOTA if limited else "Gmail cannot be reached. Health says more."
            except (RendererUnavailable, RenderFailed):
                fetched, cause = (
                    {},
                    "The part that makes mail safe to show did not answer. Try again shortly.",
                )
            result.problem = result.problem or cause
            for message_id, heading in fetched.items():
                self._headings.put((agent.name, mailbox, message_id), [heading] if heading else [])
                result.found[mailbox, message_id] = heading
        return result

    def draft(self, agent: AgentConfig, item: PendingRequest) -> Draft:
        """As the send lane offers it to this owner. May raise delivery.Stale."""
        key = (item.owner, agent.name, item["id"])
        if cached := self._drafts.get(key):
            return cached
        self.pay(agent, item, SEND_UNITS)
        with self._large:
            offer = delivery.fetch_offer(item)
            return self._drafts.put(key, Draft(offer, message_view.of(self.renderer, offer.raw)))

    def forget_draft(self, agent: AgentConfig, item: PendingRequest) -> None:
        """Its packet works once."""
        self._drafts.pop((item.owner, agent.name, item["id"]))

    def related(self, agent: AgentConfig, item: PendingRequest) -> Received | None:
        """The message that an escalation is about, or that a draft answers."""
        key = (agent.name, item["id"])
        if (cached := self._received.get(key)) is None:
            if item["kind"] != "send":
                self.pay(agent, item, MESSAGE_UNITS)
            with self._large:
                raw = item.message() or b""
                view = message_view.of(self.renderer, raw) if raw else MessageView()
            cached = self._received.put(key, Received(raw, view))
        return cached if cached.raw else None

    def pay(self, agent: AgentConfig, item: PendingRequest, units: int) -> None:
        """From what is kept for approvers, and past that from the agent's share of the quota."""
        if not self._reserve.take(item["mailbox"], units):
            try:
                arguments = {"mailbox": item["mailbox"], "units": units}
                rpc.call(agent.activity_socket, "spend", arguments, TIMEOUT_SECONDS)
            except LaneError as error:
                raise LaneError(error.code, _QUOTA) if error.code is Code.RATE_LIMITED else error from None

    def _fetch_headings(self, agent: AgentConfig, mailbox: str, ids: list[str]) -> dict[str, Heading | None]:
        found = rpc.call(agent.activity_socket, "headers", {"mailbox": mailbox, "ids": ids}, TIMEOUT_SECONDS)
        present = {each: pairs for each, pairs in found.items() if pairs is not None}
        headings: dict[str, Heading | None] = {each: None for each in found if each not in present}
        with suppress(ValueError):  # a forged answer of another length
            rendered = self.renderer.call(list[Heading], "headings", json.dumps([*present.values()]).encode())
            headings |= dict(zip(present, rendered, strict=True))
        return headings
