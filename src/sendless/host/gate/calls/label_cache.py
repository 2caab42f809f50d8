"""What can change about a mailbox's messages: their labels, and which of them make up a thread."""

import threading
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from cachetools import LRUCache

MAX_MESSAGES = 5000
_EPOCH = datetime.fromtimestamp(0, UTC)
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH).days * 86400


class Metadata(NamedTuple):
    """Gmail's own record of a message."""

    id: str
    thread_id: str
    label_ids: tuple[str, ...]
    internal_date: int  # in milliseconds
    history_id: int  # of the latest change that `label_ids` includes

    @classmethod
    def parse(cls, resource: Mapping[str, Any]) -> Self:
        date, history_id = (int(resource.get(key, 0)) for key in ("internalDate", "historyId"))
        return cls(
            resource["id"], resource["threadId"], tuple(resource.get("labelIds", ())), date, history_id
        )

    @property
    def received(self) -> datetime:
        """Imported mail takes its date from a header, so it can be anything."""
        return _EPOCH + timedelta(seconds=min(max(self.internal_date // 1000, 0), _LATEST))


class LabelCache:
    """Safe to share between threads. Every entry is at least as new as `position` in Gmail's history.

    So a call that has brought `position` up to date may use any entry.
    """

    def __init__(self) -> None:
        self.position: int | None = None
        self._lock = threading.Lock()
        self._messages: LRUCache[str, Metadata] = LRUCache(MAX_MESSAGES)
        self._threads: LRUCache[str, tuple[str, ...]] = LRUCache(MAX_MESSAGES, getsizeof=len)

    def message(self, message_id: str) -> Metadata | None:
        with self._lock:
            return self._messages.get(message_id)

    def thread(self, thread_id: str) -> list[Metadata] | None:
        with self._lock:
            ids = self._threads.get(thread_id, ())
            found = [self._messages[each] for each in ids if each in self._messages]
            return found if ids and len(found) == len(ids) else None

    def store(self, position: int | None, messages: Sequence[Metadata], thread_id: str | None = None) -> None:
        """`position` is from before the request. If it has moved since, a change may have been missed."""
        with self._lock:
            if position is not None and position == self.position:
                self._messages.update({message.id: message for message in messages})
                if thread_id and len(messages) <= MAX_MESSAGES:
                    self._threads[thread_id] = tuple(message.id for message in messages)

    def follow(self, start: int, page: Mapping[str, Any]) -> bool:
        """Apply a complete answer of `history.list`. Returns whether it joins on to what the cache holds."""
        with self._lock:
            if self.position is None or start > self.position:
                return False
            for record in page.get("history", ()):
                if int(record["id"]) > self.position:
                    self._apply(record)
            self.position = max(self.position, int(page["historyId"]))
            return True

    def restart(self, position: int | None, new_position: int) -> bool:
        """Forget everything, unless another call has moved the position. Returns whether it did."""
        with self._lock:
            if position != self.position:
                return False
            self._messages.clear()
            self._threads.clear()
            self.position = new_position
            return True

    def _apply(self, record: Mapping[str, Any]) -> None:
        for kind, exists in (("messagesAdded", True), ("messagesDeleted", False)):
            for message in (change["message"] for change in record.get(kind, ())):
                if (message["id"] in self._threads.get(message["threadId"], ())) != exists:
                    self._threads.pop(message["threadId"], None)
                if not exists:
                    self._messages.pop(message["id"], None)
        for kind in ("labelsAdded", "labelsRemoved"):
            for change in record.get(kind, ()):
                known = self._messages.get(change["message"]["id"])
                if known and int(record["id"]) > known.history_id:
                    kept = [label for label in known.label_ids if label not in change["labelIds"]]
                    added = change["labelIds"] if kind == "labelsAdded" else ()
                    self._messages[known.id] = known._replace(label_ids=(*kept, *added))
