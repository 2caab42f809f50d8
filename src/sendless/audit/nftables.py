"""Interpret a table from `nft --json`, without comparing it with the kit's own template."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Any

TCP = ("tcp", 6)
BLOCKING = {"reject", "drop"}
NEUTRAL = {"match", "counter", "log"}


@dataclass(frozen=True)
class Table:
    items: list[dict[str, Any]] | None

    def _all(self, kind: str) -> list[dict[str, Any]]:
        return [item[kind] for item in self.items or () if kind in item]

    def faults(self) -> list[str]:
        """Anything that could let a packet skip the rules that block it."""
        if self.items is None:
            return ["the table is not loaded"]
        dormant = ["the table is dormant" for x in self._all("table") if "dormant" in str(x.get("flags"))]
        return dormant + [
            f"rule {rule.get('handle')} in chain {rule['chain']} does something else: {action}"
            for rule in self._all("rule")
            for statement in rule["expr"]
            for action in statement
            if action not in BLOCKING | NEUTRAL
        ]

    def blocks(self, uid: int, port: int, address: str | None = None) -> bool:
        """Whether some rule blocks every TCP packet of this user's to the port, at one address or at all."""
        chains = self._all("chain")
        output_chains = {x["name"] for x in chains if (x.get("hook"), x.get("type")) == ("output", "filter")}
        return any(
            rule["chain"] in output_chains
            and any(BLOCKING.intersection(statement) for statement in rule["expr"])
            and all(self._matches(x["match"], uid, port, address) for x in rule["expr"] if "match" in x)
            for rule in self._all("rule")
        )

    def _matches(self, match: dict[str, Any], uid: int, port: int, address: str | None) -> bool:
        """A condition that is not understood might not hold, so the rule does not count."""
        left, values = match["left"], list(self._values(match["right"]))
        if left in ({"payload": {"protocol": protocol, "field": "dport"}} for protocol in ("tcp", "th")):
            all_numbers = all(isinstance(value, int) for value in values)
            return all_numbers and match["op"] == ("==" if port in values else "!=")
        if match["op"] != "==":
            return False
        if left == {"meta": {"key": "skuid"}}:
            return uid in values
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
