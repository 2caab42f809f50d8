"""The organizing tools. Each acts on one message or thread that is named by its id, never on a query."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from sendless.host.common.operations import LaneKind
from sendless.host.common.refusal import Refusal
from sendless.host.gate import fetch, idempotency
from sendless.host.gate.admission import Write
from sendless.host.gate.call import Answer, Call
from sendless.host.gate.digest import digest
from sendless.host.gate.drafts.replies import headers_of
from sendless.host.gate.organize import changes, proof
from sendless.host.gate.organize.changes import Change
from sendless.host.gate.store.ledger import Intent, Kind
from sendless.host.gate.tools import catalog
from sendless.host.gate.tools.declaration import Arguments, GmailId, tool
from sendless.host.mail.sanitize import clean_line

_ACTIONS = {name: action for name, (action, _) in catalog.TOOLS.items() if action}

LabelName = Annotated[str, Field(min_length=1, max_length=225)]


class ChangeArguments(Arguments):
    idempotency_key: idempotency.Key
    evidence: str | None = Field(
        None, max_length=1000, description="Why. Needed when the owner has set changes to be only proposed."
    )
    confidence: float | None = Field(None, ge=0, le=1, description="How sure you are. Goes with evidence.")


class MailArguments(ChangeArguments):
    message_id: GmailId | None = None
    thread_id: GmailId | None = Field(None, description="In place of message_id, for a whole thread.")

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if bool(self.message_id) == bool(self.thread_id):
            raise ValueError("give either message_id or thread_id")
        return self

    @property
    def target(self) -> dict[str, str]:
        return self.model_dump(include={"message_id", "thread_id"}, exclude_none=True)


class LabelArguments(MailArguments):
    add: list[LabelName] = Field([], max_length=20)
    remove: list[LabelName] = Field([], max_length=20)


class NewLabelArguments(ChangeArguments):
    name: LabelName


class Step(NamedTuple):
    """A change, ready to be proposed or applied."""

    arguments: Mapping[str, object]  # for the lane
    plan: Mapping[str, Any]  # for its proof
    described: Mapping[str, Any]  # for its receipt
    context: Mapping[str, Any]  # for the person who reads the report
    needed: bool


@tool
def label(call: Call, arguments: LabelArguments) -> Answer:
    """Add labels to a message or a thread, or remove them. You may use these labels and no others: {labels}.

    Every organizing tool answers with a receipt. If it says `"applied": false`, the change was only proposed
    to the owner. After a time-out or a held attempt, repeat the call with the same `idempotency_key`.
    """
    add, remove = (
        tuple(sorted({changes.permitted(name, call.policy.labels) for name in names}))
        for names in (arguments.add, arguments.remove)
    )
    if not (add or remove) or set(add) & set(remove):
        raise Refusal("Name at least one label, either in `add` or in `remove`.")
    return _relabel(call, "label", arguments, Change(add, remove))


@tool
def create_label(call: Call, arguments: NewLabelArguments) -> Answer:
    """Create a label that the mailbox does not have yet. It has to be one of these: {labels}."""
    name = changes.permitted(arguments.name, call.policy.labels)

    def step() -> Step:
        call.require("label", label=name)
        missing = changes.label_id(name, proof.labels(call)) is None
        return Step({"name": name}, {"label": name}, {"label": name}, {}, missing)

    return _once(call, "create_label", "create_label", arguments, name, step)


@tool
def archive(call: Call, arguments: MailArguments) -> Answer:
    """Take a message or a thread out of the inbox. It can still be found, and restore undoes this."""
    return _relabel(call, "archive", arguments, changes.FIXED["archive"])


@tool
def mark_read(call: Call, arguments: MailArguments) -> Answer:
    """Mark a message or a thread as read."""
    return _relabel(call, "mark_read", arguments, changes.FIXED["mark_read"])


@tool
def mark_unread(call: Call, arguments: MailArguments) -> Answer:
    """Mark a message or a thread as unread."""
    return _relabel(call, "mark_unread", arguments, changes.FIXED["mark_unread"])


@tool
def trash(call: Call, arguments: MailArguments) -> Answer:
    """Move a message or a thread to the trash. restore undoes this, until Gmail empties it after 30 days."""
    return _relabel(call, "trash", arguments, changes.FIXED["trash"])


@tool
def restore(call: Call, arguments: MailArguments) -> Answer:
    """Undo an archive or a trash: put a message or a thread back in the inbox.

    What you trashed when it was already archived goes back to the archive.
    """
    return _relabel(call, "restore", arguments, changes.FIXED["restore"])


def _relabel(call: Call, action: str, arguments: MailArguments, change: Change) -> idempotency.Receipt:
    operation = "modify_thread" if arguments.thread_id else "modify_message"
    step = partial(_relabelling, call, action, arguments.target, change)
    return _once(call, action, operation, arguments, [arguments.target, change], step)


def _relabelling(call: Call, action: str, target: Mapping[str, str], named: Change) -> Step:
    messages, labels = proof.messages(call, target), proof.labels(call)
    real = [message["id"] for message in messages if "DRAFT" not in message.get("labelIds", ())]
    names_given = named if action == "label" else Change((), ())
    fetch.require_change(call, _ACTIONS[action], real or [each["id"] for each in messages], *names_given)
    before = changes.changeable(action, {message["id"]: message.get("labelIds", ()) for message in messages})
    current = {label for labelled in before.values() for label in labelled}
    if action == "restore" and "TRASH" in current and _trashed_from_the_archive(call, target):
        named = changes.UNTRASH
    change = _as_ids(call, named, labels) if action == "label" else named
    names = {label["id"]: label["name"] for label in labels}
    headers = headers_of(next(message for message in messages if message["id"] in before))
    return Step(
        {**target, "add": list(change.add), "remove": list(change.remove)},
        {"target": target, "change": change, "before": before},
        {**target, "add": named.add, "remove": named.remove},
        {
            "from": clean_line(headers.get("from")),
            "subject": clean_line(headers.subject),
            "current_labels": sorted(names.get(label, label) for label in current),
        },
        needed=not all(map(change.shown_by, before.values())),
    )


def _as_ids(call: Call, named: Change, labels: Sequence[Mapping[str, Any]]) -> Change:
    ids = {name: changes.label_id(name, labels) for name in (*named.add, *named.remove)}
    # A label whose creation was only proposed does not exist, and may be proposed for mail all the same.
    if call.policy.organize == "apply" and (missing := [name for name in named.add if ids[name] is None]):
        raise Refusal(f'The label "{missing[0]}" does not exist yet. Call create_label first.')
    add, remove = (tuple(filter(None, map(ids.get, names))) for names in named)
    return Change(add, remove)


def _trashed_from_the_archive(call: Call, target: Mapping[str, str]) -> bool:
    last = call.ledger.last_change(call.mailbox, target, "trash")
    return last is not None and not any({"INBOX", "TRASH"} & set(had) for had in last.plan["before"].values())


def _once(
    call: Call,
    action: str,
    operation: str,
    arguments: ChangeArguments,
    what: object,
    prepare: Callable[[], Step],
) -> idempotency.Receipt:
    proposing = call.policy.organize == "propose"
    if proposing and (not (arguments.evidence or "").strip() or arguments.confidence is None):
        raise Refusal("Changes are only proposed to the owner, who needs your `evidence` and `confidence`.")
    kind: Kind = "proposal" if proposing else "change"
    lane: LaneKind = "read" if proposing else "organize"
    request = digest([action, what])
    with call.ledger.turn(call.mailbox):
        if earlier := call.ledger.find(call.mailbox, kind, arguments.idempotency_key):
            reconcile = partial(proof.reconcile, call, earlier)
            return idempotency.repeat(
                call, lane, "list_labels" if proposing else operation, request, earlier, reconcile
            )
        step = prepare()
        described = {"action": action, **step.described}
        payload = idempotency.bound_digest(call, lane, described)
        write = Write(payload, changes=call.policy.organize)
        identity = call.admit(lane, "list_labels") if proposing else call.admit(lane, operation, write)
        grounds = {"evidence": arguments.evidence, "confidence": arguments.confidence}
        plan = {
            **step.plan,
            "summary": {**described, **step.context, **grounds},
            "receipt": {**described, **idempotency.provenance(call, identity)},
        }
        intent = Intent(call.mailbox, kind, arguments.idempotency_key, request, payload, plan)
        if proposing:
            return idempotency.without_writing(call, intent, "proposed", applied=False, proposed=True)
        if not step.needed:
            return idempotency.without_writing(call, intent, "already so", applied=True, proved=True)
        attempt = idempotency.carry_out(
            call, intent, lane, operation, step.arguments, accepted=lambda _: "accepted"
        )
        return idempotency.conclude(call, attempt, partial(proof.reconcile, call, attempt))


TOOLS = (label, create_label, archive, mark_read, mark_unread, trash, restore)
