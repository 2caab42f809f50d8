"""The address that a draft is from."""

import re
from collections.abc import Iterable, Mapping

from sendless.host.common.refusal import Refusal
from sendless.host.gate.calls.call import Call
from sendless.host.gate.reading import send_as
from sendless.host.gate.reading.load import Mail
from sendless.host.gate.reading.send_as import SendAs
from sendless.host.mail.addresses import canonicalize, without_plus_tag

_BREAKS_FROM = re.compile(r"[,:;@<>\[\]]")  # in a display name, which gog does not quote


def choose(call: Call, requested: str | None, source: Mail | None, *, is_reply: bool) -> SendAs:
    """As in Gmail: the address that `source` was written to, or else the default."""
    if own := call.policy.identities:
        delivered_to = source.address if source else None
        address = _require(own, requested or delivered_to or own[0])
        if is_reply and delivered_to and _find([delivered_to], address) is None:
            raise Refusal(
                f"from_address: a reply goes out as {delivered_to}, which the mail came to. Leave it out."
            )
    else:
        available, account = _unassigned(call), call.account.lower()
        default = next((each.address for each in available.values() if each.is_default), account)
        usual = (source and _written_to(source, available, account)) or default
        address = _require(dict.fromkeys([usual, account]), requested or usual)
    return verify(call, address)


def verify(call: Call, address: str) -> SendAs:
    """Also for an update, since the site or the owner may have withdrawn a draft's address."""
    if call.policy.identities:
        address = _require(call.policy.identities, address)
    elif _find(call.mailbox_config.others, address):
        raise Refusal("That address is another agent's, and you have none of your own. Tell the operator.")
    elif address == call.account.lower():
        return send_as.verified(call).get(address) or SendAs(address)
    if (identity := send_as.verified(call).get(address)) is None:
        raise Refusal(f'{address} is not verified under "Send mail as" in Gmail. Tell the operator.')
    if _BREAKS_FROM.search(identity.name):
        raise Refusal(
            f"gog writes a broken From line for {address}, whose display name has punctuation such as a "
            "comma. Ask the operator to change that name in Gmail."
        )
    return identity


def _unassigned(call: Call) -> dict[str, SendAs]:
    """The addresses that an agent with no identities can write as."""
    return {
        address: each
        for address, each in send_as.verified(call).items()
        if not _find(call.mailbox_config.others, address)
        and (address == call.account.lower() or not _BREAKS_FROM.search(each.name))
    }


def _written_to(source: Mail, available: Mapping[str, SendAs], account: str) -> str | None:
    headers = source.parsed.headers
    author = headers.addresses("from") if "SENT" in source.metadata.label_ids else ()
    envelope = (*headers.addresses("x-gm-original-to"), *headers.addresses("delivered-to"))
    # The account is in Delivered-To whichever address the mail was written to.
    people = (*author, *headers.to, *headers.cc, *(x for x in envelope if not _find([account], x.address)))
    spellings = (spell(person.address) for person in people for spell in (canonicalize, without_plus_tag))
    return next(filter(None, (_find(available, each) for each in spellings)), None)


def _require(allowed: Iterable[str], wanted: str) -> str:
    if (address := _find(allowed, wanted)) is None:
        raise Refusal(f"from_address: you may write only as {', '.join(allowed)}.")
    return address


def _find(addresses: Iterable[str], wanted: str) -> str | None:
    return next((each for each in addresses if canonicalize(each) == canonicalize(wanted)), None)
