"""Make a mailbox's labels and filters match the site."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, Literal
from urllib.parse import quote

from sendless.credentials.consent import flow, google
from sendless.credentials.vault.entries import Client
from sendless.site.mailroom import Filter, Mailroom

SCOPES = (
    "https://www.googleapis.com/auth/gmail.labels",
    "https://www.googleapis.com/auth/gmail.settings.basic",
)
# to: matches To and Cc, and deliveredto: Bcc and lists. Filters have no name, so this query marks the kit's.
QUERY = "to:{0} OR deliveredto:{0}"

Json = Mapping[str, Any]


@dataclass(frozen=True)
class LabelsAndFilters:
    labels: dict[str, str]  # names by id, without Gmail's system labels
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


def plan_changes(declared: Mailroom, current: LabelsAndFilters) -> list[Change]:
    """In an order that is safe to interrupt. Gmail cannot edit a filter, so a new one is created first."""
    managed = [change for stored in current.filters if (change := _deletion_if_managed(stored, current))]
    present, wanted = set(map(_filter_key, managed)), set(map(_filter_key, declared.filters))
    return [
        *(Change("create label", name) for name in _missing_labels(declared, current)),
        *(
            Change("create filter", new.label, new.to, new.skip_inbox)
            for new in declared.filters
            if _filter_key(new) not in present
        ),
        *(old for old in managed if _filter_key(old) not in wanted),
    ]


def forwarding_addresses(current: LabelsAndFilters) -> list[str]:
    """The addresses to which the mailbox's existing filters forward mail."""
    return sorted({to for stored in current.filters if (to := stored.get("action", {}).get("forward"))})


class SettingsSession:
    """Reads and changes one mailbox's labels and filters, under a consent that is kept only in memory.

    The consent is not revoked afterwards, because Google would revoke every lane's token with it.
    """

    def __init__(self, browser: flow.Browser, client: Client, mailbox: str, account: str) -> None:
        grant = flow.request_consent(browser, client, account, SCOPES, mailbox, offline=False)
        if missing := set(SCOPES) - grant.scopes:
            cause = f"The grant lacks {', '.join(sorted(missing))}."
            raise flow.bad_grant(mailbox, cause, "Run the command again, and tick every box.")
        self._call = partial(google.call_gmail, grant, mailbox)
        # These scopes cannot read the profile, so the account is taken from the primary send-as address.
        addresses = self._call("GET", "settings/sendAs").get("sendAs", ())
        primary = next((entry["sendAsEmail"] for entry in addresses if entry.get("isPrimary")), "no mailbox")
        flow.check_account(primary, account, mailbox)
        labels = self._call("GET", "labels").get("labels", ())
        self.current = LabelsAndFilters(
            {label["id"]: label["name"] for label in labels if label.get("type") == "user"},
            list(self._call("GET", "settings/filters").get("filter", ())),
        )
        self._label_ids = {name.casefold(): label for label, name in self.current.labels.items()}

    def apply(self, change: Change) -> None:
        match change.action:
            case "create label":
                created = self._call("POST", "labels", {"name": change.label})
                self._label_ids[change.label.casefold()] = created["id"]
            case "create filter":
                action = {"addLabelIds": [self._label_ids[change.label.casefold()]]}
                action |= {"removeLabelIds": ["INBOX"]} if change.skip_inbox else {}
                body = {"criteria": {"query": QUERY.format(change.to)}, "action": action}
                self._call("POST", "settings/filters", body)
            case "delete filter":
                self._call("DELETE", f"settings/filters/{quote(change.filter_id, safe='')}")


def _filter_key(rule: Filter | Change) -> tuple[str | None, str, bool]:
    return rule.to, rule.label.casefold(), rule.skip_inbox


def _deletion_if_managed(stored: Json, current: LabelsAndFilters) -> Change | None:
    """The change that would delete this filter, unless a person made it or has added to it."""
    criteria, action = stored.get("criteria", {}), stored.get("action", {})
    recipient = re.match(r"to:(\S+@\S+)", criteria.get("query", ""))
    added, removed = action.get("addLabelIds", []), action.get("removeLabelIds", [])
    if (
        recipient
        and criteria == {"query": QUERY.format(recipient[1])}
        and action.keys() <= {"addLabelIds", "removeLabelIds"}
        and len(added) == 1
        and added[0] in current.labels
        and removed in ([], ["INBOX"])
    ):
        return Change("delete filter", current.labels[added[0]], recipient[1], bool(removed), stored["id"])
    return None


def _missing_labels(declared: Mailroom, current: LabelsAndFilters) -> Iterator[str]:
    """Gmail ignores case in a name, and nests a label only under a parent that exists."""
    known = {name.casefold() for name in current.labels.values()}
    for name in (*declared.labels, *(rule.label for rule in declared.filters)):
        for level in accumulate(name.split("/"), "{}/{}".format):
            if level.casefold() not in known:
                known.add(level.casefold())
                yield level
