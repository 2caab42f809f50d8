"""Interpret a table from `nft --json`, without comparing it with the kit's own template."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Any

TCP = ("tcp", 6)
BLOCKING = {"reject", "drop"}
NEUTRAL = {"match", "counter", "log"}
BLOCKING_CHAIN, CLOSED_CHAIN = "output", "closed"
TCP_FLAGS = {2: "syn", 16: "ack"}
DESTINATION_TYPE, LOCAL_TYPE = {"fib": {"result": "type", "flags": ["daddr"]}}, ("local", 2)
SYN_ACK = "tcp flags & syn|ack syn|ack"  # as `Table.rules` words it


@dataclass(frozen=True)
class Packets:
    """A user's TCP packets to a port or, if they accept a connection, from it."""

    uid: int
    port: int
    address: str | None = None  # None for any
    is_local: bool = False  # They go to any of the host's own addresses.
    accept_a_connection: bool = False


@dataclass(frozen=True)
class Table:
    items: list[dict[str, Any]] | None

    def _all(self, kind: str) -> list[dict[str, Any]]:
        return [item[kind] for item in self.items or () if kind in item]

    def faults(self) -> list[str]:
        """Anything that could let a packet skip the rules that block it.

        An accept ends only its own chain, so those that a closed agent needs cannot undo another's block.
        """
        if self.items is None:
            return ["the table is not loaded"]
        dormant = ["the table is dormant" for x in self._all("table") if "dormant" in str(x.get("flags"))]
        return dormant + [
            f"rule {rule.get('handle')} in chain {rule['chain']} does something else: {action}"
            for rule in self._all("rule")
            for statement in rule["expr"]
            for action in statement
            if action not in BLOCKING | NEUTRAL and (rule["chain"], action) != (CLOSED_CHAIN, "accept")
        ]

    def filters_output(self, chain: str) -> bool:
        hooks = ((x["name"], x.get("hook"), x.get("type")) for x in self._all("chain"))
        return (chain, "output", "filter") in hooks

    def rules(self, chain: str) -> list[str]:
        """Each as text that is the same under every version of nft."""
        return [
            " ".join(_statement_text(x) for x in rule["expr"] if "counter" not in x)
            for rule in self._all("rule")
            if rule["chain"] == chain
        ]

    def closed_faults(self, expected: list[str]) -> list[str]:
        """How the chain of the closed agents differs from these rules."""
        faults, loaded = self.faults(), self.rules(CLOSED_CHAIN)
        if not self.filters_output(CLOSED_CHAIN):
            faults.append(f"no chain {CLOSED_CHAIN} filters what the host sends")
        faults += [f"the chain has a further rule: {rule}" for rule in loaded if rule not in expected]
        return faults + [f"the chain lacks the rule: {rule}" for rule in expected if rule not in loaded]

    def blocks(self, uid: int, port: int, address: str | None = None) -> bool:
        """Whether some rule blocks every TCP packet of this user's to the port, at one address or at all."""
        return self._blocks(Packets(uid, port, address))

    def page_faults(self, uid: int, ports: list[int], *, is_agent: bool) -> Iterator[str]:
        """What the user is not stopped from doing."""
        for port in ports:
            if not self._blocks(Packets(uid, port, is_local=True)):
                yield f"connecting to port {port} of this host"
            if is_agent and not self._blocks(Packets(uid, port, accept_a_connection=True)):
                yield f"answering on port {port}"

    def _blocks(self, packets: Packets) -> bool:
        return self.filters_output(BLOCKING_CHAIN) and any(
            rule["chain"] == BLOCKING_CHAIN
            and any(BLOCKING.intersection(statement) for statement in rule["expr"])
            and all(self._matches(x["match"], packets) for x in rule["expr"] if "match" in x)
            for rule in self._all("rule")
        )

    def _matches(self, match: dict[str, Any], packets: Packets) -> bool:
        """A condition that is not understood might not hold, so the rule does not count."""
        left, values = match["left"], list(self._values(match["right"]))
        field, address = "sport" if packets.accept_a_connection else "dport", packets.address
        if left in ({"payload": {"protocol": protocol, "field": field}} for protocol in ("tcp", "th")):
            all_numbers = all(isinstance(value, int) for value in values)
            return all_numbers and match["op"] == ("==" if packets.port in values else "!=")
        if match["op"] != "==":
            return False
        if left == {"meta": {"key": "skuid"}}:
            return packets.uid in values
        if left == DESTINATION_TYPE:
            return packets.is_local and any(value in LOCAL_TYPE for value in values)
        if _statement_text({"match": match}) == SYN_ACK:
            return packets.accept_a_connection
        if left == {"meta": {"key": "l4proto"}}:
            return any(value in TCP for value in values)
        family = "ip6" if address and ":" in address else "ip"
        if address and left == {"payload": {"protocol": family, "field": "daddr"}}:
            return any(ip_address(address) in ip_network(value) for value in values if isinstance(value, str))
        return False

    def _values(self, right: Any) -> Iterator[Any]:
        for value in right["set"] if isinstance(right, dict) and "set" in right else [right]:
            prefix = value.get("prefix") if isinstance(value, dict) else None
            yield f"{prefix['addr']}/{prefix['len']}" if prefix else value


def closed_rules(uid: int, egress: tuple[str, int] | None, gateway_port: int | None) -> Iterator[str]:
    """What a closed agent must have, as `Table.rules` words it."""
    if egress:
        yield f"skuid {uid} ip saddr 127.0.0.1 ip daddr {egress[0]} tcp dport {egress[1]} accept"
    for loopback in ("ip daddr 127.0.0.1", "ip6 daddr ::1") if gateway_port else ():
        yield f"skuid {uid} {loopback} tcp dport {gateway_port} accept"
        yield f"skuid {uid} {loopback} tcp sport {gateway_port} tcp flags & syn|ack != syn accept"
    yield f"skuid {uid} reject"


def _statement_text(statement: dict[str, Any]) -> str:
    if not (match := statement.get("match")):
        return " ".join(statement)
    left, operator = _expression_text(match["left"]), "" if match["op"] == "==" else f" {match['op']}"
    right = _flags_text(match["right"]) if left.startswith("tcp flags") else _expression_text(match["right"])
    return f"{left}{operator} {right}"


def _expression_text(expression: Any) -> str:
    match expression:
        case {"meta": {"key": key}}:
            return str(key)
        case {"payload": {"protocol": protocol, "field": field}}:
            return f"{protocol} {field}"
        case {"&": [{"payload": {"protocol": "tcp", "field": "flags"}}, mask]}:
            return f"tcp flags & {_flags_text(mask)}"
    return expression if isinstance(expression, str) else json.dumps(expression)


def _flags_text(flags: Any) -> str:
    match flags:
        case {"|": list(items)} | list(items):
            return "|".join(map(_flags_text, items))
        case int() if flags in TCP_FLAGS:
            return TCP_FLAGS[flags]
    return _expression_text(flags)
