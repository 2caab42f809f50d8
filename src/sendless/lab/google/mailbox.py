"""One account's mail, labels and settings."""

import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from email.utils import formatdate
from functools import cached_property
from itertools import count

from sendless.lab.google import mime
from sendless.lab.google.query import Candidate, compile_query, includes_spam_trash, label_key
from sendless.lab.google.wire import api_error, invalid, not_found
from sendless.lab.web import Json

SYSTEM_LABELS = (
    *("CHAT", "SENT", "INBOX", "IMPORTANT", "TRASH", "DRAFT", "SPAM", "STARRED", "UNREAD"),
    *(f"CATEGORY_{name}" for name in ("FORUMS", "UPDATES", "PERSONAL", "PROMOTIONS", "SOCIAL")),
)
MAX_MESSAGE_BYTES = 35 * 1024 * 1024


@dataclass
class Message:
    id: str
    thread_id: str
    raw: bytes
    root: mime.Part
    labels: list[str]
    received: float
    listed_from: float = 0

    @cached_property
    def text(self) -> str:
        return self.root.text()


class Mailbox:
    def __init__(self, account: str, clock: Callable[[], float]) -> None:
        self.account, self._clock = account, clock
        self._ids = count(int(clock() * 1000) << 20)
        self.messages: dict[str, Message] = {}  # oldest first, drafts' messages included
        self.drafts: dict[str, Message] = {}  # by draft id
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
        if messages := [message for message in self.messages.values() if message.thread_id == thread_id]:
            return messages
        raise not_found()

    def draft(self, draft_id: str) -> Message:
        if draft_id not in self.drafts:
            raise not_found()
        return self.drafts[draft_id]

    def search(self, query: str = "", *, include_spam_trash: bool = False) -> list[Message]:
        """Newest first."""
        matches, now = compile_query(query), self._clock()
        hidden = set() if include_spam_trash or includes_spam_trash(query) else {"SPAM", "TRASH"}
        listed = (m for m in self.messages.values() if m.listed_from <= now and hidden.isdisjoint(m.labels))
        found = (message for message in listed if matches(self._candidate(message)))
        return sorted(found, key=lambda message: (message.received, message.id), reverse=True)

    def deliver(self, raw: bytes, labels: Iterable[str] = ("INBOX", "UNREAD"), age: float = 0) -> Message:
        """Store `raw` as received `age` seconds ago, and apply the filters. A label is an id or a name."""
        ids = {name: label for label, name in self.labels.items()}
        label_ids = [label if label in self.labels else ids[label] for label in labels]
        root = mime.parse(raw)
        message = self._store(raw, root, label_ids, _find_thread(root, self.messages.values()), age)
        if "INBOX" in label_ids:
            self._apply_filters(message)
        return message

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
        del self.messages[self.draft(draft_id).id], self.drafts[draft_id]

    def send(self, raw: bytes, thread_id: str = "") -> Message:
        return self._submit(raw, "SENT", thread_id)

    def send_draft(self, draft_id: str) -> Message:
        draft = self.draft(draft_id)
        sent = self._submit(draft.raw, "SENT", draft.thread_id, replaces=draft)
        del self.drafts[draft_id]
        return sent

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
                labels = dict.fromkeys(message.labels + add)
                message.labels = [label for label in labels if label not in remove]

    def _apply_filters(self, message: Message) -> None:
        """Only the filters that have a query run, and only their labels take effect."""
        for stored in self.settings["filters"]:
            query, action = stored.get("criteria", {}).get("query"), stored.get("action", {})
            if query and compile_query(query)(self._candidate(message)):
                labels = dict.fromkeys([*message.labels, *action.get("addLabelIds", ())])
                removed = action.get("removeLabelIds", ())
                message.labels = [label for label in labels if label in self.labels and label not in removed]

    def _candidate(self, message: Message) -> Candidate:
        labels = {label_key(self.labels[label]) for label in message.labels}
        return Candidate(message.root, message.text, labels, message.received, self._clock())

    def _submit(self, raw: bytes, label: str, thread_id: str, replaces: Message | None = None) -> Message:
        if len(raw) > MAX_MESSAGE_BYTES:
            raise api_error(413, "uploadTooLarge", "Request Entity Too Large")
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
            del self.messages[replaces.id]
        return message

    def _store(self, raw: bytes, root: mime.Part, labels: list[str], thread: str, age: float = 0) -> Message:
        message_id = f"{next(self._ids):x}"
        message = Message(message_id, thread or message_id, raw, root, labels, self._clock() - age)
        self.messages[message_id] = message
        return message


def _validate_id(value: str) -> None:
    if not re.fullmatch(r"[0-9a-f]{1,16}", value):
        raise invalid("Invalid id value")


def _find_thread(root: mime.Part, others: Iterable[Message]) -> str:
    """Gmail joins a thread only when the reply headers name one of its messages and the subjects match."""
    references = re.findall(r"<[^<>]+>", root.header("references") + root.header("in-reply-to"))
    for other in others if references else ():
        is_referenced = other.root.header("message-id").strip() in references
        if is_referenced and _base_subject(other.root) == _base_subject(root):
            return other.thread_id
    return ""


def _base_subject(root: mime.Part) -> str:
    return " ".join(re.sub(r"(?i)^(\s*(re|fwd?):)+", "", root.header("subject")).split())
