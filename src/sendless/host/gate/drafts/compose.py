"""From the agent's arguments to the whole draft, so that gog has nothing to fill in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import MAX_ATTACHED, MAX_FILES
from sendless.host.gate import send_as
from sendless.host.gate.call import Call
from sendless.host.gate.digest import digest
from sendless.host.gate.drafts import addresses, forwards, identity, replies
from sendless.host.gate.drafts.arguments import (
    BodyFormat,
    CreateArguments,
    DraftArguments,
    Mode,
    UpdateArguments,
)
from sendless.host.gate.drafts.content import FIELDS, Content, File, normal_body, one_line
from sendless.host.gate.fetch import Mail, draft_facts, fetch, load, require_forwardable, unblocked
from sendless.host.gate.file_transfer import attached
from sendless.host.gate.refusal import NotAllowed
from sendless.host.gate.send_as import SendAs
from sendless.host.mail.message import Message
from sendless.host.policy.model import ReplyGuard

_LONGEST_SUBJECT = 900  # gog does not fold a header, and a line of mail ends at 998
_GUARDED: dict[ReplyGuard, str] = {
    "auto-responder": "an auto-responder or a no-reply address",
    "list": "a mailing list or a bulk sender",
    "bounce": "a mail system reporting a bounce",
    "self": "this mailbox itself",
}


@dataclass(frozen=True)
class Origin:
    """What a later update has to know about how a draft began."""

    mode: Mode
    body_format: BodyFormat
    source: str = ""  # the id of the message answered or forwarded
    anchor: str = ""  # the id of the message that a reply threads on
    carried: int = 0  # how many of its files, counted from the first, came with the forwarded message


def created(call: Call, arguments: CreateArguments) -> tuple[Content, Origin]:
    origin = Origin(arguments.mode, arguments.body_format or "plain")
    content, original, source = Content(), None, None
    if arguments.mode != "new":
        source = _source(call, arguments)
        origin = replace(origin, source=source.id)
        if arguments.mode == "forward":
            original = _forwardable(call, source)
            content = Content(
                subject=forwards.subject(original)[:_LONGEST_SUBJECT], files=forwards.files(original)
            )
            origin = replace(origin, carried=len(content.files))
        else:
            content, anchor = _reply(call, source, everyone=arguments.mode == "reply_all")
            origin = replace(origin, anchor=anchor)
    given = {field: people for field, people in arguments.recipients().items() if people}
    came_to = source.address if source else None
    author = identity.chosen(call, arguments.from_address, came_to=came_to, is_reply=bool(origin.anchor))
    content = replace(content, sender=author.address, reply_to=author.reply_to, **given)  # type: ignore[arg-type]
    content = _with_body(content, origin, arguments.body or "", original, author)
    return _permitted(call, _finished(call, content, origin, arguments), source), origin


def updated(
    call: Call, arguments: UpdateArguments, content: Content, origin: Origin
) -> tuple[Content, Origin]:
    origin = replace(origin, body_format=arguments.body_format or origin.body_format)
    if origin.anchor:
        # gog would fail on a message that is gone, and any failure of a write ends in a hold.
        call.lane("draft", "get_message", message_id=origin.anchor, format="metadata")
    author = identity.chosen(call, content.sender)  # which may have been taken from the agent since
    if arguments.body is not None:
        original = _forwardable(call, fetch(call, origin.source)) if origin.mode == "forward" else None
        content = _with_body(content, origin, arguments.body, original, author)
    content = _finished(call, replace(content, **arguments.recipients()), origin, arguments)  # type: ignore[arg-type]
    source = load(call, origin.source) if origin.source and call.depends_on_mail("draft") else None
    return _permitted(call, content, source), origin


def lane_arguments(call: Call, content: Content, origin: Origin) -> dict[str, object]:
    """Every field, every time."""
    # gog writes an ASCII subject as it stands, and readers would decode what looks like an encoded word.
    subject = addresses.encoded_word(content.subject) if "=?" in content.subject else content.subject
    return {
        **{field: [addresses.for_gog(person) for person in getattr(content, field)] for field in FIELDS},
        "subject": subject,
        "from": content.sender if call.policy.identities else None,
        "reply_to": content.reply_to or None,
        "text": normal_body(content.text) or None,
        "html": normal_body(content.html) or None,
        "reply_to_message_id": origin.anchor or None,
    }


def _source(call: Call, arguments: CreateArguments) -> Mail:
    if (ruling := call.ruling("read")).effect == "deny":
        call.refuse(ruling)
    message_id = arguments.message_id
    if arguments.thread_id:
        if not (thread := _thread(call, arguments.thread_id)):
            raise NotAllowed
        message_id = replies.last_real(thread)
    if message_id is None or "DRAFT" in (source := fetch(call, message_id)).label_ids:
        raise Refusal("That is a draft. Only mail that was sent or received can be answered or forwarded.")
    return source


def _thread(call: Call, thread_id: str) -> list[Mapping[str, Any]]:
    """Without the messages that are blocked or another agent's."""
    messages = call.lane("read", "get_thread", thread_id=thread_id)["thread"].get("messages") or []
    visible = unblocked(call, [message["id"] for message in messages])
    return [message for message in messages if message["id"] in visible]


def _permitted(call: Call, content: Content, source: Mail | None) -> Content:
    """The rules see the finished draft, so that they cover the recipients that a reply fills in."""
    people = {field: [person.address for person in getattr(content, field)] for field in FIELDS}
    everyone = [address for field in FIELDS for address in people[field]]
    facts = draft_facts(everyone, content.subject, attachments=bool(content.files), source=source)
    call.require("draft", facts, **people, subject=content.subject, digest=digest(content.fingerprint()))
    return content


def _forwardable(call: Call, source: Mail) -> Message:
    require_forwardable(call, source)
    if source.message.unreadable:
        raise Refusal(f"This message cannot be forwarded, because {source.message.unreadable}.")
    return source.message


def _reply(call: Call, source: Mail, *, everyone: bool) -> tuple[Content, str]:
    own = [call.account, *send_as.verified(call, fresh=True)]
    needed = replies.guards(source.message, source.label_ids, own)
    if missing := sorted(needed.difference(call.policy.allow_replies_to)):
        raise Refusal(
            f"This message comes from {_GUARDED[missing[0]]}, and the site does not permit a reply to that. "
            "No argument changes this."
        )
    thread = _thread(call, source.thread_id)
    if call.config.scheduled and (
        call.ledger.replies_to(call.mailbox, source.id) or replies.answered(source.id, thread)
    ):
        raise Refusal("This message has been answered already. To change your draft, use update_draft.")
    wire_ids = {message["id"]: replies.headers_of(message).message_id for message in thread}
    anchor = replies.last_real([message for message in thread if wire_ids[message["id"]]])
    if anchor is None:
        raise Refusal("No message of this thread has a Message-ID to reply to. Write a new draft instead.")
    to, cc = replies.recipients(source.message, own, everyone=everyone)
    subject = f"Re: {replies.topic(source.message.subject)}"[:_LONGEST_SUBJECT].rstrip()
    return Content(to, cc, subject=subject, thread_id=source.thread_id, in_reply_to=wire_ids[anchor]), anchor


def _with_body(
    content: Content, origin: Origin, body: str, original: Message | None, author: SendAs
) -> Content:
    if not body and original is None:
        raise Refusal("body: it cannot be empty.")
    is_html, body = origin.body_format == "html", identity.signed(body, origin.body_format, author)
    if original is not None:
        text, html = forwards.bodies(original, body, note_is_html=is_html)
    else:
        text, html = ("", body) if is_html else (body, "")
    return replace(content, text=text, html=html)


def _finished(call: Call, content: Content, origin: Origin, arguments: DraftArguments) -> Content:
    """With the subject and files that were mentioned, and within every limit."""
    to = addresses.distinct(content.to)
    cc = addresses.distinct(content.cc, without=to)
    content = replace(content, to=to, cc=cc, bcc=addresses.distinct(content.bcc, without=to + cc))
    _check_recipients(content, call.policy.limits.recipients)

    if arguments.subject and not origin.anchor:
        content = replace(content, subject=arguments.subject)
    elif arguments.subject and not replies.same_topic(arguments.subject, content.subject):
        raise Refusal("subject: Gmail threads a reply only under its own subject. Leave `subject` out.")

    files = list(content.files)
    if arguments.attachments is not None:
        files = files[: origin.carried]
        for name in arguments.attachments:
            files.append(outbox_file(call, name, MAX_ATTACHED - _size(files)))
    if _size(files) + len((content.text + content.html).encode()) > MAX_ATTACHED or len(files) > MAX_FILES:
        raise Refusal(
            f"The draft is too large: Gmail takes 25 MB in one message, in up to {MAX_FILES} files."
        )
    return replace(content, subject=one_line(content.subject), files=tuple(files))


def _check_recipients(content: Content, limit: int) -> None:
    if not content.recipients:
        raise Refusal("to: the draft has no recipient. Name at least one.")
    if len(content.recipients) > limit:
        raise Refusal(f"The draft would have {len(content.recipients)} recipients, and the limit is {limit}.")
    for field, person in content.recipients:
        if not addresses.usable(person.address):
            raise Refusal(
                f"{field}: the message gives an address that cannot be used. Set `{field}` yourself."
            )


def outbox_file(call: Call, name: str, limit: int = MAX_ATTACHED) -> File:
    data = attached(call.config, name, limit)
    return File(forwards.file_name(PurePath(name).name), data)


def _size(files: Sequence[File]) -> int:
    return sum(len(file.data) for file in files)
