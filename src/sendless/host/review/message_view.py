"""Shows a whole message. The headers come last, so that a long body cannot scroll them off the screen.

The renderer parses it, and inspects each HTML body in a call of its own. All of these functions can raise
RendererUnavailable.
"""

from collections.abc import Mapping

from sendless.host.renderer.client import Renderer, RenderFailed
from sendless.host.renderer.mime_results import TOO_COSTLY, Outline
from sendless.host.renderer.results import Inspection
from sendless.host.review import screen

ADDRESS_HEADERS = {"from": "From", "reply-to": "Reply-To", "to": "To", "cc": "Cc", "bcc": "Bcc"}
OMITTED_HEADERS = {
    "date",
    "message-id",
    "mime-version",
    "content-type",
    "content-transfer-encoding",
    "references",
}


def outline(renderer: Renderer, raw: bytes) -> Outline:
    try:
        return renderer.call(Outline, "outline", raw)
    except RenderFailed:
        return Outline([], [], [], [], TOO_COSTLY)


def inspect_html(renderer: Renderer, source: str) -> Inspection:
    """All of a body that cannot be inspected counts as hidden."""
    try:
        return renderer.call(Inspection, "inspect_html", source.encode())
    except RenderFailed:
        return Inspection("", [], [source])


def show_draft(renderer: Renderer, message: Outline, written_to: Mapping[str, bool | None]) -> list[str]:
    """Returns the recipients that were shown."""
    has_hidden = show_bodies(renderer, message)
    for name, value in message.headers:
        if name not in {*ADDRESS_HEADERS, *OMITTED_HEADERS, "subject"}:
            screen.field("Header", f"{name}: {value}")
    screen.show()
    show_attachments(message)
    for subject in (value for name, value in message.headers if name == "subject"):
        screen.field("Subject", subject)
    shown = set()
    for name, label in ADDRESS_HEADERS.items():
        for person in (person for person in message.people if person.header == name):
            screen.field(label, f'{person.address}  "{person.name}"' if person.name else person.address)
            if not person.address.isascii():
                screen.warn("This address has letters outside ASCII, which can imitate others.")
            if name in ("to", "cc", "bcc"):
                shown.add(person.address.lower())
                _warn_if_new(written_to.get(person.address.lower()))
    if has_hidden:
        screen.warn("The HTML holds text that a reader does not see. It is marked Hidden above.")
    return sorted(shown)


def show_received(renderer: Renderer, message: Outline) -> None:
    show_bodies(renderer, message)
    show_attachments(message)
    for name, label in (("from", "From"), ("to", "To"), ("subject", "Subject")):
        screen.field(label, next((value for key, value in message.headers if key == name), ""))
    if message.unreadable:
        screen.warn(f"The rest cannot be shown: {message.unreadable:.100}.")


def show_bodies(renderer: Renderer, message: Outline) -> bool:
    """Shows every alternative, since mail programs pick differently. Returns whether any has hidden text."""
    has_hidden = False
    for body in message.bodies:
        if body.is_html:
            has_hidden |= _show_html(renderer, body.content)
        else:
            screen.quote("Text", body.content.rstrip("\n"))
    return has_hidden


def show_attachments(message: Outline) -> None:
    for file in message.files:
        screen.field("File", f"{file.name or '(no name)'}  {file.content_type}")
        screen.field("", f"{file.size:,} bytes, SHA-256 {file.sha256}")


def _show_html(renderer: Renderer, source: str) -> bool:
    found = inspect_html(renderer, source)
    screen.quote("HTML", found.text)
    for label, target in found.links:
        screen.field("Link", " ".join(label.split()) or "(no text)")
        screen.field("goes to", target)
    for text in found.hidden:
        screen.quote("Hidden", text)
    return bool(found.hidden)


def _warn_if_new(written_to: bool | None) -> None:
    if written_to is None:
        screen.warn("Sent could not be searched for this address.")
    elif not written_to:
        screen.warn("This mailbox has never written to this address.")
