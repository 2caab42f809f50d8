"""One account's mail, labels and settings."""

import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from email.utils import formatdate
from itertools import count

from sendless.lab.google import mime
from sendless.lab.google.history import History
from sendless.lab.google.query import Candidate, compile_query, includes_spam_trash, label_key, requires_label
from sendless.lab.google.wire import api_error, invalid, not_found, too_large
from sendless.lab.web import Json

SYSTEM_LABELS = (
    *("CHAT", "SENT", "INBOX", "IMPORTANT", "TRASH", "DRAFT", "SPAM", "STARRED", "UNREAD"),
    *(f"CATEGORY_{name}" for name in ("FORUMS", "UPDATES", "PERSONAL", "PROMOTIONS", "SOCIAL")),
)
MAX_MESSAGE_BYTES = 35 * 1024 * 1024
_OLD_MAIL = b"From: archive@example.org\r\nSubject: Old news\r\n\r\nNothing to do.\r\n"


@dataclass(slots=True, eq=False)
class Message:
    id: str
    thread_id: str
    raw: bytes
    root: mime.Part
    labels: list[str]
    received: float
    history_id: int  # of its latest change
    listed_from: float = 0


class Mailbox:
    def __init__(self, account: str, clock: Callable[[], float]) -> None:
        self.account, self._clock = account, clock
        self._ids = count(int(clock() * 1000) << 20)
        self.messages: dict[str, Message] = {}  # oldest first, drafts' messages included
        self.drafts: dict[str, Message] = {}  # by draft id
        self.history = History()
        # What `fill` adds has no label. Skipping it keeps a search by label quick in a huge mailbox.
        self._recent: dict[str, Message] = {}
        self._threads: defaultdict[str, list[Message]] = defaultdict(list)
        self._by_rfc_id: defaultdict[str, list[Message]] = defaultdict(list)
        self.labels = {name: name for name in SYSTEM_LABELS}  # names by id
        self.settings: Json = {
            "sendAs": [{"sendAsEmail": account, "displayName": "", "isPrimary": True, "isDefault": True}],
            "filters": [],
            "forwardingAddresses": [],
            "autoForwarding": {"enabled": False},
            "vacation": {"enableAutoReply": False},
        }

    def message(self, message_id: str) -> Message:
        _validate_id(message_id)
        if message_id not in self.messages:
            raise not_found()
        return self.messages[message_id]

    def thread(self, thread_id: str) -> list[Message]:
        _validate_id(thread_id)
        if messages := self._threads.get(thread_id):
            return list(messages)
        raise not_found()

    def draft(self, draft_id: str) -> Message:
        if draft_id not in self.drafts:
            raise not_found()
        return self.drafts[draft_id]

    def search(self, query: str = "", *, include_spam_trash: bool = False) -> Iterator[Message]:
        """The last to be stored is first, whatever its date."""
        matches, now = compile_query(query), self._clock()
        hidden = set() if include_spam_trash or includes_spam_trash(query) else {"SPAM", "TRASH"}
        stored = (
            [self._recent[key] for key in sorted(self._recent)]
            if requires_label(query)
            else self.messages.values()
        )
        listed = (m for m in reversed(stored) if m.listed_from <= now and hidden.isdisjoint(m.labels))
        return (message for message in listed if matches(self._candidate(message)))

    def deliver(self, raw: bytes, labels: Iterable[str] = ("INBOX", "UNREAD"), age: float = 0) -> Message:
        """Store `raw` as received `age` seconds ago, and apply the filters. A label is an id or a name."""
        ids = {name: label for label, name in self.labels.items()}
        label_ids = [label if label in self.labels else ids[label] for label in labels]
        root = mime.parse(raw)
        parents = (each for reference in _references(root) for each in self._by_rfc_id.get(reference, ()))
        thread = _find_thread(root, (parent for parent in parents if parent.id in self.messages))
        message = self._store(raw, root, label_ids, thread, age)
        if "INBOX" in label_ids:
            self._apply_filters(message)
        return message

    def fill(self, count: int) -> None:
        root, received = mime.parse(_OLD_MAIL), self._clock() - 365 * 86400
        for _ in range(count):
            message_id = f"{next(self._ids):x}"
            message = Message(message_id, message_id, _OLD_MAIL, root, [], received, self.history.id)
            self.messages[message_id], self._threads[message_id] = message, [message]

    def delete(self, message_id: str) -> None:
        """For good, with its draft if it has one."""
        if message := self.messages.pop(message_id, None):
            self._recent.pop(message_id, None)
            self._threads[message.thread_id].remove(message)
            self.drafts = {key: draft for key, draft in self.drafts.items() if draft is not message}
            self.history.record("messagesDeleted", message_id, message.thread_id)

    def create_draft(self, raw: bytes, thread_id: str = "") -> str:
        draft_id = f"r{secrets.choice(('', '-'))}{secrets.randbelow(9 * 10**18) + 10**18}"
        self.drafts[draft_id] = self._submit(raw, "DRAFT", thread_id)
        return draft_id

    def update_draft(self, draft_id: str, raw: bytes, thread_id: str = "") -> Message:
        """The draft keeps its id, and its message gets a new one."""
        old = self.draft(draft_id)
        self.drafts[draft_id] = self._submit(raw, "DRAFT", thread_id, replaces=old)
        return self.drafts[draft_id]

    def delete_draft(self, draft_id: str) -> None:
        self.delete(self.draft(draft_id).id)

    def send(self, raw: bytes, thread_id: str = "") -> Message:
        return self._submit(raw, "SENT", thread_id)

    def send_draft(self, draft_id: str) -> Message:
        draft = self.draft(draft_id)
        return self._submit(draft.raw, "SENT", draft.thread_id, replaces=draft)

    def create_label(self, name: str) -> str:
        if not name.strip() or name.upper() in SYSTEM_LABELS:
            raise invalid("Invalid label name")
        if name.lower() in map(str.lower, self.labels.values()):
            raise api_error(409, "aborted", "Label name exists or conflicts")
        label = f"Label_{len(self.labels) - len(SYSTEM_LABELS) + 1}"
        self.labels[label] = name
        return label

    def modify(self, messages: list[Message], add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        add, remove = list(add), list(remove)
        for label in add + remove:
            if label not in self.labels or label in ("SENT", "DRAFT"):
                raise invalid(f"Invalid label: {label}")
        if not add + remove:
            raise invalid("No label add or removes specified")
        if {"TRASH", "SPAM"}.intersection(add):
            remove.append("INBOX")
        for message in messages:
            if "DRAFT" not in message.labels:  # a draft can have no other label
                self._relabel(message, add, remove)

    def _relabel(self, message: Message, add: list[str], remove: list[str]) -> None:
        before = message.labels
        message.labels = [label for label in dict.fromkeys(before + add) if label not in remove]
        self._recent[message.id] = message
        for change, labels in (
            ("labelsAdded", [label for label in message.labels if label not in before]),
            ("labelsRemoved", [label for label in before if label not in message.labels]),
        ):
            if labels:
                message.history_id = self.history.record(change, message.id, message.thread_id, labels)

    def _apply_filters(self, message: Message) -> None:
        """Only the filters that have a query run, and only their labels take effect."""
        for stored in self.settings["filters"]:
            query, action = stored.get("criteria", {}).get("query"), stored.get("action", {})
            if query and compile_query(query)(self._candidate(message)):
                known = [label for label in action.get("addLabelIds", ()) if label in self.labels]
                self._relabel(message, known, action.get("removeLabelIds", []))

    def _candidate(self, message: Message) -> Candidate:
        labels = {label_key(self.labels[label]) for label in message.labels}
        return Candidate(message.root, labels, message.received, self._clock())

    def _submit(self, raw: bytes, label: str, thread_id: str, replaces: Message | None = None) -> Message:
        if len(raw) > MAX_MESSAGE_BYTES:
            raise too_large()
        # Gmail replaces the Message-ID, so a client cannot use it to recognize its own draft.
        raw = mime.set_header(raw, "Message-Id", f"<CA{secrets.token_hex(16)}@mail.gmail.com>")
        raw = mime.set_header(raw, "Date", formatdate(self._clock()))
        root = mime.parse(raw)
        if not root.header("from"):
            raw = mime.set_header(raw, "From", self.account)
            root = mime.parse(raw)
        if label == "SENT" and not any(map(root.header, ("to", "cc", "bcc"))):
            raise invalid("Recipient address required")
        thread = self.thread(thread_id) if thread_id else []
        only_message = thread == [replaces]
        message = self._store(raw, root, [label], thread_id if only_message else _find_thread(root, thread))
        if replaces:
            self.delete(replaces.id)
        return message

    def _store(self, raw: bytes, root: mime.Part, labels: list[str], thread: str, age: float = 0) -> Message:
        message_id = f"{next(self._ids):x}"
        thread = thread or message_id
        added = self.history.record("messagesAdded", message_id, thread)
        message = Message(message_id, thread, raw, root, labels, self._clock() - age, added)
        self.messages[message_id] = self._recent[message_id] = message
        self._threads[thread].append(message)
        self._by_rfc_id[root.header("message-id").strip()].append(message)
        return message


def _validate_id(value: str) -> None:
    if not re.fullmatch(r"[0-9a-f]{1,16}", value):
        raise invalid("Invalid id value")


def _find_thread(root: mime.Part, others: Iterable[Message]) -> str:
    """Gmail joins a thread only when the reply headers name one of its messages and the subjects match."""
    references = _references(root)
    for other in others if references else ():
        is_referenced = other.root.header("message-id").strip() in references
        if is_referenced and _base_subject(other.root) == _base_subject(root):
            return other.thread_id
    return ""


def _references(root: mime.Part) -> list[str]:
    return re.findall(r"<[^<>]+>", root.header("references") + root.header("in-reply-to"))


def _base_subject(root: mime.Part) -> str:
    return " ".join(re.sub(r"(?i)^(\s*(re|fwd?):)+", "", root.header("subject")).split())
