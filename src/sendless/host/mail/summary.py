"""Formats a message's headers and attachments for a model. The result is untrusted and must be wrapped."""

from collections.abc import Sequence

from sendless.host.mail.decoding import decode_words
from sendless.host.mail.message import Address, Attachment, Message
from sendless.host.mail.sanitize import clean_line

_ADDRESS_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc")
_NAME_CHARACTERS = 100
_ADDRESS_CHARACTERS = 254


def header_lines(message: Message, *, keep_links: bool, width: int) -> str:
    """Each value is about `width` characters at most."""

    def addresses(name: str) -> str:
        if found := message.addresses(name):
            return _address_list(found, keep_links, width)
        return clean_line(decode_words(message.get(name)), width, keep_links=keep_links)

    values = {
        **{name: addresses(name) for name in _ADDRESS_HEADERS},
        "Date": clean_line(message.get("date"), min(width, 60), keep_links=keep_links),
        "Subject": clean_line(message.subject, width, keep_links=keep_links),
        "List-Id": clean_line(decode_words(message.get("list-id")), min(width, 200), keep_links=keep_links),
    }
    return "\n".join(f"{name}: {value}" for name, value in values.items() if value)


def delivery_line(message: Message, *, keep_links: bool, width: int) -> str:
    """For triage: every address that the message claims to have been delivered to."""
    claims = dict.fromkeys((*message.get_all("x-gm-original-to"), *message.get_all("delivered-to")))
    return f"Delivered-To: {clean_line(', '.join(claims), width, keep_links=keep_links)}" if claims else ""


def attachment_line(attachment: Attachment, *, keep_links: bool) -> str:
    name = clean_line(attachment.filename, 200, keep_links=keep_links) or "(no name)"
    kind = clean_line(attachment.content_type, 100, keep_links=keep_links)
    return f"{name} ({kind}, {len(attachment.data)} bytes{', inline' if attachment.inline else ''})"


def attachment_lines(attachments: Sequence[Attachment], *, keep_links: bool) -> str:
    numbered = enumerate(attachments, start=1)
    return "\n".join(f"{number}: {attachment_line(each, keep_links=keep_links)}" for number, each in numbered)


def _address_list(addresses: Sequence[Address], keep_links: bool, width: int) -> str:
    line = ""
    for count, (name, address) in enumerate(addresses):
        # The name is truncated separately and quoted, so that it cannot displace or imitate the address.
        name = clean_line(name, min(width, _NAME_CHARACTERS), keep_links=keep_links).replace('"', "'")
        address = clean_line(address, min(2 * width, _ADDRESS_CHARACTERS), keep_links=keep_links)
        shown = f'"{name}" <{address}>' if name else address
        if line and len(line) + len(shown) > width:
            return f"{line}, and {len(addresses) - count} more"
        line = f"{line}, {shown}" if line else shown
    return line
