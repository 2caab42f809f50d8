"""Shows a whole message. The headers come last, so that a long body cannot scroll them off the screen."""

import hashlib
from collections.abc import Mapping

from sendless.host.common.refusal import Refusal
from sendless.host.common.send_packet import recipients_in
from sendless.host.mail.decoding import decode_words
from sendless.host.mail.message import Address, Message
from sendless.host.renderer.client import Renderer, RenderFailed
from sendless.host.renderer.results import Inspection
from sendless.host.review import screen

_ADDRESS_HEADERS = {"from": "From", "reply-to": "Reply-To", "to": "To", "cc": "Cc", "bcc": "Bcc"}
_OMITTED = {"date", "message-id", "mime-version", "content-type", "content-transfer-encoding", "references"}


def show_draft(renderer: Renderer, message: Message, written_to: Mapping[str, bool | None]) -> list[str]:
    """Returns the recipients that were shown."""
    has_hidden = show_bodies(renderer, message)
    for name, value in message.headers:
        if name not in {*_ADDRESS_HEADERS, *_OMITTED, "subject"}:
            screen.field("Header", f"{name}: {decode_words(value)}")
    screen.show()
    show_attachments(message)
    for subject in message.get_all("subject"):
        screen.field("Subject", decode_words(subject))
    shown = set()
    for name, label in _ADDRESS_HEADERS.items():
        for person in _addresses(message, name):
            screen.field(label, f'{person.address}  "{person.name}"' if person.name else person.address)
            if not person.address.isascii():
                screen.warn("This address has letters outside ASCII, which can imitate others.")
            if name in ("to", "cc", "bcc"):
                shown.add(person.address.lower())
                _warn_if_new(written_to.get(person.address.lower()))
    if has_hidden:
        screen.warn("The HTML holds text that a reader does not see. It is marked Hidden above.")
    return sorted(shown)


def show_received(renderer: Renderer, message: Message) -> None:
    show_bodies(renderer, message)
    show_attachments(message)
    for name, label in (("from", "From"), ("to", "To"), ("subject", "Subject")):
        screen.field(label, decode_words(message.get(name)))


def show_bodies(renderer: Renderer, message: Message) -> bool:
    """Shows every alternative, since mail programs pick differently. Returns whether any has hidden text."""
    has_hidden = False
    for body in message.bodies:
        if body.kind == "plain":
            screen.quote("Text", body.content.rstrip("\n"))
        else:
            has_hidden |= _show_html(renderer, body.content)
    return has_hidden


def show_attachments(message: Message) -> None:
    for file in message.attachments:
        screen.field("File", f"{file.filename or '(no name)'}  {file.content_type}")
        screen.field("", f"{len(file.data):,} bytes, SHA-256 {hashlib.sha256(file.data).hexdigest()}")


def _show_html(renderer: Renderer, source: str) -> bool:
    try:
        found = renderer.call(Inspection, "inspect_html", source.encode())
    except (Refusal, RenderFailed):
        screen.quote("Hidden", source)
        return True
    screen.quote("HTML", found.text)
    for label, target in found.links:
        screen.field("Link", " ".join(label.split()) or "(no text)")
        screen.field("goes to", target)
    for text in found.hidden:
        screen.quote("Hidden", text)
    return bool(found.hidden)


def _addresses(message: Message, name: str) -> list[Address]:
    """Includes malformed addresses, since Gmail may still deliver to them."""
    valid = message.addresses(name)
    parsed = recipients_in(("to", value) for value in message.get_all(name))
    known = {person.address.lower() for person in valid}
    return [*valid, *(Address("", address) for address in parsed if address not in known)]


def _warn_if_new(written_to: bool | None) -> None:
    if written_to is None:
        screen.warn("Sent could not be searched for this address.")
    elif not written_to:
        screen.warn("This mailbox has never written to this address.")
