"""Shows a whole message. The headers come last, so that a long body cannot scroll them off the screen."""

import hashlib
from collections.abc import Mapping

from sendless.host.common.refusal import Refusal
from sendless.host.common.send_packet import recipients_in
from sendless.host.mail.decoding import decode_words
from sendless.host.mail.message import Address, Message
from sendless.host.renderer.client import RENDERER
from sendless.host.renderer.visible import visible_html
from sendless.host.review import screen
from sendless.host.review.markup import Markup

_ADDRESS_HEADERS = {"from": "From", "reply-to": "Reply-To", "to": "To", "cc": "Cc", "bcc": "Bcc"}
_OMITTED = {"date", "message-id", "mime-version", "content-type", "content-transfer-encoding", "references"}


def show_draft(message: Message, written_to: Mapping[str, bool | None]) -> list[str]:
    """Returns the recipients that were shown."""
    has_hidden = show_bodies(message)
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


def show_received(message: Message) -> None:
    show_bodies(message)
    show_attachments(message)
    for name, label in (("from", "From"), ("to", "To"), ("subject", "Subject")):
        screen.field(label, decode_words(message.get(name)))


def show_bodies(message: Message) -> bool:
    """Shows every alternative, since mail programs pick differently. Returns whether any has hidden text."""
    has_hidden = False
    for body in message.bodies:
        if body.kind == "plain":
            screen.quote("Text", body.content.rstrip("\n"))
        else:
            has_hidden |= _show_html(body.content)
    return has_hidden


def show_attachments(message: Message) -> None:
    for file in message.attachments:
        screen.field("File", f"{file.filename or '(no name)'}  {file.content_type}")
        screen.field("", f"{len(file.data):,} bytes, SHA-256 {hashlib.sha256(file.data).hexdigest()}")


def _show_html(source: str) -> bool:
    try:
        visible, listing = visible_html(source, keep_links=True), RENDERER.list_nodes(source)
    except Refusal:
        listing = None
    if listing is None:
        screen.quote("Hidden", source)
        return True
    nodes, complete = listing
    markup = Markup(nodes, visible.text)
    screen.quote("HTML", visible.text)
    for label, target in markup.links:
        screen.field("Link", " ".join(label.split()) or "(no text)")
        screen.field("goes to", target)
    # When the nodes do not explain all that is unseen, only the source shows everything that will be sent.
    if not complete or (visible.hidden_dropped and not markup.hidden):
        markup.hidden.append(source)
    for text in markup.hidden:
        screen.quote("Hidden", text)
    return bool(markup.hidden)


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
