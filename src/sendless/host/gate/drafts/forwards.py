"""A forward's body and files, from the agent's note and the original."""

import html
import mimetypes
import re

from sendless.host.gate.drafts.content import File, one_line
from sendless.host.gate.files.local import is_plain_name, safe_name
from sendless.host.mail.message import Attachment, Message

_IMAGE = re.compile(r"<img\b[^<>]*>", re.IGNORECASE)
_CONTENT_ID = re.compile(r"""cid:([^\s"'>]+)""", re.IGNORECASE)


def subject(original: Message) -> str:
    line = one_line(original.subject)
    return line if line.lower().startswith("fwd:") else f"Fwd: {line}".rstrip()


def bodies(original: Message, note: str, *, note_is_html: bool) -> tuple[str, str]:
    """The plain and the HTML body. One is always empty, so that a reviewer sees the only version."""
    shown = [body for body in original.bodies if body.shown]
    heading = _heading(original)
    if not note_is_html and all(body.kind == "plain" for body in shown):
        return "\n\n".join(filter(None, [note, heading, *(body.content for body in shown)])), ""
    parts = [note if note_is_html else _as_html(note), _as_html(heading)]
    for body in shown:
        parts.append(
            _without_inline_images(body.content, original) if body.kind == "html" else _as_html(body.content)
        )
    return "", "\n<br>\n".join(filter(None, parts))


def files(original: Message) -> tuple[File, ...]:
    return tuple(File(_name(attachment), attachment.data) for attachment in original.attachments)


def file_name(name: str) -> str:
    return name if is_plain_name(name) and "=?" not in name else safe_name(name)


def _name(attachment: Attachment) -> str:
    """gog takes a file's type from its name alone."""
    extension = mimetypes.guess_extension(attachment.content_type) or ""
    return file_name(attachment.filename or f"attachment{extension}")


def _heading(original: Message) -> str:
    def people(header: str) -> str:
        return ", ".join(f"{name} <{address}>".lstrip() for name, address in original.addresses(header))

    lines = {
        "From": people("from"),
        "Date": original.get("date"),
        "Subject": original.subject,
        "To": people("to"),
        "Cc": people("cc"),
    }
    given = [f"{name}: {one_line(value)}" for name, value in lines.items() if value]
    return "\n".join(["---------- Forwarded message ----------", *given])


def _as_html(text: str) -> str:
    return text and f'<div style="white-space:pre-wrap">{html.escape(text)}</div>'


def _without_inline_images(markup: str, original: Message) -> str:
    """gog cannot give a file a Content-ID, so each image is attached and its place is marked."""
    names = {file.content_id: _name(file) for file in original.attachments}

    def placeholder(image: re.Match[str]) -> str:
        found = _CONTENT_ID.search(image[0])
        name = found and names.get(found[1])
        return html.escape(f"[attached image: {name}]") if name else image[0]

    return _IMAGE.sub(placeholder, markup)
