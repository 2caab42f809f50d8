"""Fetches the whole messages of a request. The renderer describes them, and they are kept only in memory."""

import base64
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sendless.host.common import rpc
from sendless.host.common.send_packet import RawMessage
from sendless.host.common.ttl_cache import LockedCache
from sendless.host.common.wire import Code, LaneError
from sendless.host.page import message_view
from sendless.host.page.config import AgentConfig
from sendless.host.page.limits import TokenBuckets
from sendless.host.page.message_view import MessageView
from sendless.host.renderer.client import Renderer
from sendless.host.review import delivery
from sendless.host.review.pending import PendingRequest

KEPT_SECONDS = 600  # less than a packet lasts, with time to spare for the passkey
CACHE_BYTES = 320 * 2**20  # An eighth of it holds the largest draft.
TIMEOUT_SECONDS = 30

# Gmail's quota. A bucket gives up to twice its size in one minute, and the lanes keep 1,000 for approvers.
RESERVED_UNITS = 500
# About what each costs, for a draft with two or three recipients.
MESSAGE_UNITS, PREVIEW_UNITS, SEND_UNITS = 60, 200, 500

OVER_QUOTA = "Gmail allows only so many lookups a minute, and they are used up. Try again in a minute."


class Draft(NamedTuple):
    raw: bytes
    view: MessageView
    digest: str
    written_to: Mapping[str, bool | None]
    packet: Mapping[str, Any] | None = None  # if it is the send lane's own copy


class Received(NamedTuple):
    raw: bytes
    view: MessageView


class Mail:
    """The methods for a draft may raise delivery.Stale."""

    def __init__(self, renderer: Renderer, monotonic: Callable[[], float]) -> None:
        self.renderer, self._reserve = renderer, TokenBuckets(RESERVED_UNITS, monotonic)
        self._cache = LockedCache[Any](CACHE_BYTES, KEPT_SECONDS, lambda kept: len(kept.raw) + 2**20)
        self._large = threading.Semaphore(2)  # A whole message takes several times its size to fetch.

    def draft(self, agent: AgentConfig, item: PendingRequest) -> Draft:
        """To show. The send lane runs gog four times for its copy, so the gate's is tried first."""
        cached: Draft | None = self._cache.get(_key(item))
        return cached or self._preview(agent, item) or self.offered_draft(agent, item)

    def offered_draft(self, agent: AgentConfig, item: PendingRequest) -> Draft:
        """From the send lane, with a packet for this owner. It is also what is shown from now on."""
        draft: Draft | None = self._cache.get(_key(item))
        if not (draft and draft.packet):
            self.pay(agent, item, SEND_UNITS)
            with self._large:
                packet, raw, written_to = delivery.fetch_offer(item)
                view = draft.view if draft and draft.raw == raw else message_view.of(self.renderer, raw)
            self._cache.put(_key(item), draft := Draft(raw, view, packet["digest"], written_to, packet))
        return draft

    def forget_draft(self, item: PendingRequest) -> None:
        """Its packet works once."""
        self._cache.pop(_key(item))

    def related(self, agent: AgentConfig, item: PendingRequest) -> Received | None:
        """The message that an escalation is about, or that a draft answers."""
        cached: Received | None = self._cache.get(key := (agent.name, item["id"]))
        if cached is None:
            if item["kind"] != "send":
                self.pay(agent, item, MESSAGE_UNITS)
            with self._large:
                raw = item.message() or b""
                cached = Received(raw, message_view.of(self.renderer, raw) if raw else MessageView())
            self._cache.put(key, cached)
        return cached if cached.raw else None

    def pay(self, agent: AgentConfig, item: PendingRequest, units: int) -> None:
        """From what is kept for approvers, and past that from the agent's share of the quota."""
        if not self._reserve.take(item["mailbox"], units):
            try:
                arguments = {"mailbox": item["mailbox"], "units": units}
                rpc.call(agent.activity_socket, "spend", arguments, TIMEOUT_SECONDS)
            except LaneError as error:
                limited = error.code is Code.RATE_LIMITED
                raise LaneError(error.code, OVER_QUOTA if limited else error.message) from None

    def _preview(self, agent: AgentConfig, item: PendingRequest) -> Draft | None:
        """None if the gate cannot give it, as when the draft has changed. The send lane then says why."""
        self.pay(agent, item, PREVIEW_UNITS)
        with self._large:
            try:
                found = item.call_gate("draft")
            except LaneError:
                found = None
            if not found:
                return None
            about, raw = item["detail"]["about"], base64.urlsafe_b64decode(found["raw"] + "==")
            message = RawMessage(about["message_id"], found["thread_id"], raw)
            digest = message.digest(agent.accounts[item["mailbox"]], about["draft_id"])
            draft = Draft(raw, message_view.of(self.renderer, raw), digest, found["written_to"])
        self._cache.put(_key(item), draft)
        return draft


def _key(item: PendingRequest) -> tuple[str | None, str, str]:
    return item.owner, item.agent, item["id"]
