"""Decides which agent a message belongs to, when several share a mailbox."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sendless.host.mail.addresses import canonicalize, without_plus_tag
from sendless.host.mail.message import Message
from sendless.host.policy.decide import Ownership


@dataclass(frozen=True)
class AddressRegistry:
    account: str
    addresses: tuple[str, ...]  # the account and its aliases
    catch_all: bool = False  # a Workspace rule adds X-Gm-Original-To

    def find(self, address: str) -> str | None:
        """A plus tag on an alias goes to that alias. A plus tag on the account is a separate address."""
        known = {canonicalize(each): each for each in self.addresses}
        if exact := known.get(canonicalize(address)):
            return exact
        untagged = without_plus_tag(address)
        return None if untagged == canonicalize(self.account) else known.get(untagged)


def route(message: Message, label_ids: Collection[str], registry: AddressRegistry) -> tuple[str, ...]:
    """The addresses that it belongs to: none for triage, and two for mail from one to another."""
    author = registry.find(message.sender.address) if message.sender else None
    if "DRAFT" in label_ids:
        found = [author]
    elif "SENT" in label_ids:
        found = [author, _recipient(message, registry)]
    else:
        found = [_recipient(message, registry)]
    return tuple(dict.fromkeys(filter(None, found)))


def ownership(
    routed: Sequence[str], own: Collection[str], others: Collection[str], *, triage: bool
) -> Ownership:
    """An agent that has no address and no triage role gets the mail of addresses assigned to no agent."""
    if not routed:
        return "triage" if triage else "another's"
    canonical = set(map(canonicalize, routed))
    if own or triage:
        return "own" if canonical.intersection(map(canonicalize, own)) else "another's"
    return "own" if canonical.isdisjoint(map(canonicalize, others)) else "another's"


def own_address(routed: Sequence[str], own: Collection[str]) -> str | None:
    mine = set(map(canonicalize, own))
    return next((address for address in routed if not mine or canonicalize(address) in mine), None)


def _recipient(message: Message, registry: AddressRegistry) -> str | None:
    originals = message.get_all("x-gm-original-to") if registry.catch_all else ()
    if len(originals) == 1:
        return _find_in_header(originals[0], registry)
    if delivered := message.get_all("delivered-to"):
        found = _find_in_header(delivered[0], registry)
        # The catch-all delivers to the account, and Google's header cannot be told from a forged one.
        return None if originals and found == registry.find(registry.account) else found
    if originals:
        return None
    return next(filter(None, (registry.find(each.address) for each in message.to)), None)


def _find_in_header(header: str, registry: AddressRegistry) -> str | None:
    found = Message((("to", header),)).to
    return registry.find(found[0].address) if len(found) == 1 else None
