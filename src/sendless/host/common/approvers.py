"""Who is deciding: a Unix login, or an owner for whom the page speaks.

A list of approvers holds logins and, where there is a page, its user and `page:NAME` for each owner. No login
can have a colon, so the log always tells the two apart.
"""

import pwd
from collections.abc import Collection, Iterable, Mapping
from typing import Any

PAGE_USER = "sendless-page"
OWNER_PREFIX = "page:"


def of_owners(owners: Collection[str]) -> tuple[str, ...]:
    return (PAGE_USER, *(OWNER_PREFIX + owner for owner in owners)) if owners else ()


def users_among(approvers: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in approvers if not name.startswith(OWNER_PREFIX))


def identify(uid: int, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The approver, and the other arguments. Only the page is believed when it names an `owner`."""
    login, others = pwd.getpwuid(uid).pw_name, dict(arguments)
    return (f"{OWNER_PREFIX}{others.pop('owner', '')}" if login == PAGE_USER else login), others
