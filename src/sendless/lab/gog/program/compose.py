"""Drafting and sending."""

import base64
import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple

from sendless.lab.gog.program import message, reading
from sendless.lab.gog.program.api import Gmail
from sendless.lab.gog.program.common import ERROR, USAGE, Args, Failure, Json, read_file
from sendless.lab.gog.program.message import File
from sendless.lab.gog.program.reading import header


class ReplyContext(NamedTuple):
    """The thread and headers that make a message a reply."""

    thread: str = ""
    in_reply_to: str = ""
    references: str = ""
    subject: str = ""


class Composer:
    """Builds a message from the flags, which it validates before any request to Google."""

    def __init__(self, args: Args) -> None:
        self.args = args
        for flag in ("to", "cc", "bcc", "reply-to", "subject"):
            if re.search(r"[\r\n]", args.flag(flag)):
                raise Failure(USAGE, f"invalid --{flag}: header value contains newline")
        self.plain, self.html = (
            read_file(args.flag(f"{flag}-file"))
            if args.flag(f"{flag}-file")
            else os.fsencode(args.flag(flag))
            for flag in ("body", "body-html")
        )
        self.subject = args.flag("subject")
        if not (self.subject.strip() or args.flag("reply-to-message-id") or args.flag("thread-id")):
            raise Failure(USAGE, "required: --subject")
        if not (self.plain.strip() or self.html.strip()):
            raise Failure(USAGE, "required: --body, --body-file, --body-html, or --body-html-file")
        self.recipients = {
            flag.title(): message.format_recipients(args, flag, args.flag(flag))
            for flag in ("to", "cc", "bcc")
        }
        self.gmail, self.context, self.sender = Gmail(args), ReplyContext(), args.account
        paths = args.flags.get("attach", [])
        if not args.build.since(0, 50):
            paths = [path for value in paths for path in _split_paths(value)]
        self.files = [_read_attachment(path) for path in paths]

    def resource(self) -> Json:
        """The message as Gmail's API takes it."""
        args, sender = self.args, self._from_header()
        if message_id := args.flag("reply-to-message-id"):
            self.context = _reply_context(self.gmail.get("messages", message_id, format="metadata"))
        elif thread_id := args.flag("thread-id"):
            self.context = self.thread_context(thread_id)
        headers = {
            "From": sender,
            **self.recipients,
            "Reply-To": args.flag("reply-to"),
            "Subject": message.encode_header(self.subject if self.subject.strip() else self.context.subject),
            "In-Reply-To": self.context.in_reply_to,
            "References": self.context.references,
        }
        raw = message.render(headers, self.plain, self.html, self.files)
        return {"raw": base64.urlsafe_b64encode(raw).decode().rstrip("="), "threadId": self.context.thread}

    def thread_context(self, thread_id: str) -> ReplyContext:
        messages = self.gmail.get("threads", thread_id, format="metadata")["messages"]
        # 0.34 counts drafts as the thread's last message, even the draft that it is replacing.
        if not self.args.build.legacy:
            messages = [each for each in messages if "DRAFT" not in each.get("labelIds", ())]
        if not messages:
            raise Failure(ERROR, f"thread {thread_id} has no message to reply to")
        return _reply_context(max(reversed(messages), key=lambda each: int(each["internalDate"])))

    def attachment_summary(self) -> Json:
        files = [{"filename": file.name, "size": len(file.data)} for file in self.files]
        return {"attachments": files} if files else {}

    def _from_header(self) -> str:
        requested, aliases = self.args.flag("from"), []
        with suppress(*() if requested else (Failure,)):
            aliases = self.gmail.get("settings", "sendAs")["sendAs"]
        address = requested or self.args.account
        alias: Json = next((each for each in aliases if each["sendAsEmail"].lower() == address.lower()), {})
        if requested and not alias:
            raise Failure(ERROR, f'invalid --from address "{requested}": not found in send-as settings')
        default_status = "pending" if "smtpMsa" in alias else "accepted"
        if requested and alias.get("verificationStatus", default_status) != "accepted":
            raise Failure(ERROR, f'--from address "{requested}" is not verified')
        name = alias.get("displayName", "")
        self.sender = f"{name} <{address}>" if name else address
        # gog joins name and address before it parses them, and writes what does not parse as it is.
        return self.sender if re.search(r"[,:;@<>\[\]]", name) else message.format_address(name, address)


def create_draft(args: Args) -> Json:
    composer = Composer(args)
    draft = composer.gmail.request("POST", ("drafts",), {"message": composer.resource()})
    return _draft_result(composer, draft, "caller")


def update_draft(args: Args) -> Json:
    """Rebuilds the message. If omitted, To and attachments are kept, as are Cc and Bcc from 0.44."""
    if args.enabled("clear-attachments") and "attach" in args.flags:
        raise Failure(USAGE, "use only one of --attach or --clear-attachments")
    composer, draft_id, source = Composer(args), args.positionals[0], "caller"
    old = composer.gmail.get("drafts", draft_id, format="full")["message"]
    thread_id = old["threadId"]
    for flag in ("to", "cc", "bcc") if args.build.since(0, 44) else ("to",):
        if flag not in args.flags:
            composer.recipients[flag.title()] = message.format_recipients(
                args, flag, header(old, flag.title())
            )
    if not (composer.files or args.enabled("clear-attachments")):
        composer.files = _download_attachments(composer.gmail, old)
    if args.enabled("clear-reply-context") or args.flag("reply-to-message-id") or args.flag("thread-id"):
        composer.context = ReplyContext(thread_id)
    elif args.build.legacy:
        composer.context = composer.thread_context(thread_id)
    else:
        composer.context = ReplyContext(thread_id, header(old, "In-Reply-To"), header(old, "References"))
        source = "carried"
        if composer.context.in_reply_to:
            print("Warning: reply headers preserved from the existing draft", file=sys.stderr)
    draft = composer.gmail.request("PUT", ("drafts", draft_id), {"message": composer.resource()})
    return _draft_result(composer, draft, source)


def send_draft(args: Args) -> Json:
    sent = Gmail(args).request("POST", ("drafts", "send"), {"id": args.positionals[0]})
    return {"messageId": sent["id"], "threadId": sent["threadId"]}


def send(args: Args) -> Json:
    if not args.flag("to").strip():
        raise Failure(USAGE, "required: --to")
    return _send(Composer(args))


def reply(args: Args) -> Json:
    """Never quotes the original."""
    original = Gmail(args).get("messages", args.positionals[0], format="metadata")
    to = header(original, "Reply-To") or header(original, "From")
    flags = {"to": [to], "reply-to-message-id": args.positionals}
    if args.command == "gmail.reply-all":
        flags["cc"] = [header(original, "Cc")]
    return _send(Composer(args._replace(flags=args.flags | flags)))


def forward(args: Args) -> Json:
    if not args.flag("to").strip():
        raise Failure(USAGE, "required: --to")
    original = Gmail(args).get("messages", args.positionals[0], format="full")
    text = f"Forwarded message from {header(original, 'From')}\n\n{reading.body(original)}"
    flags = {"subject": [f"Fwd: {header(original, 'Subject')}"], "body": [text]}
    composer = Composer(args._replace(flags=args.flags | flags))
    composer.files = _download_attachments(composer.gmail, original)
    return _send(composer)


def _send(composer: Composer) -> Json:
    sent = composer.gmail.request("POST", ("messages", "send"), composer.resource())
    result = {"messageId": sent["id"], "threadId": sent["threadId"], "from": composer.sender}
    return result | composer.attachment_summary()


def _draft_result(composer: Composer, draft: Json, source: str) -> Json:
    context = composer.context
    thread = context.thread or draft["message"]["threadId"]
    result = {"draftId": draft["id"], "message": draft["message"], "threadId": thread}
    if not composer.args.build.legacy:
        result |= {"inReplyTo": context.in_reply_to or None, "references": context.references or None}
        result["replyContextSource"] = source if context.in_reply_to else None
    return result | composer.attachment_summary()


def _reply_context(original: Json) -> ReplyContext:
    message_id, subject = header(original, "Message-ID"), header(original, "Subject")
    references = f"{header(original, 'References')} {message_id}".strip()
    subject = subject if subject.lower().startswith("re:") else f"Re: {subject}"
    return ReplyContext(original["threadId"], message_id, references, subject)


def _split_paths(value: str) -> list[str]:
    return [piece.replace("\\,", ",") for piece in re.split(r"(?<!\\),", value) if piece]


def _read_attachment(path: str) -> File:
    try:
        return File(os.path.basename(path), read_file(path))
    except OSError as error:
        cause = str(error.strerror).lower()
        raise Failure(ERROR, f'read attachment "{path}": open {path}: {cause}') from None


def _download_attachments(gmail: Gmail, source: Json) -> list[File]:
    files = []
    for part in reading.attachments(source):
        data = reading.download(gmail, source["id"], part["body"]["attachmentId"])
        files.append(File(part.get("filename", "attachment"), data))
    return files
