"""Which labels a change adds and removes, and which messages it may apply to."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sendless.host.common.refusal import Refusal
from sendless.host.gate.calls.permissions import NotAllowed

LabelsByMessage = Mapping[str, Collection[str]]  # label ids, by message id


class Change(NamedTuple):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def is_applied_to(self, label_ids: Collection[str]) -> bool:
        return set(self.add) <= set(label_ids) and not set(self.remove) & set(label_ids)


def allowed_label(name: str, site_labels: Sequence[str]) -> str:
    """Returns the site's spelling of the label, so that no text from the agent reaches the lane."""
    for label in site_labels:
        if label.lower() == name.lower():
            return label
    raise NotAllowed


def label_id(name: str, labels: Sequence[Mapping[str, Any]]) -> str | None:
    """Finds only user labels, so that no name can select a system label such as TRASH."""
    own = (label for label in labels if label.get("type") == "user")
    return next((str(label["id"]) for label in own if label["name"].lower() == name.lower()), None)


def target_messages(tool: str, labels_by_message: LabelsByMessage) -> dict[str, list[str]]:
    """The messages that the change must apply to. Refuses to trash a draft or to restore spam."""
    mail = {message: sorted(labels) for message, labels in labels_by_message.items() if "DRAFT" not in labels}
    if not mail or (tool == "trash" and len(mail) < len(labels_by_message)):
        raise Refusal(
            "That is a draft, or a thread with one, and drafts are left alone. Name a single message."
        )
    if tool == "restore" and any("SPAM" in labels for labels in mail.values()):
        raise Refusal("That is in Spam. restore only undoes an archive or a trash.")
    return mail
