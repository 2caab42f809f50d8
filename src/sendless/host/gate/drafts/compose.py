"""Builds the complete draft from the agent's arguments, so that gog has no defaults to fill in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import PurePath

from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import MAX_ATTACHED, MAX_FILES
from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.permissions import NotAllowed
from sendless.host.gate.drafts import addresses, identity, originals, replies
from sendless.host.gate.drafts.arguments import BodyFormat, DraftArguments, Mode
from sendless.host.gate.drafts.body import Section, assemble
from sendless.host.gate.drafts.content import RECIPIENT_FIELDS, Content, File, normalize_body, one_line
from sendless.host.gate.drafts.size import MAX_UPLOAD_BYTES, upload_bytes
from sendless.host.gate.files.transfer import read_from_agent
from sendless.host.gate.reading import send_as
from sendless.host.gate.reading.access import draft_facts, readable, visible
from sendless.host.gate.reading.load import Mail, load, load_each
from sendless.host.gate.reading.send_as import SendAs
from sendless.host.gate.store.digest import digest
from sendless.host.policy.model import ReplyGuard

_MAX_SUBJECT_LENGTH = 900  # gog does not fold a header, and a line of mail ends at 998
_GUARD_DESCRIPTIONS: dict[ReplyGuard, str] = {
    "auto-responder": "an auto-responder or a no-reply address",
    "list": "a mailing list or a bulk sender",
    "bounce": "a mail system reporting a bounce",
    "self": "this mailbox itself, or asks for answers there",
}


@dataclass(frozen=True)
class Origin:
    """How a draft was created. The ledger stores it for later updates."""

    mode: Mode
    body_format: BodyFormat
    source: str = ""  # the id of the message answered or forwarded
    anchor: str = ""  # the id of the message that a reply threads on
    carried: int = 0  # how many of its files, counted from the first, came with the forwarded message


def new_draft(
    call: Call, arguments: DraftArguments, mode: Mode, source: Mail | None, from_address: str | None
) -> tuple[Content, Origin]:
    origin = Origin(mode, arguments.body_format or "plain", source.id if source else "")
    content, original = Content(), None
    if source and mode == "forward":
        original, files = originals.forwarded(call, source)
        subject = originals.forward_subject(source.parsed.headers)[:_MAX_SUBJECT_LENGTH]
        content, origin = Content(subject=subject, files=files), replace(origin, carried=len(files))
    elif source:
        content, anchor = _reply(call, source, everyone=mode == "reply_all")
        original, origin = originals.quotation(call, source), replace(origin, anchor=anchor)
    given = {field: people for field, people in arguments.recipients().items() if people}
    content = _with_fields(call, replace(content, **given), origin, arguments)  # type: ignore[arg-type]
    author = identity.choose(call, from_address, source, is_reply=bool(origin.anchor))
    content = replace(content, sender=author.address, reply_to=author.reply_to)
    content = _with_body(call, content, origin, arguments.body or "", original, author)
    _check_size(content)
    return _require_permission(call, content, source), origin


def updated_draft(
    call: Call, arguments: DraftArguments, content: Content, origin: Origin
) -> tuple[Content, Origin]:
    origin = replace(origin, body_format=arguments.body_format or origin.body_format)
    content = _with_fields(call, replace(content, **arguments.recipients()), origin, arguments)  # type: ignore[arg-type]
    author = identity.verify(call, content.sender)
    if arguments.body is not None:
        content = _with_body(call, content, origin, arguments.body, _original_again(call, origin), author)
    _check_size(content)
    if origin.source and call.permissions.depends_on_mail("draft"):
        source: Mail | None = load(call, origin.source)
    else:  # the built-in denial has nothing to keep from the agent once that message has gone
        source = next(load_each(call, [origin.source] if origin.source else []), None)
    return _require_permission(call, content, source), origin


def lane_arguments(call: Call, content: Content, origin: Origin) -> dict[str, object]:
    """Every field is passed, on an update too."""
    # gog writes an ASCII subject as it stands, and readers would decode what looks like an encoded word.
    subject = addresses.encoded_word(content.subject) if "=?" in content.subject else content.subject
    return {
        **{
            field: [addresses.format_for_gog(person) for person in getattr(content, field)]
            for field in RECIPIENT_FIELDS
        },
        "subject": subject,
        "from": content.sender if call.policy.identities or content.sender != call.account.lower() else None,
        "reply_to": content.reply_to or None,
        "text": normalize_body(content.text) or None,
        "html": normalize_body(content.html) or None,
        "reply_to_message_id": origin.anchor or None,
    }


def fetch_source(call: Call, message_id: str | None, thread_id: str | None) -> Mail:
    """The message to reply to or forward."""
    if (ruling := call.permissions.ruling("read")).effect == "deny":
        call.permissions.deny(ruling)
    if thread_id:
        thread = call.gmail.thread(thread_id)
        drafts = [message for message in thread if "DRAFT" in message.label_ids]
        if (newest := next(visible(call, [*replies.newest_first(thread), *drafts]), None)) is None:
            raise NotAllowed
        message_id = newest.id
    assert message_id
    if (source := readable(call, message_id)).is_draft:
        raise Refusal("That is a draft. Only mail that was sent or received can be answered or forwarded.")
    return source


def _require_permission(call: Call, content: Content, source: Mail | None) -> Content:
    """The rules get the finished draft, so that they also cover the recipients that a reply fills in."""
    everyone = [person.address for _, person in content.recipients]
    call.log_recipients(everyone)
    facts = draft_facts(everyone, content.subject, attachments=bool(content.files), source=source)
    about = {**content.addresses, "subject": content.subject, "digest": digest(content.fingerprint())}
    call.permissions.require("draft", facts, **about)
    return content


def _original_again(call: Call, origin: Origin) -> Section | None:
    """A reply loses its quotation if that message has gone, or may no longer be read without asking."""
    if origin.mode == "forward":
        return originals.forwarded(call, readable(call, origin.source))[0]
    for source in load_each(call, [origin.source] if origin.source else []):
        if call.permissions.effect("read", source.facts) == "allow":
            return originals.quotation(call, source)
    return None


def _reply(call: Call, source: Mail, *, everyone: bool) -> tuple[Content, str]:
    headers, thread_id = source.parsed.headers, source.metadata.thread_id
    reply = replies.plan(headers, source.metadata.label_ids, [call.account, *send_as.verified(call)])
    if missing := sorted(reply.guards.difference(call.policy.allow_replies_to)):
        raise Refusal(
            f"This message comes from {_GUARD_DESCRIPTIONS[missing[0]]}, "
            "and the site does not permit a reply to that. No argument changes this."
        )
    if call.config.scheduled and (
        call.ledger.replies_to(call.mailbox, source.id)
        or any(visible(call, replies.sent_after(source.id, call.gmail.thread(thread_id))))
    ):
        raise Refusal("This message has been answered already. To change your draft, use update_draft.")
    anchor = _anchor(call, source)
    subject = f"Re: {replies.base_subject(headers.subject)}"[:_MAX_SUBJECT_LENGTH].rstrip()
    cc, in_reply_to = reply.others if everyone else (), anchor.parsed.headers.message_id
    return Content(reply.to, cc, subject=subject, thread_id=thread_id, in_reply_to=in_reply_to), anchor.id


def _anchor(call: Call, source: Mail) -> Mail:
    """Never a later message, whose id would tell the recipient of a note that they did not get."""
    if source.parsed.headers.message_id:
        return source
    earlier = takewhile(lambda each: each.id != source.id, call.gmail.thread(source.metadata.thread_id))
    for mail in visible(call, replies.newest_first(list(earlier))):
        if mail.parsed.headers.message_id:
            return mail
    raise Refusal("That message has no Message-ID to reply to. Write a new draft instead.")


def _with_body(
    call: Call, content: Content, origin: Origin, words: str, original: Section | None, author: SendAs
) -> Content:
    if not words and origin.mode != "forward":
        raise Refusal("body: it cannot be empty.")
    text, html = assemble(call, words, origin.body_format, author.signature, original)
    return replace(content, text=text, html=html)


def _with_fields(call: Call, content: Content, origin: Origin, arguments: DraftArguments) -> Content:
    """Apply the subject and attachments in `arguments`, and check the recipients."""
    to = addresses.distinct(content.to)
    cc = addresses.distinct(content.cc, without=to)
    content = replace(content, to=to, cc=cc, bcc=addresses.distinct(content.bcc, without=to + cc))
    _check_recipients(content, call.policy.limits.recipients)

    if arguments.subject and not origin.anchor:
        content = replace(content, subject=arguments.subject)
    elif arguments.subject and not replies.same_subject(arguments.subject, content.subject):
        raise Refusal("subject: Gmail threads a reply only under its own subject. Leave `subject` out.")

    files = list(content.files)
    if arguments.attachments is not None:
        files = files[: origin.carried]
        for name in arguments.attachments:
            files.append(read_attachment(call, name, MAX_ATTACHED - _size(files)))
    return replace(content, subject=one_line(content.subject), files=tuple(files))


def _check_size(content: Content) -> None:
    files = content.files
    if upload_bytes(content) > MAX_UPLOAD_BYTES or _size(files) > MAX_ATTACHED or len(files) > MAX_FILES:
        raise Refusal(
            f"The draft is too large: Gmail's API takes {MAX_ATTACHED // 10**6} MB of text and files in one "
            f"draft, in up to {MAX_FILES} files."
        )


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


def read_attachment(call: Call, name: str, limit: int = MAX_ATTACHED) -> File:
    data = read_from_agent(call.config, name, limit)
    return File(originals.file_name(PurePath(name).name), data)


def _size(files: Sequence[File]) -> int:
    return sum(len(file.data) for file in files)
