"""The message that a reply quotes, or that a forward passes on."""

import mimetypes
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from sendless.host.common.refusal import Refusal
from sendless.host.gate.calls.call import Call
from sendless.host.gate.drafts.body import Section, as_html
from sendless.host.gate.drafts.content import File, one_line
from sendless.host.gate.files.local import is_plain_name, safe_name
from sendless.host.gate.reading.attachments import require_nothing_blocked, require_nothing_withheld
from sendless.host.gate.reading.blocked import WITHHELD, Conversation
from sendless.host.gate.reading.load import Mail, original_of, rendered
from sendless.host.mail.message import Attachment, Body, Message
from sendless.host.renderer.client import RenderFailed
from sendless.host.renderer.visible import MAX_CHARACTERS, visible_html

_OMITTED = "[…]"
_MAX_EXCERPT = 50_000  # characters that a reply quotes of a message too large to quote whole
_QUOTE_STYLE = "margin:0px 0px 0px 0.8ex;border-left:1px solid rgb(204,204,204);padding-left:1ex"


def quotation(call: Call, source: Mail) -> Section | None:
    """Never has hidden or blocked text, since the agent can read its own draft."""
    parsed = rendered(call, source)
    text = Conversation(call).screen(source).text(parsed.text.text)
    quoted = None
    if text == parsed.text.text and sum(len(body.content) for body in parsed.bodies) <= MAX_CHARACTERS:
        with suppress(RenderFailed):
            quoted = _copy(call, parsed.message, {})
    if quoted is None:
        excerpt = text[:_MAX_EXCERPT] + (f"\n{_OMITTED}" if text[_MAX_EXCERPT:] else "")
        quoted = Section.plain(excerpt.replace(WITHHELD, _OMITTED))
    if not quoted.text:
        return None
    heading = _attribution(source)
    lines = (f">{line}" if line[:1] in ("", ">") else f"> {line}" for line in quoted.text.split("\n"))
    block = f'<blockquote class="gmail_quote" style="{_QUOTE_STYLE}">\n{quoted.html}\n</blockquote>'
    return Section("\n".join([heading, "", *lines]), _gmail_quote(heading, block))


def forwarded(call: Call, source: Mail) -> tuple[Section, tuple[File, ...]]:
    """It goes whole or not at all, so it is refused if it holds blocked mail."""
    require_nothing_withheld(Conversation(call).screen(source), rendered(call, source))
    if (original := original_of(call, source)).unreadable:
        raise Refusal(f"This message cannot be forwarded, because {original.unreadable}.")
    require_nothing_blocked(call, source, original.attachments)
    # gog cannot give a file a Content-ID, so each picture is attached and its place is marked.
    pictures = {file.content_id: _name(file) for file in original.attachments if file.content_id}
    try:
        copy = _copy(call, original, pictures)
    except RenderFailed:
        raise Refusal(
            "This message cannot be forwarded, because its HTML is too costly to lay out."
        ) from None
    heading = _forward_heading(original)
    section = Section(f"{heading}\n\n{copy.text}", _gmail_quote(heading, f"<br>\n{copy.html}"))
    return section, tuple(File(_name(file), file.data) for file in original.attachments)


def forward_subject(original: Message) -> str:
    line = one_line(original.subject)
    return line if line.lower().startswith("fwd:") else f"Fwd: {line}".rstrip()


def file_name(name: str) -> str:
    return name if is_plain_name(name) and "=?" not in name else safe_name(name)


def _copy(call: Call, original: Message, pictures: Mapping[str, str]) -> Section:
    """What a person sees of it, with its links. Its styles reach nothing outside it."""

    def section(body: Body) -> Section:
        if body.kind == "plain":
            return Section.plain(body.content.strip("\n"))
        markup = call.renderer.call(str, "quotable_html", body.content.encode(), images=pictures)
        return Section(visible_html(call.renderer, markup).text, markup)

    sections = [section(body) for body in original.bodies if body.shown]
    return Section("\n\n".join(x.text for x in sections if x.text), "\n<br>\n".join(x.html for x in sections))


def _gmail_quote(heading: str, content: str) -> str:
    """The markup that Gmail folds."""
    attribution = f'<div dir="ltr" class="gmail_attr">{as_html(heading)}<br></div>'
    return f'<div class="gmail_quote">{attribution}\n{content}\n</div>'


def _attribution(source: Mail) -> str:
    """In the sender's time zone, since the owner's is not known."""
    headers, sent = source.parsed.headers, source.metadata.received
    with suppress(ValueError, OverflowError):
        sent = parsedate_to_datetime(headers.get("date"))
    return f"On {sent:%a}, {sent.day} {sent:%b %Y at %H:%M}, {_people(headers, 'from') or 'they'} wrote:"


def _forward_heading(original: Message) -> str:
    lines = {
        "From": _people(original, "from"),
        "Date": original.get("date"),
        "Subject": original.subject,
        "To": _people(original, "to"),
        "Cc": _people(original, "cc"),
    }
    given = [f"{name}: {one_line(value)}" for name, value in lines.items() if value]
    return "\n".join(["---------- Forwarded message ----------", *given])


def _people(message: Message, header: str) -> str:
    return one_line(", ".join(f"{name} <{address}>".lstrip() for name, address in message.addresses(header)))


def _name(attachment: Attachment) -> str:
    """gog takes a file's type from its name alone."""
    extension = mimetypes.guess_extension(attachment.content_type) or ""
    return file_name(attachment.filename or f"attachment{extension}")
