"""The address that a draft is from, and the signature that goes with it."""

import re
from collections.abc import Iterable

from sendless.host.common.refusal import Refusal
from sendless.host.gate.calls.call import Call
from sendless.host.gate.drafts.arguments import BodyFormat
from sendless.host.gate.reading import send_as
from sendless.host.gate.reading.send_as import SendAs
from sendless.host.mail.addresses import canonicalize
from sendless.host.renderer.visible import visible_html


def choose(
    call: Call, requested: str | None, *, delivered_to: str | None = None, is_reply: bool = False
) -> SendAs:
    """An agent with no identities writes as the account, with no Reply-To and no signature."""
    own = call.policy.identities or (call.account.lower(),)
    address = _find_address(own, requested or delivered_to or own[0])
    if address is None and not (requested or call.policy.identities):
        address = own[0]
    if address is None:
        raise Refusal(f"from_address: you may write only as {', '.join(own)}.")
    if (
        is_reply
        and call.policy.identities
        and delivered_to
        and _find_address([delivered_to], address) is None
    ):
        raise Refusal(
            f"from_address: a reply goes out as {delivered_to}, which the mail came to. Leave it out."
        )
    if call.policy.identities:
        return _validate(send_as.verified(call).get(address), address)
    if _find_address(call.mailbox_config.others, address):
        raise Refusal("The mailbox's own address is another agent's, and you have none. Tell the operator.")
    return SendAs(address)


def add_signature(call: Call, body: str, body_format: BodyFormat, identity: SendAs) -> str:
    if not identity.signature:
        return body
    if body_format == "html":
        return f'{body}\n<br>-- <br>\n<div class="gmail_signature">{identity.signature}</div>'
    return f"{body}\n\n-- \n{visible_html(call.renderer, identity.signature).text}".lstrip("\n")


def _find_address(addresses: Iterable[str], wanted: str) -> str | None:
    return next((each for each in addresses if canonicalize(each) == canonicalize(wanted)), None)


def _validate(identity: SendAs | None, address: str) -> SendAs:
    if identity is None:
        raise Refusal(f'{address} is not verified under "Send mail as" in Gmail. Tell the operator.')
    if re.search(r"[,:;@<>\[\]]", identity.name):
        raise Refusal(
            f"gog writes a broken From line for {address}, whose display name has punctuation such as a "
            "comma. Ask the operator to change that name in Gmail."
        )
    return identity
