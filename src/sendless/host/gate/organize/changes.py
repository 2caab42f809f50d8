"""Which labels a change adds and removes, and whether a mailbox shows it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sendless.host.common.refusal import Refusal
from sendless.host.gate.refusal import NotAllowed

Labelling = Mapping[str, Collection[str]]  # label ids, by message id


class Change(NamedTuple):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def shown_by(self, label_ids: Collection[str]) -> bool:
        return set(self.add) <= set(label_ids) and not set(self.remove) & set(label_ids)


FIXED = {
    "archive": Change(remove=("INBOX",)),
    "mark_read": Change(remove=("UNREAD",)),
    "mark_unread": Change(add=("UNREAD",)),
    "trash": Change(add=("TRASH",), remove=("INBOX",)),
    "restore": Change(add=("INBOX",), remove=("TRASH",)),
}
UNTRASH = Change(remove=("TRASH",))


def permitted(name: str, site_labels: Sequence[str]) -> str:
    """The site's own spelling of a label. Nothing that the agent typed goes any further."""
    for label in site_labels:
        if label.lower() == name.lower():
            return label
    raise NotAllowed


def label_id(name: str, labels: Sequence[Mapping[str, Any]]) -> str | None:
    """Only a label of the user's own is ever found, whatever it is called."""
    own = (label for label in labels if label.get("type") == "user")
    return next((str(label["id"]) for label in own if label["name"].lower() == name.lower()), None)


def changeable(tool: str, labelling: Labelling) -> dict[str, list[str]]:
    """The messages that a change has to show on. Refuses one that would reach further than it says."""
    mail = {message: sorted(labels) for message, labels in labelling.items() if "DRAFT" not in labels}
    if not mail or (tool == "trash" and len(mail) < len(labelling)):
        raise Refusal(
            "That is a draft, or a thread with one, and drafts are left alone. Name a single message."
        )
    if tool == "restore" and any("SPAM" in labels for labels in mail.values()):
        raise Refusal("That is in Spam. restore only undoes an archive or a trash.")
    return mail
