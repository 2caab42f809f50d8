"""A mailbox's changes, as `history.list` gives them."""

from bisect import bisect_right
from collections.abc import Sequence

from sendless.lab.google.wire import not_found
from sendless.lab.web import Json


class History:
    def __init__(self) -> None:
        self.id = self._oldest = 1000
        self._records: list[Json] = []

    def record(self, change: str, message_id: str, thread_id: str, labels: Sequence[str] = ()) -> int:
        """`change` is the record's key, such as labelsAdded. Google promises only the ids of its message."""
        self.id += 7  # ids rise, with gaps
        message = {"id": message_id, "threadId": thread_id}
        detail = {"message": message, **({"labelIds": list(labels)} if labels else {})}
        self._records.append({"id": str(self.id), "messages": [message], change: [detail]})
        return self.id

    def since(self, start: int) -> list[Json]:
        if not self._oldest <= start <= self.id:
            raise not_found()
        return self._records[bisect_right(self._records, start, key=lambda record: int(record["id"])) :]

    def expire(self) -> None:
        self._oldest, self._records = self.id, []
