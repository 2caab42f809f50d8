"""Collect the few facts with which each `apply` ends. Each run compiles all that this imports."""

from dataclasses import dataclass, field

from sendless.host.common.stores import Store
from sendless.host.root.audit import accounts, path_search
from sendless.host.root.audit.basic_facts import Accounts, SearchResult, StoreCheck
from sendless.host.root.audit.stores import StoresRequest, check_stores
from sendless.host.root.audit.system import collect_sections


@dataclass(frozen=True)
class QuickRequest:
    agent_users: list[str]
    service_users: list[str]
    stores: list[Store]
    agent_search_path: str  # PATH in the agents' units


@dataclass
class QuickFacts:
    """These fields of `HostFacts`."""

    errors: dict[str, str] = field(default_factory=dict)
    accounts: Accounts | None = None
    stores: dict[str, StoreCheck] | None = None
    reach: dict[str, SearchResult] | None = None


def collect_quick_facts(request: QuickRequest) -> QuickFacts:
    facts = QuickFacts()
    sections = {
        "accounts": lambda: accounts.collect([*request.agent_users, *request.service_users]),
        "stores": lambda: check_stores(StoresRequest(request.stores, quick=True)),
        "reach": lambda: path_search.collect(request.agent_users, request.agent_search_path),
    }
    collect_sections(sections, facts, facts.errors)
    return facts
