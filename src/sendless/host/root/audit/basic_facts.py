"""The part of `facts` that each `apply` collects, which would otherwise have to define all the other classes.

It is a stored format: field names must not change.
"""

from dataclasses import dataclass, field


@dataclass
class Account:
    name: str
    uid: int
    group: str
    groups: list[str]  # supplementary
    shell: str
    locked: bool
    namesakes: list[str]  # other accounts with the same uid
    grants: list[str]  # what sudo, doas or polkit let it do
    escapes: list[str]  # ways to run outside its unit


@dataclass
class Accounts:
    users: dict[str, Account]
    members: dict[str, list[str]]  # of the kit's users' groups, and of all groups named sendless-*
    passwordless: list[str]
    logins: dict[str, list[str]]  # SSH key fingerprint -> the accounts that accept it


@dataclass
class SearchHit:
    """A file that an agent's user can access, and that a control may count as a finding."""

    kind: str
    path: str
    detail: str = ""
    on_path: bool = False
    packaged_as: str | None = None  # the path at which a distribution package ships identical content
    vouched: bool = False  # its package gave it its privileges
    is_run: bool = False  # another user runs it or takes settings from it, and does not merely name it


@dataclass
class Route:
    """A way for a user to become root, or someone who can."""

    user: str
    control: str
    what: str
    fix: str
    path: str = ""


@dataclass
class SearchResult:
    """What a search of the local disks found for one agent's user."""

    search_path: list[str]
    files: int = 0
    finds: list[SearchHit] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)  # by kind, the number of hits past the limit
    unsearched: list[str] = field(default_factory=list)
    remote: list[str] = field(default_factory=list)  # network file systems, which are out of scope
    # The variables of its egress service's keys, each with whether it was long enough to search for.
    egress_keys: dict[str, bool] | None = None
    page_key: bool = False  # whether it looked for the page's TLS key


@dataclass
class StoreCheck:
    problem: str | None  # with the next step
    damaged: bool = False  # what it held is lost
    checked: bool = True
