"""Keep credentials from a host on which an agent could become root, and stop such an agent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import TypeAdapter

from sendless.errors import SendlessError
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.pause_agent import PauseRequest
from sendless.host.root.apply.stop_agent import StopRequest, stop_agent
from sendless.host.root.audit.disk_search import TIMEOUT_SECONDS
from sendless.host.root.audit.facts import Route
from sendless.host.root.audit.root_routes import RoutesRequest, find_routes
from sendless.host.root.audit.system import is_within
from sendless.site import layout
from sendless.site.layout import Agent, Target
from sendless.ssh import bundle, remote
from sendless.ssh.connection import Connection

CALL = "routes"  # its name among the snapshot's extra calls
MAX_LISTED = 10


def call(agents: Sequence[Agent]) -> bundle.Call:
    return find_routes, RoutesRequest([agent.user for agent in agents])


def search(host: Connection, request: RoutesRequest) -> list[Route]:
    return remote.call(host, find_routes, request, timeout=TIMEOUT_SECONDS)


def require_no_route(host: Connection, agent: Agent) -> None:
    if routes := search(host, RoutesRequest([agent.user])):
        raise SendlessError(host.name, describe(routes[0]), f"{routes[0].fix} Nothing was resumed.")


def describe(route: Route) -> str:
    """An agent chooses the names of its files, so whatever could drive a terminal is spelled out."""
    text = f'{route.control}: the user "{route.user}" could become root, because {route.what}.'
    return text.encode("unicode_escape").decode()


def holds_credentials(snapshot: Snapshot) -> bool:
    return any(path.startswith(f"{layout.CREDENTIALS}/") for path in snapshot.nodes)


@dataclass(frozen=True)
class Verdict:
    routes: Sequence[Route]
    lasting: Sequence[Route]  # those that the run's own changes will not close
    exposed: Sequence[Agent]  # that have a route, on a host that already holds credentials
    allowed: bool


def judge(target: Target, snapshot: Snapshot, routes: Sequence[Route], lasting: Sequence[Route]) -> Verdict:
    """A run may close a route and go on, unless a running agent has had it with credentials in reach."""
    users = {route.user for route in routes} & snapshot.users.keys() if holds_credentials(snapshot) else ()
    exposed = [agent for agent in target.agents if agent.user in users]
    return Verdict(routes, lasting, exposed, not lasting and all(snapshot.is_paused(x.name) for x in exposed))


def report(target: Target, verdict: Verdict) -> Iterator[str]:
    for route in verdict.routes[:MAX_LISTED]:
        step = route.fix if route in verdict.lasting else "`sendless apply` closes that."
        yield f"{describe(route)} {step}"
    if unlisted := len(verdict.routes[MAX_LISTED:]):
        yield f"There are {unlisted} more, which `sendless verify` lists."
    if verdict.exposed:
        mailboxes = ", ".join(sorted({lane.mailbox for lane in target.lanes}))
        yield (
            "The agent could have read every secret on this host, so rotate them: run `sendless revoke` and "
            f"`sendless authorize` for {mailboxes}, and replace the client secrets and the agents' keys. "
            "Then run `sendless apply` and `sendless resume`."
        )


@dataclass
class RootGuard:
    """An install looks in the usual places. Any run that carries a secret searches the whole disks first."""

    host: Connection
    target: Target
    snapshot: Snapshot
    operator: str
    installing: bool  # Only such a run closes routes.
    search_pending: bool  # whether the whole disks are still to be searched

    @cached_property
    def verdict(self) -> Verdict:
        output = self.snapshot.extra_outputs[CALL] if self.installing else []
        # A call that failed is run again by itself, which says why.
        routes = self._search() if output is None else TypeAdapter(list[Route]).validate_python(output)
        return self._predict(routes, whole_disks=False)

    @property
    def must_stop_an_agent(self) -> bool:
        return holds_credentials(self.snapshot) and not self.verdict.allowed

    def notes(self) -> list[str]:
        """On the routes that the run closes."""
        return list(report(self.target, self.verdict))

    def preview(self, has_secrets: bool) -> None:
        """Raise the error with which the run would end, and stop no agent."""
        if has_secrets:
            self.verdict = self._predict(self._search(whole_disks=True), whole_disks=True)
        if not self.verdict.allowed:
            raise self._refusal(self.verdict, "`sendless apply` will deliver nothing", "will pause")

    def enforce(self, has_secrets: bool) -> None:
        """Before each stage. The accounts are in place before any secret, so that search predicts nothing."""
        verdict = self.verdict
        if verdict.allowed and has_secrets and self.search_pending:
            routes, self.search_pending = self._search(whole_disks=True), False
            verdict = self._judge(routes, routes)
        if not verdict.allowed:
            for agent in verdict.exposed:
                pause = PauseRequest(agent.name, (), layout.UNITS, self.operator)
                remote.call(self.host, stop_agent, StopRequest(pause, agent.user))
            raise self._refusal(verdict, "This run delivered no secret", "paused")

    def _predict(self, routes: list[Route], whole_disks: bool) -> Verdict:
        if not routes:
            return self._judge([], [])
        sudoers = [found.sudoers for found in self.snapshot.existing_openclaw.values() if found.sudoers]
        left = self._search(whole_disks, sudoers)
        return self._judge([*left, *(route for route in routes if route not in left)], left)

    def _judge(self, routes: list[Route], left: list[Route]) -> Verdict:
        """An install also repairs the kit's own files."""
        managed = self.snapshot.managed_paths
        lasting = [x for x in left if x.path not in managed and not is_within(x.path, *layout.TREES)]
        return judge(self.target, self.snapshot, routes, lasting if self.installing else left)

    def _search(self, whole_disks: bool = False, after_apply_without: list[str] | None = None) -> list[Route]:
        users = [agent.user for agent in self.target.agents]
        return search(self.host, RoutesRequest(users, whole_disks, after_apply_without))

    def _refusal(self, verdict: Verdict, withheld: str, paused: str) -> SendlessError:
        names = ", ".join(agent.name for agent in verdict.exposed)
        headline = f"an agent could become root. {withheld}{f', and {paused} {names}' if names else ''}."
        return SendlessError(self.target.name, "\n  ".join([headline, *report(self.target, verdict)]))
