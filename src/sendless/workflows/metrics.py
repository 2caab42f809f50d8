"""A site's status as Prometheus metrics."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from sendless.workflows.status import QUEUES, Status

METRICS = {
    "vault_up": "Whether Vault answered.",
    "host_up": "Whether the host answered.",
    "host_self_check_healthy": "Whether the self-check is running, and its last result is a pass.",
    "host_self_check_age_seconds": "The age of the self-check's last result.",
    "host_page_healthy": "Whether the owners' page is running, with a certificate that has 14 days left.",
    "lane_healthy": "Whether the lane's token worked in a real call.",
    "lane_behind_vault": "Whether Vault holds another credential than the lane.",
    "lane_secret_age_seconds": "The age of the lane's token.",
    "lane_store_healthy": "Whether the send lane's ledger is whole.",
    "quota_units_per_minute": "The units of Gmail's quota that the host may spend on the mailbox.",
    "quota_used_last_minute": "The units that the host spent on the mailbox in the last minute.",
    "quota_used_since_start": "The units that the host has spent on the mailbox since its lanes started.",
    "agent_quota_used_last_minute": "The units that the agent spent on the mailbox in the last minute.",
    "agent_healthy": "Whether the agent's services are running and it is not paused.",
    "agent_store_healthy": "Whether the gate's ledger, approvals or activity log is whole.",
    "agent_paused": "Whether the agent is paused.",
    "agent_held": "Attempts that are held until an operator settles them.",
    "agent_approvals": "Requests that wait for an approver.",
    "agent_escalations": "Escalations that wait for an approver.",
    "agent_held_sends": "Sends that are held until an approver settles them.",
    "agent_egress_refusals": "Requests that the egress service refused in the last 24 hours.",
    "agent_routine_healthy": "Whether the routine's timer is running, and its last run did not fail.",
    "agent_routine_last_run_timestamp_seconds": "When the routine's last run ended.",
}


def prometheus_text(status: Status) -> str:
    registry = CollectorRegistry()
    gauges: dict[str, Gauge] = {}
    for name, labels, value in _samples(status):
        if value is not None:
            if name not in gauges:
                gauges[name] = Gauge(f"sendless_{name}", METRICS[name], labels, registry=registry)
            (gauges[name].labels(**labels) if labels else gauges[name]).set(value)
    return generate_latest(registry).decode()


def _samples(status: Status) -> Iterator[tuple[str, dict[str, str], Any]]:
    yield "vault_up", {}, not status["vault_problem"]
    for host, found in status["hosts"].items():
        yield "host_up", {"host": host}, not found["problem"]
        if found["page"] and found["page"]["health"] != "unknown":
            yield "host_page_healthy", {"host": host}, found["page"]["health"] == "ok"
        for kind, check in found["self_checks"].items():
            labels = {"host": host, "kind": kind}
            if check["health"] not in ("waiting", "not installed"):
                yield "host_self_check_healthy", labels, check["health"] == "pass"
            yield "host_self_check_age_seconds", labels, check["age_seconds"]
        for name, lane in found["lanes"].items():
            labels = {"host": host, "lane": name}
            yield "lane_healthy", labels, lane["health"] == "ok"
            yield "lane_behind_vault", labels, lane["behind_vault"]
            yield "lane_secret_age_seconds", labels, lane["secret_age_seconds"]
            for store, problem in lane["stores"].items():
                yield "lane_store_healthy", {**labels, "store": store}, not problem
        for mailbox, quota in found["quota"].items():
            labels = {"host": host, "mailbox": mailbox}
            for key in ("units_per_minute", "used_last_minute", "used_since_start"):
                yield f"quota_{key}", labels, quota[key]
            for name, units in quota["agents"].items():
                yield "agent_quota_used_last_minute", {**labels, "agent": name}, units
        for name, agent in found["agents"].items():
            labels = {"host": host, "agent": name}
            yield "agent_healthy", labels, agent["health"] == "ok"
            yield "agent_paused", labels, agent["paused"]
            for store, problem in agent["stores"].items():
                yield "agent_store_healthy", {**labels, "store": store}, not problem
            yield from ((f"agent_{queue}", labels, len(agent[queue])) for queue in QUEUES)
            yield "agent_egress_refusals", labels, sum(agent["egress_refusals"].values())
            for routine, state in agent["routines"].items():
                named = {**labels, "routine": routine}
                if not agent["paused"] and (state["problem"] or state["last_run"]):
                    yield "agent_routine_healthy", named, not state["problem"]
                if state["last_run"]:
                    ended = datetime.fromisoformat(state["last_run"]).timestamp()
                    yield "agent_routine_last_run_timestamp_seconds", named, ended
