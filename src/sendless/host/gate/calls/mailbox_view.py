"""A mailbox as it is during one call.

The call's first request to Gmail also asks what has changed, in the same batch. No cached label is used
before that has been answered, so nothing here is older than the call.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sendless.host.common.wire import Code
from sendless.host.gate.calls.label_cache import LabelCache, Metadata
from sendless.host.gate.calls.lanes import LaneFailure, LaneSession, NotFound, Outcome, Read, value_of

_LABELS = Read("labels.list")
_SEND_AS = Read("settings.get", {"name": "sendAs"})


def get_message(message_id: str, format: str) -> Read:
    return Read("messages.get", {"id": message_id, "format": format})


class MailboxView:
    """Not safe to share between threads. Nothing that it returns has been put to the rules."""

    def __init__(self, lanes: LaneSession, cache: LabelCache, *, shared: bool) -> None:
        self._lanes, self._cache = lanes, cache
        self._settings_needed = (_LABELS, _SEND_AS) if shared else (_LABELS,)
        self.refresh()

    def refresh(self) -> None:
        """Look at Gmail anew from here on, as after a write."""
        self._is_current = False
        self._settings: dict[str, Outcome] = {}
        self._looked_up: set[str] = set()
        # What this call has fetched, which the cache may have declined or dropped.
        self._messages: dict[str, Metadata] = {}
        self._threads: dict[str, list[Metadata]] = {}

    def fetch(self, *reads: Read) -> list[Outcome]:
        """One batch. The labels in its answers are remembered."""
        position, extra = self._cache.position, []
        if not self._is_current:
            history = Read("history.list", {"start": str(position)})
            extra = [Read("getProfile") if position is None else history]
            extra += [read for read in self._settings_needed if read.method not in self._settings]
        outcomes = self._lanes.read(*reads, *extra)
        for read, outcome in zip((*reads, *extra), outcomes, strict=True):
            self._remember(position, read, outcome)
        if extra:
            self._catch_up(position, outcomes[len(reads)])
        return outcomes[: len(reads)]

    def get(self, read: Read) -> Any:
        return value_of(self.fetch(read)[0])

    def messages(self, ids: Sequence[str]) -> dict[str, Metadata]:
        """In order, without those that are gone."""
        if ids and not self._is_current:
            self.fetch()
        found = {each: self._known(each) for each in ids}
        missing = [each for each in ids if found[each] is None]
        outcomes = self.fetch(*(get_message(each, "minimal") for each in missing))
        for each, outcome in zip(missing, outcomes, strict=True):
            if not isinstance(outcome, NotFound):
                found[each] = Metadata.parse(value_of(outcome))
        return {each: metadata for each, metadata in found.items() if metadata}

    def known_thread(self, thread_id: str) -> list[Metadata]:
        """Empty if it would have to be fetched."""
        if not self._is_current:
            self.fetch()
        return self._cache.thread(thread_id) or self._threads.get(thread_id, [])

    def thread(self, thread_id: str) -> list[Metadata]:
        """Oldest first."""
        # One that is not cached at all is fetched in the same batch as the changes.
        if (self._is_current or self._cache.thread(thread_id)) and (known := self.known_thread(thread_id)):
            return known
        self.get(Read("threads.get", {"id": thread_id, "format": "minimal"}))
        return self.known_thread(thread_id)

    def labels(self) -> list[Mapping[str, Any]]:
        return self._setting(_LABELS).get("labels") or []

    def label_names(self, label_ids: Sequence[str]) -> tuple[str, ...]:
        """A system label's name is its id. A label that has been deleted is left out."""
        own = {each for each in label_ids if each.startswith("Label_")}
        if not own:
            return tuple(label_ids)
        if unknown := own - self._looked_up - {label["id"] for label in self.labels()}:
            self._looked_up |= unknown
            del self._settings[_LABELS.method]  # it may have been made during this call
        names = {label["id"]: label["name"] for label in self.labels()}
        return tuple(names.get(each, each) for each in label_ids if each in names or each not in own)

    def send_as(self) -> list[Mapping[str, Any]]:
        return self._setting(_SEND_AS).get("sendAs") or []

    def _setting(self, read: Read) -> Any:
        if read.method not in self._settings:
            [self._settings[read.method]] = self._lanes.read(read)
        return value_of(self._settings[read.method])

    def _known(self, message_id: str) -> Metadata | None:
        return self._cache.message(message_id) or self._messages.get(message_id)

    def _remember(self, position: int | None, read: Read, outcome: Outcome) -> None:
        if read in (_LABELS, _SEND_AS):
            self._settings[read.method] = outcome
        elif read.method in ("messages.get", "threads.get") and not isinstance(outcome, LaneFailure):
            thread_id = outcome["id"] if read.method == "threads.get" else None
            messages = [*map(Metadata.parse, outcome.get("messages", ()) if thread_id else [outcome])]
            self._messages |= {message.id: message for message in messages}
            if thread_id:
                self._threads[thread_id] = messages
            self._cache.store(position, messages, thread_id)

    def _catch_up(self, position: int | None, outcome: Outcome) -> None:
        """Gmail keeps its history for as little as a few hours. A long one is not worth paging through."""
        expired = isinstance(outcome, LaneFailure) and outcome.code in (Code.NOT_FOUND, Code.REFUSED)
        page = self._lanes.get(Read("getProfile")) if expired else value_of(outcome)
        if position is None or expired or "nextPageToken" in page:
            self._is_current = self._cache.restart(position, int(page["historyId"]))
        else:
            self._is_current = self._cache.follow(position, page)
        if not self._is_current:
            self.fetch()
