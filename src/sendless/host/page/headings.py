"""Senders and subjects for a list. They come from Gmail and through the renderer, and stay in memory."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from sendless.host.common import rpc
from sendless.host.common.ttl_cache import LockedCache
from sendless.host.common.wire import Code, LaneError
from sendless.host.page.config import AgentConfig
from sendless.host.page.mail import KEPT_SECONDS, OVER_QUOTA, TIMEOUT_SECONDS
from sendless.host.renderer.client import Renderer, RendererUnavailable, RenderFailed
from sendless.host.renderer.mime_results import Heading


@dataclass
class Headings:
    """A message that Gmail no longer has is None. One that is missing could not be fetched, for `problem`."""

    found: dict[tuple[str, str], Heading | None] = field(default_factory=dict)  # by mailbox and id
    problem: str = ""


class HeadingCache:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer, self._cache = renderer, LockedCache[list[Heading]](maxsize=5000, ttl=KEPT_SECONDS)

    def get(self, agent: AgentConfig, messages: Iterable[tuple[str, str]]) -> Headings:
        """For pairs of a mailbox and an id. A failure costs only the headings, so it is not raised."""
        result, missing = Headings(), dict[str, list[str]]()
        for mailbox, message_id in dict.fromkeys(messages):
            if (cached := self._cache.get((agent.name, mailbox, message_id))) is not None:
                result.found[mailbox, message_id] = next(iter(cached), None)
            elif mailbox in agent.accounts:
                missing.setdefault(mailbox, []).append(message_id)
        for mailbox, ids in missing.items():
            fetched: dict[str, Heading | None] = {}
            try:
                fetched = self._fetch(agent, mailbox, ids)
                cause = "" if len(fetched) == len(ids) else "Gmail did not answer. Try again shortly."
            except LaneError as error:
                limited = error.code is Code.RATE_LIMITED
                cause = OVER_QUOTA if limited else "Gmail cannot be reached. Health says more."
            except (RendererUnavailable, RenderFailed):
                cause = "The part that makes mail safe to show did not answer. Try again shortly."
            result.problem = result.problem or cause
            for message_id, heading in fetched.items():
                self._cache.put((agent.name, mailbox, message_id), [heading] if heading else [])
                result.found[mailbox, message_id] = heading
        return result

    def _fetch(self, agent: AgentConfig, mailbox: str, ids: list[str]) -> dict[str, Heading | None]:
        found = rpc.call(agent.activity_socket, "headers", {"mailbox": mailbox, "ids": ids}, TIMEOUT_SECONDS)
        present = {each: pairs for each, pairs in found.items() if pairs is not None}
        headings: dict[str, Heading | None] = {each: None for each in found if each not in present}
        with suppress(ValueError):  # a forged answer of another length
            rendered = self._renderer.call(
                list[Heading], "headings", json.dumps([*present.values()]).encode()
            )
            headings |= dict(zip(present, rendered, strict=True))
        return headings
