"""The state of a site's hosts, beside what Vault holds."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

from pyinfra.api.host import Host

from sendless.converge.diff import credential_text
from sendless.credentials.vault.secrets import Vault, token_path
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput, Exit, SendlessError
from sendless.site import layout
from sendless.site.layout import Lane
from sendless.site.model import Site
from sendless.ssh import bundle, fleet

FORMAT = 1
Status = dict[str, Any]
QUEUES = ("held", "approvals", "escalations", "held_sends")
HEALTH = {None: "ok", "waiting": "waiting", "expired": "expired", "down": "down", "scopes": "wrong scopes"}


def gather(site: Site, names: Sequence[str]) -> Status:
    def ask(host: Host) -> Any:
        return fleet.run(host, _program(site, host.name), seconds=300)

    store, vault_problem = None, None
    try:
        store = Store.connect(site)
        lanes = {lane for name in names for lane in layout.lanes_on(site, name)}
        stored = {lane.name: _in_vault(site, store, lane) for lane in lanes}
    except SendlessError as error:
        stored, vault_problem = {}, str(error)
    hosts = {name: _host(found, stored) for name, found in fleet.each_host(site, names, ask).items()}
    return {"format": FORMAT, "vault_problem": vault_problem, "hosts": hosts}


def exit_code(status: Status) -> Exit:
    """A pause, a wait for consent and a held attempt are states, not failures."""
    hosts = status["hosts"].values()
    lanes = (lane["health"] for host in hosts for lane in host["lanes"].values())
    agents = (agent["health"] for host in hosts for agent in host["agents"].values())
    if {*lanes, *agents} - {"ok", "waiting", "paused"}:
        return Exit.FAILED
    return Exit.INCOMPLETE if status["vault_problem"] or any(host["problem"] for host in hosts) else Exit.OK


def prometheus(status: Status) -> str:
    """Every label's value is a name from the site, which holds no character that needs escaping."""
    samples: dict[str, list[str]] = {}
    for metric, labels, value in _samples(status):
        if value is not None:
            pairs = ",".join(f'{name}="{text}"' for name, text in labels.items())
            samples.setdefault(metric, []).append(
                f"sendless_{metric}{pairs and '{' + pairs + '}'} {int(value)}\n"
            )
    return "".join(f"# TYPE sendless_{metric} gauge\n{''.join(lines)}" for metric, lines in samples.items())


def _samples(status: Status) -> Iterator[tuple[str, dict[str, str], Any]]:
    yield "vault_up", {}, not status["vault_problem"]
    for host, found in status["hosts"].items():
        yield "host_up", {"host": host}, not found["problem"]
        for name, lane in found["lanes"].items():
            labels = {"host": host, "lane": name}
            yield "lane_healthy", labels, lane["health"] == "ok"
            yield "lane_behind_vault", labels, lane["behind_vault"]
            yield "lane_secret_age_seconds", labels, lane["secret_age_seconds"]
        for name, agent in found["agents"].items():
            labels = {"host": host, "agent": name}
            yield "agent_healthy", labels, agent["health"] == "ok"
            yield "agent_paused", labels, agent["paused"]
            yield from ((f"agent_{queue}", labels, len(agent[queue])) for queue in QUEUES)


def _program(site: Site, host: str) -> str:
    lanes = {x.name: {"credential": x.credential, "socket": x.socket} for x in layout.lanes_on(site, host)}
    agents = {
        agent.name: {
            "units": [*agent.gate_socket_units, agent.gate_service, *agent.gateway_units],
            "user": agent.gate_user,
            "argv": [layout.GATE, "held", agent.gate_config],
        }
        for agent in layout.agents_on(site, host)
    }
    ask = {"manifest": layout.MANIFEST, "lanes": lanes, "agents": agents}
    return bundle.program("sendless.host.root.apply.status", ask)


def _in_vault(site: Site, store: Store, lane: Lane) -> tuple[str, float | None]:
    """The digest of the credential that `apply` would deliver, and when its token was stored."""
    written = store.current(token_path(lane)).written
    try:
        text = credential_text(Vault(site, store.mount).lane_secret(lane))
    except BadInput:  # such as a new client that awaits consent: whatever the host has, it is not that
        text = ""
    return hashlib.sha256(text.encode()).hexdigest(), written.timestamp() if written else None


def _host(found: Any, stored: dict[str, tuple[str, float | None]]) -> Status:
    if isinstance(found, SendlessError):
        return {"problem": str(found), "kit_version": None, "lanes": {}, "agents": {}, "record": []}
    lanes = {name: _lane(lane, *stored.get(name, (None, None))) for name, lane in found["lanes"].items()}
    return {
        "problem": None,
        **found,
        "lanes": lanes,
        "agents": {n: _agent(x) for n, x in found["agents"].items()},
    }


def _lane(found: Status, digest: str | None, written: float | None) -> Status:
    behind = digest and digest != found["digest"]
    since = written if written and not behind else found["delivered"]
    return {
        "health": HEALTH.get(found["code"], "failing"),
        "problem": found["problem"],
        "gog_version": found["gog_version"],
        "secret_age_seconds": max(0, int(time.time() - since))
        if since and found["code"] != "waiting"
        else None,
        "behind_vault": behind,
    }


def _agent(found: Status) -> Status:
    ledger = found["ledger"]
    down = "" if found["paused"] or not found["down"] else f"Not running: {', '.join(found['down'])}."
    problem = down or ledger.get("problem") or ledger.get("refusal")
    return {
        "health": "down" if problem else "paused" if found["paused"] else "ok",
        "problem": problem,
        "paused": found["paused"],
        **{queue: ledger.get(queue, []) for queue in QUEUES},
    }
