"""Make a mailbox's labels and filters match the site."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal
from urllib.parse import quote

from sendless.credentials.consent import flow, google
from sendless.credentials.vault.entries import Client
from sendless.site.mailroom import Filter, Mailroom

SCOPES = (
    "https://www.googleapis.com/auth/gmail.labels",
    "https://www.googleapis.com/auth/gmail.settings.basic",
)
# to: finds To and Cc, and deliveredto: finds Bcc and lists. A filter has no name, so this form marks ours.
QUERY = "to:{0} OR deliveredto:{0}"

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Found:
    labels: dict[str, str]  # the user's own, as names by id
    filters: list[Json]


@dataclass(frozen=True)
class Change:
    action: Literal["create label", "create filter", "delete filter"]
    label: str
    to: str | None = None
    skip_inbox: bool = False
    filter_id: str = ""

    def __str__(self) -> str:
        if self.to is None:
            return f"{self.action} {self.label}"
        return f"{self.action} {self.to} -> {self.label}{', past the inbox' if self.skip_inbox else ''}"


def changes(declared: Mailroom, found: Found) -> list[Change]:
    """In an order that can stop anywhere. Gmail cannot edit a filter, so it is replaced, new one first."""
    ours = [deletion for stored in found.filters if (deletion := _ours(stored, found.labels))]
    present, wanted = set(map(_meaning, ours)), set(map(_meaning, declared.filters))
    return [
        *(Change("create label", name) for name in _missing_labels(declared, found)),
        *(
            Change("create filter", new.label, new.to, new.skip_inbox)
            for new in declared.filters
            if _meaning(new) not in present
        ),
        *(old for old in ours if _meaning(old) not in wanted),
    ]


def forwards(found: Found) -> list[str]:
    """Where somebody's own filters send mail."""
    return sorted({to for stored in found.filters if (to := stored.get("action", {}).get("forward"))})


class Visit:
    """One mailbox's settings, under a consent that lives only in this object.

    It is not revoked afterwards: Google would end every lane's token with it.
    """

    def __init__(self, person: flow.Person, client: Client, mailbox: str, account: str) -> None:
        grant = flow.ask(person, client, account, SCOPES, mailbox, lasting=False).grant
        if missing := set(SCOPES) - grant.scopes:
            cause = f"The grant lacks {', '.join(sorted(missing))}."
            raise flow.refusal(mailbox, cause, "Run the command again, and tick every box.")
        self._call = partial(google.gmail, grant, mailbox)
        # These scopes cannot read the profile, where a lane's account is checked.
        addresses = self._call("GET", "settings/sendAs").get("sendAs", ())
        primary = next((entry["sendAsEmail"] for entry in addresses if entry.get("isPrimary")), "no mailbox")
        flow.check_account(primary, account, mailbox)
        labels = self._call("GET", "labels").get("labels", ())
        self.found = Found(
            {label["id"]: label["name"] for label in labels if label.get("type") == "user"},
            list(self._call("GET", "settings/filters").get("filter", ())),
        )
        self._ids = {name.casefold(): label for label, name in self.found.labels.items()}

    def make(self, change: Change) -> None:
        match change.action:
            case "create label":
                self._ids[change.label.casefold()] = self._call("POST", "labels", {"name": change.label})[
                    "id"
                ]
            case "create filter":
                action = {"addLabelIds": [self._ids[change.label.casefold()]]}
                action |= {"removeLabelIds": ["INBOX"]} if change.skip_inbox else {}
                body = {"criteria": {"query": QUERY.format(change.to)}, "action": action}
                self._call("POST", "settings/filters", body)
            case "delete filter":
                self._call("DELETE", f"settings/filters/{quote(change.filter_id, safe='')}")


def _meaning(rule: Filter | Change) -> tuple[str | None, str, bool]:
    return rule.to, rule.label.casefold(), rule.skip_inbox


def _ours(stored: Json, labels: Mapping[str, str]) -> Change | None:
    """The change that would delete this filter, unless a person made it or has added to it."""
    criteria, action = stored.get("criteria", {}), stored.get("action", {})
    named = re.match(r"to:(\S+@\S+)", criteria.get("query", ""))
    added, removed = action.get("addLabelIds", []), action.get("removeLabelIds", [])
    if (
        named
        and criteria == {"query": QUERY.format(named[1])}
        and action.keys() <= {"addLabelIds", "removeLabelIds"}
        and len(added) == 1
        and added[0] in labels
        and removed in ([], ["INBOX"])
    ):
        return Change("delete filter", labels[added[0]], named[1], bool(removed), stored["id"])
    return None


def _missing_labels(declared: Mailroom, found: Found) -> Iterator[str]:
    """Gmail ignores case in a name, and nests a label only under a parent that exists."""
    known = {name.casefold() for name in found.labels.values()}
    for name in (*declared.labels, *(rule.label for rule in declared.filters)):
        parts = name.split("/")
        for level in ("/".join(parts[: depth + 1]) for depth in range(len(parts))):
            if level.casefold() not in known:
                known.add(level.casefold())
                yield level
